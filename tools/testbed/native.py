"""The bed on Windows: a virtual environment in the cache."""

import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.packages.cache import cache_folder, fingerprint, locked, progress
from tools.packages.host import run
from tools.packages.pypi import pip_environment
from tools.testbed.paths import REQUIREMENTS


def virtual_environment() -> Path:
    """The environment's python.exe. It is made in place, because a virtual environment cannot be moved."""
    folder = cache_folder("bed") / f"venv-{fingerprint(sys.base_prefix, sys.version, sysconfig.get_platform())}"
    python, installed = folder / "Scripts/python.exe", folder / "installed"
    wanted = fingerprint(REQUIREMENTS)
    with locked(folder, "installing the test dependencies"):
        if not installed.exists() or installed.read_text(encoding="utf-8") != wanted:
            progress(f"installing the test dependencies into {folder}")
            if not installed.exists():
                run(sys.executable, "-m", "venv", "--clear", folder)
            run(python, "-m", "pip", "install", "--no-deps", "--no-compile", "-r", REQUIREMENTS, env=pip_environment())
            installed.write_text(wanted, encoding="utf-8")
    return python


def run_python(arguments: Sequence[str], import_path: Sequence[str], variables: Mapping[str, str]) -> int:
    python = virtual_environment()
    # The console sends Ctrl-C to the child too, which decides what it means.
    signal.signal(signal.SIGINT, lambda *_: None)
    env = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(import_path)}
    status = subprocess.call([python, *arguments], env=env)
    return status - (1 << 32) if status >= 1 << 31 else status  # sys.exit takes a signed 32-bit number
