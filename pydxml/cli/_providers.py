"""What `pydxml adapters` and `pydxml doctor` say about the providers that can run ONNX models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pydxml.adapters import Adapter
from pydxml.raw import Error

if TYPE_CHECKING:
    from pydxml.onnx import Provider


class Providers(NamedTuple):
    """An adapter's, its default first; and what to do about one that it lacks."""

    found: Sequence[Provider] = ()
    advice: str = ""

    @property
    def names(self) -> list[str]:
        return [each.short_name for each in self.found]


def providers_of(adapters: Sequence[Adapter | None]) -> list[Providers]:
    """None stands for the CPU. Without ONNX Runtime or NumPy there are none, which `doctor` explains elsewhere."""
    try:
        from pydxml.onnx import advice_for, list_providers

        listed = list_providers()
    except (Error, ImportError):
        return [Providers()] * len(adapters)
    return [
        Providers([each for each in listed if each.adapter == adapter], advice_for(adapter) if adapter else "")
        for adapter in adapters
    ]


def broken_plugins() -> list[str]:
    """Why each does not load."""
    try:
        from pydxml.onnx import plugins

        return [f"{each.name}: {each.problem}" for each in plugins() if each.problem]
    except (Error, ImportError):
        return []
