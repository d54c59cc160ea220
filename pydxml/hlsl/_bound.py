"""A shader with its buffers, and the commands that run it."""

from __future__ import annotations

import difflib
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from pydxml.hlsl import _views
from pydxml.hlsl._binding import Binding
from pydxml.hlsl._host import host_array
from pydxml.hlsl._pipeline import Pipeline
from pydxml.hlsl._views import BufferView, Extent
from pydxml.raw import ArgumentError, ArgumentTypeError, d3d12
from pydxml.runtime._buffer import Buffer
from pydxml.runtime._device import Device, default_device
from pydxml.runtime._layout import Integers, integers
from pydxml.runtime._pool import Storage
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import bits

_CALL = operator.methodcaller("__call__")
_MAX_GROUPS = d3d12.D3D12_CS_DISPATCH_MAX_THREAD_GROUPS_PER_DIMENSION
_UAV = d3d12.D3D12_RESOURCE_STATE_UNORDERED_ACCESS
_READ_STATES = {
    "srv": d3d12.D3D12_RESOURCE_STATE_NON_PIXEL_SHADER_RESOURCE,
    "cbv": d3d12.D3D12_RESOURCE_STATE_VERTEX_AND_CONSTANT_BUFFER,
}


class BoundShader:
    """A shader and its checked buffers, from `Shader.bind`. Each dispatch sees what the tensors hold at that point."""

    def __init__(self, *arguments: object) -> None:
        raise ArgumentTypeError("a BoundShader is made by shader.bind(buffers)")

    @staticmethod
    def _make(
        device: Device, pipeline: Pipeline, bindings: Mapping[str, Binding], buffers: Mapping[str, Any]
    ) -> BoundShader:
        _check_names(bindings, buffers)
        bound = object.__new__(BoundShader)
        bound._start(
            device, pipeline, [slot for each in bindings.values() for slot in _slots(each, buffers[each.name])]
        )
        return bound

    def _start(self, device: Device, pipeline: Pipeline, slots: list[tuple[Binding, Any, str]]) -> None:
        self._device, self._pipeline = device, pipeline
        self._before: list[Callable[[], object]] = []
        self._after: list[Callable[[], object]] = []
        self._storages: list[Storage] = []
        self._reads: dict[Buffer, int] = {}  # and the state that each must be in
        self._writes: list[Buffer] = []
        self._targets: list[_views.Target] = []
        # Written buffers come first, because a read one must be copied if it shares a resource with any of them.
        by_writing = sorted(range(len(slots)), key=lambda at: slots[at][0].kind != "uav")
        writers = {at: self._place(*slots[at]) for at in by_writing}
        self._descriptors = [writers[at] for at in range(len(slots))]

        native = device._queue.device
        self._increment = native.GetDescriptorHandleIncrementSize(d3d12.D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV)
        self._enter = self._transitions([(buffer, _UAV, state) for buffer, state in self._reads.items()])
        self._leave = self._transitions([(buffer, state, _UAV) for buffer, state in self._reads.items()])

    def dispatch(self, groups: Integers) -> None:
        """Run that many thread groups along x, y and z, after the work asked for so far. It does not wait."""
        counts = integers(groups, "groups")
        if not 1 <= len(counts) <= 3 or not all(0 <= count <= _MAX_GROUPS for count in counts):
            raise ArgumentError(f"groups is {groups}, but it must be one to three counts from 0 to {_MAX_GROUPS}")
        queue = self._device._queue
        with queue.lock:
            queue.check_open()
            if all(counts):
                for copy in self._before:
                    copy()
                self._record((*counts, 1, 1)[:3])
                for copy in reversed(self._after):
                    copy()

    def _record(self, groups: tuple[int, ...]) -> None:
        queue, pipeline = self._device._queue, self._pipeline
        batch = queue.begin(pipeline.descriptors)
        batch.kept.append(pipeline)
        commands = queue.commands.abi
        commands.SetComputeRootSignature(pipeline.root)
        commands.SetPipelineState(pipeline.state)
        if pipeline.descriptors:
            cpu, gpu = batch.take_descriptors(pipeline.descriptors)
            for at, write in enumerate(self._descriptors):
                write(d3d12.D3D12_CPU_DESCRIPTOR_HANDLE(cpu + at * self._increment))
            commands.SetComputeRootDescriptorTable(0, d3d12.D3D12_GPU_DESCRIPTOR_HANDLE(gpu))
        queue.order(list(self._reads), self._writes)
        # No bytecode runs between these, so Ctrl-C cannot leave a buffer outside the state the queue expects.
        list(map(_CALL, [*self._enter, partial(commands.Dispatch, *groups), *self._leave]))

    def _place(self, binding: Binding, value: Any, where: str) -> Callable[[d3d12.D3D12_CPU_DESCRIPTOR_HANDLE], Any]:
        if not isinstance(value, Tensor | BufferView):
            value = self._device.tensor(host_array(binding, value, where))
        if isinstance(value, Tensor):
            _views.check_dtype(binding, value.dtype, where)
            value = BufferView(value)
        extent = _views.extent(self._device, binding, value, where)
        counter_extent = _views.counter_extent(binding, value, where)
        memory = self._memory(value.tensor, extent, binding.kind, where)
        counter = self._memory(value.counter, counter_extent, "uav", where) if counter_extent else None
        return _views.descriptor_writer(self._device._queue.device, binding, extent, memory, counter)

    def _memory(self, tensor: Tensor, extent: Extent, kind: str, where: str) -> Storage:
        """The tensor's own bytes if a descriptor can show them; else a copy, kept in step around each dispatch."""
        device, written = self._device, kind == "uav"
        original, copies = tensor, len(self._before)
        if written:
            _views.check_writable(tensor, where)
        if not tensor.is_contiguous or tensor._offset * bits(tensor.dtype) % 8:
            dense = device.empty(tensor.shape, tensor.dtype)
            self._keep_in_step(lambda target, source: target.__setitem__(..., source), dense, tensor, written)
            tensor = dense
        memory = tensor._span().window(extent.start, extent.nbytes)
        # A view is padded to whole elements, and the bytes past the tensor may be another's.
        fits = extent.padded == extent.nbytes if written else memory.offset + extent.padded <= memory.buffer.size
        conflicts = not written and memory.buffer in self._writes  # a resource cannot be in both states
        if memory.offset % extent.alignment or not fits or conflicts:
            moved = device._pool.allocate(extent.padded).window(0, extent.nbytes)
            self._keep_in_step(device._transfers.copy, moved, memory, written)
            memory = moved
        self._storages.append(memory)
        if written:
            target = _views.Target(original, extent, len(self._before) > copies, where)
            _views.check_overlap(target, self._targets)
            self._targets.append(target)
            self._writes.append(memory.buffer)
        else:
            self._reads[memory.buffer] = self._reads.get(memory.buffer, 0) | _READ_STATES[kind]
        return memory

    def _keep_in_step(self, copy: Callable[[Any, Any], None], spare: object, original: object, written: bool) -> None:
        self._before.append(partial(copy, spare, original))
        if written:
            self._after.append(partial(copy, original, spare))

    def _transitions(self, moves: list[tuple[Buffer, int, int]]) -> list[Callable[[], object]]:
        barriers = (d3d12.D3D12_RESOURCE_BARRIER * len(moves))()
        for barrier, (buffer, before, after) in zip(barriers, moves, strict=True):
            barrier.Type = d3d12.D3D12_RESOURCE_BARRIER_TYPE_TRANSITION
            barrier.Transition = d3d12.D3D12_RESOURCE_TRANSITION_BARRIER(buffer.address, 0, before, after)
        return [partial(self._device._queue.commands.abi.ResourceBarrier, len(moves), barriers)] if moves else []


def choose_device(buffers: Mapping[str, Any], device: Device | None) -> Device:
    """The one that is named, else the tensors', else the default."""
    if not isinstance(buffers, Mapping):
        raise ArgumentTypeError(f"buffers must map the shader's names to tensors, not be a {type(buffers).__name__}")
    if not isinstance(device, Device | None):
        raise ArgumentTypeError(f"device must be a Device, not {device!r}")
    for name, value in buffers.items():
        for tensor in _tensors(value):
            tensor._memory()  # refuses one that is being traced
            device = device or tensor.device
            if tensor.device is not device:
                raise ArgumentError(
                    f"{name!r} is on {tensor.device}, but the shader runs on {device}; move it with to()"
                )
    return device or default_device()


def _tensors(value: object) -> Iterator[Tensor]:
    for item in value if isinstance(value, list | tuple) else [value]:
        parts = (item.tensor, item.counter) if isinstance(item, BufferView) else (item,)
        yield from (part for part in parts if isinstance(part, Tensor))


def _check_names(bindings: Mapping[str, Binding], buffers: Mapping[str, Any]) -> None:
    missing = [name for name in bindings if name not in buffers]
    for name in buffers:
        if name not in bindings:
            close = difflib.get_close_matches(str(name), missing, 1)
            hint = f"did you mean {close[0]!r}?" if close else "the compiler drops a buffer that is never used"
            raise ArgumentError(f"the shader binds {list(bindings)}, and not {name!r}; {hint}")
    if missing:
        raise ArgumentError(f"the shader needs a value for {', '.join(map(repr, missing))}")


def _slots(binding: Binding, value: object) -> list[tuple[Binding, Any, str]]:
    """A value for each of the binding's descriptors, with its name for messages."""
    if not isinstance(value, list | tuple):
        if binding.count == 1:
            return [(binding, value, repr(binding.name))]
    elif len(value) == binding.count:
        return [(binding, item, repr(f"{binding.name}[{at}]")) for at, item in enumerate(value)]
    elif binding.count == 1:
        raise ArgumentTypeError(f"{binding.name!r} is one buffer: give it a Tensor or a NumPy array, not a list")
    raise ArgumentError(f"{binding.name!r} is an array of buffers, and takes a list of {binding.count}")
