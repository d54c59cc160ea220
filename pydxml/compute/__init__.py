"""Tensor and Device, the operators' rules, plans and `compile`. `pydxml.ops` is its face.

These names are for pydxml's other packages. Users get only what `pydxml` itself exports.
"""

from pydxml.compute import functions, standard
from pydxml.compute._access import (
    can_meet,
    device_for,
    function_of,
    memory_of,
    open_device,
    position_of,
    run_shader,
    start_of,
    stream_of,
    tensor_over,
)
from pydxml.compute._compiled import CompiledFunction, Mode
from pydxml.compute._compiler import compile_operator, level_advice
from pydxml.compute._description import MAX_RANK, Description, TensorDescription, whole_words
from pydxml.compute._device import MemoryUse
from pydxml.compute._faults import fault_of
from pydxml.compute._graph import GraphNode, compile_graph, ownable
from pydxml.compute._layout import (
    MAX_ELEMENTS,
    BadIndexError,
    Integers,
    Layout,
    Shape,
    as_axes,
    as_axis,
    as_shape,
    dense,
    dense_strides,
    integer,
    integers,
)
from pydxml.compute._options import option
from pydxml.compute._resident import CopyNeededError, mixed_devices
from pydxml.compute._tensor import Device, Tensor, default_device, set_default_device
from pydxml.compute._timer import Timer
from pydxml.compute.fusion._runs import FUSABLE, UnfusedWarning
from pydxml.compute.rules._shaders import ShaderCall, Span

__all__ = [
    "FUSABLE",
    "MAX_ELEMENTS",
    "MAX_RANK",
    "BadIndexError",
    "CompiledFunction",
    "CopyNeededError",
    "Description",
    "Device",
    "GraphNode",
    "Integers",
    "Layout",
    "MemoryUse",
    "Mode",
    "ShaderCall",
    "Shape",
    "Span",
    "Tensor",
    "TensorDescription",
    "Timer",
    "UnfusedWarning",
    "as_axes",
    "as_axis",
    "as_shape",
    "can_meet",
    "compile_graph",
    "compile_operator",
    "default_device",
    "dense",
    "dense_strides",
    "device_for",
    "fault_of",
    "function_of",
    "functions",
    "integer",
    "integers",
    "level_advice",
    "memory_of",
    "mixed_devices",
    "open_device",
    "option",
    "ownable",
    "position_of",
    "run_shader",
    "set_default_device",
    "standard",
    "start_of",
    "stream_of",
    "tensor_over",
    "whole_words",
]
