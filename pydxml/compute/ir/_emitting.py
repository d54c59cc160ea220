"""How rules and formulas add operators to the trace that is being made."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydxml.compute.ir._layout import Shape, dense
from pydxml.compute.ir._trace import Value, current, padded
from pydxml.runtime import DType, as_dtype, bits

Rule = TypeVar("Rule", bound=Callable[..., Any])

BOOL, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64 = map(
    as_dtype, ("bool", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64")
)


def operator(*covers: str) -> Callable[[Rule], Rule]:
    """Mark a rule with the DirectML operators that it stands for, which the operator list shows."""

    def decorate(rule: Rule) -> Rule:
        vars(rule)["covers"] = covers
        return rule

    return decorate


def emit_all(name: str, /, **fields: Any) -> list[Value]:
    """Add an operator, given by its C fields: a tensor for each input and a layout for each output, or None.

    Counts are filled in, and enums are lower-case names. Returns the outputs that are present, in field order.
    Where all of them are empty, nothing is added.
    """
    return current().emit(name, fields)


def emit(name: str, /, **fields: Any) -> Value:
    """`emit_all` for an operator with one output."""
    (output,) = emit_all(name, **fields)
    return output


def apply(name: str, /, *operands: Value | float, dtype: DType | None = None, **attributes: Any) -> Value:
    """An element-wise operator over tensors of any rank, which broadcast. `bare=True` gives DirectML's own kernel."""
    return current().apply(name, operands, dtype, **attributes)


def formula(function: Callable[..., Value], /, *operands: Value | float, dtype: DType | None = None) -> Value:
    """`function(*operands)` as one node, which is looked into only once for all shapes.

    The function is element-wise, and lives as long as its module. The result has the first operand's type by default.
    """
    first = next(each for each in operands if isinstance(each, Value))
    return apply("FORMULA", *operands, dtype=first.dtype if dtype is None else dtype, Formula=function)


def in_float32(function: Callable[..., Value]) -> Callable[..., Value]:
    """A formula that gets its operands in float32, and whose result is rounded to the type of the first."""

    @functools.wraps(function)
    def widened(*operands: Value) -> Value:
        return cast(function(*(cast(each, FLOAT32) for each in operands)), operands[0].dtype)

    return widened


def constant(number: Any, dtype: DType) -> Value:
    return current().number(number, dtype)


def cast(x: Value, dtype: DType) -> Value:
    """To a float as in NumPy. To an integer, of values that fit."""
    return x if x.dtype == dtype else apply("CAST", x, dtype=dtype)


def where(condition: Value, a: Value | float, b: Value | float) -> Value:
    """At least one of a and b is a tensor."""
    return apply("IF", condition, a, b)


def isnan(x: Value) -> Value:
    return apply("IS_NAN", x)


def isinf(x: Value) -> Value:
    return apply("IS_INFINITY", x, InfinityMode="either")


def sign_bit(x: Value) -> int:
    return 1 << (bits(x.dtype) - 1)


def emit_on(name: str, x: Value, shape: Shape, dtype: DType | None = None, /, **fields: Any) -> Value:
    """An operator from x to one output of that shape."""
    return emit(name, **{**fields, "InputTensor": x, "OutputTensor": dense(x.dtype if dtype is None else dtype, shape)})


def reduced(function: str, x: Value, axes: Sequence[int] | None = None, *, bare: bool = False) -> Value:
    """The axes stay, with size 1."""
    chosen = [axis + padded(x).ndim - x.ndim for axis in (range(x.ndim) if axes is None else axes)]
    shape = tuple(1 if axis in chosen else size for axis, size in enumerate(padded(x).shape))
    fields = {"InputTensor": padded(x), "OutputTensor": dense(x.dtype, shape), "Function": function, "Axes": chosen}
    return current().emit("REDUCE", fields, bare=bare)[0].reshape(shape[len(shape) - x.ndim :]) if chosen else x


def joined(parts: Sequence[Value], axis: int) -> Value:
    shape, added = [*parts[0].shape], padded(parts[0]).ndim - parts[0].ndim
    shape[axis] = sum(each.shape[axis] for each in parts)
    inputs, output = [padded(each) for each in parts if each.size], dense(parts[0].dtype, [1] * added + shape)
    return emit("JOIN", InputTensors=inputs, OutputTensor=output, Axis=axis + added).reshape(shape)


def counting(count: int, start: int = 0, dtype: DType = UINT32) -> Value:
    fields = {"ValueDataType": dtype, "ValueStart": start, "ValueDelta": 1}
    return emit("FILL_VALUE_SEQUENCE", OutputTensor=dense(dtype, (1, 1, 1, count)), **fields).reshape(count)


def taken_along(x: Value, indices: Value, axis: int) -> Value:
    """One element for each index, as `numpy.take_along_axis` picks them."""
    wide = padded(indices)
    fields = {"IndicesTensor": wide, "Axis": axis + wide.ndim - indices.ndim}
    return emit_on("GATHER_ELEMENTS", padded(x), wide.shape, **fields).reshape(indices.shape)


def part(x: Value, axis: int, start: int | None, end: int | None) -> Value:
    return x[(*[slice(None)] * axis, slice(start, end))]
