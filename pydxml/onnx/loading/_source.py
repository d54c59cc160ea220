"""A model's file or bytes, and the files of its weights, as they were when the session was made."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pydxml.onnx.providers._native import Weights
from pydxml.raw import ArgumentError

MAX_BYTES = 2**31 - 1  # protobuf's limit


class Span(NamedTuple):
    location: str
    start: int
    end: int


class Source:
    """A file is known by its location, which is ONNX's word for its path from the model's folder."""

    def __init__(self, given: Path | bytes) -> None:
        self.path = given if isinstance(given, Path) else None
        self.name = str(self.path or "the model given as bytes")
        self.location = self.path.name if self.path else "model.onnx"
        self._held: dict[str, bytes] = {} if isinstance(given, Path) else {self.location: given}
        self._stamps: dict[str, tuple[int, int]] = {}
        if self.path and not self.path.is_file():
            raise ArgumentError(f"{self.name} {'is a folder, not a file' if self.path.is_dir() else 'does not exist'}")
        self.size = len(given) if isinstance(given, bytes) else self._unchanged(self.location).stat().st_size
        if not self.size:
            raise ArgumentError(f"{self.name} is empty")
        if self.size > MAX_BYTES:
            raise ArgumentError(
                f"{self.name} has {self.size:,} bytes, and ONNX's limit is 2 GiB; save its weights as external data"
            )
        self.is_ort_format = bytes(self.view(self.location)[4:8]) == b"ORTM"

    def not_a_model(self, why: object) -> ArgumentError:
        return ArgumentError(f"{self.name} is not an ONNX model, or it is cut short: {why}")

    def require(self, files: Mapping[str, int]) -> None:
        """Check the weights' files: the DirectML provider reports one that it cannot read as a bare E_FAIL."""
        for location in files.keys() - {self.location}:
            keeps = f"{self.name} keeps its weights in"
            if not self.path:
                raise ArgumentError(f"{keeps} {location}, so give its path rather than its bytes")
            if Path(location).anchor or ".." in Path(location).parts:
                raise ArgumentError(f"{keeps} {location}, but ONNX allows only files in its folder")
            if location in self._held:
                continue
            if location not in self._stamps and not (self.path.parent / location).is_file():
                raise ArgumentError(f"{keeps} {self.path.parent / location}, which does not exist")
            path, needed = self._unchanged(location), files[location]
            if (size := path.stat().st_size) < max(needed, 1):
                raise ArgumentError(f"{self.name} keeps {needed:,} bytes of weights in {path}, which has only {size:,}")

    def hold(self, location: str) -> bytes:
        """The file's content, which serves in its place until `release`."""
        if location not in self._held:
            self._held[location] = self._unchanged(location).read_bytes()
        return self._held[location]

    def release(self) -> None:
        if self.path:
            self._held.clear()

    def view(self, location: str) -> Any:
        """The content, read only where it is used."""
        if location in self._held:
            return np.frombuffer(self._held[location], "u1")
        return np.memmap(self._unchanged(location), mode="r")

    def digest(self, spans: Iterable[Span]) -> str:
        digest, views = hashlib.sha256(), dict[str, Any]()
        for location, start, end in spans:
            if location not in views:
                views[location] = self.view(location)
            digest.update(views[location][start:end])
        return digest.hexdigest()

    def weights(self, locations: Iterable[str], *, copied: bool) -> Weights:
        """ONNX Runtime 1.24 opens no path outside the ANSI code page, and follows no link out of the folder."""
        if self.path and not copied and locations:
            paths = [self.path.parent / each for each in locations]
            if (
                str(paths).isascii()
                and not any(map(Path.is_symlink, paths))
                and not any(map(self._has_changed, locations))
            ):
                return self.path.parent
        return {location: self.view(location) for location in locations}

    def _has_changed(self, location: str) -> bool:
        assert self.path
        try:
            status = (self.path.parent / location).stat()
        except FileNotFoundError:
            return True
        stamp = status.st_size, status.st_mtime_ns
        return self._stamps.setdefault(location, stamp) != stamp

    def _unchanged(self, location: str) -> Path:
        assert self.path
        if self._has_changed(location):
            raise ArgumentError(f"{self.path.parent / location} has changed since it was loaded; make a new session")
        return self.path.parent / location
