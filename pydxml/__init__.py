"""DirectML from Python, in pure ctypes."""

import importlib
from typing import TYPE_CHECKING

from pydxml._version import __version__
from pydxml.adapters import (
    Adapter,
    AdapterNotFoundError,
    DriverVersion,
    Float16Verdict,
    MemoryBudget,
    adapters,
    check_float16,
    find_adapter,
)
from pydxml.raw import (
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
)

__all__ = [
    "Adapter",
    "AdapterNotFoundError",
    "ArgumentError",
    "ArgumentTypeError",
    "BufferView",
    "ClosedError",
    "CpuFallbackWarning",
    "CpuNode",
    "Device",
    "DeviceRemovedError",
    "DriverVersion",
    "Error",
    "Float16Verdict",
    "HResultError",
    "LibraryError",
    "MemoryBudget",
    "MemoryUse",
    "ModelMetadata",
    "OrtError",
    "OutOfMemoryError",
    "Session",
    "Shader",
    "ShaderError",
    "Tensor",
    "Timer",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "adapters",
    "check_float16",
    "default_device",
    "find_adapter",
    "int4",
    "load_pix",
    "ops",
    "uint4",
]

# These need NumPy, so they are imported on first use.
_LAZY = {
    "Device": "runtime._device",
    "MemoryUse": "runtime._device",
    "default_device": "runtime._device",
    "Tensor": "runtime._tensor",
    "Timer": "runtime._timer",
    "load_pix": "runtime._pix",
    "int4": "runtime._types",
    "uint4": "runtime._types",
    "Shader": "hlsl",
    "ShaderError": "hlsl",
    "BufferView": "hlsl",
    "Session": "onnx._session",
    "ModelMetadata": "onnx._info",
    "ValueInfo": "onnx._info",
    "CpuFallbackWarning": "onnx._placement",
    "CpuNode": "onnx._placement",
}

if TYPE_CHECKING:
    from pydxml import ops
    from pydxml.hlsl import BufferView, Shader, ShaderError
    from pydxml.onnx._info import ModelMetadata, ValueInfo
    from pydxml.onnx._placement import CpuFallbackWarning, CpuNode
    from pydxml.onnx._session import Session
    from pydxml.runtime._device import Device, MemoryUse, default_device
    from pydxml.runtime._pix import load_pix
    from pydxml.runtime._tensor import Tensor
    from pydxml.runtime._timer import Timer
    from pydxml.runtime._types import int4, uint4
else:

    def __getattr__(name: str) -> object:
        if name in ("dispatch", "hlsl", "ops"):
            return importlib.import_module(f"pydxml.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        importlib.import_module("pydxml.ops")  # it also gives tensors their arithmetic
        globals()[name] = getattr(importlib.import_module(f"pydxml.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
