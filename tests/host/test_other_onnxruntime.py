"""`pydxml doctor` beside the real CPU-only onnxruntime wheel, which only the host can fetch."""

import subprocess
import sys
from pathlib import Path

import pytest

from tools.packages import pypi_package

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
    def run(how):
        wheel = pypi_package("onnxruntime==1.24.4", "win_amd64").path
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
    assert "provider" not in result.stdout.lower()
    assert "-> 6, 15, 24" in result.stdout
