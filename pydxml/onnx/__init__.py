"""ONNX models on any adapter, through ONNX Runtime's C API.

Users get from here the drop-in for onnxruntime's own API. The other names are for pydxml's other packages, unless
`pydxml` itself exports them.
"""

from pydxml.onnx._options import LOG_LEVELS, OPTIMIZATIONS, entries, sizes
from pydxml.onnx._plan import KnownFaultWarning, Workaround
from pydxml.onnx._session import BoundRun, Session
from pydxml.onnx.checking._comparing import OutputComparison
from pydxml.onnx.checking._verification import Verification
from pydxml.onnx.dropin._options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from pydxml.onnx.dropin._providers import get_available_providers
from pydxml.onnx.dropin._session import InferenceSession, patch_onnxruntime
from pydxml.onnx.dropin._values import IOBinding, OrtValue
from pydxml.onnx.providers._api import overwritten_wheel, runtime
from pydxml.onnx.providers._info import ModelMetadata, ValueInfo, free_axes
from pydxml.onnx.providers._placement import CpuFallbackWarning, CpuNode, complaint, remedies
from pydxml.onnx.providers._places import Provider, advice_for, list_providers
from pydxml.onnx.providers._plugins import plugins

__all__ = [
    "LOG_LEVELS",
    "OPTIMIZATIONS",
    "BoundRun",
    "CpuFallbackWarning",
    "CpuNode",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "KnownFaultWarning",
    "ModelMetadata",
    "OrtValue",
    "OutputComparison",
    "Provider",
    "RunOptions",
    "Session",
    "SessionOptions",
    "ValueInfo",
    "Verification",
    "Workaround",
    "advice_for",
    "complaint",
    "entries",
    "free_axes",
    "get_available_providers",
    "list_providers",
    "overwritten_wheel",
    "patch_onnxruntime",
    "plugins",
    "remedies",
    "runtime",
    "sizes",
]
