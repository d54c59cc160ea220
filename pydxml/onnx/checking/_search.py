"""A whole model that differs or is refused: which options avoid that, and at which node it starts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import onnx
import onnx_ir as ir

from pydxml.onnx._options import NO_FUSION, OPTIMIZATIONS, Options
from pydxml.onnx._plan import Repair, origin
from pydxml.onnx.checking._comparing import FLOAT16_ERROR, Tolerance
from pydxml.onnx.checking._cutting import beginning, first_failing, part_of
from pydxml.onnx.checking._trials import Bench, Trial
from pydxml.onnx.loading._graph import Node
from pydxml.onnx.loading._reading import all_nodes
from pydxml.onnx.providers._native import TooSlow
from pydxml.onnx.workarounds._draft import Draft
from pydxml.raw import OrtError

_ERROR, _QUANTIZED_ERROR = 1e-3, 0.1
_NAMED = re.compile(r"while running \S+ node\. Name:'(.*?)' Status")


def tolerance_of(bench: Bench, model: onnx.ModelProto | None) -> Tolerance:
    """Of a model in the .ort format nothing is known but the words that it holds."""
    if model is None:
        data = bench.source.hold(bench.source.location)
        is_quantized = any(word in data for word in (b"Quantize", b"QLinear", b"NBits"))
        return Tolerance(_QUANTIZED_ERROR if is_quantized else FLOAT16_ERROR, 0, is_quantized)
    operators = " ".join({node.op_type for node in all_nodes(model.graph)})
    if any(word in operators for word in ("QuantizeLinear", "QLinear", "DynamicQ", "NBits")):
        return Tolerance(_QUANTIZED_ERROR, 0, 1)
    if bench.place.plugin and bench.place.provider.adapter:  # these compute in float16, whatever the model's type
        return Tolerance(FLOAT16_ERROR)
    return Tolerance(FLOAT16_ERROR if Draft(model, bench.for_the_cpu).float16_use else _ERROR)


def settings_to_try(options: Options) -> Iterator[dict[str, Any]]:
    """Arguments of `Session`, the cheapest first, and then all together."""
    levels = list(OPTIMIZATIONS)
    singles: list[dict[str, Any]] = [
        {"graph_capture": False},
        {"config": {**options.config, NO_FUSION: "1"}, "graph_capture": False},
        {"metacommands": False},
        *({"optimization": each} for each in levels[: levels.index(options.optimization)][::-1]),
    ]
    for arguments in (*singles, {name: value for each in singles for name, value in each.items()}):
        if changed := {name: value for name, value in arguments.items() if getattr(options, name) != value}:
            yield changed


class Search:
    """In a trial that does not agree, with these options and repairs."""

    def __init__(self, trial: Trial, options: Options, repairs: Sequence[Repair]) -> None:
        self._trial, self._bench, self._options, self._repairs = trial, trial.bench, options, repairs
        self._values = trial.values or {}

    @cached_property
    def model(self) -> ir.Model:
        assert self._trial.model is not None
        return Draft(self._trial.model, self._bench.for_the_cpu).known.model

    @cached_property
    def _shaped(self) -> dict[str, Node]:
        """The nodes by name, with the shapes of this run if those fit together."""
        assert self._trial.model is not None
        shapes = {name: each.shape for name, each in self._values.items() if hasattr(each, "shape")}
        try:
            return {node.name: node for node in Draft(self._trial.model, self._bench.for_the_cpu, shapes).known.nodes}
        except OrtError:
            for value in (each for each in self.model.graph.inputs if each.name in shapes):
                value.shape = ir.Shape(shapes[value.name or ""])
            return {node.name or "": Node(node) for node in self.model.graph.all_nodes()}

    @cached_property
    def nodes(self) -> list[Node]:
        return [*map(Node, self.model.graph)]

    def named_node(self, error: OrtError) -> Node | None:
        """The one that ONNX Runtime names, with its shapes in this run."""
        nodes = self._shaped
        return next((nodes.get(origin(name, nodes)) for name in _NAMED.findall(error.message)[-1:]), None)

    def shaped(self, node: Node) -> Node:
        return self._shaped[node.name]

    def _part(self, model: onnx.ModelProto, values: Mapping[str, Any] | None) -> Trial:
        part = Trial(self._bench, model, values, self._trial.tolerance)
        part.finite_only = self._trial.finite_only
        return part

    def _differing(self, part: Trial) -> list[str]:
        """The outputs that differ. A part that the CPU cannot run tells nothing."""
        assert part.model is not None
        names = [each.name for each in part.model.graph.output]
        with suppress(OrtError, TooSlow):
            if names and (outcome := part.outcome(self._options, self._repairs)).failure:
                return names
            return [each.name for each in outcome.outputs if not each.agrees] if names else []
        return []

    @cached_property
    def count(self) -> int:
        """A number of nodes from the start that differ from the CPU, where one fewer do not."""

        def fails(count: int) -> bool:
            self._bench.progress(f"trying the first {count} nodes")
            return bool(self._differing(self._part(beginning(self.model, count), self._trial.values)))

        return first_failing(len(self.nodes), fails)

    @property
    def node(self) -> Node:
        """Found by running ever longer beginnings of the model, which leaves their fusions as they were."""
        return self.nodes[self.count - 1]

    def is_right_alone(self) -> bool:
        """Whether that node only magnifies what the nodes before it have rounded."""
        with suppress(OrtError, TooSlow):
            return not self._differing(self._ending(self.nodes[: self.count], 1, [*filter(None, self.node.outputs)]))
        return False

    def smallest(self) -> Trial:
        """A part that differs."""
        nodes, part = self.nodes[: self.count], self._part(beginning(self.model, self.count), self._values)
        values = ir.convenience.create_value_mapping(self.model.graph)
        if not (differing := self._differing(part)):
            return self._trial
        narrower = self._part(part_of(self.model, nodes, [values[differing[0]]]), self._values)
        part = narrower if self._differing(narrower) else part
        assert part.model is not None
        kept, outputs = (
            {each.name for each in part.model.graph.node},
            [values[each.name] for each in part.model.graph.output],
        )
        nodes = [node for node in nodes if node.name in kept]

        def differs(count: int) -> bool:
            self._bench.progress(f"trying the last {count} nodes")
            with suppress(OrtError):  # a value may be of a kind that cannot be an input
                return bool(self._differing(self._ending(nodes, count, outputs)))
            return False

        count = first_failing(len(nodes), differs)
        return self._ending(nodes, count, outputs) if count < len(nodes) else part

    def _ending(self, nodes: Sequence[Node], count: int, outputs: Sequence[ir.Value]) -> Trial:
        """The last nodes, fed with what the CPU makes of the others."""
        earlier, last = nodes[:-count], nodes[-count:]
        read, made = {each for node in last for each in node.reads()}, {each for node in last for each in node.outputs}
        crossing = [each for node in earlier for each in node.outputs if each in read]
        values = self._bench.on_cpu(part_of(self.model, earlier, crossing), self._values) if crossing else {}
        return self._part(part_of(self.model, last, made.intersection(outputs), values), {**self._values, **values})
