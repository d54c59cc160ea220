"""Vendors' SDKs, unedited, through the installed wheel with only their own folders."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.host.com_headers import build_everything, load
from tests.host.test_bindgen import ROOT
from tests.host.test_bindgen_c_apis import in_the_bed
from tests.host.test_bindgen_installed import run, site  # noqa: F401
from tools.bindgen.__main__ import LIBCLANG
from tools.packages import pypi_package
from tools.testbed.windows_python import VERSION

OPENVINO = "openvino==2026.5.1"
# Each header, with one thing that it must give: a function, and what that returns.
SDKS = {
    "nvapi.h": ("NvAPI_GPU_GetTachReading", "tuple[int, int]"),
    "nvml.h": ("nvmlDeviceGetNumaNodeId", "tuple[int, int]"),
    "nvEncodeAPI.h": ("NvEncodeAPIGetMaxSupportedVersion", "tuple[int, int]"),
    "amd_ags.h": ("agsDriverExtensionsDX11_CreateBuffer", "tuple[int, ID3D11Buffer]"),
    "ADLX.h": ("IADLXGPU.VendorId", "tuple[int, str]"),
    "ze_api.h": ("zeDriverGet", "tuple[int, int, list[_ze_driver_handle_t]]"),
    "ort_genai_c.h": ("OgaCreateModel", "tuple[OgaResult, OgaModel]"),
    "pix3.h": ("PIXRecordMemoryAllocationEvent", "None"),
}
# What no DLL holds, and constants that depend on the processor.
FAIR_REASONS = "it is otherwise on", 'not extern "C"', "_T<", "its value is in the header"


def found(header):
    if not (folder := os.environ.get("PYDXML_VENDOR_SDKS")):
        pytest.skip("PYDXML_VENDOR_SDKS names no folder")
    return next(Path(folder).rglob(header), None) or pytest.skip(f"{folder} has no {header}")


def bound(run, tmp_path, header, *flags):  # noqa: F811
    done = run(header, "--library", "vendor.dll", "-D", "USE_PIX", "--verify", *flags)
    stubs = [line for line in done.stdout.splitlines() if line.startswith("left out")]
    assert [line for line in stubs if not any(reason in line for reason in FAIR_REASONS)] == []
    build_everything(module := load(tmp_path / f"{header.stem}.py"))
    return module


@pytest.mark.long
@pytest.mark.parametrize("header", SDKS)
def test_an_sdk(run, tmp_path, header):  # noqa: F811
    name, returned = SDKS[header]
    assert eval(name, vars(bound(run, tmp_path, found(header)))).__annotations__["return"] == returned


@pytest.mark.long
def test_nvapi_after_direct3ds_headers(run, tmp_path):  # noqa: F811
    (tmp_path / "both.h").write_text(
        "#include <d3d11_4.h>\n#include <d3d12.h>\n#include <dxgi1_6.h>\n#include <nvapi.h>"
    )
    module = bound(run, tmp_path, tmp_path / "both.h", "-I", found("nvapi.h").parent)
    assert module.ID3D12Device.__module__ == "pydxml.raw.d3d12"
    assert module.NvAPI_D3D12_IsNvShaderExtnOpCodeSupported.__annotations__["return"] == "tuple[int, bool]"


@pytest.mark.long
def test_openvino(run, tmp_path):  # noqa: F811
    include = pypi_package(OPENVINO, "win_amd64", VERSION).path / "openvino" / "include"
    assert bound(run, tmp_path, include / "openvino/c/openvino.h", "-I", include).ov_property_key_cache_dir


def test_the_example_runs_a_model_through_openvino(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> square (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "square.onnx")
    np.save(tmp_path / "x.npy", x := np.array([[1, 2], [3, 257]], "f4"))
    path = [pypi_package(OPENVINO, "win_amd64", VERSION).path, pypi_package(LIBCLANG, "win_amd64").path]
    printed = in_the_bed(tmp_path, ROOT / "examples" / "openvino_c.py", "square.onnx", "x.npy", path=path)
    assert printed == ["CPU computes in f32", *str(x @ x).splitlines()]
    assert len((ROOT / "examples" / "openvino_c.toml").read_text().replace("\n\n", "\n").splitlines()) <= 15
