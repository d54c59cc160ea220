"""Reads the types, integer constants and metadata of an LLVM 3.7 module, which is what DXIL is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

_BLOCK_INFO, _MODULE, _CONSTANTS, _METADATA, _TYPES = 0, 8, 11, 15, 17
_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VARIABLE, _ARRAY, _CHAR6 = range(5)
_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
_FLOAT_BITS = {10: 16, 3: 32, 4: 64}

_Abbreviation = list[tuple[int, int]]


class Type(NamedTuple):
    kind: str  # "float", "int", "pointer", "array", "vector", "struct" or "other"
    size: int = 0  # a number's bits, or the length of an array or a vector
    parts: tuple[int, ...] = ()  # indexes of other types


class Value(NamedTuple):
    """A constant in the metadata that is no integer."""

    type: int


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 32
        self._shared: dict[int, list[_Abbreviation]] = {}

    def fixed(self, width: int) -> int:
        start, self._position = self._position, self._position + width
        if self._position > 8 * len(self._data):
            raise ValueError("the bitcode ends early")
        word = int.from_bytes(self._data[start >> 3 : (self._position + 7) >> 3], "little")
        return word >> (start & 7) & (1 << width) - 1

    def variable(self, width: int) -> int:
        value, more = 0, 1 << width - 1
        for shift in range(0, 65, width - 1):
            chunk = self.fixed(width)
            value |= chunk % more << shift
            if chunk < more:
                return value
        raise ValueError("a number in the bitcode is too long")

    def length(self) -> int:
        if (count := self.variable(6)) > 8 * len(self._data) - self._position:
            raise ValueError("a record is longer than the bitcode")
        return count

    def blocks(self) -> Iterator[tuple[int, list[int]]]:
        """The block and the numbers of each record that matters here. Function bodies are skipped unread."""
        if self._data[:4] != b"BC\xc0\xde" or self.fixed(2) != _ENTER_BLOCK:
            raise ValueError("it holds no bitcode")
        return self._block()

    def _block(self) -> Iterator[tuple[int, list[int]]]:
        block, width = self.variable(8), self.variable(4)
        self._position += -self._position % 32
        words = self.fixed(32)
        end = self._position + 32 * words
        defining = known = list(self._shared.get(block, ()))
        while block in (_BLOCK_INFO, _MODULE, _CONSTANTS, _METADATA, _TYPES) and (code := self.fixed(width)):
            if code == _ENTER_BLOCK:
                yield from self._block()
            elif code == _DEFINE_ABBREVIATION:
                defining.append([self._operand() for _ in range(self.variable(5))])
            else:
                record = self._record(None if code == _UNABBREVIATED else known[code - 4])
                if block == _BLOCK_INFO and record[0] == 1:
                    defining = self._shared.setdefault(record[1], [])
                yield block, record
        self._position = end

    def _operand(self) -> tuple[int, int]:
        if self.fixed(1):
            return _LITERAL, self.variable(8)
        encoding = self.fixed(3)
        return encoding, self.variable(5) if encoding in (_FIXED, _VARIABLE) else 0

    def _record(self, abbreviation: _Abbreviation | None) -> list[int]:
        if abbreviation is None:
            return [self.variable(6), *(self.variable(6) for _ in range(self.length()))]
        record: list[int] = []
        for encoding, argument in abbreviation:
            if encoding == _ARRAY:
                return record + [self._scalar(*abbreviation[-1]) for _ in range(self.length())]
            record.append(self._scalar(encoding, argument))
        return record

    def _scalar(self, encoding: int, argument: int) -> int:
        if encoding == _CHAR6:
            return _CHARACTERS[self.fixed(6)]
        if encoding == _LITERAL or not argument:
            return argument
        return self.fixed(argument) if encoding == _FIXED else self.variable(argument)


class Module:
    """`named` holds each named metadata as nested lists of int, str, Value and None."""

    def __init__(self, bitcode: bytes) -> None:
        self.types: list[Type] = []
        records: dict[int, list[list[int]]] = {_MODULE: [], _CONSTANTS: [], _METADATA: [], _TYPES: []}
        for block, record in _Stream(bitcode).blocks():
            records.get(block, []).append(record)
        self._read_types(records[_TYPES])
        variables_functions_and_aliases = sum(code in (7, 8, 9, 14) for code, *_ in records[_MODULE])
        values = [None] * variables_functions_and_aliases + list(_integers(records[_CONSTANTS]))
        self.named = self._read_metadata(records[_METADATA], values)

    def _read_types(self, records: list[list[int]]) -> None:
        for code, *operands in records:
            if code in _FLOAT_BITS:
                self.types.append(Type("float", _FLOAT_BITS[code]))
            elif code == 7:
                self.types.append(Type("int", operands[0]))
            elif code == 8:
                self.types.append(Type("pointer", 0, (operands[0],)))
            elif code in (11, 12):
                self.types.append(Type("array" if code == 11 else "vector", operands[0], (operands[1],)))
            elif code in (18, 20):
                self.types.append(Type("struct", 0, tuple(operands[1:])))
            elif code not in (1, 19):  # the number of types, and the next struct's name
                self.types.append(Type("other"))

    def _read_metadata(self, records: list[list[int]], values: list[int | None]) -> dict[str, list[Any]]:
        items: list[Any] = [None]  # nodes count their operands from 1
        nodes, named, name = [], {}, ""
        for code, *operands in records:
            if code == 1:
                items.append(bytes(operands).decode("utf-8", "replace"))
            elif code == 2:
                is_integer = self.types[operands[0]].kind == "int"
                items.append(values[operands[1]] if is_integer else Value(operands[0]))
            elif code == 4:
                name = bytes(operands).decode("utf-8", "replace")
            elif code == 10:
                named[name] = [items[index + 1] for index in operands]
            elif code != 6:  # the name of a kind of attachment is no item
                items.append([])
                if code in (3, 5):
                    nodes.append((items[-1], operands))
        for node, operands in nodes:
            node += [items[index] for index in operands]
        return named


def _integers(records: list[list[int]]) -> Iterator[int | None]:
    for code, *operands in records:
        if code == 4:
            yield -(operands[0] >> 1) if operands[0] & 1 else operands[0] >> 1
        elif code != 1:  # which only sets the type of those that follow
            yield 0 if code == 2 else None
