"""`pydxml doctor` beside the real CPU-only onnxruntime wheel, which only the host can fetch."""

import subprocess
import sys
from pathlib import Path

import pytest

from tools.packages import pypi_package
from tools.testbed.wheels import RUNTIMES

# Lays the wheel's files out ahead of the bed's packages. Installed over the DirectML wheel, it leaves DirectML.dll be.
DOCTOR = """
import os, shutil, sys
from pydxml.cli import main
from pydxml.raw import directml

wheel, site, how = (os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2]), sys.argv[3])
os.makedirs(f"{site}/onnxruntime/capi")
for file in ("onnxruntime/__init__.py", "onnxruntime/capi/onnxruntime.dll"):
    shutil.copy(f"{wheel}/{file}", f"{site}/{file}")
for entry in os.listdir(wheel):
    if entry.endswith(".dist-info"):
        shutil.copytree(f"{wheel}/{entry}", f"{site}/{entry}")
if how == "over":
    shutil.copy(directml.library.find(), f"{site}/onnxruntime/capi")
else:
    os.environ["PYDXML_DIRECTML"] = str(directml.library.find())
    os.environ["PYDXML_ONNXRUNTIME"] = str(directml.library.find().with_name("onnxruntime.dll"))
sys.path.insert(0, site)
sys.exit(main(["doctor"]))
"""


@pytest.fixture
def doctor(tmp_path):
    def run(how, name="onnxruntime==1.24.4"):
        wheel = pypi_package(name, "win_amd64", "3.12").path
        command = [sys.executable, "-m", "tools.testbed", "-c", DOCTOR, wheel, tmp_path, how]
        return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)

    return run


def test_installed_over_the_directml_wheel_it_is_named(doctor):
    result = doctor("over")
    assert result.returncode == 1, result.stdout + result.stderr
    assert "onnxruntime was installed over onnxruntime-directml" in result.stdout
    assert "pip uninstall -y onnxruntime onnxruntime-directml" in result.stdout
    assert "-> 6, 15, 24" in result.stdout


def test_with_the_variables_from_the_manual_both_can_stay(doctor):
    result = doctor("beside")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "provider" not in result.stdout.partition("Providers for ONNX models")[0].lower()
    assert "-> 6, 15, 24" in result.stdout


def test_the_two_wheels_that_have_directml_overwrite_each_other_too(doctor):
    result = doctor("over", RUNTIMES["windowsml"])
    assert "onnxruntime-directml and onnxruntime-windowsml have overwritten each other's files" in result.stdout
    assert "pip uninstall -y onnxruntime-windowsml onnxruntime-directml" in result.stdout


def test_so_does_any_other_wheel_with_that_folder(doctor):
    result = doctor("over", "onnxruntime-openvino==1.24.1")
    assert "onnxruntime-openvino was installed over onnxruntime-directml" in result.stdout


def test_qnns_plugin_has_a_folder_of_its_own(tmp_path):
    """Only its record counts, so that stands for the 200 MB of the wheel."""
    (record := tmp_path / "onnxruntime_qnn-2.7.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: onnxruntime-qnn\nVersion: 2.7.0\n")
    (record / "top_level.txt").write_text("onnxruntime_qnn\n")
    script = "import sys; sys.path.append(sys.argv[1]); import pydxml.onnx as o; print(o.overwritten_wheel())"
    command = [sys.executable, "-m", "tools.testbed", "-c", script, tmp_path]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True, timeout=600).strip() == "None"
