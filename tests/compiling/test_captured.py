"""A compiled function equals the eager one after any change to what it captures."""

import collections
import functools
import logging
import math
import sys
import threading
import types

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
import pydxml.array_api as xp
from pydxml import ops
from pydxml.raw import d3d12
from tests.standins import d3d12 as bed
from tests.standins import machines, modelled

pytestmark = pytest.mark.filterwarnings("error")

X = np.float32([1, 2, 3])
RATE = 1.0
settings = types.ModuleType("settings")
settings.rate, settings.rated = 1.0, lambda x: x * RATE


def rated(x):
    return x * RATE


class Model:
    shared = 1.0

    def __init__(self):
        self.rate, self.calls = 1.0, 0

    def forward(self, x):
        self.calls += 1
        return x * self.rate * self.shared

    __call__ = forward

    def through_a_helper(self, x):
        return self.helper(x)

    def helper(self, x):
        return rated(x)

    @property
    def factor(self):
        return RATE


class Maker:
    def __init__(self):
        self.rate = RATE


def matched(model, x):
    match model:
        case Model(rate=factor):
            return x * factor


def set_global(rate):
    globals()["RATE"] = rate


def with_a_cell():
    rate = 1.0

    def change(value):
        nonlocal rate
        rate = value

    return (lambda x: x * rate), change


def with_an_attribute(function_of, name="rate", owner=None):
    model = Model()
    return function_of(model), functools.partial(setattr, owner or model, name)


def with_an_item(holder):
    return (lambda x: x * holder[0]), functools.partial(holder.__setitem__, 0)


CHANGES = {
    "global": lambda: (rated, set_global),
    "global of a function that it calls": lambda: (lambda x: rated(x), set_global),
    "global of an inner function": lambda: (lambda x: (lambda: x * RATE)(), set_global),
    "global of a method": lambda: (Model().through_a_helper, set_global),
    "global of a property": lambda: (functools.partial(lambda model, x: x * model.factor, Model()), set_global),
    "global of a constructor": lambda: (lambda x: x * Maker().rate, set_global),
    "global of a module's function": lambda: (lambda x: settings.rated(x), set_global),
    "attribute of a module": lambda: (lambda x: x * settings.rate, functools.partial(setattr, settings, "rate")),
    "cell": with_a_cell,
    "bound method": lambda: with_an_attribute(lambda model: model.forward),
    "callable object": lambda: with_an_attribute(lambda model: model),
    "captured object": lambda: with_an_attribute(lambda model: lambda x: model(x)),
    "attribute of a class": lambda: with_an_attribute(lambda model: model, "shared", Model),
    "attribute by reflection": lambda: with_an_attribute(lambda model: lambda x: x * getattr(model, "r" + str("ate"))),  # noqa: UP018
    "attribute in a pattern": lambda: with_an_attribute(lambda model: functools.partial(matched, model)),
    "list": lambda: with_an_item([1.0]),
    "dict": lambda: with_an_item({0: 1.0}),
    "deque": lambda: with_an_item(collections.deque([1.0])),
    "array": lambda: with_an_item(np.ones((1, 3), "f4")),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(device, name):
    function, change = CHANGES[name]()
    compiled = device.compile(function)
    for rate in (2.0, 2.0, 3.0, 3.0, 1.0):
        change(rate)
        assert_array_equal(compiled(X), X * rate)
    assert compiled.compilations == 3


def test_a_method_that_is_called_on_an_argument_is_followed(device):
    compiled, model = device.compile(lambda model, x: model.helper(x)), Model()
    for rate in (2.0, 3.0, 2.0, 1.0):
        set_global(rate)
        assert_array_equal(compiled(model, X), X * rate)
    assert compiled.compilations == 3


def test_a_compiled_method_is_followed_as_an_argument(device):
    class Scaler:
        @device.compile
        def forward(self, x):
            return x * self.rate

    scaler, outer = Scaler(), device.compile(lambda function, x: function(x))
    for scaler.rate in (2.0, 2.0, 3.0):
        assert_array_equal(outer(scaler.forward, X), X * scaler.rate)
    assert outer.compilations == 2


def test_a_tensor_is_read_as_it_is_now(device, compile):
    weights = device.tensor(X)
    function = compile(lambda x: x * weights)
    function(X)
    weights[1] = 0
    assert_array_equal(function(X), [1, 0, 9])
    with dx.Device.from_native(device.d3d12_device, device.queue) as other:
        other.wrap(weights.resource, 3, "f4")[...] = 5
    assert_array_equal(function(X), 5 * X)
    assert function.compilations == 1
    weights = device.tensor(X * 2)
    assert_array_equal(function(X), 2 * X * X)


def test_a_value_that_python_has_read_is_read_again_once_it_is_written(device, compile):
    rate = device.tensor(2.0)
    function = compile(lambda x: x * rate.item())
    assert [function(X)[0].item() for _ in range(2)] == [2, 2]
    rate += 1
    assert (function(X)[0].item(), function.compilations) == (3, 2)


@bed.bed_only
def test_an_npus_own_copy_of_the_weights_is_made_again():
    with modelled(machines.CORE_ULTRA_OLDER), dx.Device("npu") as npu:
        weights = npu.tensor(np.eye(3, dtype="f4"))
        function = npu.compile(lambda x: x @ weights)
        for count in (1, 2):
            assert_array_equal([function(X), function(X)], [X * count] * 2)
            weights *= 2
        assert function.compilations == 2


def test_its_own_writes_and_opaque_objects_cause_no_new_trace(device, compile):
    seen, memo, lock, logger, model = [], {}, threading.Lock(), logging.getLogger(__name__), Model()

    @compile
    def function(x):
        seen.append(x.shape)
        logger.debug("traced in %s", sys.platform)
        return model(x) * memo.setdefault(x.shape, math.sqrt(4)) * bool(lock)

    for x in (X, X[:2]) * 3:
        assert_array_equal(function(x), 2 * x)
        logger.setLevel(logger.level + 1)
        lock.release() if lock.locked() else lock.acquire()
    assert (seen, model.calls) == ([(3,), (2,)], 2)


def test_an_attribute_that_no_code_names_may_change(device):
    model = Model()
    model.history, compiled = [], device.compile(model.forward)
    for model.latest in range(3):
        model.history.append(compiled(X))
    assert compiled.compilations == 1


def test_tensors_that_it_replaces_or_swaps_are_as_in_eager_code(device, compile):
    total, pair = device.tensor(X), [device.tensor(X), device.tensor(-X)]

    def accumulate(x):
        nonlocal total
        total = total + x

    def alternate():
        pair.reverse()
        return pair[0] * 1

    accumulate, alternate = compile(accumulate), compile(alternate)
    for x in (X, X[:1], X):
        accumulate(x)
    assert_array_equal(total, 3 * X + 1)
    assert [alternate()[0].item() for _ in range(4)] == [-1, 1, -1, 1]


def test_a_generator_that_it_makes_on_first_use_goes_on(device):
    kept = {}

    @device.compile
    def draw():
        if not kept:
            kept["generator"] = xp.random.default_rng(0, device=device)
        return kept["generator"].uniform(size=2)

    twin = xp.random.default_rng(0, device=device)
    for _ in range(4):
        assert_array_equal(draw(), twin.uniform(size=2))


def test_retracing_names_what_it_captures(device):
    function, change = with_a_cell()
    compiled = device.compile(function)
    with pytest.warns(RuntimeWarning, match="traced 8 times, because what it captures as rate keeps changing"):
        for rate in range(9):
            change(rate)
            compiled(X)


def test_work_that_cannot_be_recorded_is_refused_by_name(device):
    text = '<ir_version: 9, opset_import: ["": 19]> g (float[3] x) => (float[3] y) { y = Neg(x) }'
    session = dx.Session(onnx.parser.parse_model(text).SerializeToString(), device, self_check=False)
    tensor, fence = device.tensor(X), device.d3d12_device.CreateFence(0, 0, d3d12.ID3D12Fence)
    bound = session.bind({"x": tensor})
    for work, message in [
        (lambda x: session.run({"x": x}), "a session's run cannot be recorded"),
        (lambda x: session.run({"x": tensor}), "a session's run cannot be recorded"),
        (lambda x: bound.run(), "a session's run cannot be recorded"),
        (lambda x: device.signal(fence, 1), "device.signal cannot"),
        (lambda x: device.wait(fence, 1), "device.wait cannot"),
        (lambda x: device.timer().__enter__(), "a timer cannot"),
        (lambda x: tensor.resource, "resource cannot"),
        (lambda x: np.where(x > 1, x, 0), r"numpy.where needs values.*use pydxml.array_api.where$"),
        (lambda x: np.clip(x, 0, 1), r"use pydxml.array_api.clip$"),
        (lambda x: np.concatenate([x, x]), r"use pydxml.array_api.concat$"),
        (lambda x: np.median(x), "use the functions of pydxml.array_api and pydxml.ops"),
    ]:
        with pytest.raises(dx.ArgumentTypeError, match=message):
            device.compile(work)(X)
    assert_array_equal(ops.negative(tensor), session.run({"x": tensor})["y"])
