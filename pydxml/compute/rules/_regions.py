"""Regions of interest, cut from images (batch, channels, height, width) and brought to one size."""

from __future__ import annotations

import math
from typing import Any

from pydxml.compute.ir._description import flag, real
from pydxml.compute.ir._emitting import emit, operator
from pydxml.compute.ir._layout import Integers, dense, integer
from pydxml.compute.ir._operands import FLOATS, INTEGERS, Operand, like, operand, types
from pydxml.compute.ir._options import InterpolationMode, ReduceFunction, option
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._creation import fill_value_constant
from pydxml.compute.rules._indexing import check_indices
from pydxml.compute.rules._window import check_shape, check_spatial, per_axis
from pydxml.raw import ArgumentError

(_UINT32,) = types("uint32")
_MAX_SAMPLES = 2**32 - 1
_MAX_FORCED_SAMPLES = 1024  # along each axis, so a million for one element
# What the first ROI_ALIGN does, having no fields for it.
_CENTRED = {"InputPixelOffset": 0.5, "OutputPixelOffset": -0.5, "AlignRegionsToCorners": False}


@operator("ROI_POOLING")
def roi_pooling(
    x: Operand, roi: Operand, pooled_size: Integers, *, spatial_scale: float = 1.0, out: View | None = None
) -> Value:
    """Max-pool each region of x to `pooled_size` (height, width). A row of roi is (batch index, x1, y1, x2, y2).

    The corners are scaled by `spatial_scale` and rounded, and both lie inside the region.

    >>> image = np.arange(16, dtype="f4").reshape(1, 1, 4, 4)
    >>> ops.roi_pooling(image, [[0, 0, 0, 3, 1]], (1, 2)).numpy().tolist()
    [[[[5.0, 7.0]]]]
    """
    x, roi = _images_and_regions(x, roi, 5)
    height, width = per_axis(pooled_size, 2, "pooled_size")
    return emit(
        "ROI_POOLING",
        InputTensor=x,
        ROITensor=padded(roi),
        OutputTensor=dense(x.dtype, (len(roi), x.shape[1], height, width)),
        SpatialScale=_scale(spatial_scale, "spatial_scale"),
        PooledSize=(width, height),
    )


@operator("ROI_ALIGN", "ROI_ALIGN1")
def roi_align(
    x: Operand,
    roi: Operand,
    batch_indices: Operand,
    output_size: Integers,
    *,
    reduction_function: ReduceFunction | str = "average",
    interpolation_mode: InterpolationMode | str = "linear",
    spatial_scale_x: float = 1.0,
    spatial_scale_y: float = 1.0,
    input_pixel_offset: float = 0.5,
    output_pixel_offset: float = -0.5,
    out_of_bounds_input_value: float = 0.0,
    minimum_samples_per_output: int = 1,
    maximum_samples_per_output: int | None = None,
    align_regions_to_corners: bool = False,
    out: View | None = None,
) -> Value:
    """Resample each region of x to `output_size` (height, width). A row of roi is (x1, y1, x2, y2).

    `batch_indices` has each region's image. The corners are scaled
    by `spatial_scale_x` and `spatial_scale_y`. `input_pixel_offset` and `output_pixel_offset` place the samples as in
    `resample`, and `align_regions_to_corners` stretches them to reach the region's corners.

    Along each axis, an element takes as many samples as it covers pixels, from `minimum_samples_per_output` to
    `maximum_samples_per_output`, which defaults to x's longer side. `reduction_function`, "average" or "max", combines
    them. A sample outside x is `out_of_bounds_input_value`.

    >>> image = np.arange(16, dtype="f4").reshape(1, 1, 4, 4)
    >>> ops.roi_align(image, [[0, 0, 4, 2]], [0], (1, 2)).numpy().tolist()
    [[[[2.5, 4.5]]]]
    """
    x, roi = _images_and_regions(x, roi, 4)
    fields = {
        **_regions(roi, batch_indices, len(x)),
        **_placement(spatial_scale_x, spatial_scale_y, input_pixel_offset, output_pixel_offset),
        **_sampling(x, reduction_function, interpolation_mode, minimum_samples_per_output, maximum_samples_per_output),
        "AlignRegionsToCorners": flag(align_regions_to_corners, "align_regions_to_corners"),
    }
    centred = all(fields[field] == value for field, value in _CENTRED.items())
    return emit(
        "ROI_ALIGN" if centred else "ROI_ALIGN1",
        InputTensor=x,
        OutputTensor=dense(x.dtype, (len(roi), x.shape[1], *per_axis(output_size, 2, "output_size"))),
        OutOfBoundsInputValue=real(out_of_bounds_input_value, "out_of_bounds_input_value"),
        **{field: value for field, value in fields.items() if not (centred and field in _CENTRED)},
    )


@operator("ROI_ALIGN_GRAD")
def roi_align_grad(
    x: Operand,
    input_gradient: Operand,
    roi: Operand,
    batch_indices: Operand,
    *,
    reduction_function: ReduceFunction | str = "average",
    interpolation_mode: InterpolationMode | str = "linear",
    spatial_scale_x: float = 1.0,
    spatial_scale_y: float = 1.0,
    input_pixel_offset: float = 0.5,
    output_pixel_offset: float = -0.5,
    minimum_samples_per_output: int = 1,
    maximum_samples_per_output: int | None = None,
    align_regions_to_corners: bool = False,
    out: View | None = None,
) -> Value:
    """The gradient of `roi_align` for x, from `input_gradient`, that of its result.

    The other arguments are those that it was given: `roi`, `batch_indices`, `reduction_function`, `spatial_scale_x`,
    `spatial_scale_y`, `input_pixel_offset`, `output_pixel_offset`, `minimum_samples_per_output`,
    `maximum_samples_per_output` and `align_regions_to_corners`.

    DirectML's output for the regions is not the derivative of `roi_align`, so only `dispatch` offers it.

    >>> ops.roi_align_grad(np.zeros((1, 1, 2, 3), "f4"), [[[[8]]]], [[0, 0, 2, 2]], [0]).numpy().tolist()
    [[[[2.0, 2.0, 0.0], [2.0, 2.0, 0.0]]]]
    """
    x, roi = _images_and_regions(x, roi, 4)
    gradient = operand(input_gradient, "input_gradient", (x.dtype,), (4,))
    check_spatial(gradient.shape, "input_gradient")
    check_shape(gradient, (len(roi), x.shape[1], *gradient.shape[2:]), "input_gradient", "by regions and channels")
    fields = {
        **_regions(roi, batch_indices, len(x)),
        **_placement(spatial_scale_x, spatial_scale_y, input_pixel_offset, output_pixel_offset),
        **_sampling(x, reduction_function, interpolation_mode, minimum_samples_per_output, maximum_samples_per_output),
        "AlignRegionsToCorners": flag(align_regions_to_corners, "align_regions_to_corners"),
    }
    if not gradient.size:
        return fill_value_constant(x.shape, 0, x.dtype)
    return emit(
        "ROI_ALIGN_GRAD",
        InputTensor=x if fields["ReductionFunction"] == "max" else None,
        InputGradientTensor=gradient,
        OutputGradientTensor=like(x),
        **fields,
    )


def _images_and_regions(x: Operand, roi: Operand, columns: int) -> tuple[Value, Value]:
    x = operand(x, "x", FLOATS, (4,))
    check_spatial(x.shape, "x")
    roi = operand(roi, "roi", (x.dtype,), (2,))
    check_shape(roi, (len(roi), columns), "roi", "one row for each region")
    if len(roi) and not len(x):
        raise ArgumentError(f"x has shape {x.shape}, but it must have an image to take regions from")
    return x, roi


def _regions(roi: Value, batch_indices: Operand, images: int) -> dict[str, Any]:
    indices = operand(batch_indices, "batch_indices", INTEGERS)
    check_shape(indices, (len(roi),), "batch_indices", "one for each region")
    check_indices(indices, 0, images)
    return {"ROITensor": padded(roi), "BatchIndicesTensor": padded(converted(indices, _UINT32))}


def _placement(scale_x: float, scale_y: float, input_offset: float, output_offset: float) -> dict[str, Any]:
    return {
        "SpatialScaleX": _scale(scale_x, "spatial_scale_x"),
        "SpatialScaleY": _scale(scale_y, "spatial_scale_y"),
        "InputPixelOffset": _finite(input_offset, "input_pixel_offset"),
        "OutputPixelOffset": _finite(output_offset, "output_pixel_offset"),
    }


def _sampling(x: Value, reduction: Any, interpolation: Any, minimum: int, maximum: int | None) -> dict[str, Any]:
    if option(reduction, "DML_REDUCE_FUNCTION", "reduction_function") not in ("average", "max"):
        raise ArgumentError(f"reduction_function is {reduction!r}, but it must be 'average' or 'max'")
    least = integer(minimum, "minimum_samples_per_output")
    if least > _MAX_FORCED_SAMPLES:
        raise ArgumentError(f"minimum_samples_per_output is {least}, but it must be at most {_MAX_FORCED_SAMPLES}")
    # With no limit, one wild coordinate would keep the GPU sampling until Windows removes the device.
    most = max(least, *x.shape[2:]) if maximum is None else integer(maximum, "maximum_samples_per_output")
    if not 1 <= least <= most <= _MAX_SAMPLES:
        raise ArgumentError(
            f"minimum_samples_per_output is {least} and maximum_samples_per_output {maximum}, "
            f"but they must be in that order, from 1 to {_MAX_SAMPLES}"
        )
    return {
        "ReductionFunction": option(reduction, "DML_REDUCE_FUNCTION", "reduction_function"),
        "InterpolationMode": option(interpolation, "DML_INTERPOLATION_MODE", "interpolation_mode"),
        "MinimumSamplesPerOutput": least,
        "MaximumSamplesPerOutput": most,
    }


def _scale(value: float, name: str) -> float:
    if _finite(value, name) < 0:
        raise ArgumentError(f"{name} is {value}, but it must not be negative")
    return value


def _finite(value: float, name: str) -> float:
    if not math.isfinite(number := real(value, name)):
        raise ArgumentError(f"{name} is {value}, but it must be finite")
    return number
