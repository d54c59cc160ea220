"""ResNet-18: its weights, the network of examples/resnet18.py, and the same as an ONNX model."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
from safetensors.numpy import load_file  # type: ignore[import-not-found, unused-ignore]

import pydxml as dx
from benchmarks.cases import Array, Settings
from benchmarks.networks.building import Builder, normal
from benchmarks.networks.files import model_file

CHANNELS = 64  # of the first stage
_CLASSES = 1000
_NORMALIZATION = "weight", "bias", "running_mean", "running_var"


def weights(settings: Settings, channels: int) -> dict[str, Array]:
    return (
        _random_weights(channels)
        if settings.random_weights
        else dict(load_file(model_file("resnet18.safetensors", settings)))
    )


def forward(weights: Mapping[str, Array], device: dx.Device) -> Callable[[dx.Tensor], dx.Tensor]:
    # Imported late: it loads the hub client, whose settings model_file must fix first.
    example = importlib.import_module("examples.resnet18")
    return partial(example.resnet18, layers=example.folded(device, weights))


def model(weights: Mapping[str, Array], image: Array) -> bytes:
    builder = Builder({"x": image})
    node = builder.node

    def layer(x: str, convolution: str, normalization: str, stride: int = 1) -> str:
        filters = weights[f"{convolution}.weight"]
        x = node("Conv", x, filters, strides=[stride] * 2, pads=[filters.shape[-1] // 2] * 4)
        return node("BatchNormalization", x, *(weights[f"{normalization}.{part}"] for part in _NORMALIZATION))

    x = node("Relu", layer("x", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name, _, stride in _blocks():
        y = node("Relu", layer(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = layer(y, f"{name}.conv2", f"{name}.bn2")
        shortcut = x if stride == 1 else layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = node("Relu", node("Add", y, shortcut))
    node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weights["fc.weight"], weights["fc.bias"], transB=1)
    return builder.finish((len(image), _CLASSES))


def _blocks(channels: int = CHANNELS) -> Iterator[tuple[str, int, int]]:
    """Each block's name, channels and stride."""
    for stage in 1, 2, 3, 4:
        yield f"layer{stage}.0", channels << (stage - 1), 1 if stage == 1 else 2
        yield f"layer{stage}.1", channels << (stage - 1), 1


def _random_weights(first: int) -> dict[str, Array]:
    random = np.random.default_rng(0)
    weights = {"fc.weight": normal(random, _CLASSES, 8 * first, deviation=0.05), "fc.bias": normal(random, _CLASSES)}

    def layer(convolution: str, normalization: str, outputs: int, inputs: int, side: int) -> None:
        weights[f"{convolution}.weight"] = normal(random, outputs, inputs, side, side, deviation=inputs**-0.5 / side)
        for part, middle in zip(_NORMALIZATION, (1, 0, 0, 1), strict=True):
            weights[f"{normalization}.{part}"] = middle + normal(random, outputs, deviation=0.1)

    layer("conv1", "bn1", first, 3, 7)
    for name, channels, stride in _blocks(first):
        layer(f"{name}.conv1", f"{name}.bn1", channels, channels // stride, 3)
        layer(f"{name}.conv2", f"{name}.bn2", channels, channels, 3)
        if stride > 1:
            layer(f"{name}.downsample.0", f"{name}.downsample.1", channels, channels // stride, 1)
    return weights
