import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference

WINDOW = {"strides": (2, 1), "dilations": (1, 2), "start_padding": (1, 0), "end_padding": (2, 1), "group_count": 2}
ONNX_WINDOW = {"strides": (2, 1), "dilations": (1, 2), "pads": (1, 0, 2, 1), "group": 2}


@case("CONVOLUTION")
def forward():
    inputs = floats(2, 4, 6, 7), floats(6, 2, 3, 2), floats(6)
    expect = np.maximum(onnx_reference("Conv", inputs, **ONNX_WINDOW), 0)
    return Call(ops.convolution, *inputs, **WINDOW, fused_activation="relu", expect=expect)


@case("CONVOLUTION")
def backward():
    inputs = floats(2, 4, 3, 4), floats(4, 3, 3, 2), floats(6)
    expect = onnx_reference("ConvTranspose", inputs, **ONNX_WINDOW, output_padding=(1, 0))
    return Call(ops.convolution, *inputs, **WINDOW, direction="backward", output_padding=(1, 0), expect=expect)


@case("CONVOLUTION")
def flipped_in_one_axis():
    x, filter = floats(1, 1, 9), floats(1, 1, 3)
    expect = np.convolve(x.ravel(), filter.ravel())[None, None]
    return Call(ops.convolution, x, filter, mode="convolution", start_padding=2, end_padding=2, expect=expect)


@case("CONVOLUTION_INTEGER")
def integer():
    x, filter = integers(2, 4, 6, 7, low=0, high=256, dtype="u1"), integers(6, 2, 3, 2, dtype="i1")
    points = integers(6, dtype="i1")
    centred = x.astype("f4") - 100, (filter - points[:, None, None, None]).astype("f4")
    expect = onnx_reference("Conv", centred, **ONNX_WINDOW).astype("i4")
    return Call(ops.convolution_integer, x, filter, x_zero_point=100, filter_zero_point=points, **WINDOW, expect=expect)


@case("QUANTIZED_LINEAR_CONVOLUTION")
def quantized():
    x, filter = integers(2, 4, 6, 7, low=0, high=256, dtype="u1"), integers(6, 2, 3, 2, low=0, high=20, dtype="u1")
    bias, scales = integers(6, low=-500, high=500), floats(6, low=0.01, high=0.1)
    inputs = x, np.float32(0.3), np.uint8(120), filter, scales, np.uint8(9), np.float32(0.7), np.uint8(128), bias
    return Call(
        ops.quantized_linear_convolution,
        x,
        filter,
        bias=bias,
        x_scale=0.3,
        x_zero_point=120,
        filter_scale=scales,
        filter_zero_point=9,
        output_scale=0.7,
        output_zero_point=128,
        **WINDOW,
        expect=onnx_reference("QLinearConv", inputs, **ONNX_WINDOW),
    )
