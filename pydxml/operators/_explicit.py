"""Dispatching a description as DirectML's reference spells it, with no rule in between."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from pydxml.operators._activation import fused
from pydxml.operators._description import find_operator
from pydxml.operators._eager import operator
from pydxml.operators._operands import Operand, operand
from pydxml.operators._trace import emit_all
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.raw.directml_operators import Field
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Integers, as_shape, dense
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DTypeLike, as_dtype


class Output(NamedTuple):
    """An output for `dispatch` to allocate."""

    shape: Integers
    dtype: DTypeLike = "float32"


def dispatch(name: str, /, *, device: Device | None = None, **fields: Any) -> tuple[Tensor, ...]:
    """Run the operator of that name, such as "ELEMENT_WISE_ADD", with the fields of its C struct.

    Inputs keep their sizes and strides: nothing is broadcast, padded or converted. Each output is a tensor to write to,
    or an `Output`. Counts and optional fields may be left out. Returns the outputs that were given, in field order.
    """
    inputs: dict[str, Any] = {}
    targets: list[Tensor | None] = []

    def as_output(value: Any) -> Output:
        targets.append(value if isinstance(value, Tensor) else None)
        if not isinstance(value, Tensor | Output):
            raise ArgumentTypeError(f"dispatch: an output must be a Tensor or an ops.Output, not {value!r}")
        return Output(value.shape, value.dtype)

    for field in find_operator(name).fields:
        if fields.get(field.name) is not None and field.role == "input":
            inputs[field.name] = fields.pop(field.name)
        elif fields.get(field.name) is not None and field.role == "output":
            fields[field.name] = _each(field, fields[field.name], as_output)
    if not targets:
        raise ArgumentError(f"dispatch: {name} was given no output")
    device = next((target.device for target in targets if target is not None), None) if device is None else device
    return _dispatch(name, inputs, fields, device=device, out=targets)


@operator()
def _dispatch(
    name: str, inputs: dict[str, Operand], others: dict[str, Any], *, device: Device | None = None, out: Any = None
) -> tuple[Tensor, ...]:
    given = {**inputs, **others}
    for field in find_operator(name).fields:
        if (value := given.get(field.name)) is None:
            continue
        if field.role == "input":
            given[field.name] = _each(field, value, lambda each, name=field.name: operand(each, name))
        elif field.role == "output":
            given[field.name] = _each(field, value, lambda each: dense(as_dtype(each.dtype), as_shape(each.shape)))
        elif field.type == "DML_OPERATOR_DESC":
            given[field.name] = _each(field, value, lambda each, name=field.name: fused(each, name, clip=True))
    return tuple(emit_all(name, **given))


def _each(field: Field, value: Any, convert: Any) -> Any:
    if not field.count:
        return convert(value)
    if not isinstance(value, Iterable) or isinstance(value, Tensor | Output | str):
        raise ArgumentTypeError(f"{field.name} must be a list, not {value!r}")
    return [convert(each) for each in value]
