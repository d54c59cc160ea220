"""Structs and unions by value.

ctypes tells libffi that a union's members follow one another, and that an array is a pointer.
Where registers are chosen by type, the record then goes in the wrong ones. So it travels as a plain struct that the ABI
treats the same way.
"""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import c_double, c_float, c_void_p, sizeof
from functools import cache
from typing import Any

from ._ctype import ON_ARM64, RECORDS, UNSIGNED_BY_SIZE, WINDOWS, is_a
from ._errors import ArgumentTypeError, UnsupportedError

_FLOATING = {4: c_float, 8: c_double}


class PaddingByte(ctypes.c_uint8):
    """It holds nothing, and so has no say in the choice of a register."""


def members_of(record: Any) -> list[tuple[Any, ...]]:
    return [member for base in reversed(record.__mro__) for member in vars(base).get("_fields_", ())]


def scalars_in(stored: Any, start: int = 0) -> Iterator[tuple[int, Any]]:
    """The offset and type of each number or pointer, at any depth."""
    if issubclass(stored, ctypes.Array):
        element: Any = stored._type_
        for offset in range(0, sizeof(stored), sizeof(element) or 1):
            yield from scalars_in(element, start + offset)
    elif issubclass(stored, RECORDS):
        for name, member, *_ in members_of(stored):
            yield from scalars_in(member, start + getattr(stored, name).offset)
    elif stored is not PaddingByte:
        yield start, stored


def _is_plain(stored: Any) -> bool:
    if not issubclass(stored, ctypes.Structure):
        return issubclass(stored, ctypes._SimpleCData)
    simple = all(_is_plain(member) for _, member, *_ in members_of(stored))
    return simple and not getattr(stored, "_pack_", 0)


def _equal_floats(record: Any) -> list[Any]:
    """The members, if the record is one to four floats or doubles: ARM64 puts those in floating-point registers."""
    kinds = {kind for _, kind in scalars_in(record)}
    if kinds in ({c_float}, {c_double}) and (count := sizeof(record) // sizeof(*kinds)) <= 4:
        return [*kinds] * count
    return []


def _units(record: Any) -> list[Any]:
    """Scalars that fill the record's bytes, and go in the same registers."""
    size, unit = sizeof(record), min(ctypes.alignment(record) or 1, 8)
    if WINDOWS or ON_ARM64 or size > 16:
        return _equal_floats(record) or [UNSIGNED_BY_SIZE[unit]] * (size // unit)
    # On Linux x64, bytes that hold nothing but floats go in a floating-point register.
    scalars = list(scalars_in(record))
    if any(offset % sizeof(kind) or (kind in (c_float, c_double) and sizeof(kind) > unit) for offset, kind in scalars):
        raise UnsupportedError(f"{record.__name__} is packed, so ctypes cannot pass it by value on this system")
    units = []
    for start in range(0, size, unit):
        kinds = {kind for offset, kind in scalars if start - sizeof(kind) < offset < start + unit}
        kinds = kinds or {kind for offset, kind in scalars if offset // 8 == start // 8}  # padding goes with the rest
        units.append((_FLOATING if kinds and kinds <= {c_float, c_double} else UNSIGNED_BY_SIZE)[unit])
    return units


def _plain_struct(record: Any, units: list[Any]) -> Any:
    body = {
        "_fields_": [(f"unit{index}", unit) for index, unit in enumerate(units)],
        "from_param": classmethod(lambda cls, value: cls.from_buffer_copy(checked_record(record, value))),
        "_check_retval_": staticmethod(record.from_buffer_copy),  # ctypes gives a call's result to this
    }
    return type(record.__name__, (ctypes.Structure,), body)


def checked_record(record: Any, value: Any) -> Any:
    """What goes for a parameter of this type. ctypes' own check crashes on whatever can be passed as a pointer."""
    if type(value) is record:
        return value
    if isinstance(value, record):
        return record.from_buffer_copy(value)  # a subclass may be longer
    raise ArgumentTypeError(f"expected {record.__name__}, not {type(value).__name__}")


@cache
def parameter_type(stored: Any) -> Any:
    """The type that ctypes is told a parameter has."""
    if not is_a(stored, RECORDS):
        return stored
    # Windows x64 passes other small sizes by reference, and ctypes would let the callee write to the original.
    if _is_plain(stored) and (sizeof(stored) in UNSIGNED_BY_SIZE or sizeof(stored) > 8):
        return stored
    return _plain_struct(stored, _units(stored))


@cache
def result_type(stored: Any) -> Any:
    """The type that ctypes is told a result has."""
    if is_a(stored, RECORDS) and (floats := _small_floats(stored)):
        return _plain_struct(stored, floats[:1] * 3)  # the same registers, and one or two that are ignored
    return parameter_type(stored)


def returns_through_pointer(result: Any) -> bool:
    """Whether a C++ method gives its result through a hidden pointer after `this`: on Windows, any struct."""
    return WINDOWS and is_a(result, RECORDS)


def _small_floats(record: Any) -> list[Any]:
    """On Windows, ctypes takes a result, or a callback's parameter, of up to 8 bytes from an integer register."""
    return _equal_floats(record) if WINDOWS and ON_ARM64 and sizeof(record) <= 8 else []


class Reception:
    """The ctypes types of a function that native code calls, which ctypes does not let return a record."""

    def __init__(self, result: Any, parameters: Sequence[Any], *, is_method: bool) -> None:
        self.record = result if is_a(result, RECORDS) else None
        self.hidden = self.record is not None and _returned_in_memory(result, is_method)
        self.result = c_void_p if self.hidden else _result_register(result) if self.record else result
        self.types: list[Any] = [c_void_p] * (is_method + self.hidden)
        self._places: list[tuple[Any, int, list[Any]]] = []
        self._first, floats = len(self.types), 0
        for stored in parameters:
            pieces = [stored]
            if is_a(stored, RECORDS):
                pieces = _small_floats(stored) or [_plain_struct(stored, _units(stored))]
            floats += len(_equal_floats(stored))
            if len(pieces) > 1 and floats > 8:  # on the stack, each piece would have a slot of its own
                raise UnsupportedError(f"ctypes cannot receive {stored.__name__} after so many floats on ARM64")
            self._places.append((stored, len(self.types), pieces))
            self.types += pieces
        self._has_records = any(is_a(stored, RECORDS) for stored in parameters)

    def parameters(self, values: Sequence[Any]) -> Sequence[Any]:
        """The values of the C function's own parameters."""
        if not self._has_records:
            return values[self._first :]
        found = []
        for stored, start, pieces in self._places:
            value = values[start]
            if is_a(stored, RECORDS):
                value = stored.from_buffer_copy((pieces[0] * len(pieces))(*values[start : start + len(pieces)]))
            found.append(value)
        return found

    def returning(self, result: Any, values: Sequence[Any]) -> Any:
        """What to return to ctypes, for the C function's result."""
        if self.record is None:
            return result
        data = bytes(checked_record(self.record, result))
        if not self.hidden:
            return self.result.from_buffer_copy(data.ljust(8, b"\0")).value
        address = values[self._first - 1]
        ctypes.memmove(address, data, len(data))
        return address


def _returned_in_memory(record: Any, is_method: bool) -> bool:
    """Whether the caller passes a pointer for the result, where the first parameter (after `this`) would go."""
    if WINDOWS:
        return is_method or not (ON_ARM64 or sizeof(record) in UNSIGNED_BY_SIZE)
    return not (is_method or ON_ARM64) and sizeof(record) > 16


def _result_register(record: Any) -> Any:
    units = _units(record)
    in_floats = bool(units) and set(units) <= {c_float, c_double} and (ON_ARM64 or not WINDOWS)
    if sizeof(record) > 8 or (in_floats and ON_ARM64 and len(units) > 1):
        raise UnsupportedError(f"ctypes cannot return {record.__name__} from Python on this system")
    return (_FLOATING if in_floats else UNSIGNED_BY_SIZE)[4 if sizeof(record) <= 4 else 8]
