"""The operators that only move elements: where in their inputs each element of the output comes from.

Indices count a tensor's elements in C order, and are HLSL expressions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Protocol

from pydxml.compute._description import Description
from pydxml.compute._layout import Layout, dense_strides, merged


class Reader(Protocol):
    def __call__(self, tensor: int, index: str, /) -> str:
        """The bits of that element of the input at that position."""


def inputs_of(work: Description) -> list[Layout]:
    return [tensor.layout for _, tensor in work.tensors("input") if tensor]


def output_of(work: Description) -> Layout:
    [(_, tensor)] = work.tensors("output")
    assert tensor
    return tensor.layout


def position(layout: Layout, index: str, first: int) -> str:
    """Where that element of a view lies, if its first lies at `first`. A negative stride wraps around."""
    _, shape, strides = merged([layout])[0]
    terms = [f"{first}u"] * bool(first)
    for axis, (size, stride, inner) in enumerate(zip(shape, strides, dense_strides(shape), strict=True)):
        if stride:
            steps = index + f" / {inner}" * (inner > 1) + f" % {size}" * (axis > 0)
            terms.append(steps + f" * {stride % 2**32}u" * (stride != 1))
    return " + ".join(terms) or "0"


def _slice(work: Description, read: Reader, index: str) -> str:
    values, whole = work.values, dense_strides(inputs_of(work)[0].shape)
    if work.operator == "SLICE":
        starts, steps = values["Offsets"], values["Strides"]
    else:
        steps = values["InputWindowStrides"]
        window = zip(values["InputWindowOffsets"], values["InputWindowSizes"], steps, strict=True)
        starts = [offset if step > 0 else offset + size - 1 for offset, size, step in window]
    view = output_of(work)._replace(strides=tuple(map(operator.mul, steps, whole)))
    return read(0, position(view, index, sum(map(operator.mul, starts, whole))))


def _join(work: Description, read: Reader, index: str) -> str:
    lengths = [math.prod(layout.shape[work.values["Axis"] :]) for layout in inputs_of(work)]
    outer, within, chosen = f"{index} / {sum(lengths)}", f"{index} % {sum(lengths)}", ""
    for at, length in enumerate(lengths):
        start = sum(lengths[:at])
        element = read(at, f"{outer} * {length} + min({within} - {start}u, {length - 1}u)")
        chosen = f"{within} >= {start} ? {element} : ({chosen})" if at else element
    return chosen


def _gather(work: Description, read: Reader, index: str) -> str:
    (source, indices), axis = inputs_of(work), work.values["Axis"]
    size, inner = source.shape[axis], math.prod(source.shape[axis + 1 :])
    chosen = _from_the_end(read(1, f"{index} / {inner} % {indices.size}"), indices, size)
    wanted = f"({index} / {inner * indices.size} * {size} + {chosen}) * {inner} + {index} % {inner}"
    return read(0, f"min({wanted}, {source.size - 1}u)")  # as DirectML keeps a bad index within the tensor


def _one_hot(work: Description, read: Reader, index: str) -> str:
    shape, axis = output_of(work).shape, work.values["Axis"]
    depth, inner = shape[axis], math.prod(shape[axis + 1 :])
    marked = read(0, f"{index} / {inner * depth} * {inner} + {index} % {inner}")
    return read(1, f"uint({_from_the_end(marked, inputs_of(work)[0], depth)} == {index} / {inner} % {depth})")


def _from_the_end(word: str, indices: Layout, size: int) -> str:
    return f"({word} + ({word} >> 31) * {size})" if indices.dtype == "int32" else word


MOVES: dict[str, Callable[[Description, Reader, str], str]] = {
    "GATHER": _gather,
    "JOIN": _join,
    "ONE_HOT": _one_hot,
    "SLICE": _slice,
    "SLICE1": _slice,
}
