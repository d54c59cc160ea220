"""What the element-wise rules share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from pydxml.compute.ir._emitting import apply, formula
from pydxml.compute.ir._operands import FLOATS, common_shape
from pydxml.compute.ir._trace import Value
from pydxml.raw import ArgumentTypeError
from pydxml.runtime import DType

ScaleBias: TypeAlias = tuple[float, float] | None


def together(**tensors: Value) -> list[Value]:
    """The tensors broadcast to one shape."""
    shape = common_shape(**{name: tensor.shape for name, tensor in tensors.items()})
    return [tensor.broadcast_to(shape) for tensor in tensors.values()]


def unary(name: str, x: Value, dtype: DType | None = None, /, **attributes: Any) -> Value:
    if attributes.get("ScaleBias") is not None and x.dtype not in FLOATS:
        raise ArgumentTypeError(f"x is {x.dtype}, but scale_bias needs float32 or float16")
    return apply(name, x, dtype=x.dtype if dtype is None else dtype, **attributes)


def binary(name: str, a: Value, b: Value, dtype: DType | None = None, /, **attributes: Any) -> Value:
    return apply(name, *together(a=a, b=b), dtype=a.dtype if dtype is None else dtype, **attributes)


def binary_formula(function: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    return formula(function, *together(a=a, b=b))


def gradient(name: str, x: Value, input_gradient: Value, /, **attributes: Any) -> Value:
    return apply(name, *together(x=x, input_gradient=input_gradient), **attributes)
