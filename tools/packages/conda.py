"""Packages from conda-forge, through py-rattler, which runs in a process of its own (see _rattler.py)."""

import sys
from pathlib import Path

from tools.packages.cache import Unpacked, cache_folder, made_once
from tools.packages.host import require_certificates, run
from tools.packages.pypi import python_packages

RATTLER = "py-rattler==0.30.0"


def conda_package(name: str, version: str, platform: str) -> Unpacked:
    """The files of one package for a platform such as linux-64, without its dependencies."""

    def fill(folder: Path) -> None:
        _rattler("unpack", platform, f"{name} =={version}", folder)

    folder = cache_folder("conda") / f"{name}-{version}-{platform}"
    return Unpacked(made_once(folder, f"fetching {name} {version} from conda-forge", fill), version)


def conda_environment(specification: str, platform: str, folder: Path) -> None:
    """Unpacks a package and all it needs into `folder`. No install script runs."""
    _rattler("unpack-all", platform, specification, folder)


def _rattler(action: str, platform: str, specification: str, folder: Path) -> None:
    require_certificates()
    script = Path(__file__).with_name("_rattler.py")
    env = {"PYTHONPATH": str(python_packages(RATTLER)), "RATTLER_CACHE_DIR": str(cache_folder("conda", "index"))}
    run(sys.executable, "-P", script, action, platform, specification, folder, env=env)
