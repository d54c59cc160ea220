"""The test bed, the package cache under it, and the test command over it."""

import hashlib
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import tarfile
import time
import uuid
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tools.packages import SetupError, cache_dir, deb, debian_package, headers
from tools.packages.cache import fingerprint, made_once
from tools.packages.debian import upstream_version
from tools.test import HOST_TESTS, QUICK, TESTS, overall, plan
from tools.testbed.paths import CHECKOUT
from tools.testbed.vulkan import host_driver

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="about the bed under Wine")
BED = [sys.executable, "-m", "tools.testbed"]
WAITING = "import sys; print('ready', flush=True); sys.stdin.readline(); print('done')"
SLEEPER = """
import subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print("ready", flush=True)
time.sleep(600)
"""
MATMUL = """
import numpy as np, pydxml
from onnx import TensorProto, helper
x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "x"], ["y"])], "square", [x], [y])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
unaided = {"cpu_fallback": "error", "workarounds": False, "self_check": False}
session = pydxml.Session(model.SerializeToString(), pydxml.adapters()[0], **unaided)
print(session.run({"x": np.array([[1, 2], [3, 4]], "f4")})["y"].tolist())
"""
SQUARE = "[[7.0, 10.0], [15.0, 22.0]]"


def environment(**changes):
    return {**os.environ, "PYTHONPATH": str(CHECKOUT), "PYTHONIOENCODING": "utf-8", **changes}


def run(*command, env=None, **options):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 900, **options}
    return subprocess.run(command, env=environment(**env or {}), check=False, **options)


def marked(mark):
    """The processes that inherited this environment variable, with their command lines."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "cmdline").read_bytes()
    return found


@contextmanager
def started(script, **env):
    """A run that has printed "ready". Its .mark is in the environment of all its processes."""
    mark = uuid.uuid4().hex
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*BED, "-c", script],
        env=environment(BED_MARK=mark, **env),
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        **pipes,
    ) as process:
        try:
            process.mark = mark
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            yield process
        finally:
            process.terminate()


# Running


def test_it_is_windows_python_with_the_checkout_importable(tmp_path):
    script = "import sys, pydxml, comtypes, hypothesis, PIL.Image, pytest, ssl; print(sys.platform, pydxml.__file__)"
    platform, file = run(*BED, "-c", script, cwd=tmp_path).stdout.strip().split(" ", 1)
    assert platform == "win32"
    assert file.replace("\\", "/").endswith((CHECKOUT / "pydxml/__init__.py").as_posix())


def test_the_requirements_name_all_that_they_need():
    result = run(*BED, "-m", "pip", "--no-cache-dir", "check")
    assert result.returncode == 0, result.stdout


def test_arguments_streams_folder_and_status_pass_through(tmp_path):
    folder = tmp_path / "ein Ordner 日本"
    folder.mkdir()
    (folder / "né.py").write_text(
        "import sys; print(sys.argv[1:], sys.stdin.read().upper()); print('ошибка', file=sys.stderr); sys.exit(42)",
        encoding="utf-8",
    )
    arguments = ["two words", "", 'q"uote', "日本\\", "--help", "*"]
    result = run(*BED, "né.py", *arguments, input="héllo", cwd=folder, env={"LC_ALL": "C", "PYTHONUTF8": "1"})
    assert (result.returncode, result.stdout) == (42, f"{arguments} HÉLLO\n")
    assert result.stderr.endswith("ошибка\n")


def test_the_users_import_path_comes_before_the_checkout(tmp_path):
    (tmp_path / "pydxml.py").write_text("print('mine')")
    path = os.pathsep.join([str(tmp_path), str(CHECKOUT)])
    assert run(*BED, "-P", "-c", "import pydxml", env={"PYTHONPATH": path}).stdout == "mine\n"


@linux_only
def test_closed_stdin_reads_as_empty():
    result = run(*BED, "-c", "import sys; print(repr(sys.stdin.read()))", preexec_fn=lambda: os.close(0))
    assert result.stdout == "''\n"


@linux_only
def test_a_crash_is_a_failure_and_not_a_hang():
    crash = "import ctypes, time; ctypes.windll.kernel32.CreateThread(0, 0, 8, 0, 0, 0); time.sleep(30)"
    assert run(*BED, "-c", crash).returncode == 0xC0000005 & 0xFF


@linux_only
def test_directml_runs_on_the_beds_libraries_alone_and_writes_only_in_the_cache(tmp_path):
    elsewhere = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "WINEPREFIX"], str(tmp_path))
    with started(
        f"print('ready'){MATMUL}input()", PYTHONUNBUFFERED="1", PYDXML_CACHE=str(cache_dir()), **elsewhere
    ) as process:
        assert process.stdout.readline() == f"{SQUARE}\n"
        [python] = [pid for pid, command in marked(process.mark).items() if b"python.exe" in command]
        mappings = Path(f"/proc/{python}/maps").read_text(encoding="utf-8").splitlines()
        libraries = {mapping.split(None, 5)[5] for mapping in mappings if ".so" in mapping}
    assert list(tmp_path.iterdir()) == []
    assert any(library.endswith("d3d12.dll.so") for library in libraries)
    if not host_driver():
        assert [library for library in libraries if not Path(library).is_relative_to(cache_dir())] == []


@linux_only
def test_the_users_vulkan_driver_is_honoured(tmp_path):
    """With a driver file that does not exist, there is no device: the software driver did not step in."""
    result = run(*BED, "-c", MATMUL, env={"VK_DRIVER_FILES": str(tmp_path / "absent.json"), "PYDXML_VULKAN_DRIVER": ""})
    assert result.returncode != 0
    assert SQUARE not in result.stdout


# Processes


@linux_only
def test_a_run_that_ends_takes_its_children_with_it():
    with started(SLEEPER.replace("\ntime.sleep(600)", "\ninput()")) as process:
        [server] = [pid for pid, command in marked(process.mark).items() if b"wineserver" in command]
        socket_folder = Path(f"/proc/{server}/cwd").resolve()
        assert socket_folder.is_relative_to(cache_dir())
        process.communicate("\n", timeout=60)
        assert process.returncode == 0
    assert marked(process.mark) == {}
    assert not socket_folder.exists()


@linux_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_no_process(name):
    number = signal.Signals[name]
    with started(SLEEPER) as process:
        assert len(marked(process.mark)) >= 4
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert ("KeyboardInterrupt" in errors) == (name == "SIGINT")
    assert marked(process.mark) == {}


@linux_only
def test_wine_ends_itself_when_the_bed_is_killed_outright():
    with started(SLEEPER) as process:
        process.kill()
    deadline = time.monotonic() + 60
    while marked(process.mark) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert marked(process.mark) == {}


@linux_only
def test_runs_do_not_disturb_each_other():
    with started(WAITING) as first, started(WAITING) as second:
        first.terminate()
        first.communicate(timeout=60)
        assert run(*BED, "-c", "print(3)").stdout == "3\n"
        assert second.communicate("\n", timeout=60)[0] == "done\n"
        assert second.returncode == 0


# Setting up


@linux_only
def test_a_missing_host_tool_names_its_install_command(tmp_path):
    result = run(*BED, "-V", env={"PYDXML_CACHE": str(tmp_path / "cache"), "PATH": str(tmp_path)})
    assert result.returncode == 1
    assert result.stderr.endswith("apt-get is missing. Install it with: sudo apt-get install apt\n")


@linux_only
@pytest.mark.parametrize(("name", "advice"), [("a:b", "set PYDXML_CACHE to another"), ("file/x", "a writable folder")])
def test_an_unusable_cache_folder_is_refused(tmp_path, name, advice):
    (tmp_path / "file").touch()
    result = run(*BED, "-V", env={"PYDXML_CACHE": str(tmp_path / name)})
    assert result.returncode == 1
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


@linux_only
@pytest.mark.long
def test_first_use_with_only_python(tmp_path):
    """No pip, compiler or binutils; a cache path with spaces; stopped twice; finished by two runs at once."""
    home, programs, cache = tmp_path / "home", tmp_path / "bin", tmp_path / "my cäche"
    home.mkdir()
    programs.mkdir()
    absent = {"cc", "gcc", "cpp", "clang", "as", "ld", "nm", "pip", "pip3", "micromamba", "patchelf"}
    for program in Path("/usr/bin").iterdir():
        if program.name not in absent and not program.name.startswith("x86_64-linux-gnu-"):
            (programs / program.name).symlink_to(program)
    venv.create(tmp_path / "bare", symlinks=True)
    command = [tmp_path / "bare/bin/python", "-m", "tools.testbed", "-c", MATMUL]
    mark = uuid.uuid4().hex
    env = {"PYDXML_CACHE": str(cache), "PATH": str(programs), "HOME": str(home), "TMPDIR": str(home), "BED_MARK": mark}

    for step, number in [("unpacking", signal.SIGKILL), ("starting Wine", signal.SIGTERM)]:
        with subprocess.Popen(command, env=environment(**env), stderr=subprocess.PIPE, text=True) as process:
            said = []
            while not said or step not in said[-1]:
                said.append(process.stderr.readline())
                assert said[-1], "".join(said)
            time.sleep(0.5)
            process.send_signal(number)
        assert marked(mark) == {}

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run(*command, env=env), range(2)))
    progress = "".join(result.stderr for result in results)
    assert [result.stdout for result in results] == [f"{SQUARE}\n"] * 2, progress
    assert "downloading" not in progress
    assert progress.count("pydxml: starting Wine") == 1
    assert list(home.iterdir()) == []
    assert marked(mark) == {}


def test_an_interrupted_step_is_made_again_and_a_finished_one_is_not(tmp_path, capsys):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    target = tmp_path / "thing"
    with pytest.raises(KeyboardInterrupt):
        made_once(target, "making it", interrupted)
    assert not target.exists()
    made_once(target, "making it", lambda folder: (folder / "whole").touch())
    made_once(target, "making it", interrupted)
    assert [file.name for file in target.iterdir()] == ["whole"]
    assert capsys.readouterr().err == "pydxml: making it\n" * 2


def test_a_step_wanted_by_many_at_once_is_made_by_one(tmp_path):
    made = []

    def fill(folder):
        made.append(folder)
        time.sleep(0.2)
        (folder / "whole").touch()

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (made_once(tmp_path / "thing", "making", fill) / "whole").exists(), range(4)))
    assert (len(made), seen) == (1, [True] * 4)


def test_a_build_is_keyed_by_content_and_not_by_time(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("one")
    before = fingerprint("-O2", source)
    os.utime(source, (0, 0))
    assert fingerprint("-O2", source) == before != fingerprint("-O1", source)
    source.write_text("two")
    assert fingerprint("-O2", source) != before


# Debian packages


def make_deb(files, links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in links:
            member = tarfile.TarInfo(f"./{name}")
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    package = b"!<arch>\n"
    for name, content in [("debian-binary", b"2.0\n"), ("control.tar", b"odd"), ("data.tar.xz", data.getvalue())]:
        package += f"{name:48}{len(content):<10}`\n".encode() + content + b"\n" * (len(content) % 2)
    return package


@linux_only
def test_links_in_a_package_stay_inside_its_folder(tmp_path):
    file, root = tmp_path / "a.deb", tmp_path / "root"
    file.write_bytes(make_deb({"etc/hostname": b"packaged", "doc": b""}, [("usr/name", "/etc/hostname")]))
    deb.unpack(file, root, lambda name: name != "doc")
    assert (root / "usr/name").read_bytes() == b"packaged"
    assert not (root / "doc").exists()
    for package in (make_deb({"../outside": b""}), make_deb({}, [("link", "../outside")])):
        file.write_bytes(package)
        with pytest.raises(SetupError, match="outside"):
            deb.unpack(file, root)
    assert not (tmp_path / "outside").exists()


def test_without_apt_the_directx_headers_come_from_their_release(tmp_path, monkeypatch):
    (tmp_path / "d3d12.h").write_bytes(b"int a;")
    with tarfile.open(release := tmp_path / "release.tar.gz", "w:gz") as files:
        files.add(tmp_path / "d3d12.h", f"DirectX-Headers-{headers.DIRECTX}/include/directx/d3d12.h")
    monkeypatch.setenv("PYDXML_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    for file, message in [(tmp_path / "absent", "cannot read"), (release, "checksum")]:
        monkeypatch.setattr(headers, "DIRECTX_RELEASE", file.as_uri())
        with pytest.raises(SetupError, match=message):
            headers.directx()

    monkeypatch.setattr(headers, "DIRECTX_SHA256", hashlib.sha256(release.read_bytes()).hexdigest())
    assert (headers.directx().path / "directx/d3d12.h").read_bytes() == b"int a;"


@linux_only
def test_a_debian_package_that_is_too_old_is_refused():
    with pytest.raises(SetupError, match="but 999 or later is needed"):
        debian_package("forky", "directx-headers-dev", "999")


@pytest.mark.parametrize(("full", "upstream"), [("1.619.1-1", "1.619.1"), ("10.0~repack-6", "10.0"), ("2:3+b1", "3")])
def test_upstream_version(full, upstream):
    assert upstream_version(full) == upstream


# tools.test

BOTH = ([str(HOST_TESTS)], [str(TESTS)])


@pytest.mark.parametrize(
    ("arguments", "options", "sides"),
    [
        ("", "", BOTH),
        ("--long --adapter npu -x", "--long --adapter npu -x", BOTH),
        ("-k tests --ignore tests/cli", "-k tests --ignore tests/cli", BOTH),
        ("tests", "", ([str(HOST_TESTS)], ["tests"])),
        ("tests/host/test_a.py::test_b[1] -q", "-q", (["tests/host/test_a.py::test_b[1]"], [])),
        ("-q tests/cli tests/misspelt", "-q", ([], ["tests/cli", "tests/misspelt"])),
        ("tests/cli --tb short tests/host", "--tb short", (["tests/host"], ["tests/cli"])),
    ],
)
def test_paths_choose_their_side_and_options_go_to_both(monkeypatch, arguments, options, sides):
    monkeypatch.chdir(CHECKOUT)
    assert plan(arguments.split()) == (options.split(), *sides)


@pytest.mark.parametrize(
    ("statuses", "status"), [([0, 0], 0), ([1, 0], 1), ([0, 1], 1), ([5, 0], 0), ([5, 1], 1), ([5, 5], 5), ([0, 3], 3)]
)
def test_either_side_can_fail_the_run(statuses, status):
    assert overall(statuses) == status


def test_the_quick_tests_name_every_layer_and_exist():
    assert QUICK.keys() == {path.stem for path in (CHECKOUT / "pydxml").glob("[a-z]*")} - {"py"} | {"__init__"}
    for each in (each for listed in QUICK.values() for each in listed):
        file, _, name = each.partition("::")
        assert (TESTS / file).exists()
        assert not name or f"def {name}(" in (TESTS / file).read_text("utf-8")


def test_the_test_command_runs_each_side_in_its_python(tmp_path):
    (tmp_path / "test_mine.py").write_text("import sys\ndef test_it(): assert sys.platform == 'no such system'")
    on_host = f"{__file__}::test_upstream_version"
    result = run(sys.executable, "-m", "tools.test", on_host, "test_mine.py", "-p", "no:cacheprovider", cwd=tmp_path)
    assert "assert 'win32' == 'no such system'" in result.stdout
    assert result.stderr.endswith("host: passed; bed: FAILED (1)\n")
    assert result.returncode == 1


MANUAL = re.findall(r"```sh\npython3 (.*)\n```", (CHECKOUT / "docs/development.md").read_text(encoding="utf-8"))
PRINTED = [r"\Awin32\n\Z", "3 passed", "0 of 20 programs failed", "5 models: 5 right"]


@pytest.mark.parametrize(("command", "printed"), [*zip(MANUAL, PRINTED, strict=True)], ids=range(len(MANUAL)))
def test_the_manuals_commands_work(command, printed):
    kinds = "import pydxml; print(*{each.kind for each in pydxml.adapters()})"
    if "sweep" in command and run(*BED, "-c", kinds).stdout == "software\n":
        pytest.skip("onnxruntime cannot list DirectML's kernels without a GPU")
    result = run(sys.executable, *shlex.split(command), cwd=CHECKOUT)
    assert result.returncode == 0, result.stderr
    assert re.search(printed, result.stdout)
