"""Element-wise operators on one tensor."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import Operand, element_wise, operand
from pydxml.runtime._tensor import Tensor


@operator("ELEMENT_WISE_IDENTITY")
def identity(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """A contiguous copy of x."""
    x = operand(x, "x")
    return element_wise("ELEMENT_WISE_IDENTITY", {"InputTensor": x}, x.dtype)
