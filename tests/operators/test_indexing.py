"""Gathering and scattering, against NumPy's indexing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import pydxml as dx
from pydxml import ops
from tests.operators.numbered import TYPES, arrays, axis_of, numbered, same, strided

few = settings(max_examples=20)


def indices_into(size, shape):
    return hnp.arrays("i8", shape, elements=st.integers(-size, size - 1), fill=st.nothing())


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(device, dtype):
    x = numbered(5, 3, dtype=dtype)
    tensor, scattered = device.tensor(x), x.copy()
    scattered[[4, 1]] = x[:2]
    same(ops.gather(tensor, [4, -5, 2]), x[[4, -5, 2]])
    same(ops.scatter_nd(tensor, [[4], [1]], x[:2]), scattered)
    same(ops.one_hot(device.tensor([2, 0]), 3, dtype=dtype), np.eye(3, dtype=dtype)[[2, 0]])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_every_index_type(device, dtype):
    x, indices = numbered(5), np.array([3, 0, -1 if dtype[0] == "i" else 4], dtype)
    same(ops.gather(device.tensor(x), indices), x[indices])


@few
@given(arrays(1), hnp.array_shapes(min_dims=0, max_dims=2, max_side=3), st.data())
def test_gather(device, x, shape, data):
    axis = data.draw(axis_of(x))
    indices = data.draw(indices_into(x.shape[axis], shape)) if x.shape[axis] else np.empty(0, "i8")
    same(ops.gather(strided(device, data, x), strided(device, data, indices), axis), x.take(indices, axis))


@few
@given(arrays(1), st.data())
def test_elements(device, x, data):
    axis = data.draw(axis_of(x))
    indices = np.argsort(-x, axis).take(range(x.shape[axis])[::2], axis)
    tensor, where, scattered = strided(device, data, x), strided(device, data, indices), x.copy()
    found = np.take_along_axis(x, indices, axis)
    np.put_along_axis(scattered, indices, -found, axis)
    same(ops.gather_elements(tensor, where, axis), found)
    same(ops.scatter_elements(tensor, where, strided(device, data, -found), axis), scattered)


@few
@given(arrays(1), st.data())
def test_coordinates(device, x, data):
    length = data.draw(st.integers(1, x.ndim))
    coordinates = np.argwhere(np.ones(x.shape[:length]))[::-2]
    if len(coordinates) and data.draw(st.booleans()):
        coordinates = coordinates[0]
    index, scattered = tuple(coordinates.T), x.copy()
    scattered[index] = -x[index]
    tensor, where = strided(device, data, x), strided(device, data, coordinates)
    same(ops.gather_nd(tensor, where), x[index])
    same(ops.scatter_nd(tensor, where, strided(device, data, np.asarray(-x[index]))), scattered)


def test_indices_and_updates_broadcast(device):
    x = numbered(2, 3)
    same(ops.gather_elements(device.tensor(x), [[2, 0]], 1), x[:, [2, 0]])
    same(ops.scatter_elements(device.tensor(x), [[1]], 9, 1), np.where([0, 1, 0], 9, x))


def test_python_indices_may_be_one_or_none(device):
    x = numbered(2, 3)
    same(ops.gather(device.tensor(x), -1, 1), x[:, -1])
    same(ops.gather(device.tensor(x), []), x[[]])
    same(ops.one_hot(device.tensor(1), 3), np.float32([0, 1, 0]))


@pytest.mark.parametrize("dtype", ["i1", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, at: ops.gather(x, at, out=x[:2].copy()),
        lambda x, at: ops.gather_elements(x, at),
        lambda x, at: ops.gather_nd(x, at[:, None]),
        lambda x, at: ops.scatter_elements(x, at, 9, out=x),
        lambda x, at: ops.scatter_nd(x, at[:, None], 9, out=x),
        lambda x, at: ops.max_unpooling(x[None, None, :2], at[None, None], (1, 1, 4)),
        lambda x, at: ops.roi_align(x.reshape(4, 1, 1, 1), np.ones((2, 4), "f4"), at, 1),
        lambda x, at: ops.rotary_embedding(x[None, :2], x[:, None], x[:, None], offset=at[1]),
        lambda x, at: x[at[1]],
        lambda x, at: x.__setitem__(at[1], 9),
        lambda x, at: x.__setitem__(at, [8, 9]),
        lambda x, at: x[:, None].__setitem__((at, 0 * at), 9),
    ],
)
def test_an_index_out_of_range_raises_at_the_next_wait_and_writes_nothing(either, call, dtype):
    x = either.tensor([1, 2, 3, 4], "f4")
    for index in (4, -5, 2**32 + 1, -(2**32)):
        if np.iinfo(dtype).min <= index <= np.iinfo(dtype).max:
            call(x, either.tensor([1, index], dtype))
            with pytest.raises(dx.BadIndexError, match=f"index {index} is outside an axis of size 4"):
                either.synchronize()
    assert x.tolist() == [1, 2, 3, 4]
    call(x, either.tensor([1, 3], dtype))
    either.synchronize()


def test_one_hot_marks_nothing_for_an_index_beyond_32_bits(device):
    assert ops.one_hot(device.tensor([2**32 + 1, -1]), 2).tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    "x",
    [
        np.float32(2),
        np.empty((0, 3), "f4"),
        np.float32([-0.0, np.nan, 1]),
        np.int64([[0, 2**32]]),
        np.eye(3, dtype="?"),
        numbered(2, 1, 2, 1, 2) % 2,
    ],
    ids=["0-d", "empty", "special", "64-bit", "bool", "5-d"],
)
def test_nonzero_coordinates(device, x):
    count, coordinates = ops.nonzero_coordinates(device.tensor(x))
    same(coordinates[: int(count)], np.argwhere(x).astype("i8"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.gather(x, [0, 2]), "gather: indices holds 2, but it must be from -2 to 1"),
        (lambda x: ops.gather(x, [0.5]), "gather: indices is float64"),
        (lambda x: ops.gather(x, np.array([True, False])), "gather: indices is bool"),
        (lambda x: ops.gather(x[:0], np.int64([0])), "gather: .* must be empty, as the axis of x is"),
        (lambda x: ops.gather_elements(x, [0]), "gather_elements: .* must have the rank of x"),
        (lambda x: ops.gather_nd(x, [[1, 2], [1, 3]]), "gather_nd: indices holds 3, but it must be from -3 to 2"),
        (lambda x: ops.gather_nd(x, [0, 0, 0]), "gather_nd: .* must hold 1 to 2 coordinates"),
        (lambda x: ops.scatter_nd(x, [[0]], [1, 2]), r"scatter_nd: updates has shape \(2,\), .* to \(1, 3\)"),
    ],
)
def test_mistakes_are_named(device, call, message):
    with pytest.raises(dx.Error, match=message):
        call(device.tensor(numbered(2, 3)))
