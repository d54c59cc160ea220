"""The helpers, judged by the real DLLs where those can tell."""

import itertools

import pytest

from pydxml import d3dx, raw
from pydxml.raw import d3d12, d3dcompiler, directml
from tests.raw.support import upload_buffer


@pytest.mark.parametrize("sizes", [(8,), (8, 4), (8, 4, 2)])
def test_a_texture_has_as_many_dimensions_as_sizes(d3d12_device, sizes):
    description, heap = (
        d3dx.texture_description(d3d12.DXGI_FORMAT_R32_FLOAT, *sizes, mip_levels=0),
        d3d12.D3D12_HEAP_PROPERTIES(1),
    )
    made = d3d12_device.CreateCommittedResource(heap, 0, description, 0, None, d3d12.ID3D12Resource).GetDesc()
    assert made.Dimension == getattr(d3d12, f"D3D12_RESOURCE_DIMENSION_TEXTURE{len(sizes)}D")
    assert (made.Width, made.Height, made.DepthOrArraySize, made.MipLevels) == (*[*sizes, 1, 1][:3], 4)


def test_subresources_are_numbered_as_the_device_does(d3d12_device):
    description = d3dx.texture_description(d3d12.DXGI_FORMAT_R32_FLOAT, 16, 16, array_size=2, mip_levels=3)
    layouts = d3d12_device.GetCopyableFootprints(description, 0, 6, 0)[0]
    for mip, layer in itertools.product(range(3), range(2)):
        index = d3dx.subresource(mip, layer, mip_levels=3, array_size=2)
        assert layouts[index].Footprint.Width == 16 >> mip
        assert d3dx.split_subresource(index + 6, mip_levels=3, array_size=2) == (mip, layer, 1)
    with pytest.raises(raw.ArgumentError, match="no mip 3"):
        d3dx.subresource(3, mip_levels=3)


@pytest.mark.parametrize(
    ("name", "sizes", "strides", "size"),
    [("FLOAT16", [3, 3], None, 20), ("UINT8", [2, 5], [0, 3], 16), ("INT64", [2, 2], [4, 1], 48)],
)
def test_a_tensors_size_is_the_least_that_directml_takes(dml_device, name, sizes, strides, size):
    data_type = getattr(directml, f"DML_TENSOR_DATA_TYPE_{name}")

    def identity(source):
        fields = directml.DML_ELEMENT_WISE_IDENTITY_OPERATOR_DESC(source, d3dx.tensor_description(data_type, sizes))
        description = directml.DML_OPERATOR_DESC(directml.DML_OPERATOR_ELEMENT_WISE_IDENTITY, fields)
        return dml_device.CreateOperator(description, directml.IDMLOperator)

    assert d3dx.tensor_size(data_type, sizes, strides) == size
    assert identity(d3dx.tensor_description(data_type, sizes, strides))
    short = directml.DML_BUFFER_TENSOR_DESC(data_type, Sizes=sizes, Strides=strides, TotalTensorSizeInBytes=size - 4)
    with pytest.raises(raw.HResultError):
        identity(directml.DML_TENSOR_DESC(directml.DML_TENSOR_TYPE_BUFFER, short))
    assert d3dx.tensor_size(directml.DML_TENSOR_DATA_TYPE_INT4, [9]) == 8


def test_barriers_and_bindings(d3d12_device):
    a, b = upload_buffer(d3d12_device, 64), upload_buffer(d3d12_device, 64)
    change = d3dx.transition_barrier(a, 1, 2).Transition
    assert (change.pResource, change.Subresource, change.StateBefore, change.StateAfter) == (a, 2**32 - 1, 1, 2)
    assert (d3dx.uav_barrier(a).UAV.pResource, d3dx.aliasing_barrier(a, b).Aliasing.pResourceAfter) == (a, b)
    binding = d3dx.buffer_binding(a, 16)
    assert directml.DML_BUFFER_BINDING.from_address(binding.Desc).SizeInBytes == 48
    with pytest.raises(raw.ArgumentError, match="has 64 bytes"):
        d3dx.buffer_binding(a, 16, 64)


def test_a_blobs_bytes():
    source = b"[numthreads(1, 1, 1)] void main() {}"
    code, _ = d3dcompiler.D3DCompile(
        source, len(source), None, None, d3dcompiler.D3D_COMPILE_STANDARD_FILE_INCLUDE, "main", "cs_5_0", 0, 0
    )
    assert (d3dx.blob_bytes(code)[:4], len(d3dx.blob_bytes(code))) == (b"DXBC", code.GetBufferSize())


def test_an_event_is_set_once_by_a_fence(fence):
    with d3dx.Event() as event:
        fence.SetEventOnCompletion(8, event.handle)
        assert not event.wait(0.06)
        fence.Signal(8)
        assert (event.wait(), event.wait(0)) == (True, False)
    with pytest.raises(raw.ClosedError):
        event.wait()
