"""The memory behind one submitted command list: commands, descriptors and data to upload."""

from __future__ import annotations

import ctypes
from typing import Any

from pydxml.raw import d3d12
from pydxml.runtime._buffer import Buffer, create_buffer

DESCRIPTORS = 2048
STAGING_BYTES = 4 << 20


class Batch:
    """Filled from the front while recording, and reused whole once its fence value has passed."""

    def __init__(self, device: d3d12.ID3D12Device, list_type: int, descriptors: int) -> None:
        self._device = device
        self.allocator = device.CreateCommandAllocator(list_type, d3d12.ID3D12CommandAllocator)
        self.capacity = max(descriptors, DESCRIPTORS)
        kind = d3d12.D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV
        self.heap = device.CreateDescriptorHeap(
            d3d12.D3D12_DESCRIPTOR_HEAP_DESC(kind, self.capacity, d3d12.D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE),
            d3d12.ID3D12DescriptorHeap,
        )
        self.reset_allocator = self.allocator.abi.Reset
        self.heaps = ctypes.c_void_p(self.heap.address)
        self._cpu_start: int = self.heap.GetCPUDescriptorHandleForHeapStart().ptr
        self._gpu_start: int = self.heap.GetGPUDescriptorHandleForHeapStart().ptr
        self._increment = device.GetDescriptorHandleIncrementSize(kind)
        self._staging: tuple[Buffer, int] | None = None
        self.fence_value = 0
        self.reset()

    def reset(self) -> None:
        self.commands = 0
        self.descriptors_left = self.capacity
        self.staged = 0
        self.kept: list[object] = []
        self.bound: dict[object, Any] = {}  # the dispatches whose descriptors are in the heap

    def take_descriptors(self, count: int) -> tuple[int, int]:
        """The CPU and GPU handles of an unused range."""
        self.descriptors_left -= count
        offset = self.descriptors_left * self._increment
        return self._cpu_start + offset, self._gpu_start + offset

    def take_staging(self, nbytes: int) -> tuple[Buffer, int, int]:
        """The upload buffer, and the offset and host address of an unused range in it."""
        if self._staging is None:
            buffer = create_buffer(self._device, STAGING_BYTES, d3d12.D3D12_HEAP_TYPE_UPLOAD)
            self._staging = buffer, buffer.resource.Map(0, d3d12.D3D12_RANGE(0, 0))
        offset = self.staged
        self.staged += -(-nbytes // 64) * 64
        return self._staging[0], offset, self._staging[1] + offset

    def close(self) -> None:
        self.reset()
        self.allocator.close()
        self.heap.close()
        if self._staging:
            self._staging[0].resource.close()
