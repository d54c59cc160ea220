"""Between the LUID structure and the unsigned 64-bit integer that pydxml shows."""

from __future__ import annotations

from pydxml.raw import LUID


def luid_to_int(luid: LUID) -> int:
    return int.from_bytes(bytes(luid), "little")


def luid_from_int(number: int) -> LUID:
    return LUID.from_buffer_copy(number.to_bytes(8, "little"))
