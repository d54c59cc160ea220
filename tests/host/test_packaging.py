"""The wheel: what is in it, what it asks for on each platform, and that it works once installed."""

import email
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tools.packages import cache_dir
from tools.packages.pypi import pip
from tools.testbed.paths import CHECKOUT, windows_path
from tools.testbed.wheels import RUNTIMES
from tools.testbed.windows_python import VERSION

# Runs in the bed: a new environment that sees the bed's numpy and onnxruntime-directml, but not the checkout.
INSTALL_AND_RUN = """
import os, subprocess, sys, sysconfig, venv
del os.environ["PYTHONPATH"]
venv.create("env")
python = os.path.abspath("env/Scripts/python.exe")
with open("env/Lib/site-packages/bed.pth", "w") as file:
    file.write(f"import sys; sys.path.append({sysconfig.get_path('purelib')!a})")
assert subprocess.run([python, "-c", "import pydxml"], capture_output=True).returncode == 1
for command in (
    [python, "-m", "pip", "--isolated", "--no-cache-dir", "install", "--no-index", "--no-compile", sys.argv[1]],
    [python, "-c", "import os, pydxml; print('from', os.path.relpath(pydxml.__file__))"],
    [os.path.abspath("env/Scripts/pydxml.exe"), "--version"],
    [python, "-m", "pydxml", "doctor"],
    [os.path.abspath("env/Scripts/pydxml.exe"), "selftest", "--only", "relu", "--metacommands"],
):
    subprocess.run(command, check=True)
"""


APP = """
import sys
import numpy as np
import pydxml as dx

x = dx.default_device().tensor(np.float32([[1, 2, 3]]))
print(dx.ops.reduce(x, "sum").item(), dx.array_api.max(x).item(), dx.dispatch.Model.__name__)
print(dx.Session("model.onnx").run({"x": x})["total"].item())
shader = dx.Shader("RWBuffer<float> y; [numthreads(1, 1, 1)] void main() { y[0] = 7; }")
shader.dispatch(1, {"y": x})
print(x.numpy().tolist())
print([each.library.path.is_relative_to(sys._MEIPASS) for each in (dx.raw.directml, dx.raw.ort, dx.raw.dxc)])
"""
# Runs in the bed. The app then runs with no Python's packages in sight.
FREEZE_AND_RUN = """
import glob, os, shutil, subprocess, sys
from tests.onnx.models import AFFINE
with open("model.onnx", "wb") as file:
    file.write(AFFINE)
os.environ["PYTHONPATH"] = os.path.abspath("packages")
os.environ["PYINSTALLER_CONFIG_DIR"] = os.path.abspath("config")
subprocess.run([sys.executable, "-m", "PyInstaller", "--log-level", "WARN", "app.py"], check=True)
del os.environ["PYTHONPATH"]
os.rename("packages", "gone")
for file in glob.glob("dist/app/_internal/ucrtbase.dll"):  # Wine's own lacks what NumPy needs
    shutil.copy(file, "dist/app")
subprocess.run([os.path.abspath("dist/app/app.exe")], check=True)
"""
PYINSTALLER = ("pyinstaller==6.22.3", "pyinstaller-hooks-contrib", "altgraph", "pefile", "pywin32-ctypes", "setuptools")
# Runs in the bed: pip, on a machine that calls itself ARM64, says what it would install.
PIP_ON_ARM64 = """
import platform, runpy
platform.machine = lambda: "ARM64"
runpy.run_module("pip", run_name="__main__")
"""


def in_the_bed(folder, *arguments):
    result = subprocess.run(
        [sys.executable, "-m", "tools.testbed", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(CHECKOUT), "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        timeout=1800,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True).stdout


def build_wheel(source, folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, source)
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(CHECKOUT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def wheel_from_git(tmp_path_factory):
    """What pip makes of a git URL; Wine has no git. The repository is a commit of the working tree as it is now."""
    repository = tmp_path_factory.mktemp("repository")
    for name in git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0"):
        if (file := CHECKOUT / os.fsdecode(name)).is_file():
            copy = repository / file.relative_to(CHECKOUT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        git(repository, *command)
    return build_wheel(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("from-git"))


def read_headers(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        [file] = [file for file in archive.namelist() if file.endswith(f".dist-info/{name}")]
        return email.message_from_bytes(archive.read(file))


def test_the_wheel_is_pure_and_holds_the_whole_package_and_nothing_else(wheel):
    assert wheel.name.endswith("-py3-none-any.whl")
    assert read_headers(wheel, "WHEEL")["Root-Is-Purelib"] == "true"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = [file for suffix in ("py", "pyi", "h") for file in CHECKOUT.glob(f"pydxml/**/*.{suffix}")]
    assert packed == {
        "pydxml/py.typed",
        "pydxml/raw/_headers.json",
        "pydxml/raw/_model.json",
        *(file.relative_to(CHECKOUT).as_posix() for file in sources),
    }


def test_the_wheel_carries_the_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        texts = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist() if "/licenses/" in name}
    assert texts == {name: (CHECKOUT / name).read_bytes() for name in ("LICENSE", "NOTICE")}
    assert b"Microsoft" in texts["NOTICE"]
    assert read_headers(wheel, "METADATA")["License-Expression"] == "MIT"


def test_pyinstaller_is_led_to_the_hook(wheel):
    [distribution] = importlib.metadata.distributions(path=[str(wheel)])
    [entry] = distribution.entry_points.select(group="pyinstaller40", name="hook-dirs")
    assert [Path(folder, "hook-pydxml.py").is_file() for folder in entry.load()()] == [True]


def test_the_wheel_is_for_python_3_11_and_later(wheel):
    supported = SpecifierSet(read_headers(wheel, "METADATA")["Requires-Python"])
    assert list(supported.filter(["3.10", "3.11", "3.12", "3.15"])) == ["3.11", "3.12", "3.15"]


@pytest.mark.parametrize(
    ("system", "machine", "needed"),
    [
        pytest.param("Windows", "AMD64", {"onnxruntime-directml", "onnxruntime-ep-webgpu"}, id="x64"),
        pytest.param("Windows", "ARM64", {"onnxruntime-windowsml", "onnxruntime-ep-webgpu"}, id="ARM64"),
        pytest.param("Windows", "x86", set(), id="x86"),
        pytest.param("Linux", "x86_64", set(), id="WSL"),
        pytest.param("Linux", "aarch64", set(), id="WSL on ARM64"),
    ],
)
def test_the_dlls_are_asked_for_only_where_they_have_wheels(wheel, system, machine, needed):
    sys_platform, os_name = ("win32", "nt") if system == "Windows" else ("linux", "posix")
    there = {"platform_system": system, "platform_machine": machine, "sys_platform": sys_platform, "os_name": os_name}
    requirements = map(Requirement, read_headers(wheel, "METADATA").get_all("Requires-Dist"))
    asked = {each.name for each in requirements if not each.marker or each.marker.evaluate(there)}
    assert asked == {"ml-dtypes", "numpy", "onnx", "onnx-ir", "pillow", "platformdirs", "tqdm", *needed}


@pytest.mark.parametrize("source", ["wheel", "wheel_from_git"])
def test_installed_outside_the_checkout_it_runs_the_main_job(source, request, tmp_path):
    file = request.getfixturevalue(source)
    shutil.copy(file, tmp_path)
    printed = in_the_bed(tmp_path, "-c", INSTALL_AND_RUN, file.name)
    version = read_headers(file, "METADATA")["Version"]
    for expected in (r"from env\Lib\site-packages\pydxml", f"pydxml {version}\n", "Adapters", "float16", "6, 15, 24"):
        assert expected in printed


@pytest.mark.long
def test_a_frozen_app_runs_on_the_dlls_that_it_carries(wheel, tmp_path):
    for_windows = ("--no-deps", "--only-binary=:all:", "--platform=win_amd64", "--no-compile")
    pip("install", *for_windows, "--target", tmp_path / "packages", wheel, *PYINSTALLER)
    (tmp_path / "app.py").write_text(APP)
    printed = in_the_bed(tmp_path, "-c", FREEZE_AND_RUN).splitlines()
    assert printed == ["6.0 3.0 Model", "14.0", "[[7.0, 2.0, 3.0]]", "[True, True, True]"]


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="it takes the wheels that the bed was made from")
def test_the_manuals_step_gives_x64_python_on_arm64_its_wheels(wheel, tmp_path):
    manual = (CHECKOUT / "docs/install.md").read_text("utf-8")
    [step] = re.findall(r"## x64 Python on ARM64.*?^pip install (.*?)$", manual, re.DOTALL | re.MULTILINE)
    shutil.copy(wheel, tmp_path)
    dry_run = ("--isolated", "--no-cache-dir", "install", "--dry-run", "--ignore-installed", "--no-index")
    pip("download", "--no-deps", "--only-binary=:all:", "--platform=win_amd64", f"--python-version={VERSION}",
        RUNTIMES["windowsml"], "--dest", tmp_path)  # fmt: skip
    places = "--find-links", windows_path(cache_dir() / "bed/wheels"), "--find-links", windows_path(tmp_path)
    words = [wheel.name if word == "." else word for word in step.split()]
    brought = in_the_bed(tmp_path, "-c", PIP_ON_ARM64, *dry_run, *places, *words).splitlines()[-1]
    assert ("directml" in brought, "windowsml" in brought, "webgpu" in brought) == (False, True, True)
