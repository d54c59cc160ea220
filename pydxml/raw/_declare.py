"""Everything that a generated module takes from the core."""

from ._fields import Inline, Memory, Native, Pointer
from ._functions import entry, export, method
from ._handles import OwnedHandle
from ._interfaces import AnyInterface, Interface, IUnknown, Table
from ._library import Library
from ._missing import MissingType, missing, not_on_arm64, only_64_bit
from ._pointers import Callback
from ._structs import Struct, Union, field
from ._variables import ExportedVariable
from ._windows import GUID, LARGE_INTEGER, LUID, POINT, RECT, SECURITY_ATTRIBUTES
from ._wrappers import Opaque, handle_constant

__all__ = [
    "GUID",
    "LARGE_INTEGER",
    "LUID",
    "POINT",
    "RECT",
    "SECURITY_ATTRIBUTES",
    "AnyInterface",
    "Callback",
    "ExportedVariable",
    "IUnknown",
    "Inline",
    "Interface",
    "Library",
    "Memory",
    "MissingType",
    "Native",
    "Opaque",
    "OwnedHandle",
    "Pointer",
    "Struct",
    "Table",
    "Union",
    "entry",
    "export",
    "field",
    "handle_constant",
    "method",
    "missing",
    "not_on_arm64",
    "only_64_bit",
]
DECLARED = tuple(__all__)
