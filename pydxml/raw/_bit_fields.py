"""Bit-fields. ctypes misplaces some kinds and refuses others, by Python version, so it is told only of bytes."""

import ctypes
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from ._by_value import PaddingByte
from ._converters import wrong_type
from ._ctype import UNSIGNED_BY_SIZE, WINDOWS
from ._layout import RecordMember, is_unnamed, record_layout

DeclaredMember: TypeAlias = tuple[str, Any, int | None]  # a name, a ctypes type, and a bit-field's width


class BitField:
    def __init__(self, where: str, stored: Any, first: int, width: int) -> None:
        self.where, self.stored, self.first, self.width = where, stored, first, width
        self.offset, self._shift = divmod(first, 8)
        self._bytes = ctypes.c_char * -(-(self._shift + width) // 8)

    def moved(self, offset: int) -> "BitField":
        return BitField(self.where, self.stored, self.first + 8 * offset, self.width)

    def __get__(self, instance: Any, owner: object = None) -> Any:
        if instance is None:
            return self
        value = int.from_bytes(self._memory(instance), "little") >> self._shift & (1 << self.width) - 1
        if self.stored is ctypes.c_bool:
            return bool(value)
        is_negative = self.stored._type_ in "cbhilq" and value >> self.width - 1
        return value - (1 << self.width) if is_negative else value

    def __set__(self, instance: Any, value: Any) -> None:
        value = value.value if isinstance(value, ctypes._SimpleCData) else value
        try:
            number = bool(value) if self.stored is ctypes.c_bool else operator.index(value)
        except (TypeError, ValueError):
            raise wrong_type(self.where, "an int", value) from None
        memory, mask = self._memory(instance), (1 << self.width) - 1 << self._shift
        bits = int.from_bytes(memory, "little") & ~mask | number << self._shift & mask
        memory.raw = bits.to_bytes(len(memory), "little")

    def _memory(self, instance: Any) -> Any:
        return self._bytes.from_address(ctypes.addressof(instance) + self.offset)

    def __repr__(self) -> str:
        return f"<bit-field {self.where}: {self.width} bits from bit {self.first}>"


def with_bytes_for_bits(
    members: Sequence[DeclaredMember], *, union: bool, pack: int
) -> tuple[list[tuple[str, Any]], dict[str, int]]:
    """The `_fields_` that give a record the compiler's layout, and the first bit of each bit-field."""
    sized = [
        RecordMember(name, ctypes.sizeof(stored), ctypes.alignment(stored), bits) for name, stored, bits in members
    ]
    layout = record_layout(sized, union=union, pack=pack, windows=WINDOWS)
    # ctypes copies an anonymous member's fields to the record around it, so the names must differ from that one's.
    fields: list[tuple[str, Any]] = [(f"_start_{members[0][0]}", UNSIGNED_BY_SIZE[layout.alignment] * 0)]
    firsts, end = {}, 0
    for (name, stored, bits), (offset, bit) in zip(members, layout.positions, strict=True):
        start, stop = offset, offset + ctypes.sizeof(stored)
        if bits == 0:
            continue
        if bits is not None:
            firsts[name], start, stop = bit, max(end, bit // 8), -(-(bit + bits) // 8)
            name, stored = f"_bytes_of_{name}", (PaddingByte if is_unnamed(name) else ctypes.c_uint8) * (stop - start)
        fields += [(f"_before_{name}", PaddingByte * (start - end))] * (start > end) + [(name, stored)]
        end = 0 if union else stop
    return [*fields, ("_padding", PaddingByte * (layout.size - end))], firsts
