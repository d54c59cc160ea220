"""The Agility SDK: a newer Direct3D 12 runtime, taken from a folder."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from pydxml.raw import ArgumentTypeError, HResultError, LibraryError, UnsupportedError, d3d12

VARIABLE = "PYDXML_AGILITY_SDK"

Choice: TypeAlias = str | os.PathLike[str] | Literal[False] | None


class Sdk(NamedTuple):
    folder: Path
    version: int

    def __str__(self) -> str:
        return f"Agility SDK {self.version} in {self.folder}"


def chosen(folder: Choice) -> Sdk | None:
    """The SDK in `folder`, or for None the one that the environment names. No SDK means the system's runtime."""
    source = "agility_sdk"
    if folder is None:
        folder, source = os.environ.get(VARIABLE) or False, VARIABLE
        if folder and not Path(folder).is_absolute():
            raise LibraryError(f"{VARIABLE} must be the full path of a folder, not {folder}")
    if folder is False:
        return None
    if not isinstance(folder, str | os.PathLike) or folder == "":
        raise ArgumentTypeError(f"agility_sdk must be a folder, None or False, not {folder!r}")
    core = Path(folder).absolute() / "D3D12Core.dll"
    if not core.is_file():
        raise LibraryError(
            f"there is no {core}: {source} must be the folder of that file, such as build\\native\\bin\\x64 in the "
            "Microsoft.Direct3D.D3D12 NuGet package"
        )
    return Sdk(core.parent, _version(core))


def create_factory(sdk: Sdk) -> d3d12.ID3D12DeviceFactory:
    """A factory has settings of its own, so nothing done to it can remove a device."""
    d3d12.library.load()
    try:
        configuration = d3d12.D3D12GetInterface(d3d12.CLSID_D3D12SDKConfiguration, d3d12.ID3D12SDKConfiguration1)
    except (LibraryError, HResultError) as error:
        raise UnsupportedError(f"this Windows is too old to load {sdk} into a running program: {error}") from None
    with configuration:
        try:
            factory = configuration.CreateDeviceFactory(sdk.version, f"{sdk.folder}{os.sep}", d3d12.ID3D12DeviceFactory)
        except HResultError as error:
            advice = "A preview SDK needs Developer Mode"
            if not str(sdk.folder).isascii():  # the path is a char string, in an encoding that is not documented
                advice += ", and the folder may need a path in ASCII"
            raise LibraryError(f"Direct3D 12 refuses {sdk}: {error}. {advice}") from None
    # Some drivers allow a process only one device on an adapter.
    factory.SetFlags(d3d12.D3D12_DEVICE_FACTORY_FLAG_ALLOW_RETURNING_EXISTING_DEVICE)
    return factory


def _version(core: Path) -> int:
    if sys.platform != "win32":
        raise UnsupportedError("the Agility SDK exists only on Windows")
    try:
        dll = ctypes.CDLL(str(core))
    except OSError as error:
        raise LibraryError(f"{core} cannot be loaded; is it for this Python's architecture? {error}") from None
    try:
        return ctypes.c_uint32.in_dll(dll, "D3D12SDKVersion").value
    except ValueError:
        raise LibraryError(f"{core} has no export D3D12SDKVersion, so it is not a Direct3D 12 runtime") from None
    finally:
        ctypes.WinDLL("kernel32").FreeLibrary(ctypes.c_void_p(dll._handle))
