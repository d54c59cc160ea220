"""What the functions of C APIs need beyond COM's: statuses of their own, strings, and further arguments."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from ._converters import CTYPES_POINTERS, decode, pointer_converter
from ._ctype import WINDOWS, CType, Namespace
from ._errors import ArgumentError, Error, StatusError
from ._handles import OwnedHandle
from ._showing import enum_names
from ._signature import Signature


def failed_status(call: str, signature: Signature, namespace: Namespace, status: int | None) -> StatusError:
    """The error for a status. One that is a handle is closed."""
    code, result, message = status or 0, signature.result, None
    if (describer := signature.result_attributes.get("message", call)) != call:
        describe = namespace[describer]
        with suppress(Error):
            message = describe(*[code] * len(describe._declaration.signature.arguments))
    if result.depth and code and issubclass(target := result.target(namespace), OwnedHandle):
        target.from_address(code, take=True).close()
    name = "" if result.depth else enum_names(result, namespace).get(code, f"status {code}")
    return StatusError(code, (message or "").strip(), call, name)


def text_in(array: Any) -> str:
    """Up to the first NUL."""
    encoding = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}[ctypes.sizeof(array._type_)]
    return bytes(array).decode(encoding, "replace").partition("\0")[0]


def taken_text(free: Any, character: Any, address: int | None) -> str | None:
    if not address:
        return None
    try:
        return ctypes.wstring_at(address) if character is ctypes.c_wchar else decode(ctypes.string_at(address))
    finally:
        free.abi(address)


def further_arguments(call: str) -> Callable[[Sequence[Any]], list[Any]]:
    """The converter for what stands in the place of `...`, with C's promotions."""
    where = f"{call}: a further argument"
    to_text, to_memory = (pointer_converter(CType(name, 1, True), {}, where) for name in ("char", "void"))

    def convert(value: Any) -> Any:
        if isinstance(value, ctypes._SimpleCData) and not isinstance(value, CTYPES_POINTERS):
            if ctypes.sizeof(value) >= 4 and not isinstance(value.value, float | str):
                return value
            value = ord(value.value) if isinstance(value.value, bytes | str) else value.value
        if isinstance(value, Integral):
            return _promoted_integer(where, int(value))
        if isinstance(value, Real):
            # On Windows the callee reads a double from where an integer goes, and ctypes may not put it there.
            as_bits = ctypes.c_uint64.from_buffer_copy(struct.pack("d", value))
            return as_bits if WINDOWS else ctypes.c_double(float(value))
        return to_text(value) if isinstance(value, str | bytes) else to_memory(value)

    return lambda values: [*map(convert, values)]


def _promoted_integer(where: str, value: int) -> Any:
    """As wide as a pointer, so that it serves for an int too."""
    if not -(2**63) <= value < 2**64:
        raise ArgumentError(f"{where} does not fit in 64 bits")
    return ctypes.c_size_t(value) if -(2**31) <= value < 2**32 else ctypes.c_uint64(value)
