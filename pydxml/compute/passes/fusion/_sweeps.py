"""The operators whose elements need a sum or a maximum of many terms, which one group of threads sweeps up."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._layout import Layout, broadcast, indexed, transposed
from pydxml.compute.ir._shaders import THREADS

_FEWEST_THREADS = 32
_TERMS_OF_A_THREAD = 8  # in a product
_LONGEST_ROW = 4096
_IDLE_THREADS = 1 << 16
# Beyond these multiplications, the saved dispatches no longer make up for DirectML's better use of the caches.
_SMALL_PRODUCT = 1 << 18
_SMALL_VECTOR_PRODUCT = 1 << 22  # a vector with a matrix whose terms are neighbours in memory


class Sweep(NamedTuple):
    row: int  # neighbouring elements of the output that share their statistics, and so a group
    terms: int
    threads: int


def sweep_of(work: Description) -> Sweep | None:
    """None where that way of working would not pay."""
    if work.operator == "GEMM":
        return _product(work)
    output = work.layouts("output")[0]
    axes = sorted(work.values.get("Axes", [len(output.shape) - 1]))
    if not axes or axes != [*range(axes[0], len(output.shape))]:
        return None
    row = math.prod(output.shape[axes[0] :])
    sweep = Sweep(row, row, _threads(row))
    keeps_busy = output.size // row * sweep.threads <= 4 * output.size + _IDLE_THREADS
    return sweep if row <= _LONGEST_ROW and keeps_busy else None


def factors(work: Description) -> list[Layout]:
    """A product's two matrices, each with the output's axes and then one along the terms."""
    a, b, *_ = work.layouts("input")
    swapped = (*range(len(a.shape) - 2), -1, -2)
    a = a if work.values["TransA"] == "none" else transposed(a, swapped)
    b = transposed(b, swapped) if work.values["TransB"] == "none" else b
    shape = (*work.layouts("output")[0].shape, a.shape[-1])
    a, b = indexed(a, np.s_[..., :, None, :])[0], indexed(b, np.s_[..., None, :, :])[0]
    return [broadcast(a, shape), broadcast(b, shape)]


def _product(work: Description) -> Sweep | None:
    (a, b), output = factors(work), work.layouts("output")[0]
    terms = a.shape[-1]
    sweep = Sweep(1, terms, _threads(-(-terms // _TERMS_OF_A_THREAD)))
    is_streamed = 1 in output.shape[-2:] and a.strides[-1] == b.strides[-1] == 1
    most = _SMALL_VECTOR_PRODUCT if is_streamed else _SMALL_PRODUCT
    return sweep if output.size * max(terms, sweep.threads) <= most and terms <= 4 * _LONGEST_ROW else None


def _threads(wanted: int) -> int:
    return min(THREADS, max(_FEWEST_THREADS, 1 << (wanted - 1).bit_length()))
