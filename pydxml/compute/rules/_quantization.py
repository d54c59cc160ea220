"""Between floats and the small integers that stand for them: value = (integer - zero_point) * scale."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydxml.compute.ir._emitting import apply, emit, emit_all, operator
from pydxml.compute.ir._layout import as_axis, dense, integer, merged
from pydxml.compute.ir._operands import (
    FLOATS,
    Operand,
    Types,
    broadcast,
    check_dtype,
    common_shape,
    like,
    operand,
    types,
)
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.raw import ArgumentError
from pydxml.runtime import DType, DTypeLike, as_dtype

BYTES = types("uint8 int8")
FLOAT32 = types("float32")
UP_TO_32_BITS = BYTES + types("uint16 int16 uint32 int32")
_BLOCKED = BYTES + types("uint4 int4")


@operator("ELEMENT_WISE_QUANTIZE_LINEAR")
def quantize_linear(
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    axis: int = 1,
    dtype: DTypeLike | None = None,
    out: View | None = None,
) -> Value:
    """round(x / scale) + zero_point, clamped to uint8 or int8.

    `scale` and `zero_point` are each one number, a vector along `axis`, or a tensor of x's rank that broadcasts.
    `dtype` defaults to the type of `zero_point`, or uint8.

    >>> ops.quantize_linear([-1.0, 0.6, 999.0], 0.5, 10).numpy()
    array([  8,  11, 255], dtype=uint8)
    """
    x = operand(x, "x", FLOATS + types("int32"))
    result = quantized_type(dtype, zero_point, "zero_point")
    scale = as_scale(scale, "scale", (x.dtype,) if x.dtype in FLOATS else FLOAT32)
    return apply("QUANTIZE_LINEAR", *_linear(x, scale, zero_point, result, axis), dtype=result)


@operator("ELEMENT_WISE_DEQUANTIZE_LINEAR")
def dequantize_linear(
    x: Operand, scale: Operand, zero_point: Operand | None = None, *, axis: int = 1, out: View | None = None
) -> Value:
    """(x - zero_point) * scale, in the type of scale.

    `scale` and `zero_point` are each one number, a vector along `axis`, or a tensor of x's rank that broadcasts.

    >>> ops.dequantize_linear(np.uint8([8, 11]), 0.5, 10).numpy()
    array([-1. ,  0.5], dtype=float32)
    """
    x, scale = operand(x, "x", UP_TO_32_BITS), as_scale(scale, "scale", FLOATS)
    return apply("DEQUANTIZE_LINEAR", *_linear(x, scale, zero_point, x.dtype, axis), dtype=scale.dtype)


@operator("QUANTIZE")
def quantize(
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: View | None = None,
) -> Value:
    """round(x / scale) + zero_point with a scale for each block, clamped to an 8-bit or 4-bit type.

    `scale` is one number, or has x's rank and sizes that divide x's: (4, 2) cuts each row of a (4, 64) in two blocks.
    `zero_point` broadcasts to it, and is 0 if left out. `dtype` defaults to the type of `zero_point`, or uint8.

    >>> ops.quantize([[1.0, 2.0, 100.0, 200.0]], [[0.5, 50.0]], dtype="int4").numpy().tolist()
    [[2, 4, 2, 4]]
    """
    x = operand(x, "x", FLOATS)
    result = quantized_type(dtype, zero_point, "zero_point", _BLOCKED)
    return _blocked("QUANTIZE", x, as_scale(scale, "scale", (x.dtype,)), zero_point, result, result)


@operator("DEQUANTIZE")
def dequantize(x: Operand, scale: Operand, zero_point: Operand | None = None, *, out: View | None = None) -> Value:
    """(x - zero_point) * scale for 8-bit and 4-bit types, with a scale for each block as in `quantize`.

    >>> ops.dequantize(np.int8([[2, 4, 2, 4]]), np.float32([[0.5, 50]])).numpy().tolist()
    [[1.0, 2.0, 100.0, 200.0]]
    """
    x, scale = operand(x, "x", _BLOCKED), as_scale(scale, "scale", FLOATS)
    return _blocked("DEQUANTIZE", x, scale, zero_point, x.dtype, scale.dtype)


@operator("DYNAMIC_QUANTIZE_LINEAR")
def dynamic_quantize_linear(
    x: Operand, *, dtype: DTypeLike = "uint8", out: tuple[View, View, View] | None = None
) -> tuple[Value, Value, Value]:
    """Quantize over the range that holds x and 0. Returns the result, and its 0-d scale and zero point.

    `dtype` is uint8 or int8. If x is all zeros, so is the scale.

    >>> quantized, scale, zero_point = ops.dynamic_quantize_linear([-10.0, 0.0, 500.0])
    >>> quantized.numpy().tolist(), round(scale.item(), 2), zero_point.item()
    ([0, 5, 255], 2.0, 5)
    """
    x = operand(x, "x", FLOATS)
    check_dtype(result := as_dtype(dtype), "dtype", BYTES)
    if not x.size:
        raise ArgumentError(f"x has shape {x.shape}, but it needs at least one element to have a range")
    flat = padded(x._view(merged([x._layout])[0]))
    quantized, scale, zero_point = emit_all(
        "DYNAMIC_QUANTIZE_LINEAR",
        InputTensor=flat,
        OutputTensor=like(flat, result),
        OutputScaleTensor=dense(FLOAT32[0], (1,) * flat.ndim),
        OutputZeroPointTensor=dense(result, (1,) * flat.ndim),
    )
    return quantized.reshape(x.shape), scale.reshape(()), zero_point.reshape(())


@operator("ELEMENT_WISE_QUANTIZED_LINEAR_ADD")
def quantized_linear_add(
    a: Operand,
    b: Operand,
    *,
    a_scale: Operand,
    b_scale: Operand,
    output_scale: Operand,
    a_zero_point: Operand | None = None,
    b_zero_point: Operand | None = None,
    output_zero_point: Operand | None = None,
    dtype: DTypeLike | None = None,
    out: View | None = None,
) -> Value:
    """Dequantize a and b, add them with broadcasting, and quantize the sum.

    a stands for (a - a_zero_point) * a_scale; `b_scale`, `b_zero_point`, `output_scale` and `output_zero_point` do the
    same for the others. Each is one number. `dtype` defaults to the type of `output_zero_point`, or of a.

    >>> ops.quantized_linear_add(np.uint8([2, 4]), np.uint8([3]), a_scale=0.5, b_scale=1.0, output_scale=0.25).numpy()
    array([16, 20], dtype=uint8)
    """
    a, b = operand(a, "a", BYTES), operand(b, "b", BYTES)
    result = quantized_type(dtype, output_zero_point, "output_zero_point", default=a.dtype)
    shape = common_shape(a=a.shape, b=b.shape)
    layouts = merged([each.broadcast_to(shape)._layout for each in (a, b)])
    a, b = padded(a._view(layouts[0])), padded(b._view(layouts[1]))

    def single(tensor: Value | None, name: str) -> Value | None:
        if tensor is not None and tensor.size != 1:
            raise ArgumentError(f"{name} has shape {tensor.shape}, but it must be one number")
        return None if tensor is None else tensor.reshape((1,) * a.ndim)

    parameters = {}
    for side, scale, zero_point, kind in (
        ("A", a_scale, a_zero_point, a.dtype),
        ("B", b_scale, b_zero_point, b.dtype),
        ("Output", output_scale, output_zero_point, result),
    ):
        name = f"{side.lower()}_scale"
        parameters[f"{side}ScaleTensor"] = single(as_scale(scale, name, FLOAT32), name)
        name = f"{side.lower()}_zero_point"
        parameters[f"{side}ZeroPointTensor"] = single(as_zero_point(zero_point, name, kind), name)
    total = emit("ELEMENT_WISE_QUANTIZED_LINEAR_ADD", ATensor=a, BTensor=b, **parameters, OutputTensor=like(a, result))
    return total.reshape(shape)


def as_scale(value: Any, name: str, allowed: Types) -> Value:
    """Python numbers take the first type allowed."""
    if not isinstance(value, Value) and np.isscalar(value) and value == 0:
        raise ArgumentError(f"{name} is 0, but a scale may not be")
    return operand(value, name, allowed if _is_typed(value) else allowed[:1])


def as_zero_point(value: Any, name: str, dtype: DType) -> Value | None:
    return None if value is None else operand(value, name, (dtype,))


def quantized_type(
    dtype: DTypeLike | None, zero_point: Any, name: str, allowed: Types = BYTES, default: DType = BYTES[0]
) -> DType:
    """The type asked for, else that of the zero point called `name`."""
    if dtype is None:
        return operand(zero_point, name, allowed).dtype if _is_typed(zero_point) else default
    check_dtype(result := as_dtype(dtype), "dtype", allowed)
    return result


def _is_typed(value: Any) -> bool:
    return isinstance(value, Value | np.generic)


def _linear(x: Value, scale: Value, zero_point: Any, dtype: DType, axis: int) -> list[Value]:
    axis = integer(axis, "axis")

    def spread(tensor: Value, name: str) -> Value:
        if tensor.size == 1:
            return tensor.reshape(()).broadcast_to(x.shape)
        if tensor.ndim == x.ndim:
            return broadcast(tensor, x.shape, name)
        along = as_axis(axis, x.ndim)
        if tensor.shape != (x.shape[along],):
            raise ArgumentError(
                f"{name} has shape {tensor.shape}, but for x {x.shape} it must be one number, "
                f"{x.shape[along]} numbers along axis {axis}, or of rank {x.ndim}"
            )
        return tensor.reshape(tensor.shape + (1,) * (x.ndim - along - 1)).broadcast_to(x.shape)

    # The zero point is optional only from feature level 6.2.
    zero_point = operand(0 if zero_point is None else zero_point, "zero_point", (dtype,))
    return [x, spread(scale, "scale"), spread(zero_point, "zero_point")]


def _blocked(name: str, x: Value, scale: Value, zero_point: Any, quantized: DType, result: DType) -> Value:
    if scale.size == 1:
        scale = scale.reshape((1,) * x.ndim)
    sizes = zip(x.shape, scale.shape, strict=True)
    if scale.ndim != x.ndim or any(size % blocks if blocks else size for size, blocks in sizes):
        raise ArgumentError(
            f"scale has shape {scale.shape}, but it must be one number, or have a size that divides each of x {x.shape}"
        )
    # Without a zero point, DirectML takes the middle of an unsigned type's range for it.
    zero_point = operand(0 if zero_point is None else zero_point, "zero_point", (quantized,))
    zero_point = broadcast(zero_point.reshape(()) if zero_point.size == 1 else zero_point, scale.shape, "zero_point")
    return emit(
        name,
        InputTensor=padded(x),
        QuantizationType="scale_zero_point",
        QuantizationTensors=[padded(scale), padded(zero_point)],
        OutputTensor=like(padded(x), result),
    ).reshape(x.shape)
