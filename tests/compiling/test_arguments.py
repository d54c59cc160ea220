"""No argument is replayed stale."""

import collections
import copy
import dataclasses
import decimal
import functools
import inspect
import itertools
import pickle
import threading
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import ops

pytestmark = pytest.mark.filterwarnings("error")

X = np.float32([1, 2, 3])


class Plain:
    rate = 1.0


class Slotted:
    __slots__ = ("rate",)


@dataclasses.dataclass(frozen=True)
class Config:
    value: object


def closure():
    rate = 1.0

    def change(value):
        nonlocal rate
        rate = value

    return (lambda: rate), change


def holders():
    """An argument, how to read a number from it, and how to change that."""
    for each in (Plain(), Slotted(), types.SimpleNamespace(), type("Settings", (), {}), types.ModuleType("settings")):
        yield each, lambda each: each.rate, functools.partial(setattr, each, "rate")
    kind = type("Shared", (), {})
    yield kind(), lambda each: each.rate, functools.partial(setattr, kind, "rate")
    nested = Plain()
    nested.lock, nested.me, nested.parts = threading.Lock(), nested, {"a": [np.zeros(2, "f4")]}
    yield (
        nested,
        lambda each: float(np.sqrt(each.parts["a"][0][1] ** 2)),
        functools.partial(nested.parts["a"][0].put, 1),
    )
    queue = collections.deque([0])
    yield queue, lambda each: each[0], functools.partial(queue.__setitem__, 0)
    read, change = closure()
    yield read, lambda each: each(), change
    inner = Plain()
    yield Config(inner), lambda each: each.value.rate, functools.partial(setattr, inner, "rate")
    method = Plain()
    yield method.__eq__, lambda each: each.__self__.rate, functools.partial(setattr, method, "rate")


@pytest.mark.parametrize(("holder", "read", "change"), list(holders()))
def test_a_change_inside_an_object_is_seen(device, holder, read, change):
    scaled = device.compile(lambda x, holder: x * read(holder))
    for rate in (2.0, 2.0, 3.0, 2.0):
        change(rate)
        assert_array_equal(scaled(X, holder), X * rate)
    assert scaled.compilations == 2


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (lambda: np.random.default_rng(0), lambda each: each.random()),
        (lambda: (number for number in range(9)), next),
        (lambda: itertools.count(1), next),
    ],
)
def test_an_argument_that_the_function_uses_up(device, make, draw):
    shifted, given, twin = device.compile(lambda x, source: x + draw(source)), make(), make()
    for _ in range(3):
        assert_array_equal(shifted(X, given), X + draw(twin))


@pytest.mark.parametrize(
    "values",
    [
        (Config(True), Config(1)),
        (frozenset({1}), frozenset({1.0})),
        ({1: 0}, {True: 0}),
        (decimal.Decimal("1.0"), decimal.Decimal("1.00")),
        (complex(0.0), complex(-0.0)),
        (range(0), range(2, 2)),
    ],
    ids=repr,
)
def test_equal_arguments_that_differ(device, values):
    shown = device.compile(lambda x, value: (x + 1, repr(value)))
    assert [shown(X, value)[1] for value in values * 2] == [repr(value) for value in values * 2]
    assert shown.compilations == 2


def test_an_eager_call_sees_an_array_like_change(device):
    class Image:
        def __init__(self):
            self.pixels = np.ones(3, "f4")
            self.__array_interface__ = self.pixels.__array_interface__

    x, image = device.tensor(X), Image()
    for value in (1, 100):
        image.pixels[:] = value
        assert_array_equal(x + image, X + value)


def test_tensors_in_an_object_are_read_as_they_are_now(device, compile):
    batch, step = Plain(), compile(lambda batch: batch.x * batch.rate * batch.scale.item())
    batch.x, batch.scale = device.tensor(X), device.tensor(np.float32(1))
    assert_array_equal(step(batch), X)
    batch.x += 1
    assert_array_equal(step(batch), X + 1)
    assert step.compilations == 1
    batch.scale *= 2
    assert_array_equal(step(batch), 2 * X + 2)
    batch.x = device.tensor(X * 10)
    assert_array_equal(step(batch), X * 20)


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}, {"eq": False}], ids=str)
def test_dataclasses_are_containers(device, compile, options):
    pair = dataclasses.make_dataclass("Pair", ["x", "rate"], **options)
    step = compile(lambda given: pair(given.x * given.rate, "kept"))
    for shift in range(3):
        result = step(pair(device.tensor(X + shift), 2))
        assert (type(result), result.x.numpy().tolist(), result.rate) == (pair, list(2 * (X + shift)), "kept")
    assert step.compilations == 1


@pytest.mark.parametrize("make", [lambda h: [h], lambda h: {0: h}])
def test_one_container_may_be_given_twice(device, compile, make):
    @compile
    def step(target, source):
        target[0] = target[0] + 1
        return source[0] * 1

    first, second = (make(device.tensor(X)) for _ in range(2))
    for count in (1, 2):
        assert_array_equal(step(first, first), X + count)
    assert_array_equal(step(first, second), X)
    assert_array_equal(first[0], X + 3)


def test_a_dataclass_that_is_compared_by_identity_keeps_its_arrays(device):
    model = dataclasses.make_dataclass("Model", ["variance"], eq=False)(X**2)
    assert_array_equal(device.compile(lambda model, x: x / np.sqrt(model.variance))(model, X), [1, 1, 1])


@pytest.mark.parametrize("kind", ["tensor", "array", "made inside"])
@pytest.mark.parametrize("mode", ["replay", "graph", "fused"])
def test_weights_are_held_once_for_all_shapes(kind, mode):
    with dx.Device() as device:
        array = np.ones((512, 512), "f4")
        weights = device.tensor(array) if kind == "tensor" else array
        layer = device.compile(lambda x: x @ (device.tensor(array) if kind == "made inside" else weights), mode=mode)
        for rows in range(1, 7):
            assert layer(np.ones((rows, 512), "f4")).numpy()[-1, -1] == 512
        assert array.nbytes <= device.memory_use().live < 1.5 * array.nbytes


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (lambda step: ((X, step), {}), "its argument rate keeps changing"),
        (lambda step: ((X,), {"rate": [1, Config(step)]}), r"its argument rate\[1\]\.value keeps changing"),
        (lambda step: ((np.ones(step + 1, "f4"), 1), {}), "strides of its argument x keep changing"),
    ],
)
def test_retracing_warns_once_and_names_the_argument(device, arguments, named):
    @device.compile
    def scaled(x, rate):
        return x + 1

    with pytest.warns(RuntimeWarning, match=f"function scaled has been traced 8 times, because .*{named}") as warned:
        for step in range(20):
            args, kwargs = arguments(step)
            scaled(*args, **kwargs)
    assert (len(warned), scaled.compilations) == (1, 20)


def doubled(x, *, by=2):
    """Twice x."""
    return x * by


def test_it_passes_for_the_function(device, monkeypatch):
    compiled = device.compile(doubled)
    assert (compiled.__name__, compiled.__doc__) == ("doubled", "Twice x.")
    assert inspect.signature(compiled) == inspect.signature(doubled)
    monkeypatch.setitem(globals(), "doubled", compiled)
    assert pickle.loads(pickle.dumps(compiled)) is copy.deepcopy(compiled) is compiled
    assert pickle.loads(pickle.dumps(ops.add)) is ops.add
    with pytest.raises(dx.ArgumentError, match="mode is 'fast', but it must be one of 'replay', 'graph'"):
        device.compile(doubled, mode="fast")
