"""Unpacking a .deb file with the standard library, on any system."""

import io
import os
import shutil
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from tools.packages.cache import SetupError

AR_MAGIC = b"!<arch>\n"
AR_HEADER_SIZE = 60


def unpack(deb: Path, root: Path, keep: Callable[[str], bool] = lambda name: True) -> None:
    """Unpacks under `root` the files whose names ("usr/bin/...") `keep` accepts."""
    with tarfile.open(fileobj=_data(deb), mode="r|*", bufsize=1 << 14) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if member.isdir() or not keep(str(name)):
                continue
            path = _inside(root, root / name, deb)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if member.isfile():
                content = archive.extractfile(member)
                assert content is not None
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file, 1 << 20)
                path.chmod(member.mode & 0o755 | 0o600)
            elif member.islnk():
                path.hardlink_to(_inside(root, root / member.linkname, deb))
            elif member.issym() and sys.platform != "win32":  # where making a link takes a privilege
                # An absolute link means a file of the package's system, not of the host.
                start = root if member.linkname.startswith("/") else path.parent
                target = _inside(root, start / member.linkname.lstrip("/"), deb)
                path.symlink_to(os.path.relpath(target, path.parent))


def _inside(root: Path, path: Path, deb: Path) -> Path:
    path = Path(os.path.normpath(path))
    if not path.is_relative_to(root):
        raise SetupError(f"{deb} refers to {path}, which is outside {root}")
    return path


def _data(deb: Path) -> io.BytesIO:
    with deb.open("rb") as file:
        if file.read(len(AR_MAGIC)) == AR_MAGIC:
            while header := file.read(AR_HEADER_SIZE):
                size = int(header[48:58])
                if header.startswith(b"data.tar"):
                    return io.BytesIO(file.read(size))
                file.seek(size + size % 2, os.SEEK_CUR)
    raise SetupError(f"{deb} is not a Debian package")
