"""Corrupted calls of every operator raise one of our errors, or are still valid. The device survives them all."""

import inspect

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import pydxml as dx
from pydxml import ops
from pydxml.compute.ir._support import create_operator
from pydxml.selftest._case import on
from tests.operators.test_cases import each_case
from tests.operators.tracing import descriptions

JUNK = st.sampled_from([
    None, -1, 0, 9, -9, 2**32, 2**70, 1.5, float("nan"), 1e300, True, "wrong", b"x", 1j, object(),
    (), (0,), (-1, -1), (0, 0), (1, 2, 3, 4, 5, 6, 7, 8, 9), (2**31, 2**31), (1.5, 2),
    [[1], [2, 3]], ("a", None), {"a": 1},
])  # fmt: skip
TYPES = st.sampled_from(["?", "i1", "u1", "i4", "u4", "i8", "f2", "f4", "f8", dx.int4])
SHAPES = st.lists(st.integers(0, 3), max_size=9).map(tuple)


def corrupted(device, value):
    shape = getattr(value, "shape", (2,))
    dtype = getattr(value, "dtype", "f4")
    nearby = [
        (*shape, 1),
        (1, *shape),
        shape[1:],
        *((*shape[:at], n, *shape[at + 1 :]) for at in range(len(shape)) for n in (0, shape[at] + 1)),
    ]
    tensors = st.one_of(
        st.tuples(SHAPES, TYPES), st.tuples(st.just(shape), TYPES), st.tuples(st.sampled_from(nearby), st.just(dtype))
    )
    tensors = tensors.map(lambda drawn: device.empty(*drawn))
    if isinstance(value, list | tuple) and value:
        return JUNK | corrupted(device, value[0]).map(lambda first: [first, *value[1:]])
    return tensors | JUNK if isinstance(value, dx.Tensor) else JUNK | st.just(device.empty(2))


@each_case
def test_invalid_calls(device, case):
    call = case.call()
    args, kwargs = on(device, call)
    signature = inspect.signature(call.function)

    @settings(max_examples=25)
    @given(st.data())
    def corrupt(data):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        name = data.draw(st.sampled_from(list(bound.arguments)))
        bound.arguments[name] = data.draw(corrupted(device, bound.arguments[name]), label=name)
        try:
            traced = descriptions(device, call.function, *bound.args, **bound.kwargs)
        except (dx.ArgumentError, dx.ArgumentTypeError, dx.UnsupportedError) as error:
            assert str(error).startswith(f"{call.function.__name__}: ")
            return
        # What a rule lets through, DirectML must take: its own refusals name no argument.
        for description in traced:
            create_operator(device._stream, description).close()

    corrupt()
    assert ops.add(device.tensor(np.float32([1])), 1).item() == 2
