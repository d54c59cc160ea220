"""The loaded ONNX Runtime, and the few objects that all sessions share."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from pydxml.raw import LibraryError, OrtError, ort

Handle = TypeVar("Handle")

API_VERSION = 24  # the first that tells where each node runs
WHEEL = "onnxruntime-directml"
# These all install into one folder, so the last one installed replaces the others' files.
_OTHER_WHEELS = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-qnn")


class Runtime:
    """Lives as long as the process, as the DLL does."""

    def __init__(self) -> None:
        base = ort.OrtGetApiBase()
        version = base.GetVersionString()
        if [int(part) for part in version.split(".")[:2]] < [1, API_VERSION]:
            raise LibraryError(
                f"{ort.library.path} is ONNX Runtime {version}, and 1.{API_VERSION} or later is needed: "
                f"install or upgrade {WHEEL}, or set PYDXML_ONNXRUNTIME"
            )
        self.api = api = base.GetApi(API_VERSION)
        try:
            self.dml = ort.OrtDmlApi.from_address(api.GetExecutionProviderApi("DML", API_VERSION))
        except OrtError:
            advice = overwritten_wheel() or f"Install {WHEEL}, or set PYDXML_ONNXRUNTIME."
            raise LibraryError(f"{ort.library.path} (version {version}) has no DirectML provider: {advice}") from None
        self.environment = api.CreateEnv(ort.ORT_LOGGING_LEVEL_FATAL, "pydxml")
        self.allocator = api.GetAllocatorWithDefaultOptions()
        self.host_memory = api.CreateCpuMemoryInfo(ort.OrtDeviceAllocator, ort.OrtMemTypeDefault)
        # The id is 0 whichever adapter the session is on.
        self.device_memory = api.CreateMemoryInfo("DML", ort.OrtDeviceAllocator, 0, ort.OrtMemTypeDefault)


def runtime() -> Runtime:
    ort.library.load()
    return _runtime(ort.library.path)


@functools.cache
def _runtime(path: Path) -> Runtime:
    return Runtime()


def overwritten_wheel() -> str | None:
    """What happened and how to repair it, if another build's wheel is installed together with the DirectML one."""
    installed = [wheel for wheel in (*_OTHER_WHEELS, WHEEL) if any(metadata.distributions(name=wheel))]
    if WHEEL not in installed or len(installed) < 2:
        return None
    repair = f"`pip uninstall -y {' '.join(installed)}`, then `pip install {WHEEL}`"
    return f"{' or '.join(installed[:-1])} was installed over {WHEEL}. Run {repair}."


def held(stack: ExitStack, handle: Handle, release: Callable[[Handle], object]) -> Handle:
    """`handle`, which is released when the stack is closed."""
    stack.callback(release, handle)
    return handle


def kept(stack: ExitStack, thing: Handle) -> Handle:
    """`thing`, which stays alive until the stack is closed."""
    return held(stack, thing, lambda _: None)


def addresses(array: int, count: int) -> list[int]:
    """The entries of a C array of pointers."""
    return list((ctypes.c_void_p * count).from_address(array)) if count else []
