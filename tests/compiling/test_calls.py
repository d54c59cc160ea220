"""Compiled functions give what the same calls give eagerly."""

from queue import SimpleQueue

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pydxml as dx
from pydxml import ops
from pydxml.compute.jit._compiled import CACHED_GRAPHS
from tests.standins import d3d12 as bed

X = np.arange(12, dtype="f4").reshape(3, 4) - 5


def in_place(x):
    y = x + 1
    row = y[1]
    y *= 2
    return row


FUNCTIONS = {
    "dense": lambda x: ops.relu(x @ X.T + X[0, :3]),
    "argument returned": lambda x: x,
    "views": lambda x: (x.T, x[1:, ::2], x[::-1], (x + 1).T.reshape(-1), (x * 2)[2, 1:]),
    "same result twice": lambda x: [x + 1] * 2,
    "result used again": lambda x: ((y := x + 1), y * y),
    "dead code": lambda x: (x + 1, x * 3)[1],
    "unused output": lambda x: ops.top_k(x, 2)[1],
    "constant": lambda x: x.device.tensor(X),
    "broadcast of a result": lambda x: x - ops.reduce(x, "max", 1, keepdims=True),
    "types": lambda x: (x > 0, x.astype("i8") * 2, x.astype("f2") + 1),
    "empty": lambda x: (x[:0] + 1, x[:, :0] @ x[:0]),
    "only empty": lambda x: x[:0],
    "in place": in_place,
    "sequence": lambda x: ops.dispatch(
        "FILL_VALUE_SEQUENCE",
        OutputTensor=ops.Output(4),
        ValueDataType="f4",
        ValueStart=1,
        ValueDelta=2,
        device=x.device,
    ),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_equals_eager(device, compile, function):
    compiled = compile(function)
    for array in (X, X[::-1] * 2):
        results = [call(device.tensor(array)) for call in (compiled, function)]
        for actual, expected in zip(
            *([each] if isinstance(each, dx.Tensor) else each for each in results), strict=True
        ):
            assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


def test_traced_once_for_each_kind_of_call(device):
    traced = []

    @device.compile
    def scaled(x, *, by=2):
        traced.append((x.shape, str(x.dtype), by))
        return x * by

    for x, by in [(X, 2), (X + 1, 2), (X[:2], 2), (X.astype("i4"), 2), (X, 3), (device.tensor(X), 2)]:
        assert_array_equal(scaled(x, by=by).numpy(), x * by)
    assert traced == [((3, 4), "float32", 2), ((2, 4), "float32", 2), ((3, 4), "int32", 2), ((3, 4), "float32", 3)]


@pytest.mark.filterwarnings("ignore:.*has been traced")
def test_the_cache_is_bounded(device):
    traced = []
    shifted = device.compile(lambda x, by: traced.append(by) or x + by)
    for by in [*range(CACHED_GRAPHS + 1), CACHED_GRAPHS, 0]:
        shifted(X, by)
    assert traced == [*range(CACHED_GRAPHS + 1), 0]


def test_structures_go_in_and_out(device):
    function = device.compile(lambda p, unused, x: {"y": (x @ p["w"], [p["b"][0] + 1]), "note": "kept"})
    result = function({"w": X.T, "b": [device.tensor(X)[1:, 1]]}, X, x=X)
    assert_allclose(result["y"][0].numpy(), X @ X.T)
    assert (result["y"][1][0].numpy().tolist(), result["note"]) == ([1, 5], "kept")


def test_results_of_earlier_runs_stay(device):
    double = device.compile(lambda x: x * 2)
    results = [double(X + step) for step in range(5)]
    assert [result.numpy()[0, 0] for result in results] == [-10, -8, -6, -4, -2]


def deep(x, step):
    for _ in range(10):
        x = ops.abs(x + step)
    return x


def test_a_large_graph_replayed_with_many_runs_in_flight(device):
    compiled, step = device.compile(deep, mode="replay"), device.tensor(np.float32(1))
    x, kept = device.tensor(np.zeros(5, "f4")), []
    for run in range(60):
        x = compiled(x + 1, step)
        if run % 4 == 0:
            kept.append(x)  # so that later runs meet buffers that no recording binds
        if run == 30:
            device.trim()
    assert [each.numpy()[0] for each in kept] == [11 * (run + 1) for run in range(0, 60, 4)]


@bed.bed_only
def test_a_large_graph_is_not_recorded_again():
    with dx.Device() as device:
        compiled, x = device.compile(deep, mode="replay"), device.tensor(X)
        for _ in range(4):
            compiled(x, x).numpy()
        with bed.watching() as seen:
            assert_array_equal(compiled(x, x).numpy(), expected_deep())
            assert seen.calls("ResourceBarrier") <= 5


def expected_deep():
    x = X
    for _ in range(10):
        x = np.abs(x + X)
    return x


def test_compiled_functions_nest_and_may_be_methods(device):
    class Model:
        bias = X

        @device.compile
        def forward(self, x):
            return x + self.bias

    model = Model()
    assert_array_equal(device.compile(lambda x: model.forward(model.forward(x)))(X).numpy(), 3 * X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x[0, 0] > 0 else -x, "a traced tensor has no values"),
        (lambda x: None, "must return tensors"),
        (lambda x: x + X.T, "add: the shapes"),
    ],
)
def test_mistakes_are_named(device, function, message):
    with pytest.raises(dx.Error, match=message):
        device.compile(function)(X)
    assert_array_equal((device.tensor(X) + 1).numpy(), X + 1)


def test_a_traced_tensor_that_escapes_is_refused(device):
    queue = SimpleQueue()  # which nothing can look into
    device.compile(lambda x: queue.put(x) or x)(X)
    escaped = queue.get()
    for use in (lambda: escaped + 1, lambda: device.compile(lambda x: x + escaped)(X)):
        with pytest.raises(dx.ArgumentTypeError, match="traced tensor"):
            use()
