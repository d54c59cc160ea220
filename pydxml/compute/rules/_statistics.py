"""Reductions and sorting with NumPy's arguments, types and treatment of NaN."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import TypeAlias

from pydxml.compute.ir._description import flag, real
from pydxml.compute.ir._emitting import BOOL, FLOAT32, cast, taken_along
from pydxml.compute.ir._layout import Integers, as_axes, as_axis
from pydxml.compute.ir._operands import Operand, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite._ordering import ranks
from pydxml.compute.rules import _reduction
from pydxml.compute.rules._arithmetic import divide
from pydxml.compute.rules._arrangement import padding
from pydxml.compute.rules._axes import AXIS, ORDERED, UNPACKED, folded
from pydxml.compute.rules._casting import converted, fractional
from pydxml.compute.rules._comparison import logical_not
from pydxml.compute.rules._creation import element_type
from pydxml.compute.rules._reduction import reduce, top_k
from pydxml.compute.rules._unary import sqrt
from pydxml.raw import ArgumentError
from pydxml.runtime import DTypeLike

Axis: TypeAlias = Integers | None


def sum(x: Operand, /, *, axis: Axis = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Value:
    """The sum along `axis`, or of everything. That of integers has 64 bits unless `dtype` names a type."""
    return _as(dtype, x, lambda x: _reduce(x, "sum", axis, keepdims))


def prod(x: Operand, /, *, axis: Axis = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Value:
    """The product along `axis`, with the types of `sum`."""
    return _as(dtype, x, lambda x: _reduce(x, "multiply", axis, keepdims))


def mean(x: Operand, /, *, axis: Axis = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Value:
    """The average along `axis`. That of integers is float32."""
    return _as(dtype, x, lambda x: _reduce(x, "average", axis, keepdims))


def var(x: Operand, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False) -> Value:
    """The variance along `axis`: the squared deviations' sum, over their count less `correction`."""
    x = fractional(operand(x, "x", ORDERED))
    return cast(_variance(x, axis, correction, keepdims), x.dtype)


def std(x: Operand, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False) -> Value:
    """The square root of `var`."""
    x = fractional(operand(x, "x", ORDERED))
    return cast(sqrt(_variance(x, axis, correction, keepdims)), x.dtype)


def max(x: Operand, /, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The largest element along `axis`, or NaN if there is one."""
    return _reduce(operand(x, "x", ORDERED), "max", axis, keepdims)


def min(x: Operand, /, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The smallest element along `axis`, or NaN if there is one."""
    return _reduce(operand(x, "x", ORDERED), "min", axis, keepdims)


def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Value:
    """Where the first largest element is, or the first NaN: along `axis`, or in the flattened tensor."""
    return _position(x, _reduction.argmax, axis, keepdims)


def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Value:
    """Where the first smallest element is, or the first NaN: along `axis`, or in the flattened tensor."""
    return _position(x, _reduction.argmin, axis, keepdims)


def any(x: Operand, /, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """Whether some element along `axis` is non-zero."""
    truth = converted(operand(x, "x"), BOOL)
    return converted(_reduce(truth, "max" if truth.size else "sum", axis, keepdims), BOOL)


def all(x: Operand, /, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """Whether every element along `axis` is non-zero."""
    return logical_not(any(logical_not(x), axis=axis, keepdims=keepdims))


def count_nonzero(x: Operand, /, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """How many elements along `axis` are non-zero."""
    return sum(converted(operand(x, "x"), BOOL), axis=axis, keepdims=keepdims)


def cumulative_sum(
    x: Operand, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Value:
    """Running sums along `axis`, which only a vector may leave out. `include_initial` puts a 0 before them."""
    return _as(dtype, x, lambda x: _running(x, _reduction.cumulative_summation, axis, 0, include_initial))


def cumulative_prod(
    x: Operand, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Value:
    """Running products along `axis`, which only a vector may leave out. `include_initial` puts a 1 before them."""
    return _as(dtype, x, lambda x: _running(x, _reduction.cumulative_product, axis, 1, include_initial))


def argsort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Value:
    """The indices that sort x along `axis`. NaN is the greatest, and the order is always stable."""
    x = operand(x, "x", UNPACKED)
    direction = "decreasing" if flag(descending, "descending") else "increasing"
    return top_k(ranks(x), x.shape[as_axis(axis, x.ndim)], axis, axis_direction=direction)[1]


def sort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Value:
    """A copy of x in the order of `argsort`."""
    x = operand(x, "x", UNPACKED)
    indices, axis = argsort(x, axis=axis, descending=descending), as_axis(axis, x.ndim)
    return taken_along(folded(x, axis), folded(indices, axis), AXIS).reshape(x.shape)


def _as(dtype: DTypeLike | None, x: Operand, compute: Callable[[Value], Value]) -> Value:
    if dtype is None:
        return compute(operand(x, "x", ORDERED))
    chosen = element_type(dtype, ORDERED)
    return converted(compute(converted(operand(x, "x"), chosen)), chosen)


def _reduce(x: Value, function: str, axis: Axis, keepdims: bool) -> Value:
    return reduce(x, function, as_axes(axis, x.ndim, "axis"), keepdims=keepdims)


def _variance(x: Value, axis: Axis, correction: float, keepdims: bool) -> Value:
    x = converted(x, FLOAT32)
    count = math.prod(x.shape[each] for each in as_axes(axis, x.ndim, "axis"))
    squares = _reduce(x - _reduce(x, "average", axis, True), "sum_square", axis, keepdims)
    return divide(squares, builtins.max(count - real(correction, "correction"), 0.0))


def _position(x: Operand, find: Callable[..., Value], axis: int | None, keepdims: bool) -> Value:
    x = operand(x, "x", ORDERED, exact=True)
    return find(x, None if axis is None else as_axis(axis, x.ndim), keepdims=keepdims)


def _running(x: Value, run: Callable[..., Value], axis: int | None, initial: int, include_initial: bool) -> Value:
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"x has shape {x.shape}, so axis must name the one to run along")
    x = x if x.ndim else x[None]
    axis = as_axis(axis or 0, x.ndim)
    result = run(x, axis)
    if flag(include_initial, "include_initial"):
        return padding(result, [int(each == axis) for each in range(x.ndim)], 0, padding_value=initial)
    return result
