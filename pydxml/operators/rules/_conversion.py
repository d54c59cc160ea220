"""Copies and changes of type."""

from __future__ import annotations

import numpy as np

from pydxml.operators._eager import operator
from pydxml.operators._operands import (
    BOOL,
    INTEGERS,
    SIGNED,
    Operand,
    converted,
    like,
    operand,
    padded,
    types,
)
from pydxml.operators._trace import emit
from pydxml.operators.rules._bits import bitwise_and, bitwise_or, left_shift, right_shift
from pydxml.operators.rules._broadcasting import ScaleBias, binary, constant, retyped, unary, unsigned
from pydxml.operators.rules._comparison import less, not_equal, where
from pydxml.raw import ArgumentTypeError
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DType, DTypeLike, PackedType, as_dtype, bits, host_dtype

_FLOAT32, _FLOAT64, _INT64, _UINT64 = types("float32 float64 int64 uint64")


@operator("ELEMENT_WISE_IDENTITY")
def identity(x: Operand, *, scale_bias: ScaleBias = None, out: Tensor | None = None) -> Tensor:
    """A contiguous copy of x, or x * scale + bias."""
    x = operand(x, "x")
    if isinstance(x.dtype, PackedType) and scale_bias is None:
        return _requantize("QUANTIZE", _requantize("DEQUANTIZE", x, _FLOAT32), x.dtype)
    return unary("ELEMENT_WISE_IDENTITY", x, ScaleBias=scale_bias)


@operator("CAST")
def cast(x: Operand, dtype: DTypeLike, *, out: Tensor | None = None) -> Tensor:
    """x converted to another type.

    As in NumPy, integers wrap around, and floats are cut toward zero to make integers, with an undefined result if they
    do not fit. Unlike NumPy, a device may round toward zero to make float16, and then stops at 65504.
    """
    x, target = operand(x, "x"), as_dtype(dtype)
    if target == x.dtype:
        return identity(x)
    if isinstance(target, PackedType):
        raise ArgumentTypeError(f"dtype is {target}, which only quantize and device.tensor can make")
    if isinstance(x.dtype, PackedType):
        return converted(_requantize("DEQUANTIZE", x, _FLOAT32), target)
    if target == BOOL:
        # DirectML cannot compare float64, so it is tested by all its bits but the sign.
        return not_equal(bitwise_and(unsigned(x), 2**63 - 1) if x.dtype == _FLOAT64 else x, 0)
    if target in INTEGERS and x.dtype in (*INTEGERS, BOOL):
        return retyped(_resize(x, bits(target)), target)
    if target in (_INT64, _UINT64) and x.dtype in (_FLOAT32, _FLOAT64):
        return retyped(_whole_part(x), target)
    return unary("CAST", x, target)


def _resize(x: Tensor, width: int) -> Tensor:
    """CAST saturates where NumPy wraps, so it is given only values that fit."""
    if width == bits(x.dtype):
        return identity(x)
    if width < bits(x.dtype):
        x = bitwise_and(unsigned(x), 2**width - 1)
    return unary("CAST", x, as_dtype(f"int{width}" if x.dtype in SIGNED else f"uint{width}"))


def _whole_part(x: Tensor) -> Tensor:
    """Floats as 64-bit integers, taken from their bits: CAST is right only up to 32 bits."""
    info = np.finfo(host_dtype(x.dtype))
    word = converted(unsigned(x), _UINT64)
    exponent = bitwise_and(right_shift(word, info.nmant), 2**info.nexp - 1)
    digits = bitwise_or(left_shift(word, 63 - info.nmant), 2**63)
    size = right_shift(digits, binary("ELEMENT_WISE_SUBTRACT", constant(info.maxexp + 62, _UINT64), exponent))
    return where(less(word, 2 ** (info.bits - 1)), size, binary("ELEMENT_WISE_SUBTRACT", constant(0, _UINT64), size))


def _requantize(name: str, x: Tensor, dtype: DType) -> Tensor:
    """The same values into or out of a 4-bit type, which no other operators take."""
    wide, zero = padded(x), x.device.tensor(0, dtype if name == "QUANTIZE" else x.dtype)
    return emit(
        name,
        InputTensor=wide,
        QuantizationType="scale_zero_point",  # without one, an unsigned type's zero is the middle of its range
        QuantizationTensors=[padded(each, wide.ndim) for each in (constant(1, _FLOAT32), zero)],
        OutputTensor=like(wide, dtype),
    ).reshape(x.shape)
