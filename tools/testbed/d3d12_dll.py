"""Builds the bed's d3d12.dll from d3d12/: a Linux library that Wine loads as if it were one of its own DLLs."""

from pathlib import Path

from tools.packages import zig
from tools.packages.cache import cache_folder, fingerprint, made_once
from tools.packages.host import run
from tools.testbed.paths import CHECKOUT
from tools.testbed.root import LIB, WINE_LIBS

SOURCES = CHECKOUT / "tools/testbed/d3d12"
FLAGS = ("-target", "x86_64-linux-gnu", "-O2", "-fPIC", "-g0")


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
        run(
            *(root / "usr/lib/wine/winebuild", "-m64", "--dll", "-fPIC", "-F", "d3d12.dll"),
            *("-E", SOURCES / "d3d12.spec", "-o", exports, *objects),
            env={"PATH": str(root / "usr/bin")},
            cwd=folder,
        )
        run(
            *(root / "usr/bin/ld", "-shared", "-Bsymbolic", "--no-undefined", "-z", "noexecstack", "-o", library),
            *(exports, *objects),
            *(root / LIB / name for name in ("libvkd3d.so.1", "libc.so.6", "ld-linux-x86-64.so.2")),
        )

    key = fingerprint(root.name, *FLAGS, *sources)
    return made_once(cache_folder("bed", "d3d12") / key, "compiling the bed's d3d12.dll", fill)
