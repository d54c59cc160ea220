"""Finding the plugins that are installed, and asking each which hardware it serves. Nothing is downloaded."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import pkgutil
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydxml.onnx.providers._api import Runtime, addresses, runtime
from pydxml.raw import ArgumentError, OrtError, ort

VARIABLE = "PYDXML_PLUGINS"
CPU_LUID = 0
OPENVINO, QNN, WEBGPU = "OpenVINOExecutionProvider", "QNNExecutionProvider", "WebGpuExecutionProvider"
_CATALOG_COMMAND = (
    'python -c "import windowsml; catalog = windowsml.EpCatalog(); '
    "[each.ensure_ready() for each in catalog.find_all_providers() if each.name == '{}']\""
)


class Known(NamedTuple):
    vendor: str | None
    file: str
    wheel: str | None  # as pip is to be told


KNOWN = {
    OPENVINO: Known("Intel", "onnxruntime_providers_openvino_plugin", "onnxruntime-ep-openvino"),
    # It would bring the plain onnxruntime, which overwrites ours.
    QNN: Known("Qualcomm", "onnxruntime_providers_qnn", "--no-deps onnxruntime-qnn"),
    "NvTensorRTRTXExecutionProvider": Known(
        "NVIDIA", "onnxruntime_providers_nv_tensorrt_rtx", "onnxruntime-ep-nv-tensorrt-rtx"
    ),
    "VitisAIExecutionProvider": Known("AMD", "onnxruntime_providers_vitisai", None),
    WEBGPU: Known(None, "onnxruntime_providers_webgpu", "onnxruntime-ep-webgpu"),
}


class Offer(NamedTuple):
    """A provider on one piece of hardware."""

    name: str
    luid: int
    version: str
    handle: ort.OrtEpDevice


class Plugin(NamedTuple):
    """With no library, or if that does not load, `problem` says why."""

    name: str
    library: Path | None
    offers: tuple[Offer, ...] = ()
    problem: str = ""


_lock = threading.Lock()
_registered: dict[tuple[Runtime, Path], Plugin] = {}  # for good, since sessions may still use them


def plugins(is_wanted: Callable[[str], bool] = lambda name: True) -> list[Plugin]:
    """Those of the variable, then of wheels, then of Windows ML's catalog. Only the first of each name is loaded."""
    found = [plugin_at(Path(each)) for each in os.environ.get(VARIABLE, "").split(os.pathsep) if each]
    for name, locate in (*_in_wheels(), *_in_the_catalog()):
        if is_wanted(name) and not any(each.name == name and not each.problem for each in found):
            try:
                found.append(plugin_at(Path(locate()), name))
            except Exception as error:  # of another package's code
                found.append(Plugin(name, None, problem=str(error)))
    return found


def plugin_at(library: Path, name: str | None = None) -> Plugin:
    # QNN takes the name that it is registered under for its own.
    name = name or next((key for key, each in KNOWN.items() if library.stem.endswith(each.file)), library.stem)
    if not (library.is_absolute() and library.is_file()):
        return Plugin(name, None, problem=f"{library} is not the full path of a file")
    shared, library = runtime(), library.resolve()
    with _lock:
        if (shared, library) not in _registered:
            is_taken = any(each.name == name for each in _registered.values())
            before = _devices(shared)
            try:
                label = f"{name}{len(_registered)}" if is_taken else name
                shared.api.RegisterExecutionProviderLibrary(shared.environment, label, library)
            except (OrtError, OSError) as error:
                return Plugin(name, library, problem=f"{library} does not load: {getattr(error, 'message', error)}")
            offers = tuple(filter(None, (_offer(shared.api, each) for each in _devices(shared) if each not in before)))
            _registered[shared, library] = Plugin(offers[0].name if offers else name, library, offers)
        return _registered[shared, library]


def with_defaults(name: str, options: Mapping[str, str]) -> Mapping[str, str]:
    """Unless it is told otherwise, OpenVINO computes float32 in bfloat16 on newer CPUs, and in float16 on GPUs."""
    if name != OPENVINO:
        return options
    try:
        config = json.loads(options.get("load_config", "{}"))
        exact = {kind: {"EXECUTION_MODE_HINT": "ACCURACY"} | config.get(kind, {}) for kind in ("CPU", "GPU")}
    except (ValueError, TypeError, AttributeError):
        raise ArgumentError(
            f"load_config must be JSON with an object for each device, not {options['load_config']}"
        ) from None
    return {**options, "load_config": json.dumps(config | exact)}


def how_to_install(name: str) -> str:
    if wheel := KNOWN[name].wheel:
        return f"`pip install {wheel}`"
    return f"`pip install windowsml`, then `{_CATALOG_COMMAND.format(name)}`"


def _devices(shared: Runtime) -> list[int]:
    return addresses(*shared.api.GetEpDevices(shared.environment))


def _offer(api: ort.OrtApi, address: int) -> Offer | None:
    """None for a device that cannot be told apart, or that chooses the hardware itself, as OpenVINO's AUTO does."""
    device = ort.OrtEpDevice(address)
    name, hardware = api.EpDevice_EpName(device), api.EpDevice_Device(device)
    luid = CPU_LUID if api.HardwareDevice_Type(hardware) == ort.OrtHardwareDeviceType_CPU else luid_of(api, hardware)
    if luid is None or "." in name:
        return None
    return Offer(name, luid, _pairs(api, api.EpDevice_EpMetadata(device)).get("version", ""), device)


def luid_of(api: ort.OrtApi, hardware: ort.OrtHardwareDevice) -> int | None:
    text = _pairs(api, api.HardwareDevice_Metadata(hardware)).get("LUID")
    return int(text) % 2**64 if text else None


def _pairs(api: ort.OrtApi, pairs: ort.OrtKeyValuePairs) -> dict[str, str]:
    *sides, count = api.GetKeyValuePairs(pairs) if pairs else (0, 0, 0)
    keys, values = ([ctypes.string_at(each).decode(errors="replace") for each in addresses(x, count)] for x in sides)
    return dict(zip(keys, values, strict=True))


def _in_wheels() -> Iterator[tuple[str, Callable[[], str]]]:
    """They have no entry point, only like names."""
    for name in sorted(each.name for each in pkgutil.iter_modules()):
        if name.startswith("onnxruntime_ep_") or name == "onnxruntime_qnn":
            try:
                module = importlib.import_module(name)
                yield module.get_ep_name(), module.get_library_path
            except Exception as error:
                known = (key for key, each in KNOWN.items() if (each.wheel or "").endswith(name.replace("_", "-")))
                yield next(known, name), _failing(f"the package {name} is no working plugin: {error!r}")


def _in_the_catalog() -> Iterator[tuple[str, Callable[[], str]]]:
    if not importlib.util.find_spec("windowsml"):
        return
    try:
        windowsml = importlib.import_module("windowsml")
        catalog = windowsml.EpCatalog()
        listed = [(each.name, each.ready_state, each) for each in catalog.find_all_providers()]
    except (ImportError, OSError) as error:
        yield "Windows ML's catalog", _failing(f"it cannot be read: {error}")
        return
    for name, state, provider in listed:

        def locate(provider: Any = provider, owner: object = catalog) -> str:  # the handle dies with its catalog
            provider.ensure_ready()
            return str(provider.library_path)

        if state == windowsml.EpReadyState.NotPresent:  # only then would `ensure_ready` download it
            yield name, _failing(f"Windows ML has yet to download it, which `{_CATALOG_COMMAND.format(name)}` does")
        else:
            yield name, locate


def _failing(problem: str) -> Callable[[], str]:
    def locate() -> str:
        raise LookupError(problem)

    return locate
