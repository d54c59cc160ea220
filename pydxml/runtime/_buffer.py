"""One D3D12 buffer resource."""

from __future__ import annotations

import itertools

from pydxml.raw import d3d12

_STATES = {
    d3d12.D3D12_HEAP_TYPE_DEFAULT: d3d12.D3D12_RESOURCE_STATE_COMMON,
    d3d12.D3D12_HEAP_TYPE_UPLOAD: d3d12.D3D12_RESOURCE_STATE_GENERIC_READ,
    d3d12.D3D12_HEAP_TYPE_READBACK: d3d12.D3D12_RESOURCE_STATE_COPY_DEST,
}
_serials = itertools.count(1)


class Buffer:
    """A resource, and the queue's epochs in which it was last written and last used at all."""

    __slots__ = ("address", "resource", "serial", "sharers", "size", "staging", "used", "written")

    def __init__(self, resource: d3d12.ID3D12Resource, size: int, *, staging: bool = False) -> None:
        self.resource = resource
        self.address = resource.address
        self.serial = next(_serials)  # unlike the address, never that of another buffer
        self.size = size
        self.staging = staging
        self.sharers = 0  # storages over it, counted only once other code knows the resource
        self.written = self.used = -1


def create_buffer(device: d3d12.ID3D12Device, size: int, heap: int = d3d12.D3D12_HEAP_TYPE_DEFAULT) -> Buffer:
    staging = heap != d3d12.D3D12_HEAP_TYPE_DEFAULT
    description = d3d12.D3D12_RESOURCE_DESC(
        Dimension=d3d12.D3D12_RESOURCE_DIMENSION_BUFFER,
        Width=size,
        Height=1,
        DepthOrArraySize=1,
        MipLevels=1,
        Layout=d3d12.D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        Flags=d3d12.D3D12_RESOURCE_FLAG_NONE if staging else d3d12.D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS,
    )
    description.SampleDesc.Count = 1
    resource = device.CreateCommittedResource(
        d3d12.D3D12_HEAP_PROPERTIES(Type=heap),
        d3d12.D3D12_HEAP_FLAG_NONE,
        description,
        _STATES[heap],
        None,
        d3d12.ID3D12Resource,
    )
    return Buffer(resource, size, staging=staging)
