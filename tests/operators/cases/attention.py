"""Attention."""

import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats


def split(x, heads):
    """From (batch, length, heads * size) to (batch, heads, length, size)."""
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(query, key, value, added=0, scale=None):
    """The definition, on tensors split into heads."""
    key, value = (each.repeat(query.shape[1] // each.shape[1], 1) for each in (key, value))
    scores = query @ key.swapaxes(2, 3) * (scale or query.shape[3] ** -0.5) + added
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    result = (weights / weights.sum(-1, keepdims=True) @ value).swapaxes(1, 2)
    return result.reshape(*result.shape[:2], -1).astype(query.dtype)


@case("MULTIHEAD_ATTENTION")
def multihead_attention():
    query, key, value, bias = floats(2, 3, 8), floats(2, 4, 8), floats(2, 4, 6), floats(22)
    mask, position = np.tri(3, 4, 1, dtype=bool), floats(2, 3, 4)
    biased = (split(each, 2) for each in (query + bias[:8], key + bias[8:16], value + bias[16:]))
    return Call(
        ops.multihead_attention,
        query,
        key,
        value,
        head_count=2,
        bias=bias,
        mask=mask,
        relative_position_bias=position,
        scale=0.3,
        expect=attend(*biased, position + np.where(mask, 0, -1e4), 0.3),
    )


@case("MULTIHEAD_ATTENTION")
def stacked():
    stack, lengths = floats(2, 4, 2, 3, 5), np.int32([3, 2])
    padding = np.where(np.arange(4) < lengths[:, None, None, None], 0, -1e4)
    return Call(
        ops.multihead_attention,
        stacked_query_key_value=stack,
        head_count=2,
        mask=lengths,
        mask_type="key_sequence_length",
        expect=attend(*stack.transpose(3, 0, 2, 1, 4), padding),
    )


@case("MULTIHEAD_ATTENTION1")
def grouped_query_attention():
    query, key, value = floats(2, 3, 12), floats(2, 3, 6), floats(2, 3, 6)
    past_key, past_value = floats(2, 2, 2, 3), floats(2, 2, 2, 3)
    keys, values = np.concatenate([past_key, split(key, 2)], 2), np.concatenate([past_value, split(value, 2)], 2)
    return Call(
        ops.multihead_attention,
        query,
        key,
        value,
        head_count=4,
        key_value_head_count=2,
        past_key=past_key,
        past_value=past_value,
        return_present=True,
        expect=(attend(split(query, 4), keys, values), keys, values),
    )
