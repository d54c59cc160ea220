"""Batch normalization, for inference and for training."""

from __future__ import annotations

from pydxml.compute.ir._emitting import emit, emit_all, operator
from pydxml.compute.ir._operands import Operand, like, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._channels import extended, floating, matching, per_channel
from pydxml.compute.rules._fusing import Activation, fused
from pydxml.raw import ArgumentError


@operator("BATCH_NORMALIZATION")
def batch_normalization(
    x: Operand,
    mean: Operand,
    variance: Operand,
    scale: Operand,
    bias: Operand,
    *,
    epsilon: float = 1e-5,
    fused_activation: Activation | str | None = None,
    out: View | None = None,
) -> Value:
    """scale * (x - mean) / sqrt(variance + epsilon) + bias, with statistics that are given.

    Each parameter has one value for each index of axis 1, the channels, or else x's rank and broadcasts to x.

    >>> ops.batch_normalization([[3.0, 8.0]], mean=[1, 2], variance=[4, 9], scale=10, bias=1).numpy().round(2)
    array([[11., 21.]], dtype=float32)
    """
    x = floating(x)
    return emit(
        "BATCH_NORMALIZATION",
        InputTensor=extended(x),
        MeanTensor=extended(per_channel(mean, "mean", x)),
        VarianceTensor=extended(per_channel(variance, "variance", x)),
        ScaleTensor=extended(per_channel(scale, "scale", x)),
        BiasTensor=extended(per_channel(bias, "bias", x)),
        OutputTensor=like(extended(x)),
        Spatial=True,
        Epsilon=epsilon,
        FusedActivation=fused(fused_activation),
    ).reshape(x.shape)


@operator("BATCH_NORMALIZATION_TRAINING")
def batch_normalization_training(
    x: Operand,
    scale: Operand,
    bias: Operand,
    *,
    fused_add: Operand | None = None,
    epsilon: float = 1e-5,
    fused_activation: Activation | str | None = None,
    out: tuple[View | None, View | None, View | None] | None = None,
) -> tuple[Value, Value, Value]:
    """`batch_normalization` by x's own statistics, with that `epsilon`. Returns the result, the mean and the variance.

    The statistics have the shape of `scale`, as `bias` must, and are taken over the axes that it broadcasts along. The
    variance divides by the count, not by one less. `fused_add` is added before the activation.

    >>> y, mean, variance = ops.batch_normalization_training([[1.0], [5.0]], [1], [0])
    >>> y.numpy().round(2).tolist(), mean.item(), variance.item()
    ([[-1.0], [1.0]], 3.0, 4.0)
    """
    x = floating(x)
    scale = operand(scale, "scale", (x.dtype,))
    wide_scale = extended(per_channel(scale, "scale", x))
    if scale.size and not x.size:
        raise ArgumentError(f"x has shape {x.shape}, but a mean needs at least one element")
    y, mean, variance = emit_all(
        "BATCH_NORMALIZATION_TRAINING",
        InputTensor=extended(x),
        ScaleTensor=wide_scale,
        BiasTensor=matching(bias, "bias", scale, "scale").reshape(wide_scale.shape),
        FusedAddTensor=None if fused_add is None else extended(matching(fused_add, "fused_add", x)),
        OutputTensor=like(extended(x)),
        OutputMeanTensor=like(wide_scale),
        OutputVarianceTensor=like(wide_scale),
        Epsilon=epsilon,
        FusedActivation=fused(fused_activation),
    )
    return y.reshape(x.shape), mean.reshape(scale.shape), variance.reshape(scale.shape)


@operator("BATCH_NORMALIZATION_GRAD")
def batch_normalization_grad(
    x: Operand,
    input_gradient: Operand,
    mean: Operand,
    variance: Operand,
    scale: Operand,
    *,
    epsilon: float = 1e-5,
    out: tuple[View | None, View | None, View | None] | None = None,
) -> tuple[Value, Value, Value]:
    """The gradients of `batch_normalization` for x, scale and bias, from `input_gradient`, that of its result.

    `mean`, `variance`, `scale` and `epsilon` are those that it was given.

    >>> gradients = ops.batch_normalization_grad([[7.0]], [[1.0]], mean=[1], variance=[4], scale=[10])
    >>> [round(each.item(), 2) for each in gradients]
    [5.0, 3.0, 1.0]
    """
    return _gradients("BATCH_NORMALIZATION_GRAD", x, input_gradient, mean, variance, scale, epsilon)


@operator("BATCH_NORMALIZATION_TRAINING_GRAD")
def batch_normalization_training_grad(
    x: Operand,
    input_gradient: Operand,
    mean: Operand,
    variance: Operand,
    scale: Operand,
    *,
    epsilon: float = 1e-5,
    out: tuple[View | None, View | None, View | None] | None = None,
) -> tuple[Value, Value, Value]:
    """The gradients of `batch_normalization_training` for x, scale and bias, from `input_gradient`, that of its result.

    `mean` and `variance` are those that it returned, and `scale` and `epsilon` those that it was given.

    >>> _, of_scale, of_bias = ops.batch_normalization_training_grad([[1.0], [5.0]], [[1.0], [3.0]], [3], [4], [1])
    >>> round(of_scale.item(), 2), of_bias.item()
    (2.0, 4.0)
    """
    return _gradients("BATCH_NORMALIZATION_TRAINING_GRAD", x, input_gradient, mean, variance, scale, epsilon)


def _gradients(
    name: str, x: Operand, gradient: Operand, mean: Operand, variance: Operand, scale: Operand, epsilon: float
) -> tuple[Value, Value, Value]:
    x = floating(x)
    gradient = matching(gradient, "input_gradient", x)
    scale = operand(scale, "scale", (x.dtype,))
    wide_scale = extended(per_channel(scale, "scale", x))
    mean, variance = matching(mean, "mean", scale, "scale"), matching(variance, "variance", scale, "scale")
    if not x.size:
        zeros = operand(0, "zero", (x.dtype,)).broadcast_to(scale.shape)
        return x, zeros, zeros
    for_x, for_scale, for_bias = emit_all(
        name,
        InputTensor=extended(x),
        InputGradientTensor=extended(gradient),
        MeanTensor=mean.reshape(wide_scale.shape),
        VarianceTensor=variance.reshape(wide_scale.shape),
        ScaleTensor=wide_scale,
        OutputGradientTensor=like(extended(x)),
        OutputScaleGradientTensor=like(wide_scale),
        OutputBiasGradientTensor=like(wide_scale),
        Epsilon=epsilon,
    )
    return for_x.reshape(x.shape), for_scale.reshape(scale.shape), for_bias.reshape(scale.shape)
