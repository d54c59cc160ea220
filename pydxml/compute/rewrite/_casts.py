"""CAST where DirectML's stops short, and on devices that lack a type of 64 bits."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._arithmetic import kind
from pydxml.compute.ir._emitting import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    apply,
    cast,
    constant,
    formula,
    sign_bit,
    where,
)
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite._operation import Operation
from pydxml.compute.rewrite._words import halves, ordered_halves, whole
from pydxml.runtime import bits, host_dtype

_SIGN, _INFINITY, _LEAST_NORMAL = 0x80000000, 0x7F800000, 0x00800000
# In the high word of a float64: its infinity, and by how much its exponent's bias exceeds that of a float32.
_HIGH_INFINITY, _BIAS = 0x7FF00000, 896 << 20
_HALF_OVERFLOW = 65520


def to_half(op: Operation) -> Value:
    """Direct3D's conversion stops at the largest value, but keeps infinity."""
    (x,) = op.inputs
    if x.dtype != FLOAT32:
        return cast(cast(x, FLOAT32), FLOAT16)
    return apply("CAST", where(abs(x) >= _HALF_OVERFLOW, x * math.inf, x), dtype=FLOAT16, bare=True)


def to_wide_integer(op: Operation) -> Value:
    return formula(_whole_part, *op.inputs, dtype=UINT64).retyped(op.output.dtype)


def without_doubles(op: Operation) -> Value:
    (x,), dtype = op.inputs, op.output.dtype
    if x.dtype == FLOAT64:
        return cast(formula(_narrowed, x, dtype=FLOAT32) if kind(dtype) == "f" else cast(x, INT64), dtype)
    if kind(x.dtype) == "f" or bits(x.dtype) < 32:
        return formula(_widened, cast(x, FLOAT32), dtype=FLOAT64)
    return formula(_integer_widened, cast(x, INT64 if kind(x.dtype) == "i" else UINT64), dtype=FLOAT64)


def by_words(op: Operation) -> Value:
    """To or from 64-bit integers. Rules cast to an integer type only what fits it."""
    (x,), dtype = op.inputs, op.output.dtype
    if bits(x.dtype) < 64:
        low = cast(x, UINT32 if kind(x.dtype) == "u" else INT32)
        return whole(low, where(low < 0, constant(2**32 - 1, UINT32), 0), dtype)
    if kind(dtype) != "f":
        word = halves(x)[0].retyped(INT32 if kind(dtype) == "i" else UINT32)
        return x.retyped(dtype) if bits(dtype) == 64 else cast(word, dtype)
    low, high = ordered_halves(x)
    if kind(x.dtype) == "i":  # with a signed low word, -1 is not the difference of two large numbers
        low = low.retyped(INT32)
        high = cast(high, FLOAT32) + cast(low < 0, FLOAT32)
    return cast(cast(high, FLOAT32) * 2.0**32 + cast(low, FLOAT32), dtype)


def _whole_part(x: Value) -> Value:
    """From its bits."""
    info, word = np.finfo(host_dtype(x.dtype)), cast(x.unsigned, UINT64)
    count = info.maxexp + 62 - (word >> info.nmant & 2**info.nexp - 1)
    size = where(count < 64, (word << 63 - info.nmant | 2**63) >> count, 0)  # shaders use only a count's low bits
    return where(word < sign_bit(x), size, -size)


def _narrowed(x: Value) -> Value:
    """To the nearest float32, or 0 below the normal ones."""
    low, high = cast(x.unsigned & 2**32 - 1, UINT32), cast(x.unsigned >> 32, UINT32)
    size = high & _SIGN - 1
    word = size - _BIAS << 3 | low >> 29
    word += cast((low & 2**29 - 1) + (word & 1) > 2**28, UINT32)  # halves go to the even one
    word = where(size < _BIAS + (_LEAST_NORMAL >> 3), 0, where(size < _BIAS + (_INFINITY >> 3), word, _INFINITY))
    word = where(x.unsigned << 1 > _HIGH_INFINITY << 33, _INFINITY | _LEAST_NORMAL >> 1, word)
    return (word | high & _SIGN).retyped(FLOAT32)


def _widened(x: Value) -> Value:
    """As in shaders, what is below the normal float32 values counts as 0."""
    word = cast(x.unsigned, UINT64)
    size = word & _SIGN - 1
    wide = (size << 29) + where(size < _INFINITY, constant(_BIAS << 32, UINT64), _BIAS << 33)
    return (where(size < _LEAST_NORMAL, 0, wide) | word >> 31 << 63).retyped(FLOAT64)


def _integer_widened(x: Value) -> Value:
    size, exponent = abs(x).unsigned, constant(1023 + 62, UINT64)  # the leading digit adds 1
    for step in (32, 16, 8, 4, 2, 1):
        is_short = size < 2 ** (64 - step)
        size, exponent = where(is_short, size << step, size), where(is_short, exponent - step, exponent)
    word = (exponent << 52) + (size >> 11) + cast((size & 0x7FF) + (size >> 11 & 1) > 0x400, UINT64)
    return where(x == 0, 0, where(x < 0, word | 2**63, word)).retyped(FLOAT64)
