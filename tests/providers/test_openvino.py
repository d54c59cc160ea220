"""Intel's real plugin, on the CPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml.onnx import InferenceSession, _compiled
from pydxml.onnx.loading import _cache
from pydxml.onnx.loading._shelf import Shelf
from pydxml.onnx.providers._plugins import with_defaults
from tests.cli.running import run
from tests.onnx.models import DETERMINANT, assert_right, model, on_the_cpu
from tests.providers.models import (
    FREE_SQUARE,
    IMAGE,
    NETWORK,
    ONLY_DETERMINANT,
    SQUARE,
    X,
    compiled_entries,
    in_the_ort_format,
    network,
)

pytestmark = pytest.mark.world("intel")
OPENVINO = "OpenVINOExecutionProvider"


def load(data, **options):
    return dx.Session(data, "cpu", provider=OPENVINO, **options)


def compilations():
    return mock.patch.object(_compiled, "compile_model", wraps=_compiled.compile_model)


def assert_runs_the_network(session, data=NETWORK):
    assert_right(session.run({"x": IMAGE}).values(), on_the_cpu(data, {"x": IMAGE}))


def test_it_is_found_in_its_wheel_and_listed_once():
    cpu, listed = (each for each in dx.providers() if each.adapter is None)
    assert (cpu.name, listed.name, listed.version[:5]) == ("CPUExecutionProvider", OPENVINO, "1.8.1")
    assert listed.library.name == "onnxruntime_providers_openvino_plugin.dll"
    assert dx.Session(SQUARE, "cpu").provider == cpu.name
    for arguments in {"device": listed}, {"device": "cpu", "provider": listed.library}:
        assert dx.Session(SQUARE, **arguments).provider == OPENVINO


def test_it_runs_all_of_a_network_with_no_rewrite():
    with load(NETWORK, cpu_fallback="error") as session:
        assert (session.provider, session.adapter, session.device) == (OPENVINO, None, None)
        assert (session.cpu_nodes, session.workarounds) == ((), ())
        for _ in range(4):  # later runs take a shorter way
            assert_runs_the_network(session)
        report = session.verify()
        assert report and min(each.signal_to_noise for each in report.outputs) > 100


def test_free_dimensions_tensors_and_bound_runs():
    session, x = load(FREE_SQUARE), X.copy()
    assert_array_equal(session.run({"x": X[:1]})["y"], X[:1] ** 2)
    assert_array_equal(session.run({"x": dx.default_device().tensor(X)})["y"].numpy(), X**2)
    call = session.bind({"x": x}, out={"y": x})
    call.run(), call.run()
    assert_array_equal(x, X**4)


def test_the_provider_stays_with_the_session_for_where_it_is_offered():
    session, device = load(NETWORK), dx.default_device()
    [plain] = (each for each in dx.providers() if each.name == "CPUExecutionProvider")
    for choice, name in (device, "Dml"), ("cpu", "OpenVINO"), (plain, "CPU"), (device.adapter, "Dml"):
        session.device = choice
        assert session.provider == f"{name}ExecutionProvider"
        assert_runs_the_network(session)


def test_what_it_leaves_to_the_cpu_falls_under_the_rule():
    for _ in range(2):  # the second time it is compiled already
        with pytest.warns(dx.CpuFallbackWarning, match="OpenVINO on the CPU leaves .*: Det 'determinant'"):
            assert load(DETERMINANT).run({"x": np.eye(2, dtype="f4")})["y"] == 4
    with pytest.raises(dx.UnsupportedError, match="Det 'determinant'"):
        load(DETERMINANT, cpu_fallback="error")


def test_running_no_node_is_a_failure_whatever_the_rule():
    for _ in range(2):
        with pytest.raises(
            dx.UnsupportedError, match="runs no node of the model, and refuses these: Det 'determinant'"
        ):
            load(ONLY_DETERMINANT, cpu_fallback="allow")


def test_so_it_is_in_the_ort_format(tmp_path):
    with pytest.raises(dx.UnsupportedError, match="runs no node"):
        load(in_the_ort_format(ONLY_DETERMINANT, tmp_path))
    assert_runs_the_network(load(in_the_ort_format(NETWORK, tmp_path), cpu_fallback="error"))


def test_an_index_out_of_range_raises():
    table = np.arange(8, dtype="f4").reshape(4, 2)
    session = load(model("g (int64[2] at) => (float[2, 2] y) { y = Gather(table, at) }", table=table))
    assert_array_equal(session.run({"at": [3, -4]})["y"], table[[3, 0]])
    with pytest.raises(dx.BadIndexError, match="index 4"):
        session.run({"at": [0, 4]})


def test_a_weight_that_is_listed_as_an_input_is_constant():
    session = load(model("g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=np.float32([2, 3])))
    assert (session.overridable, session.run({"x": [1, 1]})["y"].tolist()) == ((), [2, 3])
    with pytest.raises(dx.ArgumentError, match="no input 'w'"):
        session.run({"x": [1, 1], "w": [5, 7]})


def test_it_keeps_to_float32_unless_told_otherwise():
    """On a CPU that has bfloat16, it would take that."""
    config = {"CPU": {"NUM_STREAMS": "1"}}
    assert_runs_the_network(load(NETWORK, provider_options={"load_config": json.dumps(config)}))
    faster = with_defaults(OPENVINO, {"load_config": '{"CPU": {"EXECUTION_MODE_HINT": "PERFORMANCE"}}'})
    assert json.loads(faster["load_config"])["CPU"] == {"EXECUTION_MODE_HINT": "PERFORMANCE"}
    with pytest.raises(dx.ArgumentError, match="load_config must be JSON"):
        load(NETWORK, provider_options={"load_config": "config.json"})


def test_a_model_is_compiled_once_and_says_the_same_of_itself():
    plain = dx.Session(NETWORK, "cpu")
    with compilations() as compiling:
        sessions = [load(NETWORK), load(NETWORK)]
    assert compiling.call_count == len(compiled_entries()) == 1
    for session in sessions:
        assert (session.inputs, session.outputs, session.metadata) == (plain.inputs, plain.outputs, plain.metadata)
        assert_runs_the_network(session)


def test_options_and_sizes_are_part_of_the_key():
    with compilations() as compiling:
        for _ in range(2):
            load(FREE_SQUARE)
            load(FREE_SQUARE, provider_options={"load_config": json.dumps({"CPU": {"NUM_STREAMS": "1"}})})
            assert load(FREE_SQUARE, free_dimensions={"batch": 2}).inputs[0].shape == (2, 3)
    assert compiling.call_count == 3


@pytest.mark.parametrize("is_external", [False, True])
def test_so_is_each_byte_of_the_weights(tmp_path, is_external):
    made, folder = network(), tmp_path / "モデル"
    folder.mkdir()
    for _ in range(2):
        weights = onnx.numpy_helper.to_array(made.graph.initializer[1]).copy()
        weights[256] += 1
        made.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(weights, "m"))
        data = made.SerializeToString()
        (folder / "weights").unlink(missing_ok=True)
        onnx.save(onnx.load_from_string(data), folder / "m.onnx", save_as_external_data=is_external, location="weights")
        assert_runs_the_network(load(folder / "m.onnx"), data)
    assert len(compiled_entries()) == 2


@pytest.mark.parametrize("harm", ["cut", "flipped", "stale"])
def test_a_damaged_or_stale_entry_is_made_anew(harm):
    load(NETWORK)
    [entry] = compiled_entries()
    data = entry.read_bytes()
    if harm == "stale":  # whole as a file, and yet not what the plugin takes
        stale = onnx.load_from_string(data[32:])
        next(each for each in stale.graph.node[0].attribute if each.name == "source").s = b"an older plugin"
        Shelf(entry.parent, 9, 2**30).write(entry.name, stale.SerializeToString())
    else:
        entry.write_bytes(data[:999] if harm == "cut" else data[:9999] + bytes([data[9999] ^ 1]) + data[10000:])
    with compilations() as compiling:
        assert_runs_the_network(load(NETWORK))
        assert_runs_the_network(load(NETWORK))
    assert compiling.call_count == 1


def test_past_its_limit_the_cache_drops_what_was_used_longest_ago():
    first, second, third = (network(seed).SerializeToString() for seed in range(3))
    load(first), load(second)
    for age, entry in enumerate(compiled_entries(), 1):
        os.utime(entry, (age, age))
    with mock.patch.object(_cache, "COMPILED_BYTES", entry.stat().st_size * 5 // 2), compilations() as compiling:
        load(first), load(third), load(first), load(third)
        assert (compiling.call_count, len(compiled_entries())) == (1, 2)
        load(second)
        assert compiling.call_count == 2


def test_it_does_without_a_cache(tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder would be")
    assert_runs_the_network(load(NETWORK))


def test_a_model_that_was_compiled_elsewhere_finds_its_files(tmp_path):
    (made := tmp_path / "made").mkdir()
    load(NETWORK, config={"ep.context_enable": 1, "ep.context_file_path": made / "m.onnx"}).close()
    assert sorted(each.suffix for each in made.iterdir()) == [".bin", ".onnx"]
    assert_runs_the_network(load(Path(shutil.copytree(made, tmp_path / "moved"), "m.onnx")))
    assert compiled_entries() == []


def test_a_missing_weights_file_is_named(tmp_path):
    onnx.save(network(), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    with pytest.raises(dx.ArgumentError, match="weights, which does not exist"):
        load(tmp_path / "m.onnx")


def test_the_drop_in_takes_it_by_name():
    session = InferenceSession(SQUARE, providers=[(OPENVINO, {"device_type": "CPU"}), "CPUExecutionProvider"])
    assert session.get_providers() == [OPENVINO, "CPUExecutionProvider"]
    assert_array_equal(session.run(None, {"x": X})[0], X * X)


def test_doctor_and_check(tmp_path):
    assert "  The CPU: CPU 1." in (printed := run("doctor").stdout) and ", OpenVINO 1.8.1" in printed
    (path := tmp_path / "m.onnx").write_bytes(NETWORK)
    result = run("check", str(path), "--adapter", "cpu", "--provider", "openvino", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["agrees"], report["adapter"], report["provider"]) == (0, True, "CPU", OPENVINO)


def test_a_later_launch_imports_no_onnx_and_ends_cleanly_with_its_session_open(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(SQUARE)
    load(path)
    (script := tmp_path / "app.py").write_text(
        "import sys, pydxml\n"
        f"pydxml.kept = session = pydxml.Session(sys.argv[1], 'cpu', provider={OPENVINO!r})\n"
        "print(session.run({'x': [[2] * 3] * 2})['y'].sum(), 'onnx' in sys.modules)"
    )
    command = [sys.executable, "-m", "tests.providers.worlds", "intel", script, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout.strip()) == (0, "24.0 False"), result.stderr
