"""Python's operators for tensors, each a function of `pydxml.ops`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy.typing as npt

from pydxml.runtime._registry import OPERATORS

if TYPE_CHECKING:
    from pydxml.runtime._tensor import Tensor

_Binary: TypeAlias = "Callable[[Any, Tensor | npt.ArrayLike], Tensor]"


def _unary(name: str) -> Callable[[Any], Tensor]:
    return lambda self: OPERATORS[name](self)


def _binary(name: str) -> tuple[_Binary, _Binary, _Binary]:
    """The plain, reflected and in-place forms."""
    return (
        lambda self, other: OPERATORS[name](self, other),
        lambda self, other: OPERATORS[name](other, self),
        lambda self, other: OPERATORS[name](self, other, out=self),
    )


def _comparison(name: str) -> _Binary:
    # Python then finds a tensor unequal to None or to text, as searching a list expects.
    return lambda self, other: NotImplemented if isinstance(other, str | None) else OPERATORS[name](self, other)


class Arithmetic:
    __slots__ = ()
    __array_ufunc__ = None  # `array + tensor` comes here too, rather than downloading the tensor

    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("power")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul")
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("right_shift")

    __eq__ = _comparison("equal")  # type: ignore[assignment]
    __ne__ = _comparison("not_equal")  # type: ignore[assignment]
    __lt__ = _comparison("less")
    __le__ = _comparison("less_equal")
    __gt__ = _comparison("greater")
    __ge__ = _comparison("greater_equal")

    __neg__ = _unary("negative")
    __pos__ = _unary("identity")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_not")
