"""all-MiniLM-L6-v2, or a BERT encoder of its sizes with random weights."""

from collections.abc import Mapping

import numpy as np

from benchmarks.cases import Array
from benchmarks.networks.building import Builder, normal

LAYERS = 6
_VOCABULARY, _WIDTH, _HEADS, _INNER = 30522, 384, 12, 1536


def inputs(tokens: int) -> dict[str, Array]:
    ids = np.random.default_rng(0).integers(1000, _VOCABULARY, (1, tokens), np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def random_model(inputs: Mapping[str, Array], layers: int) -> bytes:
    random, builder = np.random.default_rng(0), Builder(inputs)
    node, tokens = builder.node, inputs["input_ids"].shape[1]

    def number(value: float) -> Array:
        return np.array(value, np.float32)

    def dense(x: str, rows: int = _WIDTH, columns: int = _WIDTH) -> str:
        product = node("MatMul", x, normal(random, rows, columns, deviation=rows**-0.5))
        return node("Add", product, normal(random, columns, deviation=0.1))

    def normalized_sum(x: str, y: str) -> str:
        scale, bias = normal(random, 2, _WIDTH, deviation=0.1)
        return node("LayerNormalization", node("Add", x, y), 1 + scale, bias, epsilon=1e-12)

    def heads(x: str, order: list[int]) -> str:
        return node("Transpose", node("Reshape", dense(x), np.array([1, tokens, _HEADS, -1], np.int64)), perm=order)

    def gelu(x: str) -> str:
        gate = node("Add", node("Erf", node("Div", x, number(2**0.5))), number(1))
        return node("Mul", node("Mul", x, gate), number(0.5))

    words = node("Gather", normal(random, _VOCABULARY, _WIDTH), "input_ids")
    kinds = node("Gather", normal(random, 2, _WIDTH), "token_type_ids")
    x = normalized_sum(node("Add", words, normal(random, 1, tokens, _WIDTH)), kinds)
    mask = node("Mul", node("Sub", number(1), node("Cast", "attention_mask", to=1)), number(-1e4))
    for _ in range(layers):
        scores = node("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        shares = node("Softmax", node("Add", node("Div", scores, number((_WIDTH / _HEADS) ** 0.5)), mask))
        mixed = node("Transpose", node("MatMul", shares, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = normalized_sum(dense(node("Reshape", mixed, np.array([1, tokens, _WIDTH], np.int64))), x)
        x = normalized_sum(dense(gelu(dense(x, columns=_INNER)), rows=_INNER), x)
    return builder.finish((1, tokens, _WIDTH))
