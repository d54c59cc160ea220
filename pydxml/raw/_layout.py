"""Where a compiler puts the members of a struct or union: Microsoft's on Windows, and GCC on Linux."""

from collections.abc import Iterable
from typing import NamedTuple


class RecordMember(NamedTuple):
    name: str
    size: int  # for a bit-field, of its type
    alignment: int
    bits: int | None


class MemberPosition(NamedTuple):
    offset: int  # of a field; or of the integer that holds a bit-field
    bit: int  # the first, counted from the start of the record


class RecordLayout(NamedTuple):
    size: int
    alignment: int
    positions: list[MemberPosition]


def record_layout(members: Iterable[RecordMember], *, union: bool, pack: int, windows: bool) -> RecordLayout:
    positions = []
    end, widest = 0, 1  # the end is in bits
    unit = unit_size = free = 0  # the integer of the bit-field before: its offset, its size and its first free bit
    for name, size, natural, bits in members:
        alignment = min(natural, pack or natural)
        offset = 0 if union else _round_up(end, 8 * alignment) // 8
        bit, stop, aligns = 8 * offset, 8 * (offset + size), True
        if bits is not None and windows:
            # Only neighbours of one size share an integer. No width ends that integer, and elsewhere does nothing.
            aligns = not union and bool(bits or unit_size)
            if bits and not union and unit_size == size and free + bits <= 8 * (unit + size):
                offset, bit, stop = unit, free, end
            elif not bits and not (union and unit_size):
                stop = bit if unit_size else end
        elif bits is not None:
            # GCC fills any gap. Unless the record is packed, it keeps a bit-field within one aligned integer.
            bit = 0 if union else end
            if not bits or (not pack and bit % (8 * natural) + bits > 8 * size):
                bit = _round_up(bit, 8 * natural)
            offset, stop, aligns = bit // 8 // alignment * alignment, bit + bits, not is_unnamed(name)
        unit, unit_size, free = offset, size if bits else 0, bit + (bits or 0)
        end, widest = max(end, stop), max(widest, alignment if aligns else 1)
        positions.append(MemberPosition(offset, bit))
    return RecordLayout(_round_up(end, 8 * widest) // 8, widest, positions)


def is_unnamed(bit_field: str) -> bool:
    return bit_field.startswith("unnamed") and bit_field.removeprefix("unnamed").isdigit()


def _round_up(number: int, step: int) -> int:
    return number + -number % step
