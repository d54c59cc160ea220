"""Just enough of FlatBuffers to read tables, with every offset checked against the end of the data."""

from __future__ import annotations

import struct
from typing import Any

from pydxml.raw import ArgumentError


class Table:
    """Fields are asked for by slot. A vector that is absent reads as empty."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data, self._start = data, start
        self._vtable = start - self._unpack("i", start)[0]

    @classmethod
    def root(cls, data: bytes) -> Table:
        return cls(data, int.from_bytes(data[:4], "little"))

    def has(self, slot: int) -> bool:
        return self._field(slot) is not None

    def scalar(self, slot: int, code: str) -> Any:
        at = self._field(slot)
        return 0 if at is None else self._unpack(code, at)[0]

    def record(self, slot: int, code: str) -> tuple[Any, ...]:
        """A struct that is reached by an offset, as a union's are."""
        return self._unpack(code, self._target(slot))

    def table(self, slot: int) -> Table:
        return Table(self._data, self._target(slot))

    def blob(self, slot: int) -> bytes:
        return self._bytes(self._target(slot)) if self.has(slot) else b""

    def text(self, slot: int) -> str:
        return _decoded(self.blob(slot))

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        if not self.has(slot):
            return ()
        at = self._target(slot)
        return self._unpack(f"{self._unpack('I', at)[0]}{code}", at + 4)

    def tables(self, slot: int) -> list[Table]:
        return [Table(self._data, at) for at in self._targets(slot)]

    def texts(self, slot: int) -> list[str]:
        return [_decoded(self._bytes(at)) for at in self._targets(slot)]

    def _field(self, slot: int) -> int | None:
        entry = 4 + 2 * slot
        offset = self._unpack("H", self._vtable + entry)[0] if entry < self._unpack("H", self._vtable)[0] else 0
        return self._start + offset if offset else None

    def _target(self, slot: int) -> int:
        at = self._field(slot)
        if at is None:
            raise ArgumentError(f"the table at byte {self._start} lacks a field")
        return int(at + self._unpack("I", at)[0])

    def _targets(self, slot: int) -> list[int]:
        offsets = self.numbers(slot, "I")
        first = self._target(slot) + 4 if offsets else 0
        return [first + 4 * index + offset for index, offset in enumerate(offsets)]

    def _bytes(self, at: int) -> bytes:
        return bytes(self._unpack(f"{self._unpack('I', at)[0]}s", at + 4)[0])

    def _unpack(self, code: str, at: int) -> tuple[Any, ...]:
        if at < 0 or at + struct.calcsize(f"<{code}") > len(self._data):
            raise ArgumentError(f"it is cut short or damaged: it points outside its {len(self._data)} bytes")
        return struct.unpack_from(f"<{code}", self._data, at)


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ArgumentError("it is damaged: a name in it is not UTF-8") from None
