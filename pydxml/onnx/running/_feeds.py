"""Checking what a run is given against what the model declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pydxml.compute import Device, Shape, Tensor, can_meet, mixed_devices
from pydxml.onnx.providers._info import STRING, ValueInfo
from pydxml.raw import ArgumentError, ArgumentTypeError, UnsupportedError, suggestion
from pydxml.runtime import Array, PackedType, host_dtype

Feed: TypeAlias = Tensor | Array | list[Array]
Target: TypeAlias = Tensor | Array


class Arguments(NamedTuple):
    """Those of `Session.run`, as they were given."""

    inputs: Any
    outputs: Any = None
    out: Any = None
    as_tensors: bool | None = None


class Request(NamedTuple):
    """The same, checked."""

    feeds: Mapping[str, Any]
    names: Sequence[str]
    out: dict[str, Target]
    as_tensors: bool


def check_arguments(
    given: Arguments, feedable: Mapping[str, ValueInfo], fetchable: Mapping[str, ValueInfo], device: Device | None
) -> Request:
    """With no device, tensors may be on any."""
    feeds = _check_inputs(given.inputs, feedable, device)
    targets = {} if given.out is None else _check_targets(given.out, fetchable, device)
    names = fetchable if given.outputs is None else [*_check_outputs(given.outputs, fetchable), *targets]
    has_tensors = any(type(each) is Tensor for each in (*feeds.values(), *targets.values()))
    return Request(
        feeds, [*dict.fromkeys(names)], targets, has_tensors if given.as_tensors is None else given.as_tensors
    )


def on_the_host(feeds: Mapping[str, Feed]) -> dict[str, Any]:
    return {name: each.numpy() if isinstance(each, Tensor) else each for name, each in feeds.items()}


def _check_inputs(given: Any, declared: Mapping[str, ValueInfo], device: Device | None) -> dict[str, Feed]:
    if not isinstance(given, dict | Mapping):
        raise ArgumentTypeError(f"inputs must be a dict from name to value, not {type(given).__name__}{_has(declared)}")
    feeds: dict[str, Feed] = {}
    for name, value in given.items():
        if (info := declared.get(name)) is None:
            raise ArgumentError(f"the model has no input {name!r}{_has(declared)}{suggestion(str(name), declared)}")
        if value is not None:
            feeds[name] = _feed(value, info, device)
    if len(feeds) < len(declared):
        for name, info in declared.items():
            if name not in feeds and not info.optional:
                raise ArgumentError(f"the input {name!r} is missing{_has(declared)}")
    return feeds


def _check_outputs(given: Any, declared: Mapping[str, ValueInfo]) -> Sequence[str]:
    if not isinstance(given, Iterable):
        raise ArgumentTypeError(f"outputs must be names, not {given!r}")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str) or name not in declared:
            raise ArgumentError(f"the model has no output {name!r}{_has(declared)}{suggestion(str(name), declared)}")
    if not names:
        raise ArgumentError("outputs is empty; leave it out to get them all")
    return list(dict.fromkeys(names))


def _has(declared: Mapping[str, ValueInfo]) -> str:
    return f" (it has {'; '.join(map(str, declared.values())) or 'none'})"


def _feed(value: Any, info: ValueInfo, device: Device | None) -> Feed:
    if info.dtype is None:
        raise UnsupportedError(f"the input {info.name!r} is {info.element_type}, which NumPy lacks")
    if info.kind == "sequence":
        if not isinstance(value, list | tuple):
            raise ArgumentTypeError(f"the input {info} must be a list, not {type(value).__name__}")
        return [_array(each, info) for each in value]
    if isinstance(value, Tensor):
        if device and not can_meet(value, device):
            raise ArgumentError(
                f"the input {info.name!r} is not on the session's device: {mixed_devices(device, value.device)}"
            )
        if value.dtype != info.dtype:
            raise _wrong_type(value.dtype, info)
        value = value.to(device) if device else value
    else:
        value = _array(value, info)
    _check_shape(value.shape, info, "the input")
    return value  # type: ignore[no-any-return]


def _check_targets(given: Any, declared: Mapping[str, ValueInfo], device: Device | None) -> dict[str, Target]:
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"out must be a dict from an output's name to a tensor, not {type(given).__name__}")
    targets = {}
    for name in _check_outputs(given, declared) if given else ():
        info = declared[name]
        target = targets[name] = _with_its_type(given[name], info.dtype) if info.dtype else given[name]
        if info.kind != "tensor" or info.dtype is STRING:
            raise ArgumentTypeError(f"out cannot take the output {info}")
        if not isinstance(target, Tensor | np.ndarray):
            raise ArgumentTypeError(f"out[{name!r}] must be a tensor or an array, not {type(target).__name__}")
        if device and isinstance(target, Tensor) and target.device is not device:
            raise ArgumentError(f"out[{name!r}] is not on the session's device: {mixed_devices(device, target.device)}")
        if isinstance(target, np.ndarray) and not (target.flags.carray and not isinstance(info.dtype, PackedType)):
            raise ArgumentError(f"out[{name!r}] is an array, so it must be writable, in C order, and not of 4 bits")
        if info.dtype is None or target.dtype != info.dtype:
            raise ArgumentTypeError(f"out[{name!r}] is {target.dtype}, but the model gives {info}")
        _check_shape(target.shape, info, "the place for the output")
    return targets


def _check_shape(shape: Shape, info: ValueInfo, role: str) -> None:
    wanted = info.shape
    if wanted is not None and shape != wanted:
        if len(shape) != len(wanted):
            raise ArgumentError(
                f"{role} {info.name!r} has rank {len(shape)}, shape {shape}, but the model wants {info}"
            )
        for axis, size in enumerate(wanted):
            if type(size) is int and size != shape[axis]:
                raise ArgumentError(
                    f"{role} {info.name!r} has shape {shape}, but the model wants {info}: see axis {axis}"
                )


def _array(value: Any, info: ValueInfo) -> Array:
    """A C-order array of the declared type. Only Python numbers and lists are converted to it."""
    assert info.dtype is not None
    dtype = host_dtype(info.dtype)
    if type(value) is np.ndarray and value.dtype == dtype and value.flags.carray:
        return value
    if np.ma.is_masked(value):
        raise ArgumentTypeError(f"the input {info.name!r} is a masked array; use its filled() values")
    try:
        array = np.asarray(value, STRING if dtype == STRING else None)
    except ValueError as error:
        raise ArgumentError(f"the input {info.name!r} is no array: {error}") from None
    if (array := _with_its_type(array, dtype)).dtype.newbyteorder("=") != dtype:
        adapts = not hasattr(value, "dtype") and array.dtype.kind in "biuf"
        if not adapts or (dtype.kind in "biu" and not _holds(dtype, array)):
            raise _wrong_type(array.dtype, info)
    return np.require(array, dtype, ["C", "A"])


def _with_its_type(array: Any, dtype: Any) -> Any:
    """A .npy file keeps bfloat16 and its kin as raw bytes."""
    is_extra_float = isinstance(array, np.ndarray) and "float" in dtype.name and dtype.type.__module__ == "ml_dtypes"
    return array.view(dtype) if is_extra_float and array.dtype == np.dtype(f"V{dtype.itemsize}") else array


def _holds(dtype: np.dtype[Any], array: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((array.astype(dtype) == array).all())


def _wrong_type(dtype: object, info: ValueInfo) -> ArgumentTypeError:
    return ArgumentTypeError(f"the input {info.name!r} is {dtype}, but the model wants {info}")
