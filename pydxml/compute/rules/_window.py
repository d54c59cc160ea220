"""The arithmetic of a window that slides over the spatial axes of a (batch, channels, *spatial) tensor."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from pydxml.compute.ir._layout import Layout, Shape, dense, integers
from pydxml.compute.ir._trace import Value
from pydxml.raw import ArgumentError
from pydxml.runtime import DType

MAX_COORDINATE = 2**31 - 1


def per_axis(value: Any, count: int, name: str, least: int = 1) -> Shape:
    """One integer for each spatial axis, from as many or from a single one."""
    given = integers(value, name)
    if len(given) not in (1, count) or not all(least <= each <= MAX_COORDINATE for each in given):
        wanted = "one integer" if count == 1 else f"one integer or {count}, one for each spatial axis,"
        raise ArgumentError(f"{name} is {value!r}, but it must be {wanted} from {least} to {MAX_COORDINATE}")
    return given if len(given) == count else given * count


def check_spatial(shape: Shape, name: str) -> None:
    if 0 in shape[2:]:
        raise ArgumentError(f"{name} has shape {shape}, but only its batch and channel axes may be empty")


def check_shape(tensor: Value, wanted: Shape, name: str, reason: str) -> None:
    if tensor.shape != wanted:
        raise ArgumentError(f"{name} has shape {tensor.shape}, but it must be {wanted}, {reason}")


def planar(tensor: Value) -> Value:
    """Most operators want two spatial axes or more, so a single one gets another of size 1 before it."""
    return tensor[:, :, None] if tensor.ndim == 3 else tensor


def planar_output(dtype: DType, shape: Shape) -> Layout:
    return dense(dtype, (*shape[:2], 1, shape[2]) if len(shape) == 3 else shape)


def per_channel(tensor: Value, rank: int) -> Value:
    """One value, or one for each channel, to go with a planar tensor of that rank."""
    return tensor.reshape(1, tensor.size, *[1] * max(rank - 2, 2))


class Window(NamedTuple):
    size: Shape
    strides: Shape
    dilations: Shape
    start_padding: Shape
    end_padding: Shape

    @classmethod
    def of(cls, count: int, size: Any, strides: Any, dilations: Any, start_padding: Any, end_padding: Any) -> Window:
        return cls(
            per_axis(size, count, "window_size"),
            per_axis(strides, count, "strides"),
            per_axis(dilations, count, "dilations"),
            per_axis(start_padding, count, "start_padding", 0),
            per_axis(end_padding, count, "end_padding", 0),
        )

    @property
    def extent(self) -> Shape:
        """From the first element to the last, with the gaps that dilation leaves."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True))

    @property
    def volume(self) -> int:
        return math.prod(self.size)

    @property
    def is_dilated(self) -> bool:
        return self.extent != self.size

    def positions(self, shape: Shape, name: str) -> Shape:
        """How many places the window takes along each spatial axis of a tensor of that shape."""
        check_spatial(shape, name)
        padded = tuple(map(sum, zip(shape[2:], self.start_padding, self.end_padding, strict=True)))
        if not all(extent <= size <= MAX_COORDINATE for extent, size in zip(self.extent, padded, strict=True)):
            raise ArgumentError(
                f"{name} {shape} spans {padded} with its padding, but each axis must span "
                f"at least the window's {self.extent} and at most {MAX_COORDINATE}"
            )
        axes = zip(padded, self.extent, self.strides, strict=True)
        return tuple((size - extent) // stride + 1 for size, extent, stride in axes)

    def fields(self, size: str | None = None, *, dilations: bool = True) -> dict[str, Shape]:
        """The C fields for planar tensors. `size` names the window size's field, where there is one."""
        added = int(len(self.size) == 1)
        return {
            "Strides": (1,) * added + self.strides,
            "StartPadding": (0,) * added + self.start_padding,
            "EndPadding": (0,) * added + self.end_padding,
            **({"Dilations": (1,) * added + self.dilations} if dilations else {}),
            **({size: (1,) * added + self.size} if size else {}),
        }
