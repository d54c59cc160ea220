"""Finding the indices that a run's inputs can put out of range, so that the run can check them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import onnx_ir as ir

from pydxml.onnx._plan import MARK, Bound
from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node, dtype_of, maker_of, shape_of
from pydxml.onnx.loading._operators import LIGHT, VIEWS


def watch_indices(known: Analysis) -> list[Bound]:
    """Those that are computed, and sizes that are not fixed, become outputs of the model."""
    graph = known.model.graph

    def stops(node: Node, found: object) -> bool:
        return node.operator not in (*LIGHT, "CumSum") or dtype_of(node.y).kind not in "iu"

    # The other indices come from such operators as TopK, or from floats, which is the model's own business.
    given = known.spread(lambda node: False, (each for each in graph.inputs if dtype_of(each).kind in "iu"), stops)
    counted = known.spread(lambda node: node.operator == "Range", (), stops)  # as positions are, for a table of them
    shown: dict[tuple[str, ir.Value], str] = {}

    def show(operator: str, value: ir.Value) -> str:
        if (operator, value) not in shown:
            name = shown[operator, value] = f"{value.name}{MARK}{operator}"
            graph.append(node := ir.node(operator, [value], outputs=[ir.Value(name=name)], name=name))
            graph.outputs.append(node.outputs[0])
        return shown[operator, value]

    bounds = []
    for node in [*map(Node, graph)]:
        if node.operator == "If":  # as in a merged decoder: whichever branch runs has the same bound
            first, *others = ({each[1:]: each for each in _plain_bounds(branch, graph)} for branch in node.graphs)
            bounds += [bound for key, bound in first.items() if all(key in other for other in others)]
        for indices, data, axes in () if node.ir in known.shape_arithmetic and node.y in known.sizes else _uses(node):
            sizes, constant = _sizes(data, axes), known.constant(indices)
            if constant is not None and constant.size:
                reach = max(constant.max() + 1, -constant.min())
                is_safe = len(axes) > 1 or reach <= (1 if sizes is None else sizes[axes[0]])
            else:
                is_safe = indices not in given and not (indices in counted and data.is_initializer())
            if not is_safe:
                source = _source(indices) if len(axes) == 1 else indices
                name = (
                    source.name if source in graph.inputs and not source.is_initializer() else show("Identity", indices)
                )
                bounds.append(Bound(str(node), name, sizes or show("Shape", data), axes))
    return bounds


def _uses(node: Node) -> Iterator[tuple[Any, Any, tuple[int, ...]]]:
    """Each input of indices, what it indexes, and along which axes."""
    if node.operator in ("Gather", "GatherElements", "Scatter", "ScatterElements"):
        yield node.input(1), node.x, (node.get("axis", 0),)
    elif node.operator in ("GatherND", "ScatterND"):
        depth, first = (shape_of(node.input(1)) or [None])[-1], node.get("batch_dims", 0)
        if isinstance(depth, int) and depth:
            yield node.input(1), node.x, tuple(range(first, first + depth))
    elif node.operator == "ms.EmbedLayerNormalization":
        yield from (
            (node.input(at), node.input(table), (0,)) for at, table in ((0, 2), (1, 4), (8, 3)) if node.input(at)
        )
    elif node.operator == "ms.RotaryEmbedding":
        yield node.input(1), node.input(2), (0,)


def _sizes(data: ir.Value, axes: tuple[int, ...]) -> Any:
    """Its shape, if that is fixed along those axes."""
    shape = shape_of(data)
    if shape and all(-len(shape) <= axis < len(shape) and isinstance(shape[axis], int) for axis in axes):
        return tuple(size if isinstance(size, int) else 0 for size in shape)
    return None


def _source(value: Any) -> Any:
    """The value that has the same numbers, from before any views and casts."""
    while (maker := maker_of(value)) and maker.operator in (*VIEWS, "Cast") and dtype_of(maker.x).kind in "iu":
        value = maker.x
    return value


def _plain_bounds(branch: ir.Graph, main: ir.Graph) -> Iterator[Bound]:
    for node in map(Node, branch):
        for indices, data, axes in _uses(node):
            if len(axes) == 1 and (source := _source(indices)) in main.inputs and (sizes := _sizes(data, axes)):
                yield Bound(str(node), source.name, sizes, axes)
