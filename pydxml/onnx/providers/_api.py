"""The loaded ONNX Runtime, and the few objects that all sessions share."""

from __future__ import annotations

import ctypes
import functools
import platform
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from pydxml.raw import LibraryError, OrtError, ort

Handle = TypeVar("Handle")

API_VERSION = 24  # the first that tells where each node runs
# The wheels that have DirectML. The first has stopped at 1.24, and is for x64 alone.
WHEELS = ("onnxruntime-directml", "onnxruntime-windowsml")
WHEEL = WHEELS[platform.machine() == "ARM64"]


class Runtime:
    """Lives as long as the process, as the DLL does."""

    def __init__(self) -> None:
        base = ort.OrtGetApiBase()
        self.version = version = base.GetVersionString()
        self.release = tuple(int(part) for part in version.split(".")[:2])
        if self.release < (1, API_VERSION):
            raise LibraryError(
                f"{ort.library.path} is ONNX Runtime {version}, and 1.{API_VERSION} or later is needed: "
                f"install or upgrade {WHEEL}, or set PYDXML_ONNXRUNTIME"
            )
        self.api = api = base.GetApi(API_VERSION)
        self.environment = api.CreateEnv(ort.ORT_LOGGING_LEVEL_FATAL, "pydxml")
        self.allocator = api.GetAllocatorWithDefaultOptions()
        self.host_memory = api.CreateCpuMemoryInfo(ort.OrtDeviceAllocator, ort.OrtMemTypeDefault)
        # The id is 0 whichever adapter the session is on.
        self.device_memory = api.CreateMemoryInfo("DML", ort.OrtDeviceAllocator, 0, ort.OrtMemTypeDefault)

    @functools.cached_property
    def dml(self) -> ort.OrtDmlApi:
        """Plugins and the CPU do without it."""
        try:
            return ort.OrtDmlApi.from_address(self.api.GetExecutionProviderApi("DML", API_VERSION))
        except OrtError:
            advice = overwritten_wheel() or f"Install {WHEEL}, or set PYDXML_ONNXRUNTIME."
            raise LibraryError(
                f"{ort.library.path} (version {self.version}) has no DirectML provider: {advice}"
            ) from None


def runtime() -> Runtime:
    ort.library.load()
    return _runtime(ort.library.path)


@functools.cache
def _runtime(path: Path) -> Runtime:
    return Runtime()


def overwritten_wheel() -> str | None:
    """What happened and how to repair it, if several wheels have installed into the one folder `onnxruntime`."""
    owners = sorted(
        {each.lower().replace("_", "-") for each in metadata.packages_distributions().get("onnxruntime", ())}
    )
    ours = [each for each in owners if each in WHEELS]
    if not ours or len(owners) < 2:
        return None
    wanted = WHEEL if WHEEL in ours else ours[0]
    others = [each for each in owners if each != wanted]
    repair = f"`pip uninstall -y {' '.join([*others, wanted])}`, then `pip install {wanted}`"
    if len(ours) > 1:
        return f"{' and '.join(owners)} have overwritten each other's files. Keep one: run {repair}."
    return f"{' or '.join(others)} was installed over {wanted}. Run {repair}."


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
