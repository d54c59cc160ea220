"""The parts of a transformer that DirectML has no single operator for."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._description import flag, real
from pydxml.compute.ir._emitting import operator, where
from pydxml.compute.ir._layout import Integers, Shape, integer
from pydxml.compute.ir._operands import FLOATS, INTEGERS, Operand, broadcast, operand, types
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.ir._view import View
from pydxml.compute.rules._activations import softmax
from pydxml.compute.rules._arithmetic import add, multiply
from pydxml.compute.rules._arrangement import join
from pydxml.compute.rules._axes import RANKS
from pydxml.compute.rules._casting import converted, promoted
from pydxml.compute.rules._indexing import check_indices, gathered
from pydxml.compute.rules._matrix import gemm
from pydxml.compute.rules._normalization import mean_variance_normalization
from pydxml.compute.rules._slicing import flip
from pydxml.raw import ArgumentError

(_INT32,) = types("int32")


@operator()
def causal_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    *,
    offset: Operand | None = None,
    scale: float | None = None,
    out: View | None = None,
) -> Value:
    """softmax(scale * query @ key.T) @ value, in which no query sees a later key.

    All are (..., heads, length, head size). Where `key` and `value` have fewer heads, neighbouring query heads share
    one. `scale` defaults to 1 / sqrt(head size).

    Query i sees the keys up to `offset + i`; by default the last query sees all. So `key` and `value` may be a cache
    with room to spare, whatever that holds. As a tensor or an array, `offset` may change
    without a new compilation and may differ along the axes before the heads, but its range is not checked.

    >>> zeros, value = np.zeros((1, 3, 2), "f4"), np.float32([[[2], [4], [9]]])
    >>> ops.causal_attention(zeros, zeros, value).numpy().ravel().round(2)
    array([2., 3., 5.], dtype=float32)
    >>> ops.causal_attention(zeros[:, :1], zeros, value, offset=1).numpy().ravel().round(2)
    array([3.], dtype=float32)
    """
    query, key, value = promoted(FLOATS, query=query, key=key, value=value)
    given = f"query, key and value have shapes {query.shape}, {key.shape} and {value.shape}"
    if min(query.ndim, key.ndim) < 3 or key.shape[:-1] != value.shape[:-1] or query.shape[:-3] != key.shape[:-3]:
        raise ArgumentError(
            f"{given}, but each must be (..., heads, length, head size) with the same leading axes, and key and value "
            "may differ only in head size"
        )
    (heads, length, size), (shared, keys, key_size) = query.shape[-3:], key.shape[-3:]
    if not shared or heads % shared or size != key_size:
        raise ArgumentError(f"{given}, but query must have key's head size, and a multiple of its heads")
    alpha = max(size, 1) ** -0.5 if scale is None else real(scale, "scale")
    positions = _positions(keys - length if offset is None else offset, query.shape, keys, "keys")
    future = _counting(keys) > positions[..., None]

    # The queries that share a head become the rows of one matrix, so that the cache is not copied.
    rows = query.reshape(*key.shape[:-2], heads // shared * length, size)
    scores = gemm(rows, key, trans_b="transpose", alpha=alpha)
    weights = softmax(where(future, -math.inf, scores.reshape(*query.shape[:-1], keys)))
    if offset is not None and not current().fast_math:  # a weight of 0 would not silence a NaN
        value = where(future[..., -1, :, None], 0, value)
    return gemm(weights.reshape(scores.shape), value).reshape(*query.shape[:-1], value.shape[-1])


@operator()
def layer_norm(
    x: Operand,
    scale: Operand | None = None,
    bias: Operand | None = None,
    *,
    axes: Integers = -1,
    epsilon: float = 1e-5,
    out: View | None = None,
) -> Value:
    """scale * (x - mean) / sqrt(variance + epsilon) + bias, with x's statistics over `axes`.

    >>> ops.layer_norm([1.0, 5.0], scale=10).numpy().round(2)
    array([-10.,  10.], dtype=float32)
    """
    return mean_variance_normalization(x, scale, bias, axes=axes, epsilon=epsilon)


@operator()
def rms_normalization(
    x: Operand, scale: Operand | None = None, *, axes: Integers = -1, epsilon: float = 1e-5, out: View | None = None
) -> Value:
    """scale * x / sqrt(mean(x ** 2) + epsilon), with the mean over `axes`. For float16 it is taken in float32.

    >>> ops.rms_normalization([1.0, 7.0], scale=10).numpy().round(2)
    array([ 2., 14.], dtype=float32)
    """
    return mean_variance_normalization(x, scale, axes=axes, use_mean=False, epsilon=epsilon)


@operator()
def rotary_embedding(
    x: Operand, cos: Operand, sin: Operand, *, offset: Operand = 0, interleaved: bool = False, out: View | None = None
) -> Value:
    """Turn pairs of features of x (..., heads, length, head size) by the angles of their position (RoPE).

    `cos` and `sin` are tables of (positions, pairs), usually of the angles `position * 10000 ** (-pair / pairs)`.
    Feature i is paired with i + pairs, as in Llama, or with its neighbour if `interleaved`, as in GPT-J. Features
    beyond the pairs stay as they are, and so does the type.

    Token i has the position `offset + i`. As a tensor or an array, `offset` may change without a new compilation and
    may differ along the axes before the heads.

    >>> cos, sin = [[1.0], [0.0], [-1.0]], [[0.0], [1.0], [0.0]]  # a quarter turn for each position
    >>> ops.rotary_embedding([[1.0, 2.0], [1.0, 2.0]], cos, sin, offset=1).numpy().tolist()
    [[-2.0, 1.0], [-1.0, -2.0]]
    """
    x, cos, sin = operand(x, "x", FLOATS, RANKS[2:-1]), operand(cos, "cos", FLOATS, (2,)), operand(sin, "sin", FLOATS)
    count, pairs = cos.shape
    if sin.shape != cos.shape or 2 * pairs > x.shape[-1]:
        raise ArgumentError(
            f"cos and sin have shapes {cos.shape} and {sin.shape}, but both must be (positions, pairs), with at most "
            f"the {x.shape[-1] // 2} pairs of x {x.shape}"
        )
    positions = _positions(offset, x.shape, count, "rows of cos and sin")
    if isinstance(offset, Value | list | tuple) and x.size:
        check_indices(operand(offset, "offset"), 0, count - x.shape[-2] + 1)
    cos, sin = (gathered(table, positions)[..., None, :] for table in (cos, sin))
    signs, leading = operand([[-1], [1]], "signs", (sin.dtype,)), x.shape[:-1]
    if flag(interleaved, "interleaved"):
        cos, sin, signs = cos.reshape(*positions.shape, pairs, 1), sin.reshape(*positions.shape, pairs, 1), signs.T
    paired = x[..., : 2 * pairs].reshape(*leading, *((pairs, 2) if interleaved else (2, pairs)))
    turned = add(multiply(paired, cos), multiply(flip(paired, -1 if interleaved else -2), multiply(sin, signs)))
    turned = converted(turned, x.dtype).reshape(*leading, 2 * pairs)
    return turned if turned.shape == x.shape else join([turned, x[..., 2 * pairs :]], -1)


def _positions(offset: Operand, shape: Shape, limit: int, what: str) -> Value:
    """Those of the tokens in (..., heads, length, head size), in a form that broadcasts to all but its last axis."""
    if (length := shape[-2]) > limit:
        raise ArgumentError(f"there are {length} tokens, but only {limit} {what}")
    if not isinstance(offset, Value | list | tuple):
        start = integer(offset, "offset")
        if not 0 <= start <= limit - length:
            given = f"offset is {start} and the length {length}"
            raise ArgumentError(f"{given}, but the {what} have positions 0 to {limit - 1}")
        return _counting(length, start)
    starts = converted(operand(offset, "offset", INTEGERS), _INT32)
    broadcast(starts, shape[:-3], "offset")
    starts = starts[..., None, None] if starts.ndim else starts[None]
    return starts if length == 1 else add(starts, _counting(length))


def _counting(count: int, start: int = 0) -> Value:
    return current().constant(np.arange(start, start + count), _INT32)
