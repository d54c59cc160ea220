"""`pydxml dispatch`: its flags, lines and exit status."""

import contextlib
import io
import json
import re
import shlex
from pathlib import Path

import pytest

import pydxml as dx
from pydxml.cli import _dispatch_flags, main
from pydxml.raw import E_OUTOFMEMORY
from tests.cli.running import run_process
from tests.dispatch.running import buffer, command, counting, printed, save, show, write
from tests.standins import d3d12, installs, machines, modelled

PAGE = (Path(__file__).parents[2] / "docs" / "dispatch.md").read_text("utf-8")
SUMS = "Resource 'sum': 1, 2, 3"


@pytest.fixture
def model(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    return counting(tmp_path)


def failure(*arguments, status=1):
    result = command(*arguments)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr.splitlines()


def test_a_plain_run_in_its_own_process(model, device):
    result = run_process("dispatch", str(model))
    adapter, compiled, timing, values = result.stdout.splitlines()
    assert (adapter, compiled, values) == (f"Running on '{device.adapter.description}'", "Compile Op", SUMS)
    medians = r"\d+\.\d{4} ms median \(CPU\)(, \d+\.\d{6} ms median \(GPU\))?"
    assert re.fullmatch(f"Dispatch 'add': 1 iterations, {medians}", timing)
    assert result.returncode == 0


def test_the_manuals_commands(model):
    Path("sums.json").write_text(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
    for line in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines():
        assert printed(*shlex.split(line)[2:])[-1] == "Resource 'output': 6, 15, 24"
    assert Path("timings.json").is_file()


def test_the_manual_names_every_flag():
    flags = set(re.findall(r"--\w+", _dispatch_flags.parser().format_help()))
    assert flags - set(re.findall(r"--\w+", PAGE)) == {"--help"}


def test_help():
    asked, bare = command("-h"), command()
    assert (asked.returncode, bare.returncode) == (0, 2)
    assert asked.stdout == bare.stdout
    assert asked.stdout.startswith("usage: pydxml dispatch [options] MODEL")


@pytest.mark.parametrize(
    "words",
    [
        "--nonsense",
        "--dispatch_iter 2",
        "-i x",
        "-i -1",
        "-r 0",
        "-q copy",
        "-c frame",
        "-f batch",
        "-b x:2,",
        "-m b.json",
    ],
)
def test_a_bad_flag(words):
    (line,) = failure("a.json", *words.split(), status=2)
    assert line.startswith("Failed to parse command-line arguments: ")


def test_values_are_split_where_dxdispatch_splits_them():
    flags = _dispatch_flags.parser().parse_args(["-b", "x:0:2,3", "-e", "path:C:\\x", "--dml_feature_level=6.2f"])
    assert flags.binding_shape == [("x:0", (2, 3))]
    assert flags.onnx_session_config_entry == [("path", "C:\\x")]
    assert flags.dml_feature_level == (6, 2)


def test_timings_as_lines_and_as_json(model):
    lines = printed("-m", model, "-i", 4, "--dispatch_repeat=3", "-w2", "-v", 2, "--timings_json", "out/t.json")
    assert re.fullmatch(r"Initialize 'add': \d+\.\d{4} ms", lines[2])
    assert (lines[3], lines[-1]) == ("Dispatch 'add': 4 iterations", "Resource 'sum': 12, 24, 36")
    (timing,) = json.loads(Path("out/t.json").read_text())["dispatches"]
    assert f"CPU Timings (Hot)  : 2 samples, {timing['cpu_hot']['average']:.4f} ms average" in "\n".join(lines)
    assert lines[-2].startswith(f"iteration 3: {timing['cpu_ms'][3]:.4f} ms (CPU)")


def test_no_iterations_print_no_timing(model):
    assert printed(model, "-i", 0)[1:] == ["Compile Op", "Resource 'sum': 0, 0, 0"]


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_run_shows_progress_only_on_a_terminal(model, terminal):
    errors = io.StringIO()
    errors.isatty = lambda: terminal
    with contextlib.redirect_stderr(errors):
        assert main(["dispatch", str(model), "-i", "2", "-I", "550"]) == 0
    assert ("2/2" in errors.getvalue()) == terminal


def test_commands_are_printed(tmp_path):
    path = save(tmp_path, {"a": buffer([1])}, {}, show("a"))
    assert printed(path, "--print_commands")[1:] == [
        '[StartCmd][   0]\t: {"type":"print","resource":"a"}',
        "Resource 'a': 1",
        "[EndCmd][   0]\t: hr=0x0" + " " * 8,
        "",
    ]


def test_a_failed_write_fails_the_run_but_not_the_other_commands(tmp_path):
    (tmp_path / "taken").mkdir()
    result = command(counting(tmp_path, write("sum", "taken"), write("sum", "new/sum.bin")), "--output_path", tmp_path)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-2:] == [f"Resource 'sum' written to '{tmp_path / 'new' / 'sum.bin'}'", SUMS]
    assert result.stderr.splitlines()[-2].startswith(f"Failed to write resource to file '{tmp_path / 'taken'}': ")


def test_each_failure_opens_with_dxdispatchs_words(model):
    assert failure("model.txt")[-1] == "Expected a .json or .onnx file"
    assert failure("absent.json")[-1].startswith("Failed to parse the model: ")
    assert failure(model, "-a", "Abacus") == [
        "Failed to create adapter: No adapter found that contains the substring 'Abacus'."
    ]
    assert failure(model, "--dml_feature_level", "9.9")[-1].startswith("Failed to create a device: DirectML feature")
    Path("bad.onnx").write_text("not a model")
    assert failure("bad.onnx")[-1].startswith("Failed to execute the model: ERROR while initializing 'bad.onnx': ")


def test_the_agility_sdk_can_be_turned_off(model, monkeypatch):
    assert "D3D12Core.dll" in failure(model, "--agility_sdk", model.parent)[-1]
    monkeypatch.setenv("PYDXML_AGILITY_SDK", str(model.parent))
    assert "D3D12Core.dll" in failure(model)[-1]
    assert printed(model, "--disable_agility_sdk")[-1] == SUMS


def test_a_capture_needs_pix(model, monkeypatch):
    monkeypatch.setenv("PYDXML_PIX", str(model.parent))
    assert failure(model, "-c", "timing")[-1].startswith("Failed to load PIX: PYDXML_PIX must be")


def test_flags_that_cannot_apply_say_so(model):
    flags = ["--disable_custom_heaps", "--xbox_allow_precompile", "--present_separator"]
    result = command(model, *flags, "-q", "compute", "--disable_gpu_timeout", "--post_dispatch_barriers", "some")
    assert result.stdout.splitlines()[-1] == SUMS
    assert all(f"Warning: {flag} has no effect: " in result.stderr for flag in flags)
    assert "so uav is used" in result.stderr


@d3d12.bed_only  # elsewhere they would clear the user's caches
def test_the_benchmarking_flags_work_or_say_why_not(model):
    flags = ["--clear_shader_caches", "--disable_background_processing", "--set_stable_power_state"]
    result = command(model, *flags, "--present_separator")
    assert result.stdout.splitlines()[-1] == SUMS
    assert "Warning: --set_stable_power_state has no effect: a stable power state needs" in result.stderr
    assert "--clear_shader_caches has no effect" in result.stderr or result.stdout.count("Clearing D3D12_") == 4


@d3d12.bed_only
def test_barriers(model):
    def barriers(kind):
        with d3d12.watching() as seen:
            printed(model, "-r", 5, "--post_dispatch_barriers", kind)
        return seen.calls("ResourceBarrier")

    none = barriers("none")
    assert (barriers("uav"), barriers("uav+aliasing")) == (none + 5, none + 10)


@d3d12.bed_only
def test_a_resource_that_finds_no_room_is_named(model):
    with d3d12.failing("CreateCommittedResource", E_OUTOFMEMORY, times=None):
        assert failure(model)[-1].startswith("Failed to execute the model: ERROR creating resource 'step': ")


def test_adapters_are_shown_as_dxdispatch_shows_them():
    with modelled(machines.HYBRID):
        lines, first = printed("-s"), dx.adapters()[0]
    assert lines[:11] == [
        first.description,
        f"-Version: {first.driver_version}",
        "-Hardware: true",
        "-Integrated: false",
        "-Dedicated Adapter Memory: 8.00 GB",
        "-Dedicated System Memory: 0 bytes",
        "-Shared System Memory: 16.00 GB",
        "-D3D12_GRAPHICS: true",
        "-CORE_COMPUTE: true",
        "-GENERIC_ML: false",
        "",
    ]


@d3d12.bed_only
def test_an_npu_is_chosen_by_name_and_has_no_gpu_times(model):
    with modelled(machines.CORE_ULTRA_OLDER):
        lines = printed(model, "-a", "AI Boost")
    assert (lines[0], lines[-1]) == ("Running on 'Intel(R) AI Boost'", SUMS)
    assert lines[-2].endswith("(CPU)")


@d3d12.bed_only
def test_float16_on_a_blocklisted_driver_must_be_forced(model):
    model.write_text(model.read_text().replace("FLOAT32", "FLOAT16"))
    with modelled(machines.OLD_INTEL):
        assert "--force_float16" in failure(model, "-a", "Intel")[-1]
        assert printed(model, "-a", "Intel", "--force_float16")[-1] == SUMS


def test_dependencies_are_shown_and_the_model_still_runs(model):
    lines = printed("-S", model)
    names = ["DirectML:", "D3D12:", "DXCompiler:", "PIX:", "ONNX Runtime:", "ORT Extensions:"]
    assert [line for line in lines if line.endswith(":")] == names
    assert (lines[1], lines[-1]) == (f"- Loaded Path        : {dx.raw.directml.library.path}", SUMS)


@d3d12.bed_only
def test_the_debug_layers_speak_on_standard_error(model):
    assert "Graphics Tools" in failure(model, "-d")[-1]
    with d3d12.debug_layer(), modelled(machines.HYBRID):
        with d3d12.failing("CreateCommittedResource", E_OUTOFMEMORY, times=None):
            lines = failure(model, "-d", "-a", "RTX")
        assert printed(model, "-d", "-a", "RTX")[-1] == SUMS
    assert any(line.startswith("Debug layer error: ") for line in lines[:-1])
    assert lines[-1].startswith("Failed to execute the model: ")


@d3d12.bed_only
def test_pix_sees_the_models_names(model):
    with d3d12.attached_tool(), d3d12.watching() as seen:
        printed(model)
    journal = "\n".join(seen.journal)
    assert seen.journal[0].startswith("BeginCapturableWork")
    assert all(name.encode("utf-16-le").hex() in journal for name in ("step", "Dispatch: add", "Print: sum"))


@d3d12.bed_only
def test_a_gpu_capture(model):
    pix = installs.pix(model.parent / "pix")
    result = run_process("dispatch", str(model), "-c", "gpu", "-o", "frame", PYDXML_PIX=str(pix))
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"gpu\nsubmissions [1-9]\d*\n", Path("frame.wpix").read_text())
