"""Seeded values for the inputs that a check was not given."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pydxml.onnx.providers._info import STRING, ValueInfo, free_axes
from pydxml.raw import ArgumentError, suggestion
from pydxml.runtime import Array, host_dtype


def invented(
    declared: Sequence[ValueInfo], given: Mapping[str, Any], chosen: Mapping[str, int], seed: int
) -> tuple[dict[str, Array], list[str]]:
    """The values, and sentences that say what was made up. A free dimension is as given or chosen, or else 1."""
    symbols = {size for info in declared for size in info.shape or () if isinstance(size, str)}
    for name in chosen.keys() - symbols:
        raise ArgumentError(f"no input has the free dimension {name!r}{suggestion(name, symbols)}")
    sizes = {**chosen} | {
        symbol: size
        for info in declared
        for symbol, size in zip(info.shape or (), getattr(given.get(info.name), "shape", ()), strict=False)
        if isinstance(symbol, str)
    }
    random, values, guessed = np.random.default_rng(seed), {}, list[str]()
    for info in (each for each in declared if given.get(each.name) is None and not each.optional):
        if info.kind != "tensor" or info.dtype is None or info.shape is None:
            raise ArgumentError(f"the input {info} cannot be made up, so it must be given")
        guessed += [name for name in free_axes(info) if name not in sizes]
        shape = [size if isinstance(size, int) else sizes.get(size or "", 1) for size in info.shape]
        values[info.name] = _made_up(info, shape, random)
    notes = [f"made up from seed {seed}: {', '.join(values)}"] if values else []
    if guessed:
        notes.append(f"free dimensions set to 1: {', '.join(dict.fromkeys(guessed))}")
    return values, notes


def _made_up(info: ValueInfo, shape: Sequence[int], random: np.random.Generator) -> Array:
    assert info.dtype is not None
    dtype = host_dtype(info.dtype)
    if dtype == STRING:
        return np.full(shape, "text", STRING)
    if dtype.kind in "biu":  # 0 and 1 serve as indices, lengths and flags alike; a mask must let something pass
        is_mask, is_bytes = "mask" in info.name.lower(), info.dtype in ("u1", "i1")
        return np.asarray(random.integers(is_mask, 100 if is_bytes and not is_mask else 2, shape)).astype(dtype)
    return np.asarray(random.standard_normal(shape)).astype(dtype)


def is_blank(array: Any) -> bool:
    """Whether it could hide a fault, as the zeros of a warm-up do."""
    return (
        isinstance(array, np.ndarray)
        and array.size != 1
        and bool((array == array.flat[:1]).all() if array.size else True)
    )


def livelier(
    declared: Mapping[str, ValueInfo], feeds: Mapping[str, Any], *, unseen: Collection[str] = ()
) -> dict[str, Any]:
    """The feeds with made-up values for those that are blank or `unseen`. Short vectors of integers may be sizes."""
    random, result = np.random.default_rng(0), dict(feeds)
    for name, feed in feeds.items():
        info = declared[name]
        if name in unseen or (is_blank(feed) and (feed.dtype.kind not in "iu" or feed.ndim > 1 or feed.size > 8)):
            stated = info.shape or [None] * feed.ndim
            shape = [size or (0 if fixed == 0 else 2) for size, fixed in zip(feed.shape, stated, strict=True)]
            result[name] = _made_up(info, shape, random)
    return result
