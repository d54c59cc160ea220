"""From what a user asks for to a place."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from pydxml.adapters import Adapter, adapters, resolve_adapter
from pydxml.compute import Device, default_device
from pydxml.onnx.providers._api import runtime
from pydxml.onnx.providers._places import (
    CPU,
    DIRECTML,
    Place,
    Provider,
    adapter_name,
    advice_for,
    offered,
    short_name,
    vendors_plugins,
    why_not,
)
from pydxml.onnx.providers._plugins import KNOWN, WEBGPU, Plugin, plugin_at, plugins
from pydxml.raw import ArgumentError, ArgumentTypeError, Error, LibraryError, UnsupportedError, suggestion

Choice: TypeAlias = Device | Adapter | Provider | str | None
_PICK_A_GPU = {"adapterIndex", "powerPreference", "webgpuDevice"}  # options of WebGPU's


class Wish(NamedTuple):
    choice: Choice
    provider: str | Path | None = None
    options: Mapping[str, str] = {}

    def __str__(self) -> str:
        choice = self.choice.adapter if isinstance(self.choice, Device) else self.choice
        return choice.description if isinstance(choice, Adapter) else str(choice or self.provider or "the default")


def wishes(given: Any, provider: str | Path | None, options: Mapping[str, str]) -> list[Wish]:
    choices = given if isinstance(given, list | tuple) and not isinstance(given, Wish) else [given]
    if not choices:
        raise ArgumentError("device is an empty list; leave it out for the default device")
    for each in choices:
        if not isinstance(each, Choice | Wish):
            raise ArgumentTypeError(
                f"device must be a Device, an Adapter, a Provider, a kind, a name or a list of these, not {each!r}"
            )
    return [each if isinstance(each, Wish) else Wish(each, provider, options) for each in choices]


def name_or_path(provider: object) -> str | Path | None:
    if provider is not None and not isinstance(provider, str | os.PathLike):
        raise ArgumentTypeError(f"provider must be a name or a plugin's path, not {provider!r}")
    if isinstance(provider, os.PathLike) or (provider and Path(provider).suffix.lower() in (".dll", ".so")):
        if not os.path.dirname(provider):  # noqa: PTH120 (pathlib cannot tell "./name" from "name")
            raise LibraryError(f"give the folder of {provider} too: a DLL is never taken from the current folder")
        return Path(provider).absolute()
    return provider and next((each for each in (DIRECTML, CPU, *KNOWN) if is_called(each, provider)), provider)


def is_called(name: str, given: str) -> bool:
    return given.lower() in (name.lower(), short_name(name).lower(), name.lower().removesuffix("executionprovider"))


def place_for(wish: Wish, *, insists: bool = True) -> Place:
    """Unless it `insists`, the wish's provider counts only where that offers the adapter, and not for a Device."""
    choice, provider, options = wish
    if isinstance(choice, Provider):
        provider = choice.name if choice.name in (DIRECTML, CPU) else choice.library
        is_same = wish.provider in (None, choice.name, choice.library)
        return _asked(choice.adapter or "cpu", provider, options if is_same else {})
    if provider and not (isinstance(choice, Device) and not insists):
        try:
            return _asked(choice, provider, options)
        except UnsupportedError:
            if insists:
                raise
    if choice is None or isinstance(choice, Device):
        return _directml(choice)
    adapter = _adapter(choice)
    if adapter and adapter.kind == "npu" and (places := offered(vendors_plugins(adapter), adapter)):
        return replace(places[0], options={} if provider else options)
    return _directml(adapter) if adapter else Place.on(None)


def _adapter(choice: Device | Adapter | str | None) -> Adapter | None:
    if isinstance(choice, Device):
        return choice.adapter
    return None if isinstance(choice, str) and choice.strip().lower() == "cpu" else resolve_adapter(choice)


def _directml(where: Device | Adapter | None) -> Place:
    _ = runtime().dml
    if not isinstance(where, Adapter):
        return Place.on(where or default_device())
    try:
        return Place.on(Device(where))
    except Error as error:
        if advice := advice_for(where):
            raise UnsupportedError(f"DirectML cannot use {adapter_name(where)} ({error}); {advice}") from error
        raise


def _asked(choice: Device | Adapter | str | None, provider: str | Path, options: Mapping[str, str]) -> Place:
    if provider == DIRECTML and (choice is None or isinstance(choice, Device)):
        return _directml(choice)
    adapter = None if choice is None and provider == CPU else _adapter(choice)
    if provider in (DIRECTML, CPU):
        if bool(adapter) != (provider == DIRECTML):
            raise UnsupportedError(f"{provider} does not run on {adapter_name(adapter)}")
        return _directml(adapter) if adapter else Place.on(None)
    found = _named(provider)
    # Of a kind, the best adapter that the plugin serves: a laptop's first GPU is often another vendor's.
    is_a_kind = adapter and isinstance(choice, str) and choice.strip().lower() == adapter.kind
    alike = [each for each in adapters() if each.kind == adapter.kind] if adapter and is_a_kind else []
    if not (places := [place for each in (adapter, *alike) for place in offered(found, each)]):
        raise UnsupportedError(why_not(found[0].name if found else str(provider), found, adapter))
    if places[0].provider.name == WEBGPU and _PICK_A_GPU.isdisjoint(options) and _count_gpus() > 1:
        raise UnsupportedError(
            f"WebGPU picks a GPU by itself, which need not be {adapter_name(adapter)}. "
            'Use DirectML, or choose for it with provider_options={"adapterIndex": ...}'
        )
    return replace(places[0], options=options)


def _count_gpus() -> int:
    return sum(each.kind == "gpu" and not each.duplicate_of for each in adapters())


def _named(provider: str | Path) -> Sequence[Plugin]:
    if isinstance(provider, Path):
        if (plugin := plugin_at(provider)).problem:
            raise LibraryError(plugin.problem)
        return [plugin]
    if found := [each for each in plugins(lambda name: is_called(name, provider)) if is_called(each.name, provider)]:
        return found
    if provider not in KNOWN:
        names = [*dict.fromkeys([DIRECTML, CPU, *(each.name for each in plugins() if each.offers)])]
        raise UnsupportedError(
            f"there is no provider {provider!r}, only {', '.join(names)}{suggestion(provider, [*names, *KNOWN])}"
        )
    return []
