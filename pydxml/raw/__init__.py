"""The C APIs under their C names: `dxcore`, `dxgi`, `d3d12`, `directml` and `ort`, and the core they share."""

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
    UnsupportedError,
    check,
)

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "ClosedError",
    "DeviceRemovedError",
    "Error",
    "HResultError",
    "LibraryError",
    "OrtError",
    "OutOfMemoryError",
    "UnsupportedError",
    "check",
]
