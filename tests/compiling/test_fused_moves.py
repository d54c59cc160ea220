"""Fused joins, slices, gathers and one-hots move the very elements that DirectML's own kernels move."""

import numpy as np
import pytest

from pydxml import ops
from tests.compiling.test_fused_mode import kernels

pytestmark = pytest.mark.filterwarnings("error")

INDICES = np.array([[0, 2, -1], [-3, 1, 1], [3, 99, -4], [-99, 2**31 - 1, -(2**31)]])
MOVES = {
    "join": lambda x, at: [ops.join([x, x[:, :, :, 1:2], x], 3), ops.join([x[1:], x]), ops.join([x, x[:, ::2]], 1)],
    "slice": lambda x, at: [ops.slice(x, (0, 1, 0, 1), (2, 2, 4, 4), step) for step in (1, 2, -1, (1, -1, -3, 2))],
    "flip": lambda x, at: [ops.flip(x.T), ops.flip(x[0, :, 1], 0), ops.flip(x[..., :1].broadcast_to(x.shape), 2)],
    "gather": lambda x, at: [*(ops.gather(x, at, axis) for axis in (0, 1, 3)), ops.gather(x.T, at[0, :2].T, 1)],
    "one_hot": lambda x, at: [ops.one_hot(at.T, 3, axis, values=x[0, 0, 1:3, 2]) for axis in range(3)],
}


@pytest.mark.parametrize(("dtype", "index_type"), [("f4", "i4"), ("f2", "u4"), ("u1", "i4")])
@pytest.mark.parametrize("name", MOVES)
def test_a_move_agrees_with_directml(device, name, dtype, index_type):
    indices = INDICES.astype(index_type)
    if name == "gather":  # which refuses an index out of range
        indices = (INDICES % 4 - 2 if indices.dtype.kind == "i" else INDICES % 2).astype(index_type)
    x, at = device.tensor(np.arange(120).reshape(2, 3, 4, 5), dtype), device.tensor(indices)
    fused = device.compile(lambda x, at: [each.copy() for each in MOVES[name](x, at)], mode="fused")
    assert set(kernels(fused, x, at)) == {"shader"}
    for got, want in zip(fused(x, at), MOVES[name](x, at), strict=True):
        np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)
