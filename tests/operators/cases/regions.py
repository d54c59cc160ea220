import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference
from tests.operators.cases.pooling import transposed

ROI, BATCH = np.float32([[2, 2, 12, 8], [3.2, 1.6, 9.4, 10.2], [4, 4, 7, 6]]), np.int64([1, 0, 1])
HALVED = {"spatial_scale_x": 0.5, "spatial_scale_y": 0.5}


def align(x, roi=ROI, **attributes):
    return onnx_reference("RoiAlign", [x, roi, BATCH], output_height=2, output_width=3, spatial_scale=0.5, **attributes)


@case("ROI_POOLING")
def pooling():
    x, roi = floats(2, 2, 6, 7), np.column_stack([BATCH, ROI]).astype("f4")
    expect = onnx_reference("MaxRoiPool", [x, roi], pooled_shape=(2, 3), spatial_scale=0.5)
    return Call(ops.roi_pooling, x, roi, (2, 3), spatial_scale=0.5, expect=expect)


@case("ROI_ALIGN")
def centred():
    x = floats(2, 2, 6, 7)
    return Call(ops.roi_align, x, ROI, BATCH, (2, 3), **HALVED, expect=align(x))


@case("ROI_ALIGN1")
def from_corners():
    x = floats(2, 2, 7, 8)
    samples = {"minimum_samples_per_output": 2, "maximum_samples_per_output": 2}
    expect = align(x, sampling_ratio=2, coordinate_transformation_mode="output_half_pixel")
    return Call(ops.roi_align, x, ROI, BATCH, (2, 3), **HALVED, **samples, input_pixel_offset=0, expect=expect)


@case("ROI_ALIGN_GRAD")
def image_grad():
    x, gradient = floats(2, 1, 6, 7), floats(3, 1, 2, 3)
    return Call(ops.roi_align_grad, x, gradient, ROI, BATCH, **HALVED, expect=transposed(align, x.shape, gradient))
