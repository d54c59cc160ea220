"""Masks and arrays of integers as indices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pydxml as dx
from tests.arrays.comparing import assert_agrees, numbered

SHAPE = (3, 4, 2)


@st.composite
def indices(draw):
    together, items, axis = draw(st.sampled_from([(2,), (3, 1), (0,)])), [], 0
    while axis < len(SHAPE) and (not items or draw(st.integers(0, 4))):
        size, kind = SHAPE[axis], draw(st.sampled_from(["array", "array", "mask", "slice", "integer", "other"]))
        position, width = st.integers(-size, size - 1), draw(st.integers(1, 2)) if kind == "mask" else kind != "other"
        choices = {
            "array": arrays.arrays(st.sampled_from(["i8", "i1"]), together, elements=position),
            "mask": arrays.arrays(bool, SHAPE[axis : axis + width]),
            "slice": st.slices(size),
            "integer": position,
            "other": st.sampled_from([None, None, True, False, ...]),
        }
        items.append(draw(choices[kind]))
        axis += width
    return tuple(items)


@settings(max_examples=150)
@given(index=indices(), uploaded=st.booleans(), one_value=st.booleans())
def test_reading_and_assigning_are_numpys(device, index, uploaded, one_value):
    array = numbered(*SHAPE)
    x = device.tensor(array)
    ours = tuple(device.tensor(each) if uploaded and isinstance(each, np.ndarray) else each for each in index)
    try:
        expected = array[index]
    except IndexError:
        with pytest.raises(IndexError):
            x[ours]
        return
    assert_agrees(x[ours], expected)
    x[ours] = array[index] = 100 if one_value else 100 + numbered(*expected.shape)
    assert_agrees(x, array)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "int64"])
def test_every_width_of_type(device, dtype):
    array = numbered(5, 3).astype("i8").astype(dtype)
    x = device.tensor(array)
    x[[4, 0, 4], 1:] = array[[4, 0, 4], 1:] = array[[1, 2, 3], :2]
    assert_agrees(x, array)
    assert_agrees(x[x != 0], array[array != 0])


def test_an_augmented_assignment_counts_a_repeated_index_once(device):
    x = device.tensor([1, 2, 3], "f4")
    x[[0, 0, 2]] += 10
    x[x > 12] *= -1
    assert x.tolist() == [11, 2, -13]


def test_assigning_from_the_tensor_itself_reads_it_first(device):
    x = device.tensor([1, 2, 3, 4], "f4")
    x[[1, 2, 3, 0]] = x
    assert x.tolist() == [4, 1, 2, 3]


@pytest.mark.parametrize("upload", [False, True])
@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([0, 3], "index 3 is outside an axis of size 3"),
        ([-4], "index -4 is outside an axis of size 3"),
        ([2**40], "is outside an axis of size 3"),
        ([True, False], r"a mask has shape \(2,\), but the axes that it covers have \(3,\)"),
    ],
)
def test_a_bad_index_is_refused_and_changes_nothing(device, index, message, upload):
    x, index = device.tensor([1, 2, 3], "f4"), device.tensor(index) if upload else index
    with pytest.raises(IndexError, match=message) as refusal:
        x[index]
    assert isinstance(refusal.value, dx.Error)
    with pytest.raises(IndexError, match=message):
        x[index] = 0
        device.synchronize()
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("mode", ["replay", "graph", "fused"])
def test_compiled_indices_may_change_and_reach_no_other_memory(device, mode):
    def step(x, at):
        picked = x[at]
        x[at] = -picked
        x[x == 2] = 0
        return picked

    step, whole = device.compile(step, mode=mode), device.tensor([9, 9, 9, 9, 1, 2, 3, 9], "f4")
    assert step(whole[4:7], device.tensor([2, 2])).tolist() == [3, 3]
    with pytest.raises(dx.BadIndexError, match="index 3 is outside an axis of size 3"):
        step(whole[4:7], device.tensor([3, -3])).numpy()
    assert whole.tolist() == [9, 9, 9, 9, 1, 0, -3, 9]


def test_a_compiled_function_cannot_read_through_a_mask_that_it_computes(device):
    with pytest.raises(dx.Error, match=r"shape depends on values.*where"):
        device.compile(lambda x: x[x > 0])(device.tensor([1, -1], "f4"))
