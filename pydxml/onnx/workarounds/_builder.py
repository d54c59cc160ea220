"""Writing the nodes that take another's place, in whichever operator set the model has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from pydxml.onnx._options import NO_OPTIMIZERS
from pydxml.onnx._plan import Cache
from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import MICROSOFT, Node, dtype_of, schema_of, shape_of

END = 2**31 - 1  # of a slice that takes all the rest
_GIVE_BOOLS = {"Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"}


class Unavailable(Exception):
    """There is no rewrite for this node, or the model's operator set lacks what it needs."""


class Builder:
    """`op("Add", x, 1)` gives a new node's output. Nothing changes in the model before `replace`.

    A number takes the type of the value beside it, and a list is of int64. A named argument becomes an attribute or an
    input, as the operator has it in this operator set.
    """

    def __init__(self, node: Node, known: Analysis) -> None:
        self.known, self.opset, self._node = known, known.opset, node
        self.settings: dict[str, Any] = {}  # changes to the session's options
        self.caches: dict[str, Cache] = {}
        self._nodes: list[ir.Node] = []
        self._constants: list[ir.Value] = []

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **named: Any) -> Any:
        domain, name = MICROSOFT * operator.startswith("ms."), operator.removeprefix("ms.")
        given, schema = dict(enumerate(inputs)), None if domain else schema_of(name, self.opset)
        if not domain and (not schema or schema.deprecated):
            raise Unavailable
        for at, formal in enumerate(schema.inputs if schema else ()):
            if formal.name in named:
                given[at] = named.pop(formal.name)
        count = max((at + 1 for at in given if given[at] is not None), default=0)
        values: list[Any] = [given.get(at) for at in range(count)]
        operands = values[1:] if operator == "Where" else values
        like = next((each.dtype for each in operands if isinstance(each, ir.Value | np.generic | np.ndarray)), None)
        values = [each if each is None or isinstance(each, ir.Value) else self.constant(each, like) for each in values]
        named = {key: each for key, each in named.items() if each is not None}
        if schema:
            _check(schema, values, named)
        if "to" in named or operator in (*_GIVE_BOOLS, "SequenceLength", "Shape", "Size"):
            element = named.get("to", ir.DataType.BOOL if operator in _GIVE_BOOLS else ir.DataType.INT64)
        else:
            element = values[operator == "Where"].dtype if values else None
        made = self._add(domain, name, values, named, [element] * outputs, self._name())
        return made[0] if outputs == 1 else made

    def again(self, *inputs: Any, **attributes: Any) -> Any:
        """As `all_again`, but a node's only output comes without a list."""
        made = self.all_again(*inputs, **attributes)
        return made[0] if len(made) == 1 else made

    def all_again(self, *inputs: Any, **attributes: Any) -> list[Any]:
        """The outputs of the node itself, with these first inputs in place of its own; None for those left out.

        An attribute of None is dropped.
        """
        node = self._node
        values: list[Any] = [x if x is None or isinstance(x, ir.Value) else self.constant(x) for x in inputs]
        values += node.inputs[len(values) :]
        while values and values[-1] is None:
            values.pop()
        stated = {key: each for key, each in {**node.ir.attributes, **attributes}.items() if each is not None}
        elements = [each.dtype if dtype_of(each) != dtype_of(node.x) else values[0].dtype for each in node.ir.outputs]
        is_first = all(each.name != node.name for each in self._nodes)
        made = self._add(
            node.ir.domain, node.ir.op_type, values, stated, elements, node.name if is_first else self._name()
        )
        self._nodes[-1].meta.update(node.ir.meta if is_first else {})
        for old, new in zip(node.outputs, made, strict=True):
            new.name = new.name if old else ""
        return [each if each.name else None for each in made]

    def constant(self, value: Any, like: Any = None) -> ir.Value:
        dtype = like.numpy() if isinstance(like, ir.DataType) else like
        array = np.asarray(value, "i8" if isinstance(value, list) else dtype if type(value) in (int, float) else None)
        tensor = ir.Tensor(array, name=self._name())
        made = ir.Value(name=tensor.name, type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor)
        self._constants.append(made)
        return made

    def cast(self, value: Any, dtype: Any) -> Any:
        """`dtype` may be a value that has it. None stays None."""
        element: Any = dtype.dtype if isinstance(dtype, ir.Value) else ir.DataType.from_numpy(np.dtype(dtype))
        return value if value is None or value.dtype == element else self("Cast", value, to=int(element))

    def slice(self, value: Any, start: Any, end: Any, axis: int = 0) -> Any:
        start, end = ([each] if isinstance(each, int) else each for each in (start, end))
        return self("Slice", value, starts=start, ends=end, axes=[axis])

    def size(self, value: Any, axis: int) -> Any:
        """As a vector of one element."""
        shape = shape_of(value)
        if shape and isinstance(size := shape[axis], int):
            return self.constant([size])
        return self.slice(self("Shape", value), axis, axis + 1 or END)

    def join(self, *sizes: Any) -> Any:
        return self("Concat", *sizes, axis=0)

    def reshape(self, value: Any, sizes: Any, rank: int) -> Any:
        """To that many sizes, among which 0 means 0."""
        if not any(map(self.known.may_be_empty, self._node.inputs)):
            return self("Reshape", value, sizes)
        self.disable_optimizer("ReshapeFusion")  # it would put a -1 among them, and DirectML would divide by 0
        if self.opset >= 14:
            made = self("Reshape", value, sizes, allowzero=1)
            self._nodes[-1].meta["pydxml.is_settled"] = True
            return made
        # Here 0 means the input's size. So every size of an empty input is made 0 first.
        is_filled = self.cast(self.cast(self("Reshape", self("Size", value), [1]), bool), "i8")
        row = self("Unsqueeze", self("Flatten", value, axis=0), axes=[*range(max(rank - 2, 1))])
        return self("Reshape", self("Expand", row, self.join(*[is_filled] * max(rank, 2))), sizes)

    def if_at_most(self, count: Any, most: int, value: Any, otherwise: Any) -> Any:
        """Chooses by a count that the CPU has. A Slice reads that there, so nothing is uploaded for it."""
        flags, start = np.arange(most + 2) <= most, self("Reshape", count, [1])
        flag = self("Slice", flags, starts=start, ends=[-END], axes=[0], steps=[-len(flags)])
        return self("Where", self("Reshape", flag, []), value, otherwise)

    def branch(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Only the nodes that one of those functions makes will run. Each gives one value."""
        outer, graphs = self._nodes, dict[str, Any]()
        for name, make in ("then_branch", then), ("else_branch", otherwise):
            self._nodes = []
            result = make()
            for each in (value for node in self._nodes for value in node.outputs):
                each.type = None
            graphs[name] = ir.Graph([], [result], nodes=self._nodes, name=name)
        self._nodes, self.settings["graph_capture"] = outer, False  # ONNX Runtime captures no control flow
        return self("If", condition, **graphs)

    def disable_optimizer(self, name: str) -> None:
        names = {*self.known.options.config.get(NO_OPTIMIZERS, "").split(","), name} - {""}
        self.settings["config"] = {NO_OPTIMIZERS: ",".join(sorted(names))}

    def replace(self, results: Any) -> None:
        node, graph = self._node.ir, self._node.ir.graph
        assert graph is not None
        results = results if isinstance(results, list | tuple) else [results]
        pairs = [(old, new) for old, new in zip(node.outputs, results, strict=False) if old.name]
        olds, news = [old for old, _ in pairs], list[ir.Value]()
        for _, new in pairs:  # each takes its old one's name, so it must be new
            news.append(new if new.producer() in self._nodes and new not in news else self("Identity", new))
        for each in (value for made in self._nodes for value in made.outputs):
            each.type = None  # these were guesses
        for each in self._constants:
            graph.register_initializer(each)
        if any(each.domain == MICROSOFT for each in self._nodes):
            self.known.model.opset_imports.setdefault(MICROSOFT, 1)
        ir.convenience.replace_nodes_and_values(graph, node, [node], self._nodes, olds, news)

    def discard(self) -> None:
        for node in self._nodes:
            for at in range(len(node.inputs)):
                node.replace_input_with(at, None)

    def _name(self) -> str:
        return self.known.new_name(self._node.name)

    def _add(
        self, domain: str, operator: str, inputs: list[Any], attributes: Any, elements: Sequence[Any], name: str
    ) -> list[ir.Value]:
        made = [
            ir.Value(name=self._name(), type=ir.TensorType(ir.DataType(each)) if each else None) for each in elements
        ]
        self._nodes.append(ir.node(operator, inputs, attributes, domain=domain, outputs=made, name=name))
        return made


def _check(schema: onnx.defs.OpSchema, inputs: Sequence[Any], attributes: Any) -> None:
    if not set(schema.attributes).issuperset(attributes) or len(inputs) > schema.max_input:
        raise Unavailable
    if any(isinstance(each, ir.Value) for each in attributes.values()):
        raise Unavailable
    for formal, value in zip(schema.inputs, inputs, strict=False):
        is_tensor = value is not None and isinstance(value.type, ir.TensorType)
        if is_tensor and f"tensor({value.dtype.name.lower()})" not in formal.types:
            raise Unavailable
