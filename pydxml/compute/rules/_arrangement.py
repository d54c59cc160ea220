"""Operators that join, split, repeat, pad and rearrange tensors."""

from __future__ import annotations

from collections.abc import Sequence

from pydxml.compute.ir._description import MAX_RANK, scalar
from pydxml.compute.ir._emitting import emit, emit_all, operator
from pydxml.compute.ir._layout import Integers, Shape, as_axis, dense, integer, integers
from pydxml.compute.ir._operands import Operand, operand
from pydxml.compute.ir._options import DepthSpaceOrder, PaddingMode, option
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._axes import AXIS, ORDERED, RANKS, UNPACKED, around, folded, per_axis, replaced, widened
from pydxml.compute.rules._casting import promoted
from pydxml.compute.rules._creation import fill_value_constant, fits_float_field
from pydxml.raw import ArgumentError, ArgumentTypeError

_MOST_EMPTY_PARTS = 4096


@operator("JOIN")
def join(tensors: Sequence[Operand], axis: int = 0, *, out: View | None = None) -> Value:
    """The tensors end to end along an `axis` that they have, as `numpy.concatenate` joins them.

    >>> ops.join([[[1], [2]], [[3], [4]]], axis=1).numpy().tolist()
    [[1, 3], [2, 4]]
    """
    if not isinstance(tensors, list | tuple) or not tensors:
        raise ArgumentTypeError(f"tensors must be a list or tuple of at least one tensor, not {tensors!r}")
    parts = promoted(UNPACKED, **{f"tensors[{at}]": each for at, each in enumerate(tensors)})
    first = parts[0]
    axis = as_axis(axis, first.ndim)
    for at, part in enumerate(parts):
        if part.ndim != first.ndim or replaced(part.shape, axis) != replaced(first.shape, axis):
            given = f"tensors[{at}] has shape {part.shape} and tensors[0] {first.shape}"
            raise ArgumentError(f"{given}, but they may differ only along axis {axis}")
    shape = replaced(first.shape, axis, sum(part.shape[axis] for part in parts))
    inputs = [folded(part, axis) for part in parts if part.size]
    return emit("JOIN", InputTensors=inputs, OutputTensor=dense(first.dtype, around(shape, axis)), Axis=AXIS).reshape(
        shape
    )


@operator("SPLIT")
def split(x: Operand, parts: Integers, axis: int = 0, *, out: tuple[View, ...] | None = None) -> tuple[Value, ...]:
    """Cut x along `axis` into a number of equal parts, or into parts of the listed sizes (not at listed positions).

    >>> [part.numpy().tolist() for part in ops.split([1, 2, 3, 4], [1, 3])]
    [[1], [2, 3, 4]]
    """
    x = operand(x, "x", UNPACKED)
    axis = as_axis(axis, x.ndim)
    length, sizes = x.shape[axis], integers(parts, "parts")
    if not isinstance(parts, Sequence) and len(sizes) == 1:
        (count,) = sizes
        if not 0 < count <= max(length, _MOST_EMPTY_PARTS) or length % count:
            raise ArgumentError(f"parts is {count}, but it must divide the {length} elements of axis {axis} evenly")
        sizes = (length // count,) * count
    if not sizes or min(sizes) < 0 or sum(sizes) != length:
        raise ArgumentError(f"parts is {parts!r}, but the sizes must be 0 or more and add up to axis {axis}'s {length}")
    shapes = [replaced(x.shape, axis, size) for size in sizes]
    outputs = [dense(x.dtype, around(shape, axis)) for shape in shapes if 0 not in shape]
    pieces = iter(emit_all("SPLIT", InputTensor=folded(x, axis), OutputTensors=outputs, Axis=AXIS))
    return tuple(
        fill_value_constant(shape, 0, x.dtype) if 0 in shape else next(pieces).reshape(shape) for shape in shapes
    )


@operator("TILE")
def tile(x: Operand, repeats: Integers, *, out: View | None = None) -> Value:
    """Copies of x side by side. As in `numpy.tile`, the `repeats` belong to the last axes.

    >>> ops.tile([[1, 2]], (2, 2)).numpy().tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    x, counts = operand(x, "x", ORDERED, RANKS), integers(repeats, "repeats")
    if len(counts) > MAX_RANK or any(count < 0 for count in counts):
        raise ArgumentError(f"repeats is {repeats!r}, but it must be up to {MAX_RANK} numbers, none negative")
    x, counts = padded(x, len(counts)), widened(counts, rank=x.ndim)
    shape = tuple(size * count for size, count in zip(x.shape, counts, strict=True))
    return emit(
        "TILE", InputTensor=padded(x), OutputTensor=dense(x.dtype, widened(shape)), Repeats=widened(counts)
    ).reshape(shape)


@operator("PADDING", "PADDING1")
def padding(
    x: Operand,
    start_padding: Integers,
    end_padding: Integers,
    *,
    padding_mode: PaddingMode | str = "constant",
    padding_value: float = 0,
    out: View | None = None,
) -> Value:
    """Extend x by `start_padding` and `end_padding` elements: one number for all axes, or one for each.

    `padding_mode` is "constant", which fills with `padding_value`, or takes x's own elements: "edge", "reflection",
    "symmetric" (which repeats the edge) or "wrap".

    >>> ops.padding([1, 2, 3], 2, 1, padding_value=9).numpy().tolist()
    [9, 9, 1, 2, 3, 9]
    >>> ops.padding([1, 2, 3], 2, 1, padding_mode="reflection").numpy().tolist()
    [3, 2, 1, 2, 3, 2]
    """
    x = operand(x, "x", UNPACKED, RANKS)
    start, end = per_axis(start_padding, x.shape, "start_padding"), per_axis(end_padding, x.shape, "end_padding")
    mode = option(padding_mode, "DML_PADDING_MODE", "padding_mode")
    value = scalar(padding_value, x.dtype, "padding_value")
    shape = tuple(map(sum, zip(start, x.shape, end, strict=True)))
    if not x.size:
        if mode != "constant" and 0 not in shape:
            raise ArgumentError(f"x has the empty shape {x.shape}, so padding_mode must be 'constant', not {mode!r}")
        return fill_value_constant(shape, padding_value, x.dtype)
    fields = {
        "InputTensor": padded(x),
        "OutputTensor": dense(x.dtype, widened(shape)),
        "PaddingMode": mode,
        "StartPadding": widened(start, 0),
        "EndPadding": widened(end, 0),
    }
    if fits_float_field(value):
        return emit("PADDING", **fields, PaddingValue=float(value.item())).reshape(shape)
    return emit("PADDING1", **fields, PaddingValueDataType=x.dtype, PaddingValue=value).reshape(shape)


@operator("SPACE_TO_DEPTH", "SPACE_TO_DEPTH1")
def space_to_depth(
    x: Operand, block_size: int, *, order: DepthSpaceOrder | str = "depth_column_row", out: View | None = None
) -> Value:
    """Move squares of `block_size` pixels a side into the channels. The last three axes are channels, height and width.

    With the `order` "depth_column_row" (ONNX's DCR), the channels of one pixel stay together; with "column_row_depth"
    (CRD), the pixels of one channel do.

    >>> ops.space_to_depth([[[1, 2], [3, 4]]], 2).numpy().tolist()
    [[[1]], [[2]], [[3]], [[4]]]
    """
    x, block = _images(x, block_size)
    channels, height, width = x.shape[-3:]
    if height % block or width % block:
        raise ArgumentError(f"block_size is {block}, but it must divide the height and width of x {x.shape}")
    return _move_blocks("SPACE_TO_DEPTH", x, block, order, (channels * block**2, height // block, width // block))


@operator("DEPTH_TO_SPACE", "DEPTH_TO_SPACE1")
def depth_to_space(
    x: Operand, block_size: int, *, order: DepthSpaceOrder | str = "depth_column_row", out: View | None = None
) -> Value:
    """Spread channels over squares of `block_size` pixels a side. This undoes `space_to_depth` with the same `order`.

    The last three axes are channels, height and width. `order="column_row_depth"` is PyTorch's pixel shuffle.

    >>> ops.depth_to_space([[[1]], [[2]], [[3]], [[4]]], 2).numpy().tolist()
    [[[1, 2], [3, 4]]]
    """
    x, block = _images(x, block_size)
    channels, height, width = x.shape[-3:]
    if channels % block**2:
        raise ArgumentError(f"block_size is {block}, but its square must divide the {channels} channels of x {x.shape}")
    return _move_blocks("DEPTH_TO_SPACE", x, block, order, (channels // block**2, height * block, width * block))


def _images(x: Operand, block_size: int) -> tuple[Value, int]:
    block = integer(block_size, "block_size")
    if block < 1:
        raise ArgumentError(f"block_size is {block}, but it must be at least 1")
    return operand(x, "x", UNPACKED, (3, 4)), block


def _move_blocks(name: str, x: Value, block: int, order: str, image: Shape) -> Value:
    order = option(order, "DML_DEPTH_SPACE_ORDER", "order")
    shape = x.shape[:-3] + image
    fields = {"InputTensor": padded(x), "OutputTensor": dense(x.dtype, widened(shape)), "BlockSize": block}
    moved = emit(name, **fields) if order == "depth_column_row" else emit(f"{name}1", **fields, Order=order)
    return moved.reshape(shape)
