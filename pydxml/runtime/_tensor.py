"""The tensor: a layout over device memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from pydxml.raw import ArgumentError, ArgumentTypeError, d3d12, directml
from pydxml.runtime import _layout
from pydxml.runtime._arithmetic import Arithmetic
from pydxml.runtime._layout import Integers, Layout, Shape
from pydxml.runtime._pool import Storage
from pydxml.runtime._registry import OPERATORS
from pydxml.runtime._types import Array, DType, DTypeLike, PackedType, bits, host_dtype, unpack

if TYPE_CHECKING:
    from pydxml.runtime._device import Device


@dataclass(eq=False, slots=True)
class Placeholder:
    """Stands for memory while calls are traced and nothing runs yet."""

    trace: object
    variable: int
    nbytes: int


class Tensor(Arithmetic):
    """An array in a device's memory, made by `Device.tensor`, `Device.empty`, `Device.wrap` or an operator."""

    __slots__ = ("__weakref__", "_device", "_layout", "_offset", "_storage")
    _device: Device
    _storage: Storage | Placeholder
    _layout: Layout
    _offset: int  # in elements

    def __init__(self, *arguments: object) -> None:
        raise ArgumentTypeError("a Tensor is made by device.tensor(array)")

    @staticmethod
    def _make(device: Device, storage: Storage | Placeholder, layout: Layout, offset: int) -> Tensor:
        tensor = object.__new__(Tensor)
        tensor._device = device
        tensor._storage = storage
        tensor._layout = layout
        tensor._offset = offset
        return tensor

    @property
    def device(self) -> Device:
        return self._device

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        return self._layout.dtype

    @property
    def strides(self) -> Shape:
        """Steps along each axis, in elements as DirectML counts them, where NumPy counts bytes."""
        return self._layout.strides

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def nbytes(self) -> int:
        return -(-self.size * bits(self.dtype) // 8)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie in C order with no gaps."""
        return self._layout.is_dense

    @property
    def resource(self) -> d3d12.ID3D12Resource:
        """A new reference to the buffer, with pending work flushed. The elements start at `resource_offset`."""
        queue, buffer = self._device._queue, self._memory().buffer
        with queue.lock:
            queue.flush()
            self._device._pool.share(buffer)
            return buffer.resource.QueryInterface(d3d12.ID3D12Resource)

    @property
    def resource_offset(self) -> int:
        """Bytes from the start of `resource` to the first element."""
        if self._starts_inside_a_byte():
            raise ArgumentError(f"this {self.dtype} view starts in the middle of a byte; use its copy()")
        return self._span().offset

    def numpy(self) -> Array:
        """Wait for the values and return them in a new C-order array."""
        dtype, shape, strides = self._layout
        data = self._device._transfers.download(self._span())
        flat = unpack(data, dtype)[self._offset % 2 :] if isinstance(dtype, PackedType) else data.view(dtype)
        if self._layout.is_dense:
            return flat[: self.size].reshape(shape)
        return np.lib.stride_tricks.as_strided(flat, shape, [stride * flat.itemsize for stride in strides]).copy()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor is in device memory, so an array of it is always a copy")
        return self.numpy().astype(host_dtype(self.dtype) if dtype is None else dtype, copy=False)

    def item(self) -> Any:
        """Wait for the only element, and return it as a Python number."""
        if self.size != 1:
            raise ArgumentError(f"a tensor of shape {self.shape} is not one value; reduce it, or use its numpy()")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentTypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Tensor:
        """NumPy's basic indexing. A view, unless a step is negative: DirectML's strides cannot be."""
        layout, offset, reversed_axes = _layout.indexed(self._layout, index)
        view = self._view(layout, offset)
        return OPERATORS["flip"](view, reversed_axes) if reversed_axes else view

    def __setitem__(self, index: Any, value: Tensor | npt.ArrayLike) -> None:
        layout, offset, reversed_axes = _layout.indexed(self._layout, index)
        OPERATORS["_assign"](value, layout, reversed_axes, out=self._view(layout, offset))

    def reshape(self, *shape: Integers) -> Tensor:
        """A view where strides allow, else a copy. One size may be -1."""
        sizes = _layout.resolve_shape(self._layout, _layout.integers(shape[0] if len(shape) == 1 else shape, "shape"))
        layout = _layout.reshaped(self._layout, sizes)
        return self.copy().reshape(sizes) if layout is None else self._view(layout)

    def transpose(self, *axes: Integers | None) -> Tensor:
        """A view with the axes in that order, or reversed if none are given."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else _layout.as_axes(given, self.ndim)
        return self._view(_layout.transposed(self._layout, tuple(order)))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def broadcast_to(self, shape: Integers) -> Tensor:
        return self._view(_layout.broadcast(self._layout, _layout.as_shape(shape)))

    def as_strided(self, shape: Integers, strides: Integers, offset: int = 0) -> Tensor:
        """A view with these very sizes and strides, which starts `offset` elements after this tensor does."""
        layout = Layout(self.dtype, _layout.as_shape(shape), _layout.integers(strides, "strides"))
        offset = _layout.integer(offset, "offset")
        if len(layout.strides) != len(layout.shape) or not all(0 <= each < 2**32 for each in (*layout.strides, offset)):
            given = f"shape is {layout.shape}, strides {layout.strides} and offset {offset}"
            raise ArgumentError(f"{given}, but each axis needs one stride, and all must be from 0 to 2**32 - 1")
        if offset + layout.span > self._layout.span:
            raise ArgumentError(f"the view reaches {offset + layout.span} elements, of only {self._layout.span}")
        return self._view(layout, offset)

    def copy(self) -> Tensor:
        """A contiguous copy on the same device."""
        return OPERATORS["identity"](self)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return OPERATORS["cast"](self, dtype)

    def to(self, device: Device) -> Tensor:
        """This tensor if it is on that device, else a copy made through host memory."""
        if not isinstance(device, type(self._device)):
            raise ArgumentTypeError(f"to takes a Device, not {device!r}; astype changes the type")
        return self if device is self._device else device.tensor(self)

    def __repr__(self) -> str:
        state = "traced " if isinstance(self._storage, Placeholder) else ""
        return f"<{state}Tensor {self._layout} on {self._device.adapter.description!r}>"

    def __reduce__(self) -> str:
        raise ArgumentTypeError("a Tensor cannot be pickled; pickle its numpy() array, or use its copy()")

    def _view(self, layout: Layout, offset: int = 0) -> Tensor:
        return Tensor._make(self._device, self._storage, layout, self._offset + offset if layout.size else 0)

    def _memory(self) -> Storage:
        if isinstance(self._storage, Placeholder):
            raise ArgumentTypeError("a traced tensor has no values: use it only with ops, inside its compiled function")
        return self._storage

    def _span(self) -> Storage:
        """The bytes from the first element to the last."""
        width = bits(self.dtype)
        start, end = self._offset * width // 8, -(-(self._offset + self._layout.span) * width // 8)
        return self._memory().window(start, end - start)

    def _starts_inside_a_byte(self) -> bool:
        return bool(self._offset * bits(self.dtype) % 8)

    def _is_aligned(self) -> bool:
        return not self._offset * bits(self.dtype) % (8 * directml.DML_MINIMUM_BUFFER_TENSOR_ALIGNMENT)

    def _readable(self) -> Storage:
        """Memory that starts at the first element and that DirectML can bind: a copy, if the view is unaligned."""
        if not self._offset:
            return self._storage if isinstance(self._storage, Storage) else self._memory()
        if self._starts_inside_a_byte():  # no copy on the device can shift by four bits
            return self._device.tensor(self.as_strided(self._layout.span, 1))._memory()
        return self._span() if self._is_aligned() else self._device._transfers.duplicate(self._span())
