"""From a seed to a valid model, and the judges' verdict on what a session makes of it."""

import contextlib
import itertools
import random
import warnings
from functools import cached_property

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.onnx.models import on_the_cpu
from tests.onnx.sweep import arithmetic, attention, layers, movement, programs, quantization
from tests.onnx.sweep.drawing import Draw, Invalid
from tests.onnx.sweep.kernels import Kernel, kernels, opsets_of

RECIPES = {
    name: recipe
    for module in (arithmetic, attention, layers, movement, programs, quantization)
    for name, recipe in module.RECIPES.items()
}
# ONNX's operators that have no kernel, and reach DirectML as their function bodies; each with its operator set.
FUNCTIONS = {
    "AffineGrid": 20,
    "CenterCropPad": 18,
    "Gelu": 20,
    "GroupNormalization": 21,
    "HardSwish": 14,
    "Mish": 18,
    "RMSNormalization": 23,
    "RotaryEmbedding": 23,
}
# The provider lists these in ONNX's domain, which has no schema for them.
UNREACHABLE = {"GroupNorm"}
FUSED, PATTERN = "DmlFused", "pattern"
NAMES = [*(name for name in kernels() if name not in UNREACHABLE), *FUNCTIONS, *[PATTERN] * 8]
ATTEMPTS = 200
_REFERENCE_ELEMENTS = 20_000  # it loops in Python


class Case:
    def __init__(self, seed, name=None, mood=None):
        self.seed, self.name = seed, name or NAMES[seed % len(NAMES)]
        for attempt in itertools.count():
            assert attempt < ATTEMPTS, f"no valid {self.name} was drawn"
            with contextlib.suppress(Invalid), np.errstate(all="ignore"):
                self._draw(seed * ATTEMPTS + attempt, mood if attempt < 5 else None)
                break

    def _draw(self, seed, mood):
        choice, name = random.Random(-seed).choice, self.name.removeprefix(FUSED)
        if name in FUNCTIONS:
            kernel = Kernel("", name, FUNCTIONS[name], {each: [np.dtype("f4"), np.dtype("f2")] for each in ("T", "T1")})
            opset = choice(range(kernel.since, 24))
        else:
            kernel = choice(kernels()["Add" if name == PATTERN else name])
            if not opsets_of(kernel):
                raise Invalid("its operator set is too old")
            opset = choice(opsets_of(kernel))
        self.draw = g = Draw(seed, kernel, opset, mood or choice(["plain"] * 5 + ["empty"] + ["extreme"] * 2))
        (programs.pattern if name == PATTERN else RECIPES[name])(g)
        self.feeds, outputs = g.feeds, None
        if not g.expected and g.mood != "large":
            first = g.unread()[0]
            if self.name.startswith(FUSED) or (g.mood == "plain" and g.chance(0.1)):
                if g.slack:
                    raise Invalid("a step's difference would grow")
                programs.follow(g, first)
                outputs = [*g.unread(), first] if g.chance(0.2) else None
            elif g.chance(0.08) and name not in programs.RECIPES:
                self._finish(None)
                if self.cpu is None or (self.reference and self.difference(self.cpu, self.reference)):
                    return  # the CPU provider may be wrong, and onnx.reference could not tell within a Loop
                choice([programs.in_a_branch, programs.in_a_branch, programs.in_a_loop, programs.in_a_function])(g)
        self._finish(outputs)

    def _finish(self, outputs):
        g = self.draw
        self.proto = g.model(outputs)
        self.model = self.proto.SerializeToString()
        for cached in "cpu", "reference":
            vars(self).pop(cached, None)
        is_directmls = g.is_registered() and len(g.nodes) == 1
        if self.cpu is None and not (self._lacks_a_kernel and is_directmls and self.reference is not None):
            raise Invalid("no judge runs it")

    @cached_property
    def cpu(self):
        self._lacks_a_kernel = False
        if self.draw.expected:
            return self.draw.expected()
        try:
            return on_the_cpu(
                self.model, {name: each.copy() for name, each in self.feeds.items()}
            )  # it can write to them
        except Exception as error:
            self._lacks_a_kernel = any(words in str(error) for words in ("NOT_IMPLEMENTED", "Batchwise"))
            return None

    @cached_property
    def reference(self):
        if any(each.size > _REFERENCE_ELEMENTS for each in (*self.feeds.values(), *self.draw.weights.values())):
            return None
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            outputs = ReferenceEvaluator(self.proto).run(None, self.feeds)
            declared = onnx.shape_inference.infer_shapes(self.proto).graph.output  # it widens sums of integers
            ranks = [len(each.type.tensor_type.shape.dim) for each in declared]
            if any(rank and rank != np.ndim(y) for rank, y in zip(ranks, outputs, strict=True)):
                return None  # as for a QLinearConv of one dimension
            types = [onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type or 1) for each in declared]
            return [
                y if isinstance(y, list) else np.asarray(y).astype(dtype)
                for y, dtype in zip(outputs, types, strict=True)
            ]
        return None

    def objection(self, outputs):
        """None if either judge has these outputs."""
        objections = []
        for judge in "cpu", "reference":
            if (expected := getattr(self, judge)) is not None:
                if not (found := self.difference(outputs, expected)):
                    return None
                objections.append(f"{judge}: {found}")
        return "; ".join(objections)

    def difference(self, actual, expected):
        if isinstance(expected, list):
            if not isinstance(actual, list) or len(actual) != len(expected):
                return "the counts differ"
            return next(filter(None, map(self.difference, actual, expected)), None)
        if expected.dtype.kind == "V":  # 4 bits, which a session gives in bytes
            expected = expected.astype(actual.dtype)
        if not isinstance(actual, np.ndarray) or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            return f"{getattr(actual, 'dtype', None)}{np.shape(actual)}, not {expected.dtype}{expected.shape}"
        with np.errstate(all="ignore"):
            is_right = self._is_close(actual, expected) | (actual == expected)
        if is_right.all():
            return None
        at = np.unravel_index(np.argmin(is_right), is_right.shape)
        return f"{actual[at]}, not {expected[at]}, at {[*map(int, at)]} ({(~is_right).sum()} of {is_right.size})"

    def _is_close(self, actual, expected):
        actual, wide = actual.astype("f8"), expected.astype("f8")
        if expected.dtype.kind != "f":
            return abs(actual - wide) <= (1 if self.draw.slack and expected.itemsize <= 2 else -1)
        has_halves = any(each.dtype == "f2" for each in (expected, *self.feeds.values(), *self.draw.weights.values()))
        relative, absolute = (1e-2, 1e-2) if has_halves else (1e-3, 1e-4)
        ordinary = abs(wide[abs(wide) < 1e3])
        limit = relative * abs(wide) + absolute * max(ordinary.mean() if ordinary.size else 1, 1)
        return (np.isfinite(wide) & (abs(actual - wide) <= limit)) | (np.isnan(actual) & np.isnan(wide))

    def __str__(self):
        given = self.feeds | self.draw.weights

        def shown(name):
            if name not in given:
                return name
            each = given[name]
            values = f"={each.tolist()}" * (each.size < 9 and (each.dtype.kind in "iu" or each.ndim < 2))
            return f"{'const ' * (name not in self.feeds)}{each.dtype}{list(each.shape)}{values}"

        def described(node):
            attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            stated = (
                f"{name}={{{' '.join(map(described, each.node))}}}" if hasattr(each, "node") else f"{name}={each}"
                for name, each in attributes.items()
                if name != "else_branch"
            )
            inputs = ", ".join(map(shown, node.input))
            return f"{','.join(node.output)} = {node.op_type}<{' '.join(' '.join(stated).split())}>({inputs})"

        nodes = [*(node for function in self.proto.functions for node in function.node), *self.proto.graph.node]
        g = self.draw
        return f"opset {g.opset}, {g.mood}, {'fixed' if g.is_fixed else 'free'}: {'  '.join(map(described, nodes))}"
