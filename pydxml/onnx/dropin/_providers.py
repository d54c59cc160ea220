"""From onnxruntime's list of providers to where a `Session` is to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydxml.adapters import AdapterNotFoundError, adapters, find_adapter
from pydxml.onnx._options import config_entries
from pydxml.onnx.dropin._options import refuse
from pydxml.onnx.providers._choosing import Choice, Wish
from pydxml.onnx.providers._places import CPU, DIRECTML, list_providers
from pydxml.raw import ArgumentError

_PREFERENCES: dict[str, Any] = {"default": "high_performance"}
_DIRECTMLS_ENTRIES = {
    "enable_graph_capture",
    "enable_cpu_sync_spinning",
    "disable_memory_arena",
    "disable_graph_fusion",
}
_QNN_BACKENDS = {"htp": "npu", "gpu": "gpu", "cpu": "cpu"}


def get_available_providers() -> list[str]:
    """The CPU's comes last, as onnxruntime has it."""
    return [*dict.fromkeys(each.name for each in list_providers() if each.name != CPU), CPU]


def listed(providers: Sequence[Any] | None, options: Sequence[Any] | None) -> dict[str, dict[str, str]]:
    """Each name with its options, from either of onnxruntime's forms."""
    if isinstance(providers, str | Mapping):
        raise ArgumentError(f"providers must be a list, not {providers!r}")
    if options and len(options) != len(providers or ()):
        raise ArgumentError("provider_options must have a dict for each of providers")
    found: dict[str, dict[str, str]] = {}
    for at, each in enumerate(providers or ()):
        name, own = each if isinstance(each, tuple | list) and len(each) == 2 else (each, options and options[at])
        if not isinstance(name, str):
            raise ArgumentError(f"each of providers must be a name, or a name with its options, not {each!r}")
        found.setdefault(name, config_entries(own or None, f"the options of {name}"))
    return found


def wish_for(name: str, options: Mapping[str, str]) -> Wish:
    if name == CPU:
        return Wish("cpu")
    if name == DIRECTML:
        return Wish(_adapter_for_directml(options), DIRECTML)
    if not (offered := [each for each in list_providers() if each.name == name]):
        return Wish("cpu", name)  # whose error says what is missing
    # A plugin is told of its device apart from its options, and takes no option that names one.
    rest = {key: each for key, each in options.items() if key != "device_type"}
    if kind := options.get("device_type", "").lower():
        if kind not in ("cpu", "gpu", "npu"):
            refuse(f"device_type={options['device_type']!r}", "it must be CPU, GPU or NPU; or pass device=")
        return Wish(kind, name, rest)
    if "device_id" in options:
        refuse(f"device_id for {name}", "choose the adapter with device=")
    backend = (options.get("backend_type") or options.get("backend_path", "")).replace("\\", "/").rpartition("/")[2]
    if kind := next((kind for word, kind in _QNN_BACKENDS.items() if word in backend.lower()), ""):
        return Wish(kind, name, rest)
    best = min(offered, key=lambda each: not (each.adapter and each.adapter.kind == "npu"))
    return Wish(best, name, rest)


def _adapter_for_directml(options: Mapping[str, str]) -> Choice:
    if "device_id" in options:
        found = adapters()
        for adapter in (each for each in found if str(each.ort_device_id) == options["device_id"]):
            return adapter
        ids = "; ".join(f"{each.ort_device_id}: {each.description}" for each in found if each.ort_device_id is not None)
        raise AdapterNotFoundError(f"no adapter has the device_id {options['device_id']}. This system has {ids}")
    if options.keys().isdisjoint({"device_filter", "performance_preference"}):
        return None
    kind: Any = options.get("device_filter", "gpu")
    prefer = options.get("performance_preference", "default")
    return find_adapter(kind=None if kind == "any" else kind, prefer=_PREFERENCES.get(prefer, prefer))


def directml_arguments(options: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, bool]]:
    """Arguments of `Session`, and config entries."""
    flags = {key: each.lower() in ("1", "true") for key, each in options.items()}
    for key in options.keys() - {*_DIRECTMLS_ENTRIES, "device_id", "device_filter", "performance_preference"}:
        if key != "disable_metacommands":
            refuse(f"the option {key} of {DIRECTML}", "it has no such option")
    arguments = {"metacommands": False} if flags.get("disable_metacommands") else {}
    return arguments, {f"ep.dml.{key}": flags[key] for key in sorted(_DIRECTMLS_ENTRIES & flags.keys())}
