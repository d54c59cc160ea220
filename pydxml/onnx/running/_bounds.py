"""Raising for an index that is out of range, where DirectML would take the nearest element."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pydxml.compute import BadIndexError, Tensor, memory_of, stream_of
from pydxml.onnx._plan import Bound
from pydxml.runtime import Array


def check_bound(bound: Bound, values: Mapping[str, Any], *, waits: bool) -> None:
    """If `values` has all that it needs. Unless it `waits`, a tensor is looked at in the next wait for the device."""
    indices, sizes = values.get(bound.indices), values.get(bound.sizes) if isinstance(bound.sizes, str) else bound.sizes
    if indices is None or sizes is None or not indices.size:
        return
    if not isinstance(indices, Tensor) or waits:
        _check(bound, np.asarray(indices), sizes)
        return
    copy, dtype = indices.copy(), np.dtype(indices.dtype.name)
    stream_of(copy.device).check_later(memory_of(copy), lambda data: _check(bound, data.view(dtype), sizes))


def _check(bound: Bound, indices: Array, sizes: Any) -> None:
    sizes, columns = sizes.tolist() if hasattr(sizes, "tolist") else sizes, indices.reshape(-1, len(bound.axes))
    for at, axis in enumerate(bound.axes):
        column, size = columns[:, at], sizes[axis]
        for index in column[column.argmin()], column[column.argmax()]:  # far quicker than min and max, on few elements
            if not -size <= index < size:
                raise BadIndexError(f"{bound.node} got the index {index}, which is out of range for a size of {size}")
