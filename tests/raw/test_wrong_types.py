"""Every kind of parameter and field is given every kind of value. It is taken or refused, and nothing crashes."""

import ctypes
import random
from contextlib import suppress

import numpy as np
import pytest

from pydxml import raw
from pydxml.raw._declare import export, field
from tests.raw.declaring import implementing, interface, standin, stub

GUID, IUnknown, RECT, LARGE_INTEGER = raw.GUID, raw.IUnknown, raw.RECT, raw.LARGE_INTEGER
IThing = interface("IThing")
CALLBACK = raw.Callback("void", "int n")


class Handle(raw.Opaque):
    pass


TYPES = [
    *("UINT", "INT64", "float", "double", "bool", "char", "WCHAR", "HANDLE", "BSTR", "CALLBACK"),
    *("RECT", "LARGE_INTEGER", "GUID", "const RECT*", "RECT*", "UINT*", "void*", "void**", "BSTR*"),
    *("const char*", "const WCHAR*", "const WCHAR* const*", "IThing*", "IThing**", "Handle*"),
]
ARRAYS = ["const UINT*", "const RECT*", "const char*", "IThing* const*", "const char* const*", "BSTR*", "Handle**"]
KINDS = [
    *([f"{name} x"] for name in [*TYPES, "const GUID&"]),
    *(["UINT n", f"[size_is(n)] {name} x"] for name in ARRAYS),
    *([f"[in, out] {name}* x"] for name in ["UINT", "float", "RECT", "BSTR"]),
    ["[size_is(4)] const float* x"],
    ["UINT n", "[size_is(n)] const UINT* x", "[size_is(n)] const RECT* y"],
    ["UINT n", "[in, out, size_is(n)] BSTR* x"],
    ["UINT n", "[out, size_is(n)] UINT* x"],
    ["UINT n", "[out, size_is(n)] BSTR* x"],
    ["[in, out] UINT* n", "[out, size_is(*n)] IThing** x"],
    ["UINT n", "[bytes(n)] void* x"],
    ["[in, out] UINT* n", "[bytes(*n)] const void* x"],
    ["const GUID& riid", "[out, iid_is(riid)] void** x"],
]


@pytest.fixture(scope="module")
def values():
    closed, released = implementing(IThing), memoryview(bytearray(4))
    closed.close()
    released.release()
    single = [
        *(None, True, 0, 3, -1, 2**70, 10**400, 1.5, float("nan"), 1j, "", "a", "a\0b", "\ud800", b"", b"ab", ...),
        *(object(), print, int, RECT, IThing, {}, {1}, range(3), iter([1]), bytearray(3), memoryview(b"ab"), released),
        *(RECT(), raw.POINT(), LARGE_INTEGER(), GUID(), ctypes.byref(RECT()), ctypes.pointer(RECT()), (RECT * 2)()),
        *(ctypes.c_uint32(2), ctypes.c_double(), ctypes.c_void_p(), ctypes.c_char_p(b"a"), ctypes.py_object(1)),
        *(np.int64(2), np.float32(1), np.array(1), np.zeros(4, "u4"), np.zeros((2, 4))[:, ::2], np.zeros(0)),
        *(implementing(IThing), implementing(IUnknown), closed, Handle(8), CALLBACK(print), [], ()),
    ]
    return [*single, *([each] for each in single), *((each, each, None, 1) for each in single)]


@pytest.mark.parametrize("parameters", KINDS, ids=", ".join)
def test_a_call_takes_a_value_or_raises_one_of_our_errors(values, parameters):
    call = export(standin(), "cdecl HRESULT", *parameters)(stub("Ignore", globals()))
    count, chooser = len(call._declaration.signature.arguments), random.Random(" ".join(parameters))
    cases = (
        [[value] for value in values] if count == 1 else [chooser.choices(values[:55], k=count) for _ in range(3000)]
    )
    taken = 0
    for arguments in cases:
        with suppress(raw.Error):
            call(*arguments)
            taken += 1
    assert taken > 0
    assert taken < len(cases) or parameters == ["bool x"]  # anything is true or false

    for _ in range(200):
        with suppress(ctypes.ArgumentError):
            assert call.abi(*chooser.choices(values, k=len(parameters))) == 0
    for value in values:
        raw.forget_callback(value)


@pytest.mark.parametrize("name", [*TYPES, "UINT:3", "UINT[2]", "char[4]", "WCHAR[4]", "RECT[2]", "BSTR[2]", "void*[2]"])
def test_a_field_takes_a_value_or_raises(values, name):
    class Record(raw.Struct):
        x = field(name)

    taken = 0
    for value in values:
        with suppress(TypeError, ValueError, OverflowError, RuntimeError):  # ctypes' own fields raise the built-in ones
            Record(value)
            taken += 1
    assert 0 < taken < len(values) or name == "bool"


@pytest.mark.parametrize("name", ["UINT", "float", "RECT", "BSTR", "const char*", "char*", "void*", "Handle*"])
def test_an_implementation_may_return_anything(values, name):
    gives = interface("IGives", One=("HRESULT", f"[out] {name}* x"), Two=("HRESULT", f"[out, size_is(2)] {name}* x"))
    taken = 0
    for value in values:
        # An int is an address to a pointer, which nothing can check.
        if "char" not in name or not any(map(is_address, value if isinstance(value, list | tuple) else [value])):
            source = implementing(gives, One=lambda value=value: value, Two=lambda value=value: value)
            for call in source.One, source.Two if "char" not in name else source.One:
                with suppress(raw.Error):
                    call()
                    taken += 1
    assert 0 < taken < 2 * len(values)


def is_address(value):
    return isinstance(value, int | np.integer)
