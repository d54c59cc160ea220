"""Element-wise functions that look at a float's sign, bits or NaN."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pydxml.compute._layout import integer
from pydxml.compute._operands import FLOAT32, FLOATS, NUMBERS, SIGNED, Operand, common_type, operand
from pydxml.compute._trace import Value, retyped
from pydxml.compute.rules import _limits, _unary
from pydxml.compute.rules._arithmetic import add, divide, multiply, subtract
from pydxml.compute.rules._bits import bitwise_and, bitwise_or
from pydxml.compute.rules._broadcasting import constant, unsigned
from pydxml.compute.rules._casting import converted, floating
from pydxml.compute.rules._comparison import (
    equal,
    greater_equal,
    isinf,
    isnan,
    less,
    logical_not,
    logical_or,
    ranked,
    where,
)
from pydxml.raw import ArgumentError
from pydxml.runtime import DType, bits, host_dtype

Rule = TypeVar("Rule", bound=Callable[..., Value])

_HALF_OVERFLOW = 65520
_LARGEST_DIVISOR = 2.0**126


def through_float32(rule: Rule) -> Rule:
    """The rule gets its operands in float32, and its result takes the type that NumPy's sin would give them."""

    @functools.wraps(rule)
    def widened(*operands: Any) -> Value:
        tensors = floating(**dict(zip(inspect.signature(rule).parameters, operands, strict=True)))
        return rounded_to(rule(*(converted(each, FLOAT32) for each in tensors)), tensors[0].dtype)

    return cast(Rule, widened)


def rounded_to(x: Value, dtype: DType) -> Value:
    """From float32. What is too large for float16 becomes infinite, also on a device whose CAST stops at 65504."""
    if dtype == x.dtype:
        return x
    return converted(where(greater_equal(_unary.abs(x), _HALF_OVERFLOW), multiply(x, math.inf), x), dtype)


def divisible(size: Operand, *operands: Operand) -> list[Value]:
    """The float32 operands, quartered where `size` is too large to divide by. A GPU takes its reciprocal to be 0."""
    scale = where(greater_equal(size, _LARGEST_DIVISOR), constant(0.25, FLOAT32), 1)
    return [multiply(each, scale) for each in operands]


def keeping_nans(result: Value, *operands: Operand) -> Value:
    """The result, with NaN wherever an operand is."""
    if result.dtype not in FLOATS:
        return result
    return where(functools.reduce(logical_or, map(isnan, operands)), math.nan, result)


def rank(x: Value) -> Value:
    """Integers that are ordered as NumPy sorts x: both zeros are equal, and NaN is the greatest."""
    if host_dtype(x.dtype).kind != "f":
        return x
    ordered, is_number = ranked(x)
    return where(is_number, ordered, 2 * _sign_bit(x) - 1)


def signbit(x: Operand, /) -> Value:
    """Whether the sign bit is set, as it is in -0.0."""
    x = operand(x, "x", NUMBERS)
    return greater_equal(unsigned(x), _sign_bit(x)) if x.dtype in FLOATS + SIGNED else less(x, 0)


def copysign(x1: Operand, x2: Operand, /) -> Value:
    """The size of x1 with the sign of x2."""
    x1, x2 = floating(x1=x1, x2=x2)
    top = _sign_bit(x1)
    return retyped(bitwise_or(bitwise_and(unsigned(x1), top - 1), bitwise_and(unsigned(x2), top)), x1.dtype)


def nextafter(x1: Operand, x2: Operand, /) -> Value:
    """The float that follows x1 on the way to x2."""
    x1, x2 = floating(x1=x1, x2=x2)
    word, start, goal = unsigned(x1), rank(x1), rank(x2)
    inward = equal(less(start, goal), signbit(x1))
    stepped = retyped(where(inward, subtract(word, 1), add(word, 1)), x1.dtype)
    least = copysign(retyped(constant(1, word.dtype), x1.dtype), x2)
    return keeping_nans(where(equal(start, goal), x2, where(equal(start, _sign_bit(x1)), least, stepped)), x1, x2)


def isfinite(x: Operand, /) -> Value:
    """Whether x is neither infinite nor NaN."""
    return logical_not(logical_or(isnan(x), isinf(x)))


def sign(x: Operand, /) -> Value:
    """-1, 0 or 1, as x is negative, zero or positive. NaN stays."""
    return keeping_nans(_unary.sign(x), x)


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
    wide, scale = converted(x, FLOAT32), 10.0 ** abs(decimals)
    there, back = (multiply, divide) if decimals > 0 else (divide, multiply)
    scaled = there(wide, scale)
    return rounded_to(where(isinf(scaled), wide, back(_unary.round(scaled), scale)), x.dtype)


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Value:
    """x limited to the range from min to max. None is no limit, and a NaN in any of the three gives NaN."""
    limits = {name: each for name, each in {"min": min, "max": max}.items() if each is not None}
    if host_dtype(common_type(x=x, **limits)[0]).kind != "f":
        return _limits.clip(x, min, max)
    x = x if min is None else _limits.maximum(x, min)
    return operand(x, "x") if max is None else _limits.minimum(x, max)


def _sign_bit(x: Value) -> int:
    return 1 << (bits(x.dtype) - 1)
