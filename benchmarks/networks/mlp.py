"""A small perceptron, for pydxml and as an ONNX model."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

import pydxml as dx
from benchmarks.networks.building import Builder, normal
from pydxml import ops

WIDTHS = 64, 128, 128, 10
_random = np.random.default_rng(0)
INPUT = normal(_random, 1, WIDTHS[0])
_LAYERS = [(normal(_random, m, n, deviation=m**-0.5), normal(_random, n)) for m, n in pairwise(WIDTHS)]


def forward(device: dx.Device) -> Callable[[dx.Tensor], dx.Tensor]:
    *hidden, last = ([*map(device.tensor, layer)] for layer in _LAYERS)

    def logits(x: dx.Tensor) -> dx.Tensor:
        for layer in hidden:
            x = ops.relu(ops.gemm(x, *layer))
        return ops.gemm(x, *last)

    return logits


def model() -> bytes:
    builder, x = Builder({"x": INPUT}), "x"
    for layer in _LAYERS[:-1]:
        x = builder.node("Relu", builder.node("Gemm", x, *layer))
    builder.node("Gemm", x, *_LAYERS[-1])
    return builder.finish((1, WIDTHS[-1]))
