"""ONNX models on a Device, through ONNX Runtime's C API and OrtDmlApi.

These names are for pydxml's other packages. Users get only what `pydxml` itself exports.
"""

from pydxml.onnx._options import LOG_LEVELS, OPTIMIZATIONS, entries, sizes
from pydxml.onnx._plan import KnownFaultWarning, Workaround
from pydxml.onnx._session import BoundRun, Session
from pydxml.onnx.checking._comparing import OutputComparison
from pydxml.onnx.checking._verification import Verification
from pydxml.onnx.providers._api import overwritten_wheel, runtime
from pydxml.onnx.providers._info import ModelMetadata, ValueInfo, free_axes
from pydxml.onnx.providers._placement import CpuFallbackWarning, CpuNode, complaint

__all__ = [
    "LOG_LEVELS",
    "OPTIMIZATIONS",
    "BoundRun",
    "CpuFallbackWarning",
    "CpuNode",
    "KnownFaultWarning",
    "ModelMetadata",
    "OutputComparison",
    "Session",
    "ValueInfo",
    "Verification",
    "Workaround",
    "complaint",
    "entries",
    "free_axes",
    "overwritten_wheel",
    "runtime",
    "sizes",
]
