"""What this machine has worked out before: each model's plan, the kinds of node that have passed the check, and the
models that plugins have compiled. It holds no inputs. Whatever goes wrong with it costs only time.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from pydxml._version import __version__
from pydxml.onnx._options import Options
from pydxml.onnx._plan import Bound, Cache, Count, Island, Plan, Repair, Workaround
from pydxml.onnx.loading._shelf import Shelf
from pydxml.onnx.loading._source import Source, Span
from pydxml.onnx.providers._places import Place
from pydxml.raw import directml, ort

VARIABLE = "PYDXML_MODEL_CACHE"
# Entries lie in 16 folders, by the first digit of their names, so that making room looks at few files.
_FOLDER_ENTRIES, _FOLDER_BYTES = 64, 32 << 20
COMPILED_ENTRIES, COMPILED_BYTES = 1024, 4 << 30
_END = 64 << 10  # bytes at each end of a model, by which its entry is found


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@functools.cache
def _code() -> str:
    """A checkout changes without a new version."""

    def stamps(folder: str | Path) -> list[object]:
        entries = sorted(os.scandir(folder), key=lambda each: each.name) if Path(folder).is_dir() else []
        files = [(each.stat().st_size, each.stat().st_mtime_ns) for each in entries if each.name.endswith(".py")]
        return [*files, *(stamps(each.path) for each in entries if each.is_dir() and each.name != "__pycache__")]

    return _key(__version__, stamps(Path(__file__).parents[1]))


def _stamps(paths: Iterable[Path]) -> list[tuple[int, int]]:
    return [(each.stat().st_size, each.stat().st_mtime_ns) for each in paths if os.path.isfile(each)]  # noqa: PTH113


def _facts(place: Place) -> tuple[object, ...]:
    """All that decides what a provider makes of a model. A plugin's own version does not cover its other DLLs."""
    provider, device, adapter = place.provider, place.device, place.provider.adapter
    hardware = adapter and (adapter.description, adapter.vendor_id, adapter.device_id, str(adapter.driver_version))
    facts = provider.name, provider.version, ort.library.version, hardware or platform.processor()
    if device:
        return (
            *facts,
            directml.library.version,
            device.feature_level,
            device.dtypes,
            device.queue_type,
            device.metacommands,
        )
    if not place.plugin:
        return facts
    files = [*sorted(provider.library.parent.glob(f"*{provider.library.suffix}")), *map(Path, place.options.values())]
    return *facts, str(provider.library), sorted(place.options.items()), _stamps(files)


class ModelCache:
    def __init__(self, place: Place, options: Options) -> None:
        self._folder = Path(os.environ.get(VARIABLE) or platformdirs.user_cache_path("pydxml", False) / "models")
        self.compiled = Shelf(self._folder / "compiled", COMPILED_ENTRIES, COMPILED_BYTES)
        self._machine = _key(_code(), _facts(place))
        self._options = replace(options, log_level="", profile=None, cpu_fallback=""), _stamps(options.custom_operators)

    def compiled_name(self, source: Source, plan: Plan) -> str:
        """A plan holds no large weights, and a compiled model does."""
        weights = source.digest(Span(location, 0, size) for location, size in plan.files.items())
        return _key(self._machine, self._options, hashlib.sha256(plan.model).digest(), weights)

    def plan(self, source: Source) -> tuple[Plan, list[Span]] | None:
        """The plan, and the parts of the files that it was made from, if those are as they were."""
        head, _, model = self._read(self._name(source)).partition(b"\n")
        if not head:
            return None
        entry = json.loads(head)
        source.require(entry["files"])
        spans = [Span(*each) for each in entry.pop("spans")]
        if source.digest(spans) != entry.pop("digest"):
            return None
        entry["workarounds"] = [Workaround(*each) for each in entry["workarounds"]]
        entry["repairs"] = [Repair(Workaround(*report), *rest) for report, *rest in entry["repairs"]]
        entry["islands"] = {name: Island(*each) for name, each in entry["islands"].items()}
        entry["caches"] = {name: Cache(past, Count(*total)) for name, (past, total) in entry["caches"].items()}
        entry["bounds"] = [Bound(*each) for each in entry["bounds"]]
        return Plan(**entry, model=model), spans

    def keep_plan(self, source: Source, plan: Plan, spans: Sequence[Span]) -> None:
        entry = vars(plan) | {"spans": spans, "digest": source.digest(spans)}
        model: Any = entry.pop("model")
        self._write(self._name(source), json.dumps(entry).encode() + b"\n" + model)

    def passed(self) -> set[str]:
        return {*self._read(self._machine).decode().split()}

    def keep_passed(self, kinds: Iterable[str]) -> None:
        if new := {*kinds} - (known := self.passed()):
            self._write(self._machine, " ".join(known | new).encode())

    def _name(self, source: Source) -> str:
        ends = Span(source.location, 0, _END), Span(source.location, max(source.size - _END, 0), source.size)
        return _key(self._machine, self._options, source.location, source.size, source.digest(ends))

    def _read(self, name: str) -> bytes:
        return self._shelf(name).read(name) or b""

    def _shelf(self, name: str) -> Shelf:
        return Shelf(self._folder / name[0], _FOLDER_ENTRIES, _FOLDER_BYTES)

    def _write(self, name: str, data: bytes) -> None:
        self._shelf(name).write(name, data)
