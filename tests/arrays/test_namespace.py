"""`pydxml.array_api` beside NumPy, with what it has beyond the standard's core. The standard's suite tests the rest."""

import numpy as np
import pytest

import pydxml as dx
import pydxml.array_api as xp
from tests.arrays.comparing import assert_agrees, numbered

FIXED_SHAPES = [
    *("xp.zeros((2, 3))", "xp.ones_like(x)", "xp.full(2, 7)", "xp.eye(2, 3, k=1)", "xp.tril(x)", "xp.triu(x, k=1)"),
    *("xp.arange(5, -4, -3)", "xp.arange(0, 1, 0.25)", "xp.linspace(-1, 3, 5)", "xp.meshgrid(x[0, 0], x[1, :, 0])"),
    *("xp.concat([x, x], axis=None)", "xp.stack([x, -x], axis=-1)", "xp.unstack(x, axis=1)", "xp.tile(x, (2, 1))"),
    *("xp.moveaxis(x, 0, -1)", "xp.roll(x, (1, -1), axis=(1, 2))", "xp.flip(x, axis=1)", "xp.expand_dims(x, (0, -1))"),
    *("xp.diff(x, n=2, prepend=x)", "xp.sort(x, axis=1)", "xp.take_along_axis(x, xp.argsort(-x), axis=-1)"),
    *("xp.where(x > 0, x, 0.5)", "xp.where(x > 0, 1.0, 0.0)", "xp.isin(x, x[0] + 1)", "xp.count_nonzero(x, axis=0)"),
    *("xp.searchsorted(xp.sort(x[0, 0]), x)", "xp.cumulative_sum(x, axis=1, include_initial=True)"),
    *("xp.tensordot(x, x.T, axes=([1, 2], [1, 0]))", "xp.vecdot(x, x[0])", "xp.linalg.outer(x[0, 0], x[1, 1])"),
    *("xp.linalg.cross(x, x[::-1], axis=-2)", "xp.linalg.matrix_power(x[..., 1:], 3)", "xp.linalg.trace(x, offset=1)"),
    "xp.linalg.diagonal(x, offset=-1)",
    *(f"xp.linalg.vector_norm(x + 0.5, axis=1, ord={order})" for order in ("2", "1", "0", "3", "-1", "xp.inf")),
    *(f"xp.linalg.matrix_norm(x, ord={order})" for order in ("'fro'", "1", "-xp.inf")),
    *("xp.einsum('bij,bkj->bik', x, x)", "xp.einsum('...ij,kj', x, x[0])", "xp.einsum('bii->b', x[..., 1:])"),
    *(
        "xp.einsum('ijk->ki', x)",
        "xp.einsum('i,j,aj->ij', x[0, 0], x[0, 1], x[1])",
        "xp.einsum('ij,ij->j', x[0, :1], x[1])",
    ),
]
COUNTED_SHAPES = ["tuple(xp.unique_all(x // 3))", "xp.nonzero(x > 3)", "xp.repeat(x, xp.asarray([2, 1]), axis=0)"]


@pytest.mark.parametrize("expression", FIXED_SHAPES + COUNTED_SHAPES)
def test_numpys_result(device, expression):
    array = numbered(2, 3, 4)
    expected = eval(expression, {"xp": np, "x": array})
    assert_agrees(eval(expression, {"xp": xp, "x": device.tensor(array)}), expected, rtol=1e-5)


def test_all_with_fixed_shapes_compiles(device):
    def everything(x, xp):
        return tuple(eval(expression, {"xp": xp, "x": x}) for expression in FIXED_SHAPES)

    function = device.compile(lambda x: everything(x, xp))
    for array in (numbered(2, 3, 4), 1 - numbered(2, 3, 4)):
        assert_agrees(function(device.tensor(array)), everything(array, np), rtol=1e-5)


def test_a_norm_does_not_overflow_on_the_way():
    assert_agrees(xp.linalg.vector_norm(xp.asarray([[3e30, 4e30], [3e-30, 4e-30]]), axis=1), [5e30, 5e-30])


def test_a_tensor_names_the_namespace(device):
    x = device.tensor([1.0])
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xp
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="2099.12")


def test_the_default_device_says_where_tensors_are_made(device):
    with dx.Device() as other:
        x = xp.ones(2, device=other)
        assert (xp.zeros(1).device, x.device, xp.zeros_like(x).device) == (device, other, other)
        assert xp.stack([x, [1, 2]]).device is other
        dx.set_default_device(other)
        assert xp.__array_namespace_info__().default_device() is xp.asarray([1]).device is dx.ops.exp([0.0]).device
        assert xp.arange(3).device is other
    with pytest.raises(dx.Error, match="closed"):  # rather than running on some other adapter
        xp.zeros(1)
    with pytest.raises(dx.Error, match=r"pass Device\(adapter\)"):
        dx.set_default_device("gpu")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("xp.asarray([1j])", "complex"),
        ("xp.linspace(0, 1, 3, dtype=xp.float64)", "leave it out to get float32"),
        ("xp.stack([x, x[0]])", "all of one shape"),
        ("xp.reshape(x.T, 6, copy=False)", "no view"),
        ("xp.take(x, xp.asarray([2]), axis=0)", "outside an axis of size 2"),
        ("xp.einsum('ij,jk', x, x)", "do not broadcast"),
        ("xp.einsum('ij->k', x)", "only the operands'"),
        ("xp.einsum('ijk', x)", "does not name the axes"),
        ("xp.linalg.matrix_norm(x, ord=2)", "without singular values"),
        ("xp.random.default_rng(0).integers(300, dtype=xp.uint8)", "uint8 must hold all"),
    ],
)
def test_refusals(device, expression, message):
    with pytest.raises(dx.Error, match=message):
        eval(expression, {"xp": xp, "x": device.tensor(numbered(2, 3))})


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("width", [1, (2, 0), ((0, 1), (7, 4))], ids=str)
def test_pad(device, width, mode):
    array, options = numbered(2, 3), {"constant_values": 9} if mode == "constant" else {}
    assert_agrees(xp.pad(device.tensor(array), width, mode, **options), np.pad(array, width, mode, **options))


@pytest.mark.parametrize(
    "expression",
    [
        "xp.arange(1e9, 1e9 + 4, dtype=xp.int64)",
        "xp.arange(0.5, 9, 2.5, dtype=xp.int32)",
        "xp.arange(5.0, -3, -1.5, dtype=xp.int8)",
        "xp.linspace(0, 99_999_999, 4, dtype=xp.int64)",
        "xp.linspace(-5, 5, 7, endpoint=False, dtype=xp.int16)",
    ],
)
def test_sequences_of_integers_are_exact(expression):
    np.testing.assert_array_equal(eval(expression, {"xp": xp}), eval(expression, {"xp": np}), strict=True)
