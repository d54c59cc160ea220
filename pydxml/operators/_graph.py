"""Joining nodes into one DirectML graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydxml.operators._compiler import compiling, create_operator, execution_flags
from pydxml.operators._description import Description, describe
from pydxml.operators._trace import Node
from pydxml.raw import directml
from pydxml.raw.directml_operators import OPERATORS
from pydxml.runtime._device import Device
from pydxml.runtime._kernel import Kernel
from pydxml.runtime._pool import Storage
from pydxml.runtime._replay import ReplayedKernel

# Their reference pages forbid DML_TENSOR_FLAG_OWNED_BY_DML.
_CANNOT_OWN = {"RNN", "LSTM", "GRU"}
# Nodes from which recording a graph again costs more than submitting it by itself.
_WORTH_REPLAYING = 16


def needed_nodes(nodes: Sequence[Node], outputs: Sequence[int]) -> list[Node]:
    """The nodes that the outputs depend on, in their order."""
    wanted: set[int | None] = set(outputs)
    kept = []
    for node in reversed(nodes):
        if any(value is not None and value in wanted for value in node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def ownable(nodes: Sequence[Node], weights: Mapping[int, Storage]) -> dict[int, Storage]:
    """The weights that DirectML can keep."""
    bound = {value for node in nodes if node.description.operator in _CANNOT_OWN for value in node.inputs}
    return {value: storage for value, storage in weights.items() if value not in bound}


def compile_graph(
    device: Device,
    nodes: Sequence[Node],
    inputs: Sequence[int],
    outputs: Sequence[int],
    weights: Mapping[int, Storage],
    flags: int = directml.DML_EXECUTION_FLAG_NONE,
    *,
    replay: bool = False,
) -> Kernel:
    """A kernel that takes the values `inputs` and gives `outputs`. DirectML keeps its own copy of `weights`.

    Every input is used by a node, and every output is a different output of one. The caller holds the queue's lock.
    """
    nodes, outputs = _with_copies(nodes, outputs)
    sources = {value: index for index, value in enumerate(inputs)}
    producers = {value: (at, slot) for at, node in enumerate(nodes) for slot, value in enumerate(node.outputs)}
    sizes: dict[int | None, int | None] = {}
    entering, inner = [], []
    for at, node in enumerate(nodes):
        sizes.update(zip(node.outputs, node.description.sizes("output"), strict=True))
        for slot, (value, size) in enumerate(zip(node.inputs, node.description.sizes("input"), strict=True)):
            if value in sources:
                sizes[value] = max(size or 0, sizes.get(value) or 0)
                entering.append(directml.DML_INPUT_GRAPH_EDGE_DESC(sources[value], at, slot))
            elif value is not None:
                inner.append(directml.DML_INTERMEDIATE_GRAPH_EDGE_DESC(*producers[value], at, slot))
    leaving = [directml.DML_OUTPUT_GRAPH_EDGE_DESC(*producers[value], index) for index, value in enumerate(outputs)]
    operators = [create_operator(device, _with_owned(node, weights)) for node in nodes]

    def edges(kind: int, descs: Sequence[Any]) -> tuple[int, list[directml.DML_GRAPH_EDGE_DESC] | None]:
        return len(descs), [directml.DML_GRAPH_EDGE_DESC(kind, desc) for desc in descs] or None

    kind = directml.DML_GRAPH_NODE_TYPE_OPERATOR
    graph = directml.DML_GRAPH_DESC(
        len(inputs),
        len(outputs),
        len(nodes),
        [directml.DML_GRAPH_NODE_DESC(kind, directml.DML_OPERATOR_GRAPH_NODE_DESC(each)) for each in operators],
        *edges(directml.DML_GRAPH_EDGE_TYPE_INPUT, entering),
        *edges(directml.DML_GRAPH_EDGE_TYPE_OUTPUT, leaving),
        *edges(directml.DML_GRAPH_EDGE_TYPE_INTERMEDIATE, inner),
    )
    names = ", ".join(dict.fromkeys(node.description.operator for node in nodes))
    with device._queue.dml.QueryInterface(directml.IDMLDevice1) as dml, compiling(device, f"a graph of {names}"):
        compiled = dml.CompileGraph(graph, flags | execution_flags(device), directml.IDMLCompiledOperator)
    owned = [weights.get(value) for value in inputs]
    kernel = ReplayedKernel if replay and len(nodes) >= _WORTH_REPLAYING else Kernel
    return kernel(device._recorder, compiled, [sizes[v] for v in inputs], [sizes[v] for v in outputs], owned)


def _with_copies(nodes: Sequence[Node], outputs: Sequence[int]) -> tuple[list[Node], list[int]]:
    """DirectML 1.15 crashes in CompileGraph where FILL_VALUE_SEQUENCE itself writes an output of the graph."""
    spare = max(value for node in nodes for value in (*node.inputs, *node.outputs) if value is not None) + 1
    copies: dict[int | None, Node] = {}
    for node in nodes:
        if node.description.operator == "FILL_VALUE_SEQUENCE" and node.outputs[0] in outputs:
            tensor = node.description.values["OutputTensor"]
            identity = describe("ELEMENT_WISE_IDENTITY", {"InputTensor": tensor, "OutputTensor": tensor})
            copies[node.outputs[0]] = Node(identity, node.outputs, (spare + len(copies),))
    moved = {value: spare + at for at, value in enumerate(copies)}
    return [*nodes, *copies.values()], [moved.get(value, value) for value in outputs]


def _with_owned(node: Node, weights: Mapping[int, Storage]) -> Description:
    values, reads = dict(node.description.values), iter(node.inputs)

    def marked(tensor: Any) -> Any:
        return tensor._replace(owned=True) if next(reads) in weights else tensor

    for field in OPERATORS[node.description.operator].fields:
        if field.role == "input":
            value = values[field.name]
            values[field.name] = tuple(map(marked, value)) if field.count else marked(value)
    return Description(node.description.operator, values)
