"""Fetches what the tools need from Debian, PyPI and conda-forge into one cache folder, without root."""

from tools.packages.cache import SetupError, Unpacked, cache_dir
from tools.packages.conda import conda_package
from tools.packages.debian import debian_package
from tools.packages.pypi import pypi_package, use_python_packages, zig

__all__ = [
    "SetupError",
    "Unpacked",
    "cache_dir",
    "conda_package",
    "debian_package",
    "pypi_package",
    "use_python_packages",
    "zig",
]
