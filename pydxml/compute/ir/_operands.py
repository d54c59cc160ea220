"""What rules check their tensors with. Each error names the argument, what it is and what it may be."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from pydxml.compute.ir import _layout
from pydxml.compute.ir._description import scalar
from pydxml.compute.ir._emitting import FLOAT32, FLOAT64, cast
from pydxml.compute.ir._layout import Layout, Shape, dense
from pydxml.compute.ir._trace import Value, current
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime import DML_TYPES, DType, PackedType, as_dtype, host_dtype

Operand: TypeAlias = Value | npt.ArrayLike
Scalar: TypeAlias = float  # a number that is an operand, not an attribute
Types: TypeAlias = tuple[DType, ...]


class Number:
    """Stands for whatever finite number of that Python or NumPy type a call has at some position.

    A rule that needs the value itself raises, and is then traced for each value.
    """

    def __init__(self, position: int, kind: type) -> None:
        self.position, self.zero = position, kind(0)

    def __bool__(self) -> bool:
        raise ArgumentTypeError("the value of this number is not known")


# One object for each position and type, so that they compare quickly.
number_at: Callable[[int, type], Number] = functools.cache(Number)


def types(names: str) -> Types:
    return tuple(map(as_dtype, names.split()))


FLOATS = types("float32 float16")
SIGNED = types("int8 int16 int32 int64")
UNSIGNED = types("uint8 uint16 uint32 uint64")
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ANY = tuple(DML_TYPES)

TO_FLOAT32 = 'DirectML cannot compute in float64: use astype("float32"), or device.tensor(data, "float32")'


def operand(
    value: Any, name: str, allowed: Types = ANY, ranks: Sequence[int] | None = None, *, exact: bool = False
) -> Value:
    """`value` as a tensor of an allowed type and rank. Numbers and lists take the type if only one is allowed.

    float64 that is no tensor becomes float32 if need be. `exact` forbids that, for results that rounding would falsify.
    """
    if not isinstance(value, Value):
        if value is None:
            raise ArgumentTypeError(f"{name} must be a tensor or an array, not None")
        untyped = len(allowed) == 1 and not isinstance(value, np.generic)
        try:
            if untyped:
                given = np.asarray(value, object)
                value = np.array([scalar(each, allowed[0], "a value") for each in given.flat], host_dtype(allowed[0]))
                value = value.reshape(given.shape)
            value = current().constant(value, allowed[0] if untyped else None)
        except (ValueError, TypeError) as error:
            raise ArgumentTypeError(f"{name} must be a tensor or an array of numbers: {error}") from None
    tensor: Value = value
    if tensor.dtype == FLOAT64 and FLOAT64 not in allowed and FLOAT32 in allowed:
        if exact or is_float64_tensor(tensor):
            raise ArgumentTypeError(f"{name} is float64, but {TO_FLOAT32}")
        tensor = narrowed(tensor)
    check_dtype(tensor.dtype, name, allowed)
    if ranks is not None and tensor.ndim not in ranks:
        wanted = f"{ranks[0]} to {ranks[-1]}" if len(ranks) > 2 else " or ".join(map(str, ranks))
        raise ArgumentError(f"{name} has shape {tensor.shape}, but its rank must be {wanted}")
    return tensor


def check_dtype(dtype: DType, name: str, allowed: Container[DType]) -> None:
    if dtype not in allowed:
        wanted = ", ".join(str(each) for each in ANY if each in allowed)
        advice = f". {TO_FLOAT32}" if dtype == FLOAT64 and any(each in allowed for each in FLOATS) else ""
        raise ArgumentTypeError(f"{name} is {dtype}, but its type must be one of: {wanted}{advice}")


def is_float64_tensor(value: Any) -> bool:
    """Arrays, lists and NumPy's numbers are not, although rules get them as tensors."""
    if not isinstance(value, Value) or value.dtype != FLOAT64:
        return False
    return not value._storage.is_array and value._storage.variable not in current().constants


def narrowed(tensor: Value) -> Value:
    """In float32, where NumPy would compute in float64. Constants are converted here, as changing numbers are."""
    trace = current()
    trace.narrowed = True
    if (known := trace.known(tensor)) is None:
        return cast(tensor, FLOAT32)
    with np.errstate(over="ignore"):
        return trace.constant(known, FLOAT32)._view(tensor._layout._replace(dtype=FLOAT32), tensor._offset)


def broadcast(tensor: Value, shape: Shape, name: str) -> Value:
    return tensor._view(_layout.broadcast(tensor._layout, shape, name))


def common_shape(**shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        given = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ArgumentError(f"the shapes of {given} do not broadcast together") from None


def like(tensor: Value, dtype: DType | None = None) -> Layout:
    """The layout of an output with that tensor's shape."""
    return dense(tensor.dtype if dtype is None else dtype, tensor.shape)


def common_type(**values: Any) -> tuple[DType, list[Any]]:
    """NumPy's result type, in which Python numbers adapt to the tensors; and the values, as tensors unless numbers."""
    operands = [
        each if type(each) in (bool, int, float, Number) else operand(each, name) for name, each in values.items()
    ]
    kinds: list[Any] = [each.dtype if isinstance(each, Value) else getattr(each, "zero", each) for each in operands]
    for name, kind in zip(values, kinds, strict=True):
        if isinstance(kind, PackedType):
            raise ArgumentTypeError(f"{name} is {kind}, which can only be quantized to and dequantized from")
    return as_dtype(np.result_type(*kinds)), operands


def element(value: Any, dtype: DType, name: str) -> Value:
    """A number as a 0-d tensor of that type, which must hold it."""
    trace = current()
    if not isinstance(value, Number):
        return trace.constant(scalar(value, dtype, name), dtype)
    if isinstance(dtype, PackedType):
        raise ArgumentTypeError(f"{name} must be known to be packed as {dtype}")
    trace.numbers.append((value.position, dtype))
    return trace.argument(dense(dtype, ()))


def check_target(target: Value, dtype: DType, shape: Shape) -> None:
    """Whether a result of that type and shape can be written into it."""
    if target.dtype != dtype:
        raise ArgumentTypeError(f"out is {target.dtype}, but the result is {dtype}")
    if target.shape != shape:
        raise ArgumentError(f"out has shape {target.shape}, but the result has {shape}")
    if target._layout.may_overlap:
        raise ArgumentError(f"out is {target._layout}, whose elements share memory, as those of a broadcast do")
    if isinstance(dtype, PackedType) and not target.is_contiguous:
        raise ArgumentError(f"out is a view of a {dtype} tensor, which can only be written whole")
