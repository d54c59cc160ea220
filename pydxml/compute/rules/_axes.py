"""What the operators that move elements share: their types, and bringing any rank to DirectML's four axes."""

from __future__ import annotations

import math
from typing import Any

from pydxml.compute.ir._description import MAX_RANK
from pydxml.compute.ir._emitting import BOOL
from pydxml.compute.ir._layout import Shape, integers
from pydxml.compute.ir._operands import NUMBERS, types
from pydxml.compute.ir._trace import Value
from pydxml.raw import ArgumentError

INDEX, UINT32 = types("int64 uint32")
ORDERED = (*NUMBERS, BOOL)
UNPACKED = ORDERED + types("float64")
RANKS = range(MAX_RANK + 1)

# Where `around` puts the chosen axis.
AXIS = 2


def around(shape: Shape, axis: int) -> Shape:
    """Four sizes: 1, all that comes before the axis, the axis, and all that comes after it."""
    return 1, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def folded(tensor: Value, axis: int) -> Value:
    return tensor.reshape(around(tensor.shape, axis))


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with those sizes, or none, in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def widened(values: Shape, filler: int = 1, rank: int = 4) -> Shape:
    """A shape or a per-axis list, to go with a `padded` tensor."""
    return (filler,) * (rank - len(values)) + values


def per_axis(value: Any, shape: Shape, name: str, *, signed: bool = False) -> Shape:
    """An integer for each axis, given so or as one for all."""
    numbers = integers(value, name)
    if not hasattr(value, "__len__"):
        numbers *= len(shape)
    if len(numbers) != len(shape):
        raise ArgumentError(f"{name} is {value!r}, but it must be one number, or one for each axis of shape {shape}")
    if not signed and any(number < 0 for number in numbers):
        raise ArgumentError(f"{name} is {value!r}, but no entry may be negative")
    return numbers
