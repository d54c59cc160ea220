"""Scales and zero points of the quantized convolution and pooling operators."""

from __future__ import annotations

from pydxml.compute.ir._operands import Operand, operand, types
from pydxml.compute.ir._trace import Value
from pydxml.compute.rules._window import per_channel
from pydxml.raw import ArgumentError
from pydxml.runtime import DType

BYTES = types("int8 uint8")
(_FLOAT32,) = types("float32")


def zero_point(value: Operand | None, name: str, dtype: DType, channels: int = 1, rank: int = 4) -> Value | None:
    return None if value is None else _parameter(value, name, dtype, channels, rank)


def quantization(
    name: str, scale: Operand, point: Operand | None, dtype: DType, channels: int = 1, rank: int = 4
) -> dict[str, Value | None]:
    """The two C fields that quantize x, the filter or the output."""
    scales = _parameter(scale, f"{name}_scale", _FLOAT32, channels, rank)
    points = zero_point(point, f"{name}_zero_point", dtype, channels, rank)
    if points is not None and points.shape != scales.shape:  # DirectML wants both or neither for each channel
        shape = (1, channels, *scales.shape[2:])
        scales, points = (each if each.shape == shape else each.broadcast_to(shape).copy() for each in (scales, points))
    field = "Input" if name == "x" else name.title()
    return {f"{field}ScaleTensor": scales, f"{field}ZeroPointTensor": points}


def _parameter(value: Operand, name: str, dtype: DType, channels: int, rank: int) -> Value:
    tensor = operand(value, name, (dtype,))
    if tensor.shape not in ((), (1,), (channels,)):
        each = "" if channels == 1 else f", or one for each of the {channels} channels"
        raise ArgumentError(f"{name} has shape {tensor.shape}, but it must be one value{each}")
    return per_channel(tensor, rank)
