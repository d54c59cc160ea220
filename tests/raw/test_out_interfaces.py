"""Interfaces that a call hands out or replaces, and classes that have no IID or share one."""

import ctypes
import gc

import pytest

from pydxml import raw
from pydxml.raw import d3d12
from tests.raw.declaring import implementing, implementing_exactly, interface, write_pointer
from tests.raw.support import references

IUnknown, GUID = raw.IUnknown, raw.GUID
IStream = interface("IStream", Size=("UINT",))
INameless = interface("INameless", IStream, iid=None)
ISource = interface(
    "ISource",
    One=("HRESULT", "[out] IUnknown** out"),
    Asked=("HRESULT", "const GUID& riid", "[out, iid_is(riid)] void** out"),
    Many=("HRESULT", "UINT room", "[out, size_is(room)] IUnknown** out"),
    Swap=("HRESULT", "[in, out] IUnknown** both"),
    Measure=("UINT", "IStream* stream"),
    MeasureNameless=("UINT", "INameless* stream"),
    Named=("HRESULT", "const GUID& iid"),
)


@pytest.mark.parametrize(("name", "arguments"), [("One", []), ("Asked", [IUnknown]), ("Many", [3])])
def test_what_a_failing_callee_handed_out_is_released(fence, name, arguments):
    def fail(*values):
        fence.abi.AddRef()
        write_pointer(values[-1], fence.address)
        return raw.E_FAIL

    with pytest.raises(raw.HResultError, match="E_FAIL") as caught:
        getattr(implementing_exactly(ISource, **{name: fail}), name)(*arguments)
    assert (references(fence), caught.value.detail) == (1, "")


def test_an_error_blob_is_the_errors_text():
    table = d3d12.D3D12_ROOT_PARAMETER(ParameterType=99)
    with pytest.raises(raw.HResultError) as caught:
        d3d12.D3D12SerializeRootSignature(d3d12.D3D12_ROOT_SIGNATURE_DESC(1, table), d3d12.D3D_ROOT_SIGNATURE_VERSION_1)
    assert caught.value.detail
    assert str(caught.value).endswith(caught.value.detail)


def test_an_interface_that_goes_in_and_out_may_be_replaced(fence, factory):
    before = references(factory)
    source = implementing(ISource, Swap=lambda old: factory if old == fence else old)
    assert source.Swap(fence) == factory
    assert source.Swap(factory) == factory
    assert source.Swap(None) is None
    with pytest.raises(raw.HResultError, match="E_NOTIMPL"):
        implementing(ISource).Swap(fence)
    gc.collect()
    assert (references(fence), references(factory)) == (1, before)


def test_another_modules_class_of_the_same_interface_is_taken():
    theirs = interface("IStream", iid=GUID(str(IStream.IID)), Size=("UINT",))
    source = implementing(ISource, Measure=lambda stream: stream.Size())
    stream = implementing(interface("IDerived", theirs), Size=lambda: 12)
    assert source.Measure(stream) == 12
    assert references(stream) == 1
    stream.close()
    with pytest.raises(raw.ClosedError, match="stream is a closed IDerived"):
        source.Measure(stream)
    with pytest.raises(raw.ArgumentTypeError, match=r"stream takes IStream, not tests\.raw\.declaring\.IStream"):
        source.Measure(implementing(interface("IStream")))


def test_two_interfaces_without_an_iid_are_not_the_same():
    source = implementing(ISource, MeasureNameless=lambda stream: stream.Size())
    assert source.MeasureNameless(implementing(INameless, Size=lambda: 3)) == 3
    with pytest.raises(raw.ArgumentTypeError, match="takes INameless"):
        source.MeasureNameless(implementing(interface("IOther", IStream, iid=None)))


def test_an_interface_without_an_iid_cannot_be_asked_for():
    source = implementing(ISource)
    for ask in source.QueryInterface, source.Named:
        with pytest.raises(raw.ArgumentError, match="INameless, for which the headers give no IID"):
            ask(INameless)
    with pytest.raises(ctypes.ArgumentError):
        source.abi.Named(INameless)
