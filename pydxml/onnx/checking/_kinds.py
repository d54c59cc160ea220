"""One node of each kind, alone on the device. No error can grow from node to node there, so the tolerance is tight."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from pydxml.onnx._options import NO_FUSION, Options
from pydxml.onnx._plan import MARK
from pydxml.onnx.checking._comparing import FLOAT16_ERROR, Tolerance
from pydxml.onnx.checking._cutting import part_of
from pydxml.onnx.checking._inventing import is_blank
from pydxml.onnx.checking._optimized import Optimized
from pydxml.onnx.checking._trials import Outcome, Trial
from pydxml.onnx.loading._analysis import Analysis, is_random
from pydxml.onnx.loading._graph import Node, count_of, dtype_of, shape_of
from pydxml.onnx.loading._operators import ATTRIBUTE_INPUTS, SHAPE_READERS
from pydxml.onnx.providers._native import TooSlow
from pydxml.onnx.workarounds._draft import Draft
from pydxml.raw import OrtError

_ERROR = 1e-4
# Direct3D allows these an absolute error of 8e-4.
_ROUGH = {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh"}
# Near 0 these are differences of numbers near 1.
_ABSOLUTE = {"Celu", "Elu", "Erf", "Log", "LogSoftmax", "ReduceLogSum", "ReduceLogSumExp", "Selu", "Softplus"}
_REAL_ELEMENTS, _SEEDED_ELEMENTS, _SMALL_SIZE = 2**23, 2**22, 32
_STATED_ELEMENTS = 16
_ORDINARY = 1e4  # what lies beyond is an extreme range, which fast_math gives up


class Finding(NamedTuple):
    """A kind that differs, or is refused. `trial` and `options` show it on the first of its nodes."""

    nodes: Sequence[Node]
    are_ours: bool  # else an optimizer made some
    trial: Trial
    options: Options
    outcome: Outcome


class Kinds:
    """`passed` has the kinds that need no check, and gains those that pass on values which could have shown a fault."""

    def __init__(self, optimized: Optimized, passed: set[str]) -> None:
        self._optimized, self._bench, self._passed = optimized, optimized.bench, passed

    def findings(self, feeds: Mapping[str, Any] | None) -> Iterator[Finding]:
        """With no feeds, and for what lies in subgraphs or is large, on small seeded values."""
        known = Draft(self._optimized.model, self._bench.for_the_cpu).known
        nodes = [node for node in known.nodes if self._is_checked(node)]
        kinds, values = dict[str, list[Node]](), dict[str, Any]()
        with suppress(OrtError, TooSlow):
            if feeds is not None:
                kinds, values = self._real(known, [node for node in nodes if node.ir.graph is known.model.graph], feeds)
        real = {node.ir for alike in kinds.values() for node in alike}
        for node in (node for node in nodes if node.ir not in real):
            if (shaped := _stand_ins(node, known, _SMALL_SIZE)) is not None:
                kinds.setdefault(self._kind(node, known, shaped), []).append(node)
        left = {kind: alike for kind, alike in kinds.items() if kind not in self._passed}
        for at, (kind, alike) in enumerate(left.items(), 1):
            self._bench.progress(f"checking kind {at} of {len(left)}: {alike[0].ir.op_type}")
            if finding := self._check(kind, alike, known, values):
                yield finding

    def _is_checked(self, node: Node) -> bool:
        are_tensors = all(dtype_of(each).kind != "O" for each in (*node.inputs, *node.outputs) if each)
        is_idle = node.operator in (*SHAPE_READERS, "Constant") or node.name in self._optimized.on_cpu
        return are_tensors and bool(node.y) and not (is_idle or node.graphs or is_random(node))

    def _real(
        self, known: Analysis, nodes: Sequence[Node], feeds: Mapping[str, Any]
    ) -> tuple[dict[str, list[Node]], dict[str, Any]]:
        """The kinds, and the values of the smallest node of each. One run tells shapes, so the next keeps little."""
        everything = [*map(Node, known.model.graph)]
        computed = [*dict.fromkeys(each for node in nodes for each in node.inputs if each and each.producer())]
        as_attributes = (each for node in nodes for each in _as_attributes(node) if each.producer())
        model = part_of(known.model, everything, (*computed, *as_attributes))
        for output in model.graph.output[: len(computed)]:
            model.graph.node.append(onnx.helper.make_node("Shape", [output.name], [f"{output.name}{MARK}shape"]))
        wanted = dict.fromkeys(each.name for node in nodes for each in _as_attributes(node) if each.producer())
        del model.graph.output[:]
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in (*wanted, *(f"{each.name}{MARK}shape" for each in computed))
        )
        told = self._bench.on_cpu(model, feeds) if computed else {}
        shaped = (
            {each.name: np.broadcast_to(0, told[f"{each.name}{MARK}shape"]) for each in computed} | told | {**feeds}
        )

        def size(node: Node) -> int:
            return sum(np.size(shaped.get(each.name, 0)) for each in node.inputs if each)

        kinds = dict[str, list[Node]]()
        for node in nodes:
            kinds.setdefault(self._kind(node, known, shaped), []).append(node)
        for alike in kinds.values():
            alike.insert(0, alike.pop(alike.index(min(alike, key=size))))
        samples = [
            alike[0] for kind, alike in kinds.items() if kind not in self._passed and size(alike[0]) <= _REAL_ELEMENTS
        ]
        ends = [each for node in samples for each in (*node.inputs, *node.outputs) if each and each.producer()]
        return kinds, {**feeds, **(self._bench.on_cpu(part_of(known.model, everything, ends), feeds) if ends else {})}

    def _kind(self, node: Node, known: Analysis, arrays: Mapping[str, Any]) -> str:
        """All that can make a driver take another path, but for sizes above 1."""
        options, as_attributes = self._bench.options, _as_attributes(node)

        def described(value: Any) -> object:
            array = arrays.get(value.name, known.constant(value))
            shape: Any = shape_of(value) if array is None else np.shape(array)
            stated = None
            if value in as_attributes and np.size(array) <= _STATED_ELEMENTS:  # computed ones are mostly sizes
                stated = np.asarray(array if value.is_initializer() else np.minimum(array, 2)).tobytes()
            return dtype_of(value).name, [min(size, 2) for size in shape], value.is_initializer(), stated

        attributes = sorted(each.SerializeToString() for each in ir.serde.serialize_node(node.ir).attribute)
        parts = (
            (node.operator, known.opset, attributes, [each and dtype_of(each).name for each in node.outputs]),
            [each and described(each) for each in node.inputs],
            (options.metacommands, options.fast_math, options.workarounds and self._is_ours(node)),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _is_ours(self, node: Node) -> bool:
        return (node.name, node.ir.op_type) in self._optimized.ours

    def _check(self, kind: str, alike: Sequence[Node], known: Analysis, values: Mapping[str, Any]) -> Finding | None:
        node, given = alike[0], self._bench.options
        # A node of ours may count on what a workaround has put around it.
        options = Options(
            config={NO_FUSION: "1"},
            workarounds=given.workarounds and self._is_ours(node),
            **{name: getattr(given, name) for name in ("metacommands", "custom_operators", "fast_math")},
        )
        for trial in self._trials(node, known, values):
            if not (outcome := trial.outcome(options)).agrees:
                return Finding(alike, all(map(self._is_ours, alike)), trial, options, outcome)
            data = [
                each
                for name, each in (trial.values or {}).items()
                if all(name != other.name for other in _as_attributes(node))
            ]
            if not any(map(is_blank, data)):
                self._passed.add(kind)
                break
        return None

    def _trials(self, node: Node, known: Analysis, values: Mapping[str, Any]) -> Iterator[Trial]:
        """On its real values, if they are at hand, and then on seeded ones."""
        outputs, tolerance = [*filter(None, node.outputs)], _tolerance(node)
        fed: dict[str, Any] = {
            each.name: values.get(each.name)
            for each in node.inputs
            if each and (each.name in values or not each.is_initializer())
        }
        is_at_hand = all(each is not None for each in fed.values()) and all(each.name in values for each in outputs)
        if is_at_hand and not (self._bench.options.fast_math and any(map(_is_extreme, fed.values()))):
            trial = Trial(self._bench, _alone(node, known, fed), fed, tolerance)
            trial.expected = {each.name: values[each.name] for each in outputs}
            yield trial
        # A free size may have to equal a fixed one, and its attributes may need its sizes as they are.
        for most, free in (_SMALL_SIZE, 3), (3, 3), (_SEEDED_ELEMENTS, 3):
            shaped = fed if is_at_hand else _stand_ins(node, known, most, free)
            if shaped is not None and sum(np.size(shaped[name]) for name in shaped) <= _SEEDED_ELEMENTS:
                seeded = _seeded(node, shaped, are_real=is_at_hand)
                bench = self._bench if most > _SMALL_SIZE else replace(self._bench, seconds=None)
                trial = Trial(bench, _alone(node, known, seeded), seeded, tolerance)
                trial.finite_only = True  # they may lie outside the operator's domain
                try:
                    _ = trial.expected
                except (OrtError, TooSlow):
                    continue
                yield trial
                return


def _alone(node: Node, known: Analysis, arrays: Mapping[str, Any]) -> onnx.ModelProto:
    """Its shapes are fixed, except for a cache's length, which ONNX Runtime 1.30 would then not let grow."""
    model = part_of(known.model, [node], filter(None, node.outputs), arrays)
    pasts = node.inputs[3:5] if node.operator == "ms.GroupQueryAttention" else []
    free = {each.name for each in pasts if each and count_of(each) is None}
    for value in (each for each in model.graph.input if each.name in free):
        value.type.tensor_type.shape.dim[2].dim_param = "past"
    return model


def _as_attributes(node: Node) -> list[Any]:
    """The inputs whose values act as attributes."""
    inputs = node.inputs[ATTRIBUTE_INPUTS.get(node.operator, slice(0))] if node.operator != "NonZero" else []
    return [
        each
        for each in (node.inputs[1:] if node.operator == "Pow" and node.input(1).is_initializer() else inputs)
        if each
    ]


def _tolerance(node: Node) -> Tolerance:
    operators = {node.operator, node.get("fused_activation")}
    is_quantized = "Quantize" in node.operator or "QLinear" in node.operator or node.operator == "Resize"
    error = 1e-3 if operators & {*_ROUGH, "DFT", "GRU", "LSTM", "RNN", "STFT"} else _ERROR
    is_narrow = np.dtype("f2") in map(dtype_of, node.inputs) or node.operator == "ms.DynamicQuantizeMatMul"
    return Tolerance(FLOAT16_ERROR if is_narrow else error, float(bool(operators & (_ROUGH | _ABSOLUTE))), is_quantized)


def _is_extreme(array: Any) -> bool:
    return bool(array.dtype.kind == "f" and not (abs(array) <= _ORDINARY).all())


def _stand_ins(node: Node, known: Analysis, most: int, free: int = 3) -> dict[str, Any] | None:
    """For each input an array of its shape, with no size above `most`. None if too little is known."""
    arrays = {}
    for value in filter(None, node.inputs):
        constant, shape = known.constant(value), shape_of(value)
        if shape is None or (value in _as_attributes(node) and constant is None):
            return None
        sizes = tuple(min(size, most) if isinstance(size, int) else free for size in shape)
        if constant is None or constant.shape != sizes:
            arrays[value.name] = np.broadcast_to(np.zeros((), dtype_of(value)), sizes)
        elif not value.is_initializer():
            arrays[value.name] = constant
    return arrays


def _seeded(node: Node, arrays: Mapping[str, Any], *, are_real: bool) -> dict[str, Any]:
    """Wide integers may be indices or lengths, which the CPU provider does not always check."""
    random, kept, result = np.random.default_rng(0), {each.name for each in _as_attributes(node)}, {}
    for name, array in arrays.items():
        dtype, shape = array.dtype, array.shape
        if name in kept or (are_real and math.prod(shape) == 1):
            values = array
        elif dtype.kind in "iu" and dtype.itemsize > 1:
            is_data = (name == node.x.name and not node.ir.domain) or node.operator in ("Div", "Mod")  # 0 would crash
            values = random.integers(1, 9, shape) if is_data else array
        elif dtype.kind in "biu" or "int" in dtype.name:
            values = random.integers(0, 2 if dtype.kind == "b" else 8, shape)
        else:
            values = random.standard_normal(shape) if math.prod(shape) > 1 else np.full(shape, 0.5)
        result[name] = np.array(values, {"int4": "i1", "uint4": "u1"}.get(dtype.name, dtype))
    return result
