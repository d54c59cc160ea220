"""Running operators and graphs from Python, and timing them."""

import dataclasses
import time

import numpy as np
import pytest

import pydxml as dx
from pydxml.dispatch import Model, ModelError, Statistics, Timing
from pydxml.dispatch._lines import resource_text, timing_lines
from tests.dispatch.running import ADD, buffer, counting, dispatch, save, show, tensor, write

both_ways = pytest.mark.parametrize("how", ["DmlCompileOp", "DmlCompileGraph"])


def operator(kind, how="DmlCompileOp", **fields):
    return {"type": kind, "desc": fields, "dmlCompileType": how}


def test_a_run_gives_arrays_timings_and_text(device, tmp_path):
    result = Model(counting(tmp_path)).run(device, iterations=3, repeat=2)
    assert result.resources["sum"].dtype == np.float32
    assert result.resources["sum"].tolist() == [6, 12, 18]
    (timing,) = result.timings
    assert (timing.dispatchable, timing.iterations, timing.cpu_cold.samples, timing.cpu_hot.samples) == ("add", 3, 1, 2)
    assert min(timing.cpu_ms) > 0
    first, _, last = result.output.splitlines()
    assert (first, last) == ("Compile Op", "Resource 'sum': 6, 12, 18")


def test_each_run_starts_from_the_initial_values_and_frees_its_memory(device, tmp_path):
    model, before = Model(counting(tmp_path)), device.memory_use().live
    assert [model.run(device).resources["sum"].tolist() for _ in range(2)] == [[1, 2, 3]] * 2
    device.synchronize()
    assert device.memory_use().live <= before


@both_ways
def test_an_owned_tensor_is_copied_at_initialization(device, tmp_path, how):
    owning = operator("ELEMENT_WISE_ADD", how, **ADD["desc"] | {"ATensor": tensor(3, Flags="OWNED_BY_DML")})
    owning |= {"bindings": {"ATensor": "a"}, "executionFlags": ["DISABLE_META_COMMANDS", "DESCRIPTORS_VOLATILE"]}
    resources = {"a": buffer([1, 2, 3]), "b": buffer([10, 20, 30]), "c": buffer(3)}
    commands = dispatch("add", BTensor="b", OutputTensor="a"), dispatch("add", BTensor="b", OutputTensor="c")
    result = Model(save(tmp_path, resources, {"add": owning}, *commands)).run(device)
    assert result.resources["c"].tolist() == [11, 22, 33]
    assert result.output.startswith("Compile Op" if how == "DmlCompileOp" else "Compiling op using IDMLDevice1::")


@both_ways
def test_tensor_arrays_and_offsets(device, tmp_path, how):
    join = operator("JOIN", how, InputCount=2, InputTensors=[tensor(2), tensor(1)], OutputTensor=tensor(3), Axis=0)
    resources = {"a": buffer([1, 2, 3, 4, 5, 6]), "out": buffer(7)}
    ends = {
        "InputTensors": [{"name": "a", "elementOffset": 4}, "a"],
        "OutputTensor": {"name": "out", "elementOffset": 4},
    }
    result = Model(save(tmp_path, resources, {"join": join}, dispatch("join", **ends))).run(device)
    assert result.resources["out"].tolist() == [0, 0, 0, 0, 5, 6, 1]


@both_ways
def test_an_absent_tensor_before_a_present_one(device, tmp_path, how):
    row, column = tensor(1, 1, 1, 2, kind="UINT8"), tensor(1, 1, 2, 1, kind="UINT8")
    product = operator(
        "MATRIX_MULTIPLY_INTEGER", how, ATensor=row, BTensor=column, OutputTensor=tensor(1, 1, 1, 1, kind="INT32")
    )
    resources = {"a": buffer([2, 3], "UINT8"), "b": buffer([10, 100], "UINT8"), "y": buffer(1, "INT32")}
    path = save(tmp_path, resources, {"m": product}, dispatch("m", ATensor="a", BTensor="b", OutputTensor="y"))
    found = Model(path).run(device).resources
    assert (found["y"].tolist(), found["a"].tolist()) == ([320], [2, 3])


@both_ways
def test_an_operator_with_no_input(device, tmp_path, how):
    fill = operator(
        "FILL_VALUE_SEQUENCE", how, OutputTensor=tensor(3), ValueDataType="FLOAT32", ValueStart=1, ValueDelta=0.5
    )
    path = save(tmp_path, {"y": buffer(3)}, {"fill": fill}, dispatch("fill", OutputTensor="y"))
    assert Model(path).run(device).resources["y"].tolist() == [1, 1.5, 2]


def test_what_directml_rejects_is_reported_before_any_command(device, tmp_path):
    wrong = operator("ELEMENT_WISE_ABS", InputTensor=tensor(3), OutputTensor=tensor(2))
    path = save(tmp_path, {"a": buffer(3)}, {"wrong": wrong}, write("a", tmp_path / "a.bin"))
    with pytest.raises(ModelError, match="rejects ELEMENT_WISE_ABS") as caught:
        Model(path).run(device)
    assert caught.value.file == path
    assert "wrong" in caught.value.where
    assert not (tmp_path / "a.bin").exists()
    assert not device.closed


def test_a_failed_write_is_raised_after_the_other_commands(device, tmp_path):
    (tmp_path / "folder").mkdir()
    path = counting(tmp_path, write("sum", tmp_path / "folder"), write("sum", tmp_path / "sum.npy"))
    with pytest.raises((OSError, dx.ArgumentError)):
        Model(path).run(device)
    assert np.load(tmp_path / "sum.npy").tolist() == [1, 2, 3]


def test_print_covers_the_initial_values_and_the_array_the_whole_buffer(device, tmp_path):
    resources = {
        "a": buffer([0, 65, -3], "INT8", sizeInBytes=10),
        "raw": {"initialValues": [{"type": "UINT16", "value": 258}]},
    }
    result = Model(save(tmp_path, resources, {}, show("a"))).run(device)
    assert result.output == "Resource 'a': 0, 65, -3\n"
    assert result.resources["a"].tolist() == [0, 65, -3] + [0] * 7
    assert result.resources["raw"].tolist() == [2, 1]


@pytest.mark.parametrize("option", [{"repeat": 0}, {"iterations": -1}, {"barriers": "all"}, {"warmup": 1.5}])
def test_a_bad_option_is_named(device, tmp_path, option):
    with pytest.raises((dx.ArgumentError, dx.ArgumentTypeError), match=next(iter(option))):
        Model(counting(tmp_path)).run(device, **option)


def test_a_time_limit_overrides_the_iterations(device, tmp_path):
    started = time.perf_counter()
    result = Model(counting(tmp_path)).run(device, iterations=10**9, milliseconds=100, interval=40)
    assert time.perf_counter() - started >= 0.06
    assert 1 <= result.timings[0].iterations <= 3
    assert result.resources["sum"][0] == result.timings[0].iterations


def test_only_the_last_gpu_samples_are_kept(device, tmp_path):
    model = Model(counting(tmp_path))
    assert model.run(device, max_gpu_samples=0).timings[0].gpu_hot is None
    with device.timer() as timer:
        pass
    (timing,) = model.run(device, iterations=5, max_gpu_samples=2).timings
    assert (len(timing.gpu_ms), timing.gpu_overwritten) == ((0, 0) if timer.gpu is None else (2, 3))


TIMING = Timing("op", cpu_ms=(9, 8, 1, 4, 2, 3), gpu_ms=(7, 0.5, 0.25, 0.125, 1), warmup=2)


def test_statistics():
    assert TIMING.cpu_cold == Statistics(2, 8.5, 8, 9, 9)
    assert TIMING.cpu_hot == Statistics(4, 2.5, 1, 3, 4)
    assert TIMING.gpu_cold == Statistics(1, 7, 7, 7, 7)  # the lost sample was a cold one
    assert dataclasses.replace(TIMING, warmup=100).cpu_hot == Statistics(1, 3, 3, 3, 3)
    assert dataclasses.replace(TIMING, warmup=0).gpu_cold is None


def test_timing_lines():
    head = "Dispatch 'op': 6 iterations"
    assert list(timing_lines(TIMING, 0)) == [f"{head}, 3.0000 ms median (CPU), 0.500000 ms median (GPU)"]
    assert list(timing_lines(dataclasses.replace(TIMING, gpu_ms=()), 0)) == [f"{head}, 3.0000 ms median (CPU)"]
    lines = list(timing_lines(TIMING, 2))
    assert lines[:9] == [
        head,
        "CPU Timings (Cold) : 2 samples, 8.5000 ms average, 8.0000 ms min, 9.0000 ms median, 9.0000 ms max",
        "GPU Timings (Cold) : 1 samples, 7.0000 ms average, 7.0000 ms min, 7.0000 ms median, 7.0000 ms max",
        "CPU Timings (Hot)  : 4 samples, 2.5000 ms average, 1.0000 ms min, 3.0000 ms median, 4.0000 ms max",
        "GPU Timings (Hot)  : 4 samples, 0.4688 ms average, 0.1250 ms min, 0.5000 ms median, 1.0000 ms max",
        "GPU samples buffer has 1 samples overwritten.",
        "The timings of each iteration: ",
        "iteration 0: 9.0000 ms (CPU)",
        "iteration 1: 8.0000 ms (CPU), 7.0000 ms (GPU)",
    ]
    assert (len(lines), list(timing_lines(TIMING, 1))) == (13, lines[:6])


def test_values_print_as_in_c():
    values = np.array([6, -0.4323324, 1e6, -0.0, np.inf, np.nan, 1e-5], "f4")
    assert resource_text("x", values, False) == "Resource 'x': 6, -0.432332, 1e+06, -0, inf, nan, 1e-05"
    assert resource_text("x", np.array([2**64 - 1], "u8"), False) == "Resource 'x': 18446744073709551615"
    assert resource_text("x", values[[3, 0]], True) == "Resource 'x':\n[0] -0 (0x80000000)\n[1] 6 (0x40C00000)\n"
    lines = resource_text("x", np.arange(-1, 9, dtype="i2"), True).splitlines()
    assert lines[1:3] == ["[ 0] -1 (0xFFFF)", "[ 1] 0 (0x   0)"]


def test_a_window_that_would_hang_the_device_is_refused(device, tmp_path):
    image = {"InputTensor": tensor(1, 1, 2, 2), "OutputTensor": tensor(1, 1, 1, 1)}
    window = {"Strides": [1, 1], "WindowSize": [2**32 - 1] * 2, "StartPadding": [0, 0], "EndPadding": [0, 0]}
    path = save(tmp_path, {}, {"pool": operator("MAX_POOLING", DimensionCount=2, **image, **window)})
    with pytest.raises(ModelError, match=r"WindowSize is .* the limit is 1,048,576"):
        Model(path).run(device)


def test_a_count_that_directml_would_divide_by_is_refused(device, tmp_path):
    tensors = dict.fromkeys(("QueryTensor", "KeyTensor", "ValueTensor", "OutputTensor"), tensor(1, 2, 4))
    attention = operator("MULTIHEAD_ATTENTION", **tensors, Scale=1, MaskFilterValue=0, HeadCount=0, MaskType="NONE")
    with pytest.raises(ModelError, match="HeadCount is 0"):
        Model(save(tmp_path, {}, {"attention": attention})).run(device)
