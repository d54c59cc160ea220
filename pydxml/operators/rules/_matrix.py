"""Matrix products."""

from __future__ import annotations

import math

from pydxml.operators._eager import operator
from pydxml.operators._operands import FLOATS, Operand, broadcast, common_shape, padded, promoted
from pydxml.operators._options import MatrixTransform, option
from pydxml.operators._trace import emit
from pydxml.raw import ArgumentError
from pydxml.runtime._layout import dense
from pydxml.runtime._tensor import Tensor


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
    out: Tensor | None = None,
) -> Tensor:
    """alpha * a @ b + beta * c, over the last two axes. The others broadcast, and so does c."""
    a, b, *rest = promoted(FLOATS, a=a, b=b, **({} if c is None else {"c": c}))
    trans_a = option(trans_a, "DML_MATRIX_TRANSFORM", "trans_a")
    trans_b = option(trans_b, "DML_MATRIX_TRANSFORM", "trans_b")
    rows, inner = _sides(a, trans_a, "a")
    other, columns = _sides(b, trans_b, "b")
    if inner != other:
        raise ArgumentError(f"a {a.shape} has {inner} columns, so b {b.shape} must have as many rows, not {other}")
    batch = common_shape(a=a.shape[:-2], b=b.shape[:-2])
    shape = (*batch, rows, columns)

    def stacked(tensor: Tensor) -> Tensor:
        tensor = tensor.broadcast_to(batch + tensor.shape[-2:])
        return padded(tensor.reshape(math.prod(batch), *tensor.shape[-2:]))

    return emit(
        "GEMM",
        ATensor=stacked(a),
        BTensor=stacked(b),
        CTensor=stacked(broadcast(rest[0], shape, "c")) if rest else None,
        OutputTensor=dense(a.dtype, (1, math.prod(batch), rows, columns)),
        TransA=trans_a,
        TransB=trans_b,
        Alpha=alpha,
        Beta=beta,
    ).reshape(shape)


def _sides(matrix: Tensor, transform: str, name: str) -> tuple[int, int]:
    if matrix.ndim < 2:
        raise ArgumentError(f"{name} has shape {matrix.shape}, but its rank must be at least 2")
    rows, columns = matrix.shape[-2:]
    return (columns, rows) if transform == "transpose" else (rows, columns)
