import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference

SHAPE, SIZE = (2, 3, 6, 7), (3, 2)
WINDOW = {"strides": (2, 1), "start_padding": (1, 0), "end_padding": (2, 1)}
ONNX_WINDOW = {"kernel_shape": SIZE, "strides": (2, 1), "pads": (1, 0, 2, 1)}


def transposed(linear, shape, gradient):
    """The gradient for the input of a linear function, which is applied to every unit array of that shape."""
    units = np.eye(np.prod(shape), dtype="f4").reshape(-1, *shape)
    return np.array([np.vdot(linear(unit), gradient) for unit in units], "f4").reshape(shape)


@case("AVERAGE_POOLING")
def average():
    x = floats(*SHAPE)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)])
    expect = onnx_reference("AveragePool", [padded], kernel_shape=SIZE, strides=(2, 1))
    return Call(ops.average_pooling, x, SIZE, **WINDOW, include_padding=True, expect=expect)


@case("AVERAGE_POOLING1")
def average_dilated():
    x = floats(*SHAPE)
    expect = onnx_reference("AveragePool", [x], **ONNX_WINDOW, dilations=(1, 2))
    return Call(ops.average_pooling, x, SIZE, **WINDOW, dilations=(1, 2), expect=expect)


@case("LP_POOLING")
def lp():
    x = floats(*SHAPE)
    return Call(ops.lp_pooling, x, SIZE, **WINDOW, p=3, expect=onnx_reference("LpPool", [x], **ONNX_WINDOW, p=3))


@case("LP_POOLING1")
def lp_dilated():
    x = floats(*SHAPE)
    expect = onnx_reference("LpPool", [x], **ONNX_WINDOW, p=1, dilations=(1, 2))
    return Call(ops.lp_pooling, x, SIZE, **WINDOW, p=1, dilations=(1, 2), expect=expect)


@case("MAX_POOLING")
def maximum():
    x = floats(*SHAPE)
    return Call(ops.max_pooling, x, SIZE, **WINDOW, expect=onnx_reference("MaxPool", [x], **ONNX_WINDOW))


@case("MAX_POOLING1")
def maximum_with_indices():
    x = floats(*SHAPE)
    expect = onnx_reference("MaxPool", [x], outputs=2, **ONNX_WINDOW)
    return Call(ops.max_pooling, x, SIZE, **WINDOW, return_indices=True, expect=expect)


@case("MAX_POOLING2")
def maximum_dilated():
    x = integers(*SHAPE, dtype="i1")
    expect = onnx_reference("MaxPool", [x], outputs=2, **ONNX_WINDOW, dilations=(1, 2))
    return Call(ops.max_pooling, x, SIZE, **WINDOW, dilations=(1, 2), return_indices=True, expect=expect)


@case("MAX_UNPOOLING")
def unpooling():
    values, indices = onnx_reference("MaxPool", [floats(*SHAPE)], outputs=2, kernel_shape=(2, 2), strides=(2, 2))
    expect = np.zeros(SHAPE, "f4")
    expect.put(indices, values)
    return Call(ops.max_unpooling, values, indices, SHAPE, expect=expect)


@case("AVERAGE_POOLING_GRAD")
def average_grad():
    def pool(x):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)], constant_values=np.nan)
        return np.nanmean(np.lib.stride_tricks.sliding_window_view(padded, SIZE, (2, 3))[:, :, ::2], (-2, -1))

    gradient = floats(*pool(np.zeros(SHAPE)).shape)
    return Call(ops.average_pooling_grad, gradient, SHAPE, SIZE, **WINDOW, expect=transposed(pool, SHAPE, gradient))


@case("MAX_POOLING_GRAD")
def maximum_grad():
    x = floats(*SHAPE)
    _, indices = onnx_reference("MaxPool", [x], outputs=2, **ONNX_WINDOW, dilations=(1, 2))
    gradient = floats(*indices.shape)
    expect = np.bincount(indices.ravel(), gradient.ravel(), x.size).reshape(SHAPE).astype("f4")
    return Call(ops.max_pooling_grad, x, gradient, SIZE, **WINDOW, dilations=(1, 2), expect=expect)


@case("QUANTIZED_LINEAR_AVERAGE_POOLING")
def quantized_average():
    x, scales = integers(*SHAPE, low=0, high=256, dtype="u1"), floats(3, low=0.1, high=0.5)
    means = onnx_reference("AveragePool", [(x - np.float32(120)) * scales[:, None, None]], **ONNX_WINDOW)
    return Call(
        ops.quantized_linear_average_pooling,
        x,
        window_size=SIZE,
        x_scale=scales,
        x_zero_point=120,
        output_scale=0.3,
        output_zero_point=100,
        **WINDOW,
        expect=np.clip(np.round(means / 0.3) + 100, 0, 255).astype("u1"),
    )
