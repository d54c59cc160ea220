"""float32 stands in for NumPy's float64 where no tensor is float64, and comparisons stay exact."""

import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pydxml as dx
from pydxml import ops
from pydxml.compute.eager._arguments import substitute
from pydxml.selftest._case import on
from pydxml.selftest._cases import CASES
from tests.operators.tracing import descriptions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on division by zero

TENSORS = {
    "x": np.float32([0.3, -2, 7]),
    "h": np.float16([0.3, -2, 7]),
    "i": np.int32([0, 5, 9]),
    "n": np.int64([4, 2**40 + 1, 9]),
    "u": np.uint64([1, 2**63, 3]),
    "p": np.uint8([0, 7, 255]),
    "m": np.array([True, False, True]),
}
ARRAY = np.array([0.1, 1.7, -3.3])
RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize(
    "source",
    [
        *("i / i", "p / 255", "p / 300", "1 / n", "m / m", "m * 1.0", "i + x", "n - u", "i // 0.5", "i % 2.5"),
        *("x / np.sqrt(4)", "h * np.float64(0.1)", "x * np.int64(3)", "x + [0.5, 1.5, 2]", "[1, 2, 3] - x"),
        *("x + a", "a * h", "x - a[::-1]", "x * a[1]", "i**0.5", "x ** np.float64(2)", "2.0**i", "x @ a", "i @ x"),
        *("xp.exp(i)", "xp.sqrt(n)", "xp.atan2(i, 2)", "xp.clip(i, 0.5, 6)", "xp.clip(x, a, np.float64(1))"),
        *("xp.maximum(x, a)", "xp.reciprocal(a)", "xp.abs(a) + x", "xp.floor(a)"),
    ],
)
def test_float32_stands_in(device, source):
    function = eval(f"lambda xp, a, {', '.join(TENSORS)}: {source}")
    expected, tensors = function(np, ARRAY, *TENSORS.values()), [*map(device.tensor, TENSORS.values())]
    result = function(ops, ARRAY, *tensors).numpy()
    assert (result.dtype, expected.dtype) == ("f4", "f8")
    assert_allclose(result, expected, rtol=1e-5)
    compiled = device.compile(lambda *arguments: function(ops, *arguments), mode="replay")
    assert_array_equal(compiled(ARRAY, *tensors).numpy(), result, strict=True)


def test_functions_of_integers_that_numpy_spells_otherwise(device):
    p, i = TENSORS["p"], TENSORS["i"]
    for result, expected in [
        (ops.reduce(device.tensor(p), "average"), p.mean()),
        (ops.reduce(device.tensor(p), "l2"), np.linalg.norm(p)),
        (ops.reciprocal(device.tensor(i)), 1 / i),
        (ops.softmax(device.tensor(i)), np.exp(i) / np.exp(i).sum()),
        (ops.convolution(device.tensor([[i]], "f4"), ARRAY[None, None]), [[[i @ ARRAY]]]),
    ]:
        assert result.dtype == "f4"
        assert_allclose(result.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("source", ["i / n", "i * n", "x / np.float64(n)", "x ** np.float64(n)", "ops.clip(i, n)"])
def test_changing_numbers(device, source):
    function, tensors = eval(f"lambda x, i, n: {source}"), [device.tensor(TENSORS[name]) for name in "xi"]
    for number in (0.7, 1.1, 2.0, 0.1):
        fixed = device.compile(function)(*tensors, number)
        assert_array_equal(function(*tensors, number).numpy(), fixed.numpy(), strict=True)


@pytest.mark.parametrize("name", ["x", "h"])
def test_in_place(device, name):
    def change(x):
        x /= np.float64(2)
        x += ARRAY
        return x

    for function in (change, device.compile(change)):
        function(x := device.tensor(TENSORS[name]))
        assert_allclose(x.numpy(), change(TENSORS[name].copy()), rtol=2e-3, strict=True)


def test_what_only_moves_elements_keeps_float64(device):
    x, m = device.tensor(TENSORS["x"]), device.tensor(TENSORS["m"])
    assert_array_equal(ops.where(m, ARRAY, x).numpy(), np.where(TENSORS["m"], ARRAY, TENSORS["x"]), strict=True)
    joined = device.compile(lambda x, a: ops.join([x, a]))(x, ARRAY)
    assert_array_equal(joined.numpy(), np.concatenate([TENSORS["x"], ARRAY]), strict=True)


@pytest.mark.parametrize("source", ["x + d", "d / 2", "ops.exp(d)", "-d", "x < d", "ops.clip(x, d)", "d @ x"])
def test_a_float64_tensor_is_refused_with_advice(device, source):
    function, x = eval(f"lambda x, d: {source}"), device.tensor(TENSORS["x"])
    for call in (function, device.compile(function)):
        call(x, ARRAY)  # the same call with an array must not let the tensor through
        with pytest.raises(dx.ArgumentTypeError, match=r'is float64, but .*astype\("float32"\)'):
            call(x, device.tensor(ARRAY))


def test_every_function_takes_float64_arrays_or_says_how_to_convert_them(device):
    refused = set()
    for call in (case.call() for case in CASES):
        for form in (np.asarray, device.tensor):
            args, kwargs = substitute(on(device, call), lambda x, form=form: form(x, "f8") if x.dtype == "f4" else x)
            try:
                descriptions(device, call.function, *args, **kwargs)
            except dx.ArgumentTypeError as error:
                assert 'astype("float32")' in str(error)
                refused |= {call.function.__name__} if form is np.asarray else set()
    assert refused == {"argmax", "hardmax", "isinf", "nonzero_coordinates", "top_k"}


@pytest.mark.parametrize("name", ["argmax", "argmin", "isinf", "hardmax", "nonzero_coordinates"])
def test_no_position_or_truth_comes_from_rounded_values(name):
    with pytest.raises(dx.ArgumentTypeError, match="x is float64"):
        getattr(ops, name)(np.array([1e-300, 1e300, 2e300]))


FLOATS = np.float32([np.nan, -np.inf, -(2**31), -0.1, -0.0, 0, 0.1, 2**24, 2**31, 2**60, 2**63, 3.4e38, np.inf])
DOUBLES = np.array([*FLOATS, 0.1, -0.1, 2**24 + 1, 2**53, 1e300, -1e300, 1e-300, -1e-300, -np.nan], "f8")
SIGNED = np.int64([-(2**63), -(2**31) - 1, -1, 0, 2**24 + 1, 2**53 + 1, 2**60 - 1, 2**60 + 1, 2**60 + 129, 2**63 - 1])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.int32([-(2**31), -(2**31) + 1, 0, 2**24, 2**24 + 1, 2**31 - 1]), FLOATS),
        (FLOATS, SIGNED),
        (SIGNED, SIGNED.view("u8")),
        (SIGNED.view("u8"), np.int8([-1, 0, 1])),
        (SIGNED.view("u8"), FLOATS),
        (FLOATS, DOUBLES),
        (DOUBLES, SIGNED),
    ],
)
def test_comparisons_are_exact(device, a, b):
    left, right = (each if each.dtype == "f8" else device.tensor(each) for each in (a[:, None], b))
    for holds in RELATIONS:
        assert_array_equal(holds(left, right).numpy(), holds(a[:, None], b), strict=True)


@pytest.mark.parametrize("x", [FLOATS, FLOATS.clip(-65504, 65504).astype("f2"), np.int32([-1, 0, 2**24, 2**24 + 1])])
def test_comparisons_with_float64_numbers_are_exact(device, x):
    tensor = device.tensor(x)
    for holds in RELATIONS:
        results = [each for number in DOUBLES for each in (holds(tensor, number), holds(number, tensor))]
        expected = [each for number in DOUBLES for each in (holds(x, number), holds(number, x))]
        assert_array_equal(ops.join(results).numpy(), np.concatenate(expected), strict=True)


def test_bfloat16_arrays(device):
    values = np.float32([[1.5, -np.inf], [np.nan, 65280]])
    array = values.astype(ml_dtypes.bfloat16)
    assert_array_equal(device.tensor(array.T).numpy(), values.T, strict=True)
    assert_array_equal(device.tensor(array, "f2").numpy(), values.astype("f2"), strict=True)
    x = device.tensor([1, 2], "f4")
    for add in (operator.add, device.compile(operator.add)):
        assert_array_equal(add(x, array).numpy(), x.numpy() + values, strict=True)
    assert (x * array[0, 0]).numpy().tolist() == [1.5, 3]
    with pytest.raises(dx.ArgumentError, match="reach 130560, but float16 ends at 65504"):
        device.tensor(array + array, "f2")
