"""Each operator that can be fused, as an HLSL expression. A test holds each to DirectML's own answers, odd ones too.

`a`, `b` and `c` are the inputs in the order of their fields, and attributes go by their C names.
"""

from __future__ import annotations

from typing import NamedTuple

from pydxml.compute._description import Description

FLOATS = "float16", "float32"
UNSIGNED = "bool", "uint8", "uint16", "uint32"
INTEGERS = *UNSIGNED, "int8", "int16", "int32"
ALL = *FLOATS, *INTEGERS

FUNCTIONS = """
uint Half(float x) {  // to the nearest; f32tof16 alone may cut toward zero
    uint word = asuint(x), nearest = (word + 0xfff + ((word >> 13) & 1)) & 0xffffe000;
    float rounded = abs(x) < 6.103515625e-5 ? round(x * 16777216) / 16777216 : asfloat(nearest);
    return isnan(x) ? 0x7e00 : abs(rounded) > 65504 ? (word >> 16) & 0x8000 | 0x7c00 : f32tof16(rounded);
}
float InHalf(float x) { return abs(x) > 65504 && !isinf(x) ? sign(x) * 65504 : x; }
float Sigmoid(float x) { return 1 / (1 + exp(-x)); }
float Tanh(float x) { return abs(x) > 10 ? sign(x) : tanh(x); }
float Power(float x, float y) {
    float size = x == 0 ? 0 : exp2(y * log2(abs(x)));
    return x >= 0 ? size : y != floor(y) ? sqrt(x) : frac(y / 2) ? -size : size;
}
float Erf(float x) {  // Abramowitz and Stegun, 7.1.26
    float t = 1 / (1 + 0.3275911 * abs(x));
    float series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1 - series * exp(-x * x));
}
"""


class Formula(NamedTuple):
    dtypes: tuple[str, ...]  # that its last input may have
    text: str
    # The Sum, Mean or Largest of a term, over its element's row or a product's inner axis. They are s0 and s1.
    statistics: tuple[tuple[str, str], ...] = ()


_ELEMENT_WISE = {
    "ABS": (FLOATS, "abs(a)"),
    "ADD": (ALL, "a + b"),
    "BIT_AND": (UNSIGNED, "a & b"),
    "BIT_NOT": (UNSIGNED, "~a"),
    "BIT_OR": (UNSIGNED, "a | b"),
    "BIT_SHIFT_LEFT": (UNSIGNED, "a << b"),
    "BIT_SHIFT_RIGHT": (UNSIGNED, "a >> b"),
    "BIT_XOR": (UNSIGNED, "a ^ b"),
    "CEIL": (FLOATS, "ceil(a)"),
    "CLIP": (FLOATS, "max(Min, min(a, Max))"),
    "CLIP1": (ALL, "max(Min, min(a, Max))"),
    "CONSTANT_POW": (FLOATS, "Power(a, Exponent)"),
    "COS": (FLOATS, "cos(a)"),
    "DIFFERENCE_SQUARE": (FLOATS, "(a - b) * (a - b)"),
    "DIVIDE": (FLOATS, "a / b"),
    "ERF": (FLOATS, "Erf(a)"),
    "EXP": (FLOATS, "exp(a)"),
    "FLOOR": (FLOATS, "floor(a)"),
    "IDENTITY": (ALL, "a"),
    "IF": (ALL, "a ? b : c"),
    "IS_INFINITY either": (FLOATS, "isinf(a)"),
    "IS_INFINITY negative": (FLOATS, "isinf(a) && a < 0"),
    "IS_INFINITY positive": (FLOATS, "isinf(a) && a > 0"),
    "IS_NAN": (FLOATS, "isnan(a)"),
    "LOG": (FLOATS, "log(a)"),
    "LOGICAL_AND": (UNSIGNED, "a && b"),
    "LOGICAL_EQUALS": (ALL, "a == b"),
    "LOGICAL_GREATER_THAN": (ALL, "a > b"),
    "LOGICAL_GREATER_THAN_OR_EQUAL": (ALL, "a >= b"),
    "LOGICAL_LESS_THAN": (ALL, "a < b"),
    "LOGICAL_LESS_THAN_OR_EQUAL": (ALL, "a <= b"),
    "LOGICAL_NOT": (UNSIGNED, "!a"),
    "LOGICAL_OR": (UNSIGNED, "a || b"),
    "LOGICAL_XOR": (UNSIGNED, "!a != !b"),
    "MAX": (ALL, "max(a, b)"),
    "MEAN": (FLOATS, "(a + b) / 2"),
    "MIN": (ALL, "min(a, b)"),
    "MULTIPLY": (ALL, "a * b"),
    "NEGATE": (FLOATS, "-a"),
    "RECIP": (FLOATS, "1 / a"),
    "ROUND halves_to_nearest_even": (FLOATS, "round(a)"),
    "ROUND toward_zero": (FLOATS, "trunc(a)"),
    "SIGN": (ALL, "int(a > 0) - int(a < 0)"),
    "SIN": (FLOATS, "sin(a)"),
    "SQRT": (FLOATS, "sqrt(a)"),
    "SUBTRACT": (ALL, "a - b"),
    "TANH": (FLOATS, "Tanh(a)"),
    "THRESHOLD": (FLOATS, "max(a, Min)"),
}
_ACTIVATIONS = {
    "CELU": "max(a, 0) + min(Alpha * (exp(a / Alpha) - 1), 0)",
    "ELU": "a > 0 ? a : Alpha * (exp(a) - 1)",
    "GELU": "0.5 * a * (1 + Erf(a * 0.70710678))",
    "HARD_SIGMOID": "saturate(Alpha * a + Beta)",
    "HARD_SWISH": "a * saturate(Alpha * a + Beta)",
    "IDENTITY": "a",
    "LEAKY_RELU": "a >= 0 ? a : Alpha * a",
    "LINEAR": "Alpha * a + Beta",
    "RELU": "max(a, 0)",
    "RELU_GRAD": "a > 0 ? b : 0",
    "SCALED_TANH": "Alpha * Tanh(Beta * a)",
    "SIGMOID": "Sigmoid(a)",
    "SOFTPLUS": "max(a, 0) + log(1 + exp(-abs(Steepness * a))) / Steepness",
    "SOFTSIGN": "a / (1 + abs(a))",
    "SWISH": "a * Sigmoid(SigmoidInputScale * a)",
    "TANH": "Tanh(a)",
    "THRESHOLDED_RELU": "a <= Alpha ? 0 : a",
}
FORMULAS = {
    **{f"ELEMENT_WISE_{name}": Formula(*line) for name, line in _ELEMENT_WISE.items()},
    **{f"ACTIVATION_{name}": Formula(FLOATS, text) for name, text in _ACTIVATIONS.items()},
    # In float16, these two stop at 65504 where the others overflow.
    "ACTIVATION_PARAMETERIZED_RELU": Formula(("float32",), "a >= 0 ? a : a * b"),
    "ACTIVATION_SCALED_ELU": Formula(("float32",), "Gamma * (a > 0 ? a : Alpha * (exp(a) - 1))"),
    "CAST": Formula(ALL, "a"),
    "FILL_VALUE_CONSTANT": Formula(ALL, "Value"),
    "GEMM": Formula(FLOATS, "Alpha * s0", (("Sum", "a * b"),)),
    "ACTIVATION_SOFTMAX": Formula(FLOATS, "exp(a - s0) / s1", (("Largest", "a"), ("Sum", "exp(a - s0)"))),
    "MEAN_VARIANCE_NORMALIZATION1": Formula(
        ("float32",), "(a - s0) * rsqrt(s1 + Epsilon)", (("Mean", "a"), ("Mean", "(a - s0) * (a - s0)"))
    ),
    "MEAN_VARIANCE_NORMALIZATION2": Formula(("float32",), "a * rsqrt(s0 + Epsilon)", (("Mean", "a * a"),)),
}


def formula_of(description: Description) -> Formula | None:
    operator, values = description
    options = (value for name, value in values.items() if name.endswith("Mode"))
    formula = FORMULAS.get(" ".join([operator, *options]))
    if not (formula and formula.statistics) or operator == "ACTIVATION_SOFTMAX":
        return formula
    if values["FusedActivation"]:
        return None
    if operator == "GEMM":
        return formula._replace(text=formula.text + " + Beta * c" * bool(values["CTensor"]))
    if values.get("UseMean") or not (values.get("NormalizeVariance") or values.get("UseVariance")):
        return None
    scale, bias = values["ScaleTensor"], values["BiasTensor"]
    return formula._replace(text=formula.text + " * b" * bool(scale) + f" + {'c' if scale else 'b'}" * bool(bias))
