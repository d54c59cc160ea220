"""The C APIs under their C names, and the core they share.

The modules are `dxcore`, `dxgi`, `d3d12`, `d3d12video`, `d3d11`, `directml`, `ort`, `dxc` and `d3dcompiler`.
`winerror` has the HRESULT constants; the most common of them are here too.
"""

from ._errors import (
    ArgumentError,
    ArgumentTypeError,
    ClosedError,
    DeviceRemovedError,
    Error,
    HResultError,
    LibraryError,
    OrtError,
    OutOfMemoryError,
    StatusError,
    UnsupportedError,
    check,
)

__all__ = [
    "DXGI_ERROR_DEVICE_REMOVED",
    "DXGI_ERROR_INVALID_CALL",
    "DXGI_ERROR_NOT_FOUND",
    "DXGI_ERROR_UNSUPPORTED",
    "E_FAIL",
    "E_INVALIDARG",
    "E_NOINTERFACE",
    "E_NOTIMPL",
    "E_OUTOFMEMORY",
    "GUID",
    "LARGE_INTEGER",
    "LUID",
    "POINT",
    "RECT",
    "SECURITY_ATTRIBUTES",
    "S_FALSE",
    "S_OK",
    "ArgumentError",
    "ArgumentTypeError",
    "Callback",
    "ClosedError",
    "DeviceRemovedError",
    "Error",
    "HResultError",
    "IUnknown",
    "Interface",
    "Library",
    "LibraryError",
    "Opaque",
    "OrtError",
    "OutOfMemoryError",
    "OwnedHandle",
    "StatusError",
    "Struct",
    "Table",
    "Union",
    "UnsupportedError",
    "check",
    "forget_callback",
    "implement",
]

# A traceback shows the name to catch. It is set here, because a standalone module holds a copy of _errors.py.
for _name in __all__:
    if _name.endswith("Error"):
        globals()[_name].__module__ = "pydxml"

# `import pydxml` needs only the errors, so ctypes and typing wait until something else is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._callers import user_frame as user_frame
    from ._callers import warn as warn
    from ._choices import nearest as nearest
    from ._choices import one_of as one_of
    from ._choices import suggestion as suggestion
    from ._ctype import CHARACTERS as CHARACTERS
    from ._ctype import SCALARS as SCALARS
    from ._ctype import STDCALL as STDCALL
    from ._ctype import CType as CType
    from ._declare import DECLARED as DECLARED
    from ._handles import OwnedHandle
    from ._implement import implement
    from ._interfaces import Interface, IUnknown, Table
    from ._layout import MemberPosition as MemberPosition
    from ._layout import RecordMember as RecordMember
    from ._layout import record_layout as record_layout
    from ._library import Library
    from ._library import system_folders as system_folders
    from ._pointers import Callback, forget_callback
    from ._signature import Parameter as Parameter
    from ._signature import Signature as Signature
    from ._structs import Struct, Union
    from ._windows import GUID, LARGE_INTEGER, LUID, POINT, RECT, SECURITY_ATTRIBUTES
    from ._wrappers import Opaque
    from .winerror import (
        DXGI_ERROR_DEVICE_REMOVED,
        DXGI_ERROR_INVALID_CALL,
        DXGI_ERROR_NOT_FOUND,
        DXGI_ERROR_UNSUPPORTED,
        E_FAIL,
        E_INVALIDARG,
        E_NOINTERFACE,
        E_NOTIMPL,
        E_OUTOFMEMORY,
        S_FALSE,
        S_OK,
    )
else:
    _FOR_OTHER_LAYERS = {
        **dict.fromkeys(("user_frame", "warn"), "_callers"),
        **dict.fromkeys(("nearest", "one_of", "suggestion"), "_choices"),
        **dict.fromkeys(("CHARACTERS", "SCALARS", "STDCALL", "CType"), "_ctype"),
        **dict.fromkeys(("Parameter", "Signature"), "_signature"),
        **dict.fromkeys(("MemberPosition", "RecordMember", "record_layout"), "_layout"),
        "DECLARED": "_declare",
        "system_folders": "_library",
    }

    def __getattr__(name):
        from importlib import import_module

        public = "winerror", "_declare", "_pointers", "_implement"
        for module in public if name in __all__ else [_FOR_OTHER_LAYERS.get(name)]:
            if module and hasattr(found := import_module(f"{__name__}.{module}"), name):
                globals()[name] = getattr(found, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
