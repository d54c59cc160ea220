"""Uploads and downloads: their time beside C++, and the host memory that they take."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks import memory, native
from benchmarks.cases import Array, Case, Settings, Side, equal_to, timed
from benchmarks.table import quantity
from pydxml import ops
from pydxml.runtime._batch import STAGING_BYTES
from pydxml.runtime._queue import BATCHES_IN_FLIGHT

KIB, MIB, GIB = 2**10, 2**20, 2**30
_ALL_STAGING = (BATCHES_IN_FLIGHT + 2) * STAGING_BYTES  # a buffer for each batch, and two to read back through


def times(settings: Settings) -> Iterator[Case]:
    device = dx.Device(settings.adapter)
    peer = native.Peer(device)
    for nbytes in settings.pick([KIB, 32 * KIB, MIB, 32 * MIB, GIB], [KIB, 9 * MIB]):
        yield from _both_ways(device, peer, pattern(nbytes))


def host_memory(settings: Settings) -> Iterator[Case]:
    device = dx.Device(settings.adapter)
    # A software device's memory is the host's. This size fits any pool, so the buffer can be there beforehand.
    data = pattern(settings.pick(240 * MIB, 64 * MIB))
    size, tensor = quantity(data.nbytes, "bytes"), device.tensor(data)

    def side(work: Callable[[], Any], read: Callable[[Any], Any], result_bytes: int) -> Side:
        def trial() -> tuple[float, Any]:
            device.trim()
            ops.fill_value_constant(data.size, 0, dtype=data.dtype, device=device)
            device.synchronize()
            growth, result = memory.resident_growth(work)
            return max(0, growth - result_bytes), result

        return Side("pydxml", trial, equal_to(data, read))

    bound = Side("a device's staging buffers", lambda: (_ALL_STAGING, None), lambda _: None, 1)
    uploading = side(lambda: upload(device, data), dx.Tensor.numpy, 0)
    yield Case(f"Extra host memory, upload of {size}", uploading, [bound], "bytes")
    yield Case(f"Extra host memory, download of {size}", side(tensor.numpy, np.asarray, data.nbytes), [bound], "bytes")


def pattern(nbytes: int) -> Array:
    """Words that all differ, so that a misplaced chunk shows."""
    return np.arange(1, nbytes // 4 + 1, dtype=np.uint32)


def upload(device: dx.Device, data: Array) -> dx.Tensor:
    tensor = device.tensor(data)
    device.synchronize()
    return tensor


def _both_ways(device: dx.Device, peer: native.Peer, data: Array) -> Iterator[Case]:
    size, goal = quantity(data.nbytes, "bytes"), 1.1 if data.nbytes >= MIB else None
    tensor = device.empty(data.shape, data.dtype)
    buffer = native.buffer_of(tensor)
    yield Case(
        f"Upload, {size}",
        Side("pydxml", timed(lambda: upload(device, data)), equal_to(data, dx.Tensor.numpy)),
        [Side("C++", timed(lambda: peer.upload(buffer, data)), equal_to(data, lambda _: tensor.numpy()), goal)],
    )
    tensor[...] = data  # a profile runs our side alone, so the peer has not filled it
    yield Case(
        f"Download, {size}",
        Side("pydxml", timed(tensor.numpy), equal_to(data)),
        [Side("C++", timed(lambda: peer.download(buffer, data.nbytes)), equal_to(data.view("u1")), goal)],
    )
