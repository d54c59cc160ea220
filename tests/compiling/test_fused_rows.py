"""Fused softmax and normalizations give what DirectML's own kernels give, on ordinary rows and on awkward ones."""

import numpy as np
import pytest

from pydxml import ops
from pydxml.compute.ir import _shaders
from tests.compiling.test_fused_formulas import TOLERANCE
from tests.compiling.test_fused_mode import kernels

pytestmark = pytest.mark.filterwarnings("error")

FUNCTIONS = {
    "softmax": lambda x, scale, bias: ops.softmax(x),
    "rms": lambda x, scale, bias: ops.rms_normalization(x),
    "scaled rms": lambda x, scale, bias: ops.rms_normalization(x, scale, epsilon=0.5),
    "layer": lambda x, scale, bias: ops.mean_variance_normalization(x, axis=-1),
    "affine layer": lambda x, scale, bias: ops.mean_variance_normalization(x, scale, bias[:1], axis=-1),
}


def rows(length, dtype):
    top, random = float(np.finfo(dtype).max), np.random.default_rng(length)
    starts = [[np.inf], [-np.inf], [np.nan], [np.inf, -np.inf], [top, -top], [50, 49], [-200]]
    x = random.normal(size=(len(starts) + 5, length))
    for row, start in zip(x, starts, strict=False):
        row[: len(start)] = start
    x[-1], x[-2], x[-3] = 0, -np.inf, 30 * x[-3] - 100
    return x.astype(dtype)


@pytest.mark.parametrize(("length", "dtype"), [(3, "float16"), (33, "float32"), (600, "float16"), (4096, "float32")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_row_agrees_with_directml(device, name, length, dtype):
    x = device.tensor(rows(length, dtype))
    scale, bias = (device.tensor(each, dtype) for each in np.random.default_rng(0).normal(size=(2, length)))
    fused = device.compile(lambda *given: FUNCTIONS[name](*given).copy(), mode="fused")
    assert kernels(fused, x, scale, bias) == ["shader"]
    tolerance = TOLERANCE[dtype]
    got, want = fused(x, scale, bias).numpy(), FUNCTIONS[name](x, scale, bias).numpy()
    np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("shape", [(2, 4097), (40_000, 2)])
def test_rows_that_do_not_suit_a_group_are_left_to_directml(device, shape):
    fused = device.compile(lambda x: ops.softmax(x * 2 + 1), mode="fused")
    assert kernels(fused, np.zeros(shape, "f4")) == ["shader", "ACTIVATION_SOFTMAX"]


def test_many_rows_take_several_rows_of_groups(device, monkeypatch):
    monkeypatch.setattr(_shaders, "MOST_GROUPS", 3)
    x, fused = np.arange(20, dtype="f4").reshape(10, 2) ** 0.5, device.compile(lambda x: ops.softmax(-x), mode="fused")
    assert "in (3, 4, 1) groups" in fused.explain(x)
    np.testing.assert_allclose(fused(x).numpy(), np.exp(-x) / np.exp(-x).sum(1, keepdims=True), 1e-5)
