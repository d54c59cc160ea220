"""The element-wise functions of NumPy and the array API standard for which DirectML has no operator."""

from __future__ import annotations

import math

import numpy as np

from pydxml.compute.ir._emitting import (
    BOOL,
    FLOAT32,
    INT32,
    apply,
    cast,
    constant,
    formula,
    in_float32,
    isinf,
    isnan,
    sign_bit,
    where,
)
from pydxml.compute.ir._layout import integer
from pydxml.compute.ir._operands import FLOATS, NUMBERS, Operand, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite import _elementary as formulas
from pydxml.compute.rewrite._ordering import rank
from pydxml.compute.rules import _unary
from pydxml.compute.rules._arithmetic import multiply
from pydxml.compute.rules._broadcasting import binary_formula
from pydxml.compute.rules._casting import floating
from pydxml.compute.rules._indexing import gathered
from pydxml.raw import ArgumentError


def square(x: Operand, /) -> Value:
    """x * x."""
    return multiply(x, x)


def expm1(x: Operand, /) -> Value:
    """exp(x) - 1, without losing digits near 0."""
    return formula(formulas.expm1, *floating(x=x))


def log1p(x: Operand, /) -> Value:
    """log(1 + x), without losing digits near 0."""
    return formula(formulas.log1p, *floating(x=x))


def log2(x: Operand, /) -> Value:
    """The logarithm to base 2, which is exact for powers of 2."""
    return _logarithm(floating(x=x)[0], 2)


def log10(x: Operand, /) -> Value:
    """The logarithm to base 10, which is exact for powers of 10."""
    return _logarithm(floating(x=x)[0], 10)


def logaddexp(x1: Operand, x2: Operand, /) -> Value:
    """log(exp(x1) + exp(x2)), without overflow."""
    return binary_formula(_logaddexp, *floating(x1=x1, x2=x2))


def hypot(x1: Operand, x2: Operand, /) -> Value:
    """sqrt(x1**2 + x2**2), without overflow."""
    return binary_formula(_hypot, *floating(x1=x1, x2=x2))


def copysign(x1: Operand, x2: Operand, /) -> Value:
    """The size of x1 with the sign of x2."""
    return binary_formula(formulas.copysign, *floating(x1=x1, x2=x2))


def nextafter(x1: Operand, x2: Operand, /) -> Value:
    """The float that follows x1 on the way to x2."""
    return binary_formula(_nextafter, *floating(x1=x1, x2=x2))


def signbit(x: Operand, /) -> Value:
    """Whether the sign bit is set, as it is in -0.0."""
    x = operand(x, "x", NUMBERS)
    return formulas.signbit(x) if x.dtype in FLOATS else x < 0


def isfinite(x: Operand, /) -> Value:
    """Whether x is neither infinite nor NaN."""
    x = operand(x, "x", (*NUMBERS, BOOL), exact=True)
    return abs(x) < math.inf if x.dtype in FLOATS else constant(True, BOOL).broadcast_to(x.shape)


def trunc(x: Operand, /) -> Value:
    """x without its fraction."""
    return _unary.round(x, rounding_mode="toward_zero")


def round(x: Operand, /, decimals: int = 0) -> Value:
    """The nearest number with that many decimals. Halves go to the even one."""
    x, decimals = operand(x, "x", NUMBERS), integer(decimals, "decimals")
    if not decimals or (x.dtype not in FLOATS and decimals > 0):
        return _unary.round(x)
    if x.dtype not in FLOATS or abs(decimals) > 38:
        raise ArgumentError(
            f"decimals is {decimals}, but it must be from -38 to 38 for floats, and 0 or more otherwise"
        )
    wide, scale = cast(x, FLOAT32), constant(10.0 ** abs(decimals), FLOAT32)
    there, back = (Value.__mul__, formulas.quotient)[:: 1 if decimals > 0 else -1]
    scaled = there(wide, scale)
    return cast(where(isinf(scaled), wide, back(formulas.rint(scaled), scale)), x.dtype)


def _logarithm(x: Value, base: int) -> Value:
    wide, most = cast(x, FLOAT32), int(126 / math.log2(base))
    result = apply("LOG", wide) * (1 / math.log(base))
    whole = apply("MIN", apply("MAX", formulas.rint(result), -most), most)
    powers = constant(float(base) ** np.arange(-most, most + 1), FLOAT32)
    return cast(where(wide == gathered(powers, cast(whole + most, INT32)), whole, result), x.dtype)


@in_float32
def _logaddexp(a: Value, b: Value) -> Value:
    return apply("MAX", a, b) + where(a == b, formulas.LN2, formulas.log1p(formulas.exp(-abs(a - b))))


@in_float32
def _hypot(a: Value, b: Value) -> Value:
    long, short = formulas.maximum(abs(a), abs(b)), formulas.minimum(abs(a), abs(b))
    ratio = where(short == 0, 0, formulas.quotient(short, long))
    return where(isinf(a) | isinf(b), math.inf, long * formulas.sqrt(ratio * ratio + 1))


def _nextafter(a: Value, b: Value) -> Value:
    word, start, goal = a.unsigned, rank(a), rank(b)
    stepped = where((start < goal) == formulas.signbit(a), word - 1, word + 1).retyped(a.dtype)
    least = formulas.copysign(constant(1, word.dtype).retyped(a.dtype), b)
    return where(isnan(a) | isnan(b), math.nan, where(start == goal, b, where(start == sign_bit(a), least, stepped)))
