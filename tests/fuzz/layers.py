"""The model's arrangements, reductions and network layers. Most are made of its element-wise functions."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.fuzz.elementwise import FUNCTIONS, define, exp, sqrt
from tests.fuzz.values import GRID, converted, fresh, host, monotonic, promoted, require, tensor

INT64 = np.dtype("int64")

define(lambda x, axes=None: x.moved(lambda array: np.flip(array, axes)), "flip")
define(lambda x, repeats: x.moved(lambda array: np.tile(array, repeats)), "tile")
define(lambda x, start, end: x.moved(lambda array: np.pad(array, list(zip(start, end, strict=True)))), "padding")


@define
def join(tensors, axis=0):
    tensors = promoted("fiub", *tensors)
    values, error = (np.concatenate([getattr(each, part) for each in tensors], axis) for part in ("values", "error"))
    return fresh(tensors[0].dtype, values, error)


@define
def split(x, parts, axis=0):
    cuts = parts if isinstance(parts, int) else np.cumsum(parts)[:-1]
    pieces = zip(np.split(x.values, cuts, axis), np.split(x.error, cuts, axis), strict=True)
    return tuple(fresh(x.dtype, *piece) for piece in pieces)


@define
def gather(x, indices, axis=0):
    require(not indices.error.any())
    return x.moved(lambda array: np.take(array, indices.values.astype(INT64), axis))


def _grain(x):
    """The largest power of two that divides every element, or 0 if they are not all on the grid."""
    if (x.values % GRID).any() or (abs(x.values) > 2**24).any():
        return 0
    bits = int(np.bitwise_or.reduce((abs(x.values) / GRID).astype(INT64), None)) or 2**12
    return (bits & -bits) * GRID


def _products(function, a, b, count):
    """Sums of `count` products, added in any order and in the operands' own precision."""
    info, grain = np.finfo(a.dtype), _grain(a) * _grain(b)
    size = function(abs(a.values) + a.error, abs(b.values) + b.error)
    error = function(a.error, abs(b.values) + b.error) + function(abs(a.values), b.error)
    exact = (error == 0) & (size <= grain * 2 ** (info.nmant + 1)) & (grain >= GRID)
    error = np.where(exact, 0, error + count * (float(info.eps) * size + float(info.tiny)))
    return fresh(a.dtype, function(a.values, b.values), np.where(size + error <= float(info.max), error, math.inf))


def _sum(x, function, count):
    if x.kind != "f":
        values = function(x.values)
        return fresh(values.dtype, values, function(x.error))
    return _products(lambda a, b: function(a * b), x, tensor(1, x.dtype), count)


def _widened(x):
    """Statistics are taken in float32."""
    require(x.kind == "f")
    return x.astype("float32")


@define
def reduce(x, function, axes=None, keepdims=False):
    (x,) = promoted("fiub", x)
    along = {"axis": axes, "keepdims": keepdims}
    count = math.prod(np.take(x.shape, axes).flat) if axes is not None else x.size
    if function in ("max", "min"):
        return fresh(x.dtype, getattr(np, function)(x.values, **along), x.error.max(**along))
    if function == "sum":
        return _sum(x, lambda array: array.sum(**along), count)
    if function == "multiply":
        require(x.kind != "f")
        values = x.values.prod(**along)
        return fresh(values.dtype, values, x.error.sum(**along))
    if function == "average":
        require(x.kind == "f" and count)
        return reduce(x, "sum", axes, keepdims) / int(count)
    squares = reduce(_widened(x) * _widened(x), "sum", axes, keepdims)
    return {"sum_square": squares, "l2": sqrt(squares)}[function].astype(x.dtype)


@define
def cumulative_summation(x, axis):
    return _sum(promoted("fiu", x)[0], lambda array: array.cumsum(axis), x.shape[axis])


def _position(function):
    def apply(x, axes=None, keepdims=False):
        (x,) = promoted("fiu", x)
        return fresh(INT64, function(x.values, axes, keepdims=keepdims), x.error.max(axes, keepdims=keepdims))

    return apply


define(_position(np.argmax), "argmax")
define(_position(np.argmin), "argmin")


@define
def top_k(x, k, axis=-1, axis_direction="decreasing"):
    (x,) = promoted("fiu", x)
    keys = x.values if axis_direction == "increasing" else -x.values if x.kind == "f" else ~x.values
    order, error = np.argsort(keys, axis, kind="stable").take(range(k), axis), x.error.max(axis, keepdims=True)
    return fresh(x.dtype, np.take_along_axis(x.values, order, axis), error), fresh(INT64, order, error)


@define
def matmul(a, b):
    a, b = promoted("f", a, b)
    return _products(np.matmul, a, b, a.shape[-1])


@define
def gemm(a, b, c=None, trans_b="none", alpha=1.0, beta=1.0):
    product = matmul(a, b.T if trans_b == "transpose" else b) * alpha
    return product if c is None else product + c.broadcast_to(product.shape) * beta


def _windows(array, window, strides, start_padding, end_padding, padding=0.0):
    """(batch, channels, rows, columns, *window)"""
    array = np.pad(array, [(0, 0)] * 2 + [(start_padding, end_padding)] * 2, constant_values=padding)
    return sliding_window_view(array, window, (2, 3))[:, :, ::strides, ::strides]


@define
def convolution(x, filter, bias=None, strides=1, start_padding=0, end_padding=0, group_count=1):
    def convolve(images, filters):
        windows = _windows(images, filters.shape[2:], strides, start_padding, end_padding)
        groups = zip(np.split(windows, group_count, 1), np.split(filters, group_count), strict=True)
        return np.concatenate([np.einsum("ncyxij,ocij->noyx", *group) for group in groups], 1)

    result = _products(convolve, *promoted("f", x, filter), math.prod(filter.shape[1:]))
    return result if bias is None else result + bias.reshape(-1, 1, 1)


@define
def max_pooling(x, window_size, strides=1, start_padding=0, end_padding=0):
    return x.moved(lambda a: _windows(a, window_size, strides, start_padding, end_padding, -math.inf).max((4, 5)))


@define
def average_pooling(x, window_size, strides=1, start_padding=0, end_padding=0):
    def total(array):
        return _windows(array, window_size, strides, start_padding, end_padding).sum((4, 5))

    return _sum(x, total, math.prod(window_size)) / tensor(total(np.ones(x.shape)), x.dtype)


@define
def softmax(x, axes=-1):
    powers = exp(x - reduce(x, "max", axes, True))
    return powers / reduce(powers, "sum", axes, True)


def _scaled(x, scale, bias):
    x = x if scale is None else x * scale
    return x if bias is None else x + bias


@define
def mean_variance_normalization(x, scale=None, bias=None, *, axes, use_mean=True):
    wide = _widened(x)
    centred = wide - reduce(wide, "average", axes, True) if use_mean else wide
    variance, mean_square = (reduce(each * each, "average", axes, True) for each in (centred, wide))
    variance.error += 3 * mean_square.error  # it may be the mean square less the squared mean
    return _scaled((centred / sqrt(variance + 1e-5)).astype(x.dtype), scale, bias)


@define
def lp_normalization(x, axis=-1):
    wide = _widened(x)
    return (wide / sqrt(reduce(wide, "sum_square", axis, True) + 1e-5)).astype(x.dtype)


@define
def batch_normalization(x, mean, variance, scale, bias):
    mean, variance, scale, bias = (each.reshape(-1, 1, 1) for each in (mean, variance, scale, bias))
    deviation = sqrt(variance + 1e-5)
    return _scaled(x / deviation - mean / deviation, scale, bias)


def _blocks(parameter, x, dtype):
    """A scale or zero point for each element of x."""
    parameter = converted(parameter, dtype)
    for axis, (size, blocks) in enumerate(zip(x.shape, parameter.shape, strict=True) if parameter.ndim else ()):
        parameter = parameter.moved(lambda array, count=size // blocks, axis=axis: array.repeat(count, axis))
    return parameter


@define
def dequantize(x, scale, zero_point=0):
    return (x.astype(scale.dtype) - _blocks(zero_point, x, scale.dtype)) * _blocks(scale, x, scale.dtype)


@define
def quantize(x, scale, dtype):
    dtype = tensor(0, dtype).dtype
    count = 256 if dtype == host(dtype) else 16
    low = -count // 2 if host(dtype).kind == "i" else 0
    steps = FUNCTIONS["round"](x / _blocks(scale, x, x.dtype))
    return fresh(dtype, *monotonic(lambda array: np.clip(array, low, low + count - 1), steps))
