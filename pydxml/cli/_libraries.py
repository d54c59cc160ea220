"""What `pydxml doctor` says about each DLL."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from platform import machine
from typing import NamedTuple

from pydxml.raw import Error, Library, system_folders

_NEWEST_DIRECTML = (1, 15)
_NUGET_FOLDERS = {
    "win-amd64": ("x64-win", "win-x64"),
    "win-arm64": ("arm64-win", "win-arm64"),
    "win32": ("x86-win", "win-x86"),
}


class Finding(NamedTuple):
    name: str
    summary: str
    advice: str = ""
    is_problem: bool = False


class _Dll(NamedTuple):
    name: str
    module: str
    required: bool


_DLLS = (
    _Dll("DXCore", "dxcore", required=False),
    _Dll("DXGI", "dxgi", required=False),
    _Dll("Direct3D 12", "d3d12", required=True),
    _Dll("DirectML", "directml", required=True),
    _Dll("ONNX Runtime", "ort", required=False),
    _Dll("DXC", "dxc", required=False),
)


def check_libraries() -> Iterator[Finding]:
    return map(_check, _DLLS)


def _check(dll: _Dll) -> Finding:
    library = import_module(f"pydxml.raw.{dll.module}").library
    advice = how_to_get(dll.module, sysconfig.get_platform())
    try:
        library.find()
    except Error as error:
        return _unusable(dll, library, "missing", error)._replace(advice=advice)
    try:
        library.load()
    except Error as error:  # it is there, so getting it again would not help
        return _unusable(dll, library, "will not load", error)

    version = ".".join(map(str, library.version or ())) or "unknown"
    found = Finding(dll.name, f"{library.path} (version {version})")
    if dll.module == "dxcore":
        return _check_dxcore(found)
    if dll.module == "directml":
        return _check_directml(found, library, advice)
    if dll.module == "ort":
        return _check_ort(found, advice)
    return found


def _unusable(dll: _Dll, library: Library, state: str, error: Error) -> Finding:
    # A variable that names a bad file is a mistake even where the DLL could be done without.
    is_problem = dll.required or bool(os.environ.get(library.variable))
    return Finding(dll.name, f"{state.upper() if is_problem else state}: {error}", is_problem=is_problem)


def _check_directml(found: Finding, library: Library, advice: str) -> Finding:
    notes = ["The system's own DirectML is in use."] if library.find().parent in system_folders() else []
    if library.version and library.version < _NEWEST_DIRECTML:
        newest = ".".join(map(str, _NEWEST_DIRECTML))
        notes.append(f"It is older than {newest}, which has more operators and fewer faults. {advice}")
    return found._replace(advice=" ".join(notes))


def _check_dxcore(found: Finding) -> Finding:
    from pydxml.raw import dxcore

    try:
        dxcore.DXCoreCreateAdapterFactory(dxcore.IDXCoreAdapterFactory).close()
    except Error as error:
        return found._replace(advice=f"Not usable, so NPUs cannot be listed: {error}")
    return found


def _check_ort(found: Finding, advice: str) -> Finding:
    from pydxml.raw import ort

    try:
        from pydxml.onnx import overwritten_wheel, runtime
    except ImportError as error:  # NumPy's fault, which the check of the adapters reports
        return found._replace(advice=f"It cannot be checked: {error}")
    # Only ONNX models need it, but a wheel that was overwritten is a broken installation.
    overwritten = None if os.environ.get(ort.library.variable) else overwritten_wheel()
    try:
        _ = runtime().dml
    except Error as error:
        return found._replace(advice=f"{error} {'' if overwritten else advice}".strip(), is_problem=bool(overwritten))
    # It may work even so, until one of the wheels is upgraded or uninstalled.
    return found._replace(advice=overwritten or "")


def how_to_get(module: str, platform: str) -> str:
    """Where a DLL comes from, for an interpreter built for `platform`."""
    folders = _NUGET_FOLDERS.get(platform)
    if folders is None:
        in_wsl = "WSL 2 provides it in /usr/lib/wsl/lib; other systems have no DirectX."
        return {
            "dxcore": in_wsl,
            "dxgi": "Not needed: only Windows has it.",
            "d3d12": in_wsl,
            "directml": "On WSL 2, set PYDXML_DIRECTML to libdirectml.so from Microsoft's torch-directml wheel.",
            "ort": "Only ONNX models need it, and its DirectML build is for Windows.",
            "dxc": "Only HLSL source needs it, on Windows. Shaders that are compiled already run without it.",
        }[module]
    directml = f"set PYDXML_DIRECTML to bin\\{folders[0]}\\DirectML.dll from the Microsoft.AI.DirectML NuGet package"
    last_release = " 1.22" if platform == "win32" else ""
    ort = (
        f"set PYDXML_ONNXRUNTIME to runtimes\\{folders[1]}\\native\\onnxruntime.dll "
        f"from the Microsoft.ML.OnnxRuntime.DirectML{last_release} NuGet package"
    )
    # As pip has it for pydxml: x64 Python on ARM64 gets the machine's wheel, which the other would overwrite.
    name = "onnxruntime-windowsml" if platform == "win-arm64" or machine() == "ARM64" else "onnxruntime-directml"
    wheel = "" if platform == "win32" else f"pip install {name}, or "
    return {
        "dxcore": "Only NPUs need it. It is part of Windows 10 version 2004 and later.",
        "dxgi": "It is part of Windows. Without it, adapters have no ONNX Runtime device id.",
        "d3d12": "It is part of Windows 10 and later.",
        "directml": f"To get it, {wheel}{directml}.",
        "ort": f"Only ONNX models need it. To get it, {wheel}{ort}.",
        "dxc": "Only HLSL source needs it. Shaders that are compiled already run without it.",
    }[module]
