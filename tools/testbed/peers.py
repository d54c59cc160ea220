"""Compiles benchmarks/peer.cpp, the C++ that the benchmarks time pydxml against."""

from pathlib import Path

from tools.packages import SetupError, headers, zig
from tools.packages.cache import cache_folder, fingerprint, made_once, progress
from tools.packages.host import run
from tools.packages.pypi import ZIG
from tools.testbed import standins
from tools.testbed.paths import CHECKOUT

SOURCE = CHECKOUT / "benchmarks/peer.cpp"
# Given to zig itself, another -O would have it build its C runtime a second time.
FLAGS = (*standins.FLAGS, "-Xclang", "-O2", "-target", standins.WINDOWS)


def environment() -> dict[str, str]:
    """$PYDXML_BENCHMARK_PEER. A failed build is reported, and fails only the rows that need it."""
    try:
        folder = cache_folder("bed", "peers") / fingerprint(ZIG, *FLAGS, SOURCE)
        made_once(folder, "compiling the benchmarks' C++ peer", _compile)
    except (SetupError, FileNotFoundError) as error:
        progress(f"the C++ peer is not built, so the benchmarks that use it will fail: {error}")
        return {}
    return {"PYDXML_BENCHMARK_PEER": str(folder / "peer.dll")}


def _compile(folder: Path) -> None:
    run(zig(), "c++", *FLAGS, "-I", headers.directx().path, SOURCE, "-o", folder / "peer.dll")
