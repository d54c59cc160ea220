"""Other bindings' pointers where an interface is taken, and ours in theirs. cffi's are tried in tests/host."""

import ctypes
import gc

import comtypes
import pytest
from win32more.Windows.Win32.Graphics import Direct3D12 as win32more

from pydxml import raw
from pydxml.raw import d3d12
from tests.raw.support import references, run_python, upload_buffer


class Object(ctypes.Structure):
    _fields_ = (("lpVtbl", ctypes.c_void_p),)


def owning(make):
    return lambda ours: ours.abi.AddRef() and make(ours.address)


THEIRS = {
    "comtypes": owning(lambda address: ctypes.POINTER(comtypes.IUnknown).from_buffer_copy(ctypes.c_void_p(address))),
    "win32more": lambda ours: win32more.ID3D12Fence(ours.address),
    "ctypes": lambda ours: ctypes.cast(ours.address, ctypes.POINTER(Object)),
    "void*": lambda ours: ctypes.c_void_p(ours.address),
}
each_binding = pytest.mark.parametrize("theirs", THEIRS.values(), ids=THEIRS)


@pytest.fixture
def queue(d3d12_device):
    return d3d12_device.CreateCommandQueue(d3d12.D3D12_COMMAND_QUEUE_DESC(), d3d12.ID3D12CommandQueue)


@each_binding
def test_theirs_is_taken_wherever_an_interface_is(theirs, d3d12_device, queue, fence):
    pointer = theirs(fence)
    before = references(fence)
    queue.Signal(pointer, 9)
    fence.SetEventOnCompletion(9, None)
    assert d3d12.ID3D12Fence.from_address(pointer).GetCompletedValue() == 9
    assert raw.IUnknown.from_address(pointer) == fence
    buffer = upload_buffer(d3d12_device, 16)
    d3d12_device.MakeResident([theirs(buffer)])
    assert d3d12.D3D12_RESOURCE_UAV_BARRIER(theirs(buffer)).pResource == buffer
    assert references(fence) == before


@each_binding
def test_it_is_asked_for_the_interface(theirs, d3d12_device, queue):
    with pytest.raises(
        raw.ArgumentTypeError, match=r"pFence takes ID3D12Fence, which this (comtypes|win32more|ctypes|tests)"
    ):
        queue.Signal(theirs(queue), 1)
    gc.collect()
    assert references(queue) == 1


@each_binding
def test_the_layers_above_take_it_too(theirs, device):
    x = device.tensor([1.0, 2.0])
    assert device.wrap(theirs(x.resource), (2,), "float32", offset=x.resource_offset).numpy().tolist() == [1, 2]


def test_ours_goes_to_theirs(queue, fence):
    signal = ctypes.WINFUNCTYPE(ctypes.HRESULT, ctypes.c_void_p, ctypes.c_uint64)(queue.Signal.slot, "Signal")
    signal(ctypes.c_void_p(queue.address), fence, 8)
    win32more.ID3D12CommandQueue(queue.address).Signal(win32more.ID3D12Fence(fence.address), 9)
    fence.SetEventOnCompletion(9, None)
    assert win32more.ID3D12Fence(fence.address).GetCompletedValue() == 9
    assert THEIRS["comtypes"](fence).QueryInterface(comtypes.IUnknown)


def test_from_address_takes_a_wrapper(fence):
    assert d3d12.ID3D12Fence.from_address(fence.QueryInterface(raw.IUnknown)).GetCompletedValue() == 7
    with pytest.raises(raw.HResultError, match="E_NOINTERFACE"):
        d3d12.ID3D12Resource.from_address(fence)
    with pytest.raises(raw.ArgumentError, match="own reference"):
        d3d12.ID3D12Fence.from_address(fence, take=True)
    assert references(fence) == 1


def test_a_pointer_to_something_else_is_refused(queue):
    for pointer in ctypes.pointer(ctypes.c_int(1)), ctypes.pointer(d3d12.D3D12_RESOURCE_UAV_BARRIER()):
        with pytest.raises(raw.ArgumentTypeError):
            queue.Signal(pointer, 1)


def test_none_of_them_is_imported():
    code = (
        "import sys, pydxml.d3dx; print({'comtypes', 'win32more', 'cffi', '_cffi_backend', 'numpy'} & {*sys.modules})"
    )
    assert run_python(code) == "set()"
