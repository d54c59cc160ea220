"""Element-wise arithmetic on two tensors."""

from __future__ import annotations

import math

from pydxml.compute.ir._emitting import BOOL, FLOAT32, FLOAT64, cast, in_float32, isinf, operator, where
from pydxml.compute.ir._operands import FLOATS, INTEGERS, NUMBERS, UNSIGNED, Operand, Types, common_type, types
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.ir._view import View
from pydxml.compute.rewrite._division import is_opposed
from pydxml.compute.rewrite._elementary import LARGEST_DIVISOR, copysign, floor, quotient, rint
from pydxml.compute.rules._broadcasting import binary, binary_formula
from pydxml.compute.rules._casting import as_float32, floating, promoted
from pydxml.compute.rules._fusing import Activation, fused

_WORDS = FLOATS + types("int32 uint32")


@operator("ELEMENT_WISE_ADD", "ELEMENT_WISE_ADD1")
def add(a: Operand, b: Operand, *, fused_activation: Activation | str | None = None, out: View | None = None) -> Value:
    """a + b.

    >>> ops.add([1, 2], [[10], [20]]).numpy().tolist()
    [[11, 12], [21, 22]]
    >>> ops.add([-3.0, 2.0], 1, fused_activation=ops.Activation("leaky_relu", alpha=0.5)).numpy()
    array([-1.,  3.], dtype=float32)
    """
    if fused_activation is not None:
        return binary("ELEMENT_WISE_ADD1", *_pair(FLOATS, a, b), FusedActivation=fused(fused_activation))
    a, b = _pair((*NUMBERS, BOOL), a, b)
    return binary("ELEMENT_WISE_LOGICAL_OR" if a.dtype == BOOL else "ELEMENT_WISE_ADD", a, b)


@operator("ELEMENT_WISE_SUBTRACT")
def subtract(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a - b.

    >>> ops.subtract([5, 7], 2).numpy().tolist()
    [3, 5]
    """
    return binary("ELEMENT_WISE_SUBTRACT", *_pair(NUMBERS, a, b))


@operator("ELEMENT_WISE_MULTIPLY")
def multiply(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a * b.

    >>> ops.multiply([1, 2], 0.5).numpy()
    array([0.5, 1. ], dtype=float32)
    """
    a, b = _pair((*NUMBERS, BOOL), a, b)
    return binary("ELEMENT_WISE_LOGICAL_AND" if a.dtype == BOOL else "ELEMENT_WISE_MULTIPLY", a, b)


@operator("ELEMENT_WISE_DIVIDE")
def divide(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a / b. The quotient of integers is float32.

    >>> ops.divide([1, 6], 4).numpy()
    array([0.25, 1.5 ], dtype=float32)
    """
    dtype, (a, b) = common_type(a=a, b=b)
    a, b = as_float32(a=a, b=b) if dtype in (*INTEGERS, BOOL) else _pair(FLOATS, a, b)
    known = current().known(b)
    may_be_huge = dtype in (FLOAT32, FLOAT64) and (known is None or (abs(known) >= LARGEST_DIVISOR).any())
    return binary_formula(quotient, a, b) if may_be_huge and not current().fast_math else binary("DIVIDE", a, b)


@operator("ELEMENT_WISE_DIVIDE")
def truncate_divide(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The quotient of integers, cut toward zero as in C. It is 0 where b is.

    >>> ops.truncate_divide(np.int32([7, -7]), 2).numpy().tolist()
    [3, -3]
    """
    return _division("ELEMENT_WISE_DIVIDE", *_pair(INTEGERS, a, b), b)


@operator("ELEMENT_WISE_DIVIDE")
def floor_divide(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a // b. For integers it is 0 where b is.

    >>> ops.floor_divide(np.int32([7, -7]), 2).numpy().tolist()
    [3, -4]
    """
    top, bottom = _pair(NUMBERS, a, b)
    if top.dtype in FLOATS:
        return (
            floor(binary("DIVIDE", top, bottom)) if current().fast_math else binary_formula(_floor_divide, top, bottom)
        )
    cut = _division("ELEMENT_WISE_DIVIDE", top, bottom, b)
    if top.dtype in UNSIGNED:
        return cut
    rest = top - cut * bottom  # where its sign is not the divisor's, cutting toward zero rounded up
    return where((rest != 0) & (bottom != 0) & ((rest < 0) ^ (bottom < 0)), cut - 1, cut)


@operator("ELEMENT_WISE_MODULUS_FLOOR")
def remainder(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a % b, with the sign of b. For integers it is 0 where b is.

    >>> ops.remainder(np.int32([7, -7]), 3).numpy().tolist()
    [1, 2]
    """
    return _division("ELEMENT_WISE_MODULUS_FLOOR", *_pair(NUMBERS, a, b), b)


@operator("ELEMENT_WISE_MODULUS_TRUNCATE")
def fmod(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The remainder of a / b, with the sign of a. For integers it is 0 where b is.

    >>> ops.fmod(np.int32([7, -7]), 3).numpy().tolist()
    [1, -1]
    """
    return _division("ELEMENT_WISE_MODULUS_TRUNCATE", *_pair(NUMBERS, a, b), b)


@operator("ELEMENT_WISE_ATAN_YX")
def atan2(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The angle of the point with y = a and x = b, from -pi to pi.

    >>> ops.atan2([1.0, -1.0], [-1.0, 2.0]).numpy().round(2)
    array([ 2.36, -0.46], dtype=float32)
    """
    a, b = floating(a=a, b=b)
    return binary("ELEMENT_WISE_ATAN_YX", a, b)


@operator("ELEMENT_WISE_MEAN")
def element_wise_mean(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """(a + b) / 2. For the mean along axes, see `reduce`.

    For integers the sum wraps around, and its half is cut toward zero.

    >>> ops.element_wise_mean([1.0, 4.0], [2.0, 8.0]).numpy()
    array([1.5, 6. ], dtype=float32)
    """
    return binary("ELEMENT_WISE_MEAN", *_pair(_WORDS, a, b))


@operator("ELEMENT_WISE_DIFFERENCE_SQUARE")
def difference_square(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """(a - b) ** 2.

    >>> ops.difference_square([1.0, 7.0], 4).numpy()
    array([9., 9.], dtype=float32)
    """
    return binary("ELEMENT_WISE_DIFFERENCE_SQUARE", *_pair(_WORDS, a, b))


def _pair(allowed: Types, a: Operand, b: Operand) -> tuple[Value, Value]:
    a, b = promoted(allowed, a=a, b=b)
    return a, b


def _division(name: str, a: Value, b: Value, given: Operand) -> Value:
    result = binary(name, a, b)
    if a.dtype in FLOATS or (isinstance(given, int) and given):
        return result
    return where(b == 0, 0, result)  # shaders give all ones there, and NumPy 0


@in_float32
def _floor_divide(a: Value, b: Value) -> Value:
    """It goes with `remainder`. Infinities give what `/` does, as the array API standard has it."""
    rest, plain = a % b, quotient(a, b)
    exact = rint(quotient(a - rest, b)) - cast(is_opposed(rest, b), FLOAT32)
    return where((abs(plain) < math.inf) & ~isinf(b), copysign(exact, plain), plain)
