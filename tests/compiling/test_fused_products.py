"""Fused matrix products give NumPy's values, with DirectML's NaNs and infinities. Large ones are left to DirectML."""

import functools
import itertools
import operator

import numpy as np
import pytest

from pydxml import ops
from tests.compiling.test_fused_formulas import TOLERANCE
from tests.compiling.test_fused_mode import kernels

pytestmark = pytest.mark.filterwarnings("error")

# The shapes, the function, and the same in NumPy if that is spelled differently.
PRODUCTS = {
    "matrices": ([(3, 5), (5, 4)], operator.matmul),
    "batches": (
        [(2, 1, 3, 5), (4, 5, 2), (2,)],
        lambda a, b, c: ops.gemm(a, b, c, alpha=0.5, beta=-2),
        lambda a, b, c: 0.5 * a @ b - 2 * c,
    ),
    "transposed": (
        [(5, 3), (4, 5)],
        lambda a, b: ops.gemm(a, b, trans_a="transpose", trans_b="transpose"),
        lambda a, b: a.T @ b.T,
    ),
    "views": ([(9, 7), (8, 9)], lambda a, b: a[1::2, 1:].T @ b[3:7, ::3]),
    "vector": ([(601,), (33, 601)], lambda a, b: a @ b.T),
    "dot": ([(2500,), (2500,)], operator.matmul),
    "outer": ([(3, 1), (1, 4)], operator.matmul),
}


def assert_agrees(device, function, arrays, expected):
    tensors, fused = [*map(device.tensor, arrays)], device.compile(function, mode="fused")
    assert kernels(fused, *tensors) == ["shader"]
    tolerance = TOLERANCE[arrays[0].dtype.name]
    np.testing.assert_allclose(fused(*tensors).numpy(), expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_agrees_with_numpy(device, name, dtype):
    (shapes, *functions), random = PRODUCTS[name], np.random.default_rng(0)
    arrays = [random.normal(0, 0.5, shape).astype(dtype) for shape in shapes]
    assert_agrees(device, functions[0], arrays, functions[-1](*(each.astype("f8") for each in arrays)).astype(dtype))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0, 1), (2, 0)])
def test_nan_and_infinities_come_out_alike(device, alpha, beta, dtype):
    top = 0.9 * float(np.finfo(dtype).max)
    pairs = np.array([*itertools.product([0, 1, -1, top, np.inf, -np.inf, np.nan], repeat=2)], dtype)
    tame = np.array([*itertools.product([0, 1, np.inf, np.nan], repeat=2)], dtype)
    added = np.resize(np.array([1, np.nan, np.inf], dtype), (len(pairs), len(tame)))
    function, arrays = functools.partial(ops.gemm, alpha=alpha, beta=beta), [pairs, tame.T, added]
    assert_agrees(device, function, arrays, function(*map(device.tensor, arrays)).numpy())


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [((1, 2048), (2048, 2048), "shader"), ((1, 2048), (2049, 2048), "GEMM"), ((2, 512), (512, 512), "GEMM")],
)
def test_large_products_are_left_to_directml(device, a, b, expected):
    fused = device.compile(lambda a, b: a @ b.T, mode="fused")
    assert kernels(fused, device.empty(a), device.empty(b)) == [expected]
