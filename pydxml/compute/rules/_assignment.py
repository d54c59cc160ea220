"""Indexing that is more than a view: `tensor[index] = value`, negative steps, and tensors as positions."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pydxml.compute._layout import Shape
from pydxml.compute._operands import BOOL, Number, Operand, broadcast, check_target, element, operand
from pydxml.compute._trace import Value, current
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._comparison import logical_and, where
from pydxml.compute.rules._indexing import gather, one_hot
from pydxml.compute.rules._slicing import flip
from pydxml.runtime import DType, as_dtype


def take(x: Value, reversed_axes: Shape, positions: dict[int, Value]) -> Value:
    """x at a position along each of some axes, and reversed along others."""
    for axis, position in positions.items():
        x = gather(x, position.reshape(1), axis)
    x = flip(x, reversed_axes) if reversed_axes else x
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in positions])


def assign(target: Value, value: Operand, reversed_axes: Shape = (), positions: Mapping[int, Value] = {}) -> tuple[()]:
    """Write the elements that `take` would read."""
    check_target(target, target.dtype, target.shape)
    shape = tuple(size for axis, size in enumerate(target.shape) if axis not in positions)
    spread = tuple(None if at in positions else slice(None) for at in range(target.ndim))
    value = assigned(value, target.dtype, shape)[spread]
    value = flip(value, reversed_axes) if reversed_axes else value
    if positions and target.size:
        # DirectML's scatter cannot work in place either, and would write elsewhere for a position out of range.
        chosen, *others = (_chosen(position, axis, target.shape) for axis, position in positions.items())
        for other in others:
            chosen = logical_and(chosen, other)
        value = where(chosen, value, target)
    current().store(target, value)
    return ()


def assigned(value: Operand, dtype: DType, shape: Shape) -> Value:
    """As NumPy takes what is assigned to elements of that type and shape."""
    if isinstance(value, Number):
        typed = isinstance(value.zero, np.generic)
        value = element(value, as_dtype(type(value.zero)) if typed else dtype, "value")
    elif isinstance(value, np.generic):
        value = operand(value, "value")
    value = converted(value, dtype) if isinstance(value, Value) else operand(value, "value", (dtype,))
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    return broadcast(value, shape, "value")


def _chosen(position: Value, axis: int, shape: Shape) -> Value:
    marks = one_hot(position, shape[axis], values=current().constant([False, True], BOOL))
    return marks.reshape(shape[axis], *[1] * (len(shape) - axis - 1))
