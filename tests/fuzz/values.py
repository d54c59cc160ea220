"""The model's tensor: NumPy's values, and for each element a bound on how far a right device may be from it.

A bound of 0 demands the very value. An infinite one marks an element that is not compared: it overflowed, is undefined,
or depends on which side of a step an inexact value fell. So the model is sound for any program and any data. Floats are
held unrounded in float64, and their bounds allow for rounding in any direction, for flushing, and for fused operators.
"""

import math
from dataclasses import dataclass, field

import numpy as np

import pydxml as dx

GRID = 2.0**-12  # floats count as exact only on this grid, which keeps them clear of float16's subnormals
PACKED = {dx.int4: np.dtype("int8"), dx.uint4: np.dtype("uint8")}


class Invalid(Exception):
    """pydxml does not promise to run this."""


def require(condition):
    if not condition:
        raise Invalid


def host(dtype):
    return PACKED.get(dtype) or np.dtype(dtype)


@dataclass(eq=False)
class Memory:
    """What the views of one tensor share."""

    writes: list = field(default_factory=list)  # the size of each


class Value:
    __array_ufunc__ = None

    def __init__(self, dtype, values, error, memory):
        self.dtype, self.values, self.error, self.memory = dtype, values, error, memory
        self.shape, self.ndim, self.size = values.shape, values.ndim, values.size
        self.kind = "4" if dtype in PACKED else dtype.kind

    def moved(self, move):
        """A new tensor of these elements, rearranged."""
        return fresh(self.dtype, move(self.values), move(self.error))

    def _view(self, view):
        return Value(self.dtype, view(self.values), view(self.error), self.memory)

    def copy(self):
        return fresh(self.dtype, self.values, self.error)

    numpy = copy

    def transpose(self, *axes):
        return self._view(lambda array: array.transpose(*axes))

    T = property(transpose)

    def broadcast_to(self, shape):
        return self._view(lambda array: np.broadcast_to(array, shape))

    def reshape(self, *shape):
        result = self._view(lambda array: array.reshape(*shape))
        return result if not self.size or np.may_share_memory(result.error, self.error) else result.copy()

    def __getitem__(self, index):
        items, index = index if isinstance(index, tuple) else (index,), _on_host(index)
        if any(isinstance(item, list | np.ndarray) for item in index):
            return self.moved(lambda array: array[index])
        view = self._view(lambda array: array[index])
        return view.copy() if any(isinstance(item, Value) for item in items) else view

    def __setitem__(self, index, value):
        if isinstance(value, np.generic) and self.kind in "iu":
            self.dtype.type(int(value))  # raises where it does not fit
        index, value = _on_host(index), converted(value, self.dtype).copy()
        target = self.values[index]
        require(self.kind != "4" and value.ndim <= target.ndim)
        self.values[index], self.error[index] = value.values, value.error
        # What a mask leaves as it was is written all the same.
        self.memory.writes.append(self.size if any(getattr(item, "dtype", 0) == "?" for item in index) else target.size)

    def astype(self, dtype):
        dtype = np.dtype(dtype)
        if np.can_cast(host(self.dtype), dtype) and not (self.kind in "iu" and dtype.kind == "f"):
            return fresh(dtype, self.values, self.error)
        if dtype.kind == "f":
            return rounded(dtype, self.values.astype("f8"), self.error, ulps=1 if self.kind == "f" else 2)
        if self.kind != "f":
            return fresh(dtype, self.values, self.error)
        if dtype.kind == "b":
            return fresh(dtype, self.values, np.where(abs(self.values) > self.error, 0, self.error))
        whole, error = monotonic(np.trunc, self)
        fits = (whole >= np.iinfo(dtype).min) & (whole < float(np.iinfo(dtype).max + 1))
        return fresh(dtype, np.where(fits, whole, 0), np.where(fits, error, math.inf))


def _on_host(index):
    """The index without tensors, and with an ellipsis so that NumPy gives a view even of one element."""
    items = index if isinstance(index, tuple) else (index,)
    require(all(item.kind in "iub" and not item.error.any() for item in items if isinstance(item, Value)))
    items = [(item.values if item.ndim else item.values.item()) if isinstance(item, Value) else item for item in items]
    return tuple(items) if any(item is ... for item in items) else (*items, ...)


def fresh(dtype, values, error=0.0):
    """A new tensor, in C order."""
    is_float = host(dtype).kind == "f"
    values = np.asarray(values).astype("f8" if is_float else host(dtype), order="C")
    error = np.zeros(values.shape) + error
    unknown = ~(abs(values) + error <= float(np.finfo(dtype).max)) if is_float else error != 0
    error = np.array(error, order="C")
    values[unknown], error[unknown] = 0, math.inf
    return Value(dtype, values, error, Memory())


def rounded(dtype, values, error, ulps=1, exact=True):
    """The result of a float operation. One that is `exact` adds no error where the type can hold its result."""
    values, info = np.asarray(values), np.finfo(dtype)
    held = exact & (error == 0) & (values % GRID == 0) & (abs(values) < 2**24) & (values.astype(dtype) == values)
    slack = ulps * float(info.eps) * (abs(values) + error) + float(info.tiny)
    return fresh(dtype, values, np.where(held, 0, error + slack))


def monotonic(function, *operands):
    """The values and error of a function that takes its extremes at the ends of its operands' intervals."""
    values = function(*(each.values for each in operands))
    unknown = sum(np.where(each.error < math.inf, 0, math.inf) for each in operands)
    if operands[0].kind != "f":
        return values, unknown
    low, high = (function(*(each.values + side * each.error for each in operands)) for side in (-1, 1))
    return values, np.maximum(abs(high - values), abs(low - values)) + unknown


def tensor(array, dtype=None):
    array = np.asarray(array, None if dtype is None else host(dtype))
    return fresh(dtype if dtype in PACKED else array.dtype, array)


def is_number(value):
    return type(value) in (bool, int, float)


def converted(value, dtype):
    """A tensor, array or number as a tensor of that type."""
    if is_number(value):
        require(np.result_type(dtype, value) == dtype)
        return rounded(dtype, float(value), 0.0) if dtype.kind == "f" else tensor(value, dtype)
    value = value if isinstance(value, Value) else tensor(value)
    return value if value.dtype == dtype else value.astype(dtype)


def promoted(kinds, *operands):
    """The operands in their NumPy result type, which must be of one of these kinds, and one that DirectML computes."""
    require(not any(getattr(each, "dtype", None) in PACKED for each in operands))
    dtype = np.result_type(*(each if is_number(each) else each.dtype for each in operands))
    require(dtype.kind in kinds and dtype != "f8")
    return [converted(each, dtype) for each in operands]
