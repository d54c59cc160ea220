"""The generator's JSON: its sizes against a compiler's, its stubs, and cffi declarations made from it."""

import json
import os
import platform
import re
import shlex
import subprocess
import sys

import pytest

from pydxml import bindgen, raw
from pydxml.bindgen._core_types import core_types
from pydxml.bindgen._reading import Request, read
from pydxml.bindgen._sizes import TARGETS as SIZED
from pydxml.bindgen._sizes import Sizes
from tests.host.abi.compiler import Compiler
from tests.host.abi.modules import modules_for
from tests.host.abi.proof import Proof
from tests.host.abi.targets import LINUX_X64, TARGETS
from tests.host.test_bindgen import ROOT
from tools.bindgen.__main__ import LIBCLANG
from tools.packages import pypi_package, use_python_packages
from tools.packages.pypi import python_packages
from tools.testbed.windows_python import VERSION

CFFI, PYCPARSER = "cffi==2.1.1", "pycparser==3.12"
PAGE = (ROOT / "docs" / "json.md").read_text("utf-8")

AWKWARD = """
#include <stdint.h>
enum SHADE : uint8_t { DARK, LIGHT };
enum PLACE : uint64_t { HERE, THERE };
struct MIXED { SHADE shade : 3; PLACE from : 1; PLACE to : 7; uint16_t tail : 9; uint16_t more : 9; char last; };
struct GAPS { char first; uint32_t low : 5; uint32_t high : 30; uint8_t small : 2; int32_t sign : 4; void* pointer; };
struct NESTED {
    char tag;
    union { struct { uint16_t x; void* y; }; double z; struct { uint32_t a : 4; uint32_t b : 12; }; };
    union { char p[3]; wchar_t q; };
    long count;
    MIXED several[2][3];
};
#pragma pack(push, 2)
struct PACKED { char first; double value; union { size_t size; char bytes[5]; }; void (*notify)(int); char last; };
#pragma pack(pop)
struct HOLDER { char first; PACKED packed; struct { char inner; int64_t wide; } part; };
struct PARENT { int32_t one; int32_t two; };
struct CHILD : PARENT { char three; size_t four; };
union EITHER { char text[9]; uint32_t bits : 3; uint64_t whole; };
struct OPEN { uint16_t length; uint64_t items[0]; };
"""
STUBS = """
#include <unknwn.h>
struct alignas(32) WIDE { float lanes[8]; };
#ifdef _WIN64
struct VARIES { UINT64 value; };
#else
struct VARIES { UINT value; };
#endif
struct IOdd : IUnknown {
    STDMETHOD(Set)(int value) = 0;
    STDMETHOD(Take)(WIDE value) = 0;
    STDMETHOD(Set)(WIDE* value, VARIES* other, BSTR name, RECT area) = 0;
};
int Print(const char* format, ...);
#define Say Print
STDAPI Make(IOdd** made);
EXTERN_C int Log(const char* format, ...);
EXTERN_C const char* const Names[];
"""
CFFI_SIZES = """
import json, sys, cffi, cffi_declarations
api, target, compared = json.load(open(sys.argv[1])), sys.argv[2], 0
ffi = cffi.FFI()
cffi_declarations.declare(ffi, api)
modules = [module["declarations"] for module in api["modules"].values() if target in module["targets"]]
for item in sum(modules, api["core"]):
    name = item["name"]
    if target in item.get("layout", ()):
        assert {"size": ffi.sizeof(name), "alignment": ffi.alignof(name)} == item["layout"][target], name
        compared += 1
    for field in item.get("fields", ()):
        found = dict(ffi.typeof(name).fields)[field["name"]]
        bit = field["bit_offsets"][target] if "bit_offsets" in field else 8 * field["offsets"][target]
        assert 8 * found.offset + max(found.bitshift, 0) == bit, (name, field["name"])
    for method in item.get("methods", ()):
        table = f"struct {name}Vtbl" if item["kind"] == "interface" else name
        assert ffi.offsetof(table, method["name"]) == 8 * method["slot"], (name, method["name"])
print(compared)
"""


def described(folder, header=None, **flags):
    if header:
        use_python_packages(LIBCLANG)
        (folder / "mine.h").write_text(header)
    bindgen.generate([folder / "mine.h"] if header else [], json=folder / "api.json", **flags)
    return json.loads((folder / "api.json").read_bytes())


def by_name(api):
    modules = [api["core"], *(module["declarations"] for module in api["modules"].values())]
    return {item["name"]: item for items in modules for item in items}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return described(tmp_path_factory.mktemp("whole"))


def compare_with_clang(compiler, items, extra=""):
    """Has clang assert every size and offset, and compares the first bit of each bit-field. Returns how many."""
    target, claims, bits = compiler.target.name, [], []
    spellings = {
        f"{item['name']}_{field['name']}": f"decltype({item['name']}::{field['name']})"
        for item in items
        for field in item.get("fields", ())
        if field["type"] == f"{item['name']}_{field['name']}"
    }
    for item in (item for item in items if target in item.get("layout", ())):
        name, layout = spellings.get(item["name"]) or item.get("c_name") or item["name"], item["layout"][target]
        claims.append(f"sizeof({name}) == {layout['size']} && alignof({name}) == {layout['alignment']}")
        for field in item.get("fields", ()):
            member = re.sub(r"^(from|None)_$", r"\1", field["name"])
            if "bit_offsets" in field:
                bits.append((name, member, field["bit_offsets"][target], int(field["type"].partition(":")[2])))
                assert 0 <= bits[-1][2] - 8 * field["offsets"][target] < 64
            else:
                claims.append(f"__builtin_offsetof({name}, {member}) == {field['offsets'][target]}")
    fills = "".join(f"probe::bits<{n}>([](auto& r) {{ r.{m} = (decltype(r.{m}))-1; }});\n" for n, m, *_ in bits)
    source = "".join(f"static_assert({claim});\n" for claim in claims) + f"void fill() {{ {fills} }}"
    code = compiler.compile(f"{extra}\n{source}", "-S", "-emit-llvm", "-o", "-").stdout
    found = re.findall(r"call void @bits_are\(i32 noundef (\d+), i32 noundef (\d+)\)", code)
    assert [(*ours[:2], *map(int, theirs)) for ours, theirs in zip(bits, found, strict=True)] == bits
    return len(claims), len(bits)


@pytest.fixture(scope="module", params=TARGETS.values(), ids=TARGETS)
def compiler(request, tmp_path_factory) -> Compiler:
    return Proof(tmp_path_factory.mktemp("clang")).compiler(request.param)


def test_the_sizes_of_pydxml_raw_are_the_compilers(whole, compiler):
    target = compiler.target
    modules = {name: module for name, module in whole["modules"].items() if target.name in module["targets"]}
    assert modules.keys() - {"winerror", "dxgicommon"} == set(modules_for(target))
    items = [item for module in modules.values() for item in module["declarations"]]
    # C has no name for the type of this parameter, and WSL's headers lack a few of the core's types.
    lacking = {"KernelContext_ParallelFor_fn"} | (
        set() if target.windows else {"LARGE_INTEGER", "BSTR", "HMONITOR", "HMODULE", "SHORT"}
    )
    claims, bits = compare_with_clang(compiler, [i for i in (*whole["core"], *items) if i["name"] not in lacking])
    assert claims > 3000
    assert bits >= (8 if target.windows else 6)


def test_awkward_layouts_are_the_compilers(compiler, tmp_path):
    items = described(tmp_path, AWKWARD)["modules"]["mine"]["declarations"]
    assert "opaque" not in {item["kind"] for item in items}
    if compiler.target == LINUX_X64:  # a user's header is not described for Linux, but a newer DirectX header may be
        api = read(Request([tmp_path / "mine.h"], [], [], None, None, None, {}), tmp_path / "scratch").api
        sizes = Sizes(api.declarations, SIZED[-1])
        for item in items:
            layout = sizes.of(item["name"])
            item["layout"][LINUX_X64.name] = {"size": layout.size, "alignment": layout.alignment}
            for field in item.get("fields", ()):
                field["offsets"][LINUX_X64.name] = layout.fields[field["name"]].offset
                field.get("bit_offsets", {})[LINUX_X64.name] = layout.fields[field["name"]].bit
    claims, bits = compare_with_clang(compiler, items, AWKWARD)
    assert claims > 40
    assert bits == 12


def mentioned(value):
    if isinstance(value, list):
        for item in value:
            yield from mentioned(item)
    elif isinstance(value, dict):
        yield from (raw.CType.parse(value[key]).name for key in ("type", "result", "target", "base") if value.get(key))
        yield from mentioned(list(value.values()))


def test_every_type_that_is_mentioned_is_defined(whole, tmp_path):
    for api in whole, described(tmp_path, only="DMLCreateDevice"), described(tmp_path, STUBS, library="odd"):
        names = set(mentioned(api))
        assert {"HRESULT", "GUID", "IUnknown"} <= names <= by_name(api).keys()


def test_the_cores_types_are_the_raw_layers(whole):
    named = by_name(whole)
    for item in core_types():
        if item.name != "IUnknown":
            offsets = {field["name"]: field["offsets"]["windows-x64"] for field in named[item.name]["fields"]}
            assert offsets == {name: getattr(getattr(raw, item.name), name).offset for name in offsets} != {}
    query, *counting = named["IUnknown"]["methods"]
    assert [(each["name"], each["slot"], each["result"]) for each in counting] == [
        ("AddRef", 1, "ULONG"),
        ("Release", 2, "ULONG"),
    ]
    assert [(each["type"], each["attributes"]) for each in query["parameters"]] == [
        ("const GUID&", {}),
        ("void**", {"out": "", "iid_is": "riid"}),
    ]
    assert named["IUnknown"]["iid"] == str(raw.IUnknown.IID)


def test_each_scalar_is_what_this_python_has_for_it(whole):
    standard = {name: by_name(whole)[name]["standard"] for name in ("UINT", "LONG_PTR", "HWND", "BSTR", "long")}
    assert [*standard["UINT"].values()] == ["uint32_t"] * 4
    assert [*standard["LONG_PTR"].values()] == ["int64_t", "int32_t", "int64_t", "int64_t"]
    assert [*standard["HWND"].values()] == ["void*"] * 3 + ["int32_t"]
    assert [*standard["long"].values()] == ["int32_t"] * 3 + ["int64_t"]
    assert [*standard["BSTR"].values()] == ["wchar_t*"] * 4


def test_each_function_names_its_dll(whole, tmp_path):
    named = by_name(whole) | by_name(described(tmp_path, STUBS, library="odd.dll"))
    found = [(named[name]["dll"], named[name]["shared_object"]) for name in ("DMLCreateDevice", "CreateDXGIFactory")]
    assert found == [("DirectML.dll", "libdirectml.so"), ("dxgi.dll", None)]
    assert named["Make"]["dll"] == "odd.dll"
    assert all(item["dll"].endswith(".dll") for item in named.values() if item["kind"] == "function")


def test_a_stub_cannot_be_taken_for_a_function(tmp_path):
    api = described(tmp_path, STUBS, library="odd")
    named = by_name(api)
    assert named["Print"].keys() == {"kind", "name", "place", "only_64_bit", "not_on_arm64", "slot", "reason"}
    assert (named["Print"]["kind"], named["WIDE"]["kind"]) == ("stub", "opaque")
    assert "alignment" in named["WIDE"]["reason"]
    methods = [(each["slot"], each["kind"], each["name"], each.get("c_name")) for each in named["IOdd"]["methods"]]
    assert methods == [(3, "method", "Set_2", "Set"), (4, "method", "Set", None), (5, "stub", "Take", None)]
    assert named["VARIES"]["only_64_bit"]
    assert (
        [*named["VARIES"]["layout"]] == [*named["VARIES"]["fields"][0]["offsets"]] == ["windows-x64", "windows-arm64"]
    )
    left_out = api["modules"]["mine"]["left_out"]
    places = {"WIDE": "mine.h:3", "VARIES": "mine.h:5", "IOdd.Take": "mine.h:11", "Print": "mine.h:14"}
    assert {each["name"]: each["place"] for each in left_out} == places
    assert left_out[-1]["reason"] == named["Print"]["reason"]


def test_the_page_names_every_key_and_kind(whole, tmp_path):
    def words(value, key=""):
        if isinstance(value, dict):
            yield from () if key in ("modules", "headers") else value
            yield from [value["kind"]] if "kind" in value else ()
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from words(item, key) if isinstance(item, dict | list) else ()

    used = {*words(whole), *words(described(tmp_path, STUBS, library="odd"))}
    assert used - set(re.findall(r"`([\w-]+)`", PAGE)) == set()


def python_with_cffi(folder, *arguments, bed):
    if bed:
        packages = [pypi_package(CFFI, "win_amd64", VERSION).path, pypi_package(PYCPARSER).path]
    else:
        packages = [python_packages(CFFI, PYCPARSER)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "examples", *packages]))}
    command = [sys.executable, *["-m", "tools.testbed"] * bed, *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).splitlines()


def test_the_pages_example_calls_direct3d_through_cffi(tmp_path):
    command = shlex.split(re.search(r"```sh\n(.*)\n```", PAGE)[1])
    subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True
    )
    source = re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1]
    assert python_with_cffi(tmp_path, "-c", source, bed=True) == re.findall(r"# prints (.*)", source) == ["0", "True"]
    printed = python_with_cffi(tmp_path, ROOT / "examples" / "cffi_declarations.py", "api.json", bed=False)
    assert "struct ID3D12Device { struct ID3D12DeviceVtbl* lpVtbl; };" in printed


def test_cffi_on_windows_has_the_sizes_of_awkward_layouts_and_keeps_a_stubs_slot(tmp_path):
    described(tmp_path, AWKWARD + STUBS, library="odd")
    assert int(*python_with_cffi(tmp_path, "-c", CFFI_SIZES, "api.json", "windows-x64", bed=True)) > 80


@pytest.mark.long
def test_cffi_on_this_machine_has_the_sizes_of_all_of_pydxml_raw(whole, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(whole))
    target = {"x86_64": "linux-x64", "AMD64": "windows-x64", "ARM64": "windows-arm64"}[platform.machine()]
    assert int(*python_with_cffi(tmp_path, "-c", CFFI_SIZES, "api.json", target, bed=False)) > 800


def test_cffis_pointers_are_taken_for_interfaces_and_ours_go_to_it(tmp_path):
    source = """
import cffi
from pydxml.raw import d3d12
ffi = cffi.FFI()
ffi.cdef("typedef struct F { struct { void* before[8]; uint64_t (*Value)(struct F*); }* lpVtbl; } F;")
device = d3d12.D3D12CreateDevice(None, d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device)
queue = device.CreateCommandQueue(d3d12.D3D12_COMMAND_QUEUE_DESC(), d3d12.ID3D12CommandQueue)
fence = device.CreateFence(0, 0, d3d12.ID3D12Fence)
theirs = ffi.cast("F*", fence.address)
queue.Signal(theirs, 5)
d3d12.ID3D12Fence.from_address(theirs).SetEventOnCompletion(5, None)
print(theirs.lpVtbl.Value(theirs))
for wrong in ffi.cast("void*", queue.address), ffi.new("int*"):
    try:
        queue.Signal(wrong, 6)
    except TypeError:
        print("refused")
"""
    assert python_with_cffi(tmp_path, "-c", source, bed=True) == ["5", "refused", "refused"]
