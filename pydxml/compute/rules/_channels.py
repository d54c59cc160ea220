"""What the normalization operators share: tensors that go with the input, and fitting them to DirectML's ranks."""

from __future__ import annotations

from typing import Any

from pydxml.compute.ir._operands import FLOATS, operand
from pydxml.compute.ir._trace import Value
from pydxml.raw import ArgumentError

RANKS = range(9)


def floating(x: Any, name: str = "x") -> Value:
    return operand(x, name, FLOATS, RANKS)


def matching(value: Any, name: str, other: Value, other_name: str = "x") -> Value:
    """A tensor that must have the other's type and shape."""
    tensor = operand(value, name, (other.dtype,))
    if tensor.shape != other.shape:
        raise ArgumentError(f"{name} has shape {tensor.shape}, but it must have {other_name}'s, {other.shape}")
    return tensor


def per_channel(value: Any, name: str, x: Value) -> Value:
    """A parameter at x's rank. It is given as one value for each index of axis 1, one for all, or at that rank."""
    tensor = operand(value, name, (x.dtype,))
    if tensor.ndim == x.ndim and all(size in (1, full) for size, full in zip(tensor.shape, x.shape, strict=True)):
        return tensor
    if tensor.ndim == 0 or (x.ndim > 1 and tensor.shape in ((1,), x.shape[1:2])):
        return tensor.reshape([tensor.size if axis == 1 else 1 for axis in range(x.ndim)])
    channels = f"{x.shape[1:2]}, one value for each channel, or " if x.ndim > 1 else ""
    raise ArgumentError(
        f"{name} has shape {tensor.shape}, but it must be {channels}x's shape {x.shape} with 1 on the axes it spans"
    )


def extended(tensor: Value) -> Value:
    """With axes of size 1 at the end, up to the four that every feature level takes. The channels stay on axis 1."""
    return tensor.reshape(tensor.shape + (1,) * (4 - tensor.ndim))
