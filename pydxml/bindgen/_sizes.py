"""Sizes and offsets on each target, worked out from the model alone, so that they need no compiler."""

import ctypes
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from pydxml.bindgen._model import Alias, Callback, Declaration, Enum, Field, Interface, Record, Table
from pydxml.raw import SCALARS, CType, MemberPosition, RecordMember, record_layout


class Target(NamedTuple):
    name: str
    machine: str  # as clang calls it
    pointer_size: int
    windows: bool = True

    def lacks(self, item: Declaration) -> bool:
        return item.only_64_bit if self.pointer_size == 4 else item.not_on_arm64 and self.machine == "aarch64"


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


class Layout(NamedTuple):
    size: int
    alignment: int
    fields: Mapping[str, MemberPosition] = {}


class Sizes:
    """One target's layouts. None stands for what has no size there, such as an interface."""

    def __init__(
        self, declarations: Mapping[str, Declaration], target: Target, known: Mapping[str, Layout] = {}
    ) -> None:
        self._declarations, self._target = declarations, target
        self._pointer = Layout(target.pointer_size, target.pointer_size)
        self._known: dict[str, Layout | None] = dict(known)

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
            case Declaration() if self._target.lacks(item):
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
                return self.record(item.fields, item.union, item.pack)
        return None

    def record(self, fields: Sequence[Field], union: bool, pack: int, depth: int = 0) -> Layout | None:
        """A record, or the anonymous member that lies `depth` levels inside one. The raw layer has the rules."""
        parts: list[tuple[str, Layout | None, int | None]] = []
        for group, run in groupby(fields, lambda field: [*field.inside.split("."), ""][depth]):
            if group:
                parts.append(("", self.record(list(run), group.startswith("union"), pack, depth + 1), None))
            else:
                parts += [(field.name, self.of(field.type), CType.parse(field.type).bits) for field in run]
        known = [(name, layout, bits) for name, layout, bits in parts if layout]
        if len(known) < len(parts):
            return None
        members = (RecordMember(name, layout.size, layout.alignment, bits) for name, layout, bits in known)
        whole = record_layout(members, union=union, pack=pack, windows=self._target.windows)
        positions: dict[str, MemberPosition] = {}
        for (name, layout, _), at in zip(known, whole.positions, strict=True):
            inner = {
                key: MemberPosition(at.offset + each.offset, at.bit + each.bit) for key, each in layout.fields.items()
            }
            positions |= {name: at} if name else inner
        return Layout(whole.size, whole.alignment, positions)
