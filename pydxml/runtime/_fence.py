"""A fence that the host can wait on without going deaf to Ctrl-C."""

from __future__ import annotations

import ctypes
import math
import os
import select
import sys
import time
from collections.abc import Callable

from pydxml.raw import d3d12

# What every fence of a removed device reads.
REMOVED = 2**64 - 1
# Python handles signals only between waits.
_WAIT_MILLISECONDS = 50
# A sleeping thread can take a millisecond to wake, so a wait begins by polling, and giving way to other threads.
_POLL_SECONDS = 10e-3

if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateEventW.restype = ctypes.c_void_p
    _give_way = _kernel32.SwitchToThread

    def _create_event() -> int:
        return int(_kernel32.CreateEventW(None, False, False, None))

    def _wait_for_event(event: int) -> None:
        _kernel32.WaitForSingleObject(ctypes.c_void_p(event), _WAIT_MILLISECONDS)

    def _close_event(event: int) -> None:
        _kernel32.CloseHandle(ctypes.c_void_p(event))

else:
    # WSL's D3D12 takes an eventfd where Windows takes an event handle.
    def _create_event() -> int:
        return os.eventfd(0)

    def _wait_for_event(event: int) -> None:
        if select.select([event], [], [], _WAIT_MILLISECONDS / 1000)[0]:
            os.eventfd_read(event)

    _close_event, _give_way = os.close, os.sched_yield


class Fence:
    """Not thread-safe: the queue's lock guards it."""

    def __init__(self, device: d3d12.ID3D12Device) -> None:
        self.native = device.CreateFence(0, d3d12.D3D12_FENCE_FLAG_NONE, d3d12.ID3D12Fence)
        self.read: Callable[[], int] = self.native.abi.GetCompletedValue
        self._event = _create_event()

    def wait(self, value: int, seconds: float = math.inf) -> int:
        """Block until the fence has reached `value`, or for that long, and return what it reads."""
        started = time.perf_counter()
        while (reached := self.read()) < value and time.perf_counter() < started + _POLL_SECONDS:
            _give_way()
        if reached < value:
            self.native.SetEventOnCompletion(value, self._event)
            while (reached := self.read()) < value and time.perf_counter() < started + seconds:
                _wait_for_event(self._event)
        return reached

    def close(self) -> None:
        self.native.close()
        _close_event(self._event)
