"""The child process: it does the checks that it is sent, on one device, and says what came of each."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from pydxml.adapters import Adapter
from pydxml.compute import Device, UnfusedWarning
from pydxml.onnx import Provider, list_providers
from pydxml.raw import ArgumentError, DeviceRemovedError, HResultError, LibraryError, OrtError, UnsupportedError
from pydxml.selftest import _features
from pydxml.selftest._case import WrongValueError
from pydxml.selftest._checks import CHECKS, Check

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Status: TypeAlias = Literal[
    "ok", "unsupported", "skipped", "wrong", "refused", "debug", "error", "removed", "crashed", "hung"
]
OPEN, CLOSE = Check("device-open"), Check("device-close")

_NO_ERROR_DIALOGS = 0x8003  # SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX and SEM_NOOPENFILEERRORBOX


class Outcome(NamedTuple):
    status: Status
    detail: str = ""
    messages: tuple[str, ...] = ()
    facts: Mapping[str, Any] | None = None  # of the device, from OPEN


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []
        self.lacks_directml = False

    def emit(self, record: logging.LogRecord) -> None:
        if (line := record.getMessage()).startswith("Debug layer"):
            self.lines.append(line)
        else:  # the log's one other warning is the advice to install it
            self.lacks_directml = True


class Bench:
    device: Device

    def __init__(self, adapter: Adapter, metacommands: bool, debug: bool) -> None:
        self._adapter, self._metacommands, self._debug = adapter, metacommands, debug
        self._messages = _Messages()

    def attempt(self, check: Check) -> Outcome:
        logger, self._messages.lines = logging.getLogger("pydxml.debug"), []
        logger.addHandler(self._messages)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)  # graph mode only warns when it finds itself wrong
                outcome = self._do(check)
        except Exception as error:
            outcome = self._judge(error)
            if check == OPEN and outcome.status == "unsupported":  # a run in which nothing ran is no pass
                outcome = outcome._replace(status="refused")
        finally:
            logger.removeHandler(self._messages)
        messages = tuple(dict.fromkeys(self._messages.lines))
        return outcome._replace(
            status="debug" if messages and outcome.status == "ok" else outcome.status, messages=messages
        )

    def _do(self, check: Check) -> Outcome:
        if check == OPEN:
            return self._open()
        if check == CLOSE:
            self.device.close()
            return Outcome("ok")
        work = CHECKS[check]
        if work.needs:
            try:
                work.needs.find()
            except LibraryError as error:
                return Outcome("skipped", str(error))
        try:
            work.do(self.device)
        finally:
            if not self.device.closed:
                self.device.synchronize()  # so that a removal or a message is laid to this check, and not the next
        return Outcome("ok")

    def _open(self) -> Outcome:
        layers = ["Direct3D 12"] if self._debug else []
        try:
            # The checks are tiny, so one that meets the timeout has hung, and Windows should reset the GPU.
            self.device = device = Device(
                self._adapter, metacommands=self._metacommands, debug=self._debug, gpu_timeout=True
            )
        except LibraryError:
            if not self._debug:
                raise
            self._debug = False
            return self._open()
        if self._debug and not self._messages.lacks_directml:
            layers.append("DirectML")
        device.synchronize()
        facts = {
            "feature_level": "{}_{}".format(*device.feature_level),
            "queue": device.queue_type,
            "dtypes": [*map(str, device.dtypes)],
            "float16": str(device.float16),
            "debug_layers": layers,
        }
        return Outcome("ok", facts=facts)

    def _judge(self, error: Exception) -> Outcome:
        if isinstance(error, UnfusedWarning):
            return Outcome("unsupported", str(error))
        if isinstance(error, WrongValueError | RuntimeWarning):
            return Outcome("wrong", str(error))
        if isinstance(error, DeviceRemovedError):
            return Outcome("removed", str(error))
        if _is_refusal(error):
            # A GPU must run all that its feature level and types promise. An NPU's driver takes what it likes.
            return Outcome("unsupported" if self._adapter.kind == "npu" else "refused", str(error))
        if isinstance(error, UnsupportedError):
            return Outcome("unsupported", str(error))
        return _mishap(error)


def _mishap(error: Exception) -> Outcome:
    if type(error) is OSError and str(error).startswith("exception: "):  # ctypes has caught a native fault
        return Outcome("crashed", str(error))
    return Outcome("error", f"{type(error).__name__}: {error}")


def _is_refusal(error: Exception) -> bool:
    """Whether it is DirectML, ONNX Runtime or the driver that turned a valid call down."""
    if isinstance(error, HResultError):
        return error.name in ("DXGI_ERROR_UNSUPPORTED", "E_NOTIMPL")
    if isinstance(error, UnsupportedError):
        return isinstance(error.__cause__, HResultError)
    return type(error) in (ArgumentError, OrtError)


def _try_provider(provider: Provider | None) -> Outcome:
    """With none it lists them, which loads the plugins."""
    try:
        if provider is None:
            return Outcome("ok", facts={"providers": list_providers()})
        _features.provider(provider)
    except LibraryError as error:
        return Outcome("skipped", str(error))
    except WrongValueError as error:
        return Outcome("wrong", str(error))
    except (UnsupportedError, OrtError) as error:
        return Outcome("refused", str(error))
    except Exception as error:
        return _mishap(error)
    return Outcome("ok")


def serve(connection: Connection, adapter: Adapter, metacommands: bool, debug: bool) -> None:
    _answer(connection, Bench(adapter, metacommands, debug).attempt)


def serve_providers(connection: Connection) -> None:
    _answer(connection, _try_provider)


def _answer(connection: Connection, attempt: Callable[[Any], Outcome]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(_NO_ERROR_DIALOGS)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            connection.send(attempt(connection.recv()))
