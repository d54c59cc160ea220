"""The generator on a user's own COM header."""

import importlib.util
import subprocess
import sys

import pytest

from pydxml import raw
from tests.host.test_bindgen import bindgen, changes, edit
from tools.packages import headers, zig

LIMITS = "#define COUNTER_LIMIT (COUNTER_BASE * 10)\n"
HEADER = """\
#pragma once
#include <unknwn.h>
#include <limits/counter_limits.h>

#define COUNTER_MAX COUNTER_LIMIT
enum COUNTER_MODE { COUNTER_MODE_UP = 1, COUNTER_MODE_DOWN = -1 };
struct COUNTER_STATE { BYTE Tag; UINT64 Total; UINT Low : 4; UINT High : 28; };
typedef void(STDMETHODCALLTYPE* COUNTER_CALLBACK)(UINT64 total);

MIDL_INTERFACE("12345678-9abc-def0-1122-334455667788")
ICounter : public IUnknown {
    virtual HRESULT STDMETHODCALLTYPE Add(UINT count, _In_reads_(count) const UINT* values) = 0;
    virtual HRESULT STDMETHODCALLTYPE Total(_Out_ UINT64* total) = 0;
#ifdef WITH_TELL
    virtual void STDMETHODCALLTYPE Tell(COUNTER_CALLBACK callback) = 0;
#endif
};

STDAPI CreateCounter(REFIID riid, _COM_Outptr_ void** counter);
"""
SOURCE = """
#include <wsl/winadapter.h>
#include "counter.h"

static struct Counter final : ICounter {
    UINT64 sum;
    HRESULT QueryInterface(REFIID, void**) override { return E_NOINTERFACE; }
    ULONG AddRef() override { return 1; }
    ULONG Release() override { return 1; }
    HRESULT Add(UINT count, const UINT* values) override {
        if (count > COUNTER_MAX) return E_INVALIDARG;
        while (count--) sum += values[count];
        return S_OK;
    }
    HRESULT Total(UINT64* total) override { *total = sum; return S_OK; }
    void Tell(COUNTER_CALLBACK callback) override { callback(sum); }
} counter;

STDAPI CreateCounter(REFIID riid, void** out) { *out = &counter; return riid.Data1 == 0x12345678 ? S_OK : E_FAIL; }
"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my größe"
    (folder / "include" / "limits").mkdir(parents=True)
    (folder / "include" / "limits" / "counter_limits.h").write_text(LIMITS)
    (folder / "counter.h").write_text(HEADER)
    return folder


def flags(folder):
    return ["-I", folder / "include", "-D", "COUNTER_BASE=3", "-DWITH_TELL"]


def generate(folder, *arguments, status=0):
    return bindgen(
        folder / "counter.h", *flags(folder), "--library", "counter.dll", "-o", folder, *arguments, status=status
    )


def load(folder):
    specification = importlib.util.spec_from_file_location("counter", folder / "counter.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_include_folders_and_macros_are_followed(folder):
    generate(folder)
    counter = load(folder)
    assert (counter.COUNTER_MAX, counter.COUNTER_MODE_DOWN, counter.ICounter.Tell.slot) == (30, -1, 5)
    assert str(counter.ICounter.IID) == "12345678-9abc-def0-1122-334455667788"
    assert bytes(counter.COUNTER_STATE(1, 2, 3, 4)).hex(" ", 8) == "0100000000000000 0200000000000000 4300000000000000"
    generate(folder, "--check")


@pytest.mark.skipif(sys.platform != "linux", reason="the library is built with the WSL stubs")
def test_the_module_drives_the_users_library(folder):
    generate(folder)
    (folder / "source.cpp").write_text(SOURCE)
    include = headers.directx().path
    options = [
        "-shared",
        "-fPIC",
        "-O1",
        "-w",
        "-fno-rtti",
        "-fno-exceptions",
        f"-I{include}",
        f"-I{include}/wsl/stubs",
    ]
    subprocess.run(
        [zig(), "cc", *options, *flags(folder), folder / "source.cpp", "-o", folder / "built.so"], check=True
    )

    module = load(folder)
    module.library.load(folder / "built.so")
    counter, told = module.CreateCounter(module.ICounter), []
    counter.Add([2**32 - 1, 2, 3])
    counter.Tell(told.append)
    assert [counter.Total()] == told == [2**32 + 4]
    with pytest.raises(raw.HResultError, match=r"ICounter\.Add failed with E_INVALIDARG"):
        counter.Add(range(31))


def test_a_header_saved_by_a_windows_editor_gives_the_same_api(folder):
    generate(folder)
    (folder / "counter.h").write_bytes(b"\xef\xbb\xbf" + f"// Größe\n{HEADER}".replace("\n", "\r\n").encode())
    assert changes(generate(folder)) == {}
    (folder / "counter.h").write_bytes(f"// Größe\n{HEADER}".encode("cp1252"))
    assert changes(generate(folder)) == {}


def test_the_report_names_what_was_added_removed_and_moved(folder):
    generate(folder)
    header = folder / "counter.h"
    edit(header, ", COUNTER_MODE_DOWN = -1", "")
    edit(header, "UINT64 Total;", "UINT64 First; UINT64 Total;")
    edit(header, "#ifdef WITH_TELL", "virtual void STDMETHODCALLTYPE Reset() = 0;\n#ifdef WITH_TELL")
    generate(folder, "--check", status=1)
    report = changes(generate(folder))
    assert report["counter.COUNTER_MODE_DOWN"] == "removed"
    assert report["counter.ICounter.Reset"] == report["counter.COUNTER_STATE.First"] == "added"
    assert report["counter.ICounter.Tell"] == report["counter.COUNTER_STATE.Total"] == "moved"
    assert "counter.ICounter.Add" not in report


def test_all_of_clangs_errors_come_in_one_run_with_file_and_line(folder):
    lines = ["struct BROKEN { int Member[; };", "struct HOLDER { MYSTERY Member; };", "#include <absent.h>"]
    (folder / "counter.h").write_text(HEADER + "\n".join(lines))
    errors = generate(folder, status=1).stderr
    assert all(f"counter.h:{len(HEADER.splitlines()) + number}:" in errors for number in (1, 2, 3))
    assert "'absent.h' file not found; give its folder with -I" in errors
    assert not (folder / "counter.py").exists()


# The name that becomes a stub, and its declaration.
UNTRANSLATABLE = {
    "WIDE": "struct WIDE { long double Member; };",
    "POINTS": "struct POINTS { UINT64 COUNTER_STATE::*Member; };",
    "ALIGNED": "struct alignas(64) ALIGNED { int Member; };",
    "PRINTER": "typedef void (*PRINTER)(const char* format, ...);",
    "BOXED": "template <class T> struct BOX { T Item; }; struct BOXED { BOX<int> Box; };",
    "IBoth": "struct IOther { virtual void Go() = 0; }; struct IBoth : ICounter, IOther {};",
    "IDestroyed": "struct IDestroyed { virtual ~IDestroyed(); virtual void Go() = 0; };",
    "IData": "struct IData : IUnknown { virtual void Go() = 0; int Member; };",
    "Mangled": "HRESULT Mangled(int value);",
    "Shared": "extern int Shared;",
    "HOLDS_WIDE": "struct HOLDS_WIDE { WIDE Inside[2]; };",
    "TakeWide": "STDAPI TakeWide(HOLDS_WIDE value);",
    "IMoreData": "struct IMoreData : IData { virtual void Stop() = 0; };",
}


@pytest.fixture
def lines(folder):
    (folder / "counter.h").write_text(HEADER + "\n".join(UNTRANSLATABLE.values()))
    return {name: len(HEADER.splitlines()) + number for number, name in enumerate(UNTRANSLATABLE, 1)}


def test_what_cannot_be_translated_stops_a_strict_run_with_every_file_and_line(folder, lines):
    errors = generate(folder, "--strict", status=1).stderr
    assert [name for name, line in lines.items() if f"counter.h:{line}: cannot translate {name}: " not in errors] == []
    assert not (folder / "counter.py").exists()


def test_otherwise_it_is_listed_and_is_a_stub_that_says_why(folder, lines):
    listed = generate(folder).stdout
    counter = load(folder)
    for name, line in lines.items():
        assert f"counter.h:{line}: {name}: " in listed
        with pytest.raises(raw.UnsupportedError, match=rf"{name} is not bound: .+ \(counter.h:{line}\)"):
            getattr(counter, name)()
    assert counter.ICounter.Tell.slot == 5


def test_a_header_that_does_not_exist_is_named(tmp_path):
    assert "absent.h" in bindgen(tmp_path / "absent.h", "-o", tmp_path, status=1).stderr
