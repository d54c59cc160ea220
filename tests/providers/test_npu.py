"""A modelled laptop with two GPUs and an NPU, whose plugin is the stand-in or is missing."""

import ctypes
import json
import os
import runpy
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from unittest import mock

import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml.onnx import InferenceSession, advice_for
from pydxml.selftest import _running, _worker
from tests.cli.running import run
from tests.onnx.models import model
from tests.providers import worlds
from tests.providers.models import FREE_SQUARE, ONLY_DETERMINANT, SQUARE, X
from tests.standins import d3d12, machines, modelled

pytestmark = pytest.mark.world("laptop")
STANDIN, DIRECTML, CPU = (f"{name}ExecutionProvider" for name in ("Standin", "Dml", "CPU"))
LAPTOP = machines.CORE_ULTRA_OLDER
CHAIN = model("g (float[2, 3] x) => (float[2, 3] y) { [plus] a = Add(x, x)  [times] m = Mul(a, a)  y = Add(m, m) }")
HALVES = model("g (float[2, 3] x) => (y) { m = Mul(x, x)  h = Cast<to = 10>(m)  y = Cast<to = 1>(h) }")


def fault(name):
    os.environ["PYDXML_STANDIN_FAULT"] = name


def uninstall():
    del os.environ["PYDXML_PLUGINS"]


def with_the_npu(**facts):
    return modelled(
        replace(LAPTOP, adapters=tuple(replace(x, **facts) if "AI" in x.description else x for x in LAPTOP.adapters))
    )


def test_each_adapter_is_listed_with_its_default_first():
    listed = [(each.short_name, each.adapter and each.adapter.luid) for each in dx.providers()]
    nvidia, intel, npu, software = (each.luid for each in LAPTOP.adapters)
    assert [each for each in listed if each[0] != "WebGpu"] == [
        *(("DirectML", nvidia), ("DirectML", intel), ("Standin", npu), ("DirectML", npu)),
        *(("DirectML", software), ("CPU", None)),
    ]
    [ours] = (each for each in dx.providers() if each.name == STANDIN)
    assert (ours.library, ours.version) == (worlds.standin().resolve(), "1.2.3")


def test_an_npu_gets_its_plugin_and_no_direct3d_device():
    npu = dx.find_adapter(kind="npu")
    for choice in "npu", "ai boost", npu:
        with d3d12.failing("CreateCommandQueue", 0x80004005):
            session = dx.Session(SQUARE, choice)
        assert (session.provider, session.adapter, session.device) == (STANDIN, npu, None)
        assert_array_equal(session.run({"x": X})["y"], X * X)
    assert repr(session).endswith("with Standin on 'Intel(R) AI Boost'>")
    for arguments in {"device": "npu", "provider": DIRECTML}, {"device": dx.Device(npu)}:
        assert dx.Session(SQUARE, **arguments).device.adapter == npu


def test_with_no_plugin_it_gets_directml_and_errors_name_the_wheel():
    uninstall()
    assert dx.Session(SQUARE, "npu").provider == DIRECTML
    wheel = r"OpenVINO is not installed; to use it on 'Intel\(R\) AI Boost', run `pip install onnxruntime-ep-openvino`"
    with pytest.raises(dx.UnsupportedError, match=f"Det 'determinant'; {wheel}"):
        dx.Session(ONLY_DETERMINANT, "npu", cpu_fallback="error")
    with d3d12.failing("CreateCommandQueue", 0x887A0004), pytest.raises(dx.UnsupportedError, match=wheel):
        dx.Session(SQUARE, "npu")
    assert dx.Session(SQUARE, "npu", provider=worlds.standin()).provider == STANDIN


@pytest.mark.parametrize(
    ("vendor", "words"),
    [
        (machines.QUALCOMM, "run `pip install --no-deps onnxruntime-qnn`"),
        (0x1022, "run `pip install windowsml`, then `python -c"),
        (0x1234, "no plugin is known"),
    ],
)
def test_the_advice_is_for_the_adapters_vendor(vendor, words):
    uninstall()
    with with_the_npu(vendor_id=vendor):
        assert words in advice_for(dx.find_adapter(kind="npu"))


def test_the_real_plugin_without_its_driver_or_hardware_says_so():
    uninstall()
    sys.path += worlds.wheel("OPENVINO")
    with pytest.raises(dx.UnsupportedError, match=r"OpenVINO is installed, but does not offer .*Boost.*newest driver"):
        dx.Session(SQUARE, "npu", provider="OpenVINO")
    for choice in "RTX", "cpu":
        with pytest.raises(dx.UnsupportedError, match="it is for Intel's hardware"):
            dx.Session(SQUARE, choice, provider="OpenVINO")
    with with_the_npu(luid=0x7777):
        assert "lists hardware once in a process" in advice_for(dx.find_adapter(kind="npu"))


def test_webgpu_is_not_left_to_pick_one_of_two_gpus():
    with pytest.raises(dx.UnsupportedError, match="WebGPU picks a GPU by itself, which need not be 'Intel"):
        dx.Session(SQUARE, "Arc", provider="webgpu")


def test_no_driver_is_advised_for_the_software_adapter():
    with pytest.raises(dx.UnsupportedError, match="gives plugins no software adapter"):
        dx.Session(SQUARE, "software", provider="webgpu")


def test_free_dimensions_are_named_and_fixing_them_helps():
    with pytest.raises(dx.UnsupportedError, match=r"no node.*Mul 'times'; .*pass free_dimensions=\{'batch': \.\.\.\}"):
        dx.Session(FREE_SQUARE, "npu", cpu_fallback="allow")
    assert dx.Session(FREE_SQUARE, "npu", free_dimensions={"batch": 2}).cpu_nodes == ()
    with pytest.raises(dx.UnsupportedError, match="has no name for axis 0 of x"):
        dx.Session(model("g (float[?, 3] x) => (y) { y = Mul(x, x) }"), "npu")


def test_a_list_goes_on_to_the_gpu_and_keeps_the_reason():
    session = dx.Session(FREE_SQUARE, ["npu", "gpu", "cpu"])
    assert (session.provider, session.adapter.vendor, [*session.passed_over]) == (DIRECTML, "NVIDIA", ["npu"])
    assert "free_dimensions" in session.passed_over["npu"]
    session.device = "cpu"
    assert session.passed_over == {}


def test_a_node_with_no_name_is_not_taken_for_shape_arithmetic():
    data = model("g (float[2, 3] x) => (y, n) { m = Mul(x, x)  y = Sub(m, x)  s = Size(x)  n = Sub(s, s) }")
    with pytest.warns(dx.CpuFallbackWarning, match="to the CPU: Sub\\. "):
        assert_array_equal(dx.Session(data, "npu", optimization="none").run({"x": X})["y"], X * X - X)


def test_a_refusal_quotes_the_plugin_and_a_failed_move_changes_nothing():
    session = dx.Session(SQUARE, "cpu")
    fault("refusal")
    with pytest.raises(dx.UnsupportedError, match=r"Boost' refuses the model; it says: .*compiler gives up"):
        session.device = "npu"
    assert session.provider == CPU
    fault("")
    session.device = "npu"
    assert session.provider == STANDIN


def test_a_run_that_fails_is_not_moved_to_the_cpu():
    session = dx.Session(SQUARE, "npu")
    fault("run")
    with pytest.raises(dx.OrtError, match="device is lost"):
        session.run({"x": X})
    fault("")
    assert_array_equal(session.run({"x": X})["y"], X * X)


def test_verify_finds_the_node_that_the_plugin_gets_wrong():
    session = dx.Session(CHAIN, "npu")
    assert session.verify({"x": X})
    fault("wrong")
    report = session.verify({"x": X / 9})
    assert (bool(report), report.node, report.cure) == (False, "the Mul node 'times'", None)


def test_the_float16_verdict_is_the_blocklists():
    assert dx.Session(HALVES, "npu", cpu_fallback="allow").float16.reason.startswith("Intel driver 32.0.100.2688 is")
    with with_the_npu(driver_version="24.0.100.1", attributes=frozenset({"D3D12_GENERIC_ML", "NPU"})):
        with pytest.raises(dx.UnsupportedError, match=r"the model has FP16 .* is blocklisted"):
            dx.Session(HALVES, "npu", cpu_fallback="allow")
        assert not dx.Session(HALVES, "npu", cpu_fallback="allow", force_float16=True).float16


def test_a_plugin_with_no_compiled_form_is_asked_for_one_only_once_for_each_driver():
    count = ctypes.CDLL(str(worlds.standin())).StandinCompilations

    def compilations():
        before = count()
        dx.Session(SQUARE, "npu").close()
        return count() - before

    assert [compilations(), compilations()] == [2, 1]
    with with_the_npu(driver_version="32.0.100.9999"):
        assert [compilations(), compilations()] == [2, 1]


def test_a_broken_plugin_is_reported_and_stops_no_other(tmp_path):
    (junk := tmp_path / "junk.dll").write_text("no DLL")
    failing = shutil.copy(worlds.standin(), tmp_path / "failing.dll")
    (tmp_path / "onnxruntime_ep_empty.py").touch()
    sys.path.append(str(tmp_path))
    dx.providers()
    fault("factory")
    os.environ["PYDXML_PLUGINS"] = os.pathsep.join(map(str, [junk, failing, worlds.standin()]))
    assert dx.Session(SQUARE, "npu").provider == STANDIN
    printed = run("doctor").stdout
    assert "junk.dll does not load" in printed and "finds no driver" in printed
    assert "onnxruntime_ep_empty is no working plugin" in printed
    with pytest.raises(dx.LibraryError, match="finds no driver"):
        dx.Session(SQUARE, "npu", provider=failing)


@pytest.mark.parametrize("state", ["Ready", "NotReady", "NotPresent"])
def test_the_catalog_is_used_and_downloads_nothing(state):
    """The real package, whose DLL lists nothing here, so the calls into that are answered."""
    uninstall()
    sys.path += worlds.wheel("CATALOG")
    import windowsml

    readying = mock.Mock()

    def ready_state(handle, answer):
        answer._obj.value = windowsml.EpReadyState[state]

    with mock.patch.multiple(
        windowsml,
        WinMLEpCatalogCreate=lambda handle: setattr(handle._obj, "contents", handle._obj._type_()),
        WinMLEpCatalogRelease=lambda handle: None,
        WinMLEpCatalogEnumProviders=lambda catalog, each, context: each(None, None, None),
        WinMLEpGetReadyState=ready_state,
        WinMLEpEnsureReady=readying,
        _get_ep_string=lambda handle, size, get: (
            "OpenVINOExecutionProvider" if get is windowsml.WinMLEpGetName else str(worlds.standin())
        ),
    ):
        provider, advice = dx.Session(SQUARE, "npu").provider, advice_for(dx.find_adapter(kind="npu"))
    del sys.modules["windowsml"]
    if state == "NotPresent":
        assert (provider, readying.called) == (DIRECTML, False)
        assert "Windows ML has yet to download it" in advice and "ensure_ready()" in advice
    else:
        assert (provider, readying.called, advice) == (STANDIN, True, "")


def test_adapters_and_doctor_give_the_providers_or_what_to_install():
    npu = json.loads(run("adapters", "--json").stdout)[2]
    assert (npu["providers"], npu["provider_advice"]) == ([STANDIN, DIRECTML], None)
    assert "  Standin,DirectML  Intel(R) AI Boost\n" in run("adapters").stdout
    assert "  Intel(R) AI Boost: Standin 1.2.3, DirectML 1." in run("doctor").stdout
    uninstall()
    for command in "adapters", "doctor":
        assert "run `pip install onnxruntime-ep-openvino`\n" in run(command).stdout


def test_check_says_what_keeps_a_model_off_the_npu(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(FREE_SQUARE)
    result = run("check", str(path), "--adapter", "npu")
    assert result.returncode == 1
    assert "refuses these: Mul 'times'" in result.stderr and "--fixed -f NAME=SIZE" in result.stderr
    result = run("check", str(path), "--adapter", "npu", "--fixed", "-f", "batch=2")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, f"{path} on 'Intel(R) AI Boost', with {STANDIN}")


def _serve(connection):
    worlds.laptop()
    _worker.serve_providers(connection)


@pytest.mark.parametrize(("harm", "status"), [("", "refused"), ("crash", "crashed")])
def test_selftest_fails_on_an_npus_own_provider_and_goes_on(harm, status):
    fault(harm)
    with mock.patch.object(_running, "serve_providers", _serve):
        result = run("selftest", "--only", "provider", "--json")
    found = {each["name"]: each["status"] for each in json.loads(result.stdout)["providers"]}
    assert (result.returncode, found) == (1, {"WebGpuExecutionProvider": "unsupported", STANDIN: status, CPU: "ok"})


def test_the_drop_in_maps_onnxruntimes_ways_to_name_an_adapter():
    for options, part in [
        ({"device_id": 1}, "Arc"),
        ({"performance_preference": "minimum_power"}, "Arc"),
        ({"device_filter": "npu"}, "AI Boost"),
        ({}, "RTX"),
    ]:
        session = InferenceSession(SQUARE, providers=[DIRECTML], provider_options=[options]).session
        assert session.provider == DIRECTML and part in session.adapter.description
    assert InferenceSession(SQUARE, providers=[STANDIN, CPU]).get_providers() == [STANDIN, CPU]


def test_the_example_moves_a_running_model_through_all_four():
    with redirect_stdout(StringIO()) as printed:
        runpy.run_path(str(Path(__file__).parents[2] / "examples/every_adapter.py"), run_name="__main__")
    manual = (Path(__file__).parents[2] / "docs/providers.md").read_text("utf-8")
    assert f"```text\n{printed.getvalue()}```" in manual, printed.getvalue()
    assert [line.split()[-1] for line in printed.getvalue().splitlines()[-4:]] == ["2", "4", "8", "16"]
