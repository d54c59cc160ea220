"""What may stand for the memory behind a `void*`."""

import numpy as np
import pytest

from pydxml import d3dx, raw
from pydxml.raw import d3d12

NAME = d3d12.WKPDID_D3DDebugObjectName


def test_what_is_read_only_can_be_read(fence, tmp_path):
    np.save(tmp_path / "name.npy", np.frombuffer(b"file", "u1"))
    for data in np.frombuffer(b"name", "u1"), memoryview(b"..view")[2:], np.load(tmp_path / "name.npy", mmap_mode="r"):
        fence.SetPrivateData(NAME, 4, data)
        fence.GetPrivateData(NAME, 4, found := bytearray(4))
        assert found == bytes(data)
    with pytest.raises(raw.ArgumentError, match="4 bytes long"):
        fence.SetPrivateData(NAME, 5, np.frombuffer(b"name", "u1"))
    with pytest.raises(TypeError, match="contiguous"):
        fence.SetPrivateData(NAME, 2, np.frombuffer(b"name", "u1")[::2])


def test_what_is_read_only_or_a_list_is_never_written_to(d3d12_device):
    heap = d3d12.D3D12_HEAP_PROPERTIES(
        d3d12.D3D12_HEAP_TYPE_CUSTOM, d3d12.D3D12_CPU_PAGE_PROPERTY_WRITE_BACK, d3d12.D3D12_MEMORY_POOL_L0
    )
    description = d3dx.texture_description(d3d12.DXGI_FORMAT_R32_UINT, 1, 1)
    texture = d3d12_device.CreateCommittedResource(heap, 0, description, 0, None, d3d12.ID3D12Resource)
    texture.WriteToSubresource(0, None, b"name", 4, 4)
    for memory in bytes(4), np.frombuffer(bytes(4), "u1"), [raw.POINT()]:
        with pytest.raises(TypeError, match="pDstData may be written to"):
            texture.ReadFromSubresource(memory, 4, 4, 0, None)
    texture.ReadFromSubresource(found := bytearray(4), 4, 4, 0, None)
    assert found == b"name"
