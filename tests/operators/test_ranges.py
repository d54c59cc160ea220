"""Each function has NumPy's answer over the whole range of its type, in shaders and in DirectML's operators alike."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml.array_api as xp
from pydxml import ops

# Of the result's own size. The manual states these.
TOLERANCE = {"f4": 1e-4, "f2": 2e-3}
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = {
    **{
        name: (getattr(ops, name), getattr(np, name))
        for name in """abs acos acosh asin asinh atan atanh ceil cos cosh exp floor log negative reciprocal round sign
        sin sinh sqrt tan tanh""".split()  # noqa: SIM905
    },
    **{name: (getattr(xp, name), getattr(np, name)) for name in ("expm1", "log1p", "log2", "log10", "square", "trunc")},
    "activation_tanh": (ops.activation_tanh, np.tanh),
    "celu": (lambda x: ops.celu(x, alpha=2), lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2))),
    "clip": (lambda x: ops.clip(x, -2, 3), lambda x: np.clip(x, -2, 3)),
    "clip above": (lambda x: ops.clip(x, max=3), lambda x: np.minimum(x, 3)),
    "elu": (ops.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    "erf": (ops.erf, erf),
    "gelu": (ops.gelu, lambda x: x * erfc(-x / math.sqrt(2)) / 2),
    "gelu by tanh": (
        lambda x: ops.gelu(x, approximate="tanh"),
        lambda x: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    ),
    "hard_sigmoid": (lambda x: ops.hard_sigmoid(x, alpha=0.25), lambda x: np.clip(x / 4 + 0.5, 0, 1)),
    "hard_swish": (lambda x: ops.hard_swish(x, alpha=0.25), lambda x: x * np.clip(x / 4 + 0.5, 0, 1)),
    "leaky_relu": (lambda x: ops.leaky_relu(x, alpha=0.5), lambda x: np.where(x > 0, x, x / 2)),
    "linear": (lambda x: ops.linear(x, alpha=2), lambda x: 2 * x),
    "parametric_softplus": (lambda x: ops.parametric_softplus(x, alpha=2), lambda x: 2 * np.logaddexp(x, 0)),
    "relu": (ops.relu, lambda x: np.maximum(x, 0)),
    "fused relu": (lambda x: ops.add(x, 0, fused_activation="relu"), lambda x: np.maximum(x, 0)),
    "fused tanh": (lambda x: ops.add(x, 0, fused_activation="tanh"), np.tanh),
    "round away": (
        lambda x: ops.round(x, rounding_mode="toward_infinity"),
        lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    ),
    "scaled_elu": (lambda x: ops.scaled_elu(x, alpha=2, gamma=3), lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
    "scaled_tanh": (ops.scaled_tanh, lambda x: np.tanh(x / 2)),
    "sigmoid": (ops.sigmoid, sigmoid),
    "silu": (ops.silu, lambda x: x * sigmoid(x)),
    "softplus": (ops.softplus, lambda x: np.logaddexp(x, 0)),
    "softsign": (ops.softsign, lambda x: x / (1 + abs(x))),
    "threshold": (lambda x: ops.threshold(x, 2), lambda x: np.maximum(x, 2)),
    **{
        f"power {n}": (lambda x, n=n: ops.power(x, n), lambda x, n=n: np.power(x, n)) for n in (0, 3, -2, 1.5, -2.5, 40)
    },
}
BINARY = {
    **{
        name: (getattr(ops, name), getattr(np, name))
        for name in "add atan2 divide fmax fmin fmod maximum minimum multiply power remainder subtract".split()  # noqa: SIM905
    },
    **{name: (getattr(xp, name), getattr(np, name)) for name in ("copysign", "hypot")},
    # The array API standard has the infinities of `/` for it.
    "floor_divide": (ops.floor_divide, lambda a, b: np.where(np.isinf(a) | np.isinf(b), a / b, a // b)),
    "parameterized_relu": (ops.parameterized_relu, lambda a, b: np.where(a < 0, a * b, a)),
}
INTEGERS = {
    **{
        name: (getattr(ops, name), getattr(np, name))
        for name in """add floor_divide fmod greater left_shift less_equal maximum minimum multiply remainder
        right_shift subtract""".split()  # noqa: SIM905
    },
    "power": (lambda a, b: ops.power(a, b & 63), lambda a, b: np.power(a, b & 63)),
    "clip": (lambda a, b: ops.clip(a, 3, None), lambda a, b: np.clip(a, 3, None)),
    "abs and sign": (lambda a, b: abs(a) - ops.sign(b), lambda a, b: abs(a) - np.sign(b)),
    "sum": (lambda a, b: a.sum(), lambda a, b: a.sum()),
    "prod": (lambda a, b: (a | 1).prod(), lambda a, b: (a | 1).prod()),
    "cumsum": (lambda a, b: a.cumsum(), lambda a, b: a.cumsum()),
    "argmax": (lambda a, b: (a ^ b).argmax(), lambda a, b: (a ^ b).argmax()),
}


def floats(dtype, count):
    info = np.finfo(dtype)
    ends = [
        0,
        0.1,
        0.49999997,
        0.5,
        1,
        1.5,
        2,
        3,
        6,
        1 + info.eps,
        1 - info.eps,
        2 / info.eps + 2,
        info.max / 3,
        np.inf,
    ]
    sizes = [*ends, *np.geomspace(64 * float(info.tiny), 0.9 * float(info.max), count), *np.linspace(0.01, 9, count)]
    if count > 100:
        sizes += [*np.arange(1, 200) * (np.pi / 2), *np.linspace(9, 92, 100), 0.99 * float(info.max)]
    return np.array([*sizes, *np.negative(sizes), np.nan]).astype(dtype)


def assert_right(result, reference, *arrays):
    dtype = arrays[0].dtype
    with np.errstate(all="ignore"):
        exact = reference(*(each.astype("f8") for each in arrays))
        got, wanted = result.numpy(), exact.astype(dtype)
        # What is subnormal on the way may be flushed.
        floor = 2.0**-24 if dtype == "f2" else 1e-36
        same = np.isclose(got.astype("f8"), exact, TOLERANCE[dtype.str[1:]], floor) | (got == wanted)
    wrong = ~(same | np.isnan(got) & np.isnan(wanted))
    assert got.dtype == dtype
    assert not wrong.any(), f"{wrong.sum()} are wrong: {np.stack([*arrays, got, wanted], 1)[wrong][:6].tolist()}"


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", UNARY)
def test_of_one_float(either, name, dtype):
    (function, reference), x = UNARY[name], floats(dtype, 400)
    assert_right(function(either.tensor(x)), reference, x)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", BINARY)
def test_of_two_floats(either, name, dtype):
    (function, reference), (a, b) = BINARY[name], (each.ravel() for each in np.meshgrid(*[floats(dtype, 24)] * 2))
    assert_right(function(either.tensor(a), either.tensor(b)), reference, a, b)


def integers(dtype):
    info = np.iinfo(dtype)
    ends = [0, 1, 2, 7, 19, 2**24 + 1, 2**31 - 3, 2**31 + 1, 2**32 + 5, 2**53 + 1, info.max, info.max - 1]
    return np.array(
        [each for each in (*ends, *(-end for end in ends), info.min) if info.min <= each <= info.max], dtype
    )


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("name", INTEGERS)
def test_of_integers(either, name, dtype):
    (function, reference), (a, b) = INTEGERS[name], (each.ravel() for each in np.meshgrid(*[integers(dtype)] * 2))
    with np.errstate(all="ignore"):
        assert_array_equal(function(either.tensor(a), either.tensor(b)), reference(a, b), strict=True)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (ops.relu, lambda x: np.maximum(x, 0)),
        (lambda x: ops.relu_grad(x, x), lambda x: np.maximum(x, 0)),
        (lambda x: ops.parameterized_relu(x, 3), lambda x: np.where(x < 0, 3 * x, x)),
        (lambda x: ops.threshold(x, 2), lambda x: np.maximum(x, 2)),
        (lambda x: ops.shrink(x, bias=2, threshold=7), lambda x: np.where(x < -7, x + 2, np.where(x > 7, x - 2, 0))),
        (lambda x: ops.clip_grad(x, x, 2, 2**31 - 3), lambda x: np.where((x > 2) & (x < 2**31 - 3), x, 0)),
        (lambda x: ops.difference_square(x, 1), lambda x: (x - 1) ** 2),
        (lambda x: ops.element_wise_mean(x >> 1, x >> 1), lambda x: x >> 1),
        (lambda x: ops.max_pooling(x[None, None], 2)[0, 0], lambda x: np.maximum(x[1:], x[:-1])),
        (lambda x: ops.unfold(x[None, None], 1)[0, 0], lambda x: x),
        (lambda x: ops.fold(x[None, None], x.size, 1)[0, 0], lambda x: x),
        (
            lambda x: ops.fill_value_sequence(3, 2**30 + 1, 3, x.dtype, device=x.device),
            lambda x: 2**30 + np.r_[1, 4, 7],
        ),
    ],
)
def test_integers_never_pass_through_float32(either, function, reference):
    x = integers("i4")
    assert_array_equal(function(either.tensor(x)), reference(x))


@pytest.mark.parametrize("source", ["f4", "f8", "u2", "i4", "u8"])
def test_what_float16_cannot_hold_becomes_infinite(either, source):
    x = np.array([0, 1, 65504, 65519, 65520, 65535], source)
    with np.errstate(over="ignore"):
        assert_array_equal(ops.cast(either.tensor(x), "f2"), x.astype("f2"), strict=True)


ROWS = np.float32(
    [[1, 7, 7, 2], [3, np.nan, 9, np.nan], [-np.inf] * 4, [np.inf, 0, np.nan, 1], [5, np.inf, -np.inf, 0]]
)


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        *(
            (lambda x, f=f: ops.reduce(x, f, 1), lambda x, f=f: getattr(x, f)(1))
            for f in ("max", "min", "argmax", "argmin")
        ),
        (lambda x: ops.argmax(x, 1, axis_direction="decreasing"), lambda x: 3 - x[:, ::-1].argmax(1)),
        (lambda x: ops.reduce(x, "log_sum_exp", 1), lambda x: np.logaddexp.reduce(x, 1)),
        (lambda x: ops.reduce(x, "l2", 1), lambda x: np.sqrt((x * x).sum(1))),
        (lambda x: ops.top_k(x, 4)[0], lambda x: np.sort(x)[:, ::-1]),
        (lambda x: ops.top_k(x, 3, axis_direction="increasing")[1], lambda x: x.argsort(stable=True)[:, :3]),
        (ops.hardmax, lambda x: np.eye(4)[x.argmax(1)]),
        (ops.log_softmax, log_softmax),
        (lambda x: ops.log_softmax(x.T, 0).T, log_softmax),
        (ops.softmax, lambda x: np.exp(log_softmax(x))),
        (lambda x: ops.max_pooling(x[None], 4)[0, :, 0], lambda x: x.max(1)),
        (lambda x: ops.max_pooling(x[None], 4, return_indices=True)[1][0, :, 0] & 3, lambda x: x.argmax(1)),
        (lambda x: x.cumsum(1), lambda x: x.cumsum(1)),
        (lambda x: ops.layer_norm(x), lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)),
    ],
)
def test_nan_and_infinities_in_a_row(either, function, reference, dtype):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function(either.tensor(ROWS, dtype)), reference(ROWS), TOLERANCE[dtype], 1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum(),
        lambda x: x.prod(),
        lambda x: x.cumsum()[-1],
        lambda x: ops.lp_pooling(x[None, None], 4, p=1),
        lambda x: x @ x,
        lambda x: -ops.leaky_relu(-x, alpha=2)[0],
        lambda x: ops.identity(x, scale_bias=(2, 0))[0],
        lambda x: ops.difference_square(x, 1)[0],
        lambda x: ops.batch_normalization(x[None], 0, 1, 2, 0)[0, 0],
        lambda x: ops.fold(x.reshape(1, 2, 2), 3, 2)[0, 0, 1],
        lambda x: ops.resample_grad(x, 1),
        lambda x: ops.value_scale_2d(x[None, None], 2)[0, 0, 0],
        lambda x: ops.dequantize_linear(np.uint8([2]), x[0]),
        lambda x: ops.dequantize(np.uint8([2]), x[0]),
        lambda x: ops.matrix_multiply_integer_to_float(np.uint8([[2]]), np.uint8([[1]]), a_scale=x[0], b_scale=1.0),
        lambda x: ops.convolution(x[None, None], x[None, None, :2])[0, 0, 0],
    ],
)
def test_a_float16_result_overflows(either, function):
    assert function(either.tensor([40000] * 4, "f2")).item() == np.inf


def test_a_float16_product_reaches_the_largest_value(either):
    assert (either.tensor([-65504, 0], "f2") @ np.float16([1, 1])).item() == -65504


def test_the_unused_part_of_a_cache_does_not_matter(either):
    query, cache = np.ones((1, 1, 2), "f4"), np.float32([[[1, 2], [1, 2], [np.nan, np.inf]]])
    for offset in (1, np.array(1)):
        assert ops.causal_attention(either.tensor(query), cache, cache, offset=offset).tolist() == [[[1, 2]]]
