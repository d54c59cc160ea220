"""Convolutions of floats and of quantized integers."""

from __future__ import annotations

from operator import sub

import numpy as np

from pydxml.compute.ir._emitting import emit, operator
from pydxml.compute.ir._layout import Integers, Shape, integer
from pydxml.compute.ir._operands import FLOATS, Operand, check_dtype, operand, types
from pydxml.compute.ir._options import ConvolutionDirection, ConvolutionMode, option
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._arithmetic import add
from pydxml.compute.rules._creation import fill_value_constant
from pydxml.compute.rules._fusing import Activation, as_activation, fused
from pydxml.compute.rules._quantized_window import BYTES, quantization, zero_point
from pydxml.compute.rules._window import (
    MAX_COORDINATE,
    Window,
    check_shape,
    check_spatial,
    per_axis,
    per_channel,
    planar,
    planar_output,
)
from pydxml.raw import ArgumentError
from pydxml.runtime import DType, DTypeLike, as_dtype

(_INT32,) = types("int32")


@operator("CONVOLUTION")
def convolution(
    x: Operand,
    filter: Operand,
    bias: Operand | None = None,
    *,
    strides: Integers = 1,
    dilations: Integers = 1,
    start_padding: Integers = 0,
    end_padding: Integers = 0,
    output_padding: Integers = 0,
    group_count: int = 1,
    mode: ConvolutionMode | str = "cross_correlation",
    direction: ConvolutionDirection | str = "forward",
    fused_activation: Activation | str | None = None,
    out: View | None = None,
) -> Value:
    """Convolve x (batch, channels, *spatial) over one to three spatial axes, or transposed if `direction="backward"`.

    The filter is (outputs, channels / group_count, *window) forward, and (channels, outputs / group_count, *window)
    backward. The bias is (outputs,). `mode="convolution"` flips the filter. Backward, the padding is cropped from the
    result, and `output_padding` lengthens it at the end.

    >>> ops.convolution([[[1.0, 2.0, 4.0, 8.0]]], [[[-1.0, 1.0]]], start_padding=1).numpy().tolist()
    [[[1.0, 1.0, 2.0, 4.0]]]
    """
    x = operand(x, "x", FLOATS, (3, 4, 5))
    filter = operand(filter, "filter", (x.dtype,), (x.ndim,))
    backward = option(direction, "DML_CONVOLUTION_DIRECTION", "direction") == "backward"
    window = _window(filter, strides, dilations, start_padding, end_padding)
    extra = per_axis(output_padding, x.ndim - 2, "output_padding", 0)
    if backward:
        shape = _backward_shape(x, filter, window, extra, group_count)
    elif any(extra):
        raise ArgumentError(f"output_padding is {output_padding!r}, but it must be 0 unless direction is 'backward'")
    else:
        shape = _forward_shape(x, filter, window, group_count)
    if not x.shape[1]:
        # A sum over no channels is that over one channel of zeros, which leaves the bias and the activation.
        x = fill_value_constant((shape[0], 1, *x.shape[2:]), 0, x.dtype)
        filter = fill_value_constant((*((1, shape[1]) if backward else (shape[1], 1)), *window.size), 0, x.dtype)
        group_count = 1
    # DirectML's output padding is zeros, without even the bias. So what end_padding would crop is kept instead,
    # and where that is not enough, the bias and the activation come afterwards.
    kept = tuple(map(min, extra, window.end_padding))
    window = window._replace(end_padding=tuple(map(sub, window.end_padding, kept)))
    extra = tuple(map(sub, extra, kept))
    biases, activation = _bias(bias, x.dtype, shape), fused(fused_activation, clip=True)
    late = biases is not None and any(extra)
    result = emit(
        "CONVOLUTION",
        InputTensor=planar(x),
        FilterTensor=planar(filter),
        BiasTensor=None if late else biases,
        OutputTensor=planar_output(x.dtype, shape),
        Mode=option(mode, "DML_CONVOLUTION_MODE", "mode"),
        Direction=direction,
        OutputPadding=(0, *extra) if x.ndim == 3 else extra,
        GroupCount=group_count,
        FusedActivation=None if late else activation,
        **window.fields(),
    )
    if late and biases is not None:
        result = add(result, biases)
        if fused_activation is not None:
            result = as_activation(fused_activation, "fused_activation", clip=True)._apply(result)
    return result.reshape(shape)


@operator("CONVOLUTION_INTEGER")
def convolution_integer(
    x: Operand,
    filter: Operand,
    *,
    x_zero_point: Operand | None = None,
    filter_zero_point: Operand | None = None,
    strides: Integers = 1,
    dilations: Integers = 1,
    start_padding: Integers = 0,
    end_padding: Integers = 0,
    group_count: int = 1,
    out: View | None = None,
) -> Value:
    """Convolve x - x_zero_point with filter - filter_zero_point, from 8-bit integers to int32 sums.

    Shapes and `group_count` are as in `convolution`, with one or two spatial axes. The filter may have a zero point for
    each output channel.

    >>> ops.convolution_integer(np.uint8([[[11, 12, 14]]]), np.uint8([[[1, 2]]]), x_zero_point=10).numpy().tolist()
    [[[5, 10]]]
    """
    x = operand(x, "x", BYTES, (3, 4))
    filter = operand(filter, "filter", BYTES, (x.ndim,))
    window = _window(filter, strides, dilations, start_padding, end_padding)
    shape = _forward_shape(x, filter, window, group_count)
    zero_points = {
        "InputZeroPointTensor": zero_point(x_zero_point, "x_zero_point", x.dtype),
        "FilterZeroPointTensor": zero_point(filter_zero_point, "filter_zero_point", filter.dtype, shape[1]),
    }
    if not x.shape[1]:
        return fill_value_constant(shape, 0, _INT32)
    return emit(
        "CONVOLUTION_INTEGER",
        InputTensor=planar(x),
        FilterTensor=planar(filter),
        OutputTensor=planar_output(_INT32, shape),
        GroupCount=group_count,
        **zero_points,
        **window.fields(),
    ).reshape(shape)


@operator("QUANTIZED_LINEAR_CONVOLUTION")
def quantized_linear_convolution(
    x: Operand,
    filter: Operand,
    x_scale: Operand,
    filter_scale: Operand,
    output_scale: Operand,
    bias: Operand | None = None,
    *,
    x_zero_point: Operand | None = None,
    filter_zero_point: Operand | None = None,
    output_zero_point: Operand | None = None,
    dtype: DTypeLike | None = None,
    strides: Integers = 1,
    dilations: Integers = 1,
    start_padding: Integers = 0,
    end_padding: Integers = 0,
    group_count: int = 1,
    out: View | None = None,
) -> Value:
    """Dequantize 8-bit integers, convolve them over one or two spatial axes, and quantize the result.

    x stands for (x - x_zero_point) * x_scale; `filter_scale`, `filter_zero_point`, `output_scale` and
    `output_zero_point` do the same for the others. The filter may have one of each for each output channel. Shapes and
    `group_count` are as in `convolution`. The bias is int32, in units of x_scale * filter_scale. The result's type is
    `dtype`, else its zero point's, else that of x.

    >>> x, filter = np.uint8([[[2, 4, 8]]]), np.uint8([[[1, 2]]])
    >>> ops.quantized_linear_convolution(x, filter, x_scale=0.5, filter_scale=1.0, output_scale=0.25).numpy().tolist()
    [[[20, 40]]]
    """
    x = operand(x, "x", BYTES, (3, 4))
    filter = operand(filter, "filter", BYTES, (x.ndim,))
    window = _window(filter, strides, dilations, start_padding, end_padding)
    shape = _forward_shape(x, filter, window, group_count)
    result_type = x.dtype if dtype is None else as_dtype(dtype)
    check_dtype(result_type, "dtype", BYTES)
    if dtype is None and isinstance(output_zero_point, Value | np.generic):
        result_type = operand(output_zero_point, "output_zero_point", BYTES).dtype
    fields = {
        **quantization("x", x_scale, x_zero_point, x.dtype),
        **quantization("filter", filter_scale, filter_zero_point, filter.dtype, shape[1]),
        **quantization("output", output_scale, output_zero_point, result_type),
    }
    if not x.shape[1]:
        x = fill_value_constant((shape[0], 1, *x.shape[2:]), 0, x.dtype)
        filter = fill_value_constant((shape[1], 1, *window.size), 0, filter.dtype)
        group_count, fields["InputZeroPointTensor"] = 1, None
    return emit(
        "QUANTIZED_LINEAR_CONVOLUTION",
        InputTensor=planar(x),
        FilterTensor=planar(filter),
        BiasTensor=_bias(bias, _INT32, shape),
        OutputTensor=planar_output(result_type, shape),
        GroupCount=group_count,
        **fields,
        **window.fields(),
    ).reshape(shape)


def _window(filter: Value, strides: Integers, dilations: Integers, start: Integers, end: Integers) -> Window:
    if 0 in filter.shape[2:]:
        raise ArgumentError(f"filter has shape {filter.shape}, but its window must not be empty")
    return Window.of(filter.ndim - 2, filter.shape[2:], strides, dilations, start, end)


def _groups(group_count: int, x: Value, filter: Value) -> int:
    groups = integer(group_count, "group_count")
    if groups < 1 or x.shape[1] % groups or filter.shape[0] % groups:
        raise ArgumentError(
            f"group_count is {groups}, but it must be positive and divide both the {x.shape[1]} channels of x "
            f"and the first axis of filter {filter.shape}"
        )
    return groups


def _forward_shape(x: Value, filter: Value, window: Window, group_count: int) -> Shape:
    groups = _groups(group_count, x, filter)
    wanted = (filter.shape[0], x.shape[1] // groups, *window.size)
    check_shape(filter, wanted, "filter", f"as x has {x.shape[1]} channels and group_count is {groups}")
    return (x.shape[0], filter.shape[0], *window.positions(x.shape, "x"))


def _backward_shape(x: Value, filter: Value, window: Window, extra: Shape, group_count: int) -> Shape:
    check_shape(filter, (x.shape[1], *filter.shape[1:]), "filter", f"as x has {x.shape[1]} channels")
    check_spatial(x.shape, "x")
    sizes = []
    for axis, size in enumerate(x.shape[2:]):
        limit = max(window.strides[axis], window.dilations[axis])
        if extra[axis] >= limit:
            raise ArgumentError(f"output_padding is {extra}, but each must be less than its axis's stride or dilation")
        full = (size - 1) * window.strides[axis] + window.extent[axis] + extra[axis]
        cropped = window.start_padding[axis] + window.end_padding[axis]
        if not cropped < full <= MAX_COORDINATE:
            raise ArgumentError(
                f"axis {axis + 2} of the result spans {full} before start_padding and end_padding crop {cropped}, "
                f"but it must span more than that and at most {MAX_COORDINATE}"
            )
        sizes.append(full - cropped)
    return (x.shape[0], filter.shape[1] * _groups(group_count, x, filter), *sizes)


def _bias(bias: Operand | None, dtype: DType, shape: Shape) -> Value | None:
    if bias is None:
        return None
    bias = operand(bias, "bias", (dtype,))
    check_shape(bias, shape[1:2], "bias", "one value for each output channel")
    return per_channel(bias, len(shape))
