import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference
from tests.operators.cases.pooling import transposed

CORNERS = {"input_pixel_offsets": 0, "output_pixel_offsets": 0}


def resize(x, shape, **attributes):
    return onnx_reference("Resize", [x, None, None, np.int64(shape)], **attributes)


@case("RESAMPLE")
def nearest():
    x = floats(1, 2, 6, 4)
    return Call(
        ops.resample, x, scales=(1, 1, 0.5, 2.5), expect=resize(x, (1, 2, 3, 10), nearest_mode="round_prefer_ceil")
    )


@case("RESAMPLE1")
def linear_from_corners():
    x, shape = floats(1, 2, 5, 4), (1, 2, 3, 9)
    expect = resize(x, shape, mode="linear", coordinate_transformation_mode="asymmetric")
    return Call(ops.resample, x, shape, interpolation_mode="linear", **CORNERS, expect=expect)


@case("RESAMPLE2")
def rounded_up():
    x, shape = floats(1, 2, 5, 4), (1, 2, 4, 8)
    return Call(ops.resample, x, shape, rounding_direction="increasing", expect=resize(x, shape, nearest_mode="ceil"))


@case("RESAMPLE3")
def antialiased():
    x, shape = floats(1, 2, 8, 16), (1, 2, 2, 4)
    expect = x.reshape(1, 2, 2, 4, 4, 4).mean((3, 5))  # between powers of two, the filter is a box
    return Call(ops.resample, x, shape, interpolation_mode="linear", antialiased=True, expect=expect)


@case("RESAMPLE_GRAD")
def linear_grad():
    gradient, shape = floats(3, 9), (5, 4)
    expect = transposed(lambda x: resize(x, gradient.shape, mode="linear"), shape, gradient)
    return Call(ops.resample_grad, gradient, shape, interpolation_mode="linear", expect=expect)


@case("RESAMPLE_GRAD1")
def rounded_down_grad():
    gradient, shape = floats(4, 8), (5, 4)
    expect = transposed(lambda x: resize(x, gradient.shape, nearest_mode="floor"), shape, gradient)
    return Call(ops.resample_grad, gradient, shape, rounding_direction="decreasing", expect=expect)


@case("UPSAMPLE_2D")
def upsample():
    x = floats(2, 2, 3, 4)
    return Call(ops.upsample_2d, x, (2, 3), interpolation_mode="linear", expect=resize(x, (2, 2, 6, 12), mode="linear"))


@case("VALUE_SCALE_2D")
def value_scale():
    x = floats(2, 3, 4, 5)
    return Call(ops.value_scale_2d, x, 0.5, (1, 2, 3), expect=0.5 * x + np.float32([1, 2, 3])[:, None, None])
