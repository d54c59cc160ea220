"""Timing a block of work on the host's clock and on the device's."""

from __future__ import annotations

from time import perf_counter
from typing import Self

from pydxml.compute.executor._device import BaseDevice, refuse_to_record
from pydxml.raw import ArgumentError, HResultError, OutOfMemoryError
from pydxml.runtime import Timestamps


class Timer:
    """Times the work in a `with` block; made by `Device.timer`. Use it again for each sample.

    Entering waits for earlier work, and leaving for the block's own. Then `cpu` is the seconds that passed, and `gpu`
    the seconds between the two ends on the device's queue, or None if it has no timestamps. Both are None until a
    block has ended without an error.
    """

    def __init__(self, device: BaseDevice, *, gpu: bool = True) -> None:
        self.cpu: float | None = None
        self.gpu: float | None = None
        self._device = device
        self._started: float | None = None
        self._timestamps: Timestamps | None = None
        with (stream := device._stream).lock:
            stream.check_open()
            try:
                self._timestamps = Timestamps(stream) if gpu else None
            except OutOfMemoryError:
                raise
            except HResultError:  # an NPU need not have them
                stream.check_removal()

    def __enter__(self) -> Self:
        refuse_to_record("a timer")
        with (stream := self._device._stream).lock:
            if self._started is not None:
                raise ArgumentError("this timer is running already; make another to time a block inside its block")
            self.cpu = self.gpu = None
            stream.synchronize()
            if self._timestamps:
                self._timestamps.start()
            self._started = perf_counter()
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        started, self._started = self._started, None
        if failure or started is None:
            return
        with (stream := self._device._stream).lock:
            if self._timestamps:
                self._timestamps.stop()
            stream.synchronize()
            self.cpu = perf_counter() - started
            if self._timestamps:
                self.gpu = self._timestamps.seconds()

    def __repr__(self) -> str:
        times = [f"{value * 1e3:.4f} ms ({clock})" for clock, value in (("CPU", self.cpu), ("GPU", self.gpu)) if value]
        return f"<Timer: {', '.join(times) or 'no sample'}>"
