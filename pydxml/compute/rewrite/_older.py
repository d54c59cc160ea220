"""Newer operators and types, from those that an older DirectML has."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._arithmetic import kind
from pydxml.compute.ir._emitting import (
    BOOL,
    FLOAT32,
    INT32,
    UINT32,
    apply,
    cast,
    constant,
    counting,
    emit_on,
    reduced,
    taken_along,
    where,
)
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.rewrite._operation import Operation
from pydxml.runtime import bits


def negate(op: Operation) -> Value:
    return op.inputs[0] * -1  # 0 - x would lose the sign of a zero


def magnitude(op: Operation) -> Value:
    (x,) = op.inputs
    return apply("MAX", x, -x)


def sign(op: Operation) -> Value:
    (x,) = op.inputs
    return apply("MIN", apply("MAX", x, -1) if kind(x.dtype) == "i" else x, 1)


def extreme(op: Operation) -> Value:
    a, b = op.inputs
    return where(a < b, b, a) if op.short == "MAX" else where(a < b, a, b)


def clip(op: Operation) -> Value:
    return apply("MAX", apply("MIN", *op.inputs, op.fields["Max"]), op.fields["Min"])


def clip_grad(op: Operation) -> Value:
    x, gradient = op.inputs
    return where((x > op.fields["Min"]) & (x < op.fields["Max"]), gradient, 0)


def relu(op: Operation) -> Value:
    return apply("MAX", *op.inputs, 0)


def relu_grad(op: Operation) -> Value:
    x, gradient = op.inputs
    return where(x > 0, gradient, 0)


def in_32_bits(op: Operation) -> Value:
    """Arithmetic on 8 or 16 bits. The result wraps around, where CAST alone would saturate."""
    dtype, narrow = op.output.dtype, op.inputs[0].unsigned.dtype
    result = apply(op.short, *(cast(each, INT32 if kind(dtype) == "i" else UINT32) for each in op.inputs))
    return cast(result.unsigned & 2 ** bits(dtype) - 1, narrow).retyped(dtype)


def over_axes(op: Operation) -> Value:
    """The first versions of softmax and its kin work on the rows of a matrix."""
    (x,), axes = op.inputs, op.fields["Axes"]
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    moved = x.transpose(order)
    rows = moved.reshape(1, 1, -1, math.prod(x.shape[axis] for axis in axes))
    return emit_on(op.name.removesuffix("1"), rows, rows.shape).reshape(moved.shape).transpose(np.argsort(order))


def rms_normalization(op: Operation) -> Value:
    """Rules ask for this version only to leave the mean out."""
    x, *parameters = (cast(each, FLOAT32) for each in op.inputs)
    if op.fields["UseVariance"]:
        x /= apply("SQRT", reduced("average", x * x, op.fields["Axes"]) + op.fields["Epsilon"])
    return cast(x * parameters[0] + parameters[1] if parameters else x, op.output.dtype)


def diagonals(op: Operation) -> Value:
    dtype, shape, _ = op.output
    first = op.fields["Offset" if op.name == "DIAGONAL_MATRIX" else "DiagonalFillBegin"]
    rows, columns = (counting(size, 0, INT32) for size in shape[-2:])
    diagonal = columns - rows[:, None]
    inside = (diagonal >= first) & (diagonal < op.fields.get("DiagonalFillEnd", first + 1))
    return where(inside.broadcast_to(shape), constant(op.fields["Value"], dtype), op.inputs[0] if op.inputs else 0)


def padding(op: Operation) -> Value | None:
    """Wrapping, and values that the first version's float field cannot bring to x's type."""
    (x,), fields, shape = op.inputs, op.fields, op.output.shape
    sides = {name: fields[name] for name in ("PaddingMode", "StartPadding", "EndPadding")}
    if fields["PaddingMode"] == "wrap":
        for axis, (start, size) in enumerate(zip(fields["StartPadding"], shape, strict=True)):
            if size > x.shape[axis]:
                places = current().constant(np.arange(-start, size - start) % x.shape[axis], INT32)
                places = places.reshape(size, *[1] * (x.ndim - axis - 1))
                x = taken_along(x, places.broadcast_to((*x.shape[:axis], size, *x.shape[axis + 1 :])), axis)
        return x
    if op.name == "PADDING" and not fields["PaddingValue"]:
        return None
    padded = emit_on("PADDING", x, shape, **sides, PaddingValue=0)
    if fields["PaddingMode"] != "constant":
        return padded
    inside = emit_on("PADDING", constant(True, BOOL).broadcast_to(x.shape), shape, **sides, PaddingValue=0)
    return where(inside, padded, fields["PaddingValue"])


def sum_of_terms(op: Operation) -> Value:
    (x,) = op.inputs
    return reduced("sum", abs(x) if op.fields["Function"] == "l1" else x * x, op.fields["Axes"])
