"""Each known fault: plain onnxruntime still has it, and Session gives the right values."""

import contextlib
import subprocess
import sys
import warnings

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pydxml as dx
from pydxml.onnx._analysis import Analysis
from pydxml.onnx._editing import Editor
from pydxml.onnx._faults import FAULTS
from pydxml.onnx._model import Fact
from tests.onnx.fault_cases import CASES, case, crop, normal
from tests.onnx.fused_graphs import Program
from tests.onnx.models import AFFINE, model, on_the_cpu, proto, through_onnxruntime
from tests.processes import run_script

FAULTY = {name: each for name, each in CASES.items() if each.fault}
# These cannot be shown by comparing one run's values, so each has tests of its own.
TESTED_APART = {"frozen value", "refused graph", "resize crash"}
DEPENDS_ON_THE_DRIVER = {
    "negative power": "NVIDIA's driver gives the right infinity",
    **dict.fromkeys(
        ("empty Sum", "empty L2", "empty product", "empty Einsum"), "the output is left unwritten, and may be 0 by luck"
    ),
}


def assert_right(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind != "f":  # assert_allclose would round 64-bit integers
            assert_array_equal(np.asarray(got), wanted, strict=True)
            continue
        tolerance = 2e-2 if wanted.dtype == "f2" else 1e-4
        assert_allclose(np.asarray(got), wanted, tolerance, tolerance, strict=True)


def test_every_fault_has_a_case():
    assert {each.fault for each in FAULTY.values()} | TESTED_APART == {fault.name for fault in FAULTS}


@pytest.mark.parametrize("name", CASES)
def test_session_is_right(device, name):
    each = CASES[name]
    with warnings.catch_warnings(action="error"), dx.Session(each.model, device, cpu_fallback="allow") as session:
        assert_right(session.run(each.feeds).values(), each.expected())
        assert_right(session.run({key: device.tensor(x) for key, x in each.feeds.items()}).values(), each.expected())
        assert not each.fault or each.fault in {workaround.fault for workaround in session.workarounds}


@pytest.mark.no_validation(reason="it shows faults below pydxml")
@pytest.mark.parametrize("name", FAULTY)
def test_plain_onnxruntime_is_still_wrong(device, provider, name):
    if name in DEPENDS_ON_THE_DRIVER and not device.adapter.description.startswith("llvmpipe"):
        pytest.skip(DEPENDS_ON_THE_DRIVER[name])
    each = FAULTY[name]
    expected = each.expected()
    with pytest.raises(Exception, match=r"[Nn]ot equal|ONNXRuntimeError|Failed to find node output"):
        assert_right(through_onnxruntime(each.model, each.feeds, provider), expected)


@pytest.mark.no_validation(reason="the device is removed")
def test_a_missing_zero_point_would_remove_the_device():
    script = """
        import pydxml as dx, numpy as np, pytest
        from tests.onnx.fault_cases import case
        body = "q = QuantizeLinear(x, s)  y = DequantizeLinear(q, t)"
        each = case("", body, {"x": np.float32([1, 2]), "s": np.float32(0.5)}, t=np.float32(2))
        print(dx.Session(each.model).run(each.feeds)["y"])
        with pytest.raises(dx.DeviceRemovedError):
            dx.Session(each.model, workarounds=False).run(each.feeds)
    """
    assert run_script(script) == "[4. 8.]"


def test_a_resize_that_crashes_is_refused_by_name(device):
    with pytest.raises(dx.UnsupportedError, match="the Resize node 'crop' crashes"):
        dx.Session(crop("axes=[2,3], ", [0, 0, 1, 1], [3, 3]).model, device)


@pytest.mark.no_validation(reason="it shows a fault below pydxml")
def test_plain_onnxruntime_still_crashes_on_that_resize(provider):
    script = f"""if True:
        import ctypes
        from tests.onnx.fault_cases import crop
        from tests.onnx.models import through_onnxruntime
        ctypes.windll.kernel32.SetErrorMode(2)  # no dialog, and no debugger
        for each in crop("", [0] * 4 + [1] * 4, [1, 1, 3, 3]), crop("axes=[2,3], ", [0, 0, 1, 1], [3, 3]):
            print(through_onnxruntime(each.model, each.feeds, {provider!r})[0].shape, flush=True)
    """
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (child.stdout.strip(), child.returncode >= 0xC0000000) == ("(1, 1, 3, 3)", True), child.stderr


@pytest.mark.no_validation(reason="it shows a fault below pydxml")
def test_plain_onnxruntime_still_freezes_a_value(device, provider):
    import onnxruntime

    x, bounds = np.float32([0, 2, 5]), np.float32([[1], [4]])
    data = case("", "y = Clip(x, k)", {"x": x, "k": bounds[0, 0]}, fixed=True).model

    def second_run(capture):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("ep.dml.enable_graph_capture", capture)
        session = onnxruntime.InferenceSession(data, options, [provider], enable_fallback=False)
        place = "dml", device.adapter.ort_device_id
        values, result = (onnxruntime.OrtValue.ortvalue_from_numpy(x, *place) for _ in range(2))
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", values)
        binding.bind_ortvalue_output("y", result)
        for bound in bounds:
            binding.bind_cpu_input("k", bound.reshape(()))
            session.run_with_iobinding(binding)
            (y,) = binding.copy_outputs_to_cpu()
        return y.tolist()

    assert (second_run("0"), second_run("1")) == ([4, 4, 5], [1, 2, 5])


@pytest.mark.parametrize(
    "body",
    [
        "y = Pow(x, two)",
        "y = Pow(two, x)",
        "e = Constant<value = float {2}>()  y = Pow(x, e)",
        "k = Constant<value_float = 0.5>()  e = Identity(k)  y = Pow(x, e)",
        "k = Constant<value_int = 2>()  e = CastLike(k, x)  y = Pow(x, e)",
        "k = Constant<value = float16 {16384}>()  e = Cast<to=1>(k)  y = Pow(x, e)",
    ],
)
def test_a_power_with_a_positive_constant_is_left_alone(device, body):
    with dx.Session(case("", body, {"x": normal(3)}, two=np.float32(2)).model, device) as session:
        assert session.workarounds == ()


def test_an_exponent_that_a_run_overrides_is_cured_then(device):
    each = case("", "y = Pow(x, e)", {"x": np.float32([0, 3]), "e": np.float32(0)}, e=np.float32(2))
    with dx.Session(each.model, device) as session:
        assert (session.run({"x": [0, 3]})["y"].tolist(), session.workarounds) == ([0, 9], ())
        assert session.run(each.feeds)["y"].tolist() == [1, 1]


def test_verify_reports_a_cast_that_stops_short_of_infinity(device):
    each = case("", "y = Cast<to=10>(x)", {"x": np.float32([1, 1e6])})
    with dx.Session(each.model, device) as session:
        is_right = session.run(each.feeds)["y"].tolist() == [1, np.inf]  # drivers differ
        assert bool(session.verify(each.feeds)) == is_right


@pytest.mark.parametrize("is_bound", [False, True])
@pytest.mark.parametrize("options", [{}, {"graph_capture": True}], ids=["plain", "captured"])
def test_the_first_nan_in_an_array_brings_its_cure(device, options, is_bound):
    feeds = {"x": np.float32([3, -1]), "other": np.float32([1, -1])}
    each = case("", "n = Neg(x)  [met] y = Relu(n)  z = Relu(other)", feeds, outputs="y, z")
    with dx.Session(each.model, device, **options) as session:
        run = session.bind(feeds).run if is_bound else lambda: session.run(feeds)
        assert (run()["y"].tolist(), run()["y"].tolist(), session.workarounds) == ([0, 1], [0, 1], ())
        feeds["x"][0] = np.nan
        assert_array_equal([run()["y"], run()["y"]], [[np.nan, 1]] * 2)
        assert [each.node for each in session.workarounds] == ["the Relu node 'met'"]


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_infinity_is_not_taken_for_nan(device, dtype):
    each = case("", "y = Relu(x)", {"x": np.array([np.inf, -np.inf, -0.0], dtype)})
    with dx.Session(each.model, device) as session:
        assert (session.run(each.feeds)["y"].tolist(), session.workarounds) == ([np.inf, 0, 0], ())


def test_verify_reports_a_nan_that_is_dropped_far_from_its_source(device):
    each = case("", "r = Sqrt(x)  n = Neg(r)  y = Relu(n)", {"x": np.float32([-1, 4])})
    with dx.Session(each.model, device) as session:
        report = session.verify(each.feeds)
        assert (bool(report), report.outputs[0].expected, report.node) == (False, "nan", "the Relu node that gives 'y'")


def test_a_model_in_the_ort_format_is_said_to_be_unexamined(device, tmp_path):
    import onnxruntime

    each, options = CASES["(4, 3) @ vector"], onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path := tmp_path / "model.ort"), 3
    onnxruntime.InferenceSession(each.model, options, ["CPUExecutionProvider"])
    with pytest.warns(dx.KnownFaultWarning, match=r"\.ort format, which is not examined"):
        session = dx.Session(path, device)
    with session:
        assert [(each.fault, each.cure) for each in session.workarounds] == [("unreadable", None)]
        assert not session.verify(each.feeds)
    with warnings.catch_warnings(action="error"):
        dx.Session(path, device, workarounds=False).close()
    with pytest.warns(dx.KnownFaultWarning, match="its runs are not captured"):
        dx.Session(path, device, workarounds=False, graph_capture=True).close()


def test_a_graph_that_is_refused_runs_unfused(device):
    program = Program(547)
    assert program.outcome(workarounds=False) == (False, ["OrtError"])
    assert program.outcome() == (True, ["refused graph"])


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1500), marks=pytest.mark.long)], ids=["few", "many"]
)
def test_random_fused_graphs_are_right(seeds):
    assert [str(program) for program in map(Program, seeds) if not program.outcome()[0]] == []


def test_one_empty_output_does_not_spoil_the_others(device, provider):
    each = case("", "y = Slice(x, s, s)  z = Abs(x)", {"x": abs(normal(2))}, outputs="y, z", s=np.int64([0]))
    assert not np.array_equal(through_onnxruntime(each.model, each.feeds, provider)[1], each.feeds["x"])
    with dx.Session(each.model, device) as session:
        for x in abs(normal(2, 2)):
            assert_right(session.run({"x": x}).values(), [x[:0], x])
        assert_right(session.run({"x": x}, out={"z": np.empty(2, "f4")}).values(), [x[:0], x])


def test_what_has_no_cure_is_warned_of_once_by_name(device):
    each = case("", "[total] y = ReduceSum(x)", {"x": normal(0)}, opset=8)
    with dx.Session(each.model, device) as session:
        with pytest.warns(dx.KnownFaultWarning, match="the ReduceSum node 'total' leaves.*operator set 9") as caught:
            session.run(each.feeds)
            session.run(each.feeds)
        assert [(warning.filename) for warning in caught] == [__file__]
        assert [(each.fault, each.cure) for each in session.workarounds] == [("empty input", None)]


@pytest.mark.parametrize("name", ["Mod f4", "regions"])
def test_a_cure_on_the_cpu_becomes_a_warning_where_the_cpu_is_forbidden(device, name):
    with pytest.warns(dx.KnownFaultWarning, match='needs the CPU, which cpu_fallback="error" forbids'):
        session = dx.Session(CASES[name].model, device, cpu_fallback="error")
    with session:
        assert session.cpu_nodes == ()


@pytest.mark.parametrize("name", ["Mod f4", "regions"])
def test_a_cure_on_the_cpu_comes_before_graph_capture(device, name):
    each = CASES[name]
    with dx.Session(each.model, device, cpu_fallback="allow", graph_capture=True) as session:
        for _ in range(2):
            assert_right(session.run(each.feeds).values(), each.expected())


@pytest.mark.parametrize("call", ["Sinh(v)", "Asinh(v)", "Mod<fmod=1>(v, v)"])
def test_a_node_whose_type_is_not_known_is_warned_of(device, monkeypatch, call):
    monkeypatch.setattr(Analysis, "_infer", lambda *_: lambda name: Fact())  # as when ONNX Runtime cannot infer them
    with pytest.warns(dx.KnownFaultWarning, match=f"{call[:3]}.*the type of 'v' is not known"):
        dx.Session(case("", f"v = Neg(x)  y = {call}", {"x": normal(3)}).model, device).close()


def test_a_remainder_of_integers_stays_on_the_device(device):
    with dx.Session(case("", "y = Mod(x, x)", {"x": np.int32([7])}).model, device) as session:
        assert (session.workarounds, session.cpu_nodes) == ((), ())


def test_a_cure_that_is_refused_becomes_a_warning(device, monkeypatch):
    monkeypatch.setattr(
        Editor, "over_axes", lambda edit, operator, value, axes, giving="": edit("Nil", value, giving=giving)
    )
    with pytest.warns(dx.KnownFaultWarning, match="MatMul.*refuses the model with its cures"):
        dx.Session(CASES["(4, 3) @ vector"].model, device, log_level="fatal").close()


@pytest.mark.parametrize("opset", [9, 11, 12, 13, 18, 21])
def test_int64_is_ordered_in_every_operator_set(device, opset):
    x = np.int64([1, 2**31, 3_000_000_000, -5])
    calls = {"Less(x, one)": x < 1, "ArgMax<keepdims=0>(x)": x.argmax(), "ReduceMax<keepdims=0>(x)": x.max()}
    calls |= {"Min(x, one)": np.minimum(x, 1), "GreaterOrEqual(x, one)": x >= 1} if opset >= 12 else {}
    body = "  ".join(f"y{at} = {call}" for at, call in enumerate(calls))
    outputs = ", ".join(f"y{at}" for at in range(len(calls)))
    truth = [*calls.values()]
    if opset >= 11:
        body, outputs, truth = f"{body}  best, at = TopK(x, k)", f"{outputs}, best", [*truth, x[2:3]]
    each = case("", body, {"x": x}, outputs=outputs, opset=opset, truth=truth, one=np.int64(1), k=np.int64([1]))
    fallback = "allow" if opset < 12 else "error"  # DirectML lacks the older reductions of integers
    with warnings.catch_warnings(action="error"), dx.Session(each.model, device, cpu_fallback=fallback) as session:
        assert_right(session.run(each.feeds).values(), each.truth)


def test_the_table_can_be_turned_off(device):
    each = CASES["(4, 3) @ vector"]
    with dx.Session(each.model, device, workarounds=False) as session:
        assert session.workarounds == ()
        assert not np.allclose(session.run(each.feeds)["y"], each.expected()[0])


def test_a_model_that_matches_nothing_is_given_as_it_is(device):
    with dx.Session(AFFINE, device) as session:
        loaded = session._runner.instance
        for rows in 1, 2, 50:
            session.run({"x": normal(rows, 3)})
        assert (session.workarounds, session._runner.instance, loaded.treatment.model.is_edited) == ((), loaded, False)


def test_a_cure_that_a_run_brings_leaves_other_runs_right(device):
    each = CASES["empty product"]
    a, b = normal(2, 3), normal(3, 2)
    with dx.Session(each.model, device) as session:
        bound = session.bind({"a": device.tensor(a), "b": b})
        earlier = bound.run()["y"]
        assert session.workarounds == ()
        assert_array_equal(session.run(each.feeds)["y"], np.zeros((2, 2)))
        assert_right([earlier, bound.run()["y"], session.run({"a": a, "b": b})["y"]], [a @ b] * 3)


@pytest.mark.parametrize("folder", ["plain", "モデル"])
def test_a_rewritten_model_keeps_its_external_data_and_its_facts(device, tmp_path, folder):
    matrix, path = normal(300, 3), tmp_path / "model.onnx"
    source = proto("g (float[3] v) => (float[300] y) { y = MatMul(m, v) }", header=', producer_name: "maker"', m=matrix)
    onnx.save(source, path, save_as_external_data=True, location="weights.bin")
    (tmp_path / folder).mkdir()
    for name in "model.onnx", "weights.bin":
        (tmp_path / name).rename(tmp_path / folder / name)
    with dx.Session(tmp_path / folder / "model.onnx", device) as session:
        assert (session.metadata.producer, session.metadata.graph_name, len(session.workarounds)) == ("maker", "g", 1)
        assert_right(session.run({"v": matrix[0]}).values(), [matrix @ matrix[0]])


def test_a_file_that_has_changed_is_not_loaded_again(device, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(CASES["empty product"].model)
    with dx.Session(path, device) as session:
        path.write_bytes(AFFINE)
        with pytest.raises(dx.ArgumentError, match="has changed"):
            session.run(CASES["empty product"].feeds)
        assert session.run({"a": [[2]], "b": [[3]]})["y"] == 6


@pytest.mark.parametrize("fixed", [False, True])
def test_a_refused_node_is_named_with_its_shapes_and_the_limit(device, fixed):
    body = "r = Relu(a)  first = MatMul(b, b)  wide = Reshape(r, s)  y = MatMul(wide, first)  z = Neg(y)"
    each = case(
        "", body, {"a": normal(8, 4, 3), "b": normal(3, 3)}, outputs="z", fixed=fixed, s=np.int64([2, 2, 2, 4, 3])
    )
    inputs = r"'wide' float\[2, 2, 2, 4, 3\], 'first' float\[3, 3\]"
    message = f"refuses the MatMul node that gives 'y', whose inputs are {inputs}. Its limit for MatMul is rank 4"
    with pytest.raises(dx.OrtError, match=message):
        dx.Session(each.model, device, log_level="fatal").run(each.feeds)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_floats_that_numpy_lacks_pass_as_ml_dtypes(device, monkeypatch, name):
    import ml_dtypes

    x, kind = np.array([1.5, -2], getattr(ml_dtypes, name)), name.replace("_", "")
    data = model(f"g ({kind}[2] x) => ({kind}[2] y) {{ f = Cast<to=1>(x)  n = Neg(f)  y = CastLike(n, x) }}")
    with dx.Session(data, device, cpu_fallback="allow") as session:
        assert_array_equal(session.run({"x": x})["y"], -x, strict=True)
        assert session.verify()
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with (
        dx.Session(data, device, cpu_fallback="allow") as session,
        pytest.raises(dx.UnsupportedError, match="ml_dtypes"),
    ):
        session.run({"x": x})


def test_damage_anywhere_gives_our_error_or_a_model(device):
    each, random = CASES["in a function"], np.random.default_rng(0)
    for _ in range(150):
        data = bytearray(each.model)
        data[random.integers(len(data))] = random.integers(256)
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(dx.Error):
            dx.Session(data, device, log_level="fatal").close()
    with dx.Session(each.model + b"\x38\x00", device) as session:  # a graph that is a number counts as unknown
        assert_right(session.run(each.feeds).values(), on_the_cpu(each.model, each.feeds))
