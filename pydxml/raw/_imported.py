"""Which of the DLLs that a DLL needs are absent. Windows says only that one is."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def absent_imports(file: Path) -> list[str]:
    """At any depth, among the files beside it."""
    pending, seen, absent = [file], {file.name.lower()}, []
    while pending:
        with suppress(OSError, struct.error, ValueError, StopIteration, RuntimeError):  # it may be damaged
            for name in _imported_by(pending.pop().read_bytes()):
                if name.lower() in seen:
                    continue
                seen.add(name.lower())
                if (file.parent / name).is_file():
                    pending.append(file.parent / name)
                elif not _is_loadable(name):
                    absent.append(name)
    return absent


def _is_loadable(name: str) -> bool:
    try:
        ctypes.CDLL(name)  # from where the loader looks, which is not the current folder or PATH
    except OSError:
        return False
    return True


def _imported_by(image: bytes) -> Iterator[str]:
    """The names in a PE file's import directory."""
    (header,) = struct.unpack_from("<I", image, 0x3C)
    count, optional_size, magic = struct.unpack_from("<6xH12xH2xH", image, header)
    (directory,) = struct.unpack_from("<I", image, header + 24 + (120 if magic == 0x20B else 104))
    sections = [struct.unpack_from("<12xIII", image, header + 24 + optional_size + 40 * at) for at in range(count)]

    def in_file(address: int) -> int:
        return int(next(address - start + offset for start, size, offset in sections if 0 <= address - start < size))

    while directory and (name := struct.unpack_from("<12xI", image, in_file(directory))[0]):
        yield image[in_file(name) : image.index(0, in_file(name))].decode("latin-1")
        directory += 20
