"""C signatures as the generated modules spell them, and the Python signature that follows from one.

A parameter is `[attributes] type name`, with attributes in the manner of MIDL:

    in           only read, though it is not const
    out          returned, not passed
    in, out      passed, and its new value returned
    size_is(n)   an array of n elements: a number, a parameter, or `*parameter`
    bytes(n)     the caller's memory, n bytes long; `bytes` alone if no parameter holds the size
    iid_is(p)    an interface of the class that is passed as p
    borrowed     an interface that comes without a reference, a handle that is only lent, or a const struct
                 that a callback gets itself and not as a copy
    always       a blob or a BSTR that holds the error's text after a failure
    free(p)      a string to copy and then give back to the OrtAllocator p, or to the function p
    string       with `out` and `size_is`: text that ends at a NUL
    closes       a handle that the call closes

The last parameter may be `...`. A result may have `borrowed` and `free` too, and:

    success(a|b) a status, of which any other value raises
    message(f)   the function that says what a status means
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._ctype import STDCALL, WINDOWS, CType
from ._errors import UnsupportedError


class Parameter(NamedTuple):
    name: str
    type: CType
    attributes: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        attributes = {}
        if text.startswith("["):
            listed, _, text = text[1:].partition("] ")
            for attribute in listed.split(", "):
                key, _, value = attribute.partition("(")
                attributes[key] = value.removesuffix(")")
        spelling, _, name = text.rpartition(" ")
        return cls(name, CType.parse(spelling), attributes)

    @property
    def returned(self) -> bool:
        return "out" in self.attributes

    @property
    def passed(self) -> bool:
        return "in" in self.attributes or not self.returned

    @property
    def written(self) -> bool:
        """Whether the callee may write to the caller's memory."""
        return self.type.is_writable and "in" not in self.attributes

    @property
    def length(self) -> str | None:
        return self.attributes.get("size_is")


class Signature:
    """`result` is the C result type, after `cdecl ` or `thiscall ` if the function is not stdcall on x86."""

    def __init__(self, result: str, parameters: Sequence[str]) -> None:
        self.convention = "stdcall"
        if result.startswith(("cdecl ", "thiscall ")):
            self.convention, _, result = result.partition(" ")
        _, self.result, self.result_attributes = Parameter.parse(f"{result} result")
        self.parameters = [Parameter.parse(text) for text in parameters if text != "..."]
        self.variadic = len(self.parameters) < len(parameters)

    def prototype(self, call: str, *types: Any) -> Any:
        """The ctypes function type with this convention, for the types of a result and its parameters."""
        if self.convention == "thiscall" and WINDOWS and ctypes.sizeof(ctypes.c_void_p) == 4:
            raise UnsupportedError(f"{call} is a thiscall method, which ctypes cannot call on x86")
        return (STDCALL if self.convention == "stdcall" else ctypes.CFUNCTYPE)(*types)

    @property
    def returns_hresult(self) -> bool:
        return self.result == CType("HRESULT")

    @property
    def returns_ort_status(self) -> bool:
        return self.result == CType("OrtStatus", 1)

    @property
    def arguments(self) -> list[Parameter]:
        """What the Python caller passes: neither what comes back nor the count of an array that goes in."""
        counts = {parameter.length for parameter in self.parameters if parameter.passed}
        return [parameter for parameter in self.parameters if parameter.passed and parameter.name not in counts]

    @property
    def interface_ids(self) -> set[str]:
        """The parameters that take an interface class."""
        return {parameter.attributes["iid_is"] for parameter in self.parameters if "iid_is" in parameter.attributes}
