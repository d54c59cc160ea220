"""`%`, `//`, `**` and `@` for every type and value, where one DirectML operator gives only some."""

from __future__ import annotations

import functools
import math

import numpy as np

from pydxml.compute._operands import BOOL, FLOAT32, FLOATS, NUMBERS, SIGNED, Number, Operand, element, operand, types
from pydxml.compute._trace import Value, current, retyped
from pydxml.compute.rules import _arithmetic, _matrix, _power, _unary
from pydxml.compute.rules._arithmetic import add, divide, multiply, subtract
from pydxml.compute.rules._bits import bitwise_and, bitwise_or, left_shift, right_shift
from pydxml.compute.rules._broadcasting import binary, constant, unsigned
from pydxml.compute.rules._casting import converted, promoted
from pydxml.compute.rules._comparison import (
    equal,
    greater,
    isinf,
    less,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    where,
)
from pydxml.compute.rules._limits import fmax, fmin
from pydxml.compute.rules._reduction import reduce
from pydxml.compute.standard._floats import (
    copysign,
    divisible,
    isfinite,
    keeping_nans,
    rounded_to,
    signbit,
    through_float32,
)
from pydxml.raw import ArgumentTypeError
from pydxml.runtime import bits

_UINT32, _UINT64 = types("uint32 uint64")
_SHIFT = 40  # by which 24 digits can move within 64 bits
_MOST_MULTIPLIED = 16  # the largest exponent that is worked out by multiplying
_MOST_PRODUCTS = 2**24  # that a product of integer matrices holds at once


def square(x: Operand, /) -> Value:
    """x * x."""
    return multiply(x, x)


def fmod(x1: Operand, x2: Operand, /) -> Value:
    """The exact remainder of x1 / x2, with the sign of x1."""
    a, b = promoted(NUMBERS, a=x1, b=x2)
    return _fmod(a, b) if _needs_long_division(a) else _arithmetic.fmod(a, x2)


def remainder(x1: Operand, x2: Operand, /) -> Value:
    """x1 % x2, exactly, with the sign of x2. For integers it is 0 where x2 is."""
    a, b = promoted(NUMBERS, a=x1, b=x2)
    if not _needs_long_division(a):
        return _arithmetic.remainder(a, x2)
    rest = _fmod(a, b)
    return copysign(where(_is_opposed(rest, b), add(rest, b), rest), b)


def floor_divide(x1: Operand, x2: Operand, /) -> Value:
    """x1 // x2, which goes with `remainder`. For integers it is 0 where x2 is."""
    a, b = promoted(NUMBERS, a=x1, b=x2)
    return _floor_divide(a, b) if _needs_long_division(a) else _arithmetic.floor_divide(a, x2)


def pow(x1: Operand, x2: Operand, /) -> Value:
    """x1 ** x2. Integers wrap around; a negative integer in a tensor x2 gives the power cut toward zero."""
    if isinstance(x2, Number) and not isinstance(x2.zero, float | np.floating):
        raise ArgumentTypeError("the kernels depend on an integer exponent")
    base, exponent = promoted(NUMBERS, a=x1, b=x2)
    if base.dtype not in FLOATS:
        return _power.power(base, x2) if isinstance(x2, int) else _integer_pow(base, exponent)
    if isinstance(x2, int) and 0 < abs(x2) <= _MOST_MULTIPLIED:
        result = _power.by_squaring(base if x2 == 2 else converted(base, FLOAT32), abs(x2))
        return rounded_to(result if x2 > 0 else _unary.reciprocal(result), base.dtype)
    is_finite_number = isinstance(x2, Number) or (isinstance(x2, int | float | np.number) and math.isfinite(x2))
    return _pow_of_a_number(base, x2) if is_finite_number else _float_pow(base, exponent)


def matmul(x1: Operand, x2: Operand, /) -> Value:
    """The matrix product: batches broadcast, and a 1-D operand is a vector. Integers wrap around."""
    a, b = promoted((*NUMBERS, BOOL), a=x1, b=x2)
    return _matrix.with_vectors(_matrix.gemm if a.dtype in FLOATS else _integer_product, a, b)


def _needs_long_division(a: Value) -> bool:
    """Floats do. A device without 64-bit integers is left with DirectML's own answer."""
    return a.dtype in FLOATS and _UINT64 in current().stream.dtypes


def _is_opposed(rest: Value, b: Operand) -> Value:
    return logical_and(greater(_unary.abs(rest), 0), not_equal(signbit(rest), signbit(b)))


@through_float32
def _fmod(a: Operand, b: Operand) -> Value:
    """Long division of the digits. DirectML's modulus loses as many digits as the quotient has."""
    (rest, exponent), (divisor, unit) = _digits(a), _digits(b)
    left, divisor = subtract(fmax(exponent, unit), unit), fmax(divisor, 1)
    for _ in range(math.ceil(254 / _SHIFT)):
        shift = fmin(left, _SHIFT)
        rest = binary("ELEMENT_WISE_MODULUS_TRUNCATE", binary("ELEMENT_WISE_BIT_SHIFT_LEFT", rest, shift), divisor)
        left = subtract(left, shift)
    scale = retyped(left_shift(converted(unit, _UINT32), 23), FLOAT32)
    size = multiply(multiply(converted(converted(rest, _UINT32), FLOAT32), 2.0**-23), scale)
    result = where(less(_unary.abs(a), _unary.abs(b)), a, copysign(size, a))
    return where(logical_and(isfinite(a), greater(_unary.abs(b), 0)), result, math.nan)


def _digits(x: Operand) -> tuple[Value, Value]:
    """Of a float32, whose size is digits * 2 ** (exponent - 150)."""
    word = unsigned(operand(x, "x"))
    exponent, fraction = bitwise_and(right_shift(word, 23), 255), bitwise_and(word, 2**23 - 1)
    digits = where(equal(exponent, 0), fraction, bitwise_or(fraction, 2**23))
    return converted(digits, _UINT64), converted(fmax(exponent, 1), _UINT64)


@through_float32
def _floor_divide(a: Operand, b: Operand) -> Value:
    rest = _fmod(a, b)
    top, whole, bottom = divisible(_unary.abs(b), a, subtract(a, rest), b)
    quotient, exact = divide(top, bottom), subtract(_unary.round(divide(whole, bottom)), _is_opposed(rest, b))
    return where(logical_and(isfinite(quotient), isfinite(b)), copysign(exact, quotient), quotient)


def _parity(exponent: Operand) -> tuple[Value, Value]:
    """Whether it is whole, and whether it is odd."""
    whole = equal(_unary.floor(exponent), exponent)
    return whole, logical_and(whole, not_equal(multiply(_unary.floor(multiply(exponent, 0.5)), 2), exponent))


def _pow_of_a_number(base: Value, exponent: Operand) -> Value:
    """With a finite exponent, the operator mistakes only -0.0 and -inf."""
    whole, odd = _parity(element(exponent, FLOAT32, "b"))
    made_positive = where(whole, math.inf, constant(-math.inf, FLOAT32))
    result = _power.power(where(equal(base, made_positive), math.inf, base), exponent)
    return where(odd, copysign(result, base), result)


@through_float32
def _float_pow(a: Operand, b: Operand) -> Value:
    size, (whole, odd) = _unary.abs(a), _parity(b)
    at_an_end = logical_or(logical_or(equal(size, 0), isinf(size)), isinf(b))
    limit = where(equal(greater(size, 1), greater(b, 0)), math.inf, constant(0, FLOAT32))
    result = where(equal(size, 1), 1, where(at_an_end, limit, _power.bare_power(size, operand(b, "b"))))
    result = where(logical_and(odd, signbit(a)), _unary.negative(result), result)
    no_root = logical_and(logical_and(less(a, 0), isfinite(a)), logical_not(whole))
    return where(logical_or(equal(a, 1), equal(b, 0)), 1, keeping_nans(where(no_root, math.nan, result), a, b))


def _integer_pow(base: Value, exponent: Value) -> Value:
    width, signed = bits(base.dtype), base.dtype in SIGNED
    if width < 64:
        result = _power.power(base, bitwise_and(exponent, 2 ** (width - 1) - 1) if signed else exponent)
    else:  # POW has no such types
        result, factor = constant(1, base.dtype), base
        for place in range(width - signed):
            result = where(bitwise_and(exponent, 1 << place), multiply(result, factor), result)
            factor = multiply(factor, factor)
    return where(logical_and(less(exponent, 0), not_equal(_unary.abs(base), 1)), 0, result) if signed else result


def _integer_product(a: Value, b: Value) -> Value:
    step = max(1, _MOST_PRODUCTS // max(1, math.prod(_matrix.product_shape(a, b))))
    sums = (
        reduce(multiply(a[..., at : at + step, None], b[..., None, at : at + step, :]), "sum", -2)
        for at in range(0, max(1, a.shape[-1]), step)
    )
    return converted(functools.reduce(add, sums), a.dtype)
