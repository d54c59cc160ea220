"""Reductions, running totals and top_k, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pydxml as dx
from pydxml import ops
from tests.operators.numbered import TYPES, arrays, axes_of, axis_of, numbered, same, strided

few = settings(max_examples=20)
COMBINING = {
    "average": lambda x: x.sum(1) / x.shape[1],
    "l1": lambda x: abs(x).sum(1),
    "l2": lambda x: np.linalg.norm(x, axis=1),
    "log_sum": lambda x: np.log(x.sum(1)),
    "log_sum_exp": lambda x: np.logaddexp.reduce(x, 1),
    "multiply": lambda x: x.prod(1),
    "sum": lambda x: x.sum(1),
    "sum_square": lambda x: (x * x).sum(1),
}


@pytest.mark.parametrize("function", COMBINING)
@pytest.mark.parametrize("length", [4, 0])
def test_combining_functions(device, function, length):
    x = numbered(3, length) * 2 - 9  # large enough to overflow a naive exp
    with np.errstate(all="ignore"):
        expected = COMBINING[function](x)
    assert_allclose(ops.reduce(device.tensor(x), function, 1).numpy(), expected, rtol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", [each for each in TYPES if each != "f8"])
def test_every_type(device, dtype):
    x = numbered(2, 9, dtype=dtype)
    x[1] = x[1] if dtype[0] in "?u" else -x[1]
    tensor = device.tensor(x)
    same(ops.reduce(tensor, "sum", 1), x.sum(1))
    same(ops.reduce(tensor, "max", 1), x.max(1))
    same(ops.reduce(tensor, "argmin", 1), x.argmin(1))
    same(ops.argmax(tensor, 1), x.argmax(1))
    same(ops.cumulative_summation(tensor, 1), x.cumsum(1))
    same(ops.top_k(tensor, 3)[0], np.sort(x)[:, :-4:-1])


def test_integer_products_do_not_overflow_their_own_type(device):
    x = np.int8([100, -100, 100, 100, 100, 3])
    same(ops.reduce(device.tensor(x), "multiply"), x.prod())


def test_a_long_integer_product(device):
    x = np.arange(1, 17, dtype="i4")
    same(ops.reduce(device.tensor(x), "multiply"), x.prod(dtype="i8"))


def test_running_integer_products_do_not_overflow_their_own_type(device):
    x = np.int8([100, -100, 100, 100, 100, 3])
    same(ops.cumulative_product(device.tensor(x), 0), x.cumprod())


@few
@given(arrays(), st.booleans(), st.data())
def test_sum(device, x, keepdims, data):
    axes = data.draw(axes_of(x))
    same(ops.reduce(strided(device, data, x), "sum", axes, keepdims=keepdims), x.sum(axes, keepdims=keepdims))


@few
@given(arrays(1), st.data())
def test_along_one_axis(device, x, data):
    axis, tensor = data.draw(axis_of(x)), strided(device, data, x)
    k = min(2, x.shape[axis])
    order = np.argsort(-x, axis, kind="stable").take(range(k), axis)
    values, indices = ops.top_k(tensor, k, axis)
    same(indices, order)
    same(values, np.take_along_axis(x, order, axis))
    same(ops.cumulative_summation(tensor, axis), x.cumsum(axis))
    if k:
        same(ops.argmax(tensor, axis), x.argmax(axis))


@pytest.mark.parametrize("axes", [(), (0, 3, 7), None])
def test_rank_8(device, axes):
    x = numbered(2, 1, 2, 3, 1, 2, 2, 2)
    same(ops.reduce(device.tensor(x), "min", axes), x.min(axes))


def test_long_axes(device):
    x = np.random.default_rng(0).permutation(70_000).astype("f4")
    tensor = device.tensor(x)
    same(ops.argmax(tensor), x.argmax())
    same(ops.top_k(tensor, 5)[1], np.argsort(-x)[:5])
    same(ops.cumulative_summation(device.tensor(x % 3), 0), (x % 3).cumsum())
    assert ops.reduce(tensor, "average").item() == pytest.approx(x.mean())


def test_extremes_of_infinities(device):
    x = np.float32([[-np.inf] * 3, [np.inf] * 3])
    same(ops.reduce(device.tensor(x), "max", 1), x.max(1))
    same(ops.reduce(device.tensor(x), "min", 1), x.min(1))
    same(ops.argmax(device.tensor(x), 1), x.argmax(1))
    same(ops.reduce(device.tensor(x), "log_sum_exp", 1), x[:, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ops.reduce(x[:0], "max", 0),
            r"reduce: x has shape \(0, 3\), but there must be an element to choose",
        ),
        (lambda x: ops.reduce(x.astype("f8"), "average"), "reduce: x is float64, but .*astype"),
        (lambda x: ops.reduce(x, "sum", (0, -2)), "reduce: .* each axis may be named only once"),
        (lambda x: ops.reduce(x, "sum", keepdims="no"), "reduce: keepdims must be True or False"),
        (lambda x: ops.top_k(x, 4), "top_k: k is 4, but it must be from 0 to the 3 elements of axis 1"),
        (lambda x: ops.argmax(x, axis_direction="up"), "argmax: axis_direction is 'up'"),
    ],
)
def test_mistakes_are_named(device, call, message):
    with pytest.raises(dx.Error, match=message):
        call(device.tensor(numbered(2, 3)))
