"""The products and norms of the standard's `linalg`. DirectML has nothing to make decompositions or solvers of."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pydxml import ops
from pydxml.array_api._creation import asarray, eye, together
from pydxml.array_api._einsum import Labelled, contract
from pydxml.array_api._manipulation import moveaxis, stack
from pydxml.array_api._types import float32, float64, result_type
from pydxml.compute import Integers, Tensor, as_axes, integer
from pydxml.raw import ArgumentError
from pydxml.runtime import DTypeLike

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

matmul = ops.matmul


def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes swapped."""
    return asarray(x).mT


def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Tensor:
    """The products' sum over pairs of axes: those listed for each, or so many last of x1 and first of x2."""
    x1, x2 = together(x1, x2)
    if not isinstance(axes, tuple | list):
        if integer(axes, "axes") < 0:
            raise ArgumentError(f"tensordot: axes is {axes}, but a count cannot be negative")
        axes = range(-axes, 0), range(axes)
    first, second = as_axes(axes[0], x1.ndim), as_axes(axes[1], x2.ndim)
    if [x1.shape[axis] for axis in first] != [x2.shape[axis] for axis in second]:
        raise ArgumentError(
            f"tensordot: the axes {first} of x1 {x1.shape} and {second} of x2 {x2.shape} differ in size"
        )
    labels = [first[second.index(axis)] if axis in second else x1.ndim + axis for axis in range(x2.ndim)]
    kept = set(range(x1.ndim + x2.ndim)) - set(first)
    return contract(Labelled(x1, range(x1.ndim)), Labelled(x2, labels), kept).tensor


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along an axis. The other axes broadcast."""
    x1, x2 = _vectors(x1, x2, axis)
    return (x1[..., None, :] @ x2[..., None])[..., 0, 0]


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix of the products of two vectors' elements."""
    x1, x2 = together(x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ArgumentError(f"outer: x1 has shape {x1.shape} and x2 {x2.shape}, but both must be vectors")
    return x1[:, None] * x2


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The cross products of the 3-vectors along an axis. The other axes broadcast."""
    x1, x2 = _vectors(x1, x2, axis)
    if x1.shape[-1] != 3:
        raise ArgumentError(f"cross: the vectors have {x1.shape[-1]} elements, but they must have 3")
    return stack([x1[..., i] * x2[..., j] - x1[..., j] * x2[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axis)


def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """Square matrices multiplied by themselves. There is no inverse, so n is 0 or more."""
    x = asarray(x)
    if x.shape != x.mT.shape or integer(n, "n") < 0:
        raise ArgumentError(f"matrix_power: x {x.shape} must be square, and n {n} must be 0 or more")
    result = x if n else eye(x.shape[-1], dtype=x.dtype, device=x.device).broadcast_to(x.shape)
    for digit in f"{n:b}"[1:]:
        result = result @ result @ x if digit == "1" else result @ result
    return result if n > 1 else result.copy()


def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """A view of each matrix's diagonal, which lies above the main one if `offset` is positive."""
    x, offset = matrix_transpose(x), integer(offset, "offset")
    x = x[..., max(offset, 0) :, max(-offset, 0) :]
    return x.as_strided((*x.shape[:-2], min(x.shape[-2:])), (*x.strides[:-2], sum(x.strides[-2:])))


def trace(x: Tensor, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of each matrix's `diagonal`."""
    return diagonal(x, offset=offset).sum(-1, dtype)


def vector_norm(x: Tensor, /, *, axis: Integers | None = None, keepdims: bool = False, ord: float = 2) -> Tensor:
    """sum(abs(x) ** ord) ** (1 / ord) along `axis`, or over everything. With 0 it counts what is not 0."""
    x = asarray(x)
    dtype = result_type(x, 1.0)
    sizes = abs(x if x.dtype == float64 else x.astype(float32, copy=False))
    if ord in (0, 1) or not sizes.size:
        norm = ((sizes != 0) * 1.0 if ord == 0 else sizes).sum(axis, keepdims=keepdims)
    elif math.isinf(ord):
        norm = (sizes.max if ord > 0 else sizes.min)(axis, keepdims=keepdims)
    else:  # in units of the element that counts most, so that no power overflows
        unit = ops.clip((sizes.max if ord > 0 else sizes.min)(axis, keepdims=True), 2.0**-126, 2.0**126)
        total = ((sizes / unit) ** ord).sum(axis, keepdims=keepdims)
        norm = (ops.sqrt(total) if ord == 2 else total ** (1 / ord)) * unit.reshape(total.shape)
    return norm.astype(dtype, copy=False)


def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """Each matrix's Frobenius norm; or its largest column sum for 1, row sum for inf, and smallest for -1, -inf."""
    x = asarray(x)
    if ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord not in (1, -1, math.inf, -math.inf):
        raise ArgumentError(f"matrix_norm: ord is {ord!r}, but without singular values it is 'fro', 1, -1, inf or -inf")
    sums = vector_norm(x, axis=-2 if ord in (1, -1) else -1, keepdims=True, ord=1)
    return vector_norm(sums, axis=(-2, -1), keepdims=keepdims, ord=math.inf if ord in (1, math.inf) else -math.inf)


def _vectors(x1: Tensor, x2: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """With that axis last."""
    x1, x2 = (moveaxis(each, axis, -1) for each in together(x1, x2))
    if x1.shape[-1] != x2.shape[-1]:
        raise ArgumentError(f"the vectors along axis {axis} have {x1.shape[-1]} and {x2.shape[-1]} elements")
    return x1, x2
