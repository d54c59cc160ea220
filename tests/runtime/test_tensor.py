"""Views, indexing and assignment follow NumPy."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import ops

SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
TYPES = st.sampled_from(["u1", "f2", "f4", "i8", "f8"])


def numbered(shape, dtype="f4"):
    return (np.arange(np.prod(shape, dtype=int)) % 200).astype(dtype).reshape(shape)


@given(st.data(), SHAPES, TYPES)
def test_indexing(device, data, shape, dtype):
    array, index = numbered(shape, dtype), data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    view = device.tensor(array)[index]
    assert_array_equal(view.numpy(), array[index], strict=True)
    assert_array_equal(view.copy().numpy(), array[index], strict=True)


@given(st.data(), SHAPES, TYPES)
def test_assignment_changes_those_elements_alone(device, data, shape, dtype):
    array, index = numbered(shape, dtype), data.draw(hnp.basic_indices(shape))
    tensor = device.tensor(array)
    value = data.draw(st.sampled_from([222, 255 - numbered(np.shape(array[index]), dtype)]))
    array[index] = tensor[index] = value
    assert_array_equal(tensor.numpy(), array)


@given(
    st.data(), st.permutations(range(4)), st.sampled_from([(24,), (6, 4), (2, 12), (3, 2, 4), (1, 4, -1), (2, 3, 2, 2)])
)
def test_reshape_is_a_view_exactly_where_numpys_is(device, data, order, shape):
    array, step = numbered((2, 3, 2, 4)), data.draw(st.sampled_from([slice(2), slice(0, 4, 2)]))
    tensor = device.tensor(array)
    expected, result = (each[..., step].transpose(order).reshape(shape) for each in (array, tensor))
    assert_array_equal(result.numpy(), expected)
    assert (result._storage is tensor._storage) == np.shares_memory(expected, array)


@pytest.mark.parametrize("axes", [(), (None,), (1, 2, 0), ((-1, 0, 1),)])
def test_transpose_takes_axes_as_numpy_does(device, axes):
    array = numbered((2, 3, 4))
    assert_array_equal(device.tensor(array).transpose(*axes).numpy(), array.transpose(*axes))


def test_views_share_memory(device):
    x = device.tensor(numbered((2, 3)))
    column, wide = x.T[1], x.broadcast_to((2, 2, 3))
    x += 10
    assert (column.strides, wide.strides) == ((3,), (0, 3, 1))
    assert column.numpy().tolist() == [11, 14]
    assert wide.numpy()[1, 1].tolist() == [13, 14, 15]


def test_as_strided(device):
    x = device.tensor(numbered(6))
    assert ops.add(x.as_strided((3, 3), (1, 1), 1), 0).numpy().tolist() == [[1, 2, 3], [2, 3, 4], [3, 4, 5]]


def test_overlapping_assignment_reads_before_it_writes(device):
    x = device.tensor(numbered(40))
    ops.add(x[:-4], x[4:], out=x[4:])
    assert_array_equal(x.numpy()[4:], numbered(40)[:-4] + numbered(40)[4:])
    square = device.tensor(numbered((4, 4)))
    square += square.T
    assert_array_equal(square.numpy(), numbered((4, 4)) + numbered((4, 4)).T)


def test_out_is_written_in_place_where_directml_allows_it():
    with dx.Device() as device:
        x = device.tensor(numbered(1 << 16))
        assert ops.add(x, x, out=x) is x
        assert device.memory_use() == (x.nbytes, 0)
        assert_array_equal(x.numpy(), numbered(1 << 16) * 2)


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow matmul eq ne lt le gt ge".split())  # noqa: SIM905
def test_python_operators(device, name):
    function, a, b = getattr(operator, name), numbered((2, 2)) + 1, np.float32([[2, 2], [1, 3]])
    for result in (function(device.tensor(a), b), function(a, device.tensor(b))):
        assert result.dtype == function(a, b).dtype
        np.testing.assert_allclose(result.numpy(), function(a, b), rtol=1e-5)


@pytest.mark.parametrize("name", ["and_", "or_", "xor", "lshift", "rshift"])
def test_bit_operators(device, name):
    function, a = getattr(operator, name), numbered(9, "u4")
    assert_array_equal(function(device.tensor(a), 3).numpy(), function(a, 3), strict=True)


def test_scalars_adapt_to_the_tensor(device):
    x = device.tensor([1, -2], "f4")
    assert_array_equal((1 - x).numpy(), np.float32([0, 3]), strict=True)
    assert_array_equal((np.float32(2) * -abs(x)).numpy(), np.float32([-2, -4]), strict=True)
    assert (~(x > 0)).numpy().tolist() == [False, True]
    assert np.signbit((x * -0.0).numpy()).tolist() != np.signbit((x * 0.0).numpy()).tolist()


def test_python_protocols(device):
    x = device.tensor([[1.5, 2], [3, 4]], "f4")
    assert (len(x), float(x[0, 0]), int(x[1, 1]), bool(x[0, 0] > 2)) == (2, 1.5, 4, False)
    assert [row.numpy().tolist() for row in x] == [[1.5, 2], [3, 4]]
    assert x not in [None, "x"]


def test_to_another_device(device):
    x = device.tensor(numbered((2, 3))).T
    with dx.Device() as other:
        moved = x.to(other)
        assert (x.to(device) is x, moved.device is other) == (True, True)
        assert_array_equal(moved.numpy(), x.numpy())
        with pytest.raises(dx.ArgumentError, match=r"add: the tensors are on two devices.*to\(device\)"):
            x + moved


@pytest.mark.parametrize(("dtype", "values"), [(dx.int4, [-8, -1, 0, 7, 3]), ("uint4", [15, 0, 8, 1, 9])])
def test_four_bit_tensors_are_packed(device, dtype, values):
    x = device.tensor(values, dtype)
    assert (x.nbytes, x.numpy().tolist(), x[1::2].numpy().tolist()) == (3, values, values[1::2])
    with pytest.raises(dx.ArgumentError, match="holds"):
        device.tensor([16], dtype)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: x.reshape(4, -1), r"cannot reshape \(2, 3\), which has 6 elements, to \(4, -1\)"),
        (lambda x: x.transpose(0), "must name all 2 axes"),
        (lambda x: x.broadcast_to((3, 3)), r"does not broadcast to \(3, 3\)"),
        (lambda x: x[2], "index 2 is outside an axis of size 2"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: x[[0.5]], "a mask or an array of integers"),
        (lambda x: x[::0], "step cannot be zero"),
        (lambda x: x.as_strided(4, 2), "reaches 7 elements, of only 6"),
        (lambda x: x.as_strided(2, -1), "reaches 1 elements before"),
        (lambda x: x.as_strided(1, 2**32), "of less than 2"),
        (bool, "not one value"),
        (lambda x: x.to("f2"), "takes a Device"),
        (lambda x: ops.add(x, x, out=x.T), r"add: out has shape \(3, 2\), but the result has \(2, 3\)"),
        (lambda x: ops.add(x, x, out=x > 0), "add: out is bool, but the result is float32"),
        (lambda x: ops.add(x, x, out=x[0].broadcast_to((2, 3))), "share memory"),
        (lambda x: ops.add(x, x, out=np.zeros((2, 3), "f4")), "out must be a Tensor, not ndarray"),
        (lambda x: x[0, :1].broadcast_to((1 << 16, 1)) + x[0, :1].broadcast_to(1 << 16), "limit is 4294967295"),
    ],
)
def test_mistakes_are_named(device, use, message):
    with pytest.raises(dx.Error, match=message):
        use(device.tensor(numbered((2, 3))))
