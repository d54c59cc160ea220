"""The memory behind one submitted command list: commands, descriptors and data to upload."""

from __future__ import annotations

import ctypes
from typing import Any

from pydxml.raw import d3d12
from pydxml.runtime._buffer import Buffer, create_buffer

DESCRIPTORS = 2048
STAGING_BYTES = 8 << 20


class DescriptorHeap:
    """A shader-visible heap. Batches share one, since some drivers make each cost a great deal."""

    def __init__(self, device: d3d12.ID3D12Device, count: int) -> None:
        kind = d3d12.D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV
        self.native = device.CreateDescriptorHeap(
            d3d12.D3D12_DESCRIPTOR_HEAP_DESC(kind, count, d3d12.D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE),
            d3d12.ID3D12DescriptorHeap,
        )
        self.as_array = ctypes.c_void_p(self.native.address)
        self._cpu_start: int = self.native.GetCPUDescriptorHandleForHeapStart().ptr
        self._gpu_start: int = self.native.GetGPUDescriptorHandleForHeapStart().ptr
        self._increment = device.GetDescriptorHandleIncrementSize(kind)

    def handles(self, index: int) -> tuple[int, int]:
        """The CPU and GPU handles of that descriptor."""
        return self._cpu_start + index * self._increment, self._gpu_start + index * self._increment


class Batch:
    """Filled while recording, and reused whole once its fence value has passed."""

    def __init__(self, device: d3d12.ID3D12Device, list_type: int, heap: DescriptorHeap, first: int) -> None:
        self._device = device
        self.allocator = device.CreateCommandAllocator(list_type, d3d12.ID3D12CommandAllocator)
        self.reset_allocator = self.allocator.abi.Reset
        self.heap, self._first, self._capacity = heap, first, DESCRIPTORS
        self._staging: tuple[Buffer, int] | None = None
        self.fence_value = 0
        self.reset()

    def reset(self) -> None:
        self.descriptors_left = self._capacity
        self.staged = 0
        self.kept: list[object] = []
        self.bound: dict[object, Any] = {}  # the dispatches whose descriptors are in the heap
        self.commands = 0

    def make_room(self, descriptors: int) -> None:
        """An empty batch gets a heap of its own if one dispatch needs more than its share."""
        if descriptors > self._capacity:
            self.heap, self._first, self._capacity = DescriptorHeap(self._device, descriptors), 0, descriptors
        self.descriptors_left = self._capacity

    def take_descriptors(self, count: int) -> tuple[int, int]:
        """The CPU and GPU handles of an unused range."""
        self.descriptors_left -= count
        return self.heap.handles(self._first + self.descriptors_left)

    def take_staging(self, nbytes: int) -> tuple[Buffer, int, int]:
        """The upload buffer, and the offset and host address of an unused range in it."""
        if self._staging is None:
            buffer = create_buffer(self._device, STAGING_BYTES, d3d12.D3D12_HEAP_TYPE_UPLOAD)
            self._staging = buffer, buffer.resource.Map(0, d3d12.D3D12_RANGE(0, 0))
        offset = self.staged
        self.staged += -(-nbytes // 64) * 64
        return self._staging[0], offset, self._staging[1] + offset

    def free_staging(self) -> None:
        staging, self._staging = self._staging, None
        if staging:
            staging[0].resource.close()

    def close(self) -> None:
        self.reset()
        self.free_staging()
        self.allocator.close()
        self.heap.native.close()
