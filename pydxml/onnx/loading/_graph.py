"""A model in onnx-ir, in the one form that all the rest takes, and short ways to ask about its nodes and values."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common

from pydxml.onnx._plan import MARK, name_in_the_file
from pydxml.onnx.providers._info import Sizes

MICROSOFT = "com.microsoft"
_PREFIXES = {"": "", MICROSOFT: "ms.", f"{MICROSOFT}.dml": "dml."}
_ON_CPU = "pydxml.on_cpu"


def normalize(model: ir.Model) -> None:
    """No functions, no Constant nodes, nodes in order, names that are unique, and large weights in the main graph."""
    if model.ir_version < 4:  # there every weight is listed as an input, and yet is constant
        common.RemoveInitializersFromInputsPass()(model)
        model.ir_version = 4
    for function in model.functions.values():  # ONNX Runtime too reads a function in the model's operator sets
        function.opset_imports.update(
            {key: model.opset_imports.get(key, each) for key, each in function.opset_imports.items()}
        )
    if model.functions:
        model.graph.sort()
        common.InlinePass()(model)
        model.functions.clear()
    model.graph.sort()
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    taken, numbers = set[str](), itertools.count()

    def unique(name: str | None) -> str:
        ours = name or ""
        while not ours or ours in taken:
            ours = f"{name or ''}{MARK}{next(numbers)}"
        taken.add(ours)
        return ours

    for node in model.graph.all_nodes():
        node.name = unique(node.name)
    ends = {*model.graph.inputs, *model.graph.outputs}
    taken = {each.name or "" for each in ends}
    for graph in graphs_of(model):
        made = (each for node in graph for each in node.outputs if each.name)
        for value in dict.fromkeys((*graph.inputs, *graph.initializers.values(), *made)):
            if value not in ends and (name := unique(value.name)) != value.name:
                value.name = name
    for graph in graphs_of(model)[1:]:  # ONNX Runtime takes external data from memory only there
        for value in [each for each in graph.initializers.values() if is_external(each) and not each.is_graph_output()]:
            model.graph.register_initializer(graph.initializers.pop(value.name or ""))


def graphs_of(model: ir.Model) -> list[ir.Graph]:
    return [model.graph, *model.graph.subgraphs()]


def is_external(value: ir.Value | None) -> bool:
    return bool(value and isinstance(value.const_value, ir.ExternalTensor))


def shape_of(value: ir.Value | None) -> Sizes | None:
    if value is None or value.shape is None:
        return None
    return tuple(size if isinstance(size, int) else size.value for size in value.shape)


def rank_of(value: ir.Value | None) -> int | None:
    return None if value is None or value.shape is None else len(value.shape)


def count_of(value: ir.Value | None) -> int | None:
    """Its number of elements, where that is known."""
    sizes: Any = shape_of(value)
    if sizes is None or not all(isinstance(size, int) for size in sizes):
        return 0 if sizes and 0 in sizes else None
    return int(math.prod(sizes))


def dtype_of(value: ir.Value | None) -> np.dtype[Any]:
    """Of a tensor; else `object`."""
    is_tensor = value is not None and isinstance(value.type, ir.TensorType) and value.dtype
    return value.dtype.numpy() if is_tensor else np.dtype(object)  # type: ignore[union-attr]


@functools.cache
def schema_of(operator: str, opset: int) -> onnx.defs.OpSchema | None:
    return onnx.defs.get_schema(operator, opset) if onnx.defs.has(operator, opset) else None


class Node:
    """A view of an ir.Node. Its `operator` has "ms." before it if it is one of com.microsoft."""

    def __init__(self, node: ir.Node) -> None:
        self.ir, self.name = node, node.name or ""
        self.operator = _PREFIXES.get(node.domain, f"{node.domain}.") + node.op_type

    @property
    def inputs(self) -> list[Any]:
        return [*self.ir.inputs]

    @property
    def outputs(self) -> list[Any]:
        """None for one that is left out."""
        return [each if each.name else None for each in self.ir.outputs]

    @property
    def x(self) -> Any:
        return self.input(0)

    @property
    def y(self) -> Any:
        return next(filter(None, self.outputs), None)

    def input(self, at: int) -> Any:
        return self.ir.inputs[at] if at < len(self.ir.inputs) else None

    def get(self, name: str, default: Any = None) -> Any:
        value = self.ir.attributes[name].value if name in self.ir.attributes else default
        return [*value] if isinstance(value, tuple) else value

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: self.get(name) for name in self.ir.attributes}

    @property
    def graphs(self) -> list[ir.Graph]:
        return [each.value for each in self.ir.attributes.values() if each.type == ir.AttributeType.GRAPH]

    def reads(self) -> list[ir.Value]:
        """Its inputs, and what its subgraphs take from outside."""
        found = [*filter(None, self.ir.inputs)]
        for graph in self.graphs:
            inner = (*(each for node in graph for each in Node(node).reads()), *graph.outputs)
            found += [each for each in inner if _home(each) is not graph]
        return [*dict.fromkeys(found)]

    @property
    def on_cpu(self) -> bool:
        """Whether it is to become an island."""
        return bool(self.ir.meta.get(_ON_CPU))

    def move_to_the_cpu(self) -> None:
        for node in (self.ir, *(each for graph in self.graphs for each in graph.all_nodes())):
            node.meta[_ON_CPU] = True

    def __str__(self) -> str:
        return describe(self.ir.op_type, self.name, self.y.name if self.y else "")


def describe(operator: str, name: str, result: str) -> str:
    name = name_in_the_file(name)
    return f"the {operator} node {name!r}" if name else f"the {operator} node that gives {name_in_the_file(result)!r}"


def _home(value: ir.Value) -> object:
    return maker.graph if (maker := value.producer()) else value.graph


def maker_of(value: ir.Value | None) -> Node | None:
    return Node(maker) if value and (maker := value.producer()) else None


def readers_of(value: ir.Value) -> list[Node]:
    return [*map(Node, value.consumers())]


def followers_of(value: ir.Value, through: set[str]) -> Iterator[Node]:
    """The nodes that read a value, at once or through those operators."""
    waiting, seen = [value], set[ir.Node]()
    while waiting:
        for reader in readers_of(waiting.pop()):
            if reader.ir not in seen:
                seen.add(reader.ir)
                waiting += reader.ir.outputs if reader.operator in through else ()
                yield reader
