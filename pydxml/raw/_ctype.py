"""C types as the generated modules spell them, and the ctypes types they stand for."""

import ctypes
import os
import sys
from functools import cache
from typing import Any, NamedTuple, TypeAlias

Namespace: TypeAlias = dict[str, Any]

WINDOWS = sys.platform == "win32"
ON_ARM64 = "(arm64)" in sys.version.lower() or (hasattr(os, "uname") and os.uname().machine == "aarch64")
if sys.platform == "win32":
    STDCALL = ctypes.WINFUNCTYPE
else:
    STDCALL = ctypes.CFUNCTYPE

# Fixed widths, because ctypes.wintypes makes LONG, DWORD and BOOL 8 bytes long on WSL, where the headers make them 4.
SCALARS: dict[str, Any] = {
    name: ctype
    for ctype, names in (
        (None, "void"),
        (ctypes.c_bool, "bool"),
        (ctypes.c_char, "char,CHAR"),
        (ctypes.c_wchar, "wchar_t,WCHAR"),
        (ctypes.c_wchar if WINDOWS else ctypes.c_char, "ORTCHAR_T"),
        (ctypes.c_int8, "int8_t,INT8,signed char"),
        (ctypes.c_uint8, "uint8_t,UINT8,BYTE,UCHAR,BOOLEAN,unsigned char"),
        (ctypes.c_int16, "int16_t,INT16,SHORT,short"),
        (ctypes.c_uint16, "uint16_t,UINT16,USHORT,WORD,unsigned short"),
        (ctypes.c_int32, "int32_t,INT32,INT,LONG,BOOL,HRESULT,int"),
        (ctypes.c_uint32, "uint32_t,UINT32,UINT,ULONG,DWORD,unsigned int"),
        (ctypes.c_int64, "int64_t,INT64,LONGLONG,long long"),
        (ctypes.c_uint64, "uint64_t,UINT64,ULONGLONG,unsigned long long"),
        (ctypes.c_long, "long"),
        (ctypes.c_ulong, "unsigned long"),
        (ctypes.c_ssize_t, "intptr_t,ptrdiff_t,INT_PTR,LONG_PTR"),
        (ctypes.c_size_t, "size_t,uintptr_t,SIZE_T,UINT_PTR,ULONG_PTR"),
        (ctypes.c_float, "float,FLOAT"),
        (ctypes.c_double, "double,DOUBLE"),
        (ctypes.c_void_p, "HANDLE,HMODULE,HMONITOR,BSTR"),
        (ctypes.c_void_p if WINDOWS else ctypes.c_int32, "HWND,HDC"),
    )
    for name in names.split(",")
}
CHARACTERS = (ctypes.c_char, ctypes.c_wchar)
RECORDS = (ctypes.Structure, ctypes.Union)
UNSIGNED_BY_SIZE = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}


class CType(NamedTuple):
    """One of `UINT`, `const T*`, `T* const*`, `const T&`, `FLOAT[3][4]` or `UINT:24`, taken apart."""

    name: str
    depth: int = 0
    const: bool = False
    reference: bool = False
    lengths: tuple[int, ...] = ()
    bits: int | None = None
    to_const_pointer: bool = False

    @classmethod
    @cache
    def parse(cls, text: str) -> "CType":
        if text.isidentifier():
            return cls(text)
        text, _, bits = text.partition(":")
        text, *lengths = text.replace("]", "").split("[")
        name = text.removeprefix("const ").partition("*")[0].removesuffix("&")
        depth = text.count("*") + text.count("&")
        shape = tuple(map(int, lengths)), int(bits) if bits else None, text.endswith((" const*", " const&"))
        return cls(name, depth, text.startswith("const "), "&" in text, *shape)

    @property
    def is_writable(self) -> bool:
        """Whether it points to something that is not const."""
        return bool(self.depth) and not (self.const if self.depth == 1 else self.to_const_pointer)

    @property
    def is_bstr(self) -> bool:
        return self.name == "BSTR" and not self.depth

    def pointee(self) -> "CType":
        return CType(self.name, self.depth - 1, self.const)

    def target(self, namespace: Namespace) -> Any:
        """What the name stands for in the module that uses it: a ctypes type, a wrapper class, a Callback or None."""
        if self.name in SCALARS:
            return SCALARS[self.name]
        target = namespace[self.name]
        if is_a(target, ctypes._SimpleCData) and target.__base__ is not ctypes._SimpleCData:
            return target.__base__  # a scoped enum; ctypes gives plain ints only for its own types
        return target

    def storage(self, namespace: Namespace) -> Any:
        """The ctypes type that holds a value. Every pointer is held as a c_void_p, so it may name a later type."""
        stored: Any = ctypes.c_void_p if self.depth else self.target(namespace)
        if stored is not None and not is_a(stored, object):
            stored = ctypes.c_void_p  # a Callback
        for length in reversed(self.lengths):
            stored = stored * length
        return stored


def is_a(target: object, kind: type | tuple[type, ...]) -> bool:
    return isinstance(target, type) and issubclass(target, kind)
