"""Matrix products."""

from __future__ import annotations

import functools
import math
from typing import Any

from pydxml.compute.ir._description import MAX_RANK, real
from pydxml.compute.ir._emitting import BOOL, emit, operator
from pydxml.compute.ir._layout import Layout, Shape, dense, merged
from pydxml.compute.ir._operands import FLOATS, NUMBERS, Operand, broadcast, common_shape, operand
from pydxml.compute.ir._options import MatrixTransform, option
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._arithmetic import multiply
from pydxml.compute.rules._casting import converted, promoted
from pydxml.compute.rules._fusing import Activation, fused
from pydxml.compute.rules._reduction import reduce
from pydxml.raw import ArgumentError
from pydxml.runtime import DType

_MOST_PRODUCTS = 2**24  # that a product of integer matrices holds at once


@operator("GEMM")
def gemm(
    a: Operand,
    b: Operand,
    c: Operand | None = None,
    *,
    trans_a: MatrixTransform | str = "none",
    trans_b: MatrixTransform | str = "none",
    alpha: float = 1.0,
    beta: float = 1.0,
    fused_activation: Activation | str | None = None,
    out: View | None = None,
) -> Value:
    """alpha * a @ b + beta * c, over the last two axes. The others broadcast, and so does c.

    `trans_a="transpose"` swaps the last two axes of a first, and `trans_b` those of b.

    >>> ops.gemm([[1.0, 2.0]], [[3.0, 4.0], [5.0, 6.0]], [100.0, 200.0], trans_b="transpose").numpy()
    array([[111., 217.]], dtype=float32)
    """
    a, b, *rest = promoted(FLOATS, a=a, b=b, **({} if c is None else {"c": c}))
    trans_a = option(trans_a, "DML_MATRIX_TRANSFORM", "trans_a")
    trans_b = option(trans_b, "DML_MATRIX_TRANSFORM", "trans_b")
    shape = product_shape(a, b, trans_a, trans_b)
    if not (a.size and b.size):
        a, b = empty_sum(a.dtype, b.dtype, shape)
        trans_a = trans_b = "none"
    return emit_product(
        "GEMM",
        {"ATensor": a, "BTensor": b, **({"CTensor": broadcast(rest[0], shape, "c")} if rest else {})},
        dense(a.dtype, shape),
        TransA=trans_a,
        TransB=trans_b,
        Alpha=real(alpha, "alpha"),
        Beta=real(beta, "beta"),
        FusedActivation=fused(fused_activation, clip=True),
    )


@operator("GEMM")
def matmul(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """NumPy's matrix product: batches broadcast, and a 1-D operand is a vector. Integers wrap around.

    >>> ops.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0]).numpy()
    array([12., 34.], dtype=float32)
    """
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    of_matrices = gemm if a.dtype in FLOATS else _integer_product
    for name, tensor in {"a": a, "b": b}.items():
        if not tensor.ndim:
            raise ArgumentError(f"{name} has shape (), but its rank must be at least 1; multiply takes a scalar")
    _check_inner(a, b, a.shape[-1], b.shape[-2:][0])
    product = of_matrices(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    return product.reshape(product.shape[:-2] + a.shape[-2:-1] + b.shape[1:][-1:])


def _integer_product(a: Value, b: Value) -> Value:
    step = max(1, _MOST_PRODUCTS // max(1, math.prod(product_shape(a, b))))
    sums = (
        reduce(multiply(a[..., at : at + step, None], b[..., None, at : at + step, :]), "sum", -2)
        for at in range(0, max(1, a.shape[-1]), step)
    )
    return converted(functools.reduce(Value.__add__, sums), a.dtype)


def product_shape(a: Value, b: Value, trans_a: str = "none", trans_b: str = "none") -> Shape:
    rows, inner = _sides(a, trans_a, "a")
    other, columns = _sides(b, trans_b, "b")
    _check_inner(a, b, inner, other)
    return (*common_shape(a=a.shape[:-2], b=b.shape[:-2]), rows, columns)


def empty_sum(a_type: DType, b_type: DType, shape: Shape) -> tuple[Value, Value]:
    """A column and a row of zeros. They stand for operands with an inner size of 0, which DirectML cannot describe."""
    rows, columns = shape[-2:]
    return operand(0, "a", (a_type,)).broadcast_to((rows, 1)), operand(0, "b", (b_type,)).broadcast_to((1, columns))


def emit_product(name: str, matrices: dict[str, Value], result: Layout, /, **fields: Any) -> Value:
    """Emit an operator that has two batch axes, over matrices whose batches broadcast to the result's."""
    batch = result.shape[:-2]
    tensors = [each.broadcast_to(batch + each.shape[-2:]) for each in matrices.values()]
    runs = merged([Layout(each.dtype, batch, each.strides[:-2]) for each in tensors])[0].shape
    if len(runs) + 2 > MAX_RANK:
        tensors = [_spread(each, batch) for each in matrices.values()]
    # With more than two runs, reshaping copies the operands whose strides cannot step across the outer ones.
    folded = math.prod(runs[:-1]), math.prod(runs[-1:])
    stacks = {field: each.reshape(folded + each.shape[-2:]) for field, each in zip(matrices, tensors, strict=True)}
    output = dense(result.dtype, folded + result.shape[-2:])
    return emit(name, **stacks, OutputTensor=output, **fields).reshape(result.shape)


def _spread(matrices: Value, batch: Shape) -> Value:
    """Broadcast to the batch by a copy for each axis, where one copy would need more axes than DirectML has."""
    matrices = padded(matrices, len(batch) + 2)
    for axis in range(1, len(batch) + 1):
        matrices = matrices.broadcast_to(batch[:axis] + matrices.shape[axis:]).copy()
    return matrices


def _sides(matrix: Value, transform: str, name: str) -> tuple[int, int]:
    if matrix.ndim < 2:
        raise ArgumentError(f"{name} has shape {matrix.shape}, but its rank must be at least 2")
    rows, columns = matrix.shape[-2:]
    return (columns, rows) if transform == "transpose" else (rows, columns)


def _check_inner(a: Value, b: Value, columns: int, rows: int) -> None:
    if columns != rows:
        raise ArgumentError(f"a {a.shape} has {columns} columns, so b {b.shape} must have as many rows, not {rows}")
