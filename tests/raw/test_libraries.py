"""Which DLL is loaded, and when. Each case needs a process that has loaded none."""

import _bz2
import ast
import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from pydxml import raw
from pydxml.raw import d3d12, directml, dxcore, dxgi, ort
from tests.raw.support import run_python

SYSTEM = Path(os.environ["SYSTEMROOT"], "System32")
WHEEL = Path(importlib.util.find_spec("onnxruntime").origin).parent / "capi"

# Windows' own answer, not the library object's.
LOADED = """
import _bz2
import ctypes
def loaded(name):
    kernel32, path = ctypes.WinDLL("kernel32"), ctypes.create_unicode_buffer(1000)
    kernel32.GetModuleHandleW.restype = ctypes.c_void_p
    if module := kernel32.GetModuleHandleW(name):
        kernel32.GetModuleFileNameW(ctypes.c_void_p(module), path, 1000)
        return path.value
"""


def directml_loaded(argument="", cwd=None, variable=None):
    code = f"from pydxml.raw import directml; directml.library.load({argument}); print(ascii(loaded('DirectML.dll')))"
    return Path(ast.literal_eval(run_python(LOADED + code, cwd, PYDXML_DIRECTML=variable)))


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return [Path(shutil.copy(directml.library.find(), tmp_path_factory.mktemp(name))) for name in ("a b", "größe")]


def test_importing_loads_no_dll_and_no_numpy():
    code = """
import _bz2
import sys, pydxml
from pydxml.raw import d3d12, directml, directml_operators, dxcore, dxgi, ort
directml.library.find(), ort.library.find()
print([name for name in ("d3d12", "DirectML", "dxcore", "dxgi", "onnxruntime") if loaded(name + ".dll")])
print([name for name in ("numpy", "onnxruntime") if name in sys.modules], directml.library.loaded)
"""
    assert run_python(LOADED + code).splitlines() == ["[]", "[] False"]


def test_the_callers_path_comes_first(copies):
    assert directml_loaded(ascii(str(copies[0])), variable=copies[1]).samefile(copies[0])


def test_the_variable_comes_before_the_wheel(copies):
    assert directml_loaded(variable=copies[1]).samefile(copies[1])


@pytest.mark.skipif(sysconfig.get_platform() != "win-amd64", reason="onnxruntime-directml is only for x64")
def test_the_wheel_comes_next_and_never_the_current_folder(copies):
    assert directml_loaded(cwd=copies[0].parent).samefile(WHEEL / "DirectML.dll")


def test_a_system_dll_comes_from_the_system_folder_and_never_the_current_one(tmp_path):
    shutil.copy(directml.library.find(), tmp_path / "dxgi.dll")
    code = "from pydxml.raw import dxgi; dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1); print(loaded('dxgi.dll'))"
    assert Path(run_python(LOADED + code, tmp_path, PYDXML_DXGI=None)).samefile(SYSTEM / "dxgi.dll")


def test_a_bare_name_in_the_variable_is_not_looked_for_in_the_current_folder(copies):
    with pytest.raises(AssertionError, match=r"LibraryError.*PYDXML_DIRECTML"):
        directml_loaded(cwd=copies[0].parent, variable="DirectML.dll")


def test_a_variable_that_names_no_file_is_an_error_and_not_a_fallback(tmp_path):
    with pytest.raises(AssertionError, match=r"LibraryError.*PYDXML_DIRECTML"):
        directml_loaded(variable=tmp_path / "DirectML.dll")


@pytest.mark.parametrize("module", [d3d12, directml, dxcore, dxgi, ort], ids=lambda module: module.__name__)
def test_a_missing_dll_is_one_clear_error(module, tmp_path):
    with module.library.using(tmp_path / "absent.dll"), pytest.raises(raw.LibraryError, match=r"absent\.dll"):
        module.library.load()


def test_a_file_that_is_no_dll_is_one_clear_error(tmp_path):
    (tmp_path / "text.dll").write_text("<html>Not found</html>")
    with (
        dxgi.library.using(tmp_path / "text.dll"),
        pytest.raises(raw.LibraryError, match=r"text\.dll.*damaged or not built for this \w+ Python"),
    ):
        dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1)


def test_using_swaps_the_dll_for_a_block(factory):
    with dxgi.library.using(SYSTEM / "version.dll"), pytest.raises(raw.LibraryError, match="CreateDXGIFactory1"):
        dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1)
    assert dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1).IsCurrent()


def test_a_loaded_library_tells_its_path_and_version(dml_device):
    library = directml.library
    assert library.loaded
    assert library.path == library.find()
    assert len(library.version) == 4
    assert (1, 0) <= library.version < (100,)


def test_a_second_dll_is_refused_once_one_is_loaded(dml_device, copies):
    with pytest.raises(raw.LibraryError, match="already"):
        directml.library.load(copies[0])


@pytest.mark.parametrize("absent", ["NEEDED32.dll", "ABSENT32.dll"])
def test_a_dll_that_another_needs_is_named(tmp_path, absent):
    content = Path(_bz2.__file__).read_bytes()
    (tmp_path / "mine.dll").write_bytes(content.replace(b"KERNEL32.dll", b"NEEDED32.dll"))
    if absent != "NEEDED32.dll":
        (tmp_path / "NEEDED32.dll").write_bytes(content.replace(b"KERNEL32.dll", absent.encode()))
    with pytest.raises(raw.LibraryError, match=f"it needs {absent}, which Windows cannot find. Put that beside it"):
        raw.Library("mine.dll", None, "PYDXML_MINE").load(tmp_path / "mine.dll")
