"""The node tests whose value is not the only right one: why, and what must hold in its place."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


class Excuse(NamedTuple):
    patterns: str
    reason: str
    holds: Callable  # given the first output, the suite's, and the inputs in order

    def check(self, actual, expected, inputs):
        assert [(each.shape, each.dtype) for each in actual] == [(each.shape, each.dtype) for each in expected]
        self.holds(actual[0], expected[0], *inputs.values())


def _within(share):
    return lambda actual, expected, *_: assert_allclose(actual, expected, 1e-3, share * abs(expected).max())


def _dropped_or_scaled(actual, expected, x, ratio, training):
    assert_allclose(actual, np.where(actual == 0, 0, x / (1 - ratio)), 1e-5)
    assert 0 < np.count_nonzero(actual) < actual.size


def _equal_where(mask_of):
    def holds(actual, expected, *inputs):
        mask = mask_of(actual, expected, *inputs)
        assert mask.any()
        assert_array_equal(actual[mask], expected[mask])

    return holds


def _saturated(actual, expected, a, a_scale, a_zero, b, b_scale, b_zero, scale, zero):
    product = (a.astype("f8") - a_zero) @ (b.astype("f8") - b_zero) * a_scale * b_scale / scale
    assert_array_equal(actual, (product + zero).round().clip(-128, 127))


def _at_the_indices(actual, expected, values, indices, shape):
    assert_array_equal(actual.ravel()[indices], values)
    assert np.count_nonzero(actual) == values.size


def _keeps_the_corners(actual, expected, x, scales):
    assert_allclose(actual[..., 0, [0, -1]], x[..., 0, [0, -1]], 1e-5)


def _to_a_neighbour(actual, expected, x):
    below = x.astype("f4").view("u4") >> 16
    assert np.isin((actual.view("u2") - below)[np.isfinite(x.astype("f4"))], (0, 1)).all()


EXCUSES = (
    Excuse(
        "test_bernoulli*",
        "it is random, and ONNX names no generator",
        lambda actual, *_: assert_array_equal(actual, actual != 0),
    ),
    Excuse("test_training_dropout*", "it is random, and ONNX names no generator", _dropped_or_scaled),
    Excuse(
        "test_dft* test_stft* test_mish*",
        "float32's rounding of large terms shows in values near 0, where the suite allows only 1e-7",
        _within(1e-6),
    ),
    Excuse(
        "test_asin test_asin_example",
        "Direct3D has no exact arcsine, and the suite allows only 1e-7 near 0",
        _within(2e-4),
    ),
    Excuse(
        "test_cast_FLOAT*_to_INT4 test_cast_FLOAT*_to_UINT4",
        "ONNX leaves undefined a float that is out of an integer type's range",
        _equal_where(lambda actual, expected, x: expected == x),
    ),
    Excuse(
        "test_cast*_FLOAT_to_STRING*",
        "ONNX does not say how many digits to write",
        lambda actual, expected, *_: assert_allclose(actual.astype("f4"), expected.astype("f4"), 1e-7),
    ),
    Excuse(
        "test_cast*_FLOAT_to_BFLOAT16*",
        "the suite cuts off where ONNX Runtime rounds to the nearest",
        lambda actual, expected, x, *_: _to_a_neighbour(actual, expected, x),
    ),
    Excuse(
        "test_dynamicquantizelinear",
        "one value lies halfway between two steps, so the last bit of the scale decides",
        lambda actual, expected, *_: assert_allclose(actual.astype(int), expected, 0, 1),
    ),
    Excuse("test_qlinearmatmul_?D_int8_float*", "the suite wraps around, where ONNX says to saturate", _saturated),
    Excuse(
        "test_maxunpool_export_with_output_shape",
        "the suite takes the indices to be in a smaller tensor, and ONNX says that they are in the result",
        _at_the_indices,
    ),
    Excuse(
        "test_resize_downsample_scales_*_align_corners",
        "the suite aligns with a fractional length; ONNX's formula, the CPU and DirectML use the result's own",
        _keeps_the_corners,
    ),
)


def excuse_for(name):
    return next(
        (each for each in EXCUSES if any(fnmatchcase(name, pattern) for pattern in each.patterns.split())), None
    )
