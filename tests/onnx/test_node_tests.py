"""No node test of the ONNX project is silently wrong through Session, and none fails that onnxruntime passes."""

import random

import numpy as np
import pytest

from tests.onnx import node_tests
from tests.onnx.node_tests import ARRAYS, CRASHED, PASSED, PEER, TENSORS

SAMPLE = 100
UNUSUAL_VALUES = [
    *("test_identity_sequence", "test_sequence_insert_at_front", "test_loop13_seq", "test_identity_opt"),
    *("test_optional_has_element_empty_optional_input", "test_string_concat_utf8", "test_equal_string"),
    *("test_string_split_empty_tensor", "test_slice_start_out_of_bounds", "test_constant", "test_size"),
    *("test_cast_FLOAT_to_FLOAT8E5M2", "test_cast_BFLOAT16_to_FLOAT", "test_reduce_sum_empty_set", "test_asin"),
    "test_sequence_map_add_2_sequences",
]


def check(names):
    results = node_tests.run(names)
    print(node_tests.summary(results))
    assert node_tests.misses(results) == {}
    assert sum(outcomes[PEER] == PASSED for outcomes in results.values()) > len(names) * 3 / 4


@pytest.mark.usefixtures("provider")
def test_a_seeded_sample():
    check(sorted({*random.Random(0).sample(node_tests.all_cases(), SAMPLE), *UNUSUAL_VALUES}))


@pytest.mark.long
@pytest.mark.usefixtures("provider")
def test_all_of_them():
    check(node_tests.all_cases())


@pytest.mark.parametrize(
    "spoil",
    [lambda y: [y * 1.01], lambda y: [y.astype("f8")], lambda y: [y[None]], lambda y: [y, y], lambda y: [None]],
    ids=["values", "type", "shape", "count", "absent"],
)
def test_a_wrong_answer_is_seen(spoil):
    case = node_tests.Case("test_abs")
    assert case.outcome(lambda inputs: [np.abs(inputs["x"])]) == PASSED
    assert case.outcome(lambda inputs: spoil(np.abs(inputs["x"]))) != PASSED


@pytest.mark.parametrize(
    ("peer", "ours", "missed"),
    [
        (PASSED, PASSED, False),
        ("wrong", "wrong", True),
        (PASSED, "wrong", True),
        (PASSED, "refused", True),
        ("wrong", CRASHED, True),
        (CRASHED, CRASHED, True),
        ("wrong", "refused", False),
    ],
)
def test_what_counts_as_a_miss(peer, ours, missed):
    assert bool(node_tests.misses({"case": {PEER: peer, ARRAYS: PASSED, TENSORS: ours}})) == missed
