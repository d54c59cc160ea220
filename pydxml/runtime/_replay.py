"""Kernels whose command lists are recorded once and submitted many times.

Recording a large graph takes the host longer than the device takes to run it. The pool hands a loop the same few
buffers, so a few lists, each with its own descriptors, cover the runs that follow.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

from pydxml.raw import d3d12
from pydxml.runtime._batch import DescriptorHeap
from pydxml.runtime._kernel import Kernel, Table
from pydxml.runtime._pool import Storage

RECORDINGS = 8
_DESCRIPTORS = 1 << 15  # a kernel that needs many has fewer recordings


@dataclass
class _Recording:
    first: int  # of its descriptors
    places: list[object] | None = None  # the buffers that it binds
    natives: tuple[d3d12.ID3D12CommandAllocator, d3d12.ID3D12GraphicsCommandList] | None = None
    fence_value: int = 0


class ReplayedKernel(Kernel):
    _heap: DescriptorHeap | None = None
    _recordings: Sequence[_Recording] = ()

    def dispatch(self, inputs: Sequence[Storage | None], outputs: Sequence[Storage | None]) -> None:
        if not self._recordings:  # a graph that runs only once needs none of this
            count = min(max(_DESCRIPTORS // self._descriptors, 1), RECORDINGS)
            self._recordings = [_Recording(at * self._descriptors) for at in range(count)]
            super().dispatch(inputs, outputs)
            return
        queue, temporary = self._recorder.queue, self._allocate(self._temporary_size)
        places = [each and each.place for each in (*inputs, *outputs, temporary)]
        with queue.reporting_removal():
            recording = self._idle_recording(places)
            if recording.places != places:
                recording.places = None
                self._record(recording, inputs, outputs, temporary)
                recording.places = places
        assert recording.natives
        batch = queue.begin()
        batch.kept.append(self)
        recording.fence_value = batch.fence_value
        queue.flush(then=recording.natives[1])

    def close(self) -> None:
        for recording in self._recordings:
            for native in recording.natives or ():
                native.close()
        if self._heap:
            self._heap.native.close()
        super().close()

    def _idle_recording(self, places: list[object]) -> _Recording:
        """D3D12 removes the device if a list is submitted while it still runs, so this may wait for one."""
        queue = self._recorder.queue
        matching = [each for each in self._recordings if each.places == places]
        oldest = min(matching or self._recordings, key=lambda each: each.fence_value)
        if len(matching) == 1 and not queue.is_done(oldest.fence_value):
            oldest = min(self._recordings, key=lambda each: each.fence_value)  # a second one keeps the device busy
        if not queue.is_done(oldest.fence_value):
            queue.flush()
            queue.wait(oldest.fence_value)
        return oldest

    def _record(
        self,
        recording: _Recording,
        inputs: Sequence[Storage | None],
        outputs: Sequence[Storage | None],
        temporary: Storage | None,
    ) -> None:
        queue = self._recorder.queue
        heap = self._heap = self._heap or DescriptorHeap(queue.device, len(self._recordings) * self._descriptors)
        allocator = queue.device.CreateCommandAllocator(queue.list_type, d3d12.ID3D12CommandAllocator)
        commands = queue.device.CreateCommandList(0, queue.list_type, allocator, None, d3d12.ID3D12GraphicsCommandList)
        table = Table(queue)
        with table.native:
            table.point_at(self._address, *heap.handles(recording.first), self._descriptors)
            self._bind(table, inputs, outputs, temporary)
            commands.abi.SetDescriptorHeaps(1, ctypes.addressof(heap.as_array))
            self._recorder.native.RecordDispatch(commands, self.compiled, table.native)
        # The batch before it ends with a barrier too, so it is ordered with everything.
        commands.ResourceBarrier([d3d12.D3D12_RESOURCE_BARRIER(Type=d3d12.D3D12_RESOURCE_BARRIER_TYPE_UAV)])
        commands.Close()
        queue.check_removal()
        recording.natives = allocator, commands
