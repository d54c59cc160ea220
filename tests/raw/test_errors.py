"""Failed HRESULTs, and arguments that must be refused before they reach a DLL."""

import pickle

import pytest

import pydxml
from pydxml import raw
from pydxml.raw import d3d12, directml, dxgi
from tests.raw.support import join_description


def test_a_failed_method_raises_with_the_name_and_the_call(factory):
    with pytest.raises(raw.HResultError) as caught:
        factory.EnumAdapters1(1000)
    error = caught.value
    assert (error.hresult, error.name) == (0x887A0002, "DXGI_ERROR_NOT_FOUND")
    assert error.call == "IDXGIFactory1.EnumAdapters1"
    assert str(error) == "IDXGIFactory1.EnumAdapters1 failed with DXGI_ERROR_NOT_FOUND (0x887A0002)"


def test_a_failed_export_raises():
    with pytest.raises(raw.HResultError, match="CreateDXGIFactory1 failed with E_NOINTERFACE"):
        dxgi.CreateDXGIFactory1(d3d12.ID3D12Fence)


def test_directml_refusing_an_operator_raises(dml_device):
    with pytest.raises(raw.HResultError, match="CreateOperator failed with E_INVALIDARG"):
        dml_device.CreateOperator(join_description(output_width=6), directml.IDMLOperator)


@pytest.mark.parametrize(
    ("code", "name", "kind"),
    [
        (0x80004005, "E_FAIL", raw.HResultError),
        (0x80070057, "E_INVALIDARG", raw.HResultError),
        (0x8007000E, "E_OUTOFMEMORY", raw.OutOfMemoryError),
        (0x887A0004, "DXGI_ERROR_UNSUPPORTED", raw.HResultError),
        (0x887A0005, "DXGI_ERROR_DEVICE_REMOVED", raw.DeviceRemovedError),
        (0x887A0006, "DXGI_ERROR_DEVICE_HUNG", raw.DeviceRemovedError),
        (0x887A002D, "DXGI_ERROR_SDK_COMPONENT_MISSING", raw.HResultError),
        (0x887E0002, "D3D12_ERROR_DRIVER_VERSION_MISMATCH", raw.HResultError),
        (0xA0001234, "0xA0001234", raw.HResultError),
    ],
)
@pytest.mark.parametrize("signed", [False, True])
def test_check_picks_the_name_and_the_class(code, name, kind, signed):
    with pytest.raises(pydxml.Error) as caught:
        raw.check(code - signed * 2**32, "Call")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (type(error), error.hresult, error.name, error.call) == (kind, code, name, "Call")


def test_errors_are_also_the_built_in_ones():
    assert issubclass(raw.OutOfMemoryError, MemoryError)
    assert issubclass(raw.ArgumentError, ValueError)
    assert issubclass(raw.ClosedError, ValueError)
    assert issubclass(raw.ArgumentTypeError, TypeError)
    assert issubclass(raw.LibraryError, OSError)


MISTAKES = {
    "text for a number": lambda device, fence: fence.Signal("1"),
    "a float for an integer": lambda device, fence: fence.Signal(1.5),
    "the wrong struct": lambda device, fence: device.CreateCommandQueue(d3d12.D3D12_RANGE(), d3d12.ID3D12CommandQueue),
    "the wrong struct in an array": lambda device, fence: device.GetResourceAllocationInfo(0, [d3d12.D3D12_RANGE()]),
    "the wrong interface": lambda device, fence: directml.DMLCreateDevice(fence, 0, directml.IDMLDevice),
    "the wrong interface in an array": lambda device, fence: device.MakeResident([device]),
    "an object for a class": lambda device, fence: device.CreateFence(0, 0, fence),
    "a struct for a class": lambda device, fence: device.QueryInterface(d3d12.D3D12_RANGE),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_an_argument_of_the_wrong_type_is_refused(d3d12_device, fence, mistake):
    with pytest.raises(raw.ArgumentTypeError):
        mistake(d3d12_device, fence)
    assert fence.GetCompletedValue() == 7


def test_a_misspelt_field_is_refused():
    with pytest.raises((TypeError, AttributeError), match="Widht"):
        d3d12.D3D12_RESOURCE_DESC(Widht=4)
    with pytest.raises(AttributeError, match="Widht"):
        d3d12.D3D12_RESOURCE_DESC().Widht = 4


def test_memory_shorter_than_its_stated_size_is_refused(fence):
    with pytest.raises(raw.ArgumentError, match="2 bytes"):
        fence.SetPrivateData(fence.IID, 100, b"ab")


def test_a_string_that_c_would_cut_short_is_refused(fence):
    with pytest.raises(raw.ArgumentError, match="NUL"):
        fence.SetName("a\0b")
