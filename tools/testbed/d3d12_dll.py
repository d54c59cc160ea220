"""Builds the bed's d3d12.dll from d3d12/: a Linux library that Wine loads as if it were one of its own DLLs."""

import os
from pathlib import Path

from tools.packages import zig
from tools.packages.cache import cache_folder, fingerprint, made_once
from tools.packages.host import run
from tools.testbed.paths import CHECKOUT
from tools.testbed.root import LIB, WINE_LIBS

SOURCES = CHECKOUT / "tools/testbed/d3d12"
FLAGS = ("-target", "x86_64-linux-gnu", "-O2", "-fPIC", "-g0")
WINEBUILD_FLAGS = ("-m64", "--dll", "-fPIC", "-F", "d3d12.dll")
LINK_FLAGS = ("-shared", "-Bsymbolic", "--no-undefined", "-z", "noexecstack")


def d3d12_dll(root: Path) -> Path:
    """A folder for WINEDLLPATH. Each state of the sources has its own, so a rebuild disturbs no run."""
    sources = sorted(file for file in SOURCES.iterdir() if file.suffix in {".c", ".h", ".spec"})

    def fill(folder: Path) -> None:
        include = root / "usr/include"
        objects = []
        for source in sources:
            if source.suffix == ".c":
                objects.append(folder / f"{source.stem}.o")
                run(zig(), "cc", *FLAGS, "-I", include / "vkd3d", "-I", include, "-c", source, "-o", objects[-1])
        objects += [root / WINE_LIBS / f"lib{name}.a" for name in ("winecrt0", "kernel32")]
        exports, library = folder / "d3d12.spec.o", folder / "x86_64-unix/d3d12.dll.so"
        library.parent.mkdir()
        winebuild, binutils = root / "usr/lib/wine/winebuild", root / "usr/bin"
        spec = SOURCES / "d3d12.spec"
        # winebuild hands nm's path and a temporary file's to a shell unquoted, so both must be relative.
        env = {"PATH": os.path.relpath(binutils, folder), "TMPDIR": "."}
        run(winebuild, *WINEBUILD_FLAGS, "-E", spec, "-o", exports.name, *objects, env=env, cwd=folder)
        # The Linux libraries come first, so that a name which kernel32 also exports means the Linux function.
        shared = [root / LIB / name for name in ("libvkd3d.so.1", "libc.so.6", "ld-linux-x86-64.so.2")]
        run(binutils / "ld", *LINK_FLAGS, "-o", library, *shared, exports, *objects)

    key = fingerprint(root.name, *FLAGS, *WINEBUILD_FLAGS, *LINK_FLAGS, *sources)
    return made_once(cache_folder("bed", "d3d12") / key, "compiling the bed's d3d12.dll", fill)
