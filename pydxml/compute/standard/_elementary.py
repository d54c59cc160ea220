"""The elementary functions over their whole range.

DirectML's own cancel near 0, overflow early, and mistake NaN and -0.0. Near 0, the first terms of a series serve.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from pydxml.compute._operands import FLOAT32, Operand, operand, types
from pydxml.compute._trace import Value, current, retyped
from pydxml.compute.rules import _arithmetic, _unary
from pydxml.compute.rules._arithmetic import add, divide, multiply, subtract
from pydxml.compute.rules._bits import bitwise_and, bitwise_or, right_shift
from pydxml.compute.rules._broadcasting import unsigned
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._comparison import equal, greater, greater_equal, isinf, less, logical_or, where
from pydxml.compute.rules._indexing import gather
from pydxml.compute.rules._limits import fmax, fmin
from pydxml.compute.rules._unary import abs, exp, log, negative, sqrt
from pydxml.compute.standard._floats import copysign, divisible, keeping_nans, through_float32

(_INT32,) = types("int32")
_LN2 = math.log(2)
_TINY = 2.0**-12  # below this, sin and tan round to their argument
_ATAN = 1, -1 / 3, 1 / 5, -1 / 7, 1 / 9
_ATANH = 1, 1 / 3, 1 / 5, 1 / 7, 1 / 9
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410  # 2**192 / (2 pi)


@through_float32
def sin(x: Operand, /) -> Value:
    """The sine of an angle in radians."""
    return _unless_small(x, _TINY, x, _unary.sin(_within_a_turn(x)))


@through_float32
def cos(x: Operand, /) -> Value:
    """The cosine of an angle in radians."""
    return _unary.cos(_within_a_turn(x))


@through_float32
def tan(x: Operand, /) -> Value:
    """The tangent of an angle in radians."""
    return _unless_small(x, _TINY, x, _unary.tan(_within_a_turn(x)))


@through_float32
def asin(x: Operand, /) -> Value:
    """The inverse sine."""
    return atan2(x, sqrt(multiply(subtract(1, x), add(1, x))))


@through_float32
def atan(x: Operand, /) -> Value:
    """The inverse tangent."""
    return _unless_small(x, 0.25, _odd(x, _ATAN), _unary.atan(x))


@through_float32
def atan2(x1: Operand, x2: Operand, /) -> Value:
    """The angle of the point with y = x1 and x = x2, from -pi to pi."""
    x1, x2 = divisible(fmax(abs(x1), abs(x2)), x1, x2)
    is_flat = less(abs(x1), multiply(x2, 0.25))
    return keeping_nans(where(is_flat, _odd(divide(x1, x2), _ATAN), _arithmetic.atan2(x1, x2)), x1, x2)


@through_float32
def sinh(x: Operand, /) -> Value:
    """The hyperbolic sine."""
    series = _odd(x, (1, 1 / 6, 1 / 120, 1 / 5040))
    return _unless_small(x, 0.5, series, copysign(subtract(*_halves_of_exp(x)), x))


@through_float32
def cosh(x: Operand, /) -> Value:
    """The hyperbolic cosine."""
    return add(*_halves_of_exp(x))


@through_float32
def tanh(x: Operand, /) -> Value:
    """The hyperbolic tangent."""
    return _unless_small(x, 0.25, _odd(x, (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835)), _unary.tanh(x))


@through_float32
def asinh(x: Operand, /) -> Value:
    """The inverse hyperbolic sine."""
    return _unless_small(x, 0.25, _odd(x, (1, -1 / 6, 3 / 40, -5 / 112, 35 / 1152)), _unary.asinh(x))


@through_float32
def acosh(x: Operand, /) -> Value:
    """The inverse hyperbolic cosine."""
    return multiply(asinh(sqrt(multiply(subtract(x, 1), 0.5))), 2)


@through_float32
def atanh(x: Operand, /) -> Value:
    """The inverse hyperbolic tangent."""
    return where(greater(abs(x), 1), math.nan, _unless_small(x, 0.25, _odd(x, _ATANH), _unary.atanh(x)))


@through_float32
def expm1(x: Operand, /) -> Value:
    """exp(x) - 1, without losing digits near 0."""
    series = multiply(x, _polynomial(x, [1 / math.factorial(power) for power in range(1, 8)]))
    return _unless_small(x, 0.35, series, subtract(exp(x), 1))


@through_float32
def log1p(x: Operand, /) -> Value:
    """log(1 + x), without losing digits near 0."""
    return _unless_small(x, 0.4, multiply(_odd(divide(x, add(x, 2)), _ATANH), 2), log(add(x, 1)))


@through_float32
def log2(x: Operand, /) -> Value:
    """The logarithm to base 2, which is exact for powers of 2."""
    return _logarithm(x, 2)


@through_float32
def log10(x: Operand, /) -> Value:
    """The logarithm to base 10, which is exact for powers of 10."""
    return _logarithm(x, 10)


@through_float32
def logaddexp(x1: Operand, x2: Operand, /) -> Value:
    """log(exp(x1) + exp(x2)), without overflow."""
    return add(fmax(x1, x2), where(equal(x1, x2), _LN2, log1p(exp(negative(abs(subtract(x1, x2)))))))


@through_float32
def hypot(x1: Operand, x2: Operand, /) -> Value:
    """sqrt(x1**2 + x2**2), without overflow."""
    sizes = abs(x1), abs(x2)
    longer = fmax(*sizes)
    ratio = where(equal(longer, 0), 0, divide(*divisible(longer, fmin(*sizes), longer)))
    length = keeping_nans(multiply(longer, sqrt(add(multiply(ratio, ratio), 1))), x1, x2)
    return where(logical_or(isinf(x1), isinf(x2)), math.inf, length)


def _unless_small(x: Operand, limit: float, small: Operand, other: Value) -> Value:
    """NaN counts as small."""
    return where(greater_equal(abs(x), limit), other, small)


def _polynomial(x: Operand, coefficients: Sequence[float]) -> Value:
    result = add(multiply(x, coefficients[-1]), coefficients[-2])
    return functools.reduce(lambda total, each: add(multiply(total, x), each), coefficients[-3::-1], result)


def _odd(x: Operand, coefficients: Sequence[float]) -> Value:
    """With the coefficients of x, x**3, x**5 and so on."""
    return multiply(x, _polynomial(multiply(x, x), coefficients))


def _halves_of_exp(x: Operand) -> tuple[Value, Value]:
    """exp(|x|) / 2 and exp(-|x|) / 2, where the first is finite for as long as it can be."""
    root = exp(multiply(abs(x), 0.5))
    rising = multiply(multiply(root, 0.5), root)
    return rising, divide(0.25, rising)


def _logarithm(x: Operand, base: int) -> Value:
    result, most = multiply(log(x), 1 / math.log(base)), int(126 / math.log2(base))
    whole = fmin(fmax(_unary.round(result), -most), most)
    powers = current().constant(float(base) ** np.arange(-most, most + 1), FLOAT32)
    return where(equal(x, gather(powers, converted(add(whole, most), _INT32))), whole, result)


def _within_a_turn(x: Operand) -> Value:
    """Direct3D promises a sine only up to 100 pi, so whole turns are taken from larger angles, in integers.

    An angle is its 24 digits times a power of two. Of the turns in that power, only the fraction matters.
    """
    word = unsigned(operand(x, "x"))
    exponent, digits = bitwise_and(right_shift(word, 23), 255), bitwise_or(bitwise_and(word, 2**23 - 1), 2**23)
    fractions = [(_TURNS_PER_RADIAN << each >> (192 + 150 - 64)) % 2**64 for each in range(255)]
    first = current().constant([each >> 32 for each in fractions] + [0], word.dtype)
    rest = current().constant([each % 2**32 / 2**32 for each in fractions] + [math.nan], FLOAT32)
    coarse = converted(retyped(multiply(digits, gather(first, exponent)), _INT32), FLOAT32)
    angle = multiply(add(coarse, multiply(converted(digits, FLOAT32), gather(rest, exponent))), math.tau / 2**32)
    return _unless_small(x, 64, x, where(less(x, 0), negative(angle), angle))
