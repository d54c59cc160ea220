"""`mode="graph"`: a pass that turns each run of operators into one of DirectML's graphs.

Its graph compiler is frozen and has faults, so a run is rewritten, or ends, wherever one of those would show.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydxml.compute.ir._description import Description, TensorDescription
from pydxml.compute.ir._layout import Layout
from pydxml.compute.ir._trace import ALIGNMENT, Node, Region, Trace
from pydxml.compute.passes._edges import box, edge, without_split
from pydxml.compute.passes._graph import GraphNode, compile_graph, ownable
from pydxml.compute.passes._overwrites import is_whole, without_overwrites
from pydxml.raw import ArgumentError, UnsupportedError
from pydxml.runtime import Operator, Storage, Storages


class Graph(NamedTuple):
    """A compiled graph, as a kernel that can say what is in it."""

    kernel: Operator
    operators: tuple[str, ...]
    descriptors: int
    scratch: int

    def bind(self, commands: Any, reads: Storages, writes: Storages) -> Any:
        return self.kernel.bind(commands, reads, writes)


class _Source(NamedTuple):
    """Where a variable of a run comes from."""

    node: Node
    operator: str
    layout: Layout


def into_graphs(trace: Trace, weights: Mapping[int, Storage]) -> Trace:
    """DirectML gets its own copy of the variables in `weights`. The caller holds the stream's lock."""
    trace = without_overwrites(trace)
    nodes = [part for node in trace.nodes for part in without_split(node)]
    uses = Counter([*trace.results, *(region.variable for node in nodes for region in node.regions())])
    trace.nodes = []
    known = {*trace.given, *trace.constants}
    run: list[Node] = []
    made: dict[int, _Source] = {}
    read: set[int] = set()  # of those, by the run itself
    for node in nodes:
        # A graph's operators each make new variables.
        fits = isinstance(node.work, Description) and not node.work.reads_its_outputs
        fits = fits and all(each.variable not in known and is_whole(trace, each) for each in node.outputs if each)
        known.update(each.variable for each in node.outputs if each)
        edges = [(region, tensor.layout) for region, tensor in _inputs(node) if region.variable in made] if fits else []
        read.update(region.variable for region, _ in edges)
        if not fits or not all(_is_sound(made[each[0].variable], node, *each, uses, read) for each in edges):
            trace.nodes += _as_graphs(trace, run, uses, weights)
            run, made, read = [], {}, set()
        if fits:
            run.append(node)
            made.update(_sources(node))
        else:
            trace.nodes.append(node)
    trace.nodes += _as_graphs(trace, run, uses, weights)
    return trace


def _is_sound(source: _Source, node: Node, region: Region, layout: Layout, uses: Counter[int], read: set[int]) -> bool:
    """Whether the node can read that view of the source's output inside the same graph."""
    assert isinstance(node.work, Description)
    has_other_readers = uses[region.variable] > 2
    # The compiler takes two outputs of one node for one value.
    if sum(each.variable in read for each in source.node.outputs if each) > 1:
        return False
    # It fuses dequantizing into the reader: ignoring a view between them, and crashing if there is another reader.
    if "DEQUANTIZE" in source.operator and (
        has_other_readers or layout[:2] != source.layout[:2] or not layout.is_dense
    ):
        return False
    # It computes a join's inputs inside the join's result, which the next operator may overwrite.
    if node.work.operator == "JOIN" and has_other_readers:
        return False
    return box(region, layout, source.layout) is not None


def _as_graphs(trace: Trace, run: list[Node], uses: Counter[int], weights: Mapping[int, Storage]) -> list[Node]:
    """One graph, or what the halves give if the compiler refuses it. A lone operator that it refuses stays as it is."""
    try:
        return [_graph(trace, run, uses, weights)] if run else []
    except (ArgumentError, UnsupportedError, OSError):  # the last is a crash, which ctypes caught
        halves = run[: len(run) // 2], run[len(run) // 2 :]
        return run if len(run) == 1 else [each for half in halves for each in _as_graphs(trace, half, uses, weights)]


def _graph(trace: Trace, run: list[Node], uses: Counter[int], weights: Mapping[int, Storage]) -> Node:
    made, values = dict(each for node in run for each in _sources(node)), itertools.count(len(trace.sizes))
    inputs: dict[int, Region] = {}
    graph: list[GraphNode] = []
    for node in run:
        assert isinstance(node.work, Description)
        sources: list[int | None] = []
        tensors: list[TensorDescription | None] = []
        for (_, tensor), region in zip(node.work.tensors("input"), node.inputs, strict=True):
            value = None
            if tensor and region and region.variable in made:
                value, tensor = edge(region, tensor.layout, made[region.variable].layout, graph, next(values))
            elif region:
                # An input for each use: the compiler shortens a copy to the part that another node reads.
                inputs[value := next(values)] = region
            sources.append(value)
            tensors.append(tensor)
        ends = tuple(region and region.variable for region in node.outputs)
        graph.append(GraphNode(node.work.with_tensors("input", tensors), tuple(sources), ends))
    inside = Counter(region.variable for node in run for region in node.regions())
    outputs = [each for node in run for each in node.outputs if each and uses[each.variable] > inside[each.variable]]
    bindable = {
        value: storage.window(region.start // 8, region.nbytes)
        for value, region in inputs.items()
        if (storage := weights.get(region.variable)) and not region.start % (8 * ALIGNMENT)
    }
    owned = ownable(graph, bindable)
    kernel = compile_graph(trace.stream, graph, [*inputs], [each.variable for each in outputs], owned)
    work = Graph(kernel, tuple(node.description.operator for node in graph), kernel.descriptors, kernel.scratch)
    return Node(work, tuple(None if value in owned else region for value, region in inputs.items()), tuple(outputs))


def _sources(node: Node) -> list[tuple[int, _Source]]:
    assert isinstance(node.work, Description)
    pairs = zip(node.outputs, node.work.tensors("output"), strict=True)
    return [
        (region.variable, _Source(node, node.work.operator, tensor.layout))
        for region, (_, tensor) in pairs
        if region and tensor
    ]


def _inputs(node: Node) -> list[tuple[Region, TensorDescription]]:
    assert isinstance(node.work, Description)
    pairs = zip(node.inputs, node.work.tensors("input"), strict=True)
    return [(region, tensor) for region, (_, tensor) in pairs if region and tensor]
