"""`python -m tools.bindgen` on the pinned headers, as a maintainer runs it."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pydxml.bindgen._emit import emit
from pydxml.bindgen._reading import Request, read
from tools.packages import headers

ROOT = Path(__file__).parents[2]
RAW = ROOT / "pydxml" / "raw"
MICROSOFTS_HEADER = ROOT.parent / "shared" / "headers" / "dml_provider_factory.h"


def bindgen(*arguments, status=0):
    command = [sys.executable, "-m", "tools.bindgen", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def changes(done):
    """{name: what happened to it} from the report."""
    lines = [line.split() for line in done.stdout.splitlines()]
    return {
        words[1].rstrip(":"): words[0]
        for words in lines
        if words and words[0] in ("added", "removed", "moved", "changed")
    }


def edit(path, old, new):
    text = path.read_bytes()
    assert old.encode() in text
    path.write_bytes(text.replace(old.encode(), new.encode(), 1))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def raw(tmp_path):
    return shutil.copytree(RAW, tmp_path / "raw", ignore=shutil.ignore_patterns("__pycache__"))


def test_regenerating_changes_no_byte(tmp_path):
    done = bindgen("-o", tmp_path)
    written = contents(tmp_path)
    assert {"dxcore.py", "dxgi.py", "d3d12.py", "directml.py", "ort.py", "directml_operators.py"} <= written.keys()
    differing = [name for name, text in written.items() if text != (RAW / name).read_bytes()]
    now, then = (json.loads((folder / "_headers.json").read_bytes()) for folder in (tmp_path, RAW))
    # Debian drops old versions. Then the test below still proves those modules, from the model of their headers.
    moved = [name for name in then if name != ".files" and digests(now[name]) != digests(then[name])]
    assert ("has moved on" in done.stdout) == bool(moved)
    excused = {"_headers.json"} if now != then else set()
    excused |= {"_model.json", "directml_operators.py", *(f"{name}.py" for name in moved)} if moved else set()
    assert set(differing) <= excused
    assert {name.partition(".")[0] for name in changes(done)} <= set(moved)


def digests(provenance):
    return {header: facts["sha256"] for header, facts in provenance.items()}


def test_the_stored_model_gives_the_modules_byte_for_byte(tmp_path):
    run = read(Request([], [], [], None, None, None, {}), tmp_path)
    files = {f"{name}.py": emit(run.api, module, run.recipes[name], None) for name, module in run.api.modules.items()}
    assert {*files, "directml_operators.py"} == {path.name for path in RAW.glob("[!_]*.py")}
    assert [file for file, text in files.items() if text.encode() != (RAW / file).read_bytes()] == []


def test_declarations_that_share_a_hash_are_told_apart():
    """libclang's hash comes from an address, so by chance two share one in some runs."""
    script = """
from tools.bindgen import __main__ as tool
tool.use_python_packages(tool.LIBCLANG)
from clang.cindex import Cursor
Cursor.hash = property(lambda cursor: 0)
raise SystemExit(tool.main())
"""
    done = subprocess.run([sys.executable, "-c", script, "--check"], cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


def test_check_fails_on_an_edit_and_writes_nothing(raw):
    edit(raw / "dxcore.py", "InstanceLuid = 0", "InstanceLuid = 9")
    before = contents(raw)
    done = bindgen("--check", "-o", raw, status=1)
    assert "dxcore.py" in done.stdout + done.stderr
    assert contents(raw) == before


def test_a_package_that_has_moved_on_is_reported_as_that(raw):
    # As if directml.py had been generated from an older DirectML.h.
    digest = hashlib.sha256((headers.directx().path / "directx" / "DirectML.h").read_bytes()).hexdigest()
    edit(raw / "_headers.json", digest, "0" * 64)
    edit(raw / "directml.py", "DML_TENSOR_DIMENSION_COUNT_MAX = 5", "DML_TENSOR_DIMENSION_COUNT_MAX = 4")
    done = bindgen("--check", "-o", raw, status=1)  # the package's move does not excuse an edit
    assert "directml.py has been edited" in done.stdout

    digests = (hashlib.sha256((folder / "directml.py").read_bytes()).hexdigest() for folder in (RAW, raw))
    edit(raw / "_headers.json", *digests)
    done = bindgen("--check", "-o", raw)
    [line] = [line for line in (done.stdout + done.stderr).splitlines() if "has moved on" in line]
    assert "DirectML.h" in line

    edit(raw / "ort.py", "Npu = ", "Npu = 1 + ")
    done = bindgen("--check", "-o", raw, status=1)  # it does not excuse an edit elsewhere
    assert "ort.py is not what the generator writes" in done.stdout


def test_a_folder_that_gave_no_header_is_reported_and_is_no_proof(tmp_path):
    assert f"no header was taken from {tmp_path}" in bindgen("--check", "-I", tmp_path, status=1).stdout


def test_a_newer_sdk_header_is_reported_against_ours(tmp_path):
    header = Path(shutil.copy(headers.directx().path / "directx" / "dxcore_interface.h", tmp_path))
    edit(header, "AdapterEngineName = 17,", "Colour = 18,")
    edit(
        header,
        "virtual bool STDMETHODCALLTYPE IsValid() = 0;",
        "virtual void STDMETHODCALLTYPE Wake() = 0; virtual bool STDMETHODCALLTYPE IsValid() = 0;",
    )
    before = contents(RAW)
    report = changes(bindgen(header, "-o", tmp_path / "out"))
    assert report["dxcore.DXCoreAdapterProperty.Colour"] == report["dxcore.IDXCoreAdapter.Wake"] == "added"
    assert report["dxcore.DXCoreAdapterProperty.AdapterEngineName"] == "removed"
    assert report["dxcore.IDXCoreAdapter.IsValid"] == "moved"
    assert "def Wake(" in (tmp_path / "out" / "dxcore.py").read_text()
    assert contents(RAW) == before


@pytest.mark.skipif(not MICROSOFTS_HEADER.is_file(), reason="Microsoft's dml_provider_factory.h is in no package")
def test_our_dml_provider_factory_is_microsofts_and_two_newer_members(tmp_path):
    report = changes(bindgen(MICROSOFTS_HEADER, "-o", tmp_path))
    assert report == {"ort.OrtDmlApi.GetDMLDevice": "removed", "ort.OrtDmlApi.GetDMLCommandQueue": "removed"}
    assert "\nNpu = " in (tmp_path / "ort.py").read_text()
