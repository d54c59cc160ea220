"""NumPy's own functions on tensors: ufuncs run on the device, and the others download."""

import numpy as np
import pytest

import pydxml as dx
from pydxml.compute.api._numpy import _UFUNCS
from tests.arrays.comparing import assert_agrees, numbered

# Around 0, 1 and the ends of the range, where DirectML's own functions lose digits, overflow or mistake NaN.
SIZES = [0, 1e-30, 1e-7, 1e-3, 0.2, 0.3, 0.45, 0.9, 1, 1.001, 2, 3, 8, 88.9, 1000, 123456.7, 1e20, 3e38, np.inf]
SPECIAL = np.float32([*SIZES, *np.negative(SIZES), np.nan])


@pytest.mark.parametrize("ufunc", [each for each in _UFUNCS if each is not np.matmul], ids=lambda each: each.__name__)
def test_each_ufunc_over_the_whole_range(device, ufunc):
    takes_floats = any(each.startswith("f") for each in ufunc.types)
    values = SPECIAL if takes_floats else np.int32([0, 1, 2, 5, 31])
    operands = [values] if ufunc.nin == 1 else [values[:, None], values]
    with np.errstate(all="ignore"):
        expected = ufunc(*operands)
    if ufunc is np.floor_divide:  # the standard's answers for infinities are those of `/`
        with np.errstate(all="ignore"):
            expected = np.where(np.isinf(values[:, None]) | np.isinf(values), values[:, None] / values, expected)
    result = ufunc(*map(device.tensor, operands))
    assert_agrees(result, expected, rtol=1e-4, atol=2e-38)


def test_reductions_out_and_arrays_on_the_left(device):
    array = numbered(2, 3)
    x, total = device.tensor(array), np.ones((2, 3), "f4")
    assert_agrees(np.add.reduce(x), array.sum(0))
    assert_agrees(np.maximum.reduce(x, axis=None), array.max())
    assert_agrees(np.multiply.accumulate(x, 1), array.cumprod(1))
    assert_agrees(array.T @ x, array.T @ array)
    assert_agrees(np.float32(2) - x, 2 - array)
    assert np.negative(x, out=x) is x
    total += x
    np.testing.assert_array_equal(total, 1 - array, strict=True)


def test_ufuncs_compile(device):
    array = numbered(2, 3)
    function = device.compile(lambda x: np.maximum(np.tanh(x), 0) / np.sqrt(np.shape(x)[0]))
    assert_agrees(function(device.tensor(array)), np.maximum(np.tanh(array), 0) / np.sqrt(2), rtol=1e-5)


@pytest.mark.parametrize("call", [np.cbrt, lambda x: np.add.at(x, [0], 1), lambda x: np.exp(x, where=[True, False])])
def test_a_ufunc_that_cannot_run_there_says_so(device, call):
    with pytest.raises(TypeError, match=r"does not run on a device; give it tensor.numpy\(\)") as refusal:
        call(device.tensor([1, 2], "f4"))
    assert isinstance(refusal.value, dx.Error)


@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"np.{name}(x)"
            for name in ("sum", "mean", "std", "max", "argmax", "any", "median", "sort", "cumsum", "round")
        ),
        *("np.clip(x, 0, 1)", "np.squeeze(x)", "np.take(x, [1])", "np.stack([x, x])", "np.where(x > 0, x, 0)"),
        *("np.allclose(x, x)", "np.linalg.norm(x)", "np.dot(x, x.T)", "np.reshape(x, 6)", "np.zeros_like(x)"),
    ],
)
def test_other_functions_return_numpys_own_result(device, expression):
    array = numbered(2, 3)
    result, expected = (eval(expression, {"np": np, "x": x}) for x in (device.tensor(array), array))
    assert type(result) is type(expected)
    np.testing.assert_array_equal(result, expected, strict=True)


def test_a_function_that_writes_its_argument_reaches_the_tensor(device):
    x, total = device.tensor(np.zeros((2, 2), "f4")), device.tensor(np.zeros(2, "f4"))
    np.fill_diagonal(x, 3)
    np.sum(x, axis=0, out=total)
    assert (x.tolist(), total.tolist()) == ([[3, 0], [0, 3]], [3, 3])
