"""Wheels from the package index that pip is configured for."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

from tools.packages.cache import Unpacked, cache_folder, fingerprint, made_once
from tools.packages.debian import debian_package
from tools.packages.host import require_certificates, run

ZIG = "ziglang==0.15.2"


def pip(*arguments: str | Path) -> str:
    """Runs pip in the host's Python. Debian's Python comes without one, so there it is fetched first."""
    require_certificates()
    if importlib.util.find_spec("pip"):
        program: list[str | Path] = ["-m", "pip"]
    else:
        [wheel] = debian_package("trixie", "python3-pip-whl", "23").path.glob("usr/share/python-wheels/pip-*.whl")
        program = [wheel / "pip"]
    return run(sys.executable, "-B", *program, *arguments, env=pip_environment())


def pip_environment() -> dict[str, str]:
    """Overrides for the user's settings that would send pip outside the cache, or stop it."""
    return {
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",
        "PIP_REQUIRE_VIRTUALENV": "0",
        "PIP_ROOT_USER_ACTION": "ignore",
        "PIP_USER": "0",
    }


def python_packages(*requirements: str) -> Path:
    """A folder that holds the packages, and those they need, for the host's Python."""
    key = fingerprint(*sorted(requirements), sysconfig.get_platform(), sys.implementation.cache_tag)
    return _installed(key, requirements)


def use_python_packages(*requirements: str) -> Path:
    """Makes the packages importable, ahead of any that the host has. Returns their folder."""
    folder = python_packages(*requirements)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return folder


def pypi_package(requirement: str, platform: str | None = None, python: str | None = None) -> Unpacked:
    """One wheel without its dependencies: the host's, or that for a platform tag (win_amd64) and a Python version."""
    key = fingerprint(requirement, platform or sysconfig.get_platform(), *filter(None, [python]))
    target = [f"--{name}={value}" for name, value in (("platform", platform), ("python-version", python)) if value]
    folder = _installed(key, (requirement,), "--no-deps", *target)
    [metadata] = folder.glob("*.dist-info")
    return Unpacked(folder, metadata.stem.partition("-")[2])


def zig() -> Path:
    """The zig program, a C and C++ compiler for every target. Also points its caches into ours, through os.environ."""
    os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(cache_folder("zig"))
    return pypi_package(ZIG).path / "ziglang" / ("zig.exe" if sys.platform == "win32" else "zig")


def _installed(key: str, requirements: tuple[str, ...], *options: str) -> Path:
    def fill(folder: Path) -> None:
        pip("install", "--only-binary=:all:", "--no-compile", "--target", folder, *options, *requirements)

    return made_once(cache_folder("pypi") / key, f"fetching {', '.join(requirements)} from PyPI", fill)
