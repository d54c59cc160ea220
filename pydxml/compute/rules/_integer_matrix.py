"""Products of quantized matrices."""

from __future__ import annotations

from typing import Any

from pydxml.compute.ir._emitting import operator
from pydxml.compute.ir._layout import Shape, dense
from pydxml.compute.ir._operands import FLOATS, Operand, broadcast, common_shape, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._matrix import emit_product, empty_sum, product_shape
from pydxml.compute.rules._quantization import BYTES, FLOAT32, UP_TO_32_BITS, as_scale, as_zero_point, quantized_type
from pydxml.raw import ArgumentError
from pydxml.runtime import DTypeLike, as_dtype


@operator("MATRIX_MULTIPLY_INTEGER")
def matrix_multiply_integer(
    a: Operand,
    b: Operand,
    *,
    a_zero_point: Operand | None = None,
    b_zero_point: Operand | None = None,
    out: View | None = None,
) -> Value:
    """(a - a_zero_point) @ (b - b_zero_point), from 8-bit matrices to int32. Batches broadcast.

    A zero point is one number, or one for each row of a or each column of b.

    >>> ops.matrix_multiply_integer(np.uint8([[11, 12]]), np.uint8([[100], [200]]), a_zero_point=10).numpy()
    array([[500]], dtype=int32)
    """
    a, b = operand(a, "a", BYTES), operand(b, "b", BYTES)
    shape, matrices, zero_points = _factors(a, b, a_zero_point, b_zero_point)
    return emit_product("MATRIX_MULTIPLY_INTEGER", matrices, dense(as_dtype("int32"), shape), **zero_points)


@operator("MATRIX_MULTIPLY_INTEGER_TO_FLOAT")
def matrix_multiply_integer_to_float(
    a: Operand,
    b: Operand,
    bias: Operand | None = None,
    *,
    a_scale: Operand,
    b_scale: Operand,
    a_zero_point: Operand | None = None,
    b_zero_point: Operand | None = None,
    out: View | None = None,
) -> Value:
    """(a - a_zero_point) * a_scale @ (b - b_zero_point) * b_scale + bias, from 8-bit matrices to the scales' type.

    Batches and the bias broadcast. A scale or zero point is one number, or one for each row of a or each column of b.

    >>> a, b = np.uint8([[1, 2]]), np.uint8([[3], [4]])
    >>> ops.matrix_multiply_integer_to_float(a, b, a_scale=0.5, b_scale=1.0).numpy()
    array([[5.5]], dtype=float32)
    """
    a, b = operand(a, "a", UP_TO_32_BITS), operand(b, "b", UP_TO_32_BITS)
    shape, matrices, zero_points = _factors(a, b, a_zero_point, b_zero_point)
    given = (getattr(each, "dtype", None) for each in (a_scale, b_scale, bias))
    result = next((dtype for dtype in given if dtype is not None and dtype in FLOATS), FLOATS[0])
    if bias is not None:
        matrices["BiasTensor"] = broadcast(operand(bias, "bias", (result,)), shape, "bias")
    fields = {
        "AScaleTensor": _per_row(as_scale(a_scale, "a_scale", (result,)), shape, "a_scale"),
        "BScaleTensor": _per_column(as_scale(b_scale, "b_scale", (result,)), shape, "b_scale"),
        **zero_points,
    }
    return emit_product("MATRIX_MULTIPLY_INTEGER_TO_FLOAT", matrices, dense(result, shape), **_paired(fields))


@operator("QUANTIZED_LINEAR_MATRIX_MULTIPLY")
def quantized_linear_matrix_multiply(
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
    """Dequantize a and b, multiply them, and quantize the product. Batches broadcast.

    a stands for (a - a_zero_point) * a_scale; `b_scale`, `b_zero_point`, `output_scale` and `output_zero_point` do the
    same for the others. Each is one number, or one for each row of a, each column of b or each row of the result.
    `dtype` defaults to the type of `output_zero_point`, or of a.

    >>> a, b = np.uint8([[1, 2]]), np.uint8([[3], [4]])
    >>> ops.quantized_linear_matrix_multiply(a, b, a_scale=0.5, b_scale=1.0, output_scale=0.25).numpy()
    array([[22]], dtype=uint8)
    """
    a, b = operand(a, "a", BYTES), operand(b, "b", BYTES)
    shape, matrices, zero_points = _factors(a, b, a_zero_point, b_zero_point)
    result = quantized_type(dtype, output_zero_point, "output_zero_point", default=a.dtype)
    output_zero_point = as_zero_point(output_zero_point, "output_zero_point", result)
    fields = {
        "AScaleTensor": _per_row(as_scale(a_scale, "a_scale", FLOAT32), shape, "a_scale"),
        "BScaleTensor": _per_column(as_scale(b_scale, "b_scale", FLOAT32), shape, "b_scale"),
        "OutputScaleTensor": _per_row(as_scale(output_scale, "output_scale", FLOAT32), shape, "output_scale"),
        "OutputZeroPointTensor": _per_row(output_zero_point, shape, "output_zero_point"),
        **zero_points,
    }
    return emit_product("QUANTIZED_LINEAR_MATRIX_MULTIPLY", matrices, dense(result, shape), **_paired(fields))


def _paired(fields: dict[str, Value | None]) -> dict[str, Value]:
    """Each scale in the same shape as its zero point. DirectML insists, although its reference pages do not."""
    paired = {}
    for side in ("A", "B", "Output"):
        pair = {name: each for name, each in fields.items() if name.startswith(side) and each is not None}
        shape = common_shape(**{name: each.shape for name, each in pair.items()})
        paired.update({name: each.broadcast_to(shape) for name, each in pair.items()})
    return paired


def _factors(
    a: Value, b: Value, a_zero_point: Any, b_zero_point: Any
) -> tuple[Shape, dict[str, Value], dict[str, Value | None]]:
    """The product's shape, and the fields of the matrices and of their zero points."""
    shape = product_shape(a, b)
    zero_points = {
        "AZeroPointTensor": _per_row(as_zero_point(a_zero_point, "a_zero_point", a.dtype), shape, "a_zero_point"),
        "BZeroPointTensor": _per_column(as_zero_point(b_zero_point, "b_zero_point", b.dtype), shape, "b_zero_point"),
    }
    if not (a.size and b.size):
        (a, b), zero_points = empty_sum(a.dtype, b.dtype, shape), {}
    return shape, {"ATensor": a, "BTensor": b}, zero_points


def _per_row(tensor: Value | None, shape: Shape, name: str) -> Value | None:
    return _along(tensor, (shape[-2], 1), name, "row")


def _per_column(tensor: Value | None, shape: Shape, name: str) -> Value | None:
    return _along(tensor, (1, shape[-1]), name, "column")


def _along(tensor: Value | None, matrix: tuple[int, int], name: str, line: str) -> Value | None:
    if tensor is None:
        return None
    if tensor.size == 1:
        return tensor.reshape(1, 1, 1, 1)
    count = matrix[0] * matrix[1]
    if tensor.shape not in ((count,), matrix):
        raise ArgumentError(f"{name} has shape {tensor.shape}, but it must be one number, or {count}: one to a {line}")
    return tensor.reshape(1, 1, *matrix)
