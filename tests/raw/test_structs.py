"""Counts that follow their lists, bit-fields, and what `repr` and `help` show."""

import ctypes
import pydoc

import numpy as np
import pytest

from pydxml import raw
from pydxml.d3dx import blob_bytes
from pydxml.raw import d3d12, directml, dxcore
from pydxml.raw._declare import field

UAV = d3d12.D3D12_ROOT_PARAMETER(d3d12.D3D12_ROOT_PARAMETER_TYPE_UAV)


class Options(raw.Struct):
    a = field("bool:1")
    b = field("bool:1")
    c = field("char:3")
    count = field("uint8_t")
    items = field("const int*", size_is="count")


def test_a_count_is_filled_in_unless_it_is_given():
    made = d3d12.D3D12_ROOT_SIGNATURE_DESC
    assert made(pParameters=[UAV, UAV]).NumParameters == 2
    assert [made(count, [UAV, UAV]).NumParameters for count in (0, 1)] == [0, 1]
    assert made(pParameters=[UAV, UAV], NumParameters=0).NumParameters == 0
    assert made(pParameters=(type(UAV) * 3)()).NumParameters == 3
    assert [made(pParameters=each).NumParameters for each in (UAV, ctypes.pointer(UAV))] == [1, 0]
    assert d3d12.D3D12_BARRIER_GROUP(pBufferBarriers=[d3d12.D3D12_BUFFER_BARRIER()] * 4).NumBarriers == 4
    assert d3d12.D3D12_SHADER_BYTECODE(np.zeros(3, "u4")).BytecodeLength == 12
    assert d3d12.D3D12_SHADER_BYTECODE(b"DXBC").BytecodeLength == 4


def test_a_count_follows_assignments_until_it_is_set():
    options, counts = Options(), []
    for items in [1, 2], [1, 2, 3], [], range(4):
        options.items = items
        counts.append(options.count)
    options.count = 1
    options.items = [7, 8, 9]
    assert [*counts, options.count, options.items[2]] == [2, 3, 0, 4, 1, 9]


def test_a_count_that_cannot_be_right_is_refused():
    with pytest.raises(raw.ArgumentError, match="Strides is 3 long, but another field makes DimensionCount 2"):
        directml.DML_BUFFER_TENSOR_DESC(Sizes=[2, 3], Strides=[1, 1, 1])
    with pytest.raises(raw.ArgumentError, match="more than count can hold"):
        Options(items=range(256))
    with pytest.raises(TypeError, match="given twice"):
        Options(True, a=False)
    with pytest.raises(TypeError, match="has 5 fields, not 6"):
        Options(*[0] * 6)


def test_the_dll_gets_the_count():
    description = d3d12.D3D12_ROOT_SIGNATURE_DESC(pParameters=[UAV])
    data = blob_bytes(d3d12.D3D12SerializeRootSignature(description, d3d12.D3D_ROOT_SIGNATURE_VERSION_1)[0])
    reader = d3d12.D3D12CreateRootSignatureDeserializer(data, len(data), d3d12.ID3D12RootSignatureDeserializer)
    assert reader.GetRootSignatureDesc().NumParameters == 1


def test_bit_fields_of_bool_and_char():
    read = Options.from_buffer_copy(b"\x1e".ljust(ctypes.sizeof(Options), b"\0"))
    assert (read.a, read.b, read.c) == (False, True, -1)
    assert bytes(Options(False, 2, 9))[0] == 0b00110


def test_a_field_never_lets_native_code_write_to_bytes():
    text = bytes(4)
    query = d3d12.D3D12_FEATURE_DATA_QUERY_META_COMMAND(pQueryOutputData=text)
    ctypes.memset(query.pQueryOutputData, 1, query.QueryOutputDataSizeInBytes)
    assert (ctypes.string_at(query.pQueryOutputData, 4), text) == (b"\1" * 4, bytes(4))


def test_repr_shows_enums_by_name():
    flags = d3d12.D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET | d3d12.D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS
    shown = repr(d3d12.D3D12_RESOURCE_DESC(Dimension=9, Format=d3d12.DXGI_FORMAT_R32_FLOAT, Flags=flags))
    assert shown.startswith("D3D12_RESOURCE_DESC(Dimension=9, ")
    assert "Format=DXGI_FORMAT_R32_FLOAT, " in shown
    assert shown.endswith("=D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET | D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS)")
    assert "RTVFormats=[DXGI_FORMAT_UNKNOWN, " in repr(d3d12.D3D12_GRAPHICS_PIPELINE_STATE_DESC())
    assert repr(dxcore.DXCoreAdapterMemoryBudgetNodeSegmentGroup()).endswith("=DXCoreSegmentGroup.Local)")
    assert repr(raw.Struct()) == "Struct()"


def test_help_shows_the_c_fields():
    text = pydoc.render_doc(d3d12.D3D12_RAYTRACING_INSTANCE_DESC, renderer=pydoc.plaintext)
    assert all(line in text for line in ("FLOAT Transform[3][4];", "UINT InstanceID:24;"))
    assert "const UINT* Sizes;" in directml.DML_BUFFER_TENSOR_DESC.__doc__
