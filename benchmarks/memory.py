"""Two measures of the memory that some work takes."""

import ctypes
import threading
import tracemalloc
from collections.abc import Callable
from typing import Any

import pydxml as dx

_POLL_SECONDS = 0.001


class _Counters(ctypes.Structure):  # PROCESS_MEMORY_COUNTERS
    _fields_ = (
        ("cb", ctypes.c_uint32),
        ("PageFaultCount", ctypes.c_uint32),
        ("PeakWorkingSetSize", ctypes.c_size_t),
        ("WorkingSetSize", ctypes.c_size_t),
        ("QuotasAndPagefile", ctypes.c_size_t * 6),
    )


def resident_growth(work: Callable[[], Any]) -> tuple[int, Any]:
    """How far the process's working set rises during the work. It is polled, as the system's peak cannot be reset."""
    readings, done = [_working_set()], threading.Event()

    def poll() -> None:
        while not done.wait(_POLL_SECONDS):
            readings.append(_working_set())

    poller = threading.Thread(target=poll)
    poller.start()
    try:
        result = work()
    finally:
        done.set()
        poller.join()
    return max(*readings, _working_set()) - readings[0], result


def allocated(device: dx.Device, work: Callable[[], Any]) -> tuple[int, Any]:
    """The peak of Python's and NumPy's allocations, plus the device's new buffers, starting with empty caches."""
    device.trim()
    before = sum(device.memory_use())
    tracemalloc.start()
    try:
        result = work()
        return tracemalloc.get_traced_memory()[1] + sum(device.memory_use()) - before, result
    finally:
        tracemalloc.stop()


def peak_working_set() -> int:
    return int(_counters().PeakWorkingSetSize)


def _working_set() -> int:
    return int(_counters().WorkingSetSize)


def _counters() -> _Counters:
    counters, this_process = _Counters(), ctypes.c_void_p(-1)
    read = ctypes.windll.kernel32.K32GetProcessMemoryInfo  # type: ignore[attr-defined, unused-ignore]
    if not read(this_process, ctypes.byref(counters), ctypes.sizeof(counters)):
        raise OSError("GetProcessMemoryInfo failed")
    return counters
