"""Operators in terms of plainer ones: ONNX's own function bodies, and ours for those of com.microsoft."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from pydxml.onnx._plan import MARK
from pydxml.onnx.loading._graph import Node, rank_of, schema_of
from pydxml.onnx.workarounds import _attention_bodies
from pydxml.onnx.workarounds._builder import END, Builder, Unavailable

_DOMAIN = "pydxml.body"


def has_body(node: Node, opset: int) -> bool:
    schema: Any = None if node.ir.domain else schema_of(node.operator, opset)
    return node.operator in _BODIES or bool(schema and (schema.has_function or schema.has_context_dependent_function))


def expand(node: Node, op: Builder) -> Any:
    """As a rewrite does. For ONNX's own, the node becomes a call of its body, which `normalize` then inlines."""
    if node.operator in _BODIES:
        return _BODIES[node.operator](node, op)
    if node.operator.startswith("dml.DmlFused"):
        return _unfused(node, op)
    schema = None if node.ir.domain else schema_of(node.operator, op.opset)
    if not schema:
        raise Unavailable
    function = ir.serde.deserialize_function(_function_of(node, schema, op.opset))
    function.domain, function.name = _DOMAIN, node.name
    for at, inner in enumerate(function.all_nodes()):
        inner.name = f"{node.name}{MARK}b{at}"
    for name, formal in schema.attributes.items():
        if name not in node.ir.attributes and formal.default_value.type:
            node.ir.attributes[name] = ir.serde.deserialize_attribute(formal.default_value)
    node.ir.resize_outputs(len(function.outputs))
    node.ir.domain, node.ir.op_type = function.domain, function.name
    op.known.model.functions[function.identifier()] = function
    return None


def _function_of(node: Node, schema: Any, opset: int) -> onnx.FunctionProto:
    fixed, dependent = (
        max((each for each in versions if each <= opset), default=None)
        for versions in (schema.function_opset_versions, schema.context_dependent_function_opset_versions)
    )
    if dependent:
        types = [ir.serde.serialize_value(each).type if each else onnx.TypeProto() for each in node.inputs]
        call = ir.serde.serialize_node(node.ir).SerializeToString()
        stated = [each.SerializeToString() for each in types]
        data = schema.get_context_dependent_function_with_opset_version(dependent, call, stated)
    else:
        data = fixed and schema.get_function_with_opset_version(fixed)
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(data or b"")
    if not function.node:
        raise Unavailable
    made = {*function.input, *(name for each in function.node for name in each.output)}
    function.output[:] = [name for name in function.output if name in made]  # it lists optional ones that it left out
    return function


def _unfused(node: Node, op: Builder) -> Any:
    """The provider's own operators, each another with an activation."""
    own = {name: each for name, each in node.attributes.items() if not name.startswith("fused_")}
    operator, activation = node.operator.removeprefix("dml.DmlFused"), node.get("fused_activation")
    schema, fused = schema_of(operator, op.opset), schema_of(activation, op.opset)
    if not (schema and fused):
        raise Unavailable
    y = op(operator, *node.inputs, **{name: each for name, each in own.items() if name in schema.attributes})
    return op(activation, y, **{name: node.get(f"fused_{name}") for name in fused.attributes})


def _biased(node: Node, op: Builder) -> Any:
    return op("Add", node.x, node.input(1)) if node.input(1) else node.x


def _gelu(x: Any, op: Builder) -> Any:
    return op("Mul", op("Mul", x, 0.5), op("Add", op("Erf", op("Mul", x, 0.5**0.5)), 1))


def _tanh_gelu(x: Any, op: Builder) -> Any:
    """(1 + tanh u) / 2 is the sigmoid of 2 u."""
    factor = 2 * math.sqrt(2 / math.pi)
    return op("Mul", x, op("Sigmoid", op("Mul", x, op("Add", op("Mul", op("Mul", x, x), factor * 0.044715), factor))))


def _split_gelu(node: Node, op: Builder) -> Any:
    x = _biased(node, op)
    half = op("Div", op.size(node.x, -1), 2)
    return op("Mul", op.slice(x, 0, half, -1), _gelu(op.slice(x, half, END, -1), op))


def _fused_product(node: Node, op: Builder) -> Any:
    factors = []
    for letter, factor in zip("AB", node.inputs, strict=True):
        if (rank := rank_of(factor)) is None:
            raise Unavailable
        order = [*range(1, rank - 1), 0, rank - 1] if node.get(f"transBatch{letter}") else [*range(rank)]
        if node.get(f"trans{letter}"):
            order[-2:] = order[:-3:-1]
        factors.append(factor if order == sorted(order) else op("Transpose", factor, perm=order))
    y = op("MatMul", *factors)
    y = y if node.get("alpha", 1) == 1 else op("Mul", y, node.get("alpha"))
    if activation := node.get("activation"):
        schema = schema_of(activation, op.opset)
        y = op(
            activation, y, **{name: node.get(f"activation_{name}") for name in (schema.attributes if schema else ())}
        )
    return y


def _channels_last_convolution(node: Node, op: Builder) -> Any:
    rank = rank_of(node.x) or 4
    x, filters = (op("Transpose", each, perm=[0, rank - 1, *range(1, rank - 1)]) for each in node.inputs[:2])
    return op("Transpose", op("Conv", x, filters, node.input(2), **node.attributes), perm=[0, *range(2, rank), 1])


def _group_norm(node: Node, op: Builder) -> Any:
    is_last = node.get("channels_last", 1)
    x, gamma, beta = (op.cast(each, "f4") for each in node.inputs)
    x = op("Transpose", x, perm=[0, 3, 1, 2]) if is_last else x
    ones = np.ones(node.get("groups"), "f4")
    count = op("Div", op("ReduceProd", op.slice(op("Shape", x), 1, 4)), len(ones))
    groups = op.reshape(x, op.join(op.size(x, 0), [len(ones)], count), 3)
    y = op.reshape(op("InstanceNormalization", groups, ones, ones * 0, epsilon=node.get("epsilon")), op("Shape", x), 4)
    y = op("Add", op("Mul", y, op("Reshape", gamma, [-1, 1, 1])), op("Reshape", beta, [-1, 1, 1]))
    y = op("Mul", y, op("Sigmoid", y)) if node.get("activation") else y
    return op.cast(op("Transpose", y, perm=[0, 2, 3, 1]) if is_last else y, node.y)


def _mean_variance_normalization(node: Node, op: Builder) -> Any:
    """ONNX's body takes the variance as a difference of squares, which loses digits."""
    if op.opset < 9:
        raise Unavailable
    x, axes = op.cast(node.x, "f4"), node.get("axes", [0, 2, 3])
    centred = op("Sub", x, op("ReduceMean", x, axes=axes))
    deviation = op("Sqrt", op("ReduceMean", op("Mul", centred, centred), axes=axes))
    return op.cast(op("Div", centred, op("Add", deviation, 1e-9)), node.y)


def _dequantized(op: Builder, x: Any, scale: Any, zero: Any) -> Any:
    """With one scale for all."""
    x = op.cast(x, "f4")
    x = op("Sub", x, op.cast(op("Reshape", zero, []), "f4")) if zero else x
    return op("Mul", x, op("Reshape", scale, []))


def _quantized(op: Builder, y: Any, scale: Any, zero: Any, like: Any) -> Any:
    zero = op("Reshape", zero, []) if zero else np.zeros((), like.dtype.numpy())
    return op("QuantizeLinear", y, op("Reshape", scale, []), zero)


def _quantized_sum(node: Node, op: Builder) -> Any:
    total = op("Add", *(_dequantized(op, *map(node.input, range(at, at + 3))) for at in (0, 3)))
    return _quantized(op, total, node.input(6), node.input(7), node.y)


def _quantized_sigmoid(node: Node, op: Builder) -> Any:
    return _quantized(op, op("Sigmoid", _dequantized(op, *node.inputs[:3])), node.input(3), node.input(4), node.y)


def _quantized_join(node: Node, op: Builder) -> Any:
    parts = (_dequantized(op, *node.inputs[at : at + 3]) for at in range(2, len(node.inputs), 3))
    return _quantized(op, op("Concat", *parts, axis=node.get("axis")), node.x, node.input(1), node.y)


def _product_to_float(node: Node, op: Builder) -> Any:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = map(node.input, range(7))
    scale = op("Mul", op.cast(a_scale, "f4"), op.cast(b_scale, "f4"))
    return _scaled_product(node, op, op("MatMulInteger", a, b, a_zero, b_zero), scale, bias)


def _dynamic_product(node: Node, op: Builder) -> Any:
    x, b, b_scale, b_zero, bias = map(node.input, range(5))
    a, a_scale, a_zero = op("DynamicQuantizeLinear", x, outputs=3)
    a.dtype = a_zero.dtype = ir.DataType.UINT8
    return _scaled_product(node, op, op("MatMulInteger", a, b, a_zero, b_zero), op("Mul", a_scale, b_scale), bias)


def _scaled_product(node: Node, op: Builder, sums: Any, scale: Any, bias: Any) -> Any:
    y = op("Mul", op("Cast", sums, to=int(ir.DataType.FLOAT)), scale)
    return op.cast(op("Add", y, op.cast(bias, "f4")) if bias else y, node.y)


_BODIES: dict[str, Callable[[Node, Builder], Any]] = {
    "CastLike": lambda node, op: op("Cast", node.x, to=int(node.y.dtype), **node.attributes),
    "Gelu": lambda node, op: _tanh_gelu(node.x, op) if node.get("approximate") == "tanh" else op("ms.Gelu", node.x),
    "ImageScaler": lambda node, op: op(
        "Add",
        op("Mul", node.x, node.get("scale", 1.0)),
        np.reshape(node.get("bias", 0), (-1, 1, 1)).astype(node.x.dtype.numpy()),
    ),
    "MeanVarianceNormalization": _mean_variance_normalization,
    "ms.Attention": _attention_bodies.attention,
    "ms.BiasAdd": lambda node, op: op("Add", _biased(node, op), node.input(2)),
    "ms.BiasGelu": lambda node, op: _gelu(_biased(node, op), op),
    "ms.BiasSplitGelu": _split_gelu,
    "ms.DynamicQuantizeMatMul": _dynamic_product,
    "ms.FastGelu": lambda node, op: _tanh_gelu(_biased(node, op), op),
    "ms.FusedMatMul": _fused_product,
    "ms.FusedMatMulActivation": _fused_product,
    "ms.Gelu": lambda node, op: _gelu(node.x, op),
    "ms.GroupNorm": _group_norm,
    "ms.GroupQueryAttention": _attention_bodies.grouped,
    "ms.MatMulIntegerToFloat": _product_to_float,
    "ms.MultiHeadAttention": _attention_bodies.multi_head,
    "ms.NhwcConv": _channels_last_convolution,
    "ms.QAttention": _attention_bodies.quantized,
    "ms.QLinearAdd": _quantized_sum,
    "ms.QLinearConcat": _quantized_join,
    "ms.QLinearSigmoid": _quantized_sigmoid,
}
