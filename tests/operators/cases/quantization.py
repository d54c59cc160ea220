"""Quantizing and dequantizing."""

import numpy as np

import pydxml as dx
from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference


def scales(*shape):
    return floats(*shape, low=0.01, high=0.3)


@case("ELEMENT_WISE_QUANTIZE_LINEAR")
def quantize_linear():
    x, scale, zero = floats(3, 4, 5, low=-20, high=20), scales(3), integers(3, dtype="i1")
    expect = onnx_reference("QuantizeLinear", [x, scale, zero], axis=0)
    return Call(ops.quantize_linear, x, scale, zero, axis=-3, expect=expect)


@case("ELEMENT_WISE_DEQUANTIZE_LINEAR")
def dequantize_linear():
    x, scale, zero = integers(3, 4, 5, low=0, high=256, dtype="u1"), scales(4), integers(4, low=0, dtype="u1")
    return Call(ops.dequantize_linear, x, scale, zero, expect=onnx_reference("DequantizeLinear", [x, scale, zero]))


@case("QUANTIZE")
def quantize():
    x, scale, zero = floats(3, 8, low=-20, high=20), scales(3, 2), integers(3, 2, dtype="i1")
    expect = onnx_reference("QuantizeLinear", [x, scale, zero], axis=1, block_size=4)
    return Call(ops.quantize, x, scale, zero, expect=expect)


@case("QUANTIZE")
def quantize_to_int4():
    x, scale = floats(3, 8), scales(3, 2)
    expect = np.clip(np.rint(x / scale.repeat(4, 1)) + 1, -8, 7).astype("i1")
    return Call(ops.quantize, x, scale, 1, dtype=dx.int4, expect=expect)


@case("DEQUANTIZE")
def dequantize():
    x, scale, zero = integers(8, 3, dtype="i1"), scales(2, 3), integers(2, 3, dtype="i1")
    expect = onnx_reference("DequantizeLinear", [x, scale, zero], axis=0, block_size=4)
    return Call(ops.dequantize, x, scale, zero, expect=expect)


@case("DYNAMIC_QUANTIZE_LINEAR")
def dynamic_quantize_linear():
    x = floats(3, 4, 5, high=5)
    return Call(ops.dynamic_quantize_linear, x, expect=onnx_reference("DynamicQuantizeLinear", [x], outputs=3))


@case("ELEMENT_WISE_QUANTIZED_LINEAR_ADD")
def quantized_linear_add():
    a, b = integers(3, 1, 5, low=0, high=256, dtype="u1"), integers(4, 5, low=-128, high=128, dtype="i1")
    total = (a - 100.0) * 0.031 + (b + 7.0) * 0.017
    return Call(
        ops.quantized_linear_add,
        a,
        b,
        a_scale=0.031,
        b_scale=0.017,
        output_scale=0.0371,
        a_zero_point=100,
        b_zero_point=-7,
        output_zero_point=5,
        dtype="int8",
        expect=np.clip(np.rint(total / 0.0371) + 5, -128, 127).astype("i1"),
    )
