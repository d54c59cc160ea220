"""What can be told of a model's values without running it, beyond their types and shapes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx.reference import ReferenceEvaluator

from pydxml.onnx._options import Options
from pydxml.onnx._plan import MARK
from pydxml.onnx.loading._graph import Node, count_of, graphs_of, is_external, maker_of, shape_of
from pydxml.onnx.loading._operators import LIGHT, RANDOM, SHAPE_READERS, SHAPING_INPUTS

_FOLDED_ELEMENTS = 4096
_CONSTANT = "pydxml.constant"
_MAY_GIVE_NOTHING = {
    "Compress", "ConstantOfShape", "Expand", "If", "Loop", "NonMaxSuppression", "NonZero", "Pad", "Range", "Resize",
    "Scan", "Slice", "Split", "SplitToSequence", "Tile", "TopK",
}  # fmt: skip


def is_random(node: Node) -> bool:
    return node.operator in RANDOM or (node.operator == "Dropout" and node.input(2) is not None)


class Analysis:
    """Of a model as it is now, with its shapes inferred. Each answer is worked out when it is first asked for."""

    def __init__(self, model: ir.Model, options: Options) -> None:
        self.model, self.options, self.opset = model, options, model.opset_imports.get("", 0)
        self.nodes = [*map(Node, model.graph.all_nodes())]
        self._numbers = itertools.count()
        self._inputs = [each for graph in graphs_of(model) for each in graph.inputs]

    @cached_property
    def shape_arithmetic(self) -> set[ir.Node]:
        """The nodes that compute from shapes and small constants alone."""
        found = set[ir.Node]()

        def is_known(value: ir.Value | None) -> bool:
            if value is None or value.producer() in found:
                return True
            return value.is_initializer() and not (value.is_graph_input() or is_external(value))

        for node in self.nodes:
            is_light = node.operator in LIGHT and all(map(is_known, node.inputs))
            if is_light or node.operator in (*SHAPE_READERS, "Constant"):
                found.add(node.ir)
        return found

    @cached_property
    def sizes(self) -> set[ir.Value]:
        """The results of shape arithmetic that a shape went into. Such numbers are small, and are never NaN."""
        arithmetic = self.shape_arithmetic
        return self.spread(lambda node: node.operator in SHAPE_READERS, (), lambda node, _: node.ir not in arithmetic)

    @cached_property
    def varying(self) -> set[ir.Value]:
        """The values that can differ between two runs whose inputs have the same shapes."""
        return self.spread(
            lambda node: node.graphs or is_random(node), self._inputs, lambda node, _: node.operator in SHAPE_READERS
        )

    def is_shaped_by_values(self, node: Node) -> bool:
        return not self.varying.isdisjoint(node.inputs[SHAPING_INPUTS.get(node.operator, slice(0))])

    @cached_property
    def _unsettled(self) -> set[ir.Value]:
        """The values whose shapes can change from run to run."""
        free = (each for each in self._inputs if count_of(each) is None)
        return self.spread(lambda node: node.graphs or self.is_shaped_by_values(node), free)

    @cached_property
    def _maybe_empty(self) -> set[ir.Value]:
        def starts(node: Node) -> bool:
            is_unsure = any(each in self._unsettled or count_of(each) == 0 for each in node.outputs)
            return node.operator in _MAY_GIVE_NOTHING and is_unsure and not stops(node, None)

        def stops(node: Node, found: set[ir.Value] | None) -> bool:
            if node.operator == "Concat" and found is not None and not found.issuperset(node.inputs):
                return True
            return node.operator in SHAPE_READERS or all(count_of(each) for each in node.outputs if each)

        weights = (each for graph in graphs_of(self.model) for each in graph.initializers.values())
        return self.spread(starts, (each for each in (*self._inputs, *weights) if not count_of(each)), stops)

    def may_be_empty(self, value: ir.Value | None) -> bool:
        """For a sequence, whether one of its tensors may be."""
        return value in self._maybe_empty

    @cached_property
    def downloaded(self) -> set[ir.Graph]:
        """The subgraphs of the nodes that run on the CPU provider, which takes their outputs."""
        return {graph for node in self.nodes if node.operator != "If" or self.opset >= 21 for graph in node.graphs}

    def may_be_fused(self, node: Node) -> bool:
        """Without graph capture, only nodes whose shapes are fixed are."""
        is_free = any(isinstance(size, str) for size in shape_of(node.y) or ())
        return self.options.fuses and (self.options.graph_capture or not is_free)

    def constant(self, value: ir.Value | None) -> Any:
        """The array, if it is small and the same in every run; else None."""
        if value is None or value.is_graph_input() or is_external(value):
            return None
        if value.const_value is not None:
            return value.const_value.numpy()
        if _CONSTANT not in value.meta:
            value.meta[_CONSTANT] = None
            with suppress(Exception):  # the evaluator raises all kinds for what it lacks
                value.meta[_CONSTANT] = self._folded(value)
        return value.meta[_CONSTANT]

    def _folded(self, value: ir.Value) -> Any:
        node = maker_of(value)
        if not (node and node.ir in self.shape_arithmetic and (count_of(value) or 0) <= _FOLDED_ELEMENTS):
            return None
        if node.operator in SHAPE_READERS:
            feeds = {node.x.name: np.broadcast_to(False, shape_of(node.x))}  # type: ignore[arg-type]
            feeds = {} if count_of(node.x) is None else feeds
        else:
            feeds = {each.name: self.constant(each) for each in node.inputs if each is not None}
        if any(each is None for each in feeds.values()):
            return None
        evaluator = ReferenceEvaluator(ir.serde.serialize_node(node.ir), opsets={"": self.opset})
        return np.asarray(evaluator.run([value.name or ""], feeds)[0])  # type: ignore[index]

    @cached_property
    def _names(self) -> set[str | None]:
        weights = (name for graph in graphs_of(self.model) for name in graph.initializers)
        made = (each for node in self.nodes for each in node.ir.outputs)
        return {*weights, *(node.name for node in self.nodes), *(each.name for each in (*self._inputs, *made))}

    def new_name(self, origin: str) -> str:
        """For a node or a value that is made from the node of that name."""
        return next(name for at in self._numbers if (name := f"{origin}{MARK}.{at}") not in self._names)

    def spread(
        self,
        starts: Callable[[Node], object],
        first: Iterable[ir.Value] = (),
        stops: Callable[[Node, set[ir.Value]], bool] = lambda node, found: False,
    ) -> set[ir.Value]:
        """`first`, the outputs of the nodes that `starts` picks, and what follows from those, until `stops`."""
        found = set(first)
        for node in self.nodes:
            if starts(node) or (not found.isdisjoint(node.inputs) and not stops(node, found)):
                found.update(node.ir.outputs)
        return found
