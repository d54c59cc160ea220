"""Copies and changes of type."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import BOOL, NUMBERS, Operand, operand
from pydxml.operators.rules._broadcasting import ScaleBias, binary, constant, unary, unsigned
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DTypeLike, as_dtype


@operator("ELEMENT_WISE_IDENTITY")
def identity(x: Operand, *, scale_bias: ScaleBias = None, out: Tensor | None = None) -> Tensor:
    """A contiguous copy of x, or x * scale + bias."""
    return unary("ELEMENT_WISE_IDENTITY", operand(x, "x"), ScaleBias=scale_bias)


@operator("CAST")
def cast(x: Operand, dtype: DTypeLike, *, out: Tensor | None = None) -> Tensor:
    """x converted to another type.

    Floats are cut toward zero to make integers; as in NumPy, the result is undefined for those that do not fit.
    """
    x, target = operand(x, "x"), as_dtype(dtype)
    if target == x.dtype:
        return identity(x)
    return _nonzero(x) if target == BOOL else unary("CAST", x, target)


def _nonzero(x: Tensor) -> Tensor:
    if x.dtype not in NUMBERS:  # DirectML cannot compare float64, so look at all its bits but the sign
        x = unsigned(x)
        x = binary("ELEMENT_WISE_BIT_AND", x, constant(2**63 - 1, x.dtype))
    return unary("ELEMENT_WISE_LOGICAL_NOT", binary("ELEMENT_WISE_LOGICAL_EQUALS", x, constant(0, x.dtype), BOOL))
