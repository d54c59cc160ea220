"""The activations and limits whose kernels lose NaN, cancel near 0, or take integers through float32."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._emitting import FLOAT32, apply, constant, in_float32, isnan, where
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite._elementary import (
    copysign,
    erfc,
    exp,
    expm1,
    floor,
    log1p,
    maximum,
    minimum,
    quotient,
    tanh,
)
from pydxml.compute.rewrite._operation import Operation
from pydxml.runtime import host_dtype


def relu(op: Operation) -> Value:
    return apply("ACTIVATION_THRESHOLDED_RELU", *op.inputs, Alpha=0)  # it is as quick, and keeps NaN


@in_float32
def elu(x: Value, alpha: Value) -> Value:
    return where(x > 0, x, alpha * expm1(x))


@in_float32
def celu(x: Value, alpha: Value) -> Value:
    return where(x > 0, x, alpha * expm1(x / alpha))


@in_float32
def scaled_elu(x: Value, alpha: Value, gamma: Value) -> Value:
    return gamma * elu(x, alpha)


@in_float32
def gelu(x: Value) -> Value:
    tail = erfc(abs(x) * math.sqrt(0.5)) * 0.5
    return x * where(x < 0, tail, 1 - tail)


@in_float32
def hard_sigmoid(x: Value, alpha: Value, beta: Value) -> Value:
    return clip(alpha * x + beta, constant(0, FLOAT32), constant(1, FLOAT32))


@in_float32
def hard_swish(x: Value, alpha: Value, beta: Value) -> Value:
    return x * hard_sigmoid(x, alpha, beta)


@in_float32
def swish(x: Value, scale: Value) -> Value:
    return x * apply("ACTIVATION_SIGMOID", scale * x)


def parameterized_relu(x: Value, slope: Value) -> Value:
    return where(x < 0, slope * x, x)


@in_float32
def parametric_softplus(x: Value, alpha: Value, beta: Value) -> Value:
    return alpha * softplus(beta * x, constant(1, FLOAT32))


@in_float32
def softplus(x: Value, steepness: Value) -> Value:
    return where(x > 0, x, 0) + log1p(exp(-abs(steepness * x))) / steepness


@in_float32
def scaled_tanh(x: Value, alpha: Value, beta: Value) -> Value:
    return alpha * tanh(beta * x)


@in_float32
def softsign(x: Value) -> Value:
    return quotient(x, abs(x) + 1)


@in_float32
def clip(x: Value, low: Value, high: Value) -> Value:
    return minimum(maximum(x, low), high)


threshold = in_float32(maximum)


def sign(x: Value) -> Value:
    return where(isnan(x), x, apply("SIGN", x, bare=True))


@in_float32
def round_away(x: Value) -> Value:
    """Adding a half first would round by itself, just below 0.5 and from 2**23 on."""
    whole = floor(abs(x))
    return copysign(where(abs(x) - whole >= 0.5, whole + 1, whole), x)


def integer_threshold(op: Operation) -> Value:
    return apply("MAX", *op.inputs, int(op.fields["Min"]))


def integer_shrink(op: Operation) -> Value:
    (x,), bound, info = op.inputs, op.fields["Threshold"], np.iinfo(host_dtype(op.output.dtype))
    above, below = (math.floor(min(max(each, info.min), info.max)) for each in (bound, -math.floor(min(bound, 2**32))))
    bias = constant(round(op.fields["Bias"]) % 2**32, x.unsigned.dtype).retyped(x.dtype)
    return where(x < below, x + bias, where(x > above, x - bias, 0))
