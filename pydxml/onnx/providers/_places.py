"""Where a model can run: a provider on an adapter, or on the CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydxml.adapters import Adapter, Float16Verdict, adapters, check_float16, device_verdict
from pydxml.compute import Device
from pydxml.onnx.providers._api import runtime
from pydxml.onnx.providers._plugins import CPU_LUID, KNOWN, Plugin, how_to_install, luid_of, plugins
from pydxml.raw import LibraryError, ort

DIRECTML, CPU = "DmlExecutionProvider", "CPUExecutionProvider"


@dataclass(frozen=True)
class Provider:
    """One of ONNX Runtime's execution providers, on one adapter. A `Session` takes it in place of a device."""

    name: str
    adapter: Adapter | None
    """None for the CPU."""
    library: Path
    version: str

    @property
    def short_name(self) -> str:
        """The name as people say it, such as "DirectML" or "OpenVINO"."""
        return short_name(self.name)

    def __str__(self) -> str:
        return "the CPU" if self.name == CPU else f"{self.short_name} on {adapter_name(self.adapter)}"


@dataclass(frozen=True)
class Place:
    """A provider with what it takes to load a model there: DirectML's device, or a plugin's handle and options."""

    provider: Provider
    device: Device | None = None
    plugin: ort.OrtEpDevice | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def on(cls, device: Device | None) -> Self:
        """DirectML on that device; with none, the CPU."""
        return cls(built_in(device.adapter if device else None), device)

    @property
    def float16(self) -> Float16Verdict:
        if self.device:
            return self.device.float16
        adapter = self.provider.adapter
        return device_verdict(adapter.luid, None) if adapter else check_float16(CPU_LUID)

    def __str__(self) -> str:
        return str(self.provider)


def short_name(name: str) -> str:
    return "DirectML" if name == DIRECTML else name.removesuffix("ExecutionProvider")


def adapter_name(adapter: Adapter | None) -> str:
    return repr(adapter.description) if adapter else "the CPU"


def built_in(adapter: Adapter | None) -> Provider:
    return Provider(DIRECTML if adapter else CPU, adapter, ort.library.find(), runtime().version)


def offered(found: Sequence[Plugin], adapter: Adapter | None) -> list[Place]:
    luid = (adapter.duplicate_of or adapter.luid) if adapter else CPU_LUID
    return [
        Place(Provider(offer.name, adapter, plugin.library, offer.version), plugin=offer.handle)
        for plugin in found
        for offer in plugin.offers
        if offer.luid == luid and plugin.library
    ]


def list_providers() -> list[Provider]:
    """By adapter, the most preferred first, and then the CPU. An adapter's first is the one that it gets by default."""
    found, listed, present, has_directml = plugins(), list[Provider](), list[Adapter](), False
    with suppress(LibraryError):  # the CPU needs neither
        present = [each for each in adapters() if each.duplicate_of is None]
        has_directml = bool(runtime().dml)
    for adapter in (*present, None):
        own = [built_in(adapter)] if not adapter or (has_directml and adapter.supports_d3d12 is not False) else []
        theirs = [each.provider for each in offered(found, adapter)]
        listed += theirs + own if adapter and adapter.kind == "npu" else own + theirs
    return listed


def may_serve(name: str, adapter: Adapter) -> bool:
    return name not in KNOWN or KNOWN[name].vendor == adapter.vendor


def vendors_plugins(adapter: Adapter) -> list[Plugin]:
    """Those that are known to be another vendor's are not even loaded."""
    return plugins(lambda name: may_serve(name, adapter))


def advice_for(adapter: Adapter) -> str:
    """For an NPU that has no provider of its vendor's, why not; else nothing."""
    if adapter.kind != "npu" or offered(found := vendors_plugins(adapter), adapter):
        return ""
    name = next((name for name in KNOWN if adapter.vendor and may_serve(name, adapter)), None)
    if not name:
        return f"no plugin is known for {adapter_name(adapter)}; ask its vendor for one, and name it with provider=PATH"
    return why_not(name, [each for each in found if each.name == name], adapter)


def why_not(name: str, found: Sequence[Plugin], adapter: Adapter | None) -> str:
    """Why those plugins, which are all that have the name, do not offer the adapter."""
    where, title = adapter_name(adapter), short_name(name)
    if not found:
        return f"{title} is not installed; to use it on {where}, run {how_to_install(name)}"
    if all(each.problem for each in found):
        return f"{title} cannot be used on {where}: {found[0].problem}"
    text = f"{title} is installed, but does not offer {where}"
    if name in KNOWN and KNOWN[name].vendor and not (adapter and may_serve(name, adapter)):
        return f"{text}: it is for {KNOWN[name].vendor}'s hardware"
    if adapter and adapter.kind == "software":
        return f'{text}: ONNX Runtime gives plugins no software adapter. Use DirectML on it, or choose "cpu"'
    shared = runtime()
    hardware = shared.api.GetHardwareDevices(shared.environment, shared.api.GetNumHardwareDevices(shared.environment))
    if adapter and adapter.luid not in (luid_of(shared.api, each) for each in hardware):
        return f"{text}: ONNX Runtime lists hardware once in a process, and did not find it then"
    return f"{text}: install the adapter's newest driver" if adapter else text
