"""Classify an image with ResNet-18, as one compiled function.

pip install huggingface_hub pillow safetensors
python examples/resnet18.py photo.jpg
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import pydxml as dx
from pydxml import ops

Array = npt.NDArray[np.float32]
Layers = Mapping[str, tuple[dx.Tensor, dx.Tensor]]

REPOSITORY = "timm/resnet18.a1_in1k"  # by Ross Wightman, under the Apache License 2.0
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def folded(device: dx.Device, weights: Mapping[str, Array]) -> Layers:
    """The filters and the bias of each layer. A normalization with fixed statistics is a scale and a shift."""
    layers = {"fc": (weights["fc.weight"], weights["fc.bias"])}
    for normalization in (name.removesuffix(".running_mean") for name in weights if name.endswith(".running_mean")):
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, shift = (weights[f"{normalization}.{part}"] for part in parts)
        scale = gain / np.sqrt(variance + np.float32(1e-5))
        name = normalization.replace("bn", "conv").replace("downsample.1", "downsample.0")
        layers[name] = weights[f"{name}.weight"] * scale.reshape(-1, 1, 1, 1), shift - mean * scale
    return {name: (device.tensor(filters), device.tensor(bias)) for name, (filters, bias) in layers.items()}


def resnet18(x: dx.Tensor, layers: Layers) -> dx.Tensor:
    """The logits of a batch of images."""

    def layer(x: dx.Tensor, name: str, stride: int = 1, then: str | None = None) -> dx.Tensor:
        filters, bias = layers[name]
        padding = filters.shape[-1] // 2
        return ops.convolution(
            x, filters, bias, strides=stride, start_padding=padding, end_padding=padding, fused_activation=then
        )

    def block(x: dx.Tensor, name: str, stride: int) -> dx.Tensor:
        y = layer(layer(x, f"{name}.conv1", stride, then="relu"), f"{name}.conv2")
        shortcut = x if stride == 1 else layer(x, f"{name}.downsample.0", stride)
        return ops.add(y, shortcut, fused_activation="relu")

    x = layer(x, "conv1", stride=2, then="relu")
    x = ops.max_pooling(x, 3, strides=2, start_padding=1, end_padding=1)
    for stage in 1, 2, 3, 4:
        x = block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = block(x, f"layer{stage}.1", stride=1)
    features = ops.reduce(x, "average", axes=(2, 3))
    return ops.gemm(features, *layers["fc"], trans_b="transpose")


def read_image(path: Path, size: int) -> Array:
    """A batch of one: the middle 95% of the upright picture, scaled as the network was trained."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):  # Pillow would clip these greys, not scale them
        image = Image.fromarray(np.asarray(image) / 257)
    image = ImageOps.fit(image.convert("RGB"), (size, size), Image.Resampling.BICUBIC, bleed=0.025)
    pixels: Array = (np.asarray(image, np.float32) / 255 - MEAN) / DEVIATION
    return pixels.transpose(2, 0, 1)[np.newaxis]


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the five likeliest ImageNet classes of an image.")
    parser.add_argument("image", type=Path)
    parser.add_argument("--weights", type=Path, help=f"a .safetensors file to use in place of {REPOSITORY}")
    parser.add_argument("--size", type=int, default=224, help="the side that the image is scaled to")
    arguments = parser.parse_args()
    image = read_image(arguments.image, arguments.size)
    weights = load_file(arguments.weights or hf_hub_download(REPOSITORY, "model.safetensors"))

    with dx.Device() as device:
        layers = folded(device, weights)  # captured arrays would be compared at each call, so these are tensors

        @device.compile
        def classify(x: dx.Tensor) -> tuple[dx.Tensor, dx.Tensor]:
            logits = resnet18(x, layers)[0]
            return logits, ops.softmax(logits)

        logits, probabilities = (tensor.numpy() for tensor in classify(image))

    for index in np.argsort(-logits)[:5]:
        print(f"class {index:3}  logit {logits[index]:8.4f}  probability {probabilities[index]:6.1%}")


if __name__ == "__main__":
    main()
