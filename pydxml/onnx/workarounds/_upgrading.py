"""Raising a model of operator sets 7 to 10 to set 11, which has what the rewrites need."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir

from pydxml.onnx._options import Options
from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node
from pydxml.onnx.workarounds._builder import Builder

OPSET = 11


def upgrade(model: ir.Model, options: Options) -> bool:
    """Unless it has a node that would mean something else there. Returns whether it did."""
    known = Analysis(model, options)
    if not 7 <= known.opset < OPSET or any(_would_change(node, known) for node in known.nodes):
        return False
    old, model.opset_imports[""], known.opset = known.opset, OPSET, OPSET
    for node in known.nodes:
        if (results := _upgraded(node, op := Builder(node, known), old)) is not None:
            op.replace(results)
            made = results[0] if isinstance(results, list) else results
            made.producer().name = node.name
    return True


def _would_change(node: Node, known: Analysis) -> bool:
    if node.operator == "Resize" and node.get("mode", "nearest") == "nearest":  # it rounds up where it shrinks
        scales = known.constant(node.input(1))
        return scales is None or bool((scales < 1).any())
    if node.operator in ("Scan", "MeanVarianceNormalization"):
        return known.opset < 9
    if node.operator == "Dropout":
        return any(node.outputs[1:]) and known.opset < 10
    is_experimental = node.operator in ("Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale")
    is_gone = "." not in node.operator and (is_experimental or node.operator == "ScaledTanh")
    return is_gone or node.get("spatial") == 0 or node.operator == "OneHot"


def _upgraded(node: Node, op: Builder, old: int) -> Any:
    """Most of the changes turn attributes into inputs."""
    match node.operator:
        case "BatchNormalization" if "spatial" in node.attributes:
            return op.again(spatial=None)
        case "Clip":
            return op("Clip", node.x, **node.attributes)
        case "Pad":
            return op("Pad", node.x, pads=node.get("pads"), constant_value=node.get("value"), mode=node.get("mode"))
        case "Scatter":
            return op("ScatterElements", *node.inputs, **node.attributes)
        case "Slice" if old < 10:
            return op("Slice", node.x, **node.attributes)
        case "TopK" if old < 10:
            return op("TopK", node.x, [node.get("k")], axis=node.get("axis"), outputs=2)
        case "Resize" | "Upsample":
            scales, mode = node.input(1) or np.float32(node.get("scales")), node.get("mode", "nearest")
            way: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return op("Resize", node.x, np.zeros(0, "f4"), scales, mode=mode.replace("bi", ""), **way)
    return None
