"""Functions that make a tensor: on `device`, else beside the tensor that they are given, else on the default device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pydxml import ops
from pydxml.array_api._types import float32, float64, int64, result_type, type_of
from pydxml.compute import Device, Integers, Tensor, as_shape, device_for, integer
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime import DTypeLike, as_array


def asarray(
    obj: Any, /, *, dtype: DTypeLike | None = None, device: Device | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor of `obj`, which is `obj` itself if that will do. Python's floats and float64 arrays become float32."""
    if isinstance(obj, Tensor):
        result = obj if device is None else obj.to(device)
        result = result if dtype is None else result.astype(dtype, copy=False)
        if copy is False and result is not obj:
            raise ArgumentError("asarray: copy is False, but another type or device needs a copy")
        return result.copy() if copy and result is obj else result
    if copy is False:
        raise ArgumentError("asarray: copy is False, but data in host memory must be copied to the device")
    if dtype is None:
        obj = as_array(obj)
        dtype = float32 if obj.dtype.kind == "f" and obj.itemsize > 4 else None
    return device_for([], device).tensor(obj, dtype)


def astype(x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: Device | None = None) -> Tensor:
    """x in another type. With `copy=False` it is x itself if that has the type."""
    return asarray(x, dtype=dtype, device=device, copy=copy or None)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A tensor of any array that DLPack can bring to the host."""
    return asarray(x if isinstance(x, Tensor) else np.from_dlpack(x), device=device, copy=copy)


def empty(shape: Integers, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """A tensor whose values are undefined."""
    return device_for([], device).empty(shape, _or(dtype, float32))


def full(shape: Integers, fill_value: float, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """A tensor with one value throughout, and of that value's type by default."""
    if isinstance(fill_value, Tensor | np.ndarray | list):
        return asarray(fill_value, dtype=dtype, device=device).broadcast_to(shape).copy()
    own = result_type(float(fill_value) if isinstance(fill_value, float) else fill_value)
    return ops.fill_value_constant(shape, fill_value, _or(dtype, own), device=device)


def zeros(shape: Integers, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Integers, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1.0, dtype=dtype, device=device)


def empty_like(x: Tensor, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """`empty` with the shape, type and device of x."""
    x = asarray(x)
    return empty(x.shape, dtype=_or(dtype, x.dtype), device=device_for([x], device))


def full_like(
    x: Tensor, /, fill_value: float, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Tensor:
    """`full` with the shape, type and device of x."""
    x = asarray(x)
    return full(x.shape, fill_value, dtype=_or(dtype, x.dtype), device=device_for([x], device))


def zeros_like(x: Tensor, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """Zeros with the shape, type and device of x."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Tensor, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """Ones with the shape, type and device of x."""
    return full_like(x, 1, dtype=dtype, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """A matrix with ones on the diagonal k, which lies above the main one if it is positive."""
    return ops.diagonal_matrix((n_rows, _or(n_cols, n_rows)), k, dtype=_or(dtype, float32), device=device)


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """The matrices with zeros above the diagonal k."""
    x = asarray(x)
    return ops.diagonal_matrix(x.shape, k + 1, end=max((k + 1, *x.shape)), value=0, x=x)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """The matrices with zeros below the diagonal k."""
    x = asarray(x)
    return ops.diagonal_matrix(x.shape, -max((-k, *x.shape)), end=k, value=0, x=x)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """The numbers from start up to stop, which is left out; or from 0, if only one is given."""
    start, stop, step = _numbers(*((0, start) if stop is None else (start, stop)), step)
    if not step:
        raise ArgumentError("arange: step is 0")
    whole = all(isinstance(each, int) for each in (start, stop, step))
    count = max(0, int(-((start - stop) // step)) if whole else math.ceil((stop - start) / step))
    chosen = type_of(_or(dtype, int64 if whole else float32))
    if chosen.kind not in "iu" or not count:
        return _from_floats(_sequence(count, start, step, device), chosen)
    start, step = int(start), int(start + step) - int(start)  # as in NumPy, also where they are floats
    if not all(np.iinfo(chosen).min <= each <= np.iinfo(chosen).max for each in (start, start + (count - 1) * step)):
        raise ArgumentError(f"arange: {chosen} cannot hold the numbers from {start} to {stop}")
    if step >= 0 and (count - 1) * step <= np.iinfo(chosen).max:
        return ops.fill_value_sequence(count, start, step if count > 1 else 0, chosen, device=device)
    # The distances fit the unsigned type, and wrapping around makes the rest right.
    distances = ops.fill_value_sequence(count, 0, abs(step) if count > 1 else 0, f"u{chosen.itemsize}", device=device)
    return (ops.add if step > 0 else ops.subtract)(start, distances.astype(chosen))


def linspace(
    start: float,
    stop: float,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced numbers from start to stop, which is the last of them if `endpoint` is set.

    Integers need float64 on the way, so they are worked out on the host.
    """
    (start, stop), (count,) = _numbers(start, stop), as_shape(integer(num, "num"), "num")
    if (chosen := type_of(_or(dtype, float32))).kind in "iu":
        exact = np.floor(np.linspace(start, stop, count, endpoint))
        if count and not np.iinfo(chosen).min <= int(exact.min()) <= int(exact.max()) <= np.iinfo(chosen).max:
            raise ArgumentError(f"linspace: {chosen} cannot hold the numbers from {start} to {stop}")
        return asarray(exact, dtype=chosen, device=device)
    points = count + (not endpoint)
    step = stop / max(1, points - 1) - start / max(1, points - 1)
    # Each half counts from its own end, so both ends are exact and nothing overflows.
    rising, falling = _sequence(points - points // 2, start, step, device), _sequence(points // 2, stop, -step, device)
    return _from_floats(ops.join([rising, ops.flip(falling)])[:count], chosen)


def meshgrid(*arrays: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Each vector spread over the grid of them all. With "xy" the first two swap axes; with "ij" none do."""
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"meshgrid: indexing is {indexing!r}, but it must be 'xy' or 'ij'")
    vectors = [each.ravel() for each in together(*arrays)]
    axes = [*range(len(vectors))]
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].size for axis in axes]
    lines = (each[(slice(None), *[None] * (len(axes) - 1 - axis))] for each, axis in zip(vectors, axes, strict=True))
    return tuple(each.broadcast_to(shape).copy() for each in lines)


def together(*values: Any) -> list[Tensor]:
    """As tensors. What is none yet goes to the device of those that are."""
    device = device_for(each for each in values if isinstance(each, Tensor))
    return [each if isinstance(each, Tensor) else asarray(each, device=device) for each in values]


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _numbers(*values: Any) -> list[float]:
    numbers = [each.item() if isinstance(each, Tensor | np.generic | np.ndarray) else each for each in values]
    if not all(isinstance(each, int | float) and math.isfinite(each) for each in numbers):
        raise ArgumentTypeError(f"the ends and the step must be finite numbers, not {values!r}")
    return numbers


def _sequence(count: int, start: float, step: float, device: Device | None) -> Tensor:
    return ops.fill_value_sequence(count, start, step if count > 1 else 0, float32, device=device)


def _from_floats(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    if dtype == float64:
        raise ArgumentTypeError("dtype is float64, which DirectML cannot compute in; leave it out to get float32")
    return x.astype(dtype, copy=False)
