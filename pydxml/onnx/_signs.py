"""The signs by which a node is known to have one of the faults in _faults.py."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from pydxml.onnx import _cures
from pydxml.onnx._analysis import REDUCTIONS, SHAPE_READERS, SHAPING_INPUTS, Analysis
from pydxml.onnx._info import DTYPES
from pydxml.onnx._model import DOUBLE, FLOAT, FLOAT16, INT8, INT32, INT64, UINT8, Node

VIEWS = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
ELEMENTWISE = {
    "Abs", "Acos", "Add", "Asin", "Atan", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Div", "Elu", "Erf", "Exp", "Floor",
    "HardSigmoid", "LeakyRelu", "Log", "Max", "Min", "Mul", "Neg", "Pow", "Reciprocal", "Relu", "Round", "Selu",
    "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Tan", "Tanh", "ThresholdedRelu",
    "Where",
}  # fmt: skip
_ACTIVATIONS = {
    "Celu", "Elu", "Gelu", "HardSigmoid", "LeakyRelu", "PRelu", "ParametricSoftplus", "Relu", "ScaledTanh", "Selu",
    "Shrink", "Sigmoid", "Softmax", "Softplus", "Softsign", "Tanh", "ThresholdedRelu",
}  # fmt: skip
_PARTIAL_FUNCTIONS = {"Acos", "Acosh", "Asin", "Atanh", "Log", "Sqrt"}
# The inputs that the provider reads on the CPU as it makes a kernel.
READ_ON_THE_CPU = {
    **SHAPING_INPUTS,
    **dict.fromkeys(("Clip", "CumSum", "Dropout", "Pad", "Trilu"), slice(1, None)),
    "GroupQueryAttention": slice(6, 7),
}
_MAY_GIVE_NOTHING = {
    "Compress", "ConstantOfShape", "Expand", "NonMaxSuppression", "NonZero", "Range", "Slice", "Split", "Tile", "TopK",
}  # fmt: skip
_REALS = 0, FLOAT, FLOAT16  # those that DirectML takes, and the type that is not known
_LARGEST_FLOAT16 = 65504


class Findings(Analysis):
    """What the faults need to know besides."""

    is_captured = has_free_denotations = False
    inputs_with_nan: Collection[str] = ()

    @cached_property
    def fed_nan(self) -> set[str]:
        return self.spread(lambda node: False, self.inputs_with_nan, lambda node, found: node.operator in SHAPE_READERS)

    @cached_property
    def maybe_empty(self) -> set[str]:
        def starts(node: Node) -> bool:
            is_sized_here = node.operator in _MAY_GIVE_NOTHING and node not in self.shape_arithmetic
            return is_sized_here and (self.is_shaped_by_values(node) or any(map(self.is_empty, node.outputs)))

        def stops(node: Node, found: set[str]) -> bool:
            if node.operator in SHAPE_READERS or (node.operator == "Concat" and not found.issuperset(node.inputs)):
                return True
            return all(self.count(name) for name in node.outputs if name)

        return self.spread(starts, filter(self.is_empty, (*self.model.graph.inputs, *self.weights)), stops)

    def is_empty(self, name: str) -> bool:
        return 0 in (self.fact(name).shape or ())

    def count(self, name: str) -> int | None:
        sizes = [size for size in self.fact(name).shape or () if isinstance(size, int)]
        return math.prod(sizes) if len(sizes) == self.rank(name) else None

    def may_be_fused(self, node: Node) -> bool:
        """Without graph capture, only nodes whose shapes are fixed are."""
        free = {
            size for name in self.model.graph.inputs for size in self.fact(name).shape or () if isinstance(size, str)
        }
        return self.is_captured or self.has_free_denotations or free.isdisjoint(self.fact(node.result).shape or ())

    def followers(self, name: str, through: Collection[str]) -> Iterator[Node]:
        """The nodes that read a value, at once or through those operators."""
        waiting, seen = [name], set()
        while waiting:
            for reader in self.readers[waiting.pop()]:
                if reader not in seen:
                    seen.add(reader)
                    waiting += reader.outputs * (reader.operator in through)
                    yield reader


def parts_meet_again(node: Node, known: Findings) -> bool:
    through = ELEMENTWISE | VIEWS | {"Transpose"}
    reached = [follower for part in node.outputs if part for follower in known.followers(part, through)]
    return len(set(reached)) < len(reached) and known.may_be_fused(node)


def joins_a_value_needed_later(node: Node, known: Findings) -> bool:
    def is_shared(name: str) -> bool:
        maker = known.makers.get(name)
        return bool(
            maker and (known.only_reader(name) is not node or (maker.operator in VIEWS and is_shared(maker.inputs[0])))
        )

    works_in_place = ELEMENTWISE | {"BatchNormalization", "Cast", "Gelu", "HardSwish", "Mean", "Mish", "PRelu", "Sum"}
    return (
        node not in known.shape_arithmetic
        and any(map(is_shared, node.inputs))
        and any(follower.operator in works_in_place for follower in known.followers(node.result, VIEWS))
        and known.may_be_fused(node)
    )


def reads_an_input_that_is_also_returned(node: Node, known: Findings) -> bool:
    copies = VIEWS | {"Transpose"}
    sources = (name for name in node.inputs if name in known.model.graph.inputs or name in known.weights)
    followers = (follower for name in sources for follower in known.followers(name, copies))
    is_returned = any(each.operator in copies and each.result in known.outputs for each in followers)
    return is_returned and known.may_be_fused(node)


def is_an_output_before_an_activation(node: Node, known: Findings) -> bool:
    readers = known.readers[node.result]
    return node.result in known.outputs and len(readers) == 1 and readers[0].operator in _ACTIVATIONS


def may_rectify_an_overflow(node: Node, known: Findings) -> bool:
    """The other operators that take an activation apply it before they round to float16."""
    maker = known.makers.get(node.input(0))
    return bool(maker and maker.operator in ("Add", "Sum")) and is_float16(node, known)


def reads_an_overridden_weight(node: Node, known: Findings) -> bool:
    return any(name in known.shapes and name in known.weights for name in node.inputs)


def freezes_a_value(node: Node, known: Findings) -> bool:
    return known.is_captured and not known.varying.isdisjoint(node.inputs[READ_ON_THE_CPU[node.operator]])


def has_a_vector_factor(node: Node, known: Findings) -> bool:
    return known.rank(node.input(_cures.second_factor(node))) in (1, None)


def may_make_something_of_nothing(node: Node, known: Findings) -> bool:
    operands = node.inputs if node.operator == "Einsum" else node.inputs[:1]
    if node in known.shape_arithmetic or known.maybe_empty.isdisjoint(operands):
        return False
    return not (all(map(known.count, operands)) or known.is_empty(node.result))


def may_have_an_empty_part(node: Node, known: Findings) -> bool:
    if node in known.shape_arithmetic or known.is_empty(node.inputs[0]):
        return False
    return known.is_shaped_by_values(node) or any(map(known.is_empty, node.outputs))


def lacks_a_zero_point(node: Node, known: Findings) -> bool:
    if node.input(2) or not node.input(1):
        return False
    element = known.fact(_cures.quantized_side(node)).element
    return element == INT8 or (element in (0, UINT8, INT32) and (known.model.opset < 21 or bool(node.domain)))


def is_float16(node: Node, known: Findings) -> bool:
    return bool(known.float16_use) and known.fact(node.result).element == FLOAT16


def sums_too_many(node: Node, known: Findings) -> bool:
    sizes = known.fact(node.result).shape or () if is_float16(node, known) else ()
    return any(isinstance(size, int) and size > _LARGEST_FLOAT16 for size in sizes)


def takes_int64(node: Node, known: Findings) -> bool:
    return node not in known.shape_arithmetic and known.fact(node.input(0)).element == INT64


def is_left_to_the_cpu(node: Node, known: Findings) -> bool:
    """Of a node that orders int64 values."""
    return node.operator in REDUCTIONS and known.model.opset < 12


def may_raise_zero(node: Node, known: Findings) -> bool:
    """To a power that is not positive."""
    bases, exponents = (known.numbers(name) or [0] for name in node.inputs)
    if node in known.shape_arithmetic or all(bases) or min(exponents) > 0:
        return False
    elements = {known.fact(name).element for name in node.inputs}
    # It is right for integers, and the CPU takes the 64-bit types.
    return bool(elements & {*_REALS}) and not elements & {INT64, DOUBLE}


def takes_reals(node: Node, known: Findings) -> bool:
    return known.fact(node.inputs[0]).element in _REALS


def takes_float32(node: Node, known: Findings) -> bool:
    return known.fact(node.inputs[0]).element in (0, FLOAT)


def divides_floats(node: Node, known: Findings) -> bool:
    """Of a type that is not known, only if it has the fmod=1 that ONNX asks of floats."""
    element = known.fact(node.result).element
    return node not in known.shape_arithmetic and element in _REALS and bool(element or node.get("fmod"))


def may_meet_nan(node: Node, known: Findings) -> bool:
    """The cure is too slow for every node that might, so it is for those that follow at once on a likely source."""

    def makes_nan(maker: Node) -> bool:
        return maker.operator in _PARTIAL_FUNCTIONS or (maker.operator == "Div" and maker.input(1) in known.varying)

    is_fed = known.inputs_with_nan and node.result in known.fed_nan
    is_near = any(map(makes_nan, filter(None, map(known.makers.get, node.inputs))))
    return bool(is_fed or is_near) and node not in known.shape_arithmetic and known.fact(node.result).element in _REALS


def casts(matches: Callable[[np.dtype[Any], np.dtype[Any]], bool]) -> Callable[[Node, Findings], bool]:
    """Matches a cast by the types that it is from and to."""

    def is_match(node: Node, known: Findings) -> bool:
        if node in known.shape_arithmetic or node.get("to") in (FLOAT, FLOAT16, INT32):  # most need no inference
            return False
        source, target = (DTYPES.get(known.fact(name).element) for name in (node.inputs[0], node.result))
        return isinstance(source, np.dtype) and isinstance(target, np.dtype) and matches(source, target)

    return is_match


def loses_truth(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    return target.kind == "b" and (source.kind == "f" or source in (np.int64, np.uint64))


def narrows(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    return source.kind in "iu" and target.kind in "iu" and target.itemsize < 4 and not np.can_cast(source, target)


def needs_64_bits(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    return source in (np.float32, np.float64) and target in (np.int64, np.uint64)


def may_take_one_position(node: Node, known: Findings) -> bool:
    is_same = node.get("auto_pad", "").startswith("SAME")
    if not (is_same or any(node.get("pads", ())) or any(step > 1 for step in node.get("dilations", ()))):
        return False
    taps, window = _cures.taps_of(node, known), _cures.kernel_of(node, known)
    pads, strides = _cures.per_axis(node, "pads", 0, 2 * len(window)), _cures.per_axis(node, "strides", 1, len(window))
    if is_same:
        is_single = any(size > 2 for size in window) and all(
            size <= step for size, step in zip(taps, strides, strict=False)
        )
    else:
        slack = [taps[at] + pads[at] + pads[at + len(window)] - size for at, size in enumerate(window)]
        is_single = (any(pads[: len(window)]) or taps != window) and all(
            0 <= each < step for each, step in zip(slack, strides, strict=True)
        )
    if not (window and is_single):
        return False
    sizes = (known.fact(node.inputs[0]).shape or (None,) * (2 + len(window)))[2:]
    return all(size == tap or not (is_same or isinstance(size, int)) for size, tap in zip(sizes, taps, strict=False))


def last_window_may_start_outside(node: Node, known: Findings) -> bool:
    window = (
        _cures.kernel_of(node, known) if node.get("ceil_mode") and node.get("auto_pad", "NOTSET") == "NOTSET" else []
    )
    ends, strides = (
        _cures.per_axis(node, "pads", 0, 2 * len(window))[len(window) :],
        _cures.per_axis(node, "strides", 1, len(window)),
    )
    return any(pad + stride > size for pad, stride, size in zip(ends, strides, window, strict=True))


def resizes_in_a_way_that_is_ignored(node: Node, known: Findings) -> bool:
    if node.get("antialias") or node.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return True
    if node.get("coordinate_transformation_mode") != "pytorch_half_pixel":
        return False
    before, after = (known.fact(name).shape or () for name in (node.inputs[0], node.result))
    return known.is_shaped_by_values(node) or any(
        new == 1 != old for old, new in zip(before[2:], after[2:], strict=False)
    )
