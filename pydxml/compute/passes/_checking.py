"""Running two plans of one function side by side, to see whether they agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pydxml.compute.executor._lowering import Placement
from pydxml.compute.executor._plan import Plan
from pydxml.compute.ir._description import Description
from pydxml.compute.ir._layout import Layout
from pydxml.runtime import Array, DType, PackedType, Storage, Stream, unpack

# Of a value's own size plus the tensor's typical one. A graph may fuse operators, and so round at other points.
_SINGLE, _HALF = 1e-3, 2e-2


def disagreement(
    stream: Stream,
    reference: Plan,
    other: Plan,
    memory: Sequence[Storage],
    placement: Placement,
    written: Mapping[int, DType | None],
    results: Sequence[Layout],
) -> str | None:
    """How they differ, or None. `written` has the type of each given memory that they write. Nothing is changed."""
    operators = [node.work for node in reference.nodes if isinstance(node.work, Description)]
    halves = any(each and each.layout.dtype == "float16" for work in operators for _, each in work.tensors("output"))
    tolerance = _HALF if halves else _SINGLE
    expected, actual = (_on_copies(stream, plan, memory, placement, [*written]) for plan in (reference, other))
    kinds = [*((dtype, reference.sizes[at]) for at, dtype in written.items()), *((e.dtype, e.nbytes) for e in results)]
    for at, ((dtype, nbytes), *pair) in enumerate(zip(kinds, expected, actual, strict=True)):
        wanted, got = (_values(stream.download(each.window(0, min(nbytes, each.nbytes))), dtype) for each in pair)
        if wanted.dtype.kind == "f":
            sizes = np.abs(wanted[np.isfinite(wanted) & (wanted != 0)].astype("f8"))
            typical = float(np.median(sizes)) if sizes.size else 0.0
            with np.errstate(all="ignore"):
                same = np.isclose(got, wanted, tolerance, tolerance * typical, equal_nan=True)
        else:
            same = got == wanted
        if not same.all():
            first, what = int(same.argmin()), "a tensor that it writes" if at < len(written) else "a result"
            return f"{what} has {got[first]} in place of {wanted[first]}, and {(~same).sum()} of {same.size} differ"
    return None


def _on_copies(
    stream: Stream, plan: Plan, memory: Sequence[Storage], placement: Placement, written: Sequence[int]
) -> list[Storage]:
    """What it writes, then its results. Tensors that share a buffer share its copy."""
    given = [*memory]
    for group in {placement[at][1] for at in written}:
        members = [at for at, (_, each, _) in enumerate(placement) if each == group]
        buffer, end = memory[group].buffer, max(memory[at].offset + memory[at].nbytes for at in members)
        copy = stream.duplicate(Storage(buffer, 0, end, memory))
        for at in members:
            given[at] = copy.window(memory[at].offset, memory[at].nbytes)
    results = plan.run(stream, given)
    return [*(given[at] for at in written), *results]


def _values(data: Array, dtype: DType | None) -> Array:
    if isinstance(dtype, PackedType):
        return unpack(data, dtype)[:-1]  # the last may be padding
    return data if dtype is None else data[: data.size - data.size % dtype.itemsize].view(dtype)
