"""Element-wise operators on two tensors."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import NUMBERS, Operand, common_shape, element_wise, promoted
from pydxml.runtime._tensor import Tensor


@operator("ELEMENT_WISE_ADD")
def add(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """a + b."""
    a, b = promoted(NUMBERS, a=a, b=b)
    shape = common_shape(a=a.shape, b=b.shape)
    return element_wise(
        "ELEMENT_WISE_ADD", {"ATensor": a.broadcast_to(shape), "BTensor": b.broadcast_to(shape)}, a.dtype
    )
