"""Convolution, pooling and folding over drawn windows, against NumPy."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pydxml as dx
from pydxml import ops

few = settings(max_examples=15)


@dataclass
class Sliding:
    spatial: tuple
    size: tuple
    strides: tuple
    dilations: tuple
    start_padding: tuple
    end_padding: tuple

    def options(self, *without):
        return {name: value for name, value in vars(self).items() if name not in ("spatial", "size", *without)}

    def windows(self, x, fill):
        """(batch, channels, positions..., window elements)"""
        padding = [(0, 0), (0, 0), *zip(self.start_padding, self.end_padding, strict=True)]
        extent = [(size - 1) * step + 1 for size, step in zip(self.size, self.dilations, strict=True)]
        view = np.lib.stride_tricks.sliding_window_view(
            np.pad(x, padding, constant_values=fill), extent, range(2, x.ndim)
        )
        view = view[(..., *(slice(None, None, step) for step in self.strides + self.dilations))]
        return view.reshape(*view.shape[: x.ndim], math.prod(self.size))

    def scatter(self, windows):
        """The transpose of `windows`."""
        shape = (*windows.shape[:2], *self.spatial)
        count = math.prod(shape)
        sources = self.windows(np.arange(count).reshape(shape), count)
        return np.bincount(sources.ravel(), np.broadcast_to(windows, sources.shape).ravel(), count)[:count].reshape(
            shape
        )


@st.composite
def slidings(draw, axes=3, dilation=2):
    columns = []
    for _ in range(draw(st.integers(1, axes))):
        size, stride, step = (draw(st.integers(1, most)) for most in (3, 3, dilation))
        extent = (size - 1) * step + 1
        padding = [draw(st.integers(0, extent - 1)) for _ in "se"]
        columns.append((draw(st.integers(max(extent - sum(padding), step), 6)), size, stride, step, *padding))
    return Sliding(*zip(*columns, strict=True))


def values(*shape, dtype="f4"):
    """Small whole numbers, so that every type adds them exactly and maxima tie."""
    low = 0 if np.dtype(dtype).kind == "u" else -4
    return np.random.default_rng(shape).integers(low, 5, shape).astype(dtype)


def strided(device, array):
    return device.tensor(array.T.copy()).T


def check(tensor, expected, dtype="f4"):
    assert (tensor.shape, tensor.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=2e-3 if dtype == "f2" else 1e-5, atol=1e-5)


def convolved(x, filter, sliding, groups):
    windows = sliding.windows(x.astype("f8"), 0)
    grouped = windows.reshape(len(x), groups, x.shape[1] // groups, -1, windows.shape[-1])
    weights = filter.reshape(groups, -1, filter.shape[1], windows.shape[-1])
    return np.einsum("ngcpk,gock->ngop", grouped, weights).reshape(len(x), -1, *windows.shape[2:-1])


def column(per_channel, rank):
    return per_channel.reshape(-1, *[1] * (rank - 2))


@few
@given(slidings(), st.integers(1, 2), st.sampled_from(["f4", "f2"]), st.sampled_from(list(ops.ConvolutionMode)))
def test_convolution(device, sliding, groups, dtype, mode):
    assume(np.dtype(dtype) in device.dtypes)
    x, filter = values(2, 4, *sliding.spatial, dtype=dtype), values(6, 4 // groups, *sliding.size, dtype=dtype)
    bias, flipped = values(6, dtype=dtype), range(2, x.ndim) if mode == "convolution" else ()
    result = ops.convolution(strided(device, x), filter, bias, group_count=groups, mode=mode, **sliding.options())
    check(result, convolved(x, np.flip(filter, tuple(flipped)), sliding, groups) + column(bias, x.ndim), dtype)


@few
@given(slidings(), st.booleans())
def test_backward_convolution_is_the_transpose(device, sliding, activated):
    positions = sliding.windows(values(1, 1, *sliding.spatial), 0).shape[2:-1]
    x, filter, bias = values(2, 3, *positions), values(3, 2, *sliding.size), values(2) + 7
    unreached = [(n + a + b - (k - 1) * d - 1) % s for n, k, s, d, a, b in zip(*vars(sliding).values(), strict=True)]
    options = {**sliding.options(), "output_padding": unreached, "fused_activation": "relu" if activated else None}
    result = ops.convolution(strided(device, x), filter, bias, direction="backward", **options)
    expected = sliding.scatter(np.einsum("nc...,cok->no...k", x, filter.reshape(3, 2, -1))) + column(bias, x.ndim)
    check(result, np.maximum(expected, 0) if activated else expected)


def test_output_padding_gets_the_bias(device):
    x, options = device.tensor(np.ones((1, 1, 2), "f4")), {"strides": 2, "output_padding": 1, "direction": "backward"}
    assert ops.convolution(x, [[[1, -20]]], [10], **options, fused_activation="relu").numpy().tolist() == [
        [[11, 0, 11, 0, 10]]
    ]


@settings(max_examples=8)
@given(slidings(axes=2), st.sampled_from(["i1", "u1"]), st.sampled_from(["i1", "u1"]))
def test_integer_convolutions(device, sliding, x_type, filter_type):
    x, filter = values(2, 4, *sliding.spatial, dtype=x_type), values(6, 2, *sliding.size, dtype=filter_type)
    points = values(6, dtype=filter_type)
    sums = convolved(x - 2.0, filter - column(points, x.ndim + 1).astype("f8"), sliding, 2)
    options = {"x_zero_point": 2, "filter_zero_point": points, "group_count": 2, **sliding.options()}
    check(ops.convolution_integer(strided(device, x), filter, **options), sums, "i4")
    result = ops.quantized_linear_convolution(strided(device, x), filter, 0.5, 2, 3, dtype="i1", **options)
    check(result, np.round(sums / 3).clip(-128, 127), "i1")


@few
@given(slidings(), st.booleans(), st.integers(1, 3))
def test_average_and_lp_pooling(device, sliding, include_padding, p):
    x = values(2, 3, *sliding.spatial)
    result = ops.average_pooling(strided(device, x), sliding.size, include_padding=include_padding, **sliding.options())
    check(result, np.nanmean(sliding.windows(x, 0 if include_padding else np.nan), -1))
    result = ops.lp_pooling(strided(device, x), sliding.size, p=p, **sliding.options())
    check(result, np.linalg.norm(sliding.windows(x, 0), p, -1))


@few
@given(slidings(), st.sampled_from(["f4", "i1", "u1", "i4", "u4", "i8"]))
def test_max_pooling_and_back(device, sliding, dtype):
    x = values(2, 3, *sliding.spatial, dtype=dtype)
    windows, sources = sliding.windows(x.astype("f8"), -np.inf), sliding.windows(np.arange(x.size).reshape(x.shape), -1)
    first = np.take_along_axis(sources, windows.argmax(-1, keepdims=True), -1)[..., 0]
    largest, indices = ops.max_pooling(strided(device, x), sliding.size, return_indices=True, **sliding.options())
    check(largest, windows.max(-1), dtype)
    check(indices, first, "i8")
    chosen = np.isin(np.arange(x.size), first).reshape(x.shape)
    check(ops.max_unpooling(largest, indices, x.shape), x * chosen, dtype)
    gradient = values(*first.shape)
    result = ops.max_pooling_grad(strided(device, x.astype("f4")), gradient, sliding.size, **sliding.options())
    check(result, np.bincount(first.ravel(), gradient.ravel(), x.size).reshape(x.shape))


def test_max_pooling_passes_over_nan_only_with_fast_math(device, fast):
    x = np.float32([[[-np.inf, np.nan, 1]]])
    assert np.isnan(ops.max_pooling(device.tensor(x), 2).numpy()).all()
    assert ops.max_pooling(fast.tensor(x), 2).numpy().tolist() == [[[np.finfo("f4").min, 1]]]


@few
@given(slidings(dilation=1), st.booleans())
def test_average_pooling_grad(device, sliding, include_padding):
    shape = (2, 3, *sliding.spatial)
    counts = sliding.windows(np.ones(shape), include_padding).sum(-1)
    gradient, options = values(*counts.shape), {"include_padding": include_padding, **sliding.options("dilations")}
    result = ops.average_pooling_grad(strided(device, gradient), shape, sliding.size, **options)
    check(result, sliding.scatter((gradient / counts)[..., None]))


@few
@given(slidings(axes=4), st.sampled_from(["f4", "f2", "i1", "u2", "i4", "u8"]))
def test_unfold_and_fold(device, sliding, dtype):
    assume(np.dtype(dtype) in device.dtypes)
    x = values(2, 3, *sliding.spatial, dtype=dtype)
    windows = sliding.windows(x, 0)
    columns = ops.unfold(strided(device, x), sliding.size, **sliding.options())
    check(columns, np.moveaxis(windows, -1, 2).reshape(2, 3 * windows.shape[-1], -1), dtype)
    check(ops.fold(columns, sliding.spatial, sliding.size, **sliding.options()), sliding.scatter(windows), dtype)


def test_empty_batches_and_channels(device):
    assert ops.convolution(device.empty((0, 2, 4, 4)), values(3, 2, 2, 2)).shape == (0, 3, 3, 3)
    assert ops.max_pooling(device.empty((2, 0, 4)), 2, return_indices=True)[1].shape == (2, 0, 3)
    result = ops.convolution(device.empty((1, 0, 3)), values(2, 0, 2), [-1, 2], fused_activation="relu")
    assert result.numpy().tolist() == [[[0, 0], [2, 2]]]
    x, filter = device.empty((1, 0, 2), "u1"), values(1, 0, 2, dtype="u1")
    assert ops.convolution_integer(x, filter, x_zero_point=3).item() == 0
    assert ops.quantized_linear_convolution(x, filter, 1, 1, 2, [10], x_zero_point=3, filter_zero_point=1).item() == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ops.convolution(x, values(3, 3, 2, 2)),
            r"filter has shape \(3, 3, 2, 2\), but it must be \(3, 4, 2, 2\)",
        ),
        (lambda x: ops.convolution(x, values(3, 2, 2, 2), group_count=2), "group_count is 2, but"),
        (lambda x: ops.convolution(x, values(3, 4, 2, 2), values(4)), r"bias has shape \(4,\), but it must be \(3,\)"),
        (lambda x: ops.convolution(x, values(3, 4, 2, 2), output_padding=1), "0 unless direction is 'backward'"),
        (lambda x: ops.convolution(x, values(4, 1, 1, 1), direction="backward", end_padding=5), "spans 5 before"),
        (lambda x: ops.max_pooling(x, 6), r"at least the window's \(6, 6\)"),
        (lambda x: ops.max_pooling(x, 2, strides=(1, 1, 1)), "strides is .* one integer or 2"),
        (lambda x: ops.max_pooling(x, 2, dilations=6, start_padding=1, end_padding=1), "only padding"),
        (lambda x: ops.average_pooling(x, 2, start_padding=2), "start_padding is .* less than the window's span"),
        (lambda x: ops.max_pooling_grad(x, x, 2), r"input_gradient has shape .* must be \(1, 4, 4, 4\)"),
        (lambda x: ops.fold(x[0], (3, 3), 5), "multiple of the window's 25"),
    ],
)
def test_mistakes_are_named(device, call, message):
    with pytest.raises(dx.ArgumentError, match=message):
        call(device.empty((1, 4, 5, 5)))
