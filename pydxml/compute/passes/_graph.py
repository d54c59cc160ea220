"""Joining nodes into one DirectML graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydxml.compute.executor._compiler import compiling, execution_flags
from pydxml.compute.ir._description import Description, describe
from pydxml.compute.ir._support import create_operator
from pydxml.raw import directml
from pydxml.runtime import Operator, Storage, Stream

# Their reference pages forbid DML_TENSOR_FLAG_OWNED_BY_DML.
_CANNOT_OWN = {"RNN", "LSTM", "GRU"}


class GraphNode(NamedTuple):
    """An operator, and the number of the value in each of its input and output tensors."""

    description: Description
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]


def ownable(nodes: Sequence[GraphNode], weights: Mapping[int, Storage]) -> dict[int, Storage]:
    """The weights that DirectML can keep."""
    bound = {value for node in nodes if node.description.operator in _CANNOT_OWN for value in node.inputs}
    return {value: storage for value, storage in weights.items() if value not in bound}


def compile_graph(
    stream: Stream,
    nodes: Sequence[GraphNode],
    inputs: Sequence[int],
    outputs: Sequence[int],
    weights: Mapping[int, Storage],
    flags: int = directml.DML_EXECUTION_FLAG_NONE,
) -> Operator:
    """A kernel that takes the values `inputs` and gives `outputs`. DirectML keeps its own copy of `weights`.

    Every input is used by a node, and every output is a different output of one. The caller holds the stream's lock.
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
    operators = [create_operator(stream, _with_owned(node, weights)) for node in nodes]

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
    with stream.dml.QueryInterface(directml.IDMLDevice1) as dml, compiling(stream, f"a graph of {names}"):
        compiled = dml.CompileGraph(graph, flags | execution_flags(stream), directml.IDMLCompiledOperator)
    owned = [weights.get(value) for value in inputs]
    return stream.operator(compiled, [sizes[value] for value in inputs], [sizes[value] for value in outputs], owned)


def _with_copies(nodes: Sequence[GraphNode], outputs: Sequence[int]) -> tuple[list[GraphNode], list[int]]:
    """DirectML 1.15 crashes in CompileGraph where FILL_VALUE_SEQUENCE itself writes an output of the graph."""
    spare = max(value for node in nodes for value in (*node.inputs, *node.outputs) if value is not None) + 1
    copies: dict[int | None, GraphNode] = {}
    for node in nodes:
        if node.description.operator == "FILL_VALUE_SEQUENCE" and node.outputs[0] in outputs:
            tensor = node.description.values["OutputTensor"]
            identity = describe("ELEMENT_WISE_IDENTITY", {"InputTensor": tensor, "OutputTensor": tensor})
            copies[node.outputs[0]] = GraphNode(identity, node.outputs, (spare + len(copies),))
    moved = {value: spare + at for at, value in enumerate(copies)}
    return [*nodes, *copies.values()], [moved.get(value, value) for value in outputs]


def _with_owned(node: GraphNode, weights: Mapping[int, Storage]) -> Description:
    tensors = zip(node.description.tensors("input"), node.inputs, strict=True)
    marked = (tensor._replace(owned=True) if tensor and value in weights else tensor for (_, tensor), value in tensors)
    return node.description.with_tensors("input", marked)
