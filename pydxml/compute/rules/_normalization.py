"""Normalization by statistics of each sample."""

from __future__ import annotations

import math
from typing import Any

from pydxml.compute.ir._description import flag
from pydxml.compute.ir._emitting import emit, operator
from pydxml.compute.ir._layout import Integers, as_axes, as_axis, integer
from pydxml.compute.ir._operands import FLOATS, Operand, broadcast, like, operand
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._arithmetic import subtract
from pydxml.compute.rules._channels import extended, floating, matching
from pydxml.compute.rules._fusing import Activation, fused
from pydxml.raw import ArgumentError


@operator("MEAN_VARIANCE_NORMALIZATION", "MEAN_VARIANCE_NORMALIZATION1", "MEAN_VARIANCE_NORMALIZATION2")
def mean_variance_normalization(
    x: Operand,
    scale: Operand | None = None,
    bias: Operand | None = None,
    *,
    axes: Integers,
    use_mean: bool = True,
    use_variance: bool = True,
    epsilon: float = 1e-5,
    fused_activation: Activation | str | None = None,
    out: View | None = None,
) -> Value:
    """scale * (x - mean) / sqrt(variance + epsilon) + bias, with x's statistics over `axes`.

    `axes=-1` is layer normalization, and `axes=(2, 3)` instance normalization. `scale` and `bias` broadcast as in
    NumPy, so values for each channel of images have shape (C, 1, 1). `use_mean=False` takes the mean as 0, as
    `rms_normalization` does, and `use_variance=False` leaves the division out.

    >>> ops.mean_variance_normalization([[1.0, 5.0], [30.0, 10.0]], axis=-1).numpy().round(2).tolist()
    [[-1.0, 1.0], [1.0, -1.0]]
    """
    x = floating(x)
    wide = padded(x)
    chosen = sorted(axis + wide.ndim - x.ndim for axis in as_axes(axes, x.ndim))
    if not chosen:
        raise ArgumentError(f"axes is {axes!r}, but it must name at least one axis of x {x.shape}")
    use_mean, use_variance = flag(use_mean, "use_mean"), flag(use_variance, "use_variance")
    if use_mean and all(wide.shape[axis] == 1 for axis in chosen):
        wide = subtract(
            wide, wide
        )  # a lone element is its own mean; left to DirectML, a negative one can come out as NaN

    def parameter(value: Operand | None, name: str, neutral: int) -> Value:
        tensor = operand(neutral if value is None else value, name, (x.dtype,))
        broadcast(tensor, x.shape, name)
        return padded(tensor, wide.ndim)

    fields: dict[str, Any]
    if not use_mean:
        version, fields = "2", {"Axes": chosen, "UseMean": False, "UseVariance": use_variance}
    elif wide.ndim == 4 and chosen in ([2, 3], [1, 2, 3]):
        version, fields = "", {"CrossChannel": 1 in chosen, "NormalizeVariance": use_variance}
    else:
        version, fields = "1", {"Axes": chosen, "NormalizeVariance": use_variance}
    if scale is not None or bias is not None:  # below feature level 5.2, neither may come without the other
        fields.update(ScaleTensor=parameter(scale, "scale", 1), BiasTensor=parameter(bias, "bias", 0))
    return emit(
        f"MEAN_VARIANCE_NORMALIZATION{version}",
        InputTensor=wide,
        OutputTensor=like(wide),
        Epsilon=epsilon,
        FusedActivation=fused(fused_activation),
        **fields,
    ).reshape(x.shape)


@operator("LP_NORMALIZATION")
def lp_normalization(
    x: Operand, axis: int = -1, *, p: int = 2, epsilon: float = 1e-5, out: View | None = None
) -> Value:
    """x / sqrt(norm ** 2 + epsilon), with the p-norm along `axis`. `p` is 1 or 2.

    >>> ops.lp_normalization([3.0, 4.0]).numpy().round(2)
    array([0.6, 0.8], dtype=float32)
    """
    x = operand(x, "x", FLOATS)
    axis = as_axis(axis, x.ndim)
    if integer(p, "p") not in (1, 2):
        raise ArgumentError(f"p is {p}, but it must be 1 or 2")
    rows = x.reshape(1, math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    result = emit("LP_NORMALIZATION", InputTensor=rows, OutputTensor=like(rows), Axis=2, Epsilon=epsilon, P=p)
    return result.reshape(x.shape)


@operator("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    x: Operand,
    local_size: int,
    *,
    cross_channel: bool = True,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
    out: View | None = None,
) -> Value:
    """x / (bias + alpha / local_size * the sum of squares in a window) ** beta, for x of shape (N, C, ...).

    The window spans `local_size` channels, or without `cross_channel` a square of that side in each (N, C, H, W) image.
    It is centred on the element, reaches one further forwards if its size is even, and ends at the edges.

    >>> ops.local_response_normalization([[1.0, 2.0, 0.0]], 3, alpha=3, beta=1).numpy().round(2)
    array([[0.17, 0.33, 0.  ]], dtype=float32)
    """
    x = operand(x, "x", FLOATS)
    images = _images(x, cross_channel)
    return emit(
        "LOCAL_RESPONSE_NORMALIZATION",
        InputTensor=images,
        OutputTensor=like(images),
        **_window(local_size, cross_channel, alpha, beta, bias),
    ).reshape(x.shape)


@operator("LOCAL_RESPONSE_NORMALIZATION_GRAD")
def local_response_normalization_grad(
    x: Operand,
    input_gradient: Operand,
    local_size: int,
    *,
    cross_channel: bool = True,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
    out: View | None = None,
) -> Value:
    """The gradient of `local_response_normalization` for x, from `input_gradient`, that of its result.

    `cross_channel`, `alpha`, `beta` and `bias` are those that it was given. `local_size` must be odd: for a lopsided
    window, what DirectML computes is not the gradient.

    >>> ops.local_response_normalization_grad([[2.0]], [[1.0]], 1, alpha=1, beta=1).numpy().round(2)
    array([[-0.12]], dtype=float32)
    """
    x = operand(x, "x", FLOATS)
    if integer(local_size, "local_size") % 2 == 0:
        raise ArgumentError(f"local_size is {local_size}, but DirectML's gradient is right only for odd sizes")
    images = _images(x, cross_channel)
    return emit(
        "LOCAL_RESPONSE_NORMALIZATION_GRAD",
        InputTensor=images,
        InputGradientTensor=matching(input_gradient, "input_gradient", x).reshape(images.shape),
        OutputGradientTensor=like(images),
        **_window(local_size, cross_channel, alpha, beta, bias),
    ).reshape(x.shape)


def _images(x: Value, cross_channel: bool) -> Value:
    across = flag(cross_channel, "cross_channel")
    if x.ndim < 2 or not (across or x.ndim == 4):
        wanted = "at least 2" if across else "4 without cross_channel"
        raise ArgumentError(f"x has shape {x.shape}, but its rank must be {wanted}")
    return extended(x) if x.ndim <= 4 else x.reshape(*x.shape[:3], math.prod(x.shape[3:]))


def _window(local_size: int, cross_channel: bool, alpha: float, beta: float, bias: float) -> dict[str, Any]:
    if integer(local_size, "local_size") < 1:
        raise ArgumentError(f"local_size is {local_size}, but it must be at least 1")
    return {"CrossChannel": cross_channel, "LocalSize": local_size, "Alpha": alpha, "Beta": beta, "Bias": bias}
