"""Device memory: buffers reused by size, and the storages that tensors share."""

from __future__ import annotations

from collections import defaultdict

from pydxml.raw import HResultError, OutOfMemoryError, d3d12
from pydxml.runtime._buffer import Buffer, create_buffer
from pydxml.runtime._queue import Queue

# A committed resource takes at least this much, however small it is.
_PAGE = d3d12.D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT
_SMALLEST = 256


class Storage:
    """A range of a buffer, which it holds for as long as it lives."""

    __slots__ = ("_owner", "buffer", "nbytes", "offset", "place")

    def __init__(self, buffer: Buffer, offset: int, nbytes: int, owner: object) -> None:
        self.buffer = buffer
        self.offset = offset
        self.nbytes = nbytes
        self.place: object = (buffer.serial, offset) if offset else buffer.serial  # equal if they bind alike
        self._owner = owner

    def window(self, offset: int, nbytes: int) -> Storage:
        return Storage(self.buffer, self.offset + offset, nbytes, self)


class _Lease(Storage):
    """A storage that gives its buffer back to the pool."""

    __slots__ = ()
    _owner: Pool

    def __del__(self) -> None:
        try:
            pool = self._owner
        except AttributeError:  # Ctrl-C can cut __init__ short
            return
        pool.give_back(self.buffer)


def size_class(nbytes: int) -> int:
    """Four sizes to each doubling, so that at most a fifth of a buffer is unused."""
    if nbytes <= _SMALLEST:
        return _SMALLEST
    step = 1 << (nbytes - 1).bit_length() - 3
    return -(-nbytes // step) * step


class Pool:
    """A dropped buffer is reused at once: the queue runs in order, and its barriers cover the handover."""

    def __init__(self, queue: Queue, limit: int) -> None:
        self.limit = limit
        self.cached = 0
        self._queue = queue
        self._free: defaultdict[int, list[Buffer]] = defaultdict(list)
        # Held here so that collecting a cycle of tensors cannot release a resource that is in flight.
        self._buffers: set[Buffer] = set()
        # One record for each resource, or two tensors over it would hide their dependency from the queue.
        self._shared: dict[int, Buffer] = {}
        queue.children.add(self)

    @property
    def held(self) -> int:
        return sum(max(buffer.size, _PAGE) for buffer in self._buffers.copy())

    def allocate(self, nbytes: int, size: int = 0) -> Storage:
        """Memory with undefined contents. The caller holds the queue's lock, and may know the `size_class` already."""
        size = size or size_class(nbytes)
        if free := self._free[size]:
            buffer = free.pop()
            self.cached -= size if size > _PAGE else _PAGE
        else:
            buffer = self._create(size)
        return _Lease(buffer, 0, nbytes, self)

    def adopt(self, resource: d3d12.ID3D12Resource, size: int) -> Storage:
        """Storage over another party's buffer."""
        buffer = self._shared.get(resource.address) or Buffer(resource.QueryInterface(d3d12.ID3D12Resource), size)
        buffer.sharers += 1
        self._shared[buffer.address] = buffer
        self._buffers.add(buffer)
        return _Lease(buffer, 0, size, self)

    def share(self, buffer: Buffer) -> None:
        """Other code is about to get this buffer, so it must never serve a second tensor."""
        if not buffer.sharers:
            buffer.sharers = 1
            self._shared[buffer.address] = buffer

    def give_back(self, buffer: Buffer) -> None:
        # Runs in finalizers, on any thread and at any point, so it takes no lock.
        cost = buffer.size if buffer.size > _PAGE else _PAGE
        if buffer.sharers:
            buffer.sharers -= 1
            if not buffer.sharers:
                self._shared.pop(buffer.address, None)
                self._discard(buffer)
        elif self.cached + cost <= self.limit:
            self.cached += cost
            self._free[buffer.size].append(buffer)
        else:
            self._discard(buffer)

    def trim(self) -> None:
        for size, free in list(self._free.items()):
            while free:
                self.cached -= max(size, _PAGE)
                self._discard(free.pop())

    def close(self) -> None:
        self.limit = 0
        self.trim()
        while self._buffers:
            self._buffers.pop().resource.close()
        self._shared.clear()

    def _discard(self, buffer: Buffer) -> None:
        self._buffers.discard(buffer)
        self._queue.retire(buffer)

    def _create(self, size: int) -> Buffer:
        queue = self._queue
        queue.check_open()
        if self.cached + size > self.limit:
            self.trim()  # makes room for the sizes that are in use now
        try:
            buffer = create_buffer(queue.device, size)
        except HResultError:
            queue.check_removal()
            self.trim()
            queue.synchronize()
            try:
                buffer = create_buffer(queue.device, size)
            except OutOfMemoryError as error:
                detail = f"{queue.name} has no room for {size:,} bytes; live tensors hold {self.held:,}"
                raise OutOfMemoryError(error.hresult, error.call, detail) from None
        self._buffers.add(buffer)
        return buffer
