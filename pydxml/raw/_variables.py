"""The variables that a DLL exports."""

import sys
from typing import Any, Generic, TypeVar

from ._errors import ArgumentError
from ._library import Library
from ._structs import Struct, declare_record, field

_Held = TypeVar("_Held")


class ExportedVariable(Generic[_Held]):
    """Its `value` is read and set as a struct's field is. The DLL is loaded at the first use."""

    def __init__(self, library: Library, name: str, ctype: str, *, const: bool = False) -> None:
        self._library, self._name, self._ctype, self._const = library, name, ctype, const
        self._namespace = sys._getframe(1).f_globals
        self._holders: dict[int, Any] = {}  # by address. Each keeps alive what its variable was pointed to

    @property
    def address(self) -> int:
        return self._library._export(self._name)

    @property
    def value(self) -> _Held:
        return self._holder().value  # type: ignore[no-any-return]

    @value.setter
    def value(self, value: _Held) -> None:
        if self._const or self._ctype.endswith("[0]"):
            raise ArgumentError(f"{self._name} cannot be set: it is const, or its length is not stated")
        self._holder().value = value

    def _holder(self) -> Any:
        if (address := self.address) not in self._holders:
            is_open = self._ctype.endswith("[0]")  # it reads as a pointer to its first element
            body = {"value": field(self._ctype.replace("[0]", "*"))}
            record = declare_record(type(Struct), self._name, (Struct,), body, self._namespace)
            if is_open:
                self._holders[address] = record.from_buffer_copy(address.to_bytes(8, "little"))
            elif self._const:  # its page is read-only, and a field of it could be assigned to
                self._holders[address] = record.from_buffer_copy(record.from_address(address))
            else:
                self._holders[address] = record.from_address(address)
        return self._holders[address]

    def __repr__(self) -> str:
        return f"<variable {self._ctype} {self._name} of {self._library.name}>"
