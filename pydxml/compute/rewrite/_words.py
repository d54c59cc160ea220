"""64-bit elements as pairs of 32-bit words, for the levels below 5_0 and for devices that lack such a type."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydxml.compute.ir._arithmetic import kind
from pydxml.compute.ir._emitting import INT32, UINT32, apply, cast, constant, counting, joined, where
from pydxml.compute.ir._layout import Layout
from pydxml.compute.ir._levels import holds_values
from pydxml.compute.ir._trace import Value, in_words
from pydxml.compute.rewrite._operation import Operation
from pydxml.runtime import DType


def halves(x: Value) -> tuple[Value, Value]:
    """The low words and the high ones."""
    words = in_words(x)
    return words[..., 0], words[..., 1]


def ordered_halves(x: Value) -> tuple[Value, Value]:
    """With the high words in a type that orders them as x's does."""
    low, high = halves(x)
    return low, high.retyped(INT32) if kind(x.dtype) == "i" else high


def whole(low: Value, high: Value, dtype: DType) -> Value:
    shape = np.broadcast_shapes(low.shape, high.shape)
    return joined([each.unsigned.broadcast_to(shape).reshape(-1, 1) for each in (low, high)], 1).reinterpreted(
        dtype, shape
    )


def high_product(a: Value, b: Value) -> Value:
    """What the product of two words carries over, from their 16-bit digits."""
    (a0, a1), (b0, b1) = ((each & 0xFFFF, each >> 16) for each in (a, b))
    first = a1 * b0 + (a0 * b0 >> 16)
    return a1 * b1 + (first >> 16) + (a0 * b1 + (first & 0xFFFF) >> 16)


def each_word(op: Operation) -> list[Value]:
    """An operator that only moves elements or combines their bits treats both words alike."""

    def word(value: Any, at: int) -> Any:
        if isinstance(value, list):
            return [word(each, at) for each in value]
        if isinstance(value, Value):
            return halves(value)[at]
        if isinstance(value, np.generic):
            return np.array([value]).view("u4")[at]
        if isinstance(value, Layout):
            return value._replace(dtype=UINT32)
        return UINT32 if isinstance(value, np.dtype) else value

    lows, highs = (op.emit(**{k: word(v, at) for k, v in op.fields.items() if holds_values(k)}) for at in (0, 1))
    return [whole(low, high, op.output.dtype) for low, high in zip(lows, highs, strict=True)]


def add(op: Operation) -> Value:
    """Or subtract."""
    (a_low, a_high), (b_low, b_high) = map(halves, op.inputs)
    low = apply(op.short, a_low, b_low)
    carry = low < a_low if op.short == "ADD" else a_low < b_low
    return whole(low, apply(op.short, apply(op.short, a_high, b_high), cast(carry, UINT32)), op.output.dtype)


def multiply(op: Operation) -> Value:
    (a_low, a_high), (b_low, b_high) = map(halves, op.inputs)
    return whole(a_low * b_low, high_product(a_low, b_low) + a_low * b_high + a_high * b_low, op.output.dtype)


def compare(op: Operation) -> Value:
    (a_low, a_high), (b_low, b_high) = map(ordered_halves, op.inputs)
    by_low = (a_high == b_high) & apply(op.short, a_low, b_low)
    return (
        by_low if op.short == "LOGICAL_EQUALS" else apply(op.short.removesuffix("_OR_EQUAL"), a_high, b_high) | by_low
    )


def shift(op: Operation) -> Value:
    """It uses the low six bits of a count. What crosses over moves twice, as it may by 32 bits."""
    (low, high), (count, _) = map(halves, op.inputs)
    near, is_far = count & 31, count & 32 == 32
    if op.short == "BIT_SHIFT_LEFT":
        low, high = low << near, high << near | low >> 1 >> 31 - near
        return whole(where(is_far, 0, low), where(is_far, low, high), op.output.dtype)
    low, high = low >> near | high << 1 << 31 - near, high >> near
    return whole(where(is_far, high, low), where(is_far, 0, high), op.output.dtype)


def bit_count(op: Operation) -> Value:
    low, high = halves(*op.inputs)
    return cast(apply("BIT_COUNT", low) + apply("BIT_COUNT", high), op.output.dtype)


def sequence(op: Operation) -> Value:
    steps = whole(counting(op.output.size), constant(0, UINT32), op.output.dtype)
    return (steps * int(op.fields["ValueDelta"]) + int(op.fields["ValueStart"])).reshape(op.output.shape)
