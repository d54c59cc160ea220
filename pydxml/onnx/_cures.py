"""Rewrites of a node into ones that DirectML gets right. Each raises NoCure before it changes anything, or never."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydxml.onnx._analysis import Analysis
from pydxml.onnx._editing import Editor
from pydxml.onnx._info import DTYPES, ELEMENT_TYPES
from pydxml.onnx._model import DOUBLE, FLOAT, FLOAT16, INT64, UINT64, Node

_SIGN_BIT = -(2**63)
_PIECES = 2**44, 2**22  # these cut 64 bits into three numbers that are each far within 32
_EMPTY_RESULTS = {
    **dict.fromkeys(("ReduceMax", "ReduceLogSum", "ReduceLogSumExp"), -np.inf),
    "ReduceMin": np.inf,
    "ReduceProd": 1,
}


class NoCure(Exception):
    """Says why."""


def need_opset(edit: Editor, opset: int) -> None:
    if edit.opset < opset:
        raise NoCure(f"the cure needs operator set {opset}, and the model has {edit.opset}")


def second_factor(node: Node) -> int:
    return 3 if node.operator == "QLinearMatMul" else 1


def multiply_by_a_column(edit: Editor, node: Node, known: Analysis) -> None:
    at = second_factor(node)
    factor, first_rank = node.inputs[at], known.rank(node.inputs[0])
    if known.rank(factor) == 1 and (edit.opset >= 11 or first_rank):
        node.inputs[at] = edit.over_axes("Unsqueeze", factor, [1])
        product, result = edit.intercept()
        edit.over_axes("Squeeze", product, [first_rank - 1 if first_rank else -1], giving=result)
        return
    need_opset(edit, 10)
    sizes = edit("Shape", factor)
    added = edit("Cast", edit("Equal", edit("Shape", sizes), [1]), to=INT64)  # how many axes: one or none
    node.inputs[at] = edit("Reshape", factor, edit("Concat", sizes, edit.slice(edit.constant([1]), 0, added), axis=0))
    product, result = edit.intercept()
    sizes = edit("Shape", product)
    edit("Reshape", product, edit.slice(sizes, 0, edit("Sub", edit("Shape", sizes), added)), giving=result)


def fill_if_empty(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 9)
    dtype = DTYPES.get(known.fact(node.result).element)
    if not isinstance(dtype, np.dtype) or node.operator == "QLinearMatMul":
        raise NoCure("the type of its result is not known, or is quantized")
    fill: Any = _EMPTY_RESULTS.get(node.operator, node.get("value", 0))
    if dtype.kind != "f" and np.isinf(fill):
        fill = fill > 0 if dtype.kind == "b" else np.iinfo(dtype).max if fill > 0 else np.iinfo(dtype).min
    fill = np.array(fill, dtype)
    if extra := node.input(2) if node.operator in ("Pad", "Gemm", "Conv") else "":
        fill = edit("Mul", extra, np.array(node.get("beta", 1), dtype)) if node.operator == "Gemm" else extra
        if node.operator == "Conv":
            fill = edit("Reshape", extra, [-1] + [1] * len(kernel_of(node, known)))
    factors = node.inputs if node.operator == "Einsum" else node.inputs[:1]
    is_empty = edit("Equal", edit("Size", factors[0]), 0)
    for factor in factors[1:]:
        is_empty = edit("Or", is_empty, edit("Equal", edit("Size", factor), 0))
    stale, result = edit.intercept()
    edit("Where", is_empty, fill, stale, giving=result)


def split_by_slices(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 10)
    if not (node.input(1) or node.get("split")):
        raise NoCure("it does not give the sizes of its parts")
    sizes, start = node.input(1) or edit.constant(node.get("split")), edit.constant([0])
    for index, part in enumerate(node.outputs):
        end = edit("Add", start, edit.slice(sizes, index, index + 1))
        edit.slice(node.inputs[0], start, end, node.get("axis", 0), giving=part)
        start = end
    edit.remove(node)


def copy_the_output(edit: Editor, node: Node, known: Analysis) -> None:
    """A node with two readers is merged with neither."""
    inner, result = edit.intercept()
    edit("Identity", inner, giving=result)
    for reader in known.readers[result]:
        reader.inputs = [inner if name == result else name for name in reader.inputs]


def rectify_by_a_threshold(edit: Editor, node: Node, known: Analysis) -> None:
    node.operator = "ThresholdedRelu"
    node.set(alpha=0.0)


def state_the_zero_point(edit: Editor, node: Node, known: Analysis) -> None:
    dtype = DTYPES.get(known.fact(quantized_side(node)).element)
    if not isinstance(dtype, np.dtype):
        raise NoCure("its quantized type is not known")
    scale = node.inputs[1]
    is_constant = scale in known.weights and scale not in known.varying
    sizes: Any = known.fact(scale).shape
    zeros = (
        edit.constant(np.zeros(sizes, dtype))
        if is_constant
        else edit("Expand", np.zeros((), dtype), edit("Shape", scale))
    )
    node.inputs[2:] = [zeros]


def quantized_side(node: Node) -> str:
    return node.result if node.operator == "QuantizeLinear" else node.inputs[0]


def _compute_in(wide: int, narrow: int, edit: Editor, node: Node, known: Analysis) -> None:
    inputs = [at for at, name in enumerate(node.inputs) if name and known.fact(name).element in (narrow, 0)]
    outputs = [at for at, name in enumerate(node.outputs) if name and known.fact(name).element in (narrow, 0)]
    for at in inputs:
        node.inputs[at] = edit("Cast", node.inputs[at], to=wide)
    for at in outputs:
        widened, result = edit.intercept(at)
        edit("Cast", widened, giving=result, to=narrow)


def compute_in_float32(edit: Editor, node: Node, known: Analysis) -> None:
    _compute_in(FLOAT, FLOAT16, edit, node, known)


def compute_in_double(edit: Editor, node: Node, known: Analysis) -> None:
    """Which DirectML lacks, so ONNX Runtime gives the node to the CPU."""
    _compute_in(DOUBLE, known.fact(node.inputs[0]).element or FLOAT, edit, node, known)


def divide_in_double(edit: Editor, node: Node, known: Analysis) -> None:
    _type_of(node.inputs[0], known)  # it might be an integer, so it is not guessed
    compute_in_double(edit, node, known)


def steps_of_a_deviation(root: Node, known: Analysis) -> list[Node]:
    """For a Sqrt of the mean of squares, with or without an epsilon: the square, the mean and the sum. Else empty."""
    steps, reader = list[Node](), root
    for operators in ("Add",), ("ReduceMean", "ReduceSum"), ("Pow", "Mul"):
        makers = (known.makers.get(name) for name in reader.inputs if known.only_reader(name) is reader)
        if step := next((each for each in makers if each and each.operator in operators), None):
            steps, reader = [step, *steps], step
        elif operators != ("Add",):
            return []
    return steps if steps[0].operator == "Pow" or len(set(steps[0].inputs)) == 1 else []


def deviation_in_float32(edit: Editor, node: Node, known: Analysis) -> None:
    widened: dict[str, str] = {}
    for step in (*steps_of_a_deviation(node, known), node):
        for name in step.inputs:
            if name not in widened:
                widened[name] = edit("Cast", name, to=FLOAT) if known.fact(name).element == FLOAT16 else name
        if step is not node:
            attributes = {name: step.get(name) for name in step.attributes}
            widened[step.result] = edit(step.operator, *(widened[name] for name in step.inputs), **attributes)
            edit.remove(step)
    node.inputs[0] = widened[node.inputs[0]]
    root, result = edit.intercept()
    edit("Cast", root, giving=result, to=FLOAT16)


def order_as_unsigned(edit: Editor, node: Node, known: Analysis) -> None:
    """With the sign bit flipped, int64 values have the order of uint64 ones, which DirectML gets right."""
    operands = node.inputs[:1] if node.operator in ("TopK", "ReduceMax", "ReduceMin") else node.inputs
    gives_values = known.fact(node.result).element == INT64 and not node.operator.startswith("Arg")
    for at, name in enumerate(operands):
        node.inputs[at] = name and edit("Cast", edit("Add", name, _SIGN_BIT), to=UINT64)
    if gives_values:
        flipped, result = edit.intercept()
        edit("Add", edit("Cast", flipped, to=INT64), _SIGN_BIT, giving=result)


def reduce_by_pieces(edit: Editor, node: Node, known: Analysis) -> None:
    """Finds the best of the highest pieces, and then of each lower piece among the values that are still level."""
    need_opset(edit, 7)
    rest, total = node.inputs[0], edit.constant(0)
    for unit in (*_PIECES, 1):
        pieces = edit("Div", rest, unit)
        best = edit(node.operator, pieces, axes=node.get("axes"))
        found = edit("Mul", best, unit)
        total = edit("Add", total, found)
        if unit > 1:
            worst, is_level = unit if node.operator == "ReduceMin" else -unit, edit("Equal", pieces, best)
            lead = edit("Sub", edit("Sub", rest, found), worst)
            rest = edit("Add", edit("Mul", lead, edit("Cast", is_level, to=INT64)), worst)
    node.inputs[0] = total  # all that is left for it is to drop the axes


def _type_of(name: str, known: Analysis) -> np.dtype[Any]:
    dtype = DTYPES.get(known.fact(name).element)
    if not isinstance(dtype, np.dtype):
        raise NoCure(f"the type of {name!r} is not known, or is not one of NumPy's")
    return dtype


def _is_zero(edit: Editor, name: str, dtype: np.dtype[Any]) -> str:
    if edit.opset < 11 and dtype.kind == "f":  # there, Equal takes no floats
        return edit("Less", edit("Abs", name), np.finfo(dtype).tiny)
    if dtype.kind == "u":  # nor these
        name, dtype = edit("Cast", name, to=INT64), np.dtype("int64")
    return edit("Equal", name, np.zeros((), dtype))


def mend_powers_of_zero(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 9)
    base, exponent = node.inputs
    dtype, exponent_dtype = _type_of(base, known), _type_of(exponent, known)
    node.inputs[0] = edit("Where", _is_zero(edit, exponent, exponent_dtype), np.ones((), dtype), base)
    known.rename(base, node.inputs[0])  # a later cure asks for its type
    if dtype.kind == "f":
        is_pole = edit("And", _is_zero(edit, base, dtype), edit("Less", exponent, np.zeros((), exponent_dtype)))
        power, result = edit.intercept()
        edit("Where", is_pole, dtype.type(np.inf), power, giving=result)


def take_out_the_largest(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 8)
    values, *axes = node.inputs
    bound = np.finfo(_type_of(values, known)).max  # infinity less itself would be NaN
    attributes = {name: node.get(name) for name in node.attributes}
    keeping: dict[str, Any] = attributes | {"keepdims": 1}
    largest = edit("Max", edit("Min", edit("ReduceMax", values, *axes, **keeping), bound), -bound)
    node.inputs[0] = edit("Sub", values, largest)
    rest, result = edit.intercept()
    edit("Add", rest, edit("ReduceMax", largest, *axes, **attributes), giving=result)


def take_the_asymptote(edit: Editor, node: Node, known: Analysis) -> None:
    """Far from zero, Sinh and Cosh round to exp(x) / 2, and their inverses to log(2 x). Odd ones get the size of x."""
    x, number, is_odd = node.inputs[0], _type_of(node.inputs[0], known).type, node.operator in ("Sinh", "Asinh")
    size = edit("Abs", x)
    node.inputs[0] = size if is_odd else x
    if node.operator in ("Sinh", "Cosh"):
        limit, far = 88, edit("Exp", edit("Sub", size, number(np.log(2))))
    else:
        limit, far = 1024, edit("Add", edit("Log", node.inputs[0]), number(np.log(2)))
    near, result = edit.intercept()
    chosen = edit("Where", edit("Greater", size, number(limit)), far, near, giving="" if is_odd else result)
    if is_odd:
        edit("Mul", chosen, edit("Sign", x), giving=result)


def keep_nan(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 9)
    sources = node.inputs if node.operator in ("Max", "Min") else node.inputs[:1]
    if node.operator == "LogSoftmax":  # Softmax spreads it over the row, as it should
        sources = [edit("Softmax", *sources, axis=node.get("axis"))]
    kept, result = edit.intercept()
    for source in sources[:-1]:
        kept = edit("Where", edit("IsNaN", source), source, kept)
    edit("Where", edit("IsNaN", sources[-1]), sources[-1], kept, giving=result)


def compare_with_zero(edit: Editor, node: Node, known: Analysis) -> None:
    need_opset(edit, 7)
    node.inputs[0] = edit("Not", _is_zero(edit, node.inputs[0], _type_of(node.inputs[0], known)))


def drop_the_high_bits(edit: Editor, node: Node, known: Analysis) -> None:
    """DirectML wraps to 32 bits rightly, so the low bits are shifted to the top of those and back."""
    need_opset(edit, 7)
    dtype = _type_of(node.result, known)
    shift = np.array(2 ** (32 - 8 * dtype.itemsize), f"{dtype.kind}4")
    word = edit("Cast", node.inputs[0], to=ELEMENT_TYPES[shift.dtype])
    node.inputs[0] = edit("Div", edit("Mul", word, shift), shift)


def cast_by_pieces(edit: Editor, node: Node, known: Analysis) -> None:
    """Every step is exact: it scales by a power of two, or takes a float's own high bits from it."""
    need_opset(edit, 7)
    rest, real, wide = node.inputs[0], _type_of(node.inputs[0], known), _type_of(node.result, known)
    parts = []
    for unit in _PIECES:
        piece = edit("Cast", edit("Mul", rest, real.type(1 / unit)), to=ELEMENT_TYPES[wide])
        rest = edit("Sub", rest, edit("Mul", edit("Cast", piece, to=ELEMENT_TYPES[real]), real.type(unit)))
        parts.append(edit("Mul", piece, wide.type(unit)))
    node.inputs[0] = rest
    lowest, result = edit.intercept()
    edit("Add", edit("Add", *parts), lowest, giving=result)


def taps_of(node: Node, known: Analysis) -> list[int]:
    """The sizes of a filter; empty if they are not known."""
    sizes = node.get("kernel_shape") or (known.fact(node.input(1)).shape or ())[2:]
    taps = [size for size in sizes if isinstance(size, int)]
    return taps if len(taps) == len(sizes) else []


def kernel_of(node: Node, known: Analysis) -> list[int]:
    """The same with its dilations."""
    taps = taps_of(node, known)
    return [(size - 1) * step + 1 for size, step in zip(taps, per_axis(node, "dilations", 1, len(taps)), strict=True)]


def per_axis(node: Node, name: str, default: int, count: int) -> list[int]:
    return [*node.get(name, ()), *[default] * count][:count]


def take_two_positions(edit: Editor, node: Node, known: Analysis) -> None:
    if node.get("auto_pad", "NOTSET").startswith("SAME"):
        raise NoCure("its padding is not stated")
    axes = len(node.get("dilations", ())) or len(node.get("pads")) // 2
    pads = per_axis(node, "pads", 0, 2 * axes)
    pads[axes] += per_axis(node, "strides", 1, axes)[0]
    node.set(pads=pads, auto_pad=None)
    longer, result = edit.intercept()
    edit.slice(longer, 0, -1, axis=2, giving=result)


def state_the_padding(edit: Editor, node: Node, known: Analysis) -> None:
    if not (kernel := kernel_of(node, known)):
        raise NoCure("the size of its filter is not known")
    extras, strides = per_axis(node, "output_padding", 0, len(kernel)), per_axis(node, "strides", 1, len(kernel))
    totals = [max(size + extra - stride, 0) for size, extra, stride in zip(kernel, extras, strides, strict=True)]
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    node.set(pads=smaller + larger if node.get("auto_pad") == "SAME_UPPER" else larger + smaller, auto_pad=None)


def convolve_in_two_dimensions(edit: Editor, node: Node, known: Analysis) -> None:
    node.inputs[:2] = [edit.over_axes("Unsqueeze", name, [2]) for name in node.inputs[:2]]
    for name in "dilations", "kernel_shape", "strides", "output_padding", "output_shape":
        node.set(**{name: node.get(name) and [int(name != "output_padding"), node.get(name)[-1]]})
    node.set(pads=node.get("pads") and [0, node.get("pads")[0], 0, node.get("pads")[-1]])
    image, result = edit.intercept()
    edit.over_axes("Squeeze", image, [2], giving=result)


def pad_in_place_of_rounding_up(edit: Editor, node: Node, known: Analysis) -> None:
    kernel = kernel_of(node, known)
    if node.get("count_include_pad") or any(step > 1 for step in node.get("dilations", ())):
        raise NoCure("it counts its padding, or is dilated")
    pads, strides = per_axis(node, "pads", 0, 2 * len(kernel)), per_axis(node, "strides", 1, len(kernel))
    ends = [min(pad + stride, size) - 1 for pad, stride, size in zip(pads[len(kernel) :], strides, kernel, strict=True)]
    node.set(pads=pads[: len(kernel)] + ends, ceil_mode=None)


def resize_on_the_cpu(edit: Editor, node: Node, known: Analysis) -> None:
    """DirectML declines a node with a region of doubles, even one that is not used."""
    node.inputs[1] = edit("Cast", node.inputs[1], to=DOUBLE) if node.inputs[1] else edit.constant(np.zeros(0))
