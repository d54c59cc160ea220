"""The elementary functions over their whole range.

Direct3D bounds only the absolute error of a logarithm near 1 and of the circular functions, and those only for small
angles. The others cancel near 0, or overflow early. So all are made of series, exp, sqrt and log away from 1.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

from pydxml.compute.ir._emitting import (
    FLOAT32,
    INT32,
    UINT32,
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
from pydxml.compute.ir._trace import Value
from pydxml.compute.rewrite._words import high_product

LN2 = math.log(2)
LARGEST_DIVISOR = 2.0**126
_SMALLEST_NORMAL = 2.0**-126
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EA  # 2**224 / (2 pi)
_NEAR = 8192  # up to here, the count of quarter turns times 11 bits of pi is exact
# A fit of log(erfc(x) / t) + x**2 in t = 1 / (1 + x / 2), to within 1e-6.
_ERFC = -1.2652645, 0.99439852, 0.42764908, -0.18465831, 0.71682574, -1.5639401, 1.2657298, -0.44489056, 0.054149262


def exp(x: Value) -> Value:
    return apply("EXP", x)


def sqrt(x: Value) -> Value:
    return apply("SQRT", x)


def floor(x: Value) -> Value:
    return apply("FLOOR", x)


def rint(x: Value) -> Value:
    return apply("ROUND", x, RoundingMode="halves_to_nearest_even")


def signbit(x: Value) -> Value:
    return x.unsigned >= sign_bit(x)


def copysign(size: Value, sign: Value) -> Value:
    return (size.unsigned & sign_bit(size) - 1 | sign.unsigned & sign_bit(size)).retyped(size.dtype)


def maximum(a: Value, b: Value) -> Value:
    return where(isnan(a) | (a > b), a, b)


def minimum(a: Value, b: Value) -> Value:
    return where(isnan(a) | (a < b), a, b)


def quotient(a: Value, b: Value) -> Value:
    """A GPU may multiply by the reciprocal, which it takes to be 0 for the largest divisors."""
    scale = where(abs(b) >= LARGEST_DIVISOR, constant(0.25, FLOAT32), 1)
    return a * scale / (b * scale)


@in_float32
def log(x: Value) -> Value:
    return where(abs(x - 1) < 0.25, _log_near_one(x - 1), apply("LOG", x, bare=True))


@in_float32
def log1p(x: Value) -> Value:
    return where(abs(x) < 0.25, _log_near_one(x), apply("LOG", x + 1, bare=True))


@in_float32
def expm1(x: Value) -> Value:
    return where(abs(x) < 0.35, x * _polynomial(x, [1 / math.factorial(n) for n in range(1, 8)]), exp(x) - 1)


@in_float32
def sin(x: Value) -> Value:
    return _sine(*_quarter_turns(x))


@in_float32
def cos(x: Value) -> Value:
    quarters, angle = _quarter_turns(x)
    return _sine(quarters + 1, angle)


@in_float32
def tan(x: Value) -> Value:
    quarters, angle = _quarter_turns(x)
    return _sine(quarters, angle) / _sine(quarters + 1, angle)


@in_float32
def atan2(y: Value, x: Value) -> Value:
    is_steep = abs(y) > abs(x)
    short, long = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    slope = where(isinf(short), 1, where(long < _SMALLEST_NORMAL, 0, quotient(short, long)))
    is_past_an_eighth = slope > math.tan(math.pi / 8)
    slope = where(is_past_an_eighth, (slope - 1) / (slope + 1), slope)
    angle = _odd(slope, [(-1) ** n / (2 * n + 1) for n in range(7)])
    angle = where(is_past_an_eighth, angle + math.pi / 4, angle)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return where(isnan(y) | isnan(x), math.nan, copysign(where(signbit(x), math.pi - angle, angle), y))


@in_float32
def atan(x: Value) -> Value:
    return atan2(x, constant(1, FLOAT32))


@in_float32
def asin(x: Value) -> Value:
    return atan2(x, sqrt((1 - x) * (1 + x)))


@in_float32
def acos(x: Value) -> Value:
    return atan2(sqrt((1 - x) * (1 + x)), x)


@in_float32
def sinh(x: Value) -> Value:
    half = _half_of_exp(x)
    return where(abs(x) < 0.5, _odd(x, (1, 1 / 6, 1 / 120, 1 / 5040)), copysign(half - 0.25 / half, x))


@in_float32
def cosh(x: Value) -> Value:
    half = _half_of_exp(x)
    return half + 0.25 / half


@in_float32
def tanh(x: Value) -> Value:
    series = _odd(x, (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835))
    return where(abs(x) < 0.25, series, copysign(1 - 2 / (exp(abs(x) * 2) + 1), x))


@in_float32
def asinh(x: Value) -> Value:
    size = abs(x)
    return copysign(_unless_large(size, log1p(size + size * size / (1 + sqrt(size * size + 1)))), x)


@in_float32
def acosh(x: Value) -> Value:
    return where(x < 1, math.nan, _unless_large(x, log1p(x - 1 + sqrt((x - 1) * (x + 1)))))


@in_float32
def atanh(x: Value) -> Value:
    return where(abs(x) > 1, math.nan, copysign(log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x))


@in_float32
def erf(x: Value) -> Value:
    terms = [(-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(6)]
    return where(abs(x) < 0.5, _odd(x, terms), copysign(1 - erfc(abs(x)), x))


def erfc(size: Value) -> Value:
    """1 - erf(size), with all its digits also where that is tiny."""
    t = 1 / (size * 0.5 + 1)
    return t * exp(_polynomial(t, _ERFC) - size * size)


@in_float32
def power(a: Value, b: Value) -> Value:
    size, is_whole = abs(a), floor(b) == b
    limit = where((size > 1) == (b > 0), constant(math.inf, FLOAT32), 0)
    inside = where(abs(size - 1) < 0.25, exp(b * _log_near_one(size - 1)), apply("POW", size, b, bare=True))
    result = where(size == 1, 1, where((size < _SMALLEST_NORMAL) | isinf(size) | isinf(b), limit, inside))
    result = where(is_whole & (floor(b * 0.5) * 2 != b) & signbit(a), -result, result)
    is_nan = isnan(a) | isnan(b) | (a < 0) & ~isinf(a) & ~is_whole
    return where((a == 1) | (b == 0), 1, where(is_nan, math.nan, result))


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    highest = x * coefficients[-1] + coefficients[-2]
    return functools.reduce(lambda total, each: total * x + each, coefficients[-3::-1], highest)


def _odd(x: Value, coefficients: Sequence[float]) -> Value:
    """With the coefficients of x, x**3, x**5 and so on."""
    return x * _polynomial(x * x, coefficients)


def _log_near_one(excess: Value) -> Value:
    return _odd(excess / (excess + 2), (2, 2 / 3, 2 / 5, 2 / 7))


def _half_of_exp(x: Value) -> Value:
    """exp(|x|) / 2, which is finite for as long as it can be."""
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root


def _unless_large(x: Value, result: Value) -> Value:
    """Far from zero the inverses of sinh and cosh round to log(2 x), where x * x may overflow."""
    return where(x > 4096, apply("LOG", x, bare=True) + LN2, result)


def _sine(quarters: Value, angle: Value) -> Value:
    sine = _odd(angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(5)])
    cosine = _polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n) for n in range(5)])
    return (where(quarters & 1 == 1, cosine, sine).unsigned ^ quarters >> 1 << 31).retyped(FLOAT32)


def _quarter_turns(x: Value) -> tuple[Value, Value]:
    """How many lie nearest to x, of which only the two low bits count; and the angle that is left."""
    size = abs(x)
    count, angle, quarter = rint(size * (2 / math.pi)), size, Fraction(2**222, _TURNS_PER_RADIAN)
    for places in (10, 21, 32, 64):  # each part is taken off without rounding
        piece = Fraction(round(quarter * 2**places), 2**places)
        angle, quarter = angle - count * float(piece), quarter - piece
    far = where(size < _NEAR, 0, formula(_far_quarter_turns, size, dtype=UINT32))
    quarters = where(size < _NEAR, cast(count, UINT32), far)
    angle = where(size < _NEAR, angle, (far & 0xFFFFFFFC).retyped(FLOAT32))
    return where(signbit(x), -quarters, quarters), where(signbit(x), -angle, angle)


def _far_quarter_turns(size: Value) -> Value:
    """The bits of the angle, with the count in the lowest two.

    A float is its 24 digits times a power of two. Of the turns in that power, only the fraction matters.
    """
    digits, skipped = size.unsigned & 2**23 - 1 | 2**23, (size.unsigned >> 23) - (150 - 32)
    words = [constant(_TURNS_PER_RADIAN >> 32 * (7 - at) & 2**32 - 1, UINT32) for at in range(8)]
    window = words[:4]
    for at in range(1, 5):
        window = [where(skipped >> 5 == at, new, old) for new, old in zip(words[at:], window, strict=False)]
    shift = skipped & 31
    first, second, third = (window[at] << shift | window[at + 1] >> 1 >> 31 - shift for at in range(3))
    low = digits * second  # signed, so that no digits cancel just below a quarter turn
    turns = digits * first + high_product(digits, second) + (low >> 31)
    quarters = turns + 2**29 >> 30
    rest = cast(low.retyped(INT32), FLOAT32) + cast(digits, FLOAT32) * cast(third, FLOAT32) * 2.0**-32
    angle = (cast((turns - (quarters << 30)).retyped(INT32), FLOAT32) + rest * 2.0**-32) * (math.tau / 2**32)
    return where(size < math.inf, angle, math.nan).unsigned & 0xFFFFFFFC | quarters
