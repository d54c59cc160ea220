"""The Windows structs that the DirectX headers take for granted."""

import struct
from typing import Any

from ._errors import ArgumentError
from ._fields import Inline, Pointer
from ._structs import Struct, Union, field


class GUID(Struct):
    """A GUID, from its text (with or without braces) or its four fields. GUIDs compare and hash by value."""

    Data1: int = field("uint32_t")
    Data2: int = field("uint16_t")
    Data3: int = field("uint16_t")
    Data4: Inline[int] = field("uint8_t[8]")

    def __init__(self, *values: Any, **fields: Any) -> None:
        if len(values) != 1 or not isinstance(values[0], str):
            super().__init__(*values, **fields)
            return
        try:
            *numbers, tail = struct.unpack(">IHH8s", bytes.fromhex(values[0].strip("{}").replace("-", "")))
        except (ValueError, struct.error):
            raise ArgumentError(f"{values[0]!r} is not a GUID") from None
        struct.pack_into("<IHH8s", self, 0, *numbers, tail)

    def __eq__(self, other: object) -> bool:
        return bytes(self) == bytes(other) if isinstance(other, GUID) else NotImplemented

    def __hash__(self) -> int:
        return hash(bytes(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return GUID, (str(self),)

    def __str__(self) -> str:
        tail = bytes(self.Data4).hex()
        return f"{self.Data1:08x}-{self.Data2:04x}-{self.Data3:04x}-{tail[:4]}-{tail[4:]}"

    def __repr__(self) -> str:
        return f'GUID("{self}")'


class LUID(Struct):
    """An adapter's identifier until the next reboot. LUIDs compare and hash by value; `int()` joins the halves."""

    LowPart: int = field("DWORD")
    HighPart: int = field("LONG")

    def __int__(self) -> int:
        return int.from_bytes(self, "little")

    def __eq__(self, other: object) -> bool:
        return int(self) == int(other) if isinstance(other, LUID) else NotImplemented

    def __hash__(self) -> int:
        return hash(int(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return LUID, (self.LowPart, self.HighPart)


class LARGE_INTEGER(Union):
    QuadPart: int = field("LONGLONG")
    LowPart: int = field("DWORD", "struct")
    HighPart: int = field("LONG", "struct")

    def __index__(self) -> int:
        return self.QuadPart

    def __bytes__(self) -> bytes:  # or bytes() would take it for a length
        return memoryview(self).tobytes()


class POINT(Struct):
    x: int = field("LONG")
    y: int = field("LONG")


class RECT(Struct):
    left: int = field("LONG")
    top: int = field("LONG")
    right: int = field("LONG")
    bottom: int = field("LONG")


class SECURITY_ATTRIBUTES(Struct):
    nLength: int = field("DWORD")
    lpSecurityDescriptor: Pointer[None] = field("void*")
    bInheritHandle: int = field("BOOL")
