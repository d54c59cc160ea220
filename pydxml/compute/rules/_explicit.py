"""Dispatching a description as DirectML's reference spells it, with no rule in between."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydxml.compute.ir._description import find_operator
from pydxml.compute.ir._layout import as_shape, dense
from pydxml.compute.ir._operands import Operand, operand
from pydxml.compute.ir._support import create_operator
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.ir._view import AnyDevice, View
from pydxml.compute.rules._fusing import fused
from pydxml.raw import ArgumentTypeError
from pydxml.raw.directml_operators import Field
from pydxml.runtime import DTypeLike, as_dtype


class Output(NamedTuple):
    """An output for `dispatch` to allocate."""

    shape: int | Sequence[int]
    dtype: DTypeLike = "float32"


def dispatch(
    name: str, inputs: dict[str, Operand], others: dict[str, Any], *, device: AnyDevice | None = None, out: Any = None
) -> tuple[Value, ...]:
    given = {**inputs, **others}
    for field in (operator := find_operator(name)).fields:
        if (value := given.get(field.name)) is None:
            continue
        if field.role == "input":
            given[field.name] = each_of(field, value, lambda each, name=field.name: _forward(operand(each, name)))
        elif field.role == "output":
            given[field.name] = each_of(field, value, lambda each: dense(as_dtype(each.dtype), as_shape(each.shape)))
        elif field.type == "DML_OPERATOR_DESC":
            given[field.name] = each_of(field, value, lambda each, name=field.name: fused(each, name, clip=True))
    trace = current()
    results = trace.emit(operator.name, given, bare=True)
    if any(each.size for each in results):  # a shader might take its place, and would not refuse what DirectML does
        create_operator(trace.stream, trace.describe(operator.name, given)).close()
    return tuple(results)


def _forward(x: Value) -> Value:
    return x.copy() if x._layout.reversed_axes else x


def each_of(field: Field, value: Any, convert: Any) -> Any:
    if not field.count:
        return convert(value)
    if not isinstance(value, Iterable) or isinstance(value, View | Output | str):
        raise ArgumentTypeError(f"{field.name} must be a list, not {value!r}")
    return [convert(each) for each in value]
