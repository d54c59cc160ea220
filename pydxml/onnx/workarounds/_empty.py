"""Faults that empty tensors show."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import onnx_ir as ir

from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node, count_of, dtype_of, rank_of, shape_of
from pydxml.onnx.loading._operators import REDUCTIONS
from pydxml.onnx.workarounds._base import BaseWorkaround
from pydxml.onnx.workarounds._builder import END, Builder, Unavailable
from pydxml.onnx.workarounds._products import PRODUCTS, second_factor
from pydxml.onnx.workarounds._sampling import axis_of
from pydxml.onnx.workarounds._windows import window_of

_FILLS = {
    **dict.fromkeys(("ReduceLogSum", "ReduceLogSumExp", "ReduceMax"), -math.inf),
    "ReduceMin": math.inf,
    "ReduceProd": 1,
}
DOWNLOAD = "pydxml.is_a_download"


def _is_filled(size: object) -> bool:
    return isinstance(size, int) and size > 0


class EmptyInput(BaseWorkaround):
    name = "empty input"
    operators = {*REDUCTIONS, *PRODUCTS, "Conv", "Einsum", "Gemm", "Pad", "Scatter", "ScatterElements", "ScatterND"}
    problem = "leaves its result unwritten when its input is empty"
    effect = "the result is filled in then"
    case = "(float[2,0] x) => (y) <int64[1] axes = {1}> { y = ReduceProd(x, axes) }"

    @staticmethod
    def _operands(node: Node) -> list[Any]:
        return node.inputs if node.operator == "Einsum" else [node.input(2 if "Scatter" in node.operator else 0)]

    def match(self, node: Node, known: Analysis) -> object:
        """Only where the result need not be empty too."""
        if node.y in known.sizes or count_of(node.y) == 0 or not any(map(known.may_be_empty, self._operands(node))):
            return False
        shape = shape_of(node.x)
        if node.operator in REDUCTIONS:
            axes = known.constant(node.input(1)) if node.input(1) else node.get("axes", [])
            return (
                shape is None or axes is None or not all(_is_filled(shape[at]) for at in [*axes] or range(len(shape)))
            )
        if node.operator in (*PRODUCTS, "Gemm"):
            first, second = shape or [None], shape_of(node.input(second_factor(node))) or [None]
            inner = first[0 if node.get("transA") else -1], second[-1 if node.get("transB") else -min(len(second), 2)]
            return not any(map(_is_filled, inner))
        if node.operator == "Conv":
            window, pads = window_of(node), np.reshape(node.get("pads", []), (2, -1)).sum(0)
            fits_the_pads = any(pad >= size for pad, size in zip(pads, window or [1] * len(pads), strict=False))
            return fits_the_pads or not any(_is_filled((shape_of(each) or [0, 0])[1]) for each in node.inputs[:2])
        return node.get("mode", "constant") == "constant"

    def rewrite(self, node: Node, op: Builder) -> Any:
        y, fill = op.again(), self._fill(node, op)
        for operand in self._operands(node):
            y = op.if_at_most(op("Size", operand), 0, fill, y)
        return y

    @staticmethod
    def _fill(node: Node, op: Builder) -> Any:
        dtype, extra = dtype_of(node.y), node.input(2)
        if "Scatter" in node.operator:
            return node.x
        if node.operator == "QLinearMatMul" or (node.operator == "Pad" and extra):
            return op("Reshape", node.inputs[-1] if node.operator == "QLinearMatMul" else extra, [])
        if node.operator == "Gemm" and extra:
            return op("Mul", extra, node.get("beta", 1.0))
        if node.operator == "Conv" and extra:
            if (rank := rank_of(node.x) or rank_of(node.input(1))) is None:
                raise Unavailable
            return op("Reshape", extra, [-1, *[1] * (rank - 2)])
        fill = _FILLS.get(node.operator, node.get("value", 0))
        if dtype.kind != "f" and math.isinf(fill):
            fill = fill > 0 if dtype.kind == "b" else np.iinfo(dtype).max if fill > 0 else np.iinfo(dtype).min
        return np.array(fill, dtype)


class ManyEmptyOperands(BaseWorkaround):
    name = "empty operands"
    operators = {"Max", "Mean", "Min", "Sum"}
    problem = "is refused with more than two operands when they are empty"
    effect = "it takes them two at a time"
    case = "(float[0] x) => (y) { y = Mean(x, x, x) }"

    def match(self, node: Node, known: Analysis) -> object:
        return len(node.inputs) > 2 and any(map(known.may_be_empty, node.inputs))

    def rewrite(self, node: Node, op: Builder) -> Any:
        y = functools.reduce(
            functools.partial(op, node.operator if node.operator in ("Max", "Min") else "Add"), node.inputs
        )
        return op("Div", y, len(node.inputs)) if node.operator == "Mean" else y


class EmptyPart(BaseWorkaround):
    name = "empty part"
    operators = {"Split"}
    problem = "leaves all its parts unwritten when one is empty"
    effect = "each part is a Slice"
    case = "(float[2] x, int64[2] s = {0, 2}) => (y) { e, p = Split(x, s)  y = Concat<axis = 0>(e, p) }"

    def match(self, node: Node, known: Analysis) -> object:
        sizes = known.constant(node.input(1)) if node.input(1) else node.get("split", [])
        return node.y not in known.sizes and count_of(node.x) != 0 and (sizes is None or 0 in sizes)

    def rewrite(self, node: Node, op: Builder) -> Any:
        sizes, ends = node.input(1) or op.constant(node.get("split")), [op.constant([0])]
        for at in range(len(node.outputs)):
            ends.append(op("Add", ends[-1], op.slice(sizes, at, at + 1)))
        return [op.slice(node.x, ends[at], ends[at + 1], node.get("axis", 0)) for at in range(len(node.outputs))]


class EmptyGrid(BaseWorkaround):
    name = "empty grid"
    operators = {"GridSample"}
    problem = "crashes when its result is empty"
    effect = "it is skipped then"
    case, opset = "(float[1,1,2,2] x, float[1,0,1,2] at) => (y) { y = GridSample(x, at) }", 16

    def match(self, node: Node, known: Analysis) -> object:
        return known.opset < 20 and any(map(known.may_be_empty, node.inputs))  # later ones run on the CPU

    def rewrite(self, node: Node, op: Builder) -> Any:
        sizes = op.join(op.slice(op("Shape", node.x), 0, 2), op.slice(op("Shape", node.input(1)), 1, 3))
        is_empty = op("Equal", op("Mul", op("Size", node.x), op("Size", node.input(1))), 0)
        return op.branch(is_empty, lambda: op("Expand", np.zeros((), dtype_of(node.y)), sizes), op.again)


class EmptySignal(BaseWorkaround):
    name = "empty signal"
    operators = {"DFT"}
    problem = "crashes when its input is empty"
    effect = "it is skipped then"
    case = "(float[0,4,1] x) => (y) { y = DFT<onesided = 1>(x) }"

    def match(self, node: Node, known: Analysis) -> object:
        return known.may_be_empty(node.x)

    def rewrite(self, node: Node, op: Builder) -> Any:
        if (axis := axis_of(node, op.known)) is None:
            raise Unavailable

        def nothing() -> Any:
            y = op("Expand", np.zeros((), dtype_of(node.y)), op.join(op.slice(op("Shape", node.x), 0, -1), [2]))
            end = op("Add", op("Div", op.size(node.x, int(axis)), 2), 1) if node.get("onesided") else END
            return op.slice(y, 0, end, int(axis))

        return op.branch(op("Equal", op("Size", node.x), 0), nothing, op.again)


class EmptyAmongResults(BaseWorkaround):
    """A Loop of no rounds hands on its input. It runs on the CPU, and each input of such a node is downloaded alone."""

    name = "empty result"
    operators = None
    problem = "gives a value that may be empty, and then nothing that is downloaded with it arrives"
    effect = "that value is downloaded by itself"
    case = "(float[2] x, float[0] e) => (s) { y = Neg(x)  z = Neg(e)  s = SequenceConstruct(y, z) }"

    @staticmethod
    def _is_at_risk(value: Any, known: Analysis) -> bool:
        if not (value and value.type and value.is_graph_output() and known.may_be_empty(value)):  # a map has no type
            return False
        # A run looks after the model's own tensors.
        return not isinstance(value.type, ir.TensorType) or (
            value.graph in known.downloaded and len(value.graph.outputs) > 1
        )

    def match(self, node: Node, known: Analysis) -> object:
        is_on_the_cpu = node.operator in ("Loop", "Scan", "SplitToSequence")
        return not is_on_the_cpu and any(self._is_at_risk(each, known) for each in node.outputs)

    def rewrite(self, node: Node, op: Builder) -> Any:
        op.settings["graph_capture"] = False
        pairs = zip(node.outputs, op.all_again(), strict=True)
        return [self._downloaded(op, old, new) if self._is_at_risk(old, op.known) else new for old, new in pairs]

    @staticmethod
    def _downloaded(op: Builder, old: Any, new: Any) -> Any:
        if op.opset < 13 and not isinstance(old.type, ir.TensorType):
            raise Unavailable
        kinds = ir.TensorType(ir.DataType.INT64), ir.TensorType(ir.DataType.BOOL), old.type
        inputs = [
            ir.Value(name=f"{new.name}.{at}", type=kind, shape=ir.Shape([]) if at < 2 else None)
            for at, kind in enumerate(kinds)
        ]
        made = op("Loop", np.int64(0), np.True_, new, body=ir.Graph(inputs, inputs[1:], nodes=[], name="nothing"))
        made.producer().meta[DOWNLOAD] = True
        return made
