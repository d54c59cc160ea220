"""`tensor[index]`, to read and to assign. Masks and index arrays are checked here, where their values can be had."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pydxml.compute._arguments import is_array
from pydxml.compute._calls import call, naming
from pydxml.compute._layout import POSITION, BadIndexError, Layout, Shape, indexed, no_index
from pydxml.compute._resident import TRACING, Resident
from pydxml.compute._view import Placeholder
from pydxml.compute.rules import _assignment
from pydxml.compute.standard import _selection
from pydxml.raw import ArgumentTypeError
from pydxml.runtime import PackedType

_BASIC = {int, slice, type(None), type(...)}


def apply(rule: Callable[..., Any], x: Resident, /, *args: Any, **kwargs: Any) -> Any:
    """An eager call whose first operand is a tensor."""
    return call(rule, (x, *args), kwargs, lambda: x._device)


def is_traced(x: Resident) -> bool:
    """Whether operators on it would only be traced, and give no values."""
    return TRACING.get() is not None or isinstance(x._storage, Placeholder)


def nonzero(x: Resident) -> tuple[Any, ...]:
    if is_traced(x):
        raise ArgumentTypeError(
            "this result's shape depends on values, which a compiled function does not have; choose with where instead"
        )
    count, coordinates = apply(_selection.nonzero, x)
    return tuple(coordinates[:, : int(count)].copy())


def read(x: Resident, index: Any) -> Any:
    dtype, shape, strides = x._layout
    if type(index) is int and shape and -shape[0] <= index < shape[0]:  # the commonest, as in a loop over rows
        return x._view(Layout(dtype, shape[1:], strides[1:]), index % shape[0] * strides[0])
    items = _items(index)
    if any(map(_is_advanced, items)):
        selection = _Selection(x, items)
        return apply(_selection.pick, selection.view, *selection.picking())
    view, reversed_axes, positions = _basic(x, items)
    if not (reversed_axes or positions):
        return view
    copy = apply(_assignment.take, view, reversed_axes, positions)
    copy._storage.copy_of = "a slice with a negative step" if reversed_axes else "a slice at a tensor's position"
    return copy


def write(x: Resident, index: Any, value: Any) -> None:
    if type(index) is int:
        _assign(read(x, index), (), {}, value)
    elif any(map(_is_advanced, items := _items(index))):
        selection = _Selection(x, items)
        (mask, axes), *others = selection.picks
        is_whole_mask = mask.dtype == bool and mask.shape == tuple(selection.view.shape[axis] for axis in axes)
        if is_whole_mask and not others and np.size(value) == 1:
            apply(_selection.put_where, selection.view, mask, axes[0], value)
        else:
            apply(_selection.put, selection.view, *selection.picking(), value)
    else:
        _assign(*_basic(x, items), value)


def _assign(view: Resident, reversed_axes: Shape, positions: dict[int, Resident], value: Any) -> None:
    there = isinstance(value, Resident) and value._storage is view._storage and value._offset == view._offset
    if reversed_axes or positions:
        apply(_assignment.assign, view, value, reversed_axes, positions)
    elif not (there and value._layout == view._layout):
        apply(_assignment.assign, view, value)
    elif tracing := TRACING.get():  # mostly this ends `x[index] += y`, which has been done
        tracing.touch(view)


def _items(index: Any) -> list[Any]:
    return [each if type(each) in _BASIC else _item(each) for each in (index if isinstance(index, tuple) else [index])]


def _item(item: Any) -> Any:
    """As an array or a tensor, if it is or holds either bools or integers."""
    if not isinstance(item, Resident):
        if not (is_array(item) or isinstance(item, bool | np.bool_ | list | tuple | range)):
            return item
        try:
            array = np.asarray(item)
        except ValueError:
            raise no_index(item) from None
        item = array if array.size or is_array(item) else array.astype(np.int64)
    if isinstance(item.dtype, PackedType) or item.dtype.kind not in "biu":
        raise no_index(item)
    return item


def _is_advanced(item: Any) -> bool:
    return isinstance(item, Resident | np.ndarray) and (item.ndim > 0 or item.dtype == bool)


def _basic(x: Resident, items: list[Any]) -> tuple[Resident, Shape, dict[int, Resident]]:
    """The view, its axes that are to be reversed, and the 0-d tensor that picks a position along some others."""
    index = tuple(POSITION if isinstance(each, Resident) else each for each in items)
    layout, offset, reversed_axes, axes = indexed(x._layout, index)
    tensors = (each for each in items if isinstance(each, Resident))
    return x._view(layout, offset), reversed_axes, dict(zip(axes, tensors, strict=True))


class _Selection:
    """An index with arrays in it: the view that the rest of it makes, and the axes of that which each array takes."""

    def __init__(self, x: Resident, items: list[Any]) -> None:
        index: list[Any] = []
        arrays = [each for each in items if isinstance(each, Resident) or _is_advanced(each)]
        if any(each.dtype == bool and not each.ndim for each in arrays):
            x, items = _with_axes_for_bools(x, items)
            arrays = [each for each in items if isinstance(each, Resident) or _is_advanced(each)]
        for each in items:
            index += [POSITION] * _width(each) if any(each is array for array in arrays) else [each]
        layout, offset, self._reversed, axes = indexed(x._layout, tuple(index))
        self.view, remaining = x._view(layout, offset), iter(axes)
        self.picks = [(each, tuple(next(remaining) for _ in range(_width(each)))) for each in arrays]
        for each, covered in self.picks:
            sizes = tuple(layout.shape[axis] for axis in covered)
            if each.dtype == bool and any(own not in (0, size) for own, size in zip(each.shape, sizes, strict=True)):
                raise BadIndexError(f"a mask has shape {each.shape}, but the axes that it covers have {sizes}")
        # NumPy puts what is picked in the place of the arrays and integers if those are neighbours, and else first.
        places = [at for at, each in enumerate(items) if not isinstance(each, slice | None) and each is not ...]
        self._first = axes[0] if places[-1] - places[0] < len(places) else 0
        rest = [axis for axis in range(len(layout.shape)) if axis not in axes]
        self._order = (*rest[: self._first], *axes, *rest[self._first :])

    def picking(self) -> tuple[_selection.Picking, list[Any]]:
        sizes = tuple(math.prod(self.view.shape[axis] for axis in axes) for _, axes in self.picks)
        masks = [each.dtype == bool for each, _ in self.picks]
        with naming("indexing"):
            indices = [_where_true(each) if each.dtype == bool else each for each, _ in self.picks]
        try:
            shape = np.broadcast_shapes(*(each.shape for each in indices))
        except ValueError:
            shapes = " and ".join(str(each.shape) for each in indices)
            raise BadIndexError(f"indices of the shapes {shapes} do not broadcast together") from None
        checks = [mask or 0 in shape or _check(*pair) for mask, *pair in zip(masks, indices, sizes, strict=True)]
        count = sum(len(axes) for _, axes in self.picks)
        how = self._reversed, self._order, self._first, count, sizes, shape, all(checks), all(masks)
        return _selection.Picking(*how), indices


def _width(array: Any) -> int:
    """How many axes it indexes."""
    return int(array.ndim) if array.dtype == bool else 1


def _with_axes_for_bools(x: Resident, items: list[Any]) -> tuple[Resident, list[Any]]:
    """A single bool is a mask over a new axis of size 1."""
    whole: list[Any] = []
    for each in items:
        width = _width(each) if _is_advanced(each) else each is not None
        whole += [each] if each is ... else [None] if _is_advanced(each) and not width else [slice(None)] * width
    masks = [each.reshape(1) if _is_advanced(each) and not each.ndim else each for each in items]
    return x._view(indexed(x._layout, tuple(whole))[0]), masks


def _where_true(mask: Any) -> Any:
    return nonzero(mask.reshape(-1))[0] if isinstance(mask, Resident) else np.flatnonzero(mask)


def _check(indices: Any, size: int) -> bool:
    """Raise if one is out of range. False if their values cannot be had."""
    if isinstance(indices, Resident):
        if is_traced(indices):
            return False
        indices = apply(_selection.extent, indices).numpy()
    for index in (int(indices.min()), int(indices.max())):
        if not -size <= index < size:
            raise BadIndexError(f"index {index} is outside an axis of size {size}")
    return True
