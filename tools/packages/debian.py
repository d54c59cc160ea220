"""Single Debian packages, through apt where there is one and straight from a mirror elsewhere."""

import email
import hashlib
import lzma
import os
import re
import shutil
from pathlib import Path

from tools.packages import apt, deb
from tools.packages.cache import SetupError, Unpacked, cache_folder, made_once


def debian_package(suite: str, name: str, minimum: str) -> Unpacked:
    """The suite's current amd64 build of a package, whose upstream version must be `minimum` or later."""

    def fill(folder: Path) -> None:
        if shutil.which("apt-get"):
            with apt.suite(suite) as packages:
                [file] = packages.download(name)
            version = apt.version_of(file)
        else:
            file, version = _download_without_apt(suite, name)
        if _numbers(upstream_version(version)) < _numbers(minimum):
            raise SetupError(f"Debian {suite} has {name} {version}, but {minimum} or later is needed")
        deb.unpack(file, folder)
        (folder / "version").write_text(upstream_version(version), encoding="utf-8")

    folder = made_once(cache_folder("debian") / f"{suite}-{name}-{minimum}", f"fetching {name} from Debian", fill)
    return Unpacked(folder, (folder / "version").read_text(encoding="utf-8"))


def upstream_version(version: str) -> str:
    """A Debian version without its epoch, repacking suffix and revision: 1:2.1+ds-1 gives 2.1."""
    return re.split("[-+~]", version.split(":")[-1])[0]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _download_without_apt(suite: str, name: str) -> tuple[Path, str]:
    mirror = os.environ.get("PYDXML_DEBIAN_MIRROR", "").rstrip("/")
    if not mirror:
        raise SetupError(
            f"{name} comes from Debian, and apt-get is missing. "
            "Set PYDXML_DEBIAN_MIRROR to the https address of a Debian mirror (the folder that holds dists/)"
        )
    index = lzma.decompress(_read(f"{mirror}/dists/{suite}/main/binary-amd64/Packages.xz"))
    for stanza in index.split(b"\n\n"):
        if stanza.startswith(f"Package: {name}\n".encode()):
            fields = email.message_from_bytes(stanza)
            content = _read(f"{mirror}/{fields['Filename']}")
            if hashlib.sha256(content).hexdigest() != fields["SHA256"]:
                raise SetupError(f"{fields['Filename']} does not have the checksum that the mirror's index gives")
            file = cache_folder("tmp") / f"{suite}-{name}.deb"
            file.write_bytes(content)
            return file, fields["Version"]
    raise SetupError(f"Debian {suite} has no package {name}")


def _read(address: str) -> bytes:
    from urllib.request import urlopen  # slow to import, and a warm start has no use for it

    try:
        with urlopen(address, timeout=120) as response:
            return bytes(response.read())
    except OSError as error:
        raise SetupError(f"cannot read {address}: {error}") from error
