"""Quotients and remainders."""

from __future__ import annotations

import math

from pydxml.compute.ir._emitting import FLOAT32, UINT32, UINT64, apply, cast, formula, in_float32, where
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.rewrite._elementary import copysign, floor, signbit
from pydxml.compute.rewrite._operation import Operation
from pydxml.compute.rewrite._words import whole

# Each round of a division finds 18 or more bits of the quotient. The margin is far more than float32's errors.
_ROUNDS, _MARGIN = 4, 1 + 2**-19


def signed_quotient(a: Value, b: Value) -> Value:
    size = (abs(a).unsigned // abs(b).unsigned).retyped(a.dtype)
    return where((a < 0) ^ (b < 0), -size, size)


def signed_fmod(a: Value, b: Value) -> Value:
    size = (abs(a).unsigned % abs(b).unsigned).retyped(a.dtype)
    return where(a < 0, -size, size)


def signed_remainder(a: Value, b: Value) -> Value:
    rest = signed_fmod(a, b)
    return where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


@in_float32
def remainder(a: Value, b: Value) -> Value:
    rest = a % b
    return copysign(where(is_opposed(rest, b), rest + b, rest), b)


def is_opposed(rest: Value, b: Value) -> Value:
    """Whether the quotient was cut upward."""
    return (abs(rest) > 0) & (signbit(rest) ^ signbit(b))


@in_float32
def fmod(a: Value, b: Value) -> Value:
    """Long division of the digits. DirectML's modulus loses as many digits as the quotient has."""
    dtype, step = (UINT64, 40) if current().stream.has_wide_integers else (UINT32, 8)  # room above 24 digits
    (rest, exponent), (divisor, unit) = _digits(a), _digits(b)
    left, divisor, rest = cast(apply("MAX", exponent, unit) - unit, dtype), cast(divisor, dtype), cast(rest, dtype)
    for _ in range(math.ceil(254 / step)):
        shift = apply("MIN", left, step)
        rest, left = (rest << shift) % divisor, left - shift
    size = cast(cast(rest, UINT32), FLOAT32) * 2.0**-23 * (unit << 23).retyped(FLOAT32)
    return where((abs(a) < math.inf) & (abs(b) >= 2.0**-126), where(abs(a) < abs(b), a, copysign(size, a)), math.nan)


def wide(op: Operation) -> Value:
    """Of 64-bit integers. Each round takes off a multiple of b that floats estimate, and never too large a one."""
    a, b = op.inputs
    if a.dtype != UINT64:
        signed = {"DIVIDE": signed_quotient, "MODULUS_TRUNCATE": signed_fmod, "MODULUS_FLOOR": signed_remainder}
        return formula(signed[op.short], a, b)
    divisor, rest, quotient = cast(b, FLOAT32) * _MARGIN, a, None
    for _ in range(_ROUNDS):
        estimate = cast(rest, FLOAT32) / divisor
        high = floor(estimate * 2.0**-32)
        piece = whole(cast(estimate - high * 2.0**32, UINT32), cast(high, UINT32), UINT64)
        rest, quotient = rest - piece * b, piece if quotient is None else quotient + piece
    assert quotient is not None
    return where(rest < b, quotient, quotient + 1) if op.short == "DIVIDE" else where(rest < b, rest, rest - b)


def _digits(x: Value) -> tuple[Value, Value]:
    """Of a normal float32, whose size is digits * 2 ** (exponent - 150)."""
    return x.unsigned & 2**23 - 1 | 2**23, x.unsigned >> 23 & 255
