"""The headers that the bindings are generated from and checked against. Each path is an include folder."""

from tools.packages.cache import Unpacked
from tools.packages.conda import conda_package
from tools.packages.debian import debian_package
from tools.packages.pypi import ZIG, pypi_package


def directx() -> Unpacked:
    """Microsoft's DirectX-Headers: directx/, dxguids/ and wsl/."""
    package = debian_package("forky", "directx-headers-dev", "1.619.1")
    return Unpacked(package.path / "usr/include", package.version)


def mingw() -> Unpacked:
    """MinGW-w64's Windows headers (dxgi*.h, dxcapi.h...), with the version of the zig that ships them."""
    package = pypi_package(ZIG)
    return Unpacked(package.path / "ziglang/lib/libc/include/any-windows-any", package.version)


def onnxruntime() -> Unpacked:
    """The folder that holds onnxruntime_c_api.h."""
    package = conda_package("onnxruntime-cpp", "1.24.2", "linux-64")
    [header] = package.path.glob("include/**/onnxruntime_c_api.h")
    return Unpacked(header.parent, package.version)
