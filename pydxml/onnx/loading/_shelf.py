"""A folder of cache entries, which may be absent, read-only, damaged, or in use by other processes."""

from __future__ import annotations

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Shelf(NamedTuple):
    """Past either limit, the entries that have gone unused for longest are deleted."""

    folder: Path
    most_entries: int
    most_bytes: int

    def read(self, name: str) -> bytes | None:
        """None for an entry that is absent or damaged."""
        try:
            with (self.folder / name).open("rb") as file:
                digest, data = file.read(32), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self.folder / name)
        return data if hashlib.sha256(data).digest() == digest else None

    def write(self, name: str, data: bytes) -> None:
        draft, room = self.folder / f"{name}.{uuid.uuid4().hex}", self.most_bytes
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.writelines([hashlib.sha256(data).digest(), data])
                draft.replace(self.folder / name)
            finally:
                draft.unlink(missing_ok=True)
            ours = (each for each in os.scandir(self.folder) if len(each.name.partition(".")[0]) == len(name))
            for at, each in enumerate(sorted(ours, key=lambda each: -each.stat().st_mtime_ns)):
                room -= each.stat().st_size
                if at >= self.most_entries or room < 0:
                    with suppress(OSError):  # Windows keeps a file that another process reads
                        Path(each).unlink()
