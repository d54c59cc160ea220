"""Recipes for attention."""

import numpy as np

from tests.onnx.sweep.drawing import recipes

RECIPES, recipe = recipes()


def _mask(g, batch, tokens, total):
    """One of the forms that a key's padding takes. Every query sees the first key, unless a start is given."""
    ends = g.values([batch], "i4", 1, total)
    plain = (np.arange(total) < ends[:, None]).astype("i4")
    for_each = np.maximum(g.values([batch, tokens, total], "i4", 0, 1), np.arange(total) == 0).astype("i4")
    return g.choice([None, None, None, ends, plain, plain, for_each, np.concatenate([ends, ends * 0])])


def _options(g):
    return {"scale": g.maybe(0.25, 0.3), "unidirectional": g.maybe(1, 0.3), "mask_filter_value": g.maybe(-500.0, 0.2)}


def _bias(g, batch, heads, tokens, total):
    return g.maybe(g.values([g.choice([1, batch]), g.choice([1, heads]), tokens, total]), 0.3)


@recipe("ms.Attention ms.QAttention")
def attention(g):
    batch, tokens, heads, size = g.integer(1, 3), g.integer(1, 4), g.integer(1, 3), g.choice([1, 2, 4, 8])
    is_quantized, seen = g.operator == "QAttention", g.maybe(g.size(3), 0.3)
    real, total = g.type("T3" if is_quantized else "T"), tokens + (seen or 0)
    widths = g.maybe([heads * size, heads * size, heads * 3], 0.2 * (not is_quantized and seen is None))
    inner, outer = g.choice([heads * size, 5]), sum(widths or [heads * size] * 3)
    named = {
        **_options(g),
        "num_heads": heads,
        "mask_index": _mask(g, batch, tokens, total),
        "past": None if seen is None else g.values([2, batch, heads, seen, size], real),
        # The present holds keys and values side by side, so they must be as wide.
        "outputs": 1 if (seen is None and g.chance(0.8)) or widths else 2,
    }
    bias = g.values([outer], real, -0.5, 0.5)
    if not is_quantized:
        x, weights = g.values([batch, tokens, inner]), g.values([inner, outer], None, -0.4, 0.4)
        named["attention_bias"] = _bias(g, batch, heads, tokens, total) if seen is None else None
        return g.node(x, weights, bias, qkv_hidden_sizes=widths, **named)
    first, second, columns = g.type("T1"), g.type("T2"), g.choice([(), (), (outer,)])
    return g.node(
        g.quantized([batch, tokens, inner], first),
        g.quantized([inner, outer], second),
        bias,
        g.scale((), real) / 5,
        g.scale(columns, real) / 10,
        input_zero_point=g.maybe(g.quantized((), first), 0.8),
        weight_zero_point=g.maybe(g.quantized(columns, second), 0.8),
        **named,
    )


@recipe("ms.MultiHeadAttention")
def multi_head(g):
    batch, tokens, heads, size = g.integer(1, 3), g.integer(1, 4), g.integer(1, 3), g.choice([1, 2, 4, 8])
    keys, width = g.choice([tokens, tokens, g.integer(1, 5)]), g.choice([size, size, 3])
    form = g.choice(["plain"] * 6 + ["by head", "packed", "packed keys"])
    seen = g.maybe(g.size(3), 0.3 * (form == "plain" and width == size))
    q, k, v = (g.values([batch, *each]) for each in ([tokens, heads, size], [keys, heads, size], [keys, heads, width]))
    named = {"num_heads": heads, **_options(g)}

    def flat(each):
        return each.reshape(*each.shape[:2], -1)

    if form.startswith("packed"):
        k, v = (g.values(q.shape if form == "packed" else k.shape) for _ in range(2))

        def expected():
            scores = np.einsum("bqhd,bkhd->bhqk", q.astype("f8"), k) * (named["scale"] or size**-0.5)
            shares = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
            return [flat(np.einsum("bhqk,bkhd->bqhd", shares, v)).astype(q.dtype)]

        g.expected, named["unidirectional"] = expected, None
        return g.node(*([np.stack([q, k, v], 3)] if form == "packed" else [flat(q), np.stack([k, v], 3)]), **named)
    total = keys + (seen or 0)
    return g.node(
        flat(q),
        *(flat(each) if form == "plain" else each.transpose(0, 2, 1, 3).copy() for each in (k, v)),
        g.maybe(g.values([heads * (2 * size + width)]), 0.4 * (form == "plain")),
        _mask(g, batch, tokens, total),
        _bias(g, batch, heads, tokens, total),
        *(None if seen is None else g.values([batch, heads, seen, size]) for _ in range(2)),
        outputs=3 if seen is not None or (form == "plain" and g.chance(0.2)) else 1,
        **named,
    )


@recipe("ms.GroupQueryAttention")
def grouped(g):
    tokens, shared, size = g.choice([1, 1, 2, 4]), g.integer(1, 2), g.choice([8, 16, 16])
    heads, seen = shared * g.integer(1, 3), g.choice([0, g.integer(1, 4)])
    batch, total = 1 if seen and tokens > 1 else g.integer(1, 3), seen + tokens
    room = g.choice([seen, total, total + 3, *[None] * (not seen)])
    lengths = np.full(batch, total - 1, "i4")
    if tokens == 1 and room != seen:
        lengths[1:] = g.values([batch - 1], "i4", 0, total - 1)
    q, k, v = (g.values([batch, tokens, count * size], None, -1, 1) for count in (heads, shared, shared))
    is_filled = np.arange(room or 0)[:, None] <= (lengths - tokens)[:, None, None, None]
    pasts = [None if room is None else g.values([batch, shared, room, size]) * is_filled for _ in range(2)]
    angles = g.maybe(g.values([total + 4, size // 2]), 0.25 * (size == 16))
    g.node(
        *([np.concatenate([q, k, v], 2), None, None] if g.chance(0.2) else [q, k, v]),
        *pasts,
        lengths,
        np.int32(total),
        *([None, None] if angles is None else [np.cos(angles), np.sin(angles)]),
        g.maybe(g.values([batch, tokens], "i8", 0, total), 0.3 * (angles is not None and seen > 0)),
        _bias(g, batch, heads, tokens, total) if g.chance(0.3) else None,
        g.maybe(g.values([heads]), 0.05),
        num_heads=heads,
        kv_num_heads=shared,
        scale=g.maybe(0.5, 0.3),
        softcap=g.maybe(1.0, 0.1),
        do_rotary=None if angles is None else 1,
        rotary_interleaved=g.flag(),
        local_window_size=g.maybe(2, 0.1),
        smooth_softmax=g.maybe(1, 0.05),
        causal=g.maybe(0, 0.1),
        outputs=3,
    )


@recipe("ms.RotaryEmbedding RotaryEmbedding")
def rotary(g):
    batch, tokens, heads, size = g.size(3), g.integer(1, 4), g.integer(1, 3), g.choice([2, 4, 8])
    turned, is_flat = g.maybe(2, 0.3), g.chance()
    x = g.values([batch, tokens, heads * size] if is_flat else [batch, heads, tokens, size])
    angles = g.values([9, (turned or size) // 2])
    places = g.values([1], "i8", 0, 4) if g.kernel.domain and g.chance(0.3) else g.values([batch, tokens], "i8", 0, 8)
    g.node(
        x,
        position_ids=places,
        cos_cache=np.cos(angles),
        sin_cache=np.sin(angles),
        interleaved=g.flag(),
        rotary_embedding_dim=turned,
        scale=g.maybe(1.0),
        num_heads=heads if turned or not g.kernel.domain or g.chance() else None,
    )
