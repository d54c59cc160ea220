"""Operators that give truth values, or choose by them."""

from __future__ import annotations

import math
import operator as python
from collections.abc import Callable
from typing import Any

import numpy as np

from pydxml.compute.ir._emitting import BOOL, FLOAT64, UINT64, apply, constant, operator, sign_bit
from pydxml.compute.ir._operands import (
    ANY,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    Number,
    Operand,
    common_type,
    element,
    operand,
)
from pydxml.compute.ir._options import IsInfinityMode, option
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rewrite._ordering import ranks
from pydxml.compute.rules._broadcasting import binary, together, unary
from pydxml.compute.rules._casting import converted, promoted, refuse_float64
from pydxml.raw import ArgumentTypeError
from pydxml.runtime import DType, host_dtype

_ORDERED = (*NUMBERS, BOOL)
_SMALLEST_NORMAL = 2.0**-126


@operator("ELEMENT_WISE_LOGICAL_EQUALS")
def equal(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a == b.

    >>> ops.equal([1, 2, 3], 2).numpy().tolist()
    [False, True, False]
    """
    return _compare("ELEMENT_WISE_LOGICAL_EQUALS", python.eq, a, b)


@operator("ELEMENT_WISE_LOGICAL_LESS_THAN")
def less(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a < b.

    >>> ops.less([1, 2, 3], 2).numpy().tolist()
    [True, False, False]
    """
    return _compare("ELEMENT_WISE_LOGICAL_LESS_THAN", python.lt, a, b)


@operator("ELEMENT_WISE_LOGICAL_LESS_THAN_OR_EQUAL")
def less_equal(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a <= b.

    >>> ops.less_equal([1, 2, 3], 2).numpy().tolist()
    [True, True, False]
    """
    return _compare("ELEMENT_WISE_LOGICAL_LESS_THAN_OR_EQUAL", python.le, a, b)


@operator("ELEMENT_WISE_LOGICAL_GREATER_THAN")
def greater(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a > b.

    >>> ops.greater([1, 2, 3], 2).numpy().tolist()
    [False, False, True]
    """
    return _compare("ELEMENT_WISE_LOGICAL_GREATER_THAN", python.gt, a, b)


@operator("ELEMENT_WISE_LOGICAL_GREATER_THAN_OR_EQUAL")
def greater_equal(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a >= b.

    >>> ops.greater_equal([1, 2, 3], 2).numpy().tolist()
    [False, True, True]
    """
    return _compare("ELEMENT_WISE_LOGICAL_GREATER_THAN_OR_EQUAL", python.ge, a, b)


@operator("ELEMENT_WISE_LOGICAL_EQUALS", "ELEMENT_WISE_LOGICAL_NOT")
def not_equal(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a != b.

    >>> ops.not_equal([1, 2, 3], 2).numpy().tolist()
    [True, False, True]
    """
    return logical_not(equal(a, b))


@operator("ELEMENT_WISE_LOGICAL_AND")
def logical_and(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """Whether both a and b are non-zero.

    >>> ops.logical_and([True, True, False], [True, False, False]).numpy().tolist()
    [True, False, False]
    """
    return binary("ELEMENT_WISE_LOGICAL_AND", _truth(a, "a"), _truth(b, "b"))


@operator("ELEMENT_WISE_LOGICAL_OR")
def logical_or(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """Whether a or b is non-zero.

    >>> ops.logical_or([True, True, False], [True, False, False]).numpy().tolist()
    [True, True, False]
    """
    return binary("ELEMENT_WISE_LOGICAL_OR", _truth(a, "a"), _truth(b, "b"))


@operator("ELEMENT_WISE_LOGICAL_XOR")
def logical_xor(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """Whether just one of a and b is non-zero.

    >>> ops.logical_xor([True, True, False], [True, False, False]).numpy().tolist()
    [False, True, False]
    """
    return binary("ELEMENT_WISE_LOGICAL_XOR", _truth(a, "a"), _truth(b, "b"))


@operator("ELEMENT_WISE_LOGICAL_NOT")
def logical_not(x: Operand, *, out: View | None = None) -> Value:
    """Whether x is zero.

    >>> ops.logical_not([True, False]).numpy().tolist()
    [False, True]
    """
    return unary("ELEMENT_WISE_LOGICAL_NOT", _truth(x, "x"))


@operator("ELEMENT_WISE_IS_NAN")
def isnan(x: Operand, *, out: View | None = None) -> Value:
    """Whether x is NaN.

    >>> ops.isnan(np.float32([1, np.nan])).numpy().tolist()
    [False, True]
    """
    x = operand(x, "x", _ORDERED)
    return unary("ELEMENT_WISE_IS_NAN", x, BOOL) if x.dtype in FLOATS else _everywhere(False, x)


@operator("ELEMENT_WISE_IS_INFINITY")
def isinf(x: Operand, *, infinity_mode: IsInfinityMode | str = "either", out: View | None = None) -> Value:
    """Whether x is infinite, with the sign that `infinity_mode` names: "either", "positive" or "negative".

    >>> ops.isinf(np.float32([-np.inf, 1, np.inf]), infinity_mode="positive").numpy().tolist()
    [False, False, True]
    """
    x = operand(x, "x", _ORDERED, exact=True)
    mode = option(infinity_mode, "DML_IS_INFINITY_MODE", "infinity_mode")
    return unary("ELEMENT_WISE_IS_INFINITY", x, BOOL, InfinityMode=mode) if x.dtype in FLOATS else _everywhere(False, x)


@operator("ELEMENT_WISE_IF")
def where(condition: Operand, a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a where the condition holds, and b elsewhere.

    >>> ops.where([True, False], [1, 2], -1).numpy().tolist()
    [1, -1]
    """
    a, b = promoted(ANY, a=a, b=b)
    return apply("IF", *together(condition=_truth(condition, "condition"), a=a, b=b))


def _truth(value: Operand, name: str) -> Value:
    _, (value,) = common_type(**{name: value})
    return converted(value, BOOL) if isinstance(value, Value) else constant(bool(value), BOOL)


def _everywhere(answer: bool, x: Value) -> Value:
    return constant(answer, BOOL).broadcast_to(x.shape)


def _compare(name: str, holds: Callable[[Any, Any], bool], a: Any, b: Any) -> Value:
    dtype, operands = common_type(a=a, b=b)
    a, b = (given if type(given) is np.float64 else each for given, each in zip((a, b), operands, strict=True))
    refuse_float64(a=a, b=b)
    if _is_narrower(a, dtype) and not isinstance(b, Value | Number):
        return _compare_with_number(name, holds, a, b)
    if _is_narrower(b, dtype) and not isinstance(a, Value | Number):
        mirrored = name.replace("LESS", "GREATER") if "LESS" in name else name.replace("GREATER", "LESS")
        return _compare_with_number(mirrored, lambda element, number: holds(number, element), b, a)
    if dtype != FLOAT64:
        a, b = promoted(_ORDERED, a=a, b=b)
        return binary(name, a, b, BOOL)
    # float32 cannot stand in here: rounding would make unequal values equal.
    if isinstance(a, Number) or isinstance(b, Number):
        raise ArgumentTypeError("the kernels depend on the number")
    if _is_integral(a) and _is_integral(b):  # uint64 and a signed type, of which a negative value is the lesser
        signed, if_negative = (a, holds(-1, 0)) if a.dtype in SIGNED else (b, holds(0, -1))
        return where(less(signed, 0), if_negative, binary(name, converted(a, UINT64), converted(b, UINT64), BOOL))
    (a, a_is_number), (b, b_is_number) = (_as_rank(each, label) for each, label in ((a, "a"), (b, "b")))
    return binary(name, a, b, BOOL) & a_is_number & b_is_number


def _is_integral(value: Any) -> bool:
    return isinstance(value, Value) and value.dtype in (*INTEGERS, BOOL)


def _is_narrower(value: Any, common: DType) -> bool:
    """Whether it is a tensor whose type may not hold the number that it is compared with."""
    return _is_integral(value) or (isinstance(value, Value) and value.dtype in FLOATS and common == FLOAT64)


def _ranked(x: Value) -> tuple[Value, Value]:
    """Integers that are ordered as these floats are; and where none is NaN."""
    order = ranks(x)
    return order, order != 2 * sign_bit(x) - 1


def _as_rank(value: Any, name: str) -> tuple[Value, Value]:
    """In float64, which DirectML cannot compare."""
    return _ranked(converted(value, FLOAT64) if isinstance(value, Value) else element(value, FLOAT64, name))


def _compare_with_number(name: str, holds: Callable[[Any, Any], bool], x: Value, number: float) -> Value:
    """Exact for any number, also one that x's type cannot hold."""
    x, number = x.unsigned if x.dtype == BOOL else x, float(number) if isinstance(number, float) else number
    host = host_dtype(x.dtype)
    if x.dtype in FLOATS and not math.isnan(number):
        with np.errstate(over="ignore", under="ignore"):
            near = host.type(number)
            below = float(near if float(near) <= number else np.nextafter(near, host.type(-math.inf)))
    elif x.dtype in FLOATS or not np.iinfo(host).min <= number <= np.iinfo(host).max:
        return _everywhere(holds(0, number), x)
    else:
        below = math.floor(number)
    if below != number:
        if holds(below, number) == holds(math.inf, number):
            return _everywhere(False, x)
        name = f"ELEMENT_WISE_LOGICAL_{'LESS_THAN_OR_EQUAL' if holds(below, number) else 'GREATER_THAN'}"
    limit = constant(below, x.dtype)
    if 0 < abs(below) < _SMALLEST_NORMAL:  # a GPU would take it for 0
        order, is_number = _ranked(x)
        return binary(name, order, ranks(limit), BOOL) & is_number
    return binary(name, x, limit, BOOL)
