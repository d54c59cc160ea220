"""Scaled dot-product attention with several heads."""

from __future__ import annotations

import math
from typing import Any

from pydxml.compute.ir._description import flag, real
from pydxml.compute.ir._emitting import BOOL, emit_all, operator
from pydxml.compute.ir._layout import Shape, dense, integer
from pydxml.compute.ir._operands import FLOATS, INTEGERS, Operand, broadcast, operand
from pydxml.compute.ir._options import MultiheadAttentionMaskType, option
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._arithmetic import add
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._comparison import where
from pydxml.raw import ArgumentError
from pydxml.runtime import as_dtype

_ROLES = ("query", "key", "value")


@operator("MULTIHEAD_ATTENTION", "MULTIHEAD_ATTENTION1")
def multihead_attention(
    query: Operand | None = None,
    key: Operand | None = None,
    value: Operand | None = None,
    *,
    head_count: int,
    key_value_head_count: int | None = None,
    stacked_query_key: Operand | None = None,
    stacked_key_value: Operand | None = None,
    stacked_query_key_value: Operand | None = None,
    bias: Operand | None = None,
    mask: Operand | None = None,
    mask_type: MultiheadAttentionMaskType | str = "boolean",
    relative_position_bias: Operand | None = None,
    past_key: Operand | None = None,
    past_value: Operand | None = None,
    scale: float | None = None,
    mask_filter_value: float = -10000.0,
    return_present: bool = False,
    out: View | tuple[View, View, View] | None = None,
) -> Value | tuple[Value, Value, Value]:
    """softmax(scale * query @ key.T) @ value for each head; with `return_present`, also the keys and values so far.

    `query`, `key`, `value` and the result are (batch, length, `head_count` * head size). `stacked_query_key`,
    `stacked_key_value` and `stacked_query_key_value` stand for those that they name, as (batch, length, heads, 2 or 3,
    head size). With a smaller `key_value_head_count`, neighbouring query heads share keys and values. `bias` is the
    query's, the key's and the value's, joined. `past_key`, `past_value` and the present ones are (batch, heads, length,
    head size). `scale` defaults to 1 / sqrt(head size).

    `relative_position_bias` and a `mask` whose `mask_type` is "boolean" broadcast to (batch, heads, queries, past and
    new keys), and a false entry adds `mask_filter_value` to its score. A "key_sequence_length" mask is (batch,), a
    "key_sequence_end_start" one (2, batch), and a "key_query_sequence_length_start_end" one (3 * batch + 2,).

    DirectML's PastSequenceLengthsTensor keeps the past in the outputs' own memory, so only `dispatch` takes it. For a
    cache that is updated in place, see `causal_attention`.

    >>> zeros, value = np.zeros((1, 2, 2), "f4"), np.float32([[[1, 2], [3, 4]]])
    >>> ops.multihead_attention(zeros, zeros, value, head_count=1).numpy().round(2).tolist()
    [[[2.0, 3.0], [2.0, 3.0]]]
    """
    heads = integer(head_count, "head_count")
    shared = heads if key_value_head_count is None else integer(key_value_head_count, "key_value_head_count")
    if not 0 < shared <= heads or heads % shared:
        raise ArgumentError(
            f"head_count is {heads} and key_value_head_count {shared}, but the first must be a positive multiple of "
            "the second"
        )
    tensors, (queries, keys, values) = _inputs(
        {"query": heads, "key": shared, "value": shared},
        query=query,
        key=key,
        value=value,
        stacked_query_key=stacked_query_key,
        stacked_key_value=stacked_key_value,
        stacked_query_key_value=stacked_query_key_value,
    )
    dtype = next(iter(tensors.values())).dtype
    (batch, length, size), new, value_size = queries, keys[1], values[2]

    past = 0
    if (past_key is None) != (past_value is None):
        raise ArgumentError("only one of past_key and past_value is given, but they go together")
    if past_key is not None:
        past_key, past_value = (
            operand(past_key, "past_key", (dtype,), (4,)),
            operand(past_value, "past_value", (dtype,)),
        )
        past = past_key.shape[2]
        _check_shape(past_key, "past_key", (batch, shared, past, size))
        _check_shape(past_value, "past_value", (batch, shared, past, value_size))
        if past:
            tensors.update(PastKeyTensor=past_key, PastValueTensor=past_value)
    scores = batch, heads, length, past + new
    if bias is not None:
        tensors["BiasTensor"] = operand(bias, "bias", (dtype,))
        _check_shape(tensors["BiasTensor"], "bias", (heads * size + shared * (size + value_size),))
    if relative_position_bias is not None:
        name = "relative_position_bias"
        tensors["RelativePositionBiasTensor"] = broadcast(operand(relative_position_bias, name, (dtype,)), scores, name)
    mask_type = option(mask_type, "DML_MULTIHEAD_ATTENTION_MASK_TYPE", "mask_type")
    if not math.isfinite(filtered := real(mask_filter_value, "mask_filter_value")):
        raise ArgumentError(f"mask_filter_value is {filtered}, but it must be finite: DirectML multiplies it by 0")
    if mask is not None:
        mask = _mask(mask, mask_type, scores)
        if mask_type == "boolean" and relative_position_bias is not None:
            # Given both, DirectML scales the bias along with the scores, so the mask joins the bias instead.
            position = tensors["RelativePositionBiasTensor"]
            tensors["RelativePositionBiasTensor"] = where(mask, position, add(position, filtered))
        else:
            mask = converted(mask, as_dtype("int32"))
            tensors["MaskTensor"] = mask.broadcast_to(scores) if mask_type == "boolean" else mask

    outputs = {"OutputTensor": dense(dtype, (batch, length, heads * value_size))}
    if flag(return_present, "return_present"):
        outputs["OutputPresentKeyTensor"] = dense(dtype, (batch, shared, past + new, size))
        outputs["OutputPresentValueTensor"] = dense(dtype, (batch, shared, past + new, value_size))
    if any(each.size for each in outputs.values()) and 0 in (length, new, size, value_size):
        raise ArgumentError(
            f"query, key and value are {queries}, {keys} and {values} as (batch, length, head size), but attention "
            "needs lengths and head sizes of at least 1"
        )
    results = emit_all(
        "MULTIHEAD_ATTENTION" if shared == heads else "MULTIHEAD_ATTENTION1",
        **tensors,
        **outputs,
        **({"HeadCount": heads} if shared == heads else {"QueryHeadCount": heads, "KeyValueHeadCount": shared}),
        Scale=max(size, 1) ** -0.5 if scale is None else real(scale, "scale"),
        MaskFilterValue=filtered,
        MaskType=mask_type if "MaskTensor" in tensors else "none",
    )
    return (results[0], results[1], results[2]) if return_present else results[0]


def _inputs(heads: dict[str, int], **arguments: Any) -> tuple[dict[str, Value], list[Shape]]:
    """The tensors by field, and the (batch, length, head size) of query, key and value."""
    given = {name: each for name, each in arguments.items() if each is not None}
    if sorted(role for name in given for role in _ROLES if role in name) != sorted(_ROLES):
        raise ArgumentError(
            f"got {', '.join(given) or 'no tensor'}, but query, key and value must each come once, alone or stacked"
        )
    tensors, sizes, allowed = {}, {}, FLOATS
    for name, each in given.items():
        roles = [role for role in _ROLES if role in name]
        tensor = operand(each, name, allowed, (3,) if name in _ROLES else (5,))
        allowed, (batch, length, *_, last) = (tensor.dtype,), tensor.shape
        tensors[f"{name.title().replace('_', '')}Tensor"] = tensor
        for role in roles:
            if name != role:
                _check_shape(tensor, name, (batch, length, heads[role], len(roles), last))
            elif last % heads[role]:
                raise ArgumentError(
                    f"{name} has shape {tensor.shape}, but {heads[role]} heads must divide its last size"
                )
            sizes[role] = batch, length, last // heads[role] if name == role else last
    queries, keys, values = (sizes[role] for role in _ROLES)
    if queries[::2] != keys[::2] or keys[:2] != values[:2]:
        raise ArgumentError(
            f"query, key and value are {queries}, {keys} and {values} as (batch, length, head size), but all must have "
            "one batch, query and key one head size, and key and value one length"
        )
    return tensors, [queries, keys, values]


def _mask(value: Any, kind: str, scores: Shape) -> Value:
    if kind == "none":
        raise ArgumentError("mask_type is 'none', but there is a mask; name its type")
    mask = operand(value, "mask", (BOOL, *INTEGERS) if kind == "boolean" else INTEGERS)
    batch = scores[0]
    match kind:
        case "boolean":
            broadcast(mask, scores, "mask")
            return converted(mask, BOOL)
        case "key_sequence_length":
            _check_shape(mask, f"a {kind!r} mask", (batch,))
            return mask[None]
    _check_shape(mask, f"a {kind!r} mask", (2, batch) if kind == "key_sequence_end_start" else (3 * batch + 2,))
    return mask


def _check_shape(tensor: Value, name: str, shape: Shape) -> None:
    if tensor.shape != shape:
        raise ArgumentError(f"{name} has shape {tensor.shape}, but with the other arguments it must be {shape}")
