"""Matrix products over shapes, strides and types."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

import pydxml as dx
from pydxml import ops
from tests.operators.tracing import descriptions


def small(shape, dtype="f4", seed=0):
    """Whole numbers, whose products every type holds exactly."""
    return np.random.default_rng(seed).integers(0, 6, shape).astype(dtype)


def strided(device, array, step):
    """The array as a view with its axes in reverse order in memory, and gaps if step is above 1."""
    spread = device.tensor(np.stack([array.T] * step, -1))
    return spread[..., step - 1].T


def upload(device, array, step):
    return strided(device, array, step) if step else device.tensor(array)


STEPS = st.integers(0, 2)


@given(
    mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=4, max_dims=4),
    st.sampled_from([("f4", "f4"), ("f2", "f2"), ("f2", "f4"), ("i1", "f4")]),
    STEPS,
    STEPS,
)
def test_matmul_is_numpys(device, shapes, dtypes, a_step, b_step):
    a, b = (small(*each, seed) for seed, each in enumerate(zip(shapes.input_shapes, dtypes, strict=True)))
    if not device.float16:
        a, b = a.astype("f4"), b.astype("f4")
    assert_array_equal((upload(device, a, a_step) @ upload(device, b, b_step)).numpy(), a @ b, strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [((16, 0), (0, 16)), ((0,), (0,)), ((2, 3, 2, 3, 4), (2, 3, 2, 4, 5)), ((2, 1) * 5 + (2, 3), (1, 2) * 5 + (3, 2))],
)
def test_matmul_of_awkward_shapes(device, left, right):
    a, b = small(left), small(right, seed=1)
    assert_array_equal(ops.matmul(device.tensor(a), b).numpy(), a @ b, strict=True)


def test_broadcast_batches_are_not_copied(device):
    a, b = device.empty((2, 3, 1, 4, 5)), device.empty((7, 5, 6))
    assert [each.operator for each in descriptions(device, ops.matmul, a, b)] == ["GEMM"]


def test_an_empty_sum_leaves_c_and_the_activation(device):
    a, b, c = device.empty((0, 2)), device.empty((0, 3)), np.float32([-1, 2, 3])
    result = ops.gemm(a, b, c, trans_a="transpose", beta=2, fused_activation="relu")
    assert_array_equal(result.numpy(), [[0, 4, 6]] * 2)


def test_gemm_clips(device):
    a = small((3, 3))
    result = ops.gemm(device.tensor(a), a, fused_activation=ops.Activation("clip", min=5, max=12))
    assert_array_equal(result.numpy(), np.clip(a @ a, 5, 12))


BYTES = st.sampled_from(["u1", "i1"])
KINDS = st.sampled_from(["none", "one", "each"])


def parameter(kind, count, dtype, seed):
    return {"none": None, "one": 2, "each": small(count, dtype, seed) + 1}[kind]


def column(value):
    return np.reshape(0 if value is None else value, (-1, 1))


@settings(max_examples=20)
@given(
    mutually_broadcastable_shapes(signature="(m,k),(k,n)->(m,n)", min_side=0, max_side=4, max_dims=3),
    st.tuples(BYTES, BYTES),
    st.tuples(KINDS, KINDS, KINDS, KINDS),
    STEPS,
)
def test_integer_products(device, shapes, dtypes, kinds, step):
    a, b = (small(*each, seed) for seed, each in enumerate(zip(shapes.input_shapes, dtypes, strict=True)))
    rows, columns = shapes.result_shape[-2:]
    a_zero, b_zero = parameter(kinds[0], rows, a.dtype, 2), parameter(kinds[1], columns, b.dtype, 3)
    a_scale, b_scale = parameter(kinds[2], rows, "f4", 4), parameter(kinds[3], columns, "f4", 5)
    a_scale, b_scale = (1 if scale is None else scale for scale in (a_scale, b_scale))
    exact = (a.astype("i8") - column(a_zero)) @ (b.astype("i8") - column(b_zero).T)
    scaled = exact * column(a_scale) * column(b_scale).T

    a, b = upload(device, a, step), upload(device, b, step)
    zeros, scales = {"a_zero_point": a_zero, "b_zero_point": b_zero}, {"a_scale": a_scale, "b_scale": b_scale}
    assert_array_equal(ops.matrix_multiply_integer(a, b, **zeros).numpy(), exact.astype("i4"), strict=True)
    assert_allclose(ops.matrix_multiply_integer_to_float(a, b, 0.5, **scales, **zeros).numpy(), scaled + 0.5)
    output = {"output_scale": [3] * rows, "output_zero_point": -4, "dtype": "int8"}
    assert_array_equal(
        ops.quantized_linear_matrix_multiply(a, b, **scales, **zeros, **output).numpy(),
        np.clip(np.rint(scaled / 3) - 4, -128, 127).astype("i1"),
        strict=True,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, q: x @ np.ones(2, "f4"), r"matmul: a \(3, 3\) has 3 columns, so b \(2,\) must have as many rows"),
        (lambda x, q: ops.matmul(x, 2), r"matmul: b has shape \(\), but its rank must be at least 1"),
        (lambda x, q: ops.gemm(q, q), "gemm: .* is uint8, but its type must be one of: float32, float16"),
        (lambda x, q: ops.gemm(x, x, x[:2]), r"gemm: c has shape \(2, 3\), which does not broadcast to \(3, 3\)"),
        (lambda x, q: ops.matrix_multiply_integer(q, q, a_zero_point=[1, 2]), "one number, or 3: one to a row"),
        (lambda x, q: ops.matrix_multiply_integer(q, q, b_zero_point=-1), "b_zero_point .* uint8 cannot hold"),
    ],
)
def test_mistakes_are_named(device, call, message):
    with pytest.raises(dx.Error, match=message):
        call(device.empty((3, 3)), device.empty((3, 3), "u1"))
