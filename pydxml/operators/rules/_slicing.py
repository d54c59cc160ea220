"""Operators that copy a window of a tensor."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import Operand, like, operand, padded
from pydxml.operators._trace import emit
from pydxml.runtime._layout import Integers, as_axes
from pydxml.runtime._tensor import Tensor


@operator()
def flip(x: Operand, axes: Integers | None = None, *, out: Tensor | None = None) -> Tensor:
    """The elements in reverse order along `axes`, or along all of them."""
    x = operand(x, "x")
    chosen = as_axes(axes, x.ndim)
    wide = padded(x)
    steps = [-1 if axis in chosen else 1 for axis in range(x.ndim - wide.ndim, x.ndim)]
    return emit(
        "SLICE1",
        InputTensor=wide,
        OutputTensor=like(wide),
        InputWindowOffsets=[0] * wide.ndim,
        InputWindowSizes=wide.shape,
        InputWindowStrides=steps,
    ).reshape(x.shape)
