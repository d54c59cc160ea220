"""The debug layers' messages: logged, and attached to the errors that they explain."""

from __future__ import annotations

import ctypes
import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from pydxml.raw import DeviceRemovedError, Error, HResultError, d3d12

log = logging.getLogger("pydxml.debug")

NOTES = 16  # the most messages attached to one error

_LEVELS = {
    d3d12.D3D12_MESSAGE_SEVERITY_CORRUPTION: logging.CRITICAL,
    d3d12.D3D12_MESSAGE_SEVERITY_ERROR: logging.ERROR,
    d3d12.D3D12_MESSAGE_SEVERITY_WARNING: logging.WARNING,
    d3d12.D3D12_MESSAGE_SEVERITY_INFO: logging.INFO,
}
# DirectML finds out which metacommands a driver has by trying them.
_HARMLESS = d3d12.D3D12_MESSAGE_ID_META_COMMAND_UNSUPPORTED_PARAMS

_lock = threading.RLock()  # Devices on one adapter share its info queue


class Messages:
    """Reads a device's info queue, to which DirectML's layer writes too.

    It polls: a callback needs a newer Windows, and would run Python inside D3D12's locks.
    """

    def __init__(self, device: d3d12.ID3D12Device) -> None:
        self._native: d3d12.ID3D12InfoQueue | None = device.QueryInterface(d3d12.ID3D12InfoQueue)
        self._discarded = 0
        self._errors: deque[str] = deque(maxlen=NOTES)

    def drain(self) -> None:
        self._log()

    def explain(self, error: BaseException) -> None:
        lines = self._log()
        if isinstance(error, DeviceRemovedError):  # its cause may be many calls back
            lines = [*self._errors, *lines]
        for line in list(dict.fromkeys(lines))[-NOTES:]:
            if line not in getattr(error, "__notes__", ()):
                error.add_note(line)

    def close(self) -> None:
        self.drain()
        with _lock:
            if self._native is not None:
                self._native.close()
                self._native = None

    def _log(self) -> list[str]:
        """Log what has arrived, and return the warnings and errors among it."""
        serious = []
        for level, text in self._take():
            line = f"Debug layer {logging.getLevelName(level).lower()}: {text}"
            log.log(level, "%s", line)
            if level >= logging.WARNING:
                serious.append(line)
            if level >= logging.ERROR:
                self._errors.append(line)
        return serious

    def _take(self) -> list[tuple[int, str]]:
        with _lock:
            if (native := self._native) is None:
                return []
            taken: list[tuple[int, str] | None] = []
            while len(taken) < native.GetNumStoredMessagesAllowedByRetrievalFilter():
                taken.append(_read(native, len(taken)))
            if not taken:
                return []
            native.ClearStoredMessages()
            before, self._discarded = self._discarded, native.GetNumMessagesDiscardedByMessageCountLimit()
            if self._discarded > before:
                taken.append((logging.WARNING, f"{self._discarded - before} more messages did not fit in the queue"))
            return [message for message in taken if message]


@contextmanager
def explaining(messages: Messages | None) -> Iterator[None]:
    """For the making of a device, which an error ends."""
    try:
        yield
    except Error as error:
        if messages:
            messages.explain(error)
            messages.close()
        raise


def _read(native: d3d12.ID3D12InfoQueue, index: int) -> tuple[int, str] | None:
    try:
        memory = ctypes.create_string_buffer(native.GetMessage(index, None, 0))
        native.GetMessage(index, memory, len(memory))
    except HResultError:  # other code has just cleared the queue
        return None
    message = d3d12.D3D12_MESSAGE.from_buffer(memory)
    if message.ID == _HARMLESS:
        return None
    return _LEVELS.get(message.Severity, logging.DEBUG), (message.pDescription or "").strip()
