"""Faults of convolution and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node, dtype_of, rank_of, shape_of
from pydxml.onnx.workarounds._base import BaseWorkaround, is_real, per_axis
from pydxml.onnx.workarounds._builder import END, Builder, Unavailable

_CONVOLUTIONS = {"Conv", "ConvInteger", "QLinearConv"}


def filter_of(node: Node) -> Any:
    return node.input(3 if node.operator == "QLinearConv" else 1)


def _taps_of(node: Node) -> list[int]:
    """The sizes of its window; empty if they are not known."""
    sizes = node.get("kernel_shape") or (shape_of(filter_of(node)) or ())[2:]
    return [*sizes] if all(isinstance(size, int) for size in sizes) else []


def window_of(node: Node) -> list[int]:
    """The same with its dilations."""
    taps = _taps_of(node)
    return [(size - 1) * step + 1 for size, step in zip(taps, per_axis(node, "dilations", 1, len(taps)), strict=True)]


def _is_same(node: Node) -> bool:
    return bool(node.get("auto_pad", "").startswith("SAME"))


def may_take_one_position(node: Node) -> bool:
    """With a filter of the input's own size, which is padded or dilated."""
    is_dilated = any(step > 1 for step in node.get("dilations", ()))
    pads = node.get("pads", [])
    if not (is_dilated or any(pads[: len(pads) // 2])):
        return False
    if not (taps := _taps_of(node)):
        return True
    window, pads = window_of(node), per_axis(node, "pads", 0, 2 * len(taps))
    slack = [taps[at] + pads[at] + pads[at + len(taps)] - size for at, size in enumerate(window)]
    is_single = all(0 <= each < step for each, step in zip(slack, per_axis(node, "strides", 1, len(taps)), strict=True))
    sizes = (shape_of(node.x) or ())[slice(1, -1) if node.operator == "ms.NhwcConv" else slice(2, None)]
    fits = all(size == tap or not isinstance(size, int) for size, tap in zip(sizes, taps, strict=False))
    return (is_single or _is_same(node)) and fits


class SingleWindow(BaseWorkaround):
    name = "single window"
    operators = _CONVOLUTIONS
    problem = "is wrong where a padded or dilated filter has the input's size and takes one position"
    effect = "it takes one more position, which is dropped"
    case = "(float[1,2,3,3] x, float[2,2,3,3] w) => (y) { y = Conv<pads = [1,1,0,0], strides = [2,2]>(x, w) }"

    def match(self, node: Node, known: Analysis) -> object:
        return may_take_one_position(node)

    def rewrite(self, node: Node, op: Builder) -> Any:
        if _is_same(node):
            raise Unavailable
        axes = len(node.get("dilations", ())) or len(node.get("pads")) // 2
        pads = per_axis(node, "pads", 0, 2 * axes)
        pads[axes] += per_axis(node, "strides", 1, axes)[0]
        return op.slice(op.again(pads=pads, auto_pad=None), 0, -1, 2)


class DynamicPads(BaseWorkaround):
    name = "dynamic pads"
    operators = {"ms.ConvTransposeWithDynamicPads"}
    problem = "is refused in one dimension, and with most attributes"
    effect = "it becomes a ConvTranspose and a Slice"
    case = """(float[1,2,3] x, float[2,1,3] w, int64[2] p = {1, 0}) => (y) {
        y = com.microsoft.ConvTransposeWithDynamicPads<kernel_shape = [3]>(x, w, p) }"""

    def rewrite(self, node: Node, op: Builder) -> Any:
        x, filters, pads, bias = map(node.input, range(4))
        if (rank := rank_of(x)) is None or _is_same(node):
            raise Unavailable
        y = op("ConvTranspose", x, filters, bias, **node.attributes)
        if not pads:
            return y
        ends = op("Sub", op.slice(op("Shape", y), 2, END), op.slice(pads, rank - 2, END))
        return op("Slice", y, starts=op.slice(pads, 0, rank - 2), ends=ends, axes=[*range(2, rank)])


class AutomaticPadding(BaseWorkaround):
    name = "automatic padding"
    operators = {"ConvTranspose"}
    problem = "works out its pads as for a forward convolution"
    effect = "its pads are stated"
    case = """(float[1,2,3,3] x, float[2,2,3,3] w) => (y) {
        y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2,2]>(x, w) }"""

    def match(self, node: Node, known: Analysis) -> object:
        return _is_same(node) or (
            node.get("output_shape") and (any(node.get("output_padding", ())) or node.get("auto_pad") == "VALID")
        )

    def rewrite(self, node: Node, op: Builder) -> Any:
        window, sizes = window_of(node), (shape_of(node.x) or ())[2:]
        extras, strides = (per_axis(node, *each, len(window)) for each in (("output_padding", 0), ("strides", 1)))
        totals = [size + extra - stride for size, extra, stride in zip(window, extras, strides, strict=True)]
        if wanted := node.get("output_shape"):
            if len(sizes) != len(window) or not all(isinstance(size, int) for size in sizes):
                raise Unavailable
            totals = (totals + np.multiply(sizes, strides) - wanted[-len(window) :]).tolist()  # type: ignore[arg-type]
        if not window or min(totals) < 0:
            raise Unavailable
        smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = smaller + larger if node.get("auto_pad") == "SAME_UPPER" else larger + smaller
        return op.again(pads=pads, auto_pad=None, output_shape=None)


class OutputPadding(BaseWorkaround):
    name = "output padding"
    operators = {"ConvTranspose"}
    problem = "is refused with output_padding in one dimension"
    effect = "it runs in two"
    case = """(float[1,3,3] x, float[3,2,3] w) => (y) {
        y = ConvTranspose<strides = [2], pads = [1,1], output_padding = [1]>(x, w) }"""

    def match(self, node: Node, known: Analysis) -> object:
        return len(node.get("output_padding", ())) == 1

    def rewrite(self, node: Node, op: Builder) -> Any:
        names = "dilations", "kernel_shape", "strides", "output_padding", "output_shape"
        wider = {name: node.get(name) and [int(name != "output_padding"), node.get(name)[-1]] for name in names}
        pads = node.get("pads") and [0, node.get("pads")[0], 0, node.get("pads")[-1]]
        image = op.again(*(op("Unsqueeze", each, axes=[2]) for each in node.inputs[:2]), pads=pads, **wider)
        return op("Squeeze", image, axes=[2])


class ChannelsLastPadding(BaseWorkaround):
    name = "channels-last padding"
    operators = {"ms.QLinearAveragePool"}
    problem = "works out its pads from the wrong axes when its channels come last"
    case = """(uint8[1,4,6,1] x) => (y) <float s = {1}, uint8 z = {0}> { y = com.microsoft.QLinearAveragePool<
        kernel_shape = [2,2], strides = [3,3], auto_pad = "SAME_LOWER", channels_last = 1>(x, s, z, s, z) }"""

    def match(self, node: Node, known: Analysis) -> object:
        return node.get("channels_last") and _is_same(node)


class WindowOutside(BaseWorkaround):
    name = "window outside"
    operators = {"AveragePool", "LpPool", "MaxPool", "ms.QLinearAveragePool"}
    problem = "keeps a last window that starts past the input"
    effect = "it is padded in place of ceil_mode"
    case = """(float[1,1,3,3] x) => (y) {
        y = MaxPool<kernel_shape = [2,2], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1>(x) }"""

    def match(self, node: Node, known: Analysis) -> object:
        window = window_of(node) if node.get("ceil_mode") else []
        ends, strides = (
            per_axis(node, "pads", 0, 2 * len(window))[len(window) :],
            per_axis(node, "strides", 1, len(window)),
        )
        return any(pad + stride > size for pad, stride, size in zip(ends, strides, window, strict=True))

    def rewrite(self, node: Node, op: Builder) -> Any:
        window, axes = window_of(node), len(window_of(node))
        if _is_same(node):
            return op.again(ceil_mode=None)
        if node.get("count_include_pad") or window != _taps_of(node) or node.ir.domain:
            raise Unavailable
        pads, strides = per_axis(node, "pads", 0, 2 * axes), per_axis(node, "strides", 1, axes)
        ends = [min(pad + stride, size) - 1 for pad, stride, size in zip(pads[axes:], strides, window, strict=True)]
        return op.again(pads=pads[:axes] + ends, ceil_mode=None, auto_pad=None)


class SkippedStart(BaseWorkaround):
    name = "skipped start"
    operators = {"AveragePool", "LpPool", "MaxPool", "ms.QLinearAveragePool"}
    problem = "starts at the first element where strides beyond its window make the automatic pads negative"
    case = (
        """(float[1,1,6] x) => (y) { y = AveragePool<kernel_shape = [1], strides = [3], auto_pad = "SAME_UPPER">(x) }"""
    )

    def match(self, node: Node, known: Analysis) -> object:
        window = window_of(node) if _is_same(node) else []
        return any(stride > size + 1 for stride, size in zip(node.get("strides", ()), window, strict=False))


class DoubleConvolution(BaseWorkaround):
    name = "float64 convolution"
    operators = {"Conv"}
    problem = "has no kernel for float64, and nor has the CPU provider"
    case = "(double[1,1,3] x, double[1,1,2] w) => (y) { y = Conv(x, w) }"

    def match(self, node: Node, known: Analysis) -> object:
        return dtype_of(node.x) == np.float64


class Columns(BaseWorkaround):
    name = "columns"
    operators = {"Col2Im"}
    problem = "is refused with uneven pads, and with types other than floats"
    case = """(float[1,4,9] x) => (y) <int64[2] s = {3, 4}, int64[2] b = {2, 2}> {
        y = Col2Im<pads = [1,0,0,0]>(x, s, b) }"""

    def match(self, node: Node, known: Analysis) -> object:
        pads = node.get("pads", [])
        return not is_real(node.x) or pads[: len(pads) // 2] != pads[len(pads) // 2 :]
