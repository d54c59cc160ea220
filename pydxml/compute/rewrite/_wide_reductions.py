"""Sums, products and ranks of 64-bit integers along axes, from those of their words."""

from __future__ import annotations

import math

from pydxml.compute.ir._emitting import UINT32, constant, emit_on, part, reduced, taken_along, where
from pydxml.compute.ir._layout import dense
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite._operation import Operation
from pydxml.compute.rewrite._scans import running, shifted
from pydxml.compute.rewrite._words import halves, ordered_halves, whole


def total(op: Operation) -> Value:
    """A sum, or running sums. The low words are added in digits so short that their sums fit a word."""
    (x,), fields = op.inputs, op.fields

    def summed(words: Value) -> Value:
        return emit_on(op.name, words, op.output.shape, **fields)

    count = math.prod(x.shape[axis] for axis in fields.get("Axes") or [fields["Axis"]])
    width, (low, high), carry = max(32 - count.bit_length(), 1), halves(x), constant(0, UINT32)
    for start in range(0, 32, width):
        length = min(width, 32 - start)
        carry = summed(low >> start & 2**length - 1) + carry >> length
    return whole(summed(low), summed(high) + carry, x.dtype)


def running_product(op: Operation) -> Value:
    """Each step doubles how many factors an element has."""
    (x,), axis = op.inputs, op.fields["Axis"]
    backwards = (axis,) * (op.fields["AxisDirection"] == "decreasing")
    x = shifted(x._flipped(backwards), axis, op.fields["HasExclusiveProduct"], 1)
    for step in range((x.shape[axis] - 1).bit_length()):
        x *= shifted(x, axis, 2**step, 1)
    return x._flipped(backwards)


def product(op: Operation) -> Value:
    """Running products need no 64-bit shared memory, which REDUCE's shader does and not every driver has."""
    (x,) = op.inputs
    for axis in op.fields["Axes"]:
        x = part(running("CUMULATIVE_PRODUCT", x, axis), axis, -1, None)
    return x


def extreme(op: Operation) -> Value:
    """The high words decide, and then the low words of those that tie."""
    (x,), function, axes = op.inputs, op.fields["Function"], op.fields["Axes"]
    low, high = ordered_halves(x)
    best = reduced(function, high, axes)
    return whole(
        reduced(function, where(high == best, low, 0 if function == "max" else 2**32 - 1), axes), best, x.dtype
    )


def position(op: Operation) -> Value:
    (x,), axes, (dtype, shape, _) = op.inputs, op.fields["Axes"], op.output
    best = reduced(op.name.lower().removeprefix("arg"), x, axes)
    return emit_on("ARGMAX", x == best, shape, dtype, Axes=axes, AxisDirection=op.fields["AxisDirection"])


def top_k(op: Operation) -> list[Value]:
    """TOP_K keeps the order of equal elements, so sorting by the low words and then by the high ones sorts by both."""
    (x,), axis = op.inputs, op.fields["Axis"]

    def order(keys: Value, shape: tuple[int, ...]) -> Value:
        outputs = dense(keys.dtype, shape), dense(UINT32, shape)
        return op.emit(InputTensor=keys, K=shape[axis], OutputValueTensor=outputs[0], OutputIndexTensor=outputs[1])[1]

    low, high = ordered_halves(x)
    by_low = order(low, x.shape)
    indices = taken_along(by_low, order(taken_along(high, by_low, axis), op.output.shape), axis)
    return [taken_along(x, indices, axis), indices]
