"""Copies and changes of type."""

from __future__ import annotations

from pydxml.compute.ir._emitting import BOOL, operator
from pydxml.compute.ir._operands import NUMBERS, Operand, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._broadcasting import ScaleBias, unary
from pydxml.compute.rules._casting import converted
from pydxml.runtime import DTypeLike, as_dtype


@operator("ELEMENT_WISE_IDENTITY")
def identity(x: Operand, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """A contiguous copy of x.

    >>> ops.identity([1.0, 2.0], scale_bias=(10, 1)).numpy()
    array([11., 21.], dtype=float32)
    """
    if scale_bias is None:
        return operand(x, "x").copy()
    return unary("ELEMENT_WISE_IDENTITY", operand(x, "x", (*NUMBERS, BOOL)), ScaleBias=scale_bias)


@operator("CAST")
def cast(x: Operand, dtype: DTypeLike, *, out: View | None = None) -> Value:
    """x converted to the type `dtype`.

    As in NumPy, integers wrap around, and floats are cut toward zero to make integers, with an undefined result if they
    do not fit.

    >>> ops.cast(np.float32([1.9, -1.9]), "int32").numpy()
    array([ 1, -1], dtype=int32)
    """
    return converted(operand(x, "x"), as_dtype(dtype))
