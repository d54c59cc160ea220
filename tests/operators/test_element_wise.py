"""Element-wise operators and activations give NumPy's values and types, or refuse."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pydxml as dx
from pydxml import ops
from tests.operators.onnx_reference import onnx_reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on overflow and division by zero

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
TYPES = ["?", *INTEGERS, "f2", "f4"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
SPECIAL = np.float32([np.nan, -np.inf, -3, -0.5, 0, 1, 2.5, np.inf])


def check(result, expected):
    actual, expected = result.numpy(), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        tolerance = np.finfo(expected.dtype).resolution * 10
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def agrees(device, name, *values):
    """Check against NumPy's function of that name."""
    operands = [device.tensor(each) if isinstance(each, np.ndarray) else each for each in values]
    check(getattr(ops, name)(*operands), getattr(np, name)(*values))


def extremes(dtype):
    info = np.iinfo(dtype)
    values = (info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 19, 33, 64, info.max // 3, info.max)
    return np.array([each for each in values if each >= info.min], dtype)


@st.composite
def views(draw, device, shape, dtype):
    """A tensor with steps, offsets and any order of axes, and the array that it should equal."""
    order = draw(st.permutations(range(len(shape))))
    cuts = [slice(draw(st.integers(0, 1)), None, draw(st.integers(1, 2))) for _ in shape]
    sizes = [cut.start + shape[axis] * cut.step for axis, cut in zip(order, cuts, strict=True)]
    whole = np.random.default_rng(draw(st.integers(0, 9))).integers(-5, 6, sizes).astype(dtype)
    index, back = (*cuts, ...), np.argsort(order).tolist()
    return device.tensor(whole)[index].transpose(back), whole[index].transpose(back)


@pytest.mark.parametrize("name", ["add", "multiply", "maximum", "less_equal", "logical_xor"])
def test_any_shapes_strides_and_types(device, name):
    @settings(max_examples=25)
    @given(st.data(), arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=6, min_side=0, max_side=3))
    def run(data, shapes):
        (a, left), (b, right) = (
            data.draw(views(device, shape, data.draw(st.sampled_from(TYPES)))) for shape in shapes.input_shapes
        )
        expected = getattr(np, name)(left, right)
        check(getattr(ops, name)(a, b), expected.astype("f4") if expected.dtype == "f8" else expected)

    run()


def test_softmax_over_any_axes_of_any_view(device):
    @settings(max_examples=20)
    @given(st.data(), arrays.array_shapes(min_dims=1, max_dims=6, min_side=0, max_side=3))
    def run(data, shape):
        x, array = data.draw(views(device, shape, "f4"))
        axes = data.draw(arrays.valid_tuple_axes(len(shape)))
        check(ops.softmax(x, axes), np.exp(array) / np.exp(array).sum(axes, keepdims=True))

    run()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_extremes(device, dtype):
    x = extremes(dtype)
    for name in ("add", "subtract", "multiply", "left_shift", "right_shift"):
        agrees(device, name, x[:, None], x)
    for name in ("abs", "negative", "sign", "bitwise_count", "bitwise_not", "isnan", "round"):
        agrees(device, name, x)
    for exponent in (0, 1, 13):
        agrees(device, "power", x, exponent)
    if x.itemsize < 8:
        agrees(device, "power", x[:, None], x[x >= 0])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
def test_division_of_integer_extremes(device, name, dtype):
    x = extremes(dtype)
    agrees(device, name, x[:, None], x)


@pytest.mark.parametrize("source", INTEGERS)
def test_casts_of_integers_wrap(device, source):
    x = extremes(source)
    for target in ("?", *INTEGERS, "f4", "f8"):
        check(device.tensor(x).astype(target), x.astype(target))


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
def test_casts_of_floats(device, source):
    x = np.array([-100.75, -0.5, -0.0, 0.25, 1.875, 127], source)
    for target in ("i1", "i4", "i8", "f2", "f4", "f8"):
        check(device.tensor(x).astype(target), x.astype(target))
    x = np.array([np.nan, -np.inf, -0.0, 0, 0.25, 256], source)
    check(device.tensor(x).astype(bool), x.astype(bool))


@pytest.mark.parametrize("source", ["f4", "f8"])
def test_floats_reach_all_of_64_bits(device, source):
    x = np.array([2**31, 2**32 + 1, 1e15 + 1, 2**62, 0.99], source)
    check(device.tensor([*x, *-x], source).astype("i8"), np.array([*x, *-x]).astype("i8"))
    check(device.tensor(x * 3).astype("u8"), (x * 3).astype("u8"))


@pytest.mark.parametrize("dtype", [*TYPES, "f8"])
def test_copy_and_where_take_every_type(device, dtype):
    x = np.arange(15).reshape(3, 5).astype(dtype)
    check(device.tensor(x).T.copy(), x.T)
    agrees(device, "where", x[::-1] > 6, x, x[0])


@pytest.mark.parametrize(("dtype", "low", "host"), [(dx.int4, -8, "i1"), (dx.uint4, 1, "u1")])
def test_4_bit_copies_and_casts(device, dtype, low, host):
    x = np.arange(low, low + 15, dtype=host).reshape(3, 5)
    packed = device.tensor(x, dtype)
    assert packed.copy().dtype is dtype
    check(packed.T.copy(), x.T)
    check(packed[:, 1:].copy(), x[:, 1:])
    check(packed[1].astype("i4"), x[1].astype("i4"))


def test_bools(device):
    a, b = np.array([False, False, True, True]), np.array([False, True, False, True])
    for name in ("add", "multiply", "bitwise_and", "bitwise_xor", "maximum", "less", "equal"):
        agrees(device, name, a, b)
        agrees(device, name, a, True)
    agrees(device, "bitwise_not", a)
    agrees(device, "add", a, 1)


@pytest.mark.parametrize("name", COMPARISONS)
def test_integers_compare_exactly_with_any_number(device, name):
    x = np.uint8([0, 1, 2, 255])
    for number in (-1, 1, 256, 2**70, 1.5, 2.0, np.inf, np.nan):
        agrees(device, name, x, number)
        agrees(device, name, number, x)


@pytest.mark.parametrize("name", [*COMPARISONS, "maximum", "minimum", "fmax", "fmin", "divide", "logical_and"])
def test_nan_and_infinity(device, name):
    agrees(device, name, SPECIAL[:, None], SPECIAL)
    agrees(device, name, SPECIAL, np.nan)
    agrees(device, name, 1, SPECIAL)


def test_powers_of_zero_and_of_negative_floats(device):
    x = np.float32([-3, -1, -0.5, 0, 0.5, 2])
    agrees(device, "power", x[:, None], x)
    agrees(device, "power", 2, x)
    for exponent in (0, 2, 3, -1, -2, 0.5):
        agrees(device, "power", x, exponent)


def test_float_division_signs(device):
    x = np.float32([-7.5, -2, 2, 7.5])
    for name in ("floor_divide", "remainder", "fmod"):
        agrees(device, name, x[:, None], x)


def test_numbers_adapt_and_small_integers_become_floats(device):
    agrees(device, "subtract", 1, np.float32([0.25, 3]))
    agrees(device, "multiply", np.float16([0.25, 3]), 2.5)
    agrees(device, "multiply", np.int16([1, 3]), np.float32(2.5))
    agrees(device, "right_shift", np.int32([-9, 9]), 1)
    agrees(device, "sqrt", np.int16([4, 9]))
    agrees(device, "exp", np.uint8([0, 2]))


def test_clip_limits(device):
    for x, limits in itertools.product(
        (np.float32([-3, 0, 2, 9]), np.int8([-128, 0, 2, 127])), [(None, 1), (1, None), (5, 1), (-999, 999)]
    ):
        agrees(device, "clip", x, *limits)
    agrees(device, "clip", SPECIAL, np.float32([[0], [2]]), 1)
    agrees(device, "clip", SPECIAL, -1, 1)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("elu", "Elu"), ("celu", "Celu"), ("scaled_elu", "Selu"), ("leaky_relu", "LeakyRelu"), ("shrink", "Shrink"),
     ("hard_sigmoid", "HardSigmoid"), ("hard_swish", "HardSwish"), ("thresholded_relu", "ThresholdedRelu"),
     ("softplus", "Softplus"), ("softmax", "Softmax"), ("log_softmax", "LogSoftmax"), ("gelu", "Gelu")],
)  # fmt: skip
def test_activations_have_onnx_defaults_and_take_large_values(device, name, reference):
    x = np.float32([-200, -2, -0.75, 0, 0.25, 1.5, 200])
    check(getattr(ops, name)(device.tensor(x)), onnx_reference(reference, [x]))


def test_a_constant_answer_compiles(device):
    check(device.compile(lambda x: x < 300)(device.tensor(np.uint8([1, 255]))), [True, True])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x & x.astype("u8"), r"bitwise_and: .*a \(int32\) and b \(uint64\) is float64"),
        (lambda x: x + 2**31, "add: b is 2147483648, which int32 cannot hold"),
        (lambda x: x**-1, "power: b is -1"),
        (lambda x: x + x[:2], r"add: the shapes of a \(3,\) and b \(2,\)"),
        (lambda x: (x > 1) - (x > 2), "subtract: .* is bool"),
        (lambda x: -(x > 1), "negative: x is bool"),
        (lambda x: ~x.astype("f4"), "bitwise_not: x is float32"),
        (lambda x: x.astype(dx.int4), "cast: dtype is int4"),
        (lambda x: ops.identity(x, scale_bias=(2, 0)), "identity: x is int32, but scale_bias"),
        (lambda x: x.__itruediv__(2), "divide: out is int32, but the result is float32"),
        (lambda x: ops.threshold(x, 2**24 + 1), "threshold: min is 16777217"),
        (lambda x: ops.softplus(x.astype("f4"), steepness=0.5), "softplus: steepness is 0.5"),
        (lambda x: ops.softmax(x.astype("f4"), 1), "softmax: axes"),
    ],
)
def test_refusals(device, call, message):
    with pytest.raises((dx.ArgumentError, dx.ArgumentTypeError), match=message):
        call(device.tensor(np.int32([1, 2, 3])))
