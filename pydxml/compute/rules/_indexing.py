"""Operators that read or write where a tensor of indices says, and those that make or expand indices.

Negative indices count from the end. One that is out of range raises: at once if it is a Python number, and else at the
next wait, since the values of a tensor or an array are not known when a call is recorded.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from pydxml.compute.ir._emitting import BOOL, INT32, emit, emit_all, operator, reduced, where
from pydxml.compute.ir._layout import BadIndexError, Shape, as_axis, as_shape, dense, integer, outside
from pydxml.compute.ir._operands import INTEGERS, Operand, broadcast, like, operand
from pydxml.compute.ir._trace import Value, current, flattened, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rewrite._indexing import is_within, places
from pydxml.compute.rules._axes import AXIS, INDEX, ORDERED, RANKS, UINT32, UNPACKED, around, folded, replaced, widened
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._creation import element_type, fill_value_constant, fill_value_sequence
from pydxml.raw import ArgumentError
from pydxml.runtime import DTypeLike, bits


@operator("GATHER")
def gather(x: Operand, indices: Operand, axis: int = 0, *, out: View | None = None) -> Value:
    """The slices of x at `indices` along an axis, as `numpy.take`.

    >>> ops.gather([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).numpy().tolist()
    [[3, 1], [6, 4]]
    """
    x = operand(x, "x", UNPACKED)
    axis = as_axis(axis, x.ndim)
    return gathered(x, _indices_into(indices, x.shape[axis]), axis)


def gathered(x: Value, indices: Value, axis: int = 0) -> Value:
    """With no check. DirectML keeps a bad index within the tensor."""
    output = dense(x.dtype, around(replaced(x.shape, axis, indices.size), axis))
    return emit(
        "GATHER",
        InputTensor=folded(x, axis),
        IndicesTensor=indices.reshape(1, 1, 1, indices.size),
        OutputTensor=output,
        Axis=AXIS,
        IndexDimensions=1,
    ).reshape(replaced(x.shape, axis, *indices.shape))


@operator("GATHER_ELEMENTS")
def gather_elements(x: Operand, indices: Operand, axis: int = 0, *, out: View | None = None) -> Value:
    """One element of x for each of the `indices` along an axis, as `numpy.take_along_axis`.

    >>> ops.gather_elements([[1, 2, 3], [4, 5, 6]], [[2], [0]], axis=1).numpy().tolist()
    [[3], [4]]
    """
    x = operand(x, "x", UNPACKED)
    axis = as_axis(axis, x.ndim)
    indices = _indices_along(indices, x, axis)
    wide = folded(indices, axis)
    return emit(
        "GATHER_ELEMENTS", InputTensor=folded(x, axis), IndicesTensor=wide, OutputTensor=like(wide, x.dtype), Axis=AXIS
    ).reshape(indices.shape)


@operator("SCATTER")
def scatter_elements(
    x: Operand, indices: Operand, updates: Operand, axis: int = 0, *, out: View | None = None
) -> Value:
    """A copy of x with `updates` written at the indices along an axis, as `numpy.put_along_axis` writes them.

    Of updates with the same index, any one may win.

    >>> ops.scatter_elements([1, 2, 3], [2, 0], [30, 10]).numpy().tolist()
    [10, 2, 30]
    """
    x = operand(x, "x", UNPACKED)
    axis = as_axis(axis, x.ndim)
    indices = _indices_along(indices, x, axis)
    updates = broadcast(operand(updates, "updates", (x.dtype,)), indices.shape, "updates")
    if not updates.size:
        return x
    wide = folded(x, axis)
    scattered = emit(
        "SCATTER",
        InputTensor=wide,
        IndicesTensor=folded(indices, axis),
        UpdatesTensor=folded(updates, axis),
        OutputTensor=like(wide),
        Axis=AXIS,
    ).reshape(x.shape)
    return _unless_outside([(indices, x.shape[axis])], scattered, x)


@operator("GATHER_ND", "GATHER_ND1")
def gather_nd(x: Operand, indices: Operand, *, batch_dimension_count: int = 0, out: View | None = None) -> Value:
    """The slices of x at the coordinates that lie along the last axis of `indices`.

    The first `batch_dimension_count` axes are common to both, and the coordinates address the axes after them.

    >>> ops.gather_nd([[1, 2], [3, 4]], [[1, 0], [0, 1]]).numpy().tolist()
    [3, 2]
    """
    x = operand(x, "x", UNPACKED, RANKS[1:])
    batches = integer(batch_dimension_count, "batch_dimension_count")
    addressed = _Addressed(x, indices, batches)
    output = dense(x.dtype, addressed.slices)
    if batches:
        found = emit("GATHER_ND1", **addressed.fields, OutputTensor=output, BatchDimensionCount=1)
    else:
        found = emit("GATHER_ND", **addressed.fields, OutputTensor=output)
    return found.reshape(addressed.shape)


@operator("SCATTER_ND")
def scatter_nd(x: Operand, indices: Operand, updates: Operand, *, out: View | None = None) -> Value:
    """A copy of x with `updates` written to the slices that `gather_nd` would read at `indices`.

    Of updates with the same coordinates, any one may win.

    >>> ops.scatter_nd([[1, 2], [3, 4]], [[1, 0]], [30]).numpy().tolist()
    [[1, 2], [30, 4]]
    """
    x = operand(x, "x", UNPACKED, RANKS[1:])
    addressed = _Addressed(x, indices, 0)
    updates = broadcast(operand(updates, "updates", (x.dtype,)), addressed.shape, "updates")
    if not updates.size:
        return x
    scattered = emit(
        "SCATTER_ND",
        **addressed.fields,
        UpdatesTensor=updates.reshape(addressed.slices),
        OutputTensor=like(addressed.x),
    ).reshape(x.shape)
    return _unless_outside(addressed.columns, scattered, x)


@operator("ONE_HOT")
def one_hot(
    indices: Operand,
    depth: int,
    axis: int = -1,
    *,
    values: Operand = (0, 1),
    dtype: DTypeLike | None = None,
    out: View | None = None,
) -> Value:
    """A new axis of size `depth` that holds `values[1]` at each of the `indices`, and `values[0]` elsewhere.

    An index out of range marks nothing. `dtype` defaults to the type of a tensor or array of values, or else to
    float32.

    >>> ops.one_hot([2, 0], 3, dtype="int32").numpy().tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    indices, depth = index_operand(indices, "indices"), integer(depth, "depth")
    if depth < 0:
        raise ArgumentError(f"depth is {depth}, but it must be 0 or more")
    axis = as_axis(axis, indices.ndim + 1)
    if dtype is None and not isinstance(values, Value):
        dtype = "float32"
    values = operand(values, "values", UNPACKED if dtype is None else (element_type(dtype),))
    if values.shape != (2,):
        raise ArgumentError(f"values has shape {values.shape}, but it must be a pair (off, on)")
    shape = as_shape((*indices.shape[:axis], depth, *indices.shape[axis:]))
    if bits(indices.dtype) == 64 and 0 not in shape:  # DirectML reads only the low 32 bits
        indices = places(indices, depth)
    return emit(
        "ONE_HOT",
        IndicesTensor=indices.reshape(around(replaced(shape, axis, 1), axis)),
        ValuesTensor=padded(values),
        OutputTensor=dense(values.dtype, around(shape, axis)),
        Axis=AXIS,
    ).reshape(shape)


@operator("NONZERO_COORDINATES")
def nonzero_coordinates(x: Operand, *, out: tuple[View, View] | None = None) -> tuple[Value, Value]:
    """The count of elements that are not 0, and a row of coordinates for each, in C order.

    There is room for all of x. Rows past the count are 0; `coordinates[:int(count)]` is `numpy.argwhere`.

    >>> count, coordinates = ops.nonzero_coordinates([[0, 5], [7, 0]])
    >>> coordinates[: int(count)].numpy().tolist()
    [[0, 1], [1, 0]]
    """
    x = operand(x, "x", ORDERED, RANKS, exact=True)
    if not x.size:
        return fill_value_constant((), 0, INDEX), fill_value_constant((0, x.ndim), 0, INDEX)
    wide = padded(converted(x, BOOL) if bits(x.dtype) == 64 else x)
    count, coordinates = emit_all(
        "NONZERO_COORDINATES",
        InputTensor=wide,
        OutputCountTensor=dense(UINT32, widened((), rank=wide.ndim)),
        OutputCoordinatesTensor=dense(UINT32, widened((x.size, max(x.ndim, 1)), rank=wide.ndim)),
    )
    count = count.reshape(())
    # DirectML leaves the other rows as they were, and the same call must give the same result.
    rows = where(fill_value_sequence((x.size, 1), dtype=UINT32) < count, coordinates.reshape(x.size, -1), 0)
    return converted(count, INDEX), converted(rows[:, : x.ndim], INDEX)


def index_operand(value: Operand, name: str, low: int = -(2**63), high: int = 2**63) -> Value:
    """Integers in a type that DirectML indexes with. Python's are checked to be from `low` to below `high`."""
    tensor = operand(value, name, (INDEX,) if isinstance(value, list | tuple) and not value else INTEGERS)
    _check_range(value, name, low, high)
    return converted(tensor, INT32) if bits(tensor.dtype) < 32 else tensor


def check_indices(indices: Value, low: int, high: int) -> None:
    """Have the next wait raise if one is not from `low` to below `high`."""
    trace = current()
    if (known := trace.known(indices)) is not None:
        steps = [each * known.itemsize for each in indices.strides]
        given = np.ndarray(indices.shape, known.dtype, known, indices._start // 8, steps)
        for index in given[(given < low) | (given >= high)][:1]:
            raise outside(index, high)
    elif indices.size:
        (flat,) = flattened([converted(indices, INT32) if bits(indices.dtype) < 32 else indices])
        emit("CHECK_INDICES", IndicesTensor=flat, OutputTensor=trace.status(), Low=low, High=high)


def all_within(columns: list[tuple[Value, int]]) -> Value | None:
    """Whether every index lies in an axis of its size. None if they are constants, which have been checked."""
    each = [is_within(indices, -size, size) for indices, size in columns if current().known(indices) is None]
    return functools.reduce(Value.__and__, [reduced("min", x.reshape(-1)).reshape(()) for x in each]) if each else None


def _unless_outside(columns: list[tuple[Value, int]], scattered: Value, x: Value) -> Value:
    return scattered if (is_valid := all_within(columns)) is None else where(is_valid, scattered, x)


def _check_range(value: Operand, name: str, low: int | Shape, high: int | Shape) -> None:
    if not isinstance(value, Value):
        numbers = np.asarray(value)
        for number, first, end in np.broadcast(numbers, low, high):
            if not first <= number < end:
                raise BadIndexError(f"{name} holds {number}, but it must be from {first} to {end - 1}")


def _indices_into(value: Operand, size: int) -> Value:
    indices = index_operand(value, "indices", -size, size)
    if indices.size and not size:
        raise BadIndexError(f"indices has shape {indices.shape}, but it must be empty, as the axis of x is")
    check_indices(indices, -size, size)
    return indices


def _indices_along(value: Operand, x: Value, axis: int) -> Value:
    indices = _indices_into(value, x.shape[axis])
    if indices.ndim != x.ndim:
        raise ArgumentError(f"indices has shape {indices.shape}, but it must have the rank of x {x.shape}")
    return broadcast(indices, replaced(x.shape, axis, indices.shape[axis]), "indices")


class _Addressed:
    """The slices of x that coordinates address, with the batches, the coordinates and each slice made one axis."""

    def __init__(self, x: Value, value: Operand, batches: int) -> None:
        indices = index_operand(value, "indices")
        given = f"x has shape {x.shape} and indices {indices.shape}"
        if batches and not (0 < batches < min(x.ndim, indices.ndim) and x.shape[:batches] == indices.shape[:batches]):
            raise ArgumentError(f"batch_dimension_count is {batches}, but it must count shared leading axes: {given}")
        if not indices.ndim or not 0 < indices.shape[-1] <= x.ndim - batches:
            raise ArgumentError(f"{given}, but the last axis of indices must hold 1 to {x.ndim - batches} coordinates")
        length = indices.shape[-1]
        axes, rest = x.shape[batches : batches + length], x.shape[batches + length :]
        _check_range(value, "indices", tuple(-size for size in axes), axes)
        if indices.size and 0 in axes:
            raise BadIndexError(f"{given}, but no coordinate can address an empty axis")

        self.columns = [(indices[..., at], size) for at, size in enumerate(axes)]
        for column, size in self.columns:
            check_indices(column, -size, size)
        batch, inner = ((math.prod(sizes),) if sizes else () for sizes in (x.shape[:batches], rest))
        listed = (*batch, math.prod(indices.shape[batches:-1]))
        merged = batch + axes + inner
        rank = max(len(merged), 4)
        self.x = x.reshape(widened(merged))
        self.shape = indices.shape[:-1] + rest  # of the slices, as the caller sees them
        self.slices = widened(listed + inner, rank=rank)  # and as DirectML does
        self.fields = {
            "InputTensor": self.x,
            "IndicesTensor": indices.reshape(widened((*listed, length), rank=rank)),
            "InputDimensionCount": len(merged),
            "IndicesDimensionCount": len(listed) + 1,
        }
