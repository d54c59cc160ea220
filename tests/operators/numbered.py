"""Inputs for operators that move elements: each element is recognisable, and in memory they may lie in any order."""

import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def numbered(*shape, dtype="f4"):
    numbers = (np.arange(math.prod(shape)).reshape(shape) * 7 + 3) % 101
    if dtype in ("i8", "u8", "f8"):
        numbers = numbers * (2**40 + 1)  # both halves of the element matter
    return np.asarray(numbers % 2 if dtype == "?" else numbers).astype(dtype)


def arrays(min_dims=0, max_dims=5):
    sides = st.sampled_from([2, 3, 1, 4, 2, 3, 1, 0])
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(lambda shape: numbered(*shape))


def axis_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


def axes_of(x):
    return st.none() | hnp.valid_tuple_axes(x.ndim)


def strided(device, data, array):
    """A tensor of these values that is transposed in memory, and may start inside its buffer."""
    order = data.draw(st.permutations(range(array.ndim)))
    stored = array.transpose(order)
    tensor = device.tensor(np.stack([stored * 0, stored]))[1] if data.draw(st.booleans()) else device.tensor(stored)
    return tensor.transpose(np.argsort(order).tolist())


def same(tensor, array):
    assert_array_equal(tensor.numpy(), np.asarray(array), strict=True)
