"""Where a tensor's elements lie in memory, and the views that need no copy. Pure arithmetic."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from pydxml.raw import ArgumentError, ArgumentTypeError, Error
from pydxml.runtime import DType, bits

Shape: TypeAlias = tuple[int, ...]
Integers: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

MAX_ELEMENTS = 2**32 - 1
POSITION = slice(None)  # in an index: an axis along which a tensor is to pick


class Layout(NamedTuple):
    """An element type, sizes, and strides that count elements. Memory starts at the lowest element of a view."""

    dtype: DType
    shape: Shape
    strides: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Elements from the lowest to the highest one addressed, gaps included."""
        if 0 in self.shape:
            return 0
        return 1 + int(sum(map(operator.mul, self.shape, steps := [*map(abs, self.strides)]))) - sum(steps)

    @property
    def reversed_axes(self) -> Shape:
        return tuple(axis for axis, stride in enumerate(self.strides) if stride < 0)

    @property
    def first(self) -> int:
        """Elements from the lowest to the one whose indices are all 0."""
        if min(self.strides, default=0) >= 0 or 0 in self.shape:
            return 0
        return sum((1 - self.shape[axis]) * self.strides[axis] for axis in self.reversed_axes)

    @property
    def nbytes(self) -> int:
        return -(-self.span * bits(self.dtype) // 8)

    @property
    def is_dense(self) -> bool:
        """Whether the elements lie in C order with no gaps."""
        wanted = dense_strides(self.shape)
        if self.strides == wanted or 0 in self.shape:
            return True
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, wanted, strict=True))

    @property
    def may_overlap(self) -> bool:
        """Whether two elements might share an address, as they do in a broadcast."""
        reach = 0
        for stride, size in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if size > 1 and stride <= reach:
                return 0 not in self.shape
            reach += (size - 1) * stride
        return False

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" + ("" if self.is_dense else f" with strides {list(self.strides)}")


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{name} must be an integer, not {value!r}") from None


def integers(value: Any, name: str) -> Shape:
    """One integer or several, as a tuple."""
    try:
        several = type(value) is tuple or (isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0)
        return tuple(map(operator.index, value if several else [value]))
    except TypeError:
        raise ArgumentTypeError(f"{name} must be integers, not {value!r}") from None


def as_shape(value: Any, name: str = "shape") -> Shape:
    shape = integers(value, name)
    if shape and min(shape) < 0:
        raise ArgumentError(f"{name} is {shape}, but no size may be negative")
    if math.prod(shape) > MAX_ELEMENTS:
        raise ArgumentError(f"{name} {shape} has {math.prod(shape)} elements; DirectML's limit is {MAX_ELEMENTS}")
    return shape


def as_axis(value: Any, rank: int, name: str = "axis") -> int:
    """An axis of a tensor of that rank, counted from the front."""
    axis = integer(value, name)
    if not -rank <= axis < rank:
        allowed = f"axes {-rank} to {rank - 1}" if rank else "no axes"
        raise BadIndexError(f"{name} is {axis}, but a tensor of rank {rank} has {allowed}")
    return axis % rank


def as_axes(value: Any, rank: int, name: str = "axes") -> Shape:
    """Distinct axes in the order given; None means all of them."""
    if value is None:
        return tuple(range(rank))
    axes = tuple(as_axis(axis, rank, name) for axis in integers(value, name))
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"{name} is {value!r}, but each axis may be named only once")
    return axes


def dense_strides(shape: Sequence[int]) -> Shape:
    return (*itertools.accumulate(shape[:0:-1], operator.mul, initial=1),)[::-1] if shape else ()


def dense(dtype: DType, shape: Iterable[int]) -> Layout:
    """The C-order layout."""
    sizes = as_shape(shape)
    return Layout(dtype, sizes, dense_strides(sizes))


def resolve_shape(layout: Layout, wanted: Shape) -> Shape:
    """`wanted` with its -1 worked out, if it holds as many elements as the layout."""
    shape = wanted
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        shape = tuple(layout.size // known if size == -1 else size for size in shape)
    if math.prod(shape) != layout.size or any(size < 0 for size in shape):
        raise ArgumentError(f"cannot reshape {layout.shape}, which has {layout.size} elements, to {wanted}")
    return shape


def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in another shape, or None where no strides can describe that."""
    if layout.is_dense:
        return dense(layout.dtype, shape)
    runs = merged([layout])[0]
    remaining = list(zip(runs.shape, runs.strides, strict=True))
    strides, left, stride = [], 1, 1
    for size in reversed(shape):
        if size > 1 and left == 1:
            left, stride = remaining.pop()
        if left % size:
            return None
        strides.append(stride)
        left, stride = left // size, stride * size
    return Layout(layout.dtype, shape, tuple(reversed(strides)))


def merged(layouts: Sequence[Layout]) -> list[Layout]:
    """Layouts of one shape in the fewest axes: neighbours join where every layout steps evenly across them."""
    sizes: list[int] = []
    steps: list[list[int]] = []
    for axis, size in enumerate(layouts[0].shape):
        here = [layout.strides[axis] for layout in layouts]
        if size == 1:
            continue
        if steps and steps[-1] == [stride * size for stride in here]:
            size *= sizes.pop()
            steps.pop()
        sizes.append(size)
        steps.append(here)
    return [Layout(each.dtype, tuple(sizes), tuple(step[at] for step in steps)) for at, each in enumerate(layouts)]


def transposed(layout: Layout, axes: Shape) -> Layout:
    if len(axes) != len(layout.shape):
        raise ArgumentError(f"axes is {axes}, but it must name all {len(layout.shape)} axes of shape {layout.shape}")
    return Layout(layout.dtype, tuple(layout.shape[at] for at in axes), tuple(layout.strides[at] for at in axes))


def flipped(layout: Layout, axes: Shape) -> Layout:
    return layout._replace(strides=tuple(-step if at in axes else step for at, step in enumerate(layout.strides)))


def broadcast(layout: Layout, shape: Shape, name: str = "the tensor") -> Layout:
    added = len(shape) - len(layout.shape)
    pairs = list(zip(layout.shape, shape[max(added, 0) :], strict=False))
    if added < 0 or any(size not in (1, wanted) for size, wanted in pairs):
        raise ArgumentError(f"{name} has shape {layout.shape}, which does not broadcast to {shape}")
    kept = (stride if size == wanted else 0 for (size, wanted), stride in zip(pairs, layout.strides, strict=True))
    return Layout(layout.dtype, shape, (*[0] * added, *kept))


def indexed(layout: Layout, index: Any) -> tuple[Layout, int, Shape]:
    """NumPy's basic indexing: the view, its offset, and the axes that POSITION stands for."""
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    spare = len(layout.shape) - sum(item is not None and item is not Ellipsis for item in items)
    if spare < 0 or len(ellipses) > 1:
        raise BadIndexError(f"{index!r} has too many indices for shape {layout.shape}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * spare

    axes = iter(zip(layout.shape, layout.strides, strict=True))
    shape: list[int] = []
    strides, positions, offset = [], [], layout.first
    for item in items:
        size, stride = (1, 0) if item is None else next(axes)
        chosen = _chosen(slice(None) if item is None else item, size)
        if isinstance(chosen, int):
            offset += chosen * stride
            continue
        if item is POSITION:
            positions.append(len(shape))
        offset += chosen[0] * stride if chosen else 0
        shape.append(len(chosen))
        strides.append(stride * chosen.step if len(chosen) > 1 else abs(stride))
    view = Layout(layout.dtype, tuple(shape), tuple(strides))
    return view, offset - view.first, tuple(positions)


class BadIndexError(ArgumentError, IndexError):
    """An index that lies outside the tensor."""

    __module__ = "pydxml"


def outside(index: object, size: int) -> BadIndexError:
    return BadIndexError(f"index {index} is outside an axis of size {size}")


def no_index(item: object) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"an index is an integer, a slice, None, ..., a mask or an array of integers, not {item!r}"
    )


def _chosen(item: Any, size: int) -> int | range:
    try:
        chosen: int | range = range(size)[item]
    except IndexError:
        raise outside(item, size) from None
    except Error:  # a tensor in a slice says why it is no integer
        raise
    except ValueError as error:
        raise ArgumentError(str(error)) from None
    except TypeError:
        raise no_index(item) from None
    return chosen
