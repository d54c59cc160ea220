"""The Python that tests/host runs in: the host's, with the test dependencies and none of the host's packages."""

import sys
import sysconfig
import venv
from pathlib import Path

from tools.packages.cache import cache_folder, fingerprint, made_once
from tools.packages.pypi import python_packages
from tools.testbed.paths import HOST_REQUIREMENTS


def host_python() -> Path:
    lines = HOST_REQUIREMENTS.read_text(encoding="utf-8").splitlines()
    packages = python_packages(*(line for line in lines if line and not line.startswith("#")))
    python = Path("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def fill(folder: Path) -> None:
        venv.create(folder, symlinks=sys.platform != "win32")
        site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (site_packages / "tests.pth").write_text(f"import sys; sys.path.append({str(packages)!a})", encoding="ascii")

    folder = cache_folder("bed") / f"host-{fingerprint(str(packages), sys.base_prefix, sys.version)}"
    return made_once(folder, "making the environment for tests/host", fill) / python


if __name__ == "__main__":
    print(host_python())
