"""Compiles tests/standins/*.cpp, which play hardware that the machine lacks, against Microsoft's headers."""

import sys
import sysconfig
from pathlib import Path

from tools.packages import SetupError, headers, zig
from tools.packages.cache import cache_folder, fingerprint, made_once, progress
from tools.packages.host import run
from tools.packages.pypi import ZIG
from tools.testbed.paths import CHECKOUT

SOURCES = CHECKOUT / "tests/standins"
PLUGIN = SOURCES / "plugin/plugin.cpp"
FLAGS = ("-std=c++17", "-O1", "-shared", "-fno-exceptions", "-fno-rtti", "-nostdlib++")
WINDOWS = {"win32": "x86", "win-arm64": "aarch64"}.get(sysconfig.get_platform(), "x86_64") + "-windows-gnu"


def environment(*, build: bool) -> dict[str, str]:
    """Their variables, if they are built. A failed build is reported, and fails only the tests that need it."""
    parts = {
        "PYDXML_STANDINS": (sorted([*SOURCES.glob("*.cpp"), *SOURCES.glob("*.h")]), _compile),
        "PYDXML_STANDIN_PLUGIN": ([PLUGIN], _compile_plugin),
    }
    variables = {}
    for variable, (sources, make) in parts.items():
        folder = cache_folder("bed", "standins") / fingerprint(ZIG, WINDOWS, *FLAGS, *sources)
        if build:
            try:
                made_once(folder, "compiling stand-ins (a minute or two the first time)", make)
            except SetupError as error:
                progress(f"some stand-ins are not built, so the tests that use them will fail: {error}")
        if folder.exists():
            variables[variable] = str(folder)
    return variables


def _compile_plugin(folder: Path) -> None:
    run(
        zig(), "c++", *FLAGS, "-I", headers.onnxruntime().path, PLUGIN, "-target", WINDOWS, "-o", folder / "standin.dll"
    )


def _compile(folder: Path) -> None:
    include = headers.directx().path
    for source in SOURCES.glob("*.cpp"):
        command = (zig(), "c++", *FLAGS, "-I", include, source)
        # Under its real name, a DLL would be handed to everyone who later asks for that name, DirectML included.
        run(*command, "-target", WINDOWS, "-o", folder / f"standin_{source.stem}.dll")
        if source.stem == "dxcore" and sys.platform == "linux":
            linux = ("-target", "x86_64-linux-gnu", "-fPIC", "-I", include / "wsl/stubs")
            run(*command, *linux, "-o", folder / "libdxcore.so")
