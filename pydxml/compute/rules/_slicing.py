"""Operators that copy a window of a tensor, or reverse part of it."""

from __future__ import annotations

from pydxml.compute.ir._emitting import emit, operator
from pydxml.compute.ir._layout import Integers, Shape, as_axes, as_axis, as_shape, dense
from pydxml.compute.ir._operands import Operand, broadcast, like, operand
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._axes import AXIS, RANKS, UINT32, UNPACKED, folded, per_axis, replaced, widened
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._creation import fill_value_constant
from pydxml.compute.rules._indexing import index_operand
from pydxml.compute.rules._limits import clip
from pydxml.raw import ArgumentError


class _Window:
    """A checked region of a shape, and the steps to take through it."""

    def __init__(self, shape: Shape, offsets: Integers, sizes: Integers, strides: Integers) -> None:
        self.offsets, self.sizes = per_axis(offsets, shape, "offsets"), per_axis(sizes, shape, "sizes")
        steps = per_axis(strides, shape, "strides", signed=True)
        if 0 in steps:
            raise ArgumentError(f"strides is {strides!r}, but no entry may be 0")
        if any(offset + size > whole for offset, size, whole in zip(self.offsets, self.sizes, shape, strict=True)):
            raise ArgumentError(f"offsets {self.offsets} and sizes {self.sizes} reach outside the shape {shape}")
        self.shape = tuple(-(-size // abs(step)) for size, step in zip(self.sizes, steps, strict=True))
        # A step past the end of the window takes one element, however long it is.
        self.strides = tuple(max(-size, min(step, size)) for size, step in zip(self.sizes, steps, strict=True))

    def fields(self) -> dict[str, Shape]:
        return {
            "InputWindowOffsets": widened(self.offsets, 0),
            "InputWindowSizes": widened(self.sizes),
            "InputWindowStrides": widened(self.strides),
        }


@operator("SLICE", "SLICE1")
def slice(x: Operand, offsets: Integers, sizes: Integers, strides: Integers = 1, *, out: View | None = None) -> Value:
    """A copy of every `strides`-th element of the window that starts at `offsets` and spans `sizes`.

    A negative stride walks back from the window's last element.

    >>> ops.slice([0, 1, 2, 3, 4, 5], offsets=1, sizes=5, strides=-2).numpy().tolist()
    [5, 3, 1]
    """
    x = operand(x, "x", UNPACKED, RANKS)
    window = _Window(x.shape, offsets, sizes, strides)
    output = dense(x.dtype, widened(window.shape))
    if any(stride < 0 for stride in window.strides):
        return emit("SLICE1", InputTensor=padded(x), OutputTensor=output, **window.fields()).reshape(window.shape)
    return emit(
        "SLICE",
        InputTensor=padded(x),
        OutputTensor=output,
        Offsets=widened(window.offsets, 0),
        Sizes=output.shape,
        Strides=widened(window.strides),
    ).reshape(window.shape)


@operator("SLICE_GRAD")
def slice_grad(
    input_gradient: Operand,
    shape: Integers,
    offsets: Integers,
    sizes: Integers,
    strides: Integers = 1,
    *,
    out: View | None = None,
) -> Value:
    """The gradient of `slice`: zeros in the shape of its input, with `input_gradient` where it read.

    `offsets`, `sizes` and `strides` are those that it was given.

    >>> ops.slice_grad([7.0, 8.0], 5, offsets=1, sizes=3, strides=2).numpy().tolist()
    [0.0, 7.0, 0.0, 8.0, 0.0]
    """
    gradient, shape = operand(input_gradient, "input_gradient", UNPACKED, RANKS), as_shape(shape)
    window = _Window(shape, offsets, sizes, strides)
    if gradient.shape != window.shape:
        raise ArgumentError(f"input_gradient has shape {gradient.shape}, but the slice has shape {window.shape}")
    if not gradient.size:
        return fill_value_constant(shape, 0, gradient.dtype)
    output = dense(gradient.dtype, widened(shape))
    return emit(
        "SLICE_GRAD", InputGradientTensor=padded(gradient), OutputGradientTensor=output, **window.fields()
    ).reshape(shape)


@operator()
def flip(x: Operand, axes: Integers | None = None, *, out: View | None = None) -> Value:
    """The elements in reverse order along `axes`, or along all of them.

    >>> ops.flip([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [[2, 1], [4, 3]]
    """
    x = operand(x, "x", ranks=RANKS)
    return x._flipped(as_axes(axes, x.ndim))


@operator("REVERSE_SUBSEQUENCES")
def reverse_subsequences(x: Operand, sequence_lengths: Operand, axis: int, *, out: View | None = None) -> Value:
    """Reverse the first `sequence_lengths` elements of each sequence along `axis`, and keep the rest.

    The lengths broadcast to x's shape without that axis. One that exceeds the axis reverses all of it.

    >>> ops.reverse_subsequences([[1, 2, 3], [4, 5, 6]], [2, 3], axis=1).numpy().tolist()
    [[2, 1, 3], [6, 5, 4]]
    """
    x = operand(x, "x", UNPACKED)
    axis = as_axis(axis, x.ndim)
    lengths = index_operand(sequence_lengths, "sequence_lengths", 0)
    lengths = converted(clip(lengths, 0, x.shape[axis]), UINT32)  # DirectML repeats an element for a longer one
    lengths = broadcast(lengths, replaced(x.shape, axis), "sequence_lengths").reshape(replaced(x.shape, axis, 1))
    wide = folded(x, axis)
    return emit(
        "REVERSE_SUBSEQUENCES",
        InputTensor=wide,
        SequenceLengthsTensor=folded(lengths, axis),
        OutputTensor=like(wide),
        Axis=AXIS,
    ).reshape(x.shape)
