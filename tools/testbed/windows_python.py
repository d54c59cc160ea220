"""The bed's Windows half: conda-forge's CPython with the wheels of requirements.txt."""

import os
import shutil
from pathlib import Path

from tools.packages.cache import cache_folder, fingerprint, made_once
from tools.packages.conda import conda_environment
from tools.packages.pypi import pip
from tools.testbed.paths import REQUIREMENTS

VERSION = "3.12"
UNUSED = ("Library", "Lib/test", "Lib/idlelib", "Lib/tkinter", "Lib/turtledemo", "Tools", "info", "site-packages")


def windows_python() -> Path:
    """The path of python.exe. Each state of the requirements has its own, so a change disturbs no run."""

    def fill(folder: Path) -> None:
        shutil.copytree(_interpreter(), folder, copy_function=os.link, dirs_exist_ok=True)
        wheels = cache_folder("bed", "wheels")
        wanted = ("--no-deps", "--only-binary=:all:", "--platform=win_amd64", f"--python-version={VERSION}")
        pip("download", *wanted, "-r", REQUIREMENTS, "--dest", wheels)
        target = ("--no-compile", "--target", folder / "Lib/site-packages")
        pip("install", *wanted, "-r", REQUIREMENTS, "--no-index", "--find-links", wheels, *target)

    folder = cache_folder("bed") / f"python-{fingerprint(VERSION, REQUIREMENTS)}"
    return made_once(folder, "installing DirectML, ONNX Runtime and the test dependencies", fill) / "python.exe"


def _interpreter() -> Path:
    def fill(folder: Path) -> None:
        conda_environment(f"python {VERSION}.* *_cpython", "win-64", folder)
        # An activated conda environment has Library/bin on its PATH. Beside the extension modules, none is needed.
        for dll in folder.glob("Library/bin/*.dll"):
            if not (folder / dll.name).exists():
                dll.rename(folder / "DLLs" / dll.name)
        for name in UNUSED:
            shutil.rmtree(folder / name, ignore_errors=True)
        for symbols in folder.rglob("*.pdb"):
            symbols.unlink()

    return made_once(cache_folder("bed") / f"cpython-{VERSION}", f"fetching Python {VERSION} for Windows", fill)
