"""The other real plugins: Qualcomm's on a modelled Hexagon, Intel's NPU compiler, NVIDIA's, and WebGPU."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import pydxml as dx
from pydxml.onnx import InferenceSession, _compiled, plugins
from tests.cli.running import run
from tests.onnx.models import DETERMINANT, assert_right, on_the_cpu
from tests.providers import worlds
from tests.providers.models import IMAGE, NETWORK, ONLY_DETERMINANT, compiled_entries, network

QNN = "QNNExecutionProvider"
FREE_NETWORK = network(batch="batch").SerializeToString()


def assert_runs_the_network(session):
    assert_right(session.run({"x": IMAGE}).values(), on_the_cpu(NETWORK, {"x": IMAGE}))


@pytest.mark.skipif("dx.find_adapter().kind == 'software'", reason="ONNX Runtime gives plugins no software adapter")
@pytest.mark.world("with_vulkan")
def test_webgpu_is_judged_by_what_is_left_to_the_cpu():
    """ONNX Runtime lists no node for it."""
    options = {"provider": "WebGPU", "provider_options": {"dawnBackendType": "Vulkan"}}
    kind = dx.find_adapter().kind
    session = dx.Session(NETWORK, kind, cpu_fallback="error", **options)
    assert (session.provider, session.device) == ("WebGpuExecutionProvider", None)
    for _ in range(4):
        assert_runs_the_network(session)
    with pytest.warns(dx.CpuFallbackWarning, match="Det 'determinant'"):
        assert dx.Session(DETERMINANT, kind, **options).run({"x": np.eye(2, dtype="f4")})["y"] == 4
    with pytest.raises(dx.UnsupportedError, match="runs no node"):
        dx.Session(ONLY_DETERMINANT, kind, **options)


@pytest.mark.long
@pytest.mark.world("snapdragon")
class TestHexagon:
    @staticmethod
    def test_it_gets_qnn_and_is_compiled_once():
        with mock.patch.object(_compiled, "compile_model", wraps=_compiled.compile_model) as compiling:
            for _ in range(2):
                session = dx.Session(NETWORK, "npu", cpu_fallback="error")
                assert (session.provider, session.adapter) == (QNN, dx.find_adapter(kind="npu"))
                assert_runs_the_network(session)
        assert compiling.call_count == len(compiled_entries()) == 1
        assert session.verify()
        for choice in "gpu", "cpu", "npu":
            session.device = choice
            assert_runs_the_network(session)

    @staticmethod
    def test_where_it_would_run_on_the_cpu_it_raises():
        with pytest.raises(dx.UnsupportedError, match=r"runs no node.*free_dimensions=\{'batch': "):
            dx.Session(FREE_NETWORK, "npu")
        assert_runs_the_network(dx.Session(FREE_NETWORK, "npu", free_dimensions={"batch": 1}, cpu_fallback="error"))
        with pytest.raises(dx.UnsupportedError, match=r"QNN on 'Qualcomm\(R\) Adreno.* runs no node"):
            dx.Session(NETWORK, "gpu", provider=QNN)  # the x64 folder has no backend for a GPU

    @staticmethod
    def test_the_drop_in_takes_qnns_usual_options():
        session = InferenceSession(NETWORK, providers=[(QNN, {"backend_path": "QnnHtp.dll"})]).session
        assert (session.provider, session.adapter.kind) == (QNN, "npu")
        assert_runs_the_network(session)

    @staticmethod
    def test_a_process_that_leaves_its_session_open_ends_well(tmp_path):
        (script := tmp_path / "app.py").write_text(
            "import pydxml\nfrom tests.providers.models import SQUARE, X\n"
            "pydxml.kept = pydxml.Session(SQUARE, 'npu')\nprint(pydxml.kept.run({'x': X})['y'].sum())"
        )
        command = [sys.executable, "-m", "tests.providers.worlds", "snapdragon", script]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert (result.returncode, result.stdout.split()[-1]) == (0, "55.0"), result.stderr

    @staticmethod
    def test_another_copy_can_be_loaded_by_its_path(tmp_path):
        [first] = (each for each in dx.providers() if each.name == QNN and each.adapter and each.adapter.kind == "npu")
        copy = Path(shutil.copytree(first.library.parent, tmp_path / "qnn"), first.library.name)
        assert_runs_the_network(dx.Session(NETWORK, "npu", provider=copy, cpu_fallback="error"))

    @staticmethod
    def test_nvidias_plugin_is_found_and_without_its_driver_stops_nothing():
        sys.path += worlds.wheel("TENSORRT")
        [found] = (each for each in plugins() if each.name == "NvTensorRTRTXExecutionProvider")
        assert found.library.name == "onnxruntime_providers_nv_tensorrt_rtx.dll"
        assert json.loads(run("adapters", "--json").stdout)[1]["providers"] == [QNN, "DmlExecutionProvider"]


@pytest.mark.long
@pytest.mark.world("intels_compiler")
def test_intels_compiler_takes_fixed_sizes_and_refuses_free_ones():
    with pytest.raises(dx.UnsupportedError, match=r"Boost' refuses the model; .*free_dimensions=\{'batch': "):
        dx.Session(FREE_NETWORK, "npu")
    session = dx.Session(FREE_NETWORK, "npu", free_dimensions={"batch": 1}, cpu_fallback="error")
    assert (session.provider, session.cpu_nodes, len(compiled_entries())) == ("OpenVINOExecutionProvider", (), 1)
    with pytest.raises(dx.OrtError):  # there is no such NPU, and nothing takes its place
        session.run({"x": IMAGE})
