"""Timing a block of work on the host's clock and on the device's."""

from __future__ import annotations

import ctypes
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Self

from pydxml.raw import ArgumentError, HResultError, OutOfMemoryError, d3d12
from pydxml.runtime._buffer import create_buffer
from pydxml.runtime._queue import Queue

if TYPE_CHECKING:
    from pydxml.runtime._device import Device

_TIMESTAMP = d3d12.D3D12_QUERY_TYPE_TIMESTAMP
_Pair = ctypes.c_uint64 * 2


class _Timestamps:
    """A pair of timestamps and the memory that they are read from. Callers hold the queue's lock."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._frequency = queue.native.GetTimestampFrequency()
        description = d3d12.D3D12_QUERY_HEAP_DESC(d3d12.D3D12_QUERY_HEAP_TYPE_TIMESTAMP, 2)
        self._heap = queue.device.CreateQueryHeap(description, d3d12.ID3D12QueryHeap)
        self._readback = create_buffer(queue.device, ctypes.sizeof(_Pair), d3d12.D3D12_HEAP_TYPE_READBACK).resource
        self._map = partial(self._readback.Map, 0, d3d12.D3D12_RANGE(0, ctypes.sizeof(_Pair)))
        self._unmap = partial(self._readback.Unmap, 0, d3d12.D3D12_RANGE(0, 0))
        queue.children.add(self)

    def start(self) -> None:
        self._stamp(0)

    def stop(self) -> None:
        self._stamp(1)
        self._queue.commands.abi.ResolveQueryData(self._heap, _TIMESTAMP, 0, 2, self._readback, 0)

    def seconds(self) -> float:
        """After the queue has passed `stop`."""
        with self._queue.reporting_removal():
            start, stop = _Pair.from_address(self._map())
        self._unmap()
        return max(0, int(stop - start)) / self._frequency

    def close(self) -> None:
        self._heap.close()
        self._readback.close()

    def _stamp(self, index: int) -> None:
        self._queue.begin()
        self._queue.retire(self)
        self._queue.commands.abi.EndQuery(self._heap, _TIMESTAMP, index)


class Timer:
    """Times the work in a `with` block; made by `Device.timer`. Use it again for each sample.

    Entering waits for earlier work, and leaving for the block's own. Then `cpu` is the seconds that passed, and `gpu`
    the seconds between the two ends on the device's queue, or None if it has no timestamps. Both are None until a
    block has ended without an error.
    """

    def __init__(self, device: Device, *, gpu: bool = True) -> None:
        self.cpu: float | None = None
        self.gpu: float | None = None
        self._device = device
        self._started: float | None = None
        self._timestamps: _Timestamps | None = None
        with (queue := device._queue).lock:
            queue.check_open()
            try:
                self._timestamps = _Timestamps(queue) if gpu else None
            except OutOfMemoryError:
                raise
            except HResultError:  # an NPU need not have them
                queue.check_removal()

    def __enter__(self) -> Self:
        with (queue := self._device._queue).lock:
            if self._started is not None:
                raise ArgumentError("this timer is running already; make another to time a block inside its block")
            self.cpu = self.gpu = None
            queue.synchronize()
            if self._timestamps:
                self._timestamps.start()
            self._started = perf_counter()
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        started, self._started = self._started, None
        if failure or started is None:
            return
        with (queue := self._device._queue).lock:
            if self._timestamps:
                self._timestamps.stop()
            queue.synchronize()
            self.cpu = perf_counter() - started
            if self._timestamps:
                self.gpu = self._timestamps.seconds()

    def __repr__(self) -> str:
        times = [f"{value * 1e3:.4f} ms ({clock})" for clock, value in (("CPU", self.cpu), ("GPU", self.gpu)) if value]
        return f"<Timer: {', '.join(times) or 'no sample'}>"
