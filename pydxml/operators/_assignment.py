"""`tensor[index] = value`."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import Operand, broadcast, operand
from pydxml.runtime._layout import Layout, Shape
from pydxml.runtime._registry import OPERATORS
from pydxml.runtime._tensor import Tensor


@operator()
def _assign(value: Operand, target: Layout, reversed_axes: Shape, *, out: Tensor | None = None) -> Tensor:
    tensor = value.astype(target.dtype) if isinstance(value, Tensor) else operand(value, "value", (target.dtype,))
    tensor = broadcast(tensor, target.shape, "value")
    return OPERATORS["flip"](tensor, reversed_axes) if reversed_axes else tensor
