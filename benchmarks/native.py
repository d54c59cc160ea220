"""The C++ peer in peer.cpp, on the same device and queue as ours and with the same batch sizes."""

import ctypes
import os

import numpy as np

import pydxml as dx
from benchmarks.cases import Array
from pydxml.raw import check
from pydxml.runtime._batch import DESCRIPTORS, STAGING_BYTES
from pydxml.runtime._fence import _POLL_SECONDS
from pydxml.runtime._queue import BATCH_COMMANDS, BATCHES_IN_FLIGHT

_POINTER, _COUNT = ctypes.c_void_p, ctypes.c_uint64
_ARGUMENTS: dict[str, list[type]] = {
    "peer_synchronize": [],
    "peer_prepare_add": [_COUNT],
    "peer_chain": [_POINTER, _POINTER, _POINTER, _POINTER, _COUNT],
    "peer_upload": [_POINTER, _POINTER, _COUNT],
    "peer_download": [_POINTER, _POINTER, _COUNT],
}


class _Settings(ctypes.Structure):
    _fields_ = (("pointers", _POINTER * 4), ("counts", _COUNT * 6))


class Peer:
    """Buffers are the addresses that `buffer_of` gives."""

    def __init__(self, device: dx.Device) -> None:
        if not (path := os.environ.get("PYDXML_BENCHMARK_PEER")):
            raise FileNotFoundError("the C++ peer is not built; `python3 -m tools.testbed -m benchmarks` builds it")
        self._library = ctypes.CDLL(path)
        for name, types in _ARGUMENTS.items():
            getattr(self._library, name).argtypes = [_POINTER, *types]
        self._natives = device.d3d12_device, device.queue, device.dml_device
        polling = round(_POLL_SECONDS * 1e6)
        settings = _Settings(
            (*(native.address for native in self._natives), ctypes.cast(ctypes.memmove, _POINTER).value),
            (device.queue.GetDesc().Type, BATCH_COMMANDS, BATCHES_IN_FLIGHT, DESCRIPTORS, STAGING_BYTES, polling),
        )
        self._peer = _POINTER()
        check(self._library.peer_create(ctypes.byref(settings), ctypes.byref(self._peer)), "peer_create")

    def synchronize(self) -> None:
        check(self._library.peer_synchronize(self._peer), "peer_synchronize")

    def prepare_add(self, elements: int) -> None:
        check(self._library.peer_prepare_add(self._peer, elements), "peer_prepare_add")

    def chain(self, start: int, step: int, odd: int, even: int, count: int) -> None:
        """Add `step` to `start` `count` times. The sum is left in `odd` or `even`, as `count` is."""
        check(self._library.peer_chain(self._peer, start, step, odd, even, count), "peer_chain")

    def upload(self, buffer: int, data: Array) -> None:
        check(self._library.peer_upload(self._peer, buffer, data.ctypes.data, data.nbytes), "peer_upload")

    def download(self, buffer: int, nbytes: int) -> Array:
        data = np.empty(nbytes, "u1")  # new memory each time, as ours returns
        check(self._library.peer_download(self._peer, buffer, data.ctypes.data, nbytes), "peer_download")
        return data


def buffer_of(tensor: dx.Tensor) -> int:
    """The address of the tensor's ID3D12Resource, which lasts as long as the tensor."""
    if tensor.resource_offset:
        raise ValueError("the C++ peer needs a tensor at the start of its buffer")
    return tensor.resource.address
