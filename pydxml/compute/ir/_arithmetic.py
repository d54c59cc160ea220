"""Python's operators on the values in rules and formulas. Each is one element-wise operator, in one type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self, TypeAlias, TypeVar

from pydxml.compute.ir._view import View
from pydxml.runtime import DType, as_dtype, bits, host_dtype

Operand = TypeVar("Operand", bound="Arithmetic")
Other: TypeAlias = "Arithmetic | float"


def kind(dtype: DType) -> str:
    """ "f", "i" or "u". To DirectML, bool is uint8."""
    return host_dtype(dtype).kind.replace("b", "u")


def _plain(name: str) -> Callable[[Operand, Other], Operand]:
    return lambda self, other: self._apply(name, self, other)


def _reflected(name: str) -> Callable[[Operand, float], Operand]:
    return lambda self, other: self._apply(name, other, self)


def _bitwise(name: str) -> Callable[[Operand, Other], Operand]:
    def method(self: Operand, other: Other) -> Operand:
        if self.dtype == bool:
            return self._apply(f"LOGICAL_{name}", self, other)
        # Unsigned types are the ones that the oldest feature levels take.
        others = other.unsigned if isinstance(other, Arithmetic) else other
        return self._apply(f"BIT_{name}", self.unsigned, others).retyped(self.dtype)

    return method


class Arithmetic(View):
    """Numbers take the other operand's type. `//` and `%` cut toward zero, and shifts are for unsigned integers."""

    __slots__ = ()

    __add__, __radd__ = _plain("ADD"), _reflected("ADD")
    __sub__, __rsub__ = _plain("SUBTRACT"), _reflected("SUBTRACT")
    __mul__, __rmul__ = _plain("MULTIPLY"), _reflected("MULTIPLY")
    __truediv__, __rtruediv__ = _plain("DIVIDE"), _reflected("DIVIDE")
    __floordiv__, __mod__ = _plain("DIVIDE"), _plain("MODULUS_TRUNCATE")
    __lshift__, __rshift__ = _plain("BIT_SHIFT_LEFT"), _plain("BIT_SHIFT_RIGHT")
    __lt__, __le__ = _plain("LOGICAL_LESS_THAN"), _plain("LOGICAL_LESS_THAN_OR_EQUAL")
    __gt__, __ge__ = _plain("LOGICAL_GREATER_THAN"), _plain("LOGICAL_GREATER_THAN_OR_EQUAL")
    __and__, __or__, __xor__ = _bitwise("AND"), _bitwise("OR"), _bitwise("XOR")

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        if not isinstance(other, Arithmetic | int | float):
            return NotImplemented
        return self._apply("LOGICAL_EQUALS", self, other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return ~(self == other) if isinstance(other, Arithmetic | int | float) else NotImplemented

    def __invert__(self) -> Self:
        if self.dtype == bool:
            return self._apply("LOGICAL_NOT", self)
        return self._apply("BIT_NOT", self.unsigned).retyped(self.dtype)

    def __neg__(self) -> Self:
        """NEGATE has no unsigned types, and saturates the narrow ones where NumPy wraps around."""
        return self._apply("NEGATE", self) if kind(self.dtype) == "f" else self._apply("SUBTRACT", 0, self)

    def __abs__(self) -> Self:
        if kind(self.dtype) == "i" and bits(self.dtype) < 32:  # ABS saturates those too
            return self._apply("MAX", self, -self)
        return self if kind(self.dtype) == "u" else self._apply("ABS", self)

    def retyped(self, dtype: DType) -> Self:
        """A view of the same bits as another type of that width."""
        return self._view(self._layout._replace(dtype=dtype))

    @property
    def unsigned(self) -> Self:
        return self.retyped(as_dtype(f"uint{bits(self.dtype)}"))

    def _apply(self, name: str, *operands: Other) -> Self:
        raise NotImplementedError
