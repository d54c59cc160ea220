"""Operators that make a tensor from a shape and a few numbers."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._description import scalar
from pydxml.compute.ir._emitting import emit, emit_all, operator
from pydxml.compute.ir._layout import Integers, as_shape, dense, integer
from pydxml.compute.ir._operands import (
    FLOATS,
    NUMBERS,
    Number,
    Operand,
    Scalar,
    Types,
    broadcast,
    check_dtype,
    element,
    operand,
)
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import AnyDevice, View
from pydxml.compute.rules._axes import UINT32, UNPACKED
from pydxml.raw import ArgumentError
from pydxml.runtime import DType, DTypeLike, as_dtype


@operator("FILL_VALUE_CONSTANT")
def fill_value_constant(
    shape: Integers,
    value: Scalar,
    dtype: DTypeLike = "float32",
    *,
    out: View | None = None,
    device: AnyDevice | None = None,
) -> Value:
    """A tensor of that shape and dtype with one value throughout.

    >>> ops.fill_value_constant((2, 2), 7, "int32").numpy().tolist()
    [[7, 7], [7, 7]]
    """
    shape, dtype = as_shape(shape), element_type(dtype)
    if isinstance(value, Number):
        return element(value, dtype, "value").broadcast_to(shape)
    flat = dense(dtype, (1, 1, 1, math.prod(shape)))
    filled = emit("FILL_VALUE_CONSTANT", OutputTensor=flat, ValueDataType=dtype, Value=scalar(value, dtype, "value"))
    return filled.reshape(shape)


@operator("FILL_VALUE_SEQUENCE")
def fill_value_sequence(
    shape: Integers,
    value_start: float = 0,
    value_delta: float = 1,
    dtype: DTypeLike = "float32",
    *,
    out: View | None = None,
    device: AnyDevice | None = None,
) -> Value:
    """A tensor of that shape and dtype that counts from `value_start` in steps of `value_delta`, in C order.

    >>> ops.fill_value_sequence((2, 2), 10, 5, "int32").numpy().tolist()
    [[10, 15], [20, 25]]
    """
    shape, dtype = as_shape(shape), element_type(dtype, NUMBERS)
    start, delta = scalar(value_start, dtype, "value_start"), scalar(value_delta, dtype, "value_delta")
    count = math.prod(shape)
    scalar(start.item() + max(count - 1, 0) * delta.item(), dtype, "the last value")
    flat = dense(dtype, (1, 1, 1, count))
    sequence = emit("FILL_VALUE_SEQUENCE", OutputTensor=flat, ValueDataType=dtype, ValueStart=start, ValueDelta=delta)
    return sequence.reshape(shape)


@operator("DIAGONAL_MATRIX", "DIAGONAL_MATRIX1")
def diagonal_matrix(
    shape: Integers,
    offset: int = 0,
    *,
    end: int | None = None,
    value: float = 1,
    x: Operand | None = None,
    dtype: DTypeLike | None = None,
    out: View | None = None,
    device: AnyDevice | None = None,
) -> Value:
    """Matrices with `value` on the diagonal `offset`, or on those from `offset` up to but excluding `end`.

    Diagonal 0 is the main one, and positive ones lie above it. The other elements are 0, or those of x, which is
    broadcast to the shape. `dtype` defaults to x's, or else to float32.

    >>> ops.diagonal_matrix((2, 3), 0, end=3, dtype="int32").numpy().tolist()
    [[1, 1, 1], [0, 1, 1]]
    """
    shape = as_shape(shape)
    if len(shape) < 2:
        raise ArgumentError(f"shape is {shape}, but it must end with the numbers of rows and of columns")
    first = integer(offset, "offset")
    last = first + 1 if end is None else integer(end, "end")
    if last < first:
        raise ArgumentError(f"end is {last}, but it must be at least offset, which is {first}")
    rows, columns = shape[-2:]
    first, last = (min(max(each, -rows), columns) for each in (first, last))
    batched = (1, math.prod(shape[:-2]), rows, columns)

    if x is not None:
        x = operand(x, "x", UNPACKED if dtype is None else (element_type(dtype),))
        x = broadcast(x, shape, "x").reshape(batched)
        dtype = x.dtype
    dtype = element_type("float32" if dtype is None else dtype)
    number, output = scalar(value, dtype, "value"), dense(dtype, batched)
    if x is None and last == first + 1 and fits_float_field(number):
        return emit("DIAGONAL_MATRIX", OutputTensor=output, Offset=first, Value=float(number.item())).reshape(shape)
    return emit(
        "DIAGONAL_MATRIX1",
        InputTensor=x,
        OutputTensor=output,
        ValueDataType=dtype,
        Value=number,
        DiagonalFillBegin=first,
        DiagonalFillEnd=last,
    ).reshape(shape)


@operator("RANDOM_GENERATOR")
def random_generator(state: Operand, shape: Integers, *, out: tuple[View, View] | None = None) -> tuple[Value, Value]:
    """Random uint32 bits in that shape from Philox 4x32-10, and the state to go on from.

    The state is six uint32: a 128-bit counter, low word first and usually 0 at the start, then a 64-bit key (the seed).

    >>> bits, state = ops.random_generator([0, 0, 0, 0, 0, 0], 4)
    >>> hex(bits[0].item()), state.numpy().tolist()
    ('0x6627e8d5', [1, 0, 0, 0, 0, 0])
    """
    state, shape = operand(state, "state", (UINT32,)), as_shape(shape)
    if state.shape != (6,):
        raise ArgumentError(f"state has shape {state.shape}, but it must be (6,): four counter words and two key words")
    if 0 in shape:
        return fill_value_constant(shape, 0, UINT32), state
    bits, following = emit_all(
        "RANDOM_GENERATOR",
        InputStateTensor=padded(state.copy() if not state.is_contiguous else state),
        OutputTensor=dense(UINT32, (1, 1, 1, math.prod(shape))),
        OutputStateTensor=dense(UINT32, (1, 1, 1, 6)),
        Type="philox_4x32_10",
    )
    return bits.reshape(shape), following.reshape(6)


def element_type(dtype: DTypeLike, allowed: Types = UNPACKED) -> DType:
    chosen = as_dtype(dtype)
    check_dtype(chosen, "dtype", allowed)
    return chosen


def fits_float_field(number: np.generic) -> bool:
    """Whether the float32 field of an operator's first version carries this value unchanged."""
    return number.dtype in FLOATS or (number.dtype.kind != "f" and abs(number.item()) <= 2**24)
