"""Views inside a DirectML graph. Its edges have no offsets, so a part of a value is cut out by an operator."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from pydxml.compute.ir._description import Description, TensorDescription, describe, describe_tensor
from pydxml.compute.ir._layout import Layout, dense
from pydxml.compute.ir._trace import Node, Region
from pydxml.compute.passes._graph import GraphNode
from pydxml.runtime import bits


class Box(NamedTuple):
    """A view as a box in the variable's elements, taken as an array of that shape, and then as a view of that box."""

    shape: tuple[int, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    view: Layout


def box(region: Region, layout: Layout, made: Layout) -> Box | None:
    """None if it is no box."""
    if bits(layout.dtype) != bits(made.dtype):
        return None
    axes = [axis for axis, size in enumerate(layout.shape) if size > 1 and layout.strides[axis]]
    axes.sort(key=lambda axis: -layout.strides[axis])
    steps = [made.size, *(layout.strides[axis] for axis in axes), 1]
    if any(outer % inner for outer, inner in itertools.pairwise(steps)):
        return None
    shape = tuple(outer // inner for outer, inner in itertools.pairwise(steps))
    start = region.start // bits(layout.dtype)
    offsets = tuple(start % outer // inner for outer, inner in itertools.pairwise(steps))
    sizes = (*(layout.shape[axis] for axis in axes), 1)
    if any(offset + size > whole for offset, size, whole in zip(offsets, sizes, shape, strict=True)):
        return None
    strides = dict(zip(axes, dense(layout.dtype, sizes).strides, strict=False))
    view = layout._replace(strides=tuple(strides.get(axis, 0) for axis in range(len(layout.shape))))
    return Box(shape, offsets, sizes, view)


def edge(
    region: Region, layout: Layout, made: Layout, graph: list[GraphNode], spare: int
) -> tuple[int, TensorDescription]:
    """The value to read for a view of a variable of the graph, and as what. It adds a slice if the view is a part."""
    found = box(region, layout, made)
    assert found
    if found.sizes == found.shape:
        return region.variable, describe_tensor(layout, "an input")
    graph.append(
        GraphNode(_slice(dense(layout.dtype, found.shape), found.offsets, found.sizes), (region.variable,), (spare,))
    )
    return spare, describe_tensor(found.view, "an input")


def _slice(whole: Layout, offsets: Sequence[int], sizes: Sequence[int]) -> Description:
    added = max(4 - len(sizes), 0)
    fields = {
        "InputTensor": describe_tensor(
            Layout(whole.dtype, (1,) * added + whole.shape, (0,) * added + whole.strides), "x"
        ),
        "OutputTensor": describe_tensor(dense(whole.dtype, (1,) * added + tuple(sizes)), "a slice"),
        "Offsets": (0,) * added + tuple(offsets),
        "Sizes": (1,) * added + tuple(sizes),
        "Strides": (1,) * (added + len(sizes)),
    }
    return describe("SLICE", fields)


def without_split(node: Node) -> list[Node]:
    """The compiler takes two outputs of one node for one value, so each part of a split is a slice of its own."""
    if not (isinstance(node.work, Description) and node.work.operator == "SPLIT"):
        return [node]
    values, parts = node.work.values, []
    whole, offsets = values["InputTensor"].layout, [0] * len(values["InputTensor"].layout.shape)
    for tensor, region in zip(values["OutputTensors"], node.outputs, strict=True):
        parts.append(Node(_slice(whole, offsets, tensor.layout.shape), node.inputs, (region,)))
        offsets[values["Axis"]] += tensor.layout.shape[values["Axis"]]
    return parts
