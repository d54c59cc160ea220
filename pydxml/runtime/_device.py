"""The device: a D3D12 device, a queue and a DirectML device on one adapter."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
import numpy.typing as npt

from pydxml.adapters import Adapter, Float16Verdict
from pydxml.adapters._choice import adapter_by_luid, resolve_adapter
from pydxml.adapters._devices import create_dml_device, luid_of
from pydxml.adapters._float16 import device_verdict
from pydxml.raw import ArgumentError, ArgumentTypeError, ClosedError, DeviceRemovedError, IUnknown, d3d12, directml
from pydxml.runtime import _markers, _native, _pix
from pydxml.runtime._cache import Cache
from pydxml.runtime._kernel import Kernel, Recorder
from pydxml.runtime._layout import Integers, Layout, as_shape, dense, integer
from pydxml.runtime._messages import explaining
from pydxml.runtime._pool import Pool
from pydxml.runtime._queue import Queue
from pydxml.runtime._registry import OPERATORS
from pydxml.runtime._settings import Natives, Settings, create_natives
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._timer import Timer
from pydxml.runtime._transfer import Transfers
from pydxml.runtime._types import DML_TYPES, DType, DTypeLike, PackedType, as_array, as_dtype, bits, pack

Result = TypeVar("Result")

CACHED_KERNELS = 1024
CACHED_CALLS = 2048
_POOL_BYTES = 256 << 20, 4 << 30  # the bounds on a quarter of the adapter's own memory

_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
_default: Device | None = None
_lock = threading.RLock()


class MemoryUse(NamedTuple):
    """Bytes of device memory in a Device's buffers."""

    live: int
    pooled: int


class Device:
    """Runs work on one adapter, in the order it was asked for. Any number of threads may share it.

    `adapter` is an Adapter, a kind or part of a name. Without one it is PYDXML_ADAPTER, else the high-performance GPU,
    else an NPU, else software with a warning. `metacommands=False` turns the vendor's own operator implementations off.
    `force_float16=True` lets FP16 run on a blocklisted driver. `debug=True` turns on the debug layers, and "gpu" adds
    GPU-based validation. `agility_sdk` is the folder of a newer D3D12 runtime: without one it is PYDXML_AGILITY_SDK,
    and False means the system's.
    """

    def __init__(
        self,
        adapter: Adapter | str | None = None,
        *,
        queue_type: Literal["direct", "compute"] | None = None,
        metacommands: bool = True,
        force_float16: bool = False,
        debug: bool | Literal["gpu"] = False,
        agility_sdk: str | os.PathLike[str] | Literal[False] | None = None,
    ) -> None:
        settings = Settings(debug=debug, agility_sdk=agility_sdk)
        adapter = resolve_adapter(adapter)
        _release_removed_devices()
        self._start(adapter, create_natives(adapter, queue_type, settings), metacommands, force_float16)

    @classmethod
    def _with_settings(
        cls,
        adapter: Adapter | str | None,
        settings: Settings,
        *,
        queue_type: str | None = None,
        metacommands: bool = True,
        force_float16: bool = False,
    ) -> Self:
        adapter = resolve_adapter(adapter)
        _release_removed_devices()
        device = cls.__new__(cls)
        device._start(adapter, create_natives(adapter, queue_type, settings), metacommands, force_float16)
        return device

    @classmethod
    def from_native(
        cls,
        d3d12_device: d3d12.ID3D12Device,
        queue: d3d12.ID3D12CommandQueue,
        dml_device: directml.IDMLDevice | None = None,
        *,
        metacommands: bool = True,
        force_float16: bool = False,
    ) -> Self:
        """A Device on objects that other code made. It takes references of its own."""
        native = _native.own(d3d12_device, d3d12.ID3D12Device, "d3d12_device")
        queue = _native.own(queue, d3d12.ID3D12CommandQueue, "queue")
        _native.check_parent(queue.GetDevice(d3d12.ID3D12Device), native, "queue")
        if queue.GetDesc().Type not in _native.QUEUE_TYPES.values():
            raise ArgumentError("queue must be a direct or a compute queue: no other kind can dispatch")
        if dml_device is None:
            dml = create_dml_device(native)
        else:
            dml = _native.own(dml_device, directml.IDMLDevice, "dml_device")
            _native.check_parent(dml.GetParentDevice(d3d12.ID3D12Device), native, "dml_device")
        device = cls.__new__(cls)
        device._start(adapter_by_luid(luid_of(native)), Natives(native, queue, dml), metacommands, force_float16)
        return device

    def _start(self, adapter: Adapter, natives: Natives, metacommands: bool, force_float16: bool) -> None:
        native, native_queue, dml, messages = natives
        self._adapter = adapter
        self._metacommands, self._force_float16 = bool(metacommands), bool(force_float16)
        self._feature_level = _native.feature_level(dml)
        self._dtypes = tuple(dtype for dtype in DML_TYPES if _native.has_type(dml, dtype))
        with explaining(messages):
            self._queue = queue = Queue(native, native_queue, dml, repr(adapter.description))
        if messages:
            queue.explain, queue.after_wait = messages.explain, messages.drain
            queue.children.add(messages)
        self._held = contextlib.ExitStack()  # unwound when the queue closes
        queue.children.add(self._held)
        self._pool = Pool(queue, min(max((adapter.dedicated_memory or 0) // 4, _POOL_BYTES[0]), _POOL_BYTES[1]))
        self._transfers = Transfers(queue, self._pool)
        self._recorder = Recorder(queue, self._pool)
        self._kernels: Cache[Kernel] = Cache(CACHED_KERNELS)
        self._calls: Cache[Any] = Cache(CACHED_CALLS)
        with _lock:
            _queues.add(queue)
        # The system ends a process's GPU work itself, so nothing is waited for at exit.
        weakref.finalize(self, queue.close).atexit = False

    @property
    def adapter(self) -> Adapter:
        return self._adapter

    @property
    def feature_level(self) -> tuple[int, int]:
        """The highest DirectML feature level, such as (6, 4)."""
        return self._feature_level

    @property
    def dtypes(self) -> tuple[DType, ...]:
        """The element types that DirectML can compute with here."""
        return self._dtypes

    @property
    def queue_type(self) -> str:
        return next(name for name, value in _native.QUEUE_TYPES.items() if value == self._queue.list_type)

    @property
    def metacommands(self) -> bool:
        return self._metacommands

    @cached_property
    def float16(self) -> Float16Verdict:
        """Truthy unless the driver is blocklisted or lacks FP16; `.reason` says which."""
        return device_verdict(self._adapter.luid, self.dml_device)

    @property
    def closed(self) -> bool:
        """Whether it was closed, or found to be removed."""
        return self._queue.closed

    @property
    def d3d12_device(self) -> d3d12.ID3D12Device:
        """A new reference to the native device."""
        return self._reference(self._queue.device, d3d12.ID3D12Device)

    @property
    def queue(self) -> d3d12.ID3D12CommandQueue:
        """A new reference to the native queue. Call `flush` before submitting work that needs ours."""
        return self._reference(self._queue.native, d3d12.ID3D12CommandQueue)

    @property
    def dml_device(self) -> directml.IDMLDevice:
        """A new reference to the DirectML device."""
        return self._reference(self._queue.dml, directml.IDMLDevice)

    def tensor(self, data: npt.ArrayLike | Tensor, dtype: DTypeLike | None = None) -> Tensor:
        """A copy of `data` on this device, with the type NumPy would give it unless `dtype` names one."""
        wanted = None if dtype is None else as_dtype(dtype)
        if wanted is None and isinstance(data, Tensor):
            wanted = data.dtype
        array = as_array(data, None if isinstance(wanted, PackedType) else wanted)
        layout = dense(as_dtype(array.dtype) if wanted is None else wanted, array.shape)
        tensor = self._allocate(layout)
        self._transfers.upload(tensor._memory(), pack(array, wanted) if isinstance(wanted, PackedType) else array)
        return tensor

    def empty(self, shape: Integers, dtype: DTypeLike = np.float32) -> Tensor:
        """A tensor whose values are undefined until something writes them."""
        return self._allocate(dense(as_dtype(dtype), as_shape(shape)))

    def wrap(self, resource: d3d12.ID3D12Resource, shape: Integers, dtype: DTypeLike, *, offset: int = 0) -> Tensor:
        """A tensor over a buffer of this D3D12 device, starting `offset` bytes in. Nothing is copied."""
        layout, start = dense(as_dtype(dtype), as_shape(shape)), integer(offset, "offset")
        with self._queue.lock, _native.own(resource, d3d12.ID3D12Resource, "resource") as buffer:
            self._queue.check_open()
            size = _native.buffer_size(buffer, self._queue.device)
            needed = -(-(start + layout.nbytes) // 4) * 4  # DirectML binds whole words
            if start < 0 or start * 8 % bits(layout.dtype):
                raise ArgumentError(f"offset is {start}, but it must be 0 or a whole number of {layout.dtype} elements")
            if needed > size:
                raise ArgumentError(f"{layout} at offset {start} needs {needed} bytes, but the resource has {size}")
            storage = self._pool.adopt(buffer, size)
        return Tensor._make(self, storage.window(0, start + layout.nbytes), layout, start * 8 // bits(layout.dtype))

    def compile(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """Trace the `ops` calls of `function` into one DirectML graph, for each set of input shapes and types.

        Tensors and arrays among the arguments are the graph's inputs; any other argument is part of what is traced.
        Tensors and arrays that the function captures are weights: DirectML copies them once, when it is traced.
        """
        return cast(Callable[..., Result], OPERATORS["compile"](self, function))

    def flush(self) -> None:
        """Submit the work recorded so far, without waiting for it."""
        with self._queue.lock:
            self._queue.flush()

    def synchronize(self) -> None:
        """Wait until everything on the queue is done."""
        with self._queue.lock:
            self._queue.synchronize()

    def signal(self, fence: d3d12.ID3D12Fence, value: int) -> None:
        """Flush, and have the queue set `fence` to `value` once the work so far is done."""
        with self._queue.lock, self._queue.reporting_removal():
            self._queue.native.Signal(*self._fence_point(fence, value))

    def wait(self, fence: d3d12.ID3D12Fence, value: int) -> None:
        """Flush, and hold later work back until `fence` reaches `value`. The queue waits; the caller does not."""
        with self._queue.lock, self._queue.reporting_removal():
            self._queue.native.Wait(*self._fence_point(fence, value))

    def timer(self, *, gpu: bool = True) -> Timer:
        """A context manager that times the work in its block. `gpu=False` leaves the device's timestamps out."""
        return Timer(self, gpu=gpu)

    def event(self, name: str) -> contextlib.AbstractContextManager[None]:
        """A context manager that groups the work in its block under `name`, for PIX. Both ends flush."""
        return _markers.event(self._queue, name)

    def marker(self, name: str) -> None:
        """Flush, and name this point in the work, for PIX."""
        _markers.marker(self._queue, name)

    def label(self, target: Tensor | d3d12.ID3D12Object | directml.IDMLObject, name: str) -> None:
        """Name a tensor's buffer or a native object, for PIX and the debug layers."""
        _markers.label(target, name)

    def capture(
        self, path: str | os.PathLike[str], *, kind: Literal["gpu", "timing"] = "gpu"
    ) -> contextlib.AbstractContextManager[None]:
        """A context manager that has PIX capture the work in its block to a .wpix file. See `load_pix`."""
        return _pix.capture(self._queue, path, kind)

    def memory_use(self) -> MemoryUse:
        """What this Device holds. `adapter.memory_budget()` tells what the whole process uses and may use."""
        return MemoryUse(self._pool.held - self._pool.cached, self._pool.cached)

    def trim(self) -> None:
        """Wait for the queue, then free pooled buffers, staging memory and cached operators."""
        with self._queue.lock:
            self._calls.clear()
            self._kernels.clear()
            self._queue.trim()
            self._transfers.close()
            self._pool.trim()

    def close(self) -> None:
        """Wait for the queue and release everything, the memory of live tensors too. Closing twice is harmless."""
        self._queue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' if self.closed else ''}Device on {self._adapter.description!r} at {id(self):#x}>"

    def __reduce__(self) -> str:
        raise ArgumentTypeError("a Device cannot be pickled or copied; send its adapter, and make a Device from that")

    def _allocate(self, layout: Layout) -> Tensor:
        with self._queue.lock:
            self._queue.check_open()
            return Tensor._make(self, self._pool.allocate(layout.nbytes), layout, 0)

    def _reference(self, native: IUnknown, interface: type[_native.Interface]) -> _native.Interface:
        with self._queue.lock:
            self._queue.check_open()
            return native.QueryInterface(interface)

    def _fence_point(self, fence: d3d12.ID3D12Fence, value: int) -> tuple[d3d12.ID3D12Fence, int]:
        fence, value = _native.own(fence, d3d12.ID3D12Fence, "fence"), integer(value, "value")
        if not 0 <= value < 2**64:
            raise ArgumentError(f"value is {value}, but a fence counts from 0 to 2**64 - 1")
        self._queue.flush()
        _native.check_parent(fence.GetDevice(d3d12.ID3D12Device), self._queue.device, "fence")
        return fence, value


def default_device() -> Device:
    """The device for work that names none: `Device()`, made on first use and again after it is closed or removed."""
    global _default
    with _lock:
        if _default is None or _default.closed:
            _default = Device()
        return _default


def _release_removed_devices() -> None:
    # D3D12 hands out the same removed device for as long as anyone holds it, also a Device that has not noticed yet.
    with _lock:
        queues = list(_queues)
    for queue in queues:
        if queue.lock.acquire(blocking=False):  # a busy one finds out for itself
            try:
                with contextlib.suppress(ClosedError, DeviceRemovedError):
                    queue.check_removal()
            finally:
                queue.lock.release()
