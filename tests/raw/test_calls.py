"""The calling convention, on the real DLLs."""

import ctypes
import uuid

import pytest

from pydxml import raw
from pydxml.raw import d3d12, directml, dxcore, dxgi
from tests.raw.support import buffer_description, join_description, references, upload_buffer
from tests.standins import machines, modelled

DEBUG_NAME_W = d3d12.WKPDID_D3DDebugObjectNameW


def test_get_adapter_luid_returns_the_luid_that_dxgi_lists(factory):
    adapter = factory.EnumAdapters1(0)
    listed = adapter.GetDesc1().AdapterLuid
    luid = d3d12.D3D12CreateDevice(adapter, d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device).GetAdapterLuid()
    assert (luid.LowPart, luid.HighPart) == (listed.LowPart, listed.HighPart) != (0, 0)


def test_get_desc_returns_a_large_struct(d3d12_device):
    description = upload_buffer(d3d12_device, 1234).GetDesc()
    assert isinstance(description, d3d12.D3D12_RESOURCE_DESC)
    assert (description.Width, description.Height, description.SampleDesc.Count) == (1234, 1, 1)
    assert description.Layout == d3d12.D3D12_TEXTURE_LAYOUT_ROW_MAJOR


def test_a_descriptor_handle_is_returned_and_passed_by_value(d3d12_device):
    kind = d3d12.D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV
    heaps = [
        d3d12_device.CreateDescriptorHeap(d3d12.D3D12_DESCRIPTOR_HEAP_DESC(kind, count), d3d12.ID3D12DescriptorHeap)
        for count in (3, 5)
    ]
    first, second = (heap.GetCPUDescriptorHandleForHeapStart() for heap in heaps)
    assert 0 != first.ptr != second.ptr != 0
    assert heaps[0].GetCPUDescriptorHandleForHeapStart().ptr == first.ptr
    assert [heap.GetDesc().NumDescriptors for heap in heaps] == [3, 5]
    d3d12_device.CopyDescriptorsSimple(3, second, first, kind)
    assert d3d12_device.GetDeviceRemovedReason() == 0


def test_a_returned_struct_goes_before_the_other_arguments(d3d12_device):
    one = d3d12_device.GetResourceAllocationInfo(0, [buffer_description(100)])
    two = d3d12_device.GetResourceAllocationInfo(0, [buffer_description(100), buffer_description(70_000)])
    assert (one.SizeInBytes, one.Alignment, two.SizeInBytes) == (65536, 65536, 3 * 65536)


def test_get_binding_properties_returns_its_struct(dml_device):
    operator = dml_device.CreateOperator(join_description(), directml.IDMLOperator)
    compiled = dml_device.CompileOperator(operator, directml.DML_EXECUTION_FLAG_NONE, directml.IDMLCompiledOperator)
    properties = compiled.GetBindingProperties()
    assert 0 < properties.RequiredDescriptorCount < 100
    assert compiled.abi.GetBindingProperties().RequiredDescriptorCount == properties.RequiredDescriptorCount


def test_a_call_with_nothing_else_to_return_returns_s_ok(fence):
    assert fence.Signal(2**40) == raw.S_OK == 0
    assert fence.GetCompletedValue() == 2**40


def test_s_false_can_be_seen(fence):
    assert fence.SetPrivateData(DEBUG_NAME_W, 0, None) == raw.S_FALSE  # there was nothing to remove
    # With nowhere to put the device, D3D12CreateDevice only says whether it could make one.
    level, device = d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device
    assert d3d12.D3D12CreateDevice.abi(None, level, device.IID, None) == raw.S_FALSE == 1
    assert raw.check(raw.S_FALSE, "D3D12CreateDevice") == raw.S_FALSE


def test_out_parameters_are_returned(d3d12_device):
    properties, flags = upload_buffer(d3d12_device, 16).GetHeapProperties()
    assert properties.Type == d3d12.D3D12_HEAP_TYPE_UPLOAD
    assert type(flags) is int


def test_a_void_pointer_comes_out_as_an_address(d3d12_device):
    buffer = upload_buffer(d3d12_device, 16)
    ctypes.memmove(buffer.Map(0, None), b"pydxml", 6)
    assert buffer.Unmap(0, None) is None
    assert ctypes.string_at(buffer.Map(0, d3d12.D3D12_RANGE(0, 6)), 6) == b"pydxml"


@pytest.mark.parametrize("form", [lambda data: data, ctypes.addressof, ctypes.byref, ctypes.pointer])
def test_a_void_pointer_takes_an_object_or_an_address(d3d12_device, form):
    data = d3d12.D3D12_FEATURE_DATA_FEATURE_LEVELS(1, [d3d12.D3D_FEATURE_LEVEL_11_0])
    d3d12_device.CheckFeatureSupport(d3d12.D3D12_FEATURE_FEATURE_LEVELS, form(data), ctypes.sizeof(data))
    assert data.MaxSupportedFeatureLevel == d3d12.D3D_FEATURE_LEVEL_11_0


def private_data(com_object, key):
    data = ctypes.create_string_buffer(100)
    size = com_object.GetPrivateData(key, len(data), data)
    return data.raw[:size]


def test_a_void_pointer_takes_bytes(fence):
    key = raw.GUID(str(uuid.UUID(int=0x1234)))
    fence.SetPrivateData(key, 4, b"a\0bc")
    assert private_data(fence, key) == b"a\0bc"


def test_an_array_of_interfaces_and_its_count_are_one_argument(d3d12_device):
    buffers = [upload_buffer(d3d12_device, 16) for _ in range(2)]
    before = [*map(references, buffers)]
    assert d3d12_device.MakeResident(buffers) == raw.S_OK
    assert [*map(references, buffers)] == before


def test_an_array_may_be_a_ctypes_array(d3d12_device):
    descriptions = (d3d12.D3D12_RESOURCE_DESC * 2)(buffer_description(1), buffer_description(1))
    assert d3d12_device.GetResourceAllocationInfo(0, descriptions).SizeInBytes == 2 * 65536


def test_arguments_may_be_given_by_their_c_names(d3d12_device):
    assert d3d12_device.CreateFence(InitialValue=9, Flags=0, riid=d3d12.ID3D12Fence).GetCompletedValue() == 9


def test_abi_is_the_c_signature_and_does_not_raise(factory):
    out = ctypes.c_void_p()
    assert factory.abi.EnumAdapters1(1000, ctypes.byref(out)) & 0xFFFFFFFF == 0x887A0002
    assert factory.abi.EnumAdapters1(0, ctypes.addressof(out)) == 0
    with dxgi.IDXGIAdapter1.from_address(out.value, take=True) as adapter:
        assert adapter.GetDesc1().Description == factory.EnumAdapters1(0).GetDesc1().Description != ""


def test_an_abi_method_can_be_kept(fence):
    signal, completed = fence.abi.Signal, fence.abi.GetCompletedValue
    assert [(signal(value), completed()) for value in (8, 2**63)] == [(0, 8), (0, 2**63)]


def test_dxcore_reads_like_the_cpp_documentation():
    with modelled(machines.CORE_ULTRA_NEWER) as live:
        factory = dxcore.DXCoreCreateAdapterFactory(dxcore.IDXCoreAdapterFactory)
        found = factory.CreateAdapterList([dxcore.DXCORE_ADAPTER_ATTRIBUTE_D3D12_GENERIC_ML], dxcore.IDXCoreAdapterList)
        adapter = found.GetAdapter(0, dxcore.IDXCoreAdapter)
        assert adapter.IsAttributeSupported(dxcore.DXCORE_ADAPTER_ATTRIBUTE_D3D12_GENERIC_ML) is True
        assert found.IsStale() is False
        assert live.objects() > 0
        del factory, found, adapter
        assert live.objects() == 0


def test_an_out_array_comes_back_as_a_list(d3d12_device):
    footprints, rows, row_sizes, total = d3d12_device.GetCopyableFootprints(buffer_description(300), 0, 1, 512)
    assert (footprints[0].Offset, rows, row_sizes, total) == (512, [1], [300], 300)
