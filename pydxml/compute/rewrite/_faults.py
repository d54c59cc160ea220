"""Replacements that run the same operator, on other tensors or with other fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydxml.compute.ir._emitting import FLOAT16, FLOAT32, apply, cast, emit_on, where
from pydxml.compute.ir._layout import Layout, dense
from pydxml.compute.ir._primitives import KNOWN
from pydxml.compute.ir._trace import Value, current, padded
from pydxml.compute.rewrite._operation import Operation
from pydxml.runtime import DType, PackedType

LARGEST_HALF = 65504
_Conversion = Callable[[str, Value], Value]


def unfused(op: Operation) -> list[Value]:
    activation = op.fields["FusedActivation"]
    result, *others = [apply("ADD", *op.inputs)] if op.short == "ADD1" else op.emit(FusedActivation=None)
    attributes = {name: value for name, value in activation.values.items() if value is not None}
    return [apply(activation.operator, result, **attributes), *others]


def forward(op: Operation) -> list[Value]:
    """DirectML's strides cannot be negative, so each input that has such is copied first."""

    def copied(x: Any) -> Any:
        if isinstance(x, list):
            return [*map(copied, x)]
        if not isinstance(x, Value) or not (axes := padded(x)._layout.reversed_axes):
            return x
        wide = padded(x)._flipped(axes)
        if isinstance(x.dtype, PackedType):
            return current().repack(current().repack(wide, FLOAT32)._flipped(axes), x.dtype).reshape(x.shape)
        steps = [-1 if axis in axes else 1 for axis in range(wide.ndim)]
        window = {"InputWindowOffsets": [0] * wide.ndim, "InputWindowSizes": wide.shape, "InputWindowStrides": steps}
        return emit_on("SLICE1", wide, wide.shape, **window).reshape(x.shape)

    fields = {name: copied(value) for name, value in op.fields.items()}
    is_copy = op.short == "IDENTITY" and not op.fields["ScaleBias"]
    return [fields["InputTensor"]] if is_copy else op.emit(bare=op.is_bare, **fields)


def at_half_scale(op: Operation) -> Value:
    """Doubling overflows where the product should have, and only there."""
    return op.emit(bare=True, Alpha=op.fields["Alpha"] / 2, Beta=op.fields["Beta"] / 2)[0] * 2


def overflowing(op: Operation) -> Value:
    """For those that would lose in float32 the speed that float16 is for. What rounds to 65504 overflows too."""
    (result,) = op.emit(bare=True)
    return where(abs(result) == LARGEST_HALF, result * 2, result)


def in_float32(op: Operation) -> list[Value]:
    return in_other_type(op, FLOAT16, FLOAT32, lambda _, x: cast(x, FLOAT32), lambda _, x: cast(x, FLOAT16))


def in_other_type(
    op: Operation, dtype: DType, other: DType, enter: _Conversion, leave: _Conversion | None
) -> list[Value]:
    """With `other` in place of `dtype`. `enter` converts each such input, and `leave` each such output."""
    changes: dict[str, Any] = {}
    for name, value in op.fields.items():
        if isinstance(value, Value) and value.dtype == dtype:
            distinct = value[tuple(slice(None if stride else 1) for stride in value.strides)]  # without its repeats
            changes[name] = enter(name, distinct).broadcast_to(value.shape)
        elif leave and type(value) is Layout and value.dtype == dtype:
            changes[name] = value._replace(dtype=other)
    names = [field.name for field in KNOWN[op.name].fields if field.role == "output" and op.fields[field.name]]
    results = zip(names, op.emit(**changes), strict=True)
    return [leave(name, each) if leave and name in changes else each for name, each in results]


def in_two_windows(op: Operation) -> Value:
    """The filter takes a second position along the last axis, whose result is dropped."""
    fields, size = op.fields, op.inputs[0].shape[-1]
    beyond = fields["StartPadding"][-1] + size - ((size - 1) * fields["Dilations"][-1] + 1)
    stride = max(1, beyond)
    (both,) = op.emit(
        Strides=(*fields["Strides"][:-1], stride),
        EndPadding=(*fields["EndPadding"][:-1], stride - beyond),
        OutputTensor=dense(op.output.dtype, (*op.output.shape[:-1], 2)),
    )
    return both[..., :1]
