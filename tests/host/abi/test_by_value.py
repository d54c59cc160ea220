"""On Linux and WSL, methods return structs by value. These calls go to C and C++ compiled against the headers."""

import ctypes
import subprocess
import sys
from pathlib import Path

import pytest

from pydxml import raw
from pydxml.raw import d3d12, directml
from tools.packages import headers, zig

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests/raw makes these calls in the Windows form")


@pytest.fixture(scope="module")
def wrap(tmp_path_factory):
    path, include = tmp_path_factory.mktemp("by_value") / "by_value.so", headers.directx().path
    sources = [Path(__file__).with_name(name) for name in ("by_value.c", "by_value.cpp")]
    flags = ["-shared", "-fPIC", "-O1", "-w", "-fno-rtti", "-fno-exceptions", f"-I{include}", f"-I{include}/wsl/stubs"]
    subprocess.run([zig(), "cc", *flags, *sources, "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    return lambda interface, name: interface.from_address(ctypes.addressof(ctypes.c_char.in_dll(library, name)))


@pytest.fixture
def device(wrap):
    return wrap(d3d12.ID3D12Device, "device")


@pytest.fixture
def heap(wrap):
    return wrap(d3d12.ID3D12DescriptorHeap, "heap")


def test_a_struct_in_one_register(device):
    luid = device.GetAdapterLuid()
    assert (luid.LowPart, luid.HighPart) == (0x89ABCDEF, -2)


def test_a_struct_in_two_registers(device, heap):
    information = device.GetResourceAllocationInfo(9, [d3d12.D3D12_RESOURCE_DESC(Width=w) for w in (1, 2**40)])
    assert (information.SizeInBytes, information.Alignment) == (2**40, 9)
    description = heap.GetDesc()
    assert (description.Type, description.NumDescriptors, description.Flags, description.NodeMask) == (1, 12, 1, 34)


def test_a_struct_in_memory(device, wrap):
    heap = device.GetCustomHeapProperties(6, d3d12.D3D12_HEAP_TYPE_READBACK)
    assert (heap.Type, heap.VisibleNodeMask) == (d3d12.D3D12_HEAP_TYPE_READBACK, 6)
    binding = wrap(directml.IDMLDispatchable, "dispatchable").GetBindingProperties()
    assert (binding.RequiredDescriptorCount, binding.TemporaryResourceSize, binding.PersistentResourceSize) == (
        3,
        2**40,
        5,
    )


def test_a_handle_is_passed_and_returned_by_value(device, heap):
    handle = d3d12.D3D12_CPU_DESCRIPTOR_HANDLE
    device.CopyDescriptorsSimple(3, handle(2**50), handle(2**35), 0)
    assert heap.GetCPUDescriptorHandleForHeapStart().ptr == 2**50 - 2**35 + 3


def test_wide_characters_take_four_bytes_and_hresults_32_bits(device):
    assert device.SetName("a\U0001f6a7") == raw.S_FALSE
    with pytest.raises(raw.HResultError, match="SetName failed with E_INVALIDARG"):
        device.SetName("ab")
