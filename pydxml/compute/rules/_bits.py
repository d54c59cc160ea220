"""Operators on the bits of integers."""

from __future__ import annotations

from pydxml.compute.ir._emitting import BOOL, constant, operator, where
from pydxml.compute.ir._operands import INTEGERS, UNSIGNED, Operand, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._broadcasting import binary, unary
from pydxml.compute.rules._casting import promoted
from pydxml.runtime import as_dtype, bits


@operator("ELEMENT_WISE_BIT_AND")
def bitwise_and(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a & b.

    >>> ops.bitwise_and([0b1100], 0b1010).numpy().tolist()
    [8]
    """
    return _on_bits("ELEMENT_WISE_BIT_AND", a, b)


@operator("ELEMENT_WISE_BIT_OR")
def bitwise_or(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a | b.

    >>> ops.bitwise_or([0b1100], 0b1010).numpy().tolist()
    [14]
    """
    return _on_bits("ELEMENT_WISE_BIT_OR", a, b)


@operator("ELEMENT_WISE_BIT_XOR")
def bitwise_xor(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a ^ b.

    >>> ops.bitwise_xor([0b1100], 0b1010).numpy().tolist()
    [6]
    """
    return _on_bits("ELEMENT_WISE_BIT_XOR", a, b)


@operator("ELEMENT_WISE_BIT_NOT")
def bitwise_not(x: Operand, *, out: View | None = None) -> Value:
    """~x.

    >>> ops.bitwise_not(np.uint8([0, 15])).numpy().tolist()
    [255, 240]
    """
    return ~operand(x, "x", (*INTEGERS, BOOL))


@operator("ELEMENT_WISE_BIT_COUNT")
def bitwise_count(x: Operand, *, out: View | None = None) -> Value:
    """How many bits are set in the absolute value of x, as uint8.

    >>> ops.bitwise_count(np.uint8([0b1011, 255])).numpy().tolist()
    [3, 8]
    """
    x = operand(x, "x", (*INTEGERS, BOOL))
    return unary("ELEMENT_WISE_BIT_COUNT", abs(x).unsigned, as_dtype("uint8"))


@operator("ELEMENT_WISE_BIT_SHIFT_LEFT")
def left_shift(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a << b. A count that is negative or past the width shifts every bit out.

    >>> ops.left_shift(np.uint8([1, 129]), 2).numpy().tolist()
    [4, 4]
    """
    values, counts = promoted(INTEGERS, a=a, b=b)
    return _shift("ELEMENT_WISE_BIT_SHIFT_LEFT", values, counts, b)


@operator("ELEMENT_WISE_BIT_SHIFT_RIGHT")
def right_shift(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """a >> b, keeping the sign. A count that is negative or past the width shifts every bit out.

    >>> ops.right_shift(np.int32([8, -8]), 2).numpy().tolist()
    [2, -2]
    """
    values, counts = promoted(INTEGERS, a=a, b=b)
    if values.dtype in UNSIGNED:
        return _shift("ELEMENT_WISE_BIT_SHIFT_RIGHT", values, counts, b)
    # DirectML shifts in zeros, so negative values are inverted before and after.
    signs = where(values < 0, constant(-1, values.dtype), 0)
    return _shift("ELEMENT_WISE_BIT_SHIFT_RIGHT", values ^ signs, counts, b) ^ signs


def _on_bits(name: str, a: Operand, b: Operand) -> Value:
    # Unsigned types are the ones that the oldest feature levels take.
    a, b = promoted((*INTEGERS, BOOL), a=a, b=b)
    return binary(name, a.unsigned, b.unsigned).retyped(a.dtype)


def _shift(name: str, values: Value, counts: Value, given: Operand) -> Value:
    width = bits(values.dtype)
    shifted = binary(name, values.unsigned, counts.unsigned)
    if not (isinstance(given, int) and 0 <= given < width):  # shaders use only the low bits of a count
        shifted = where(counts.unsigned < width, shifted, 0)
    return shifted.retyped(values.dtype)
