"""`pydxml adapters`, and what all commands share."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import pydxml
from tests.cli.running import run, run_process
from tests.standins import environment, modelled
from tests.standins import machines as m

MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("command", "".join(blocks("sh")).splitlines())
def test_commands_in_the_manual_succeed(command):
    program, *arguments = command.split()
    result = run_process(*arguments)
    assert (program, result.returncode) == ("pydxml", 0), result.stdout + result.stderr
    assert result.stdout


def test_version():
    assert run("--version").stdout == f"pydxml {pydxml.__version__}\n"


@pytest.mark.parametrize("arguments", [[], ["adaptors"], ["adapters", "--xml"]])
def test_wrong_arguments_give_the_usage(arguments):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("usage: pydxml")


def test_table_is_the_one_in_the_manual():
    with modelled(m.CORE_ULTRA_OLDER):
        assert run("adapters").stdout == blocks("text")[0]


def test_json_has_every_field():
    with modelled(m.CORE_ULTRA_OLDER):
        listed = json.loads(run("adapters", "--json").stdout)
    model = m.CORE_ULTRA_OLDER.named("AI Boost")
    assert [adapter["ort_device_id"] for adapter in listed] == [0, 1, None, 2]
    assert listed[2] == {
        "description": "Intel(R) AI Boost",
        "kind": "npu",
        "luid": model.luid,
        "vendor": "Intel",
        "vendor_id": 0x8086,
        "device_id": model.device_id,
        "subsystem_id": model.subsystem_id,
        "revision": model.revision,
        "driver_version": "32.0.100.2688",
        "dedicated_memory": 0,
        "dedicated_system_memory": 0,
        "shared_memory": model.shared_memory,
        "integrated": True,
        "attributes": ["D3D12_CORE_COMPUTE"],
        "compute_only": True,
        "supports_d3d12": True,
        "duplicate_of": None,
        "ort_device_id": None,
        "providers": ["DmlExecutionProvider"],
        "provider_advice": "OpenVINO is not installed; to use it on 'Intel(R) AI Boost', "
        "run `pip install onnxruntime-ep-openvino`",
    }


def test_missing_facts_are_dashes_and_nulls():
    missing = frozenset({"HardwareID", "DriverVersion", "DedicatedAdapterMemory", "SharedSystemMemory", "IsIntegrated"})
    with modelled(m.machine(replace(m.HYBRID.named("RTX"), unsupported=missing))):
        assert run("adapters").stdout.splitlines()[1].split()[:8] == ["gpu", *"------", "0"]
        assert json.loads(run("adapters", "--json").stdout)[0]["driver_version"] is None


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", r"\u57fa\u672c ®"), ("utf-8", "基本 ®")])
def test_any_name_prints_in_any_encoding(encoding, shown):
    variables = environment(m.machine(replace(m.HYBRID.named("RTX"), description="基本 ®")))
    assert shown in run_process("adapters", encoding=encoding, **variables).stdout
    listed = json.loads(run_process("adapters", "--json", encoding=encoding, **variables).stdout)
    assert listed[0]["description"] == "基本 ®"


def test_error_is_one_line_and_status_1():
    result = run_process("adapters", "--json", **environment(replace(m.HYBRID, dxcore=False, dxgi=False)))
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"pydxml: error: DirectX is not available here.*\n", result.stderr)


def test_a_gpu_that_is_listed_twice_is_marked():
    with modelled(m.REMOTE_DESKTOP):
        table, listed = run("adapters").stdout.splitlines(), json.loads(run("adapters", "--json").stdout)
    assert [line.endswith("T400 4GB (duplicate of 0x15e01)") for line in table[1:]] == [False, False, True, False]
    assert [adapter["duplicate_of"] for adapter in listed] == [None, None, 0x15E01, None]
