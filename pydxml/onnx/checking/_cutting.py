"""Parts of a model as models of their own, and the search for the node at which something starts to go wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from pydxml.onnx.loading._graph import Node


def part_of(
    model: ir.Model, nodes: Sequence[Node], outputs: Iterable[ir.Value], given: Mapping[str, Any] = {}
) -> onnx.ModelProto:
    """These nodes, less those that the outputs do not need. An input has the shape of its array in `given`, if any."""
    wanted, kept = [*dict.fromkeys(outputs)], list[Node]()
    needed = dict.fromkeys(wanted)
    for node in reversed(nodes):
        if not needed.keys().isdisjoint(node.outputs):
            needed |= dict.fromkeys(node.reads())
            kept.append(node)
    made = {each for node in kept for each in node.outputs}
    graph = onnx.GraphProto(name="part", node=[ir.serde.serialize_node(node.ir) for node in reversed(kept)])
    for value in (each for each in needed if each not in made):
        array = given.get(value.name or "")
        if value.const_value is not None and (array is None or value.is_graph_input()):
            value.const_value.name = value.name
            graph.initializer.append(ir.serde.serialize_tensor(value.const_value))
        if isinstance(array, np.ndarray) and isinstance(value.type, ir.TensorType):
            graph.input.append(onnx.helper.make_tensor_value_info(value.name or "", int(value.type.dtype), array.shape))
        elif value.const_value is None or value.is_graph_input():
            graph.input.append(ir.serde.serialize_value(value))
    graph.output.extend(map(ir.serde.serialize_value, wanted))
    opsets = [onnx.helper.make_opsetid(*each) for each in model.opset_imports.items()]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)


def beginning(model: ir.Model, count: int) -> onnx.ModelProto:
    """The first nodes, which give what none of them reads. More outputs would change how they are fused."""
    nodes = [*map(Node, model.graph)][:count]
    read = {each for node in nodes for each in node.reads()}
    made = (each for node in nodes for each in node.outputs if each)
    return part_of(
        model, nodes, (each for each in made if each.is_graph_output() or (each.uses() and each not in read))
    )


def first_failing(count: int, fails: Callable[[int], bool]) -> int:
    """A number up to `count` that fails while the one before does not. `count` is known to fail, and 0 not to."""
    good, bad = 0, count
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    return bad
