"""Where kernels note an index that is out of range, for the host to raise at its next wait."""

from __future__ import annotations

from pydxml.compute.ir._trace import STATUS
from pydxml.compute.rewrite._indexing import raise_reported
from pydxml.runtime import Array, Stream


class Status:
    """Callers hold the stream's lock."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.memory, self._is_watched = stream, stream.upload(STATUS), False

    def watch(self) -> None:
        """Call this after work that may write it."""
        if not self._is_watched:
            self._is_watched = True
            self._stream.check_later(self.memory, self._check)

    def _check(self, status: Array) -> None:
        self._is_watched = False
        if status.any():
            self._stream.copy(self.memory, self._stream.upload(STATUS))
            raise_reported(status)
