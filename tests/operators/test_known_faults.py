"""DirectML's wrong answers are worked around, and are still there without the rewrites."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pydxml import ops
from pydxml.compute.rewrite import _rewriting
from pydxml.dispatch import Model
from tests.operators.test_windows import Sliding, convolved, values

WIDE = np.int64([0, 1, -1, 2**31 - 1, 2**31, 3 * 10**9, 2**32, 2**32 + 2**31, 2**32 + 5, -(2**31) - 1, -(3 * 10**9)])
WIDE = np.append(WIDE, np.int64([2**63 - 1, -(2**63), 2**62 + 2**31, 2**62 + 1]))
A, B = (each.ravel() for each in np.meshgrid(WIDE, WIDE))
PAIRS, LIMIT = np.stack([A, B], 1), 3 * 10**9 + 1

ORDERED = {
    **{
        name: (lambda a, b, p, name=name: getattr(ops, name)(a, b), getattr(np, name)(A, B))
        for name in ("less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "fmax", "fmin")
    },
    **{
        name: (lambda a, b, p, name=name: ops.reduce(p, name, 1), getattr(np, name)(PAIRS, 1))
        for name in ("max", "min", "argmax", "argmin")
    },
    "with a number": (lambda a, b, p: a > 0, A > 0),
    "ops.argmax": (lambda a, b, p: ops.argmax(p, 1), PAIRS.argmax(1)),
    "ops.argmin": (lambda a, b, p: ops.argmin(p.T, 0), PAIRS.argmin(1)),
    "clip": (lambda a, b, p: ops.clip(a, 1, LIMIT), A.clip(1, LIMIT)),
    "clip_grad": (lambda a, b, p: ops.clip_grad(a, b, 1, LIMIT), np.where((A > 1) & (A < LIMIT), B, 0)),
    "top_k": (lambda a, b, p: ops.top_k(p, 2)[0], np.sort(PAIRS)[:, ::-1]),
    "bottom_k": (lambda a, b, p: ops.top_k(p, 1, axis_direction="increasing")[1][:, 0], PAIRS.argmin(1)),
    "max_pooling": (lambda a, b, p: ops.max_pooling(p[None], 2)[0, :, 0], PAIRS.max(1)),
    "its indices": (lambda a, b, p: ops.max_pooling(p[None], 2, return_indices=True)[1][0, :, 0] & 1, PAIRS.argmax(1)),
    "right_shift": (lambda a, b, p: a >> 3, A >> 3),
}

LARGE = np.random.default_rng(0).normal(0, 3000, (2, 4, 6, 6)).astype("f2")
MANY = np.tile(np.float16([300, 500]), (2, 2048))


def ones(x, value=1):
    return np.full(4, value, x.dtype)


STATISTICS = {
    "instance": (lambda x: ops.mean_variance_normalization(x, axes=(2, 3)), LARGE),
    "layer": (lambda x: ops.mean_variance_normalization(x, x[0, 0, 0] / 3000, axes=-1, fused_activation="tanh"), LARGE),
    "rms": (lambda x: ops.mean_variance_normalization(x, axes=-1, use_mean=False), LARGE),
    "l2": (ops.lp_normalization, LARGE),
    "l1": (lambda x: ops.lp_normalization(x, p=1) * 1000, MANY),
    "softmax": (lambda x: ops.softmax(x) * 10000, np.zeros(80000, "f2")),
    "log_softmax": (lambda x: ops.log_softmax(x, 0), np.zeros((100000, 2), "f2")),
    "response": (lambda x: ops.local_response_normalization_grad(x, x, 3), LARGE),
    "batch": (lambda x: ops.batch_normalization_training(x, ones(x), ones(x))[0], LARGE),
    "batch_grad": (lambda x: ops.batch_normalization_grad(x, x / 8, ones(x), ones(x, 1e4), ones(x))[1], LARGE / 30),
    "training_grad": (
        lambda x: ops.batch_normalization_training_grad(x, x / 8, ones(x), ones(x, 1e4), ones(x))[1],
        LARGE / 30,
    ),
}
# These keep their sums in float32 by themselves.
SOUND = {
    "reduce l2": (lambda x: ops.reduce(x, "l2"), np.full(1 << 21, 20, "f2")),
    "reduce average": (lambda x: ops.reduce(x, "average"), np.full(1 << 21, 2000, "f2")),
    "reduce sum_square": (lambda x: ops.reduce(x, "sum_square") * 1000, np.full(1 << 21, 1e-4, "f2")),
    "lp_pooling": (lambda x: ops.lp_pooling(x, 2), LARGE),
    "local_response_normalization": (lambda x: ops.local_response_normalization(x, 3), LARGE),
}

# The sizes of the input and the filter, the strides, the dilations, and the paddings.
SINGLE_WINDOWS = {
    "padded": Sliding((3, 3), (3, 3), (2, 2), (1, 1), (1, 1), (0, 0)),
    "padded on the first axis": Sliding((2, 1), (2, 1), (4, 4), (1, 1), (1, 0), (0, 0)),
    "dilated": Sliding((3,), (3,), (3,), (2,), (0,), (3,)),
    "with the largest stride": Sliding((3,), (3,), (2**31 - 1,), (1,), (2,), (5,)),
}


def filled(x, shape, value=1):
    return np.full(shape, value, x.dtype)


# Each hands x as it is to a fused relu.
RECTIFYING = {
    "add": lambda x: ops.add(x, 0, fused_activation="relu"),
    "gemm": lambda x: ops.gemm(x[:, None], filled(x, (1, 1)), fused_activation="relu"),
    "convolution": lambda x: ops.convolution(x[None, None], filled(x, (1, 1, 1)), fused_activation="relu"),
    "batch_normalization": lambda x: ops.batch_normalization(
        x[:, None], *(filled(x, 1, value) for value in (0, 1, 1, 0)), epsilon=0, fused_activation="relu"
    ),
    "mean_variance_normalization": lambda x: ops.mean_variance_normalization(
        filled(x, 3), filled(x, 3), x, axes=0, fused_activation="relu"
    ),
}


@pytest.fixture
def as_it_is(shaderless, monkeypatch):
    """A device that runs DirectML's own kernels."""
    shaderless.trim()
    monkeypatch.setattr(_rewriting, "matching", lambda description, stream: ())
    yield shaderless
    shaderless.trim()


def check_order(device, name):
    function, expected = ORDERED[name]
    assert_array_equal(function(*map(device.tensor, (A, B, PAIRS))).numpy(), expected, strict=True)


def check_statistic(device, function, x):
    half, single = (function(device.tensor(x, dtype)) for dtype in ("f2", "f4"))
    assert half.dtype == "float16"
    assert_allclose(half, single, rtol=5e-3, atol=2e-3)


def check_single_window(device, sliding, dtype="f4"):
    x, filter = values(2, 4, *sliding.spatial, dtype=dtype), values(3, 4, *sliding.size, dtype=dtype)
    result = ops.convolution(device.tensor(x), filter, **sliding.options())
    assert_array_equal(result, convolved(x, filter, sliding, 1))


def check_rectified(device, function, dtype="f4"):
    assert_array_equal(function(device.tensor([-np.inf, -2, 3], dtype)).numpy().ravel(), [0, 0, 3])


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("name", RECTIFYING)
def test_a_fused_relu_turns_minus_infinity_into_zero(device, name, dtype):
    check_rectified(device, RECTIFYING[name], dtype)


def test_so_does_one_in_a_single_window(device):
    def convolve(x):
        pairs = ops.join([x[:, None, None], filled(x, (3, 1, 1), 0)], 2)
        return ops.convolution(pairs, filled(x, (1, 1, 2)), strides=2, start_padding=1, fused_activation="relu")

    check_rectified(device, convolve)


@pytest.mark.parametrize("mode", ["replay", "graph", "fused"])
def test_so_does_a_compiled_relu_after_a_product(device, mode):
    check_rectified(device, device.compile(lambda x: ops.relu(x[:, None] @ filled(x, (1, 1))), mode=mode))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("name", SINGLE_WINDOWS)
def test_a_filter_of_the_inputs_size_may_be_padded_or_dilated(device, name, dtype):
    check_single_window(device, SINGLE_WINDOWS[name], dtype)


@pytest.mark.parametrize("name", ORDERED)
def test_int64_is_ordered_by_all_its_bits(device, name):
    check_order(device, name)


@pytest.mark.parametrize("name", [*STATISTICS, *SOUND])
def test_float16_statistics_may_pass_its_range(device, name):
    check_statistic(device, *{**STATISTICS, **SOUND}[name])


HYPERBOLIC = "sinh", "cosh", "asinh", "acosh"


def check_hyperbolic(device, name, dtype="f4", scale=1, bias=0):
    sizes = np.array(
        [0, 0.5, 1, 3, 44, 45, 88, 89, 90, 900, 1024, 1025, 3000, 10_000, np.finfo(dtype).max / 4, np.inf, np.nan],
        dtype,
    )
    x, scale_bias = np.stack([sizes, -sizes]), None if scale == 1 else (scale, bias)
    with np.errstate(invalid="ignore", over="ignore"):
        expected = getattr(np, name)(x.astype("f8") * scale + bias).astype(dtype)
    result = getattr(ops, name)(device.tensor(x).T, scale_bias=scale_bias).numpy()
    assert_allclose(result, expected.T, 2e-3 if dtype == "f2" else 1e-5, 1e-6)


@pytest.mark.parametrize("scale_bias", [(1, 0), (-2, 1)])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("name", HYPERBOLIC)
def test_hyperbolic_functions_are_right_far_from_zero(device, name, dtype, scale_bias):
    check_hyperbolic(device, name, dtype, *scale_bias)


def test_without_the_rewrites_directml_is_wrong(as_it_is):
    """A driver with its own operators, or with 64-bit integers, need not be."""
    device = as_it_is
    if not device.adapter.description.startswith("llvmpipe"):
        pytest.skip("which path DirectML takes depends on the driver")
    for name in ORDERED:
        with pytest.raises(AssertionError, match="Mismatched"):
            check_order(device, name)
    for function, x in STATISTICS.values():
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            check_statistic(device, function, x)
    for sliding in SINGLE_WINDOWS.values():
        with pytest.raises(AssertionError, match="Mismatched"):
            check_single_window(device, sliding)
    for function in RECTIFYING.values():
        with pytest.raises(AssertionError, match="nan location mismatch"):
            check_rectified(device, function)
    for name in HYPERBOLIC:
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            check_hyperbolic(device, name)


def test_dispatch_gives_directmls_own_answer(device, fast):
    x = np.float32([1e-8, np.nan])
    for name, function in ("element_wise_tanh", ops.tanh), ("activation_relu", ops.relu):
        (result,) = ops.dispatch(name, InputTensor=device.tensor(x), OutputTensor=ops.Output(2))
        assert_array_equal(result, function(fast.tensor(x)))
    assert result.tolist() == [x[0], 0]


def test_a_model_file_is_run_as_written_with_a_warning(device, tmp_path):
    tensor = {"DataType": "INT64", "Sizes": [2]}
    model = {
        "resources": {"x": {"initialValuesDataType": "INT64", "initialValues": [1, 2]}},
        "dispatchables": {
            "max": {"type": "ELEMENT_WISE_MAX", "desc": {"ATensor": tensor, "BTensor": tensor, "OutputTensor": tensor}}
        },
        "commands": [],
    }
    (tmp_path / "max.json").write_text(json.dumps(model))
    with pytest.warns(UserWarning, match="'max': DirectML's ELEMENT_WISE_MAX compares the low words"):
        Model(tmp_path / "max.json").run(device)
