import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import pydxml as dx
from pydxml import ops
from pydxml.raw import directml

SQUARE = np.arange(1, 10, dtype="f4").reshape(3, 3)


def numbered(shape):
    return np.arange(np.prod(shape, dtype=int), dtype="f4").reshape(shape)


@pytest.mark.parametrize("function", ["sum", ops.ReduceFunction.SUM, directml.DML_REDUCE_FUNCTION_SUM])
def test_reduce(device, function):
    assert ops.reduce(device.tensor(SQUARE), function, axes=[1]).numpy().tolist() == [6, 15, 24]


@pytest.mark.parametrize("axes", [None, 0, -1, (2, 0), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reduce_axes(device, axes, keepdims):
    x = numbered((2, 3, 4))
    result = ops.reduce(device.tensor(x), "max", axes, keepdims=keepdims)
    assert_array_equal(result.numpy(), x.max(axes, keepdims=keepdims), strict=True)


@given(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=5))
def test_add_broadcasts(device, shapes):
    a, b = map(numbered, shapes.input_shapes)
    assert_array_equal(ops.add(device.tensor(a), b).numpy(), a + b, strict=True)


def test_gemm(device):
    a, b, c = numbered((2, 4, 3)), numbered((4, 5)), numbered((5,))
    result = ops.gemm(device.tensor(a), b, c, trans_a="transpose", alpha=2, beta=0.5)
    assert_allclose(result.numpy(), 2 * a.swapaxes(1, 2) @ b + 0.5 * c)


def test_a_long_chain_crosses_batches(device):
    x = device.tensor(np.zeros(5, "f4"))
    for _ in range(3000):
        x = ops.add(x, 1)
    assert x.numpy().tolist() == [3000] * 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.reduce(x, "total"), "reduce: function is 'total', but it must be one of 'argmax'"),
        (lambda x: ops.reduce(x, "sum", [2]), "reduce: axes is 2, but a tensor of rank 2 has axes -2 to 1"),
        (lambda x: ops.add(x, np.ones(2, "f4")), r"add: the shapes of a \(3, 3\) and b \(2,\) do not broadcast"),
        (lambda x: ops.gemm(x, SQUARE[:2]), r"gemm: a \(3, 3\) has 3 columns, so b \(2, 3\) must have as many rows"),
        (lambda x: ops.gemm(x, x, alpha="2"), "gemm: alpha must be a number, not '2'"),
    ],
)
def test_mistakes_are_named(device, call, message):
    with pytest.raises(dx.Error, match=message):
        call(device.tensor(SQUARE))
