"""Scales and zero points of the quantized convolution and pooling operators."""

from __future__ import annotations

import numpy as np

from pydxml.operators._operands import Operand, check_dtype, operand, types
from pydxml.operators.rules._window import per_channel
from pydxml.raw import ArgumentError
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DType, DTypeLike, as_dtype

BYTES = types("int8 uint8")
(_FLOAT32,) = types("float32")


def scale(value: Operand, name: str, channels: int = 1, rank: int = 4) -> Tensor:
    return _parameter(value, name, _FLOAT32, channels, rank)


def zero_point(value: Operand | None, name: str, dtype: DType, channels: int = 1, rank: int = 4) -> Tensor | None:
    return None if value is None else _parameter(value, name, dtype, channels, rank)


def output_quantization(
    output_scale: Operand,
    output_zero_point: Operand | None,
    dtype: DTypeLike | None,
    default: DType,
    channels: int = 1,
    rank: int = 4,
) -> tuple[DType, dict[str, Tensor | None]]:
    """The result's type, and the two C fields that quantize it."""
    if dtype is not None:
        check_dtype(chosen := as_dtype(dtype), "dtype", BYTES)
    elif isinstance(output_zero_point, Tensor | np.generic):
        chosen = operand(output_zero_point, "output_zero_point", BYTES).dtype
    else:
        chosen = default
    return chosen, {
        "OutputScaleTensor": scale(output_scale, "output_scale", channels, rank),
        "OutputZeroPointTensor": zero_point(output_zero_point, "output_zero_point", chosen, channels, rank),
    }


def _parameter(value: Operand, name: str, dtype: DType, channels: int, rank: int) -> Tensor:
    tensor = operand(value, name, (dtype,))
    if tensor.shape not in ((), (1,), (channels,)):
        each = "" if channels == 1 else f", or one for each of the {channels} channels"
        raise ArgumentError(f"{name} has shape {tensor.shape}, but it must be one value{each}")
    return per_channel(tensor, rank)
