"""com.microsoft's attention operators in plain ones, in float32. The axes are batch, head, token and feature."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir

from pydxml.onnx.loading._graph import Node, rank_of
from pydxml.onnx.workarounds._builder import END, Builder, Unavailable

_SWAPPED = [0, 2, 1, 3]
_NEWER = {"causal": 1, "sliding_window_cache": 0, "k_quant_type": "NONE", "v_quant_type": "NONE"}


def by_head(op: Builder, value: Any, count: int) -> Any:
    return op("Transpose", op("Reshape", op.cast(value, "f4"), [0, 0, count, -1]), perm=_SWAPPED)


def by_token(op: Builder, value: Any) -> Any:
    return op("Transpose", value, perm=_SWAPPED)


def count_to(op: Builder, end: Any) -> Any:
    return op("Range", np.int64(0), op("Reshape", end, []), 1)


def _scaled(node: Node, op: Builder, scores: Any, query: Any) -> Any:
    scale = node.get("scale") or op("Reciprocal", op("Sqrt", op.cast(op.size(query, 3), "f4")))
    return op("Mul", scores, scale)


def _attend(node: Node, op: Builder, query: Any, key: Any, value: Any, pasts: Any, mask: Any, bias: Any) -> list[Any]:
    """The result, and the keys and values with their past."""
    fresh = op.size(key, 2)
    if pasts:
        key, value = (
            op("Concat", op.cast(old, "f4"), new, axis=2) for old, new in zip(pasts, (key, value), strict=True)
        )
    scores = _scaled(node, op, op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2])), query)
    tokens, total = op.size(query, 2), op.size(key, 2)
    slots = count_to(op, total)
    if bias:
        scores = op("Add", scores, op.cast(bias, "f4"))
    if mask:
        is_kept = _kept(op, mask, op.size(query, 0), slots)
        scores = op("Add", scores, op("Where", is_kept, np.float32(0), node.get("mask_filter_value", -10000.0)))
    if node.get("unidirectional"):  # the last token sees every key, even where there are more keys than queries
        rows = op("Reshape", count_to(op, tokens), [-1, 1])
        is_later = op("Greater", slots, op("Add", rows, op("Sub", total, fresh)))
        is_hidden = op("And", is_later, op("Less", rows, op("Sub", tokens, 1)))
        scores = op("Where", is_hidden, np.float32(-np.inf), scores)
    mixed = by_token(op, op("MatMul", op("Softmax", scores, axis=3), value))
    return [op.cast(each, node.y) for each in (op("Reshape", mixed, [0, 0, -1]), key, value)]


def _kept(op: Builder, mask: Any, batch: Any, slots: Any) -> Any:
    match rank_of(mask):
        case 1:  # each item's end, and then perhaps each one's start
            bounds = op("Reshape", op.cast(op.join(mask, op("Sub", mask, mask)), "i8"), [-1, 1, 1, 1])
            ends, starts = op.slice(bounds, 0, batch), op.slice(bounds, batch, op("Add", batch, batch))
            return op("And", op("Less", slots, ends), op("Not", op("Less", slots, starts)))
        case 2 | 3 as rank:
            return op("Unsqueeze", op("Greater", mask, 0), axes=[1, 2][: 4 - rank])
    raise Unavailable


def _from_projection(node: Node, op: Builder, projected: Any, mask: Any, past: Any, bias: Any) -> list[Any]:
    if node.get("do_rotary") or node.get("past_present_share_buffer"):
        raise Unavailable
    width = node.get("qkv_hidden_sizes", [None])[0] or op("Div", op.size(projected, 2), 3)
    ends = [0, width, width * 2 if isinstance(width, int) else op("Add", width, width), END]
    parts = (by_head(op, op.slice(projected, ends[at], ends[at + 1], 2), node.get("num_heads")) for at in range(3))
    pasts = past and [op("Squeeze", op.slice(past, at, at + 1), axes=[0]) for at in range(2)]
    y, *presents = _attend(node, op, *parts, pasts, mask, bias)  # type: ignore[call-arg]
    return (
        [y, op("Concat", *(op("Unsqueeze", each, axes=[0]) for each in presents), axis=0)]
        if any(node.outputs[1:])
        else [y]
    )


def attention(node: Node, op: Builder) -> list[Any]:
    x, weights, bias, mask, past, attention_bias = map(node.input, range(6))
    projected = op("MatMul", x, weights)
    return _from_projection(node, op, op("Add", projected, bias) if bias else projected, mask, past, attention_bias)


def quantized(node: Node, op: Builder) -> list[Any]:
    x, weights, bias, x_scale, weight_scale, mask, x_zero, weight_zero, past = map(node.input, range(9))
    sums = op("Cast", op("MatMulInteger", x, weights, x_zero, weight_zero), to=int(ir.DataType.FLOAT))
    scale = op("Mul", op.cast(x_scale, "f4"), op.cast(weight_scale, "f4"))
    return _from_projection(node, op, op("Add", op("Mul", sums, scale), op.cast(bias, "f4")), mask, past, None)


def multi_head(node: Node, op: Builder) -> list[Any]:
    *given, bias, mask, attention_bias, past_key, past_value = map(node.input, range(8))
    if any(node.inputs[8:]) or any(node.outputs[3:]) or any(rank_of(each) is None for each in given if each):
        raise Unavailable
    heads, parts = node.get("num_heads"), []
    for each in filter(None, given):
        if rank_of(each) == 5:  # packed, with the parts along the fourth axis
            packed, count = op.cast(each, "f4"), 3 if each is node.x else 2
            parts += [by_token(op, op("Gather", packed, np.int64(at), axis=3)) for at in range(count)]
        else:
            parts.append(by_head(op, each, heads) if rank_of(each) == 3 else op.cast(each, "f4"))
    start = op.constant([0])
    for at, part in enumerate(parts[: 1 if rank_of(given[1]) == 4 else 3] if bias else ()):
        end = op("Add", start, op("Mul", op.size(part, 3), heads))
        parts[at], start = (
            op("Add", part, op("Reshape", op.slice(op.cast(bias, "f4"), start, end), [heads, 1, -1])),
            end,
        )
    return _attend(node, op, *parts, past_key and (past_key, past_value), mask, attention_bias)  # type: ignore[call-arg]


def has_newer_options(grouped: Node) -> bool:
    """Those that came after ONNX Runtime 1.24, which only the CPU provider has."""
    return any(grouped.inputs[12:]) or any(grouped.get(name, usual) != usual for name, usual in _NEWER.items())


def grouped(node: Node, op: Builder) -> list[Any]:
    *_, past_key, past_value, lengths, total, _, _, positions, bias, sinks = map(node.input, range(12))
    if any(node.outputs[3:]) or has_newer_options(node):
        raise Unavailable
    heads, shared = node.get("num_heads"), node.get("kv_num_heads")
    if node.input(1):
        query, key, value = (by_head(op, *each) for each in zip(node.inputs, (heads, shared, shared), strict=False))
    else:
        packed, ends = by_head(op, node.x, heads + 2 * shared), (0, heads, heads + shared, END)
        query, key, value = (op.slice(packed, ends[at], ends[at + 1], 1) for at in range(3))

    tokens, features, total = op.size(query, 2), op.size(query, 3), op("Reshape", op.cast(total, "i8"), [1])
    lengths = op("Add", op("Reshape", op.cast(lengths, "i8"), [-1, 1, 1, 1]), 1)
    is_later = op.cast(op("Not", op("Equal", tokens, total)), "i8")  # a first prompt may be padded
    starts = op("Mul", op("Sub", lengths, tokens), is_later)
    places = op("Add", starts, op("Reshape", count_to(op, tokens), [-1, 1]))
    if node.get("do_rotary"):
        positions = op("Reshape", positions, [0, 1, -1]) if positions else op("Squeeze", places, axes=[3])
        query, key = (_rotated(node, op, each, positions) for each in (query, key))

    room = op.size(past_key, 2) if past_key else total
    room = op("Where", op("Less", room, total), total, room)
    slots, caches = count_to(op, room), []
    is_filled = op("Less", op("Reshape", slots, [-1, 1]), op("Add", starts, tokens))
    for new, past in (key, past_key), (value, past_value):
        # Joining first keeps an empty past away from Pad.
        longer = op("Pad", op("Concat", op.cast(past, "f4") or new, new, axis=2), op.join([0] * 6, total, [0]))
        old = op("Where", is_filled, op.slice(longer, 0, room, 2), 0)
        caches.append(op("ScatterElements", old, op("Expand", places, op("Shape", new)), new, axis=2))

    def regrouped(tensor: Any, groups: int, last: Any) -> Any:
        return op("Reshape", tensor, op.join([0, groups, -1], last))

    scores = op("MatMul", regrouped(query, shared, features), op("Transpose", caches[0], perm=[0, 1, 3, 2]))
    scores = _scaled(node, op, regrouped(scores, heads, room), query)
    if cap := node.get("softcap", 0):
        scores = op("Mul", op("Tanh", op("Div", scores, cap)), cap)
    if bias:
        scores = op("Add", scores, op.slice(op("Pad", op.cast(bias, "f4"), op.join([0] * 7, room)), 0, room, 3))
    is_hidden = op("Greater", slots, places)
    if (window := node.get("local_window_size", -1)) > 0:
        is_hidden = op("Or", is_hidden, op("Less", slots, op("Sub", places, window - 1)))
    scores = op("Where", is_hidden, np.float32(-np.inf), scores)
    if sinks or node.get("smooth_softmax") == 1:  # one more score, which no value goes with
        sinks = op("Reshape", op.cast(sinks, "f4"), [-1, 1, 1]) if sinks else np.float32(0)
        sinks = op("Expand", sinks, op.join(op.slice(op("Shape", scores), 0, 3), [1]))
        weights = op.slice(op("Softmax", op("Concat", scores, sinks, axis=3), axis=3), 0, -1, 3)
    else:
        weights = op("Softmax", scores, axis=3)
    mixed = regrouped(op("MatMul", regrouped(weights, shared, room), caches[1]), heads, features)
    return [op.cast(each, node.y) for each in (op("Reshape", by_token(op, mixed), [0, 0, -1]), *caches)]


def _rotated(node: Node, op: Builder, value: Any, positions: Any) -> Any:
    cosines, sines = (op.cast(op("Gather", node.input(at), positions), "f4") for at in (7, 8))
    half = op.size(node.input(7), 1)
    whole, is_interleaved = op("Add", half, half), node.get("rotary_interleaved")
    if is_interleaved:
        first, second = (op("Slice", value, [start], whole, [3], [2]) for start in (0, 1))
    else:
        first, second = op.slice(value, 0, half, 3), op.slice(value, half, whole, 3)
    parts = [
        op("Sub", op("Mul", first, cosines), op("Mul", second, sines)),
        op("Add", op("Mul", second, cosines), op("Mul", first, sines)),
    ]
    if is_interleaved:
        parts = [
            op("Reshape", op("Concat", *(op("Unsqueeze", each, axes=[4]) for each in parts), axis=4), [0, 0, 0, -1])
        ]
    return op("Concat", *parts, op.slice(value, whole, END, 3), axis=3)
