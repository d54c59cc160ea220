"""Wine prefixes: one template, and for each run a copy of its registry over the template's drive C."""

import filecmp
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.packages.cache import cache_folder, locked, made_once, try_lock
from tools.testbed.processes import end_descendants
from tools.testbed.root import WINE_DLLS
from tools.testbed.wine import Wine

SETTINGS = (
    (r"HKCU\Software\Wine\Drivers", "Graphics", "null"),
    (r"HKCU\Software\Wine\Direct3D", "renderer", "vulkan"),
)


@contextmanager
def private_wine(root: Path) -> Iterator[Wine]:
    """A started Wine with a prefix, and so a server, of its own: runs cannot disturb or wait for each other."""
    template = _template(root)
    with _run_folder() as folder:
        prefix = folder / "prefix"
        (prefix / "dosdevices").mkdir(parents=True)
        (prefix / "drive_c").symlink_to(template / "drive_c")
        (prefix / "dosdevices/c:").symlink_to("../drive_c")
        (prefix / "dosdevices/z:").symlink_to("/")
        (prefix / ".update-timestamp").write_text("disable", encoding="ascii")
        for registry in template.glob("*.reg"):
            shutil.copy(registry, prefix)
        wine = Wine(root, prefix, folder)
        wine.start_server()
        yield wine


def _template(root: Path) -> Path:
    def fill(prefix: Path) -> None:
        with _run_folder() as scratch:
            wine = Wine(root, prefix, scratch)
            server = wine.start_server()
            wine.run("wineboot", "--init")
            for key, name, value in SETTINGS:
                wine.run("reg", "add", key, "/v", name, "/d", value, "/f")
            server.send_signal(signal.SIGINT)  # on which it saves the registry
            server.wait()
        for copy in (prefix / "drive_c/windows").rglob("*.*"):
            original = root / WINE_DLLS / copy.name
            if original.is_file() and filecmp.cmp(original, copy, shallow=False):
                copy.unlink()
                copy.hardlink_to(original)
        shutil.copy(root / "d3d12.dll", prefix / "drive_c/windows/system32")

    return made_once(root / "prefix", "starting Wine for the first time", fill)


@contextmanager
def _run_folder() -> Iterator[Path]:
    """A folder that goes, with every process started meanwhile, when the block ends. Sweeps up after killed runs."""
    runs = cache_folder("bed", "runs")
    with locked(runs):
        for other in runs.iterdir():
            try:
                with (other / "in-use").open("rb") as mark:
                    abandoned = try_lock(mark)
            except FileNotFoundError:
                abandoned = True
            if abandoned:
                shutil.rmtree(other, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix="", dir=runs))
        in_use = (folder / "in-use").open("wb")
        try_lock(in_use)
    with in_use:
        try:
            yield folder
        finally:
            end_descendants()
            shutil.rmtree(folder, ignore_errors=True)
