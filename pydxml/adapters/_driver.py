"""A driver's version number."""

from __future__ import annotations

from typing import NamedTuple

from pydxml.raw import ArgumentError


class DriverVersion(NamedTuple):
    """The four 16-bit numbers that Device Manager shows, such as 32.0.100.2688. Compares as a tuple."""

    product: int
    version: int
    subversion: int
    build: int

    @classmethod
    def parse(cls, text: str) -> DriverVersion:
        """Read "a.b.c.d"."""
        parts = text.strip().split(".")
        if len(parts) != 4 or not all(part.isdecimal() and len(part) <= 5 and int(part) <= 0xFFFF for part in parts):
            raise ArgumentError(f"a driver version is four numbers from 0 to 65535, like 26.20.100.6444, not {text!r}")
        return cls(*map(int, parts))

    @classmethod
    def from_packed(cls, packed: int) -> DriverVersion:
        """Read the 64-bit form that DXCore and DXGI report, signed or not."""
        return cls(*(packed >> shift & 0xFFFF for shift in (48, 32, 16, 0)))

    def __str__(self) -> str:
        return ".".join(map(str, self))
