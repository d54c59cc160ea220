"""Unions, bit-fields and arrays in records that are passed and returned by value, against compiled code."""

import ctypes
from ctypes import c_double, c_float, c_uint32, c_uint64

import pytest

from pydxml import raw
from pydxml.raw import _by_value, d3d12
from pydxml.raw._declare import entry, field
from tests.raw.declaring import function, implementing, interface, standin, stub


class Number(raw.Union):
    i = field("int32_t")
    f = field("float")


class Wide(raw.Union):
    i = field("int64_t")
    d = field("double")


class Floats(raw.Union):
    pair = field("float[2]")
    one = field("float")


class Mixed(raw.Union):
    pair = field("float[2]")
    d = field("double")


class Bits(raw.Struct):
    a = field("uint32_t:3")
    b = field("uint32_t:13")
    c = field("uint32_t:16")
    f = field("float")


class Three(raw.Struct):
    bytes = field("uint8_t[3]")


class Point(raw.Struct):
    x = field("float")
    y = field("float")


class Tagged(raw.Struct):
    d = field("double")
    i = field("int64_t", "union")
    p = field("void*", "union")


class Quad(raw.Struct):
    values = field("double[4]")


class Variant(raw.Struct):
    vt = field("uint16_t")
    reserved = field("uint16_t[3]")
    d = field("double", "union")
    pair = field("int64_t[2]", "union")


RECORDS = [Number, Wide, Floats, Mixed, Bits, Three, Point, Tagged, Quad, Variant]
SIGNATURES = {f"Bump{r.__name__}": (r.__name__, "int before", f"{r.__name__} value", "double after") for r in RECORDS}
IBumper = interface("IBumper", raw.Interface, **SIGNATURES)
ENTRIES = {name: entry(slot, *text)(stub(name, globals())) for slot, (name, text) in enumerate(SIGNATURES.items())}
BumpTable = type("BumpTable", (raw.Table,), ENTRIES)


@pytest.fixture(scope="module")
def library():
    return standin()


@pytest.fixture(params=RECORDS)
def value(request):
    return request.param.from_buffer_copy(bytes(range(10, 60)))


def bump(before, value, after):
    return type(value).from_buffer_copy(bytes(byte + before + int(after) for byte in bytes(value)))


def assert_bumped(result, value):
    assert type(result) is type(value)
    assert bytes(value) == bytes(range(10, 10 + ctypes.sizeof(value)))  # the callee changed its own copy
    assert bytes(result) == bytes(range(13, 13 + ctypes.sizeof(value)))


def ways_to_call(library, name):
    bumper, table = function(library, "GetBumper", "IBumper*")(), function(library, "GetTable", "BumpTable*")()
    export = function(library, name, *SIGNATURES[name])
    return [export, export.abi, *(getattr(each, name) for each in (bumper, bumper.abi, table, table.abi))]


def test_exports_methods_and_entries_take_and_return_it(library, value):
    for call in ways_to_call(library, f"Bump{type(value).__name__}"):
        assert_bumped(call(1, value, 2.0), value)


def test_a_callback_takes_and_returns_it(library, value, monkeypatch):
    name = type(value).__name__
    callback = raw.Callback(*SIGNATURES[f"Bump{name}"])
    monkeypatch.setitem(globals(), "BUMP", callback)
    assert_bumped(function(library, f"Relay{name}", name, "BUMP callback", f"{name} value")(bump, value), value)
    assert_bumped(callback(library._export(f"Bump{name}"))(1, value, 2.0), value)


def test_an_implemented_method_takes_and_returns_it(library, value):
    name = type(value).__name__
    call = function(library, f"Call{name}", name, "IBumper* object", "int slot", f"{name} value")
    assert_bumped(call(implementing(IBumper, **{f"Bump{name}": bump}), RECORDS.index(type(value)), value), value)


def test_a_subclass_goes_as_its_base(library):
    class Longer(Point):
        z = field("double")

    assert bytes(function(library, "BumpPoint", *SIGNATURES["BumpPoint"])(1, Longer(), 2.0)) == b"\3" * 8


def test_another_value_is_refused(library, value):
    checked, exact, *others = ways_to_call(library, f"Bump{type(value).__name__}")
    for wrong in raw.RECT(), ctypes.byref(value), ctypes.pointer(value), None, 1, bytes(value):
        for call in checked, *others[::2]:
            with pytest.raises(raw.ArgumentTypeError, match=f"value takes {type(value).__name__}, not"):
                call(1, wrong, 2.0)
        for call in exact, *others[1::2]:
            with pytest.raises(ctypes.ArgumentError, match=f"expected {type(value).__name__}"):
                call(1, wrong, 2.0)


def test_a_gpu_handle_is_no_cpu_handle(d3d12_device):
    cpu, gpu = d3d12.D3D12_CPU_DESCRIPTOR_HANDLE(), d3d12.D3D12_GPU_DESCRIPTOR_HANDLE()
    with pytest.raises(raw.ArgumentTypeError, match="CPU_DESCRIPTOR_HANDLE, not D3D12_GPU_DESCRIPTOR_HANDLE"):
        d3d12_device.CopyDescriptorsSimple(0, gpu, cpu, 0)


@pytest.fixture
def arm64(monkeypatch):
    monkeypatch.setattr(_by_value, "ON_ARM64", True)
    monkeypatch.setattr(_by_value, "WINDOWS", True)


def members(stand_in):
    return [kind for _, kind in stand_in._fields_]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (Number, [c_uint32]),
        (Floats, [c_float] * 2),
        (Mixed, [c_uint64]),
        (Bits, [c_uint32] * 2),
        (Tagged, [c_uint64] * 2),
        (Quad, [c_double] * 4),
    ],
)
def test_on_arm64_only_floats_of_one_type_go_as_floats(arm64, record, expected):
    assert members(_by_value.parameter_type.__wrapped__(record)) == expected


def test_on_arm64_two_floats_are_kept_out_of_the_integer_register_that_ctypes_would_use(arm64):
    assert members(_by_value.result_type.__wrapped__(Point)) == [c_float] * 3
    reception = _by_value.Reception(None, [Point, c_uint32], is_method=False)
    assert reception.types == [c_float, c_float, c_uint32]
    point, number = reception.parameters([1.5, 2.5, 7])
    assert (point.x, point.y, number) == (1.5, 2.5, 7)


def test_on_arm64_a_callback_cannot_return_through_x8(arm64):
    with pytest.raises(raw.UnsupportedError, match="cannot return Variant"):
        _by_value.Reception(Variant, [], is_method=False)
