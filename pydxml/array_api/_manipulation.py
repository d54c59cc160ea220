"""Functions that rearrange elements, or pick some. They give views where NumPy's do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pydxml import ops
from pydxml.array_api._creation import asarray, together
from pydxml.compute import Integers, Shape, Tensor, as_axes, as_axis, as_shape, integer, integers, position_of
from pydxml.raw import ArgumentError, ArgumentTypeError, one_of


def broadcast_shapes(*shapes: Integers) -> Shape:
    """The shape that all of these broadcast to."""
    sizes = [as_shape(each) for each in shapes]
    try:
        return np.broadcast_shapes(*sizes)
    except ValueError:
        raise ArgumentError(f"the shapes {' and '.join(map(str, sizes))} do not broadcast together") from None


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Views of them all, in one shape."""
    tensors = together(*arrays)
    shape = broadcast_shapes(*(each.shape for each in tensors))
    return tuple(each.broadcast_to(shape) for each in tensors)


def broadcast_to(x: Tensor, /, shape: Integers) -> Tensor:
    """A view of x, repeated to that shape."""
    return asarray(x).broadcast_to(shape)


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """The tensors end to end along an axis that they have, or flattened if that is None."""
    return ops.join([each.reshape(each.size) if axis is None else each for each in together(*arrays)], axis or 0)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    tensors = together(*arrays)
    if len(shapes := {each.shape for each in tensors}) != 1:
        raise ArgumentError(f"stack: there must be tensors, all of one shape, not {sorted(shapes)}")
    return concat([expand_dims(each, axis) for each in tensors], axis=axis)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along an axis."""
    return tuple(moveaxis(x, axis, 0))


def expand_dims(x: Tensor, /, axis: Integers = 0) -> Tensor:
    """A view with axes of size 1 at those places of the result."""
    x = asarray(x)
    rank = x.ndim + len(integers(axis, "axis"))
    added = as_axes(axis, rank, "axis")
    return x[tuple(None if at in added else slice(None) for at in range(rank))]


def squeeze(x: Tensor, /, axis: Integers | None = None) -> Tensor:
    """A view without those axes of size 1."""
    return asarray(x).squeeze(axis)


def flip(x: Tensor, /, *, axis: Integers | None = None) -> Tensor:
    """A view with the elements reversed along `axis`, or along all."""
    x = asarray(x)
    axes = as_axes(axis, x.ndim, "axis")
    return x[tuple(slice(None, None, -1 if at in axes else 1) for at in range(x.ndim))]


def pad(x: Tensor, /, pad_width: ArrayLike, mode: str = "constant", *, constant_values: float = 0) -> Tensor:
    """x extended on each side. `pad_width` is one number, a pair (before, after), or such a pair for each axis.

    `mode` is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    x, mode = asarray(x), one_of(mode, "mode", ("constant", "edge", "reflect", "symmetric", "wrap"))
    try:
        before, after = np.broadcast_to(pad_width, (x.ndim, 2)).T.tolist()
    except ValueError:
        raise ArgumentError(f"pad: pad_width is {pad_width!r}, but x {x.shape} takes a pair for each axis") from None
    return ops.padding(
        x, before, after, padding_mode=mode.replace("reflect", "reflection"), padding_value=constant_values
    )


def permute_dims(x: Tensor, /, axes: Integers) -> Tensor:
    """A view with the axes in that order."""
    return asarray(x).transpose(axes)


def moveaxis(x: Tensor, source: Integers, destination: Integers, /) -> Tensor:
    """A view with those axes in new places, and the others in their order."""
    x = asarray(x)
    moved, places = as_axes(source, x.ndim, "source"), as_axes(destination, x.ndim, "destination")
    if len(moved) != len(places):
        raise ArgumentError(f"moveaxis: source is {source} and destination {destination}, but they must be as many")
    given, rest = dict(zip(places, moved, strict=True)), (axis for axis in range(x.ndim) if axis not in moved)
    return x.transpose([given[at] if at in given else next(rest) for at in range(x.ndim)])


def reshape(x: Tensor, /, shape: Integers, *, copy: bool | None = None) -> Tensor:
    """A view where strides allow, else a copy. `copy` demands one or the other."""
    x = asarray(x, copy=copy or None)
    result = x.reshape(shape)
    if copy is False and position_of(result)[0] is not position_of(x)[0]:
        raise ArgumentError(f"reshape: copy is False, but no view with strides {x.strides} has shape {result.shape}")
    return result


def repeat(x: Tensor, repeats: Integers, /, *, axis: int | None = None) -> Tensor:
    """Each slice along an axis, or each element, so many times. It waits for a tensor of counts."""
    return asarray(x).repeat(repeats, axis)


def tile(x: Tensor, repetitions: Integers, /) -> Tensor:
    """Copies of x side by side. The counts belong to the last axes."""
    return ops.tile(asarray(x), repetitions)


def roll(x: Tensor, /, shift: Integers, *, axis: Integers | None = None) -> Tensor:
    """The elements moved forward along `axis`, or through the flattened tensor. The last come round to the front."""
    x = asarray(x)
    if axis is None:
        return roll(x.reshape(x.size), sum(integers(shift, "shift")), axis=0).reshape(x.shape)
    shifts, axes = integers(shift, "shift"), integers(axis, "axis")
    (count,) = broadcast_shapes(len(shifts), len(axes))
    for at in range(count):
        along = as_axis(axes[at % len(axes)], x.ndim)
        cut = -shifts[at % len(shifts)] % max(1, x.shape[along])
        x = ops.join([_part(x, along, cut, None), _part(x, along, None, cut)], along)
    return x if count else x.copy()


def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours along an axis, taken n times, after joining `prepend` and `append` to x."""
    x = asarray(x)
    axis = as_axis(axis, x.ndim)
    if integer(n, "n") < 0:
        raise ArgumentError(f"diff: n is {n}, but it must be 0 or more")
    slab = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = together(*(each for each in (prepend, x, append) if each is not None))
    x = ops.join([each if each.ndim else each.broadcast_to(slab) for each in parts], axis)
    for _ in range(min(n, x.shape[axis])):
        x = (ops.not_equal if x.dtype == bool else ops.subtract)(_part(x, axis, 1, None), _part(x, axis, None, -1))
    return x


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The slices at `indices` along an axis, or those elements of the flattened tensor."""
    return together(x, indices)[0].take(indices, axis)


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """One element of x for each index along an axis. The other axes broadcast."""
    x, indices = together(x, indices)
    if indices.ndim != x.ndim or indices.dtype == bool:
        raise ArgumentTypeError(
            f"take_along_axis: indices must be integers of the rank of x {x.shape}, not {indices!r}"
        )
    along = as_axis(axis, x.ndim)
    return x[tuple(indices if at == along else grid for at, grid in enumerate(np.indices(x.shape, sparse=True)))]


def _part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]
