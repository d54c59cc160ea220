"""Element-wise functions of one tensor. `scale_bias` applies them to x * scale + bias."""

from __future__ import annotations

import builtins
from typing import Any

from pydxml.compute.ir._emitting import BOOL, operator
from pydxml.compute.ir._operands import INTEGERS, NUMBERS, Operand, operand
from pydxml.compute.ir._options import RoundingMode, option
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._broadcasting import ScaleBias, unary
from pydxml.compute.rules._casting import floating, fractional


@operator("ELEMENT_WISE_EXP")
def exp(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """e to the power of x.

    >>> ops.exp([0.0, 1.0]).numpy().round(2)
    array([1.  , 2.72], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_EXP", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_LOG")
def log(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The natural logarithm.

    >>> ops.log([2.0, 10.0]).numpy().round(2)
    array([0.69, 2.3 ], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_LOG", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_SQRT")
def sqrt(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The square root.

    >>> ops.sqrt([2.0, 9.0]).numpy().round(2)
    array([1.41, 3.  ], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_SQRT", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ERF")
def erf(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The Gauss error function.

    >>> ops.erf([0.5, 1.0]).numpy().round(2)
    array([0.52, 0.84], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ERF", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_SIN")
def sin(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The sine of an angle in radians.

    >>> ops.sin([30.0, 90.0], scale_bias=(np.pi / 180, 0)).numpy().round(2)
    array([0.5, 1. ], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_SIN", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_COS")
def cos(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The cosine of an angle in radians.

    >>> ops.cos([0.0, np.pi]).numpy().round(2)
    array([ 1., -1.], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_COS", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_TAN")
def tan(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The tangent of an angle in radians.

    >>> ops.tan([np.pi / 4, 1.0]).numpy().round(2)
    array([1.  , 1.56], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_TAN", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ASIN")
def asin(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse sine.

    >>> ops.asin([0.5, 1.0]).numpy().round(2)
    array([0.52, 1.57], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ASIN", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ACOS")
def acos(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse cosine.

    >>> ops.acos([-1.0, 0.0]).numpy().round(2)
    array([3.14, 1.57], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ACOS", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ATAN")
def atan(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse tangent.

    >>> ops.atan([-2.0, 3.0]).numpy().round(2)
    array([-1.11,  1.25], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ATAN", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_SINH")
def sinh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The hyperbolic sine.

    >>> ops.sinh([0.5, 2.0]).numpy().round(2)
    array([0.52, 3.63], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_SINH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_COSH")
def cosh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The hyperbolic cosine.

    >>> ops.cosh([0.0, 2.0]).numpy().round(2)
    array([1.  , 3.76], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_COSH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_TANH")
def tanh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The hyperbolic tangent.

    >>> ops.tanh([0.5, 2.0]).numpy().round(2)
    array([0.46, 0.96], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_TANH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ASINH")
def asinh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse hyperbolic sine.

    >>> ops.asinh([1.0, 10.0]).numpy().round(2)
    array([0.88, 3.  ], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ASINH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ACOSH")
def acosh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse hyperbolic cosine.

    >>> ops.acosh([2.0, 10.0]).numpy().round(2)
    array([1.32, 2.99], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ACOSH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ATANH")
def atanh(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The inverse hyperbolic tangent.

    >>> ops.atanh([0.5, 0.9]).numpy().round(2)
    array([0.55, 1.47], dtype=float32)
    """
    return _of_floats("ELEMENT_WISE_ATANH", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_RECIP")
def reciprocal(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """1 / x. Unlike NumPy's, it gives float32 for integers, as that quotient does.

    >>> ops.reciprocal([2, 4]).numpy()
    array([0.5 , 0.25], dtype=float32)
    """
    return unary("ELEMENT_WISE_RECIP", fractional(operand(x, "x", (*NUMBERS, BOOL))), ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ABS")
def abs(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The absolute value. As in NumPy, the lowest value of a signed type stays as it is.

    >>> ops.abs([-3, 4]).numpy().tolist()
    [3, 4]
    """
    x = operand(x, "x", (*NUMBERS, BOOL))
    return builtins.abs(x) if scale_bias is None else unary("ELEMENT_WISE_ABS", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_NEGATE")
def negative(x: Operand, *, out: View | None = None) -> Value:
    """-x. Integers wrap around.

    >>> ops.negative([-3, 4]).numpy().tolist()
    [3, -4]
    """
    return -operand(x, "x", NUMBERS)


@operator("ELEMENT_WISE_SIGN")
def sign(x: Operand, *, out: View | None = None) -> Value:
    """-1, 0 or 1, as x is negative, zero or positive. NaN stays.

    >>> ops.sign([-3.0, 0.0, 4.0]).numpy()
    array([-1.,  0.,  1.], dtype=float32)
    """
    return unary("ELEMENT_WISE_SIGN", operand(x, "x", NUMBERS))


@operator("ELEMENT_WISE_CEIL")
def ceil(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The nearest whole number not below x.

    >>> ops.ceil([-1.5, 1.5]).numpy()
    array([-1.,  2.], dtype=float32)
    """
    return _whole("ELEMENT_WISE_CEIL", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_FLOOR")
def floor(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """The nearest whole number not above x.

    >>> ops.floor([-1.5, 1.5]).numpy()
    array([-2.,  1.], dtype=float32)
    """
    return _whole("ELEMENT_WISE_FLOOR", x, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_ROUND")
def round(
    x: Operand, *, rounding_mode: RoundingMode | str = "halves_to_nearest_even", out: View | None = None
) -> Value:
    """The nearest whole number.

    Halves go to the even one, or away from zero with `rounding_mode="toward_infinity"`. "toward_zero" drops any
    fraction.

    >>> ops.round([0.5, 1.5, 2.5]).numpy()
    array([0., 2., 2.], dtype=float32)
    """
    return _whole("ELEMENT_WISE_ROUND", x, RoundingMode=option(rounding_mode, "DML_ROUNDING_MODE", "rounding_mode"))


def _of_floats(name: str, x: Operand, /, **attributes: Any) -> Value:
    return unary(name, floating(x=x)[0], **attributes)


def _whole(name: str, x: Operand, /, **attributes: Any) -> Value:
    x = operand(x, "x", NUMBERS)
    if x.dtype in INTEGERS:
        return unary("ELEMENT_WISE_IDENTITY", x, ScaleBias=attributes.get("ScaleBias"))
    return unary(name, x, **attributes)
