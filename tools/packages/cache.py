"""The cache folder, and making things in it exactly once, whoever else is running and whenever they are stopped."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


class SetupError(Exception):
    """Something could not be fetched or built. The message is meant for the person running the tool."""


class Unpacked(NamedTuple):
    path: Path
    version: str


def cache_dir() -> Path:
    """$PYDXML_CACHE, or pydxml in the user's cache folder."""
    if chosen := os.environ.get("PYDXML_CACHE"):
        return Path(chosen).expanduser().resolve()
    user_cache = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(user_cache or Path.home() / ".cache").resolve() / "pydxml"


def cache_folder(*names: str) -> Path:
    """A folder in the cache, made if need be."""
    folder = cache_dir().joinpath(*names)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make {folder} ({error.strerror}); set PYDXML_CACHE to a writable folder") from error
    return folder


def progress(message: str) -> None:
    print(f"pydxml: {message}", file=sys.stderr, flush=True)


def fingerprint(*parts: str | Path) -> str:
    """A short hash of the given strings, and of the names and contents of the given files."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.name.encode() + b"\0" + part.read_bytes() if isinstance(part, Path) else part.encode()
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()[:12]


def try_lock(file: IO[bytes]) -> bool:
    """Locks the file for this holder alone until it is closed, or returns False if someone else holds it."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def locked(path: Path, what: str | None = None) -> Iterator[None]:
    """Holds the lock for `path`. The system drops it when the holder dies, so it is never stale."""
    with path.with_name(f"{path.name}.lock").open("ab") as file:
        if not try_lock(file):
            if what:
                progress(f"waiting for another run, which is {what}")
            while not try_lock(file):
                time.sleep(0.02)
        yield


def made_once(folder: Path, what: str, fill: Callable[[Path], object]) -> Path:
    """Returns `folder`, having `fill` make its contents first if it is absent. It appears whole or not at all."""
    if not folder.exists():
        with locked(folder, what):
            if not folder.exists():
                progress(what)
                partial = folder.with_name(f"{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder
