"""Walking a call's arguments: making a cache key of them, and swapping the tensors in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from pydxml.raw import ArgumentTypeError
from pydxml.runtime._device import Device
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import Array, as_array

_PLAIN = {int, str, type(None)}


def freeze(value: Any, found: list[Any]) -> Hashable:
    """A key that is equal for calls that trace alike. Tensors and arrays count by layout, and are added to `found`."""
    kind: Any = type(value)
    if kind is Tensor:
        found.append(value)
        return value._layout  # type: ignore[no-any-return]
    if kind in _PLAIN:
        return value  # type: ignore[no-any-return]
    if isinstance(value, (float, np.generic)):
        return kind, repr(value)  # equality would confuse 0.0 with -0.0, and never match NaN
    if isinstance(value, (tuple, list)):
        return (kind, *[freeze(each, found) for each in value])
    if isinstance(value, dict):
        return (kind, *[(name, freeze(each, found)) for name, each in value.items()])
    if _is_array(value):
        found.append(value)
        return "array"
    if isinstance(value, Device):
        return Device  # each device has a cache of its own, which must not keep it alive
    if not isinstance(value, Hashable):
        raise ArgumentTypeError(
            f"an argument must be a tensor, an array, a tuple, list or dict, or hashable: {value!r}"
        )
    return kind, value


def substitute(value: Any, tensor: Callable[[Tensor], Any], array: Callable[[Array], Any] | None = None) -> Any:
    """`value` with each tensor and array replaced, in the order that `freeze` finds them."""
    if type(value) is Tensor:
        return tensor(value)
    if isinstance(value, tuple | list):
        items = [substitute(each, tensor, array) for each in value]
        return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, dict):
        return {name: substitute(each, tensor, array) for name, each in value.items()}
    return array(as_array(value)) if array and _is_array(value) else value


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, np.generic | type)
