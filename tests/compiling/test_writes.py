"""What a compiled function writes takes effect, as it does eagerly."""

import dataclasses
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import ops

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(12, dtype="f4").reshape(3, 4)


def numbered(shape, dtype="f4"):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def writes(x, y):
    x += 1
    x[1] = y[0] * 2
    x[:, 1] = -x[:, 2]
    h = x * 3
    h[1:, ::2] -= y[:2, 1::2]
    y[::-1] = h
    return h + x


@pytest.mark.parametrize(
    "views",
    ["a[:3], b[:3]", "a[:3], a[:3]", "a[:3], a[1:4]", "a[2:], a[:3]", "a.reshape(-1)[1:13].reshape(3, 4), b[2:]"],
)
def test_arguments_are_written_however_they_overlap(device, compile, views):
    arrays = {"a": numbered((5, 4)), "b": numbered((5, 4)) * -1}
    tensors = {name: device.tensor(array) for name, array in arrays.items()}
    compiled = compile(writes)
    for given in ["b[:3], a[:3]", *[views] * 3]:
        assert_array_equal(compiled(*eval(given, tensors.copy())), writes(*eval(given, arrays.copy())))
        for name, array in arrays.items():
            assert_array_equal(tensors[name], array)
    assert compiled.compilations == 1


def test_a_captured_tensor_that_is_written_is_state(device, compile):
    total = device.tensor(np.zeros(4, "f4"))
    accumulate = compile(lambda x: ops.add(total, x, out=total) * 1)
    assert [accumulate(X[1]).numpy()[0] for _ in range(3)] == [4, 8, 12]
    total[...] = 100
    assert accumulate(X[1]).numpy()[0] == total.numpy()[0] == 104


def test_a_captured_tensor_that_another_signature_writes_is_read_as_it_is_now(device, compile):
    total = device.tensor(np.float32([1]))

    @compile
    def step(update):
        if update:
            total[...] += 1
        return total * 1

    assert [step(update).item() for update in (False, True, False, True, False)] == [1, 2, 2, 3, 3]


def test_a_captured_tensor_that_is_written_through_an_argument(device, compile):
    w = device.tensor(X)
    function = compile(lambda x: ops.add(x, 1, out=x) + w)
    for step in (1, 2):
        assert_array_equal(function(w), 2 * (X + step))


@pytest.mark.parametrize("index", [np.s_[...], np.s_[::-1], np.s_[:, 1::2]])
def test_a_captured_tensor_that_is_assigned_its_own_values_is_not_copied(device, compile, index):
    w = device.tensor(X[:1])

    @compile
    def function(x):
        w[index] = w[index]
        return x + w

    function(X)
    w += 1
    assert_array_equal(function(X), X + X[:1] + 1)
    assert ": 1 kernel" in function.explain(X)


def test_a_function_may_only_write(device, compile):
    def clear(x):
        x[1:] = 0

    x = device.tensor(X)
    assert compile(clear)(x[:0]) is None
    assert compile(clear)(x) is None
    assert_array_equal(x, X * [[1], [0], [0]])


def test_a_result_is_new_unless_it_views_what_is_written(device, compile):
    x, y = device.tensor(X), device.tensor(X)
    same, row, copy = compile(lambda x, y: (ops.add(x, 1, out=x), x[1], y))(x, y)
    x[...] = y[...] = 7
    assert same is x
    assert_array_equal(row, [7] * 4)
    assert_array_equal(copy, X)


@pytest.mark.parametrize("make", [lambda device: device.tensor(np.ones(4, "f4")), lambda device: device.empty(4)])
def test_a_tensor_made_inside_starts_afresh(device, compile, make):
    def function(x):
        y = make(device)
        y[:2] = 1
        y[2:] = y[:2]
        y += x
        return y

    compiled = compile(function)
    results = [compiled(row) for row in X]
    assert_array_equal([each.numpy() for each in results], X + 1)
    assert compiled.compilations == 1


def test_state_that_is_made_on_first_use(device, compile):
    state = []

    @compile
    def count():
        if not state:
            state.append(device.tensor(np.float32([10])))
        state[0] += 1
        return state[0] * 1

    assert [count().item() for _ in range(4)] == [11, 12, 13, 14]
    assert count.compilations == 2


def test_containers_are_changed_as_the_function_changes_them(device, compile):
    @dataclasses.dataclass
    class State:
        h: object
        log: dict

    @compile
    def step(state, x):
        state.h, state.log["last"] = state.h * 2 + x, state.h

    state = State(device.tensor(np.float32([1])), {"last": device.tensor(np.float32([0]))})
    for _ in range(3):
        before = state.h
        step(state, np.float32([1]))
    assert (state.h.item(), state.log["last"], step.compilations) == (15, before, 1)
    assert state.log["last"] is before


def test_tensors_left_in_other_objects_get_their_values(device, compile):
    class Cell:
        @compile
        def step(self, x):
            self.h = self.h * 2 + x

    cell = Cell()
    cell.h = device.tensor(np.float32([1]))
    for _ in range(3):
        cell.step(np.float32([1]))
    assert cell.h.item() == 15


def test_values_that_the_function_has_written_cannot_be_read(device, compile):
    total = device.tensor(np.float32([1]))
    with pytest.raises(dx.ArgumentTypeError, match="has written into this one"):
        compile(lambda: ops.add(total, 1, out=total) * total.item())()
    assert total.item() == 1


def test_a_value_that_is_read_and_then_written_is_read_each_time(device, compile):
    total = device.tensor(np.float32([1]))
    double = compile(lambda: ops.add(total, total.item(), out=total))
    assert [double().item() for _ in range(3)] == [2, 4, 8]


def test_a_write_into_an_array_takes_effect(compile):
    function, array = compile(lambda x, y: ops.add(x, y, out=x)), X.copy()
    for count in (1, 2):
        assert_array_equal(function(array[:, ::-1], X), X[:, ::-1] + count * X)
    assert_array_equal(array, X + 2 * X[:, ::-1])


def test_an_array_that_cannot_take_a_write_is_refused_before_anything_runs(device, compile):
    function, x = compile(lambda x, a, b: (ops.add(x, 1, out=x), ops.add(a, b, out=a))), device.tensor(X)
    for arrays in (np.broadcast_to(X[0], X.shape), X), (X.copy(),) * 2:
        with pytest.raises(dx.ArgumentError, match="an array that is read-only, or that shares memory"):
            function(x, *arrays)
    assert_array_equal(x, X)


@pytest.mark.parametrize("index", ["p", ":, p", "1, p", "..., p", "::-1, p", "p, :, q", "None, p, 1:"])
@pytest.mark.parametrize("dtype", ["i1", "i4", "u4", "i8"])
def test_a_tensor_as_a_position(device, compile, index, dtype):
    def step(cache, p, q, scale):
        exec(f"cache[{index}] = cache[{index}] * scale + 1")
        return eval(f"cache[{index}]") * 1

    array = numbered((3, 3, 4))
    eager, traced, compiled = device.tensor(array), device.tensor(array), compile(step)
    for p in (0, 2, 1, *([-1] if dtype[0] == "i" else [])):
        numbers = np.array(p, dtype), np.array(3, dtype), np.array(2, "f4")
        expected = step(array, p, 3, 2)
        assert_array_equal(step(eager, *map(device.tensor, numbers)), expected)
        assert_array_equal(compiled(traced, *numbers), expected)
    assert_array_equal([eager, traced], [array] * 2)
    assert compiled.compilations == 1


@pytest.mark.parametrize("position", [3, -4, 10**6])
def test_a_position_out_of_range_writes_nothing(device, position):
    cache = device.tensor(X)
    cache[device.tensor(position)] = -1
    with pytest.raises(dx.BadIndexError, match=f"index {position} is outside an axis of size 3"):
        cache.numpy()
    assert_array_equal(cache, X)


@pytest.mark.parametrize("source", ["ops.add(x, 10, out=x[::-1])", "x[::-1][0] = 7", "y = x[::-1][1:]; y += 1"])
def test_a_write_into_a_reversed_view_takes_effect(device, compile, source):
    def function(x, ops=ops):
        exec(source, {"x": x, "ops": ops})
        return x * 1

    for call in (function, compile(function)):
        assert_array_equal(call(device.tensor(X[0])), function(X[0].copy(), np))


def test_updating_a_reversed_slice_works_without_a_word(device):
    x = device.tensor(X)
    x[::-1] += X
    assert_array_equal(x, X + X[::-1])


def test_four_bit_views_may_start_inside_a_byte(device, compile):
    values = np.arange(-7, 8)
    packed, function = device.tensor(values, dx.int4), compile(lambda q: ops.dequantize(q[1:], 1.0))
    for start in range(4):
        assert_array_equal(function(packed[start : start + 8]), values[start + 1 : start + 8])
    with pytest.raises(dx.ArgumentError, match="shares a byte"):
        compile(lambda q: q.__setitem__(..., 0))(packed[:3])


def test_a_shader_may_be_dispatched_inside(device, compile):
    shader = dx.Shader("""
        StructuredBuffer<float> x; RWStructuredBuffer<float> y; cbuffer Settings { float factor; };
        [numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID) { y[i] = factor * x[i]; }
    """)

    def function(x, y):
        z = device.empty(4)
        shader.dispatch(4, {"x": x + 1, "y": z, "Settings": {"factor": 2}})
        shader.dispatch(3, {"x": z[1:], "y": y[:, 1], "Settings": x[1:2]})
        return z - 1

    compiled, expected = compile(function), X.copy()
    for x in np.arange(24, dtype="f4").reshape(6, 4):
        y, expected[:, 1] = device.tensor(X), x[1] * 2 * (x[1:] + 1)
        assert_array_equal(compiled(x, y), 2 * x + 1)
        assert_array_equal(y, expected)


def test_other_threads_may_work_while_it_is_traced(device, compile):
    def function(x):
        done = []
        worker = threading.Thread(target=lambda: done.extend([(device.tensor(X) + 1).numpy(), x * 2]), daemon=True)
        worker.start()
        worker.join(30)
        return done[1] + done[0]

    assert_array_equal(compile(function)(X), 3 * X + 1)


def test_tensors_of_the_default_device_move(device, compile):
    x, ones = device.tensor(X), ops.fill_value_constant(X.shape, 1)
    assert ones.device is dx.default_device() is not device
    for result in (ones + x, x + ones, compile(lambda a: a + x)(ones), compile(lambda a: a + ones)(x)):
        assert result.device is device
        assert_array_equal(result, X + 1)
    ones += x
    compile(lambda a: ops.add(a, x, out=a))(ones)
    assert ones.device is dx.default_device()
    assert_array_equal(ones, 2 * X + 1)
