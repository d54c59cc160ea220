"""What a struct points to, and a callback, outlive every other reference to them."""

import ctypes
import gc
import weakref

import pytest

from pydxml.raw import d3d12, directml, dxcore
from tests.raw.support import collect_and_scribble, join_description, references, tensor_description, upload_buffer
from tests.standins import machines, modelled


def pointer_in(record, field):
    return ctypes.c_void_p.from_buffer(record, getattr(type(record), field).offset).value


def sizes_of(tensor):
    """Follows the pointers in memory, as a DLL would."""
    buffer = directml.DML_BUFFER_TENSOR_DESC.from_address(pointer_in(tensor, "Desc"))
    assert buffer.DimensionCount == 3
    return list((ctypes.c_uint32 * 3).from_address(pointer_in(buffer, "Sizes")))


def test_directml_reads_a_description_built_from_temporaries(dml_device):
    description = join_description()
    _rubbish = collect_and_scribble()
    assert isinstance(dml_device.CreateOperator(description, directml.IDMLOperator), directml.IDMLOperator)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [3, 5, 7],
        lambda: (3, 5, 7),
        lambda: (ctypes.c_uint32 * 3)(3, 5, 7),
        lambda: ctypes.cast((ctypes.c_uint32 * 3)(3, 5, 7), ctypes.POINTER(ctypes.c_uint32)),
    ],
    ids=["list", "tuple", "array", "pointer"],
)
def test_a_pointer_field_keeps_what_it_is_assigned(make):
    buffer = directml.DML_BUFFER_TENSOR_DESC(DimensionCount=3)
    buffer.Sizes = make()
    tensor = directml.DML_TENSOR_DESC(Desc=buffer)
    del buffer
    _rubbish = collect_and_scribble()
    assert sizes_of(tensor) == [3, 5, 7]


def test_a_pointer_field_takes_an_address_or_none():
    buffer = directml.DML_BUFFER_TENSOR_DESC(Sizes=0x1000)
    assert pointer_in(buffer, "Sizes") == 0x1000
    buffer.Sizes = None
    assert pointer_in(buffer, "Sizes") is None


def by_element(tensor):
    array = (directml.DML_TENSOR_DESC * 2)()
    array[1] = tensor
    return array[1]


def by_nested_assignment(tensor):
    array = (directml.DML_TENSOR_DESC * 2)()
    array[1].Desc = directml.DML_BUFFER_TENSOR_DESC(DimensionCount=3, Sizes=sizes_of(tensor))
    return array[1]


def by_field(tensor):
    class Outer(ctypes.Structure):
        _fields_ = (("before", ctypes.c_int), ("tensor", directml.DML_TENSOR_DESC))

    return Outer(0, tensor).tensor


COPIES = {
    "array": lambda tensor: (directml.DML_TENSOR_DESC * 1)(tensor)[0],
    "element": by_element,
    "assigned inside an array": by_nested_assignment,
    "field": by_field,
    "twice": lambda tensor: by_element(by_field(tensor)),
}


@pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)
def test_a_copy_keeps_alive_what_the_original_did(duplicate):
    tensor = duplicate(tensor_description(3, 5, 7))
    _rubbish = collect_and_scribble()
    assert sizes_of(tensor) == [3, 5, 7]


def test_a_copy_is_safe_from_later_changes_to_the_original():
    template = tensor_description(3, 5, 7)
    array = (directml.DML_TENSOR_DESC * 1)(template)
    template.Desc = None
    _rubbish = collect_and_scribble()
    assert sizes_of(array[0]) == [3, 5, 7]


def test_what_was_kept_is_freed_with_the_struct():
    sizes = (ctypes.c_uint32 * 3)()
    watch = weakref.ref(sizes)
    tensor = directml.DML_TENSOR_DESC(Desc=directml.DML_BUFFER_TENSOR_DESC(Sizes=sizes))
    del sizes
    gc.collect()
    assert watch() is not None
    del tensor
    gc.collect()
    assert watch() is None


def test_an_interface_in_an_anonymous_union_lives_as_long_as_the_struct(d3d12_device):
    buffer = upload_buffer(d3d12_device, 16)
    barrier = d3d12.D3D12_RESOURCE_BARRIER(d3d12.D3D12_RESOURCE_BARRIER_TYPE_UAV)
    barrier.UAV.pResource = buffer.QueryInterface(d3d12.ID3D12Resource)
    barriers = (d3d12.D3D12_RESOURCE_BARRIER * 1)(barrier)
    del barrier
    gc.collect()
    assert references(buffer) > 1
    assert pointer_in(barriers[0].UAV, "pResource") == buffer.address
    del barriers
    gc.collect()
    assert references(buffer) == 1


def test_a_string_field_keeps_its_text():
    node = directml.DML_OPERATOR_GRAPH_NODE_DESC(Name="".join(["größe", "_1"]))
    _rubbish = collect_and_scribble()
    assert ctypes.string_at(pointer_in(node, "Name")).decode() == "größe_1"


def test_a_callback_survives_collection():
    calls = []
    stale = dxcore.DXCoreNotificationType.AdapterListStale
    with modelled(machines.HOT_PLUG_BEFORE) as live:
        factory = dxcore.DXCoreCreateAdapterFactory(dxcore.IDXCoreAdapterFactory)
        found = factory.CreateAdapterList([dxcore.DXCORE_ADAPTER_ATTRIBUTE_D3D12_GRAPHICS], dxcore.IDXCoreAdapterList)
        cookie = factory.RegisterEventNotification(
            found, stale, lambda kind, _, context: calls.append((kind, context)), 42
        )
        _rubbish = collect_and_scribble()
        live.plug(machines.HOT_PLUG_AFTER)
        factory.UnregisterEventNotification(cookie)
    assert calls == [(stale, 42)]
