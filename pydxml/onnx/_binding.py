"""Device tensors into and out of a run, with no copy through host memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from pydxml.onnx._api import Runtime, addresses, held
from pydxml.onnx._info import ELEMENT_TYPES, ValueInfo
from pydxml.onnx._values import to_host, type_and_shape
from pydxml.raw import ort
from pydxml.runtime._device import Device
from pydxml.runtime._layout import dense
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DML_TYPES


def fits_a_tensor(info: ValueInfo) -> bool:
    return info.kind == "tensor" and not info.optional and info.dtype in DML_TYPES


def from_tensor(runtime: Runtime, stack: ExitStack, tensor: Tensor) -> ort.OrtValue:
    """A value over the tensor's buffer, which lasts until the stack is closed."""
    if not tensor.is_contiguous or tensor._offset:  # an allocation has neither strides nor an offset
        tensor = tensor.copy()
    storage = held(stack, tensor._memory(), id)
    # Freeing it drops only its reference to the buffer, which the pool holds until the queue is done with it.
    allocation = runtime.dml.CreateGPUAllocationFromD3DResource(storage.buffer.resource)
    stack.callback(runtime.dml.FreeGPUAllocation, allocation)
    value = runtime.api.CreateTensorWithDataAsOrtValue(
        runtime.device_memory, allocation, storage.buffer.size, tensor.shape, ELEMENT_TYPES[tensor.dtype]
    )
    return held(stack, value, runtime.api.ReleaseValue)


class Binding:
    """An OrtIoBinding whose outputs stay on the device. It lasts until the stack is closed."""

    def __init__(
        self,
        runtime: Runtime,
        stack: ExitStack,
        session: ort.OrtSession,
        inputs: Mapping[str, ort.OrtValue],
        outputs: Sequence[ValueInfo],
    ) -> None:
        api = runtime.api
        self._runtime, self._session, self._outputs = runtime, session, outputs
        self._native = held(stack, api.CreateIoBinding(session), api.ReleaseIoBinding)
        for name, value in inputs.items():
            api.BindInput(self._native, name, value)
        for info in outputs:
            memory = runtime.device_memory if fits_a_tensor(info) else runtime.host_memory
            api.BindOutputToDevice(self._native, info.name, memory)

    def run(self, options: ort.OrtRunOptions, device: Device, allocator: ort.OrtAllocator) -> dict[str, Any]:
        runtime, api = self._runtime, self._runtime.api
        api.RunWithBinding(self._session, options, self._native)
        with ExitStack() as stack:
            array, count = api.GetBoundOutputValues(self._native, runtime.allocator)
            values = [held(stack, ort.OrtValue(each), api.ReleaseValue) for each in addresses(array, count)]
            api.AllocatorFree(runtime.allocator, array)
            return {
                info.name: self._to_tensor(value, info.name, device, allocator)
                if fits_a_tensor(info)
                else to_host(runtime, value, info.name)
                for info, value in zip(self._outputs, values, strict=True)
            }

    def _to_tensor(self, value: ort.OrtValue, name: str, device: Device, allocator: ort.OrtAllocator) -> Tensor:
        api = self._runtime.api
        dtype, shape = type_and_shape(api, value, name)
        if api.MemoryInfoGetName(api.GetTensorMemoryInfo(value)) != "DML":  # the cast below is unchecked
            return device.tensor(to_host(self._runtime, value, name), dtype)
        tensor = device._allocate(dense(dtype, shape))
        if tensor.size:
            # The session reuses its buffers and takes them with it, so the values move to one of the device's own.
            allocation = api.GetTensorMutableData(value)
            with self._runtime.dml.GetD3D12ResourceFromAllocation(allocator, allocation) as resource:
                device._transfers.copy(tensor._memory(), device._pool.adopt(resource, tensor.nbytes))
        return tensor
