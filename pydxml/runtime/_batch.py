"""The memory behind one submitted command list: commands, descriptors and data to upload."""

from __future__ import annotations

from pydxml.raw import d3d12
from pydxml.runtime._buffer import Buffer, create_buffer
from pydxml.runtime._commands import DescriptorHeap

DESCRIPTORS = 2048
STAGING_BYTES = 8 << 20


class Batch:
    """Filled while recording, and reused whole once its fence value has passed."""

    def __init__(self, device: d3d12.ID3D12Device, list_type: int, heap: DescriptorHeap, first: int) -> None:
        self._device = device
        self.allocator = device.CreateCommandAllocator(list_type, d3d12.ID3D12CommandAllocator)
        self.reset_allocator = self.allocator.abi.Reset
        self._share = heap, range(first, first + DESCRIPTORS)
        self._own: tuple[DescriptorHeap, range] | None = None
        self._staging: tuple[Buffer, int] | None = None
        self.fence_value = self.staged = 0

    def reset(self, descriptors: int) -> tuple[DescriptorHeap, range]:
        """The descriptors to fill. They are in a heap of its own if one dispatch needs more than its share."""
        self.staged = 0
        if descriptors <= DESCRIPTORS:
            return self._share
        if not self._own or descriptors > len(self._own[1]):
            self._own = DescriptorHeap(self._device, descriptors), range(descriptors)
        return self._own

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
        self.free_staging()
        self.allocator.close()
        for heap, _ in filter(None, (self._share, self._own)):
            heap.native.close()
