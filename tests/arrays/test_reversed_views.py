"""A slice with a negative step is a view."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
import pydxml.array_api as xp
from pydxml import ops
from tests.arrays.comparing import numbered

VIEWS = [
    "x[::-1]",
    "x[:, ::-2]",
    "x[2:0:-1, ::-1].T",
    "x[::-1][1]",
    "x[::-1][-1, ::-1]",
    "xp.flip(x)[::-1]",
    "xp.flip(x).reshape(-1)[3:]",
]


@pytest.mark.parametrize("dtype", ["i1", "f4", "i8"])
@pytest.mark.parametrize("view", VIEWS)
def test_writes_go_both_ways(either, view, dtype):
    array = numbered(4, 5).astype(dtype)
    x = either.tensor(array)
    pairs = [(each, eval(view, {"x": each, "xp": namespace})) for each, namespace in ((x, xp), (array, np))]
    for whole, part in pairs:
        part += 1
        whole *= 2
        part[0] = part[-1]
        part[...] = part[::-1]
    assert_array_equal(x, array)
    assert_array_equal(pairs[0][1], pairs[1][1])
    assert_array_equal(np.multiply(pairs[0][1].strides, array.itemsize), pairs[1][1].strides)


@pytest.mark.parametrize(
    "source",
    [
        "x @ x.T",
        "x.sum(0)",
        "xp.concat([x, x])",
        "xp.sort(x)",
        "xp.linalg.diagonal(x, offset=1)",
        "xp.einsum('ii', x[:, :4])",
        "x[[0, 2]]",
    ],
)
def test_functions_take_one(either, source):
    array = numbered(4, 5)
    got, wanted = (
        eval(source, {"x": x[::-1, ::-1], "xp": names}) for x, names in ((either.tensor(array), xp), (array, np))
    )
    assert_array_equal(got, wanted)


def test_of_four_bits(device):
    values = np.arange(-7, 8)
    packed = device.tensor(values, dx.int4)[12:2:-1]
    for result in (packed, packed.copy(), ops.dequantize(packed, 1.0)):
        assert_array_equal(result.numpy(), values[12:2:-1])


def test_its_first_element_is_the_last_in_memory(device):
    assert device.tensor([1, 2, 3], "f4")[::-1].resource_offset == 8
