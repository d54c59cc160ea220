"""Sizes and offsets on each target, worked out from the model alone, so that they need no compiler."""

import ctypes
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from pydxml.bindgen._model import Alias, Callback, Declaration, Enum, Field, Interface, Record, Table
from pydxml.raw import SCALARS, CType


class Target(NamedTuple):
    name: str
    machine: str  # as clang calls it
    pointer_size: int
    windows: bool = True


WINDOWS = (Target("windows-x64", "x86_64", 8), Target("windows-x86", "i686", 4), Target("windows-arm64", "aarch64", 8))
TARGETS = (*WINDOWS, Target("linux-x64", "x86_64", 8, windows=False))

_POINTER_WIDE = (
    "intptr_t",
    "ptrdiff_t",
    "INT_PTR",
    "LONG_PTR",
    "size_t",
    "uintptr_t",
    "SIZE_T",
    "UINT_PTR",
    "ULONG_PTR",
)
# What each of these is on Windows and on Linux. SCALARS tells only what it is on this machine.
_BY_SYSTEM = {
    "long": ("int32_t", "int64_t"),
    "unsigned long": ("uint32_t", "uint64_t"),
    "ORTCHAR_T": ("wchar_t", "char"),
    "BSTR": ("wchar_t*", "wchar_t*"),
    "HWND": ("void*", "int32_t"),
    "HDC": ("void*", "int32_t"),
}
_NOT_INTEGERS = {"?": "bool", "c": "char", "u": "wchar_t", "f": "float", "d": "double", "P": "void*"}


def standard_type(scalar: str, target: Target) -> str:
    """A scalar in the terms of C and its stdint.h."""
    if scalar in _BY_SYSTEM:
        return _BY_SYSTEM[scalar][not target.windows]
    if (stored := SCALARS[scalar]) is None:
        return "void"
    size = target.pointer_size if scalar in _POINTER_WIDE else ctypes.sizeof(stored)
    return _NOT_INTEGERS.get(stored._type_) or f"{'u' * stored._type_.isupper()}int{8 * size}_t"


class Position(NamedTuple):
    offset: int  # of a field; or of the integer that holds a bit-field
    bit: int  # the first, counted from the start of the record


class Layout(NamedTuple):
    size: int
    alignment: int
    fields: Mapping[str, Position] = {}


class Sizes:
    """One target's layouts. None stands for what has no size there, such as an interface."""

    def __init__(self, declarations: Mapping[str, Declaration], target: Target) -> None:
        self._declarations, self._target = declarations, target
        self._pointer = Layout(target.pointer_size, target.pointer_size)
        self._known: dict[str, Layout | None] = {}

    def of(self, text: str) -> Layout | None:
        ctype = CType.parse(text)
        if not ctype.depth and ctype.name not in self._known:
            self._known[ctype.name] = self._scalar(ctype.name) if ctype.name in SCALARS else self._declared(ctype.name)
        layout = self._pointer if ctype.depth else self._known[ctype.name]
        for length in ctype.lengths:
            layout = layout and Layout(layout.size * length, layout.alignment)
        return layout

    def _scalar(self, name: str) -> Layout | None:
        standard = standard_type(name, self._target)
        if standard.endswith("*"):
            return self._pointer
        if standard == "void":
            return None
        size = (2 if self._target.windows else 4) if standard == "wchar_t" else ctypes.sizeof(SCALARS[standard])
        return Layout(size, size)

    def _declared(self, name: str) -> Layout | None:
        match item := self._declarations.get(name):
            case Declaration(only_64_bit=True) if self._target.pointer_size == 4:
                return None
            case Alias():
                return self.of(item.target)
            case Enum():
                return self.of(item.type)
            case Callback():
                return self._pointer
            case Table() if not isinstance(item, Interface):
                return self.of(f"void*[{len(item.methods)}]")
            case Record():
                return self._record(item.fields, item.union, item.pack, depth=0)
        return None

    def _record(self, fields: Sequence[Field], union: bool, pack: int, depth: int) -> Layout | None:
        """A record, or the anonymous member that lies `depth` levels inside one."""
        members: list[tuple[Layout | None, int, str]] = []  # each with its width if it is a bit-field, and its name
        for group, run in groupby(fields, lambda field: [*field.inside.split("."), ""][depth]):
            if group:
                members.append((self._record(list(run), group.startswith("union"), pack, depth + 1), 0, ""))
            else:
                members += [(self.of(field.type), CType.parse(field.type).bits, field.name) for field in run]

        positions: dict[str, Position] = {}
        end, widest = 0, 1  # the end is in bits
        last = last_size = free = 0  # the integer of the bit-field before: its offset, its size and its first free bit
        for member, bits, name in members:
            if member is None:
                return None
            alignment = min(member.alignment, pack or member.alignment)
            offset = 0 if union else _round_up(end, 8 * alignment) // 8
            bit = 8 * offset
            if bits and not union:
                # Microsoft's compiler shares an integer only between bit-fields of one size; GCC fills any gap.
                shared, start = (last, free) if self._target.windows else (end // 8 // alignment * alignment, end)
                may_share = last_size == member.size or not self._target.windows
                if may_share and start + bits <= 8 * (shared + member.size):
                    offset, bit = shared, start
            last, last_size, free = offset, member.size if bits else 0, bit + bits
            end = max(end, free if bits and not self._target.windows else 8 * (offset + member.size))
            if not (bits and union and self._target.windows):  # which Microsoft's compiler does not align
                widest = max(widest, alignment)
            inner = {name: Position(0, bit - 8 * offset)} if name else member.fields
            positions |= {key: Position(offset + at.offset, 8 * offset + at.bit) for key, at in inner.items()}
        return Layout(_round_up(end, 8 * widest) // 8, widest, positions)


def _round_up(number: int, step: int) -> int:
    return number + -number % step
