"""OrtValues over tensors, and from and to arrays in host memory."""

from __future__ import annotations

import ctypes
import itertools
import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from pydxml.compute import Shape, Tensor
from pydxml.onnx.providers._api import Runtime, held, kept
from pydxml.onnx.providers._info import ELEMENT_TYPES, NUMBERS, STRING, TYPE_NAMES, ValueInfo, dtype_of
from pydxml.raw import ArgumentTypeError, UnsupportedError, ort
from pydxml.runtime import Array, DType, PackedType, Storage, pack, unpack


def from_host(runtime: Runtime, stack: ExitStack, feed: Array | list[Array], info: ValueInfo) -> ort.OrtValue:
    """A value that lasts until the stack is closed. Numbers are not copied, so the caller keeps the array."""
    api, dtype, element = runtime.api, info.dtype, NUMBERS[info.element_type]
    if isinstance(feed, list):
        items = [from_host(runtime, stack, each, info) for each in feed]
        value = api.CreateValue(items, ort.ONNX_TYPE_SEQUENCE) if items else _empty_sequence(runtime, element)
    elif dtype is STRING:
        return _from_strings(runtime, stack, feed, info.name)
    else:
        data = kept(stack, pack(feed, dtype)) if isinstance(dtype, PackedType) else feed
        value = api.CreateTensorWithDataAsOrtValue(
            runtime.host_memory, data.ctypes.data, data.nbytes, feed.shape, element
        )
    return held(stack, value, api.ReleaseValue)


def from_tensor(runtime: Runtime, stack: ExitStack, tensor: Tensor, memory: Storage) -> ort.OrtValue:
    """A value over the tensor's memory, which must start its buffer. It lasts until the stack is closed."""
    # Freeing it drops only its reference to the buffer, which the pool holds until the queue is done with it.
    allocation = runtime.dml.CreateGPUAllocationFromD3DResource(kept(stack, memory).buffer.resource)
    stack.callback(runtime.dml.FreeGPUAllocation, allocation)
    value = runtime.api.CreateTensorWithDataAsOrtValue(
        runtime.device_memory, allocation, memory.buffer.size, tensor.shape, ELEMENT_TYPES[tensor.dtype]
    )
    return held(stack, value, runtime.api.ReleaseValue)


def to_host(runtime: Runtime, value: ort.OrtValue, name: str) -> Any:
    """An array; or a list for a sequence, a dict for a map, and None for an optional value that is absent."""
    api = runtime.api
    if not value or not api.HasValue(value):
        return None
    kind = api.GetValueType(value)
    if kind == ort.ONNX_TYPE_TENSOR:
        return _to_array(api, value, name)
    if kind not in (ort.ONNX_TYPE_SEQUENCE, ort.ONNX_TYPE_MAP):
        raise UnsupportedError(f"the output {name!r} is sparse or opaque; ask for the others by name")
    with ExitStack() as stack:
        parts = (api.GetValue(value, index, runtime.allocator) for index in range(api.GetValueCount(value)))
        items = [to_host(runtime, held(stack, part, api.ReleaseValue), name) for part in parts]
    return items if kind == ort.ONNX_TYPE_SEQUENCE else dict(zip(items[0].tolist(), items[1].tolist(), strict=True))


def type_and_shape(api: ort.OrtApi, value: ort.OrtValue, name: str) -> tuple[DType, Shape]:
    element, sizes, rank = api.GetTensorElementTypeAndShapeDataReference(value)
    if (dtype := dtype_of(element)) is None:
        kind = TYPE_NAMES.get(element, element)
        raise UnsupportedError(f"the output {name!r} is {kind}, which NumPy lacks; ask for the others by name")
    return dtype, tuple((ctypes.c_int64 * rank).from_address(sizes)) if rank else ()


def _to_array(api: ort.OrtApi, value: ort.OrtValue, name: str) -> Array:
    dtype, shape = type_and_shape(api, value, name)
    if dtype is STRING:
        return _to_strings(api, value, math.prod(shape)).reshape(shape)
    array = np.empty(-(-math.prod(shape) // 2), "u1") if isinstance(dtype, PackedType) else np.empty(shape, dtype)
    if array.size:
        ctypes.memmove(array.ctypes.data, api.GetTensorMutableData(value), array.nbytes)
    return unpack(array, dtype)[: math.prod(shape)].reshape(shape) if isinstance(dtype, PackedType) else array


def _from_strings(runtime: Runtime, stack: ExitStack, array: Array, name: str) -> ort.OrtValue:
    api = runtime.api
    value = held(
        stack, api.CreateTensorAsOrtValue(runtime.allocator, array.shape, ELEMENT_TYPES[STRING]), api.ReleaseValue
    )
    for index, text in enumerate(array.flat):
        if not isinstance(text, str | bytes):
            raise ArgumentTypeError(f"the input {name!r} must hold strings, not {text!r}")
        # By length, since text may hold a NUL. Bytes that are not UTF-8 come back as surrogates, and go in again so.
        data = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
        ctypes.memmove(api.GetResizedStringTensorElementBuffer(value, index, len(data)), data, len(data))
    return value


def _to_strings(api: ort.OrtApi, value: ort.OrtValue, count: int) -> Array:
    buffer = ctypes.create_string_buffer(api.GetStringTensorDataLength(value))
    starts, data = api.GetStringTensorContent(value, buffer, len(buffer), count), buffer.raw
    spans = itertools.pairwise([*starts, len(data)])
    return np.array([data[start:end].decode(errors="surrogateescape") for start, end in spans], STRING)


def _empty_sequence(runtime: Runtime, element: int) -> ort.OrtValue:
    """The C API has no way to make one but to run a model."""
    from onnx import parser  # slow to import, and seldom needed here

    text = f'<ir_version: 8, opset_import: ["": 11]> g () => (s) {{ s = SequenceEmpty<dtype = {element}>() }}'
    api, model = runtime.api, parser.parse_model(text).SerializeToString()
    with ExitStack() as stack:
        options = held(stack, api.CreateSessionOptions(), api.ReleaseSessionOptions)
        api.SetIntraOpNumThreads(options, 1)
        session = held(
            stack, api.CreateSessionFromArray(runtime.environment, model, len(model), options), api.ReleaseSession
        )
        return api.Run(session, None, [], [], ["s"], [None])[0]
