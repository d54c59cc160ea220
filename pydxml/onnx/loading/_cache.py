"""What this machine has worked out before: each model's plan, and the kinds of node that have passed the check.

It holds no inputs and no large weights. Whatever goes wrong with it costs only the time to work things out again.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from pydxml._version import __version__
from pydxml.compute import Device
from pydxml.onnx._options import Options
from pydxml.onnx._plan import Bound, Cache, Count, Island, Plan, Repair, Workaround
from pydxml.onnx.loading._source import Source, Span
from pydxml.onnx.providers._api import runtime
from pydxml.raw import directml, ort

VARIABLE = "PYDXML_MODEL_CACHE"
# Entries lie in 16 folders, by the first digit of their names, so that making room looks at few files.
_FOLDER_ENTRIES, _FOLDER_BYTES = 64, 32 << 20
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


class ModelCache:
    def __init__(self, device: Device, options: Options) -> None:
        self._folder = Path(os.environ.get(VARIABLE) or platformdirs.user_cache_path("pydxml", False) / "models")
        adapter, _ = device.adapter, runtime()
        self._machine = _key(
            _code(),
            (adapter.description, adapter.vendor_id, adapter.device_id, str(adapter.driver_version)),
            (directml.library.version, ort.library.version, device.feature_level, device.dtypes, device.queue_type),
            device.metacommands,
        )
        libraries = [each.stat().st_mtime_ns for each in options.custom_operators if each.is_file()]
        self._options = replace(options, log_level="", profile=None, cpu_fallback=""), libraries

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
        """Empty for an entry that is absent or damaged."""
        with suppress(OSError):
            data = (self._folder / name[0] / name).read_bytes()
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                return data[32:]
        return b""

    def _write(self, name: str, data: bytes) -> None:
        folder, room = self._folder / name[0], _FOLDER_BYTES
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f"{name}.{uuid.uuid4().hex}"
            draft.write_bytes(hashlib.sha256(data).digest() + data)
            draft.replace(folder / name)
            ours = (each for each in os.scandir(folder) if len(each.name.partition(".")[0]) == len(name))
            for at, each in enumerate(sorted(ours, key=lambda each: -each.stat().st_mtime_ns)):
                room -= each.stat().st_size
                if at >= _FOLDER_ENTRIES or room < 0:
                    Path(each).unlink()
