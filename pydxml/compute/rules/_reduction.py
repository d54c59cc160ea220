"""Operators that combine, accumulate or rank elements along axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pydxml.compute.ir._description import flag
from pydxml.compute.ir._emitting import emit, emit_all, operator
from pydxml.compute.ir._layout import Integers, Shape, as_axes, as_axis, dense, integer
from pydxml.compute.ir._operands import FLOATS, UNSIGNED, Operand, like, operand, types
from pydxml.compute.ir._options import AxisDirection, ReduceFunction, option
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._axes import AXIS, INDEX, ORDERED, RANKS, UINT32, around, folded, replaced, widened
from pydxml.compute.rules._casting import converted, fractional
from pydxml.compute.rules._creation import fill_value_constant
from pydxml.compute.rules._limits import clip
from pydxml.raw import ArgumentError
from pydxml.runtime import DType, host_dtype

_INT64, _UINT64 = types("int64 uint64")
_SELECTING = ("argmax", "argmin", "max", "min")
_ACCUMULATING = ("l1", "multiply", "sum", "sum_square")
_OF_NOTHING = {"multiply": 1, "average": math.nan, "log_sum": -math.inf, "log_sum_exp": -math.inf}  # the others give 0


@operator("REDUCE")
def reduce(
    x: Operand,
    function: ReduceFunction | str,
    axes: Integers | None = None,
    *,
    keepdims: bool = False,
    out: View | None = None,
) -> Value:
    """Combine the elements along `axes`, or all of them.

    `function` is "sum", "multiply", "average", "max", "min", "argmax", "argmin", "l1", "l2", "sum_square", "log_sum" or
    "log_sum_exp". Sums and products of integers and bools have 64 bits, as in NumPy.

    >>> ops.reduce([[1, 2], [3, 4]], "sum", axis=0).numpy().tolist()
    [4, 6]
    >>> ops.reduce([[1, 2], [3, 4]], "average", axis=1, keepdims=True).numpy().tolist()
    [[1.5], [3.5]]
    """
    function = option(function, "DML_REDUCE_FUNCTION", "function")
    x = operand(x, "x", ORDERED, RANKS, exact=function.startswith("arg"))
    if function not in _SELECTING:
        x = _accumulator(x) if function in _ACCUMULATING else fractional(x)
    if not x.size and function not in _SELECTING:
        shape = _remaining(x.shape, as_axes(axes, x.ndim), keepdims)
        return fill_value_constant(shape, _OF_NOTHING.get(function, 0), x.dtype)
    if function == "log_sum_exp":
        return _log_sum_exp(x, axes, keepdims)
    if function.startswith("arg"):
        return _position(function.upper(), x, axes, keepdims, "increasing")
    return _reduced("REDUCE", x, axes, keepdims, x.dtype, Function=function)


@operator("ARGMAX")
def argmax(
    x: Operand,
    axes: Integers | None = None,
    *,
    keepdims: bool = False,
    axis_direction: AxisDirection | str = "increasing",
    out: View | None = None,
) -> Value:
    """Where the largest element along `axes` is, counting through them in C order.

    Of equal ones it finds the first, or the last if `axis_direction="decreasing"`. NaN comes before any number.

    >>> ops.argmax(np.float32([[1, 7, 7], [9, 2, 3]]), axis=1).numpy().tolist()
    [1, 0]
    """
    return _position("ARGMAX", x, axes, keepdims, axis_direction)


@operator("ARGMIN")
def argmin(
    x: Operand,
    axes: Integers | None = None,
    *,
    keepdims: bool = False,
    axis_direction: AxisDirection | str = "increasing",
    out: View | None = None,
) -> Value:
    """Where the smallest element along `axes` is, counting through them in C order.

    Of equal ones it finds the first, or the last if `axis_direction="decreasing"`. NaN comes before any number.

    >>> ops.argmin(np.float32([[1, 7, 7], [9, 2, 3]]), axis=1).numpy().tolist()
    [0, 1]
    """
    return _position("ARGMIN", x, axes, keepdims, axis_direction)


@operator("TOP_K", "TOP_K1")
def top_k(
    x: Operand,
    k: int,
    axis: int = -1,
    *,
    axis_direction: AxisDirection | str = "decreasing",
    out: tuple[View, View] | None = None,
) -> tuple[Value, Value]:
    """The k largest elements along an axis, sorted, and their indices; the smallest if `axis_direction="increasing"`.

    Equal elements keep their order. NaN is the greatest.

    >>> values, indices = ops.top_k(np.float32([5, 1, 9]), 2)
    >>> values.numpy().tolist(), indices.numpy().tolist()
    ([9.0, 5.0], [2, 0])
    """
    x, k = operand(x, "x", ORDERED, exact=True), integer(k, "k")
    axis, direction = as_axis(axis, x.ndim), _direction(axis_direction)
    if not 0 <= k <= x.shape[axis]:
        raise ArgumentError(f"k is {k}, but it must be from 0 to the {x.shape[axis]} elements of axis {axis}")
    shape = replaced(x.shape, axis, k)
    fields = {
        "InputTensor": folded(x, axis),
        "OutputValueTensor": dense(x.dtype, around(shape, axis)),
        "OutputIndexTensor": dense(UINT32, around(shape, axis)),
        "Axis": AXIS,
        "K": k,
    }
    values, indices = (
        emit_all("TOP_K", **fields)
        if direction == "decreasing"
        else emit_all("TOP_K1", **fields, AxisDirection=direction)
    )
    return values.reshape(shape), converted(indices, INDEX).reshape(shape)


@operator("CUMULATIVE_SUMMATION")
def cumulative_summation(
    x: Operand,
    axis: int,
    *,
    axis_direction: AxisDirection | str = "increasing",
    exclusive: bool = False,
    out: View | None = None,
) -> Value:
    """Running sums along an axis, which leave out each element itself if `exclusive`. Integers widen to 64 bits.

    `axis_direction="decreasing"` starts from the end.

    >>> ops.cumulative_summation([1.0, 2.0, 3.0], 0).numpy()
    array([1., 3., 6.], dtype=float32)
    """
    return _running("CUMULATIVE_SUMMATION", x, axis, axis_direction, HasExclusiveSum=flag(exclusive, "exclusive"))


@operator("CUMULATIVE_PRODUCT")
def cumulative_product(
    x: Operand,
    axis: int,
    *,
    axis_direction: AxisDirection | str = "increasing",
    exclusive: bool = False,
    out: View | None = None,
) -> Value:
    """Running products along an axis, which leave out each element itself if `exclusive`. Integers widen to 64 bits.

    `axis_direction="decreasing"` starts from the end.

    >>> ops.cumulative_product([2.0, 3.0, 4.0], 0, exclusive=True).numpy()
    array([1., 2., 6.], dtype=float32)
    """
    return _running("CUMULATIVE_PRODUCT", x, axis, axis_direction, HasExclusiveProduct=flag(exclusive, "exclusive"))


def _direction(value: str) -> str:
    return option(value, "DML_AXIS_DIRECTION", "axis_direction")


def _accumulator(x: Value) -> Value:
    """In the type that NumPy sums and multiplies it in."""
    return x if x.dtype in FLOATS else converted(x, _UINT64 if x.dtype in UNSIGNED else _INT64)


def _remaining(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    keep = flag(keepdims, "keepdims")
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes)


def _reduced(name: str, x: Value, axes: Integers | None, keepdims: bool, dtype: DType, **attributes: Any) -> Value:
    chosen = as_axes(axes, x.ndim)
    shape = _remaining(x.shape, chosen, keepdims)
    if any(x.shape[axis] == 0 for axis in chosen):
        raise ArgumentError(f"x has shape {x.shape}, but there must be an element to choose along axes {chosen}")
    if not chosen:  # DirectML wants an axis to reduce
        x, chosen = x.reshape(x.size, 1), (1,)
    wide = padded(x)
    return emit(
        name,
        InputTensor=wide,
        OutputTensor=dense(dtype, widened(_remaining(x.shape, chosen, True))),
        Axes=sorted(axis + wide.ndim - x.ndim for axis in chosen),
        **attributes,
    ).reshape(shape)


def _log_sum_exp(x: Value, axes: Integers | None, keepdims: bool) -> Value:
    """DirectML takes exp of each element as it is, which overflows from 89, so the largest is taken out first."""
    largest = float(np.finfo(host_dtype(x.dtype)).max)
    shift = clip(reduce(x, "max", axes, keepdims=True), -largest, largest)
    rest = _reduced("REDUCE", x - shift, axes, keepdims, x.dtype, Function="log_sum_exp")
    return rest + shift.reshape(rest.shape)


def _position(name: str, x: Operand, axes: Integers | None, keepdims: bool, direction: str) -> Value:
    x = operand(x, "x", ORDERED, RANKS, exact=True)
    return _reduced(name, x, axes, keepdims, INDEX, AxisDirection=_direction(direction))


def _running(name: str, x: Operand, axis: int, direction: str, **attributes: bool) -> Value:
    x = _accumulator(operand(x, "x", ORDERED))
    wide = folded(x, as_axis(axis, x.ndim))
    return emit(
        name, InputTensor=wide, OutputTensor=like(wide), Axis=AXIS, AxisDirection=_direction(direction), **attributes
    ).reshape(x.shape)
