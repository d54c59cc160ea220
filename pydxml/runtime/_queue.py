"""Recording work in batches, ordering it, submitting it and waiting for it."""

from __future__ import annotations

import copy
import ctypes
import struct
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, TypeAlias

from pydxml.raw import ClosedError, DeviceRemovedError, Error, HResultError, d3d12, directml
from pydxml.runtime._batch import DESCRIPTORS, STAGING_BYTES, Batch, DescriptorHeap
from pydxml.runtime._buffer import Buffer
from pydxml.runtime._fence import REMOVED, Fence

BATCH_COMMANDS = 128
BATCHES_IN_FLIGHT = 8

_DEVICE_REMOVED = 0x887A0005
_SIGNAL = "ID3D12CommandQueue::Signal"
_STRANDED: list[object] = []
_UAV = d3d12.D3D12_RESOURCE_STATE_UNORDERED_ACCESS
_TRANSITION = struct.Struct("iiPIii0P")  # D3D12_RESOURCE_BARRIER, as a transition

# A native call, and its name if it returns an HRESULT.
_Step: TypeAlias = tuple[Callable[[], Any], str | None]


class Closable(Protocol):
    def close(self) -> None: ...


class _RemovalReport:
    """A call that fails on a removed device does not say why it was removed, so this asks."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, HResultError):
            self._queue.check_removal()


class Queue:
    """One command queue and the list being recorded for it. Callers hold `lock`.

    Between commands every buffer is in the UNORDERED_ACCESS state, or in COMMON, which promotes to it.
    """

    def __init__(
        self, device: d3d12.ID3D12Device, native: d3d12.ID3D12CommandQueue, dml: directml.IDMLDevice, name: str
    ) -> None:
        self.lock = threading.RLock()
        self.device, self.native, self.dml, self.name = device, native, dml, name
        self.list_type: int = native.GetDesc().Type
        # Closed with the queue: a removed device comes back only once every reference to it is gone.
        self.children: weakref.WeakSet[Closable] = weakref.WeakSet()
        # Commands of one epoch have no barrier between them, and so may run at the same time.
        self.epoch = 0
        # For the debug layers: called with an error that is about to be raised, and after each wait.
        self.explain: Callable[[Error], None] | None = None
        self.after_wait: Callable[[], None] | None = None

        self._fence = Fence(device)
        self._recorded = self._submitted = self._completed = 0  # fence values
        self._batch: Batch | None = None
        heap = DescriptorHeap(device, BATCHES_IN_FLIGHT * DESCRIPTORS)
        self._batches = [Batch(device, self.list_type, heap, at * DESCRIPTORS) for at in range(BATCHES_IN_FLIGHT)]
        self._retired: deque[tuple[int, object]] = deque()
        self._steps: Iterator[_Step] = iter(())
        self._ready = False
        self._failure: Error | None = None

        self.commands = device.CreateCommandList(
            0, self.list_type, self._batches[0].allocator, None, d3d12.ID3D12GraphicsCommandList
        )
        self.commands.Close()
        self._lists = (ctypes.c_void_p * 2)(self.commands.address)
        self._uav_barrier = d3d12.D3D12_RESOURCE_BARRIER(Type=d3d12.D3D12_RESOURCE_BARRIER_TYPE_UAV)
        commands = self.commands.abi
        self._resource_barrier, self._copy_region = commands.ResourceBarrier, commands.CopyBufferRegion
        self._barrier = partial(self._resource_barrier, 1, ctypes.addressof(self._uav_barrier))
        self._closing: list[_Step] = [
            (self._barrier, None),
            (commands.Close, "ID3D12GraphicsCommandList::Close"),
        ]
        self._execute = native.abi.ExecuteCommandLists
        self._signal = partial(native.abi.Signal, self._fence.native)
        self._reset, self._set_heaps = commands.Reset, commands.SetDescriptorHeaps
        # Misuse removes the DirectML device alone; a driver fault removes the D3D12 one.
        self._removal_reasons = device.abi.GetDeviceRemovedReason, dml.abi.GetDeviceRemovedReason
        self._transitions = (d3d12.D3D12_RESOURCE_BARRIER * 4)()

    @property
    def closed(self) -> bool:
        return self._failure is not None

    def check_open(self) -> None:
        if self._failure is not None:
            raise copy.copy(self._failure)

    def begin(self, descriptors: int = 0, staging: int = 0) -> Batch:
        """The batch to record one more command in, with room for what it needs."""
        batch = self._batch
        if not (
            self._ready
            and batch is not None
            and batch.commands < BATCH_COMMANDS
            and batch.descriptors_left >= descriptors
            and batch.staged + staging <= STAGING_BYTES
        ):
            self.flush()
            batch = self._open(descriptors)
        batch.commands += 1
        return batch

    def order(self, reads: Iterable[Buffer], writes: Iterable[Buffer]) -> None:
        """Put a barrier before the next dispatch if it depends on one that may still be running."""
        epoch, depends = self.epoch, False
        for buffer in reads:
            if buffer.written == epoch:
                depends = True
        for buffer in writes:
            if buffer.used == epoch:
                depends = True
        if depends:
            self._barrier()
            self.epoch = epoch = epoch + 1
        for buffer in reads:
            buffer.used = epoch
        for buffer in writes:
            buffer.written = buffer.used = epoch

    def barrier(self) -> None:
        self._barrier()
        self.epoch += 1

    def copy(self, target: Buffer, target_offset: int, source: Buffer, source_offset: int, nbytes: int) -> None:
        """Record a copy between two different buffers, after `begin`. Its transitions also order it."""
        ends = [(target, d3d12.D3D12_RESOURCE_STATE_COPY_DEST), (source, d3d12.D3D12_RESOURCE_STATE_COPY_SOURCE)]
        moves = [(buffer.address, state) for buffer, state in ends if not buffer.staging]
        head = d3d12.D3D12_RESOURCE_BARRIER_TYPE_TRANSITION, d3d12.D3D12_RESOURCE_BARRIER_FLAG_NONE
        for at, (address, state) in enumerate(moves):
            _TRANSITION.pack_into(self._transitions, at * _TRANSITION.size, *head, address, 0, _UAV, state)
            _TRANSITION.pack_into(self._transitions, (at + 2) * _TRANSITION.size, *head, address, 0, state, _UAV)
        there = ctypes.addressof(self._transitions)
        region = target.address, target_offset, source.address, source_offset, nbytes
        steps: list[_Step] = [
            (partial(self._resource_barrier, len(moves), there), None),
            (partial(self._copy_region, *region), None),
            (partial(self._resource_barrier, len(moves), there + 2 * _TRANSITION.size), None),
        ]
        self._steps, self._ready = iter(steps), False
        self._run_steps()

    def flush(self, then: d3d12.ID3D12GraphicsCommandList | None = None) -> int:
        """Submit the open batch, `then` another list, and return the fence value that marks the end of it all."""
        self.check_open()
        self._run_steps()
        if (batch := self._batch) is not None:
            self._lists[1] = then.address if then else None
            steps: list[_Step] = [
                *self._closing,
                (partial(self._execute, 2 if then else 1, ctypes.addressof(self._lists)), None),
                (partial(self._signal, batch.fence_value), _SIGNAL),
                (partial(setattr, self, "_submitted", batch.fence_value), None),
            ]
            self._steps, self._batch, self._ready = iter(steps), None, False
            self._run_steps()
            self.epoch += 1
        return self._recorded

    def is_done(self, value: int) -> bool:
        return value <= self._completed or value <= self._fence.read()

    def wait(self, value: int) -> None:
        """Block until the flushed work up to that fence value is done."""
        if value > self._completed:
            with self.reporting_removal():
                self._reclaim(self._fence.wait(value))
            if self.after_wait:
                self.after_wait()

    def synchronize(self) -> None:
        """Wait for all work on the native queue, other people's too."""
        self.begin()
        self.wait(self.flush())

    def retire(self, thing: object) -> None:
        """Keep `thing` until the work recorded so far is done. Needs no lock, so finalizers may call it."""
        if self._recorded > self._completed:
            self._retired.append((self._recorded, thing))

    def trim(self) -> None:
        self.synchronize()
        for batch in self._batches:
            batch.free_staging()

    def explained(self, error: Error) -> Error:
        if self.explain:
            self.explain(error)
        return error

    def check_removal(self) -> None:
        """If the device was removed, let go of it and raise the reason."""
        self.check_open()
        for read_reason in self._removal_reasons:
            if reason := read_reason():
                self._abandon(reason, "GetDeviceRemovedReason")

    def reporting_removal(self) -> _RemovalReport:
        self.check_open()
        return _RemovalReport(self)

    def close(self) -> None:
        with self.lock:
            try:
                self.synchronize()
            except (ClosedError, DeviceRemovedError):
                return
            self._release(ClosedError(f"the device on {self.name} is closed"))

    def _open(self, descriptors: int) -> Batch:
        self._reclaim(self._fence.read())
        self.wait(self._recorded + 1 - BATCHES_IN_FLIGHT)
        batch = next(each for each in self._batches if each.fence_value <= self._completed)
        with self.reporting_removal():
            batch.make_room(descriptors)
        steps: list[_Step] = [
            (batch.reset_allocator, "ID3D12CommandAllocator::Reset"),
            (partial(self._reset, batch.allocator, None), "ID3D12GraphicsCommandList::Reset"),
            (partial(self._set_heaps, 1, ctypes.addressof(batch.heap.as_array)), None),
        ]
        self._steps, self._batch, self._ready = iter(steps), batch, False
        self._recorded = batch.fence_value = self._recorded + 1
        self._run_steps()
        return batch

    def _run_steps(self) -> None:
        # Calls that belong together wait in an iterator: after a Ctrl-C between two, the next use finishes them.
        for call, name in self._steps:
            result = call()
            if name and result:
                self.check_removal()
                if name == _SIGNAL:
                    # The batch is running and no fence will tell when it ends, so nothing may ever be released.
                    self._failure = self._lost(result, name)
                    _STRANDED.append((self, *self.children, self._steps))
                    self.check_open()
                self._abandon(result, name)
        self._ready = True

    def _reclaim(self, reached: int) -> None:
        self.check_removal()
        if reached == REMOVED:
            self._abandon(_DEVICE_REMOVED, "ID3D12Fence::GetCompletedValue")
        for batch in self._batches:
            if batch.commands and batch.fence_value <= reached:
                batch.reset()
        self._completed = reached
        while self._retired and self._retired[0][0] <= reached:
            self._retired.popleft()

    def _abandon(self, hresult: int, call: str) -> None:
        """Recorded work is lost, so no tensor can be trusted: close, and raise from now on."""
        self._fence.wait(self._submitted)  # earlier work may be healthy, and still running
        self._release(self._lost(hresult, call))
        self.check_open()

    def _lost(self, hresult: int, call: str) -> Error:
        detail = f"the device on {self.name} was removed and its tensors are lost; a new Device can be made"
        return self.explained(DeviceRemovedError(hresult, call, detail))

    def _release(self, failure: Error) -> None:
        self._failure, self._ready, self._completed = failure, False, self._recorded
        self._batch = None
        self._retired.clear()
        for thing in (*self.children, self.commands, *self._batches, self._fence, self.dml, self.native, self.device):
            thing.close()
