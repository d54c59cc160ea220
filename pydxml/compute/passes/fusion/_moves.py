"""The operators that only move elements: where in their inputs each element of the output comes from.

Indices count a tensor's elements in C order, and are HLSL expressions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._layout import Layout, dense_strides
from pydxml.compute.ir._shaders import Builder


class Move(NamedTuple):
    work: Description
    variable: int  # that it makes
    shader: Builder
    read: Callable[[int, str], str]  # the bits of an element of the input at that position

    def numbers(self, *values: int) -> list[str]:
        return self.shader.numbers(*values, key=self.variable)


def _slice(move: Move, index: str) -> str:
    values, whole = move.work.values, dense_strides(move.work.layouts("input")[0].shape)
    if move.work.operator == "SLICE":
        starts, steps = values["Offsets"], values["Strides"]
    else:
        steps = values["InputWindowStrides"]
        window = zip(values["InputWindowOffsets"], values["InputWindowSizes"], steps, strict=True)
        starts = [offset if step > 0 else offset + size - 1 for offset, size, step in window]
    view = move.work.layouts("output")[0]._replace(strides=tuple(map(operator.mul, steps, whole)))
    lowest = sum(map(operator.mul, starts, whole)) - view.first
    return move.read(0, move.shader.position(move.variable, view, index, lowest))


def _join(move: Move, index: str) -> str:
    sizes = [math.prod(layout.shape[move.work.values["Axis"] :]) for layout in move.work.layouts("input")]
    total, *lengths = move.numbers(sum(sizes), *sizes)
    chosen, start = "", "0"
    for at, length in enumerate(lengths):
        element = move.read(at, f"{index} / {total} * {length} + min({index} % {total} - ({start}), {length} - 1)")
        chosen = f"{index} % {total} >= {start} ? {element} : ({chosen})" if at else element
        start += f" + {length}"
    return chosen


def _gather(move: Move, index: str) -> str:
    (source, indices), axis = move.work.layouts("input"), move.work.values["Axis"]
    size, inner, count = move.numbers(source.shape[axis], math.prod(source.shape[axis + 1 :]), indices.size)
    chosen = _from_the_end(move.read(1, f"{index} / {inner} % {count}"), indices, size)
    return move.read(
        0, f"({index} / {inner} / {count} * {size} + min({chosen}, {size} - 1)) * {inner} + {index} % {inner}"
    )


def _one_hot(move: Move, index: str) -> str:
    shape, axis = move.work.layouts("output")[0].shape, move.work.values["Axis"]
    depth, inner = move.numbers(shape[axis], math.prod(shape[axis + 1 :]))
    marked = move.read(0, f"{index} / {inner} / {depth} * {inner} + {index} % {inner}")
    chosen = _from_the_end(marked, move.work.layouts("input")[0], depth)
    return move.read(1, f"uint({chosen} == {index} / {inner} % {depth})")


def _from_the_end(word: str, indices: Layout, size: str) -> str:
    """As DirectML does, it reads only the low 32 bits."""
    return (
        f"(uint({word}) + (uint({word}) >> 31) * {size})" if str(indices.dtype).startswith("int") else f"uint({word})"
    )


MOVES: dict[str, Callable[[Move, str], str]] = {
    "GATHER": _gather,
    "JOIN": _join,
    "ONE_HOT": _one_hot,
    "SLICE": _slice,
    "SLICE1": _slice,
}
