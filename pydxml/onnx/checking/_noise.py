"""A model whose inexact nodes round otherwise in each run, which shows how far rounding alone can move its outputs."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from pydxml.onnx._options import Options
from pydxml.onnx.loading._graph import Node, dtype_of
from pydxml.onnx.loading._operators import ATTRIBUTE_INPUTS, ELEMENTWISE, EXACT
from pydxml.onnx.workarounds._builder import Builder
from pydxml.onnx.workarounds._draft import Draft

# Relative errors that a right device may make in one node: long sums, and Direct3D's own functions, take the most.
_ERRORS: dict[Any, float] = {np.dtype("f4"): 1e-5, np.dtype("f2"): 2e-3}


def with_noise(model: onnx.ModelProto, options: Options) -> onnx.ModelProto:
    draft, seeds = Draft(model, options), itertools.count(1)
    known = draft.known

    def rewrite(node: Node, op: Builder) -> list[Any]:
        def noisy(value: Any, dtype: np.dtype[Any]) -> Any:
            if value is None or not (error := _ERRORS.get(dtype)):
                return value
            wide = op("Cast", value, to=int(ir.DataType.FLOAT))
            factors = op("RandomUniformLike", wide, low=1 - error, high=1 + error, seed=float(next(seeds)))
            return op.cast(op("Mul", wide, factors), dtype)

        # In a sum, the terms' errors can be far larger than the result.
        terms = node.inputs[:2] if node.operator not in (*ELEMENTWISE, *ATTRIBUTE_INPUTS) else []
        terms = (
            node.inputs[:1]
            if node.operator.startswith("Reduce") or node.operator in ("CumSum", "DFT", "STFT")
            else terms
        )
        results = op.all_again(
            *(noisy(each, dtype_of(each)) if each and not each.is_initializer() else each for each in terms)
        )
        pairs = zip(node.outputs, results, strict=True)
        return [noisy(new, dtype_of(old)) for old, new in pairs]

    inexact = (node for node in known.nodes if node.operator not in EXACT and node.ir not in known.shape_arithmetic)
    draft.rewrite([node for node in inexact if node.y and not node.graphs], rewrite)
    return onnx.load_model_from_string(draft.serialized())
