"""Arrays go to the device and come back the same."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml.runtime._batch import STAGING_BYTES

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
BASE = np.arange(24, dtype="f4").reshape(2, 3, 4)


@given(hnp.arrays(st.sampled_from(TYPES), hnp.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)))
def test_round_trip(device, array):
    assert_array_equal(device.tensor(array).numpy(), array, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        BASE.T,
        BASE[::-1, :, ::-2],
        np.broadcast_to(BASE[0, 0], (5, 4)),
        BASE.astype(">f4"),
        BASE.astype(">i2").T,
        np.frombuffer(b"\0" + BASE.tobytes(), "f4", offset=1),
        np.array(7, ">i8"),
        np.array([(1, 2.5), (3, 4.5)], "u1,f4")["f1"],
    ],
    ids=["transposed", "reversed", "read-only", "big-endian", "both", "unaligned", "0-d", "field"],
)
def test_any_array_is_taken_as_it_is(device, array):
    tensor = device.tensor(array)
    assert tensor.dtype == array.dtype.newbyteorder("=")
    assert_array_equal(np.asarray(tensor), array)


@pytest.mark.parametrize("transposed", [False, True])
def test_more_than_all_the_staging_memory(device, transposed):
    array = np.arange(3 * (STAGING_BYTES - 5), dtype="u4").reshape(3, -1)
    array = array.T if transposed else array
    assert_array_equal(device.tensor(array).numpy(), array)


def test_a_dispatch_may_need_more_descriptors_than_a_batch_has(monkeypatch):
    for module in ("_batch", "_queue"):
        monkeypatch.setattr(f"pydxml.runtime.{module}.DESCRIPTORS", 1)
    with dx.Device() as device:
        x = device.tensor(BASE)
        for _ in range(20):
            x = x + 1
        assert_array_equal(x.numpy(), BASE + 20)


def test_the_array_may_change_once_it_is_given(device):
    array = np.zeros(4, "i4")
    tensors = []
    for value in range(300):
        array[:] = value
        tensors.append(device.tensor(array))
    assert [tensor.numpy()[3] for tensor in tensors[::37]] == list(range(0, 300, 37))


def test_python_data_gets_numpys_type_or_the_one_named_but_floats_get_float32(device):
    assert {device.tensor(each).dtype for each in (1.5, [1.5], [], [(1, 2.5)])} == {np.dtype("f4")}
    assert {device.tensor(each).dtype for each in (np.float64(1), np.ones(2), [np.ones(2)])} == {np.dtype("f8")}
    assert device.tensor([1]).dtype == "int64"
    assert_array_equal(device.tensor([[1, 2]], "f2").numpy(), np.float16([[1, 2]]), strict=True)


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        (np.zeros(2, "c8"), None, "no type complex64"),
        (np.ones(2, "c8"), "f4", "no type complex64"),
        (["1"], "f4", "no type <U1"),
        (None, None, "no type object"),
        ([[1], [2, 3]], None, "inhomogeneous"),
        ([300], "u1", "300 out of bounds"),
        ([1], "float128x", "no type float128x"),
        (np.ma.masked_equal([1, 2], 2), None, "mask"),
        (np.broadcast_to(np.uint8(1), (1 << 16, 1 << 16)), None, "limit is 4294967295"),
    ],
)
def test_what_is_no_tensor_is_refused(device, data, dtype, message):
    with pytest.raises((dx.ArgumentError, dx.ArgumentTypeError), match=message):
        device.tensor(data, dtype)
