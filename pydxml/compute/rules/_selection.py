"""Reading and writing where index arrays and masks say, once the rest of an index has become a view."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pydxml.compute.ir._emitting import BOOL, UINT32, cast, constant, emit, emit_on, joined, part, where
from pydxml.compute.ir._layout import BadIndexError, Shape, dense, dense_strides
from pydxml.compute.ir._operands import Operand, check_target, operand
from pydxml.compute.ir._primitives import BLOCK
from pydxml.compute.ir._trace import Value, current, flattened
from pydxml.compute.rewrite._indexing import places
from pydxml.compute.rules._assignment import assigned
from pydxml.compute.rules._axes import INDEX, UNPACKED
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._indexing import all_within, check_indices, gathered, index_operand
from pydxml.compute.rules._reduction import top_k
from pydxml.runtime import PackedType, as_dtype


class Picking(NamedTuple):
    """How indices apply to a view."""

    order: Shape  # of the view's axes, such that those to pick along are neighbours
    first: int  # where those then start
    axes: int  # how many they are
    sizes: Shape  # what each index picks from: one axis, or all that a mask covers
    shape: Shape  # of the indices together
    checked: bool  # whether all are known to be in range
    distinct: bool  # whether no element is picked twice


def pick(x: Value, how: Picking, indices: Sequence[Operand]) -> Value:
    moved = operand(x, "x", UNPACKED).transpose(how.order)
    rows = moved.reshape(*moved.shape[: how.first], math.prod(how.sizes), *moved.shape[how.first + how.axes :])
    return gathered(rows, _as_one(_columns(how, indices)), how.first)


def put(target: Value, how: Picking, indices: Sequence[Operand], value: Operand) -> tuple[()]:
    """Write what `pick` would read. The last of equal indices wins, and with one out of range nothing changes."""
    check_target(operand(target, "the tensor", UNPACKED), target.dtype, target.shape)
    moved, columns = target.transpose(how.order), _columns(how, indices)
    before, after = moved.shape[: how.first], moved.shape[how.first + how.axes :]
    values = assigned(value, target.dtype, before + how.shape + after)
    if not values.size:
        return ()
    count, total = math.prod(how.shape), math.prod(how.sizes)
    chosen, is_valid = _as_one(columns).reshape(count), None
    if not how.checked and (count > 1 or len(columns) > 1):
        is_valid = all_within(columns)
    if not how.distinct and count > 1 and any(values.strides[how.first :][: len(how.shape)]):
        chosen, order = top_k(places(chosen, total), count, axis_direction="increasing")
        chosen = where(chosen != joined([chosen[1:], constant([total], UINT32)], 0), chosen, total)
        values = gathered(values.reshape(*before, count, *after), order, how.first)
    tensors = {"IndicesTensor": chosen, "UpdatesTensor": flattened([values])[0], "ConditionTensor": is_valid}
    emit("PUT", **tensors, OutputTensor=flattened([moved])[0], Size=total, Inner=math.prod(after))
    return ()


def put_where(target: Value, mask: Operand, first: int, value: Operand) -> tuple[()]:
    """One value wherever a mask holds that starts at the axis `first`. No shape depends on the mask's values."""
    check_target(operand(target, "the tensor", UNPACKED), target.dtype, target.shape)
    mask = operand(mask, "mask", (BOOL,))
    mask = mask.reshape(mask.shape + (1,) * (target.ndim - first - mask.ndim))
    current().store(target, where(mask, assigned(value, target.dtype, ()), target))
    return ()


def count_blocks(mask: Value) -> Value:
    """What `true_places` needs. The last is the count of all that are true."""
    if not mask.size:
        return constant([0], UINT32)
    return emit_on("COUNT_BLOCKS", flattened([mask])[0], (-(-mask.size // BLOCK),), UINT32)


def true_places(mask: Value, counts: Value, count: int) -> Value:
    """In the flattened mask."""
    return emit("COMPACT", InputTensor=flattened([mask])[0], CountsTensor=counts, OutputTensor=dense(UINT32, [count]))


def unravel(flat: Value, shape: Shape) -> tuple[Value, ...]:
    return tuple(cast(flat // step % size, INDEX) for size, step in zip(shape, dense_strides(shape), strict=True))


def edges(x: Value, count: int) -> Value:
    """What NumPy prints of a large array: `count` elements from both ends of each long axis, and one between them."""
    x = converted(x, as_dtype("int8")) if isinstance(x.dtype, PackedType) else x
    shown = x.unsigned  # moving bits needs no FP16 or float64 of the device
    for axis, size in enumerate(x.shape):
        if size > 2 * count + 1:
            shown = joined([part(shown, axis, 0, count + 1), part(shown, axis, size - count, size)], axis)
    return shown.copy().retyped(x.dtype)


def _columns(how: Picking, indices: Sequence[Operand]) -> list[tuple[Value, int]]:
    """Each index, with the size that it picks from."""
    if 0 in how.sizes and 0 not in how.shape:
        raise BadIndexError(f"the indices have shape {how.shape}, but an empty axis has nothing to pick")
    columns = [(index_operand(each, "an index"), size) for each, size in zip(indices, how.sizes, strict=True)]
    for index, size in () if how.checked or 0 in how.shape else columns:
        check_indices(index, -size, size)
    return columns


def _as_one(columns: list[tuple[Value, int]]) -> Value:
    """An index that counts through all the axes to pick along."""
    (index, first), *others = columns
    if others:
        index = places(index, first)
    for other, size in others:
        index = index * size + places(other, size)
    return index
