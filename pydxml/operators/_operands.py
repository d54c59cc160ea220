"""What rules check their tensors with. Each error names the argument, what it is and what it may be."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from pydxml.operators._description import scalar
from pydxml.operators._trace import current, emit
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime import _layout
from pydxml.runtime._layout import Layout, Shape, dense
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DML_TYPES, DType, PackedType, as_dtype, host_dtype

Operand: TypeAlias = Tensor | npt.ArrayLike
Types: TypeAlias = tuple[DType, ...]


def types(names: str) -> Types:
    return tuple(map(as_dtype, names.split()))


(BOOL,) = types("bool")
FLOATS = types("float32 float16")
SIGNED = types("int8 int16 int32 int64")
UNSIGNED = types("uint8 uint16 uint32 uint64")
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ANY = tuple(DML_TYPES)


def operand(value: Any, name: str, allowed: Types = ANY, ranks: Sequence[int] | None = None) -> Tensor:
    """`value` as a tensor of an allowed type and rank. Numbers and lists take the type if only one is allowed."""
    if not isinstance(value, Tensor):
        if value is None:
            raise ArgumentTypeError(f"{name} must be a tensor or an array, not None")
        untyped = len(allowed) == 1 and not isinstance(value, np.generic)
        try:
            if untyped:
                given = np.asarray(value, object)
                value = np.array([scalar(each, allowed[0], "a value") for each in given.flat], host_dtype(allowed[0]))
                value = value.reshape(given.shape)
            value = current().device.tensor(value, allowed[0] if untyped else None)
        except (ValueError, TypeError) as error:
            raise ArgumentTypeError(f"{name} must be a tensor or an array of numbers: {error}") from None
    tensor: Tensor = value
    check_dtype(tensor.dtype, name, allowed)
    if ranks is not None and tensor.ndim not in ranks:
        wanted = f"{ranks[0]} to {ranks[-1]}" if len(ranks) > 2 else " or ".join(map(str, ranks))
        raise ArgumentError(f"{name} has shape {tensor.shape}, but its rank must be {wanted}")
    return tensor


def check_dtype(dtype: DType, name: str, allowed: Container[DType]) -> None:
    if dtype not in allowed:
        wanted = ", ".join(str(each) for each in ANY if each in allowed)
        raise ArgumentTypeError(f"{name} is {dtype}, but its type must be one of: {wanted}")


def broadcast(tensor: Tensor, shape: Shape, name: str) -> Tensor:
    return tensor._view(_layout.broadcast(tensor._layout, shape, name))


def common_shape(**shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        given = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ArgumentError(f"the shapes of {given} do not broadcast together") from None


def padded(tensor: Tensor, rank: int = 4) -> Tensor:
    """With axes of size 1 in front, up to that rank."""
    return tensor.reshape((1,) * (rank - tensor.ndim) + tensor.shape)


def like(tensor: Tensor, dtype: DType | None = None) -> Layout:
    """The layout of an output with that tensor's shape."""
    return dense(tensor.dtype if dtype is None else dtype, tensor.shape)


def common_type(**values: Any) -> tuple[DType, list[Any]]:
    """NumPy's result type, in which Python numbers adapt to the tensors; and the values, as tensors unless numbers."""
    operands = [each if type(each) in (bool, int, float) else operand(each, name) for name, each in values.items()]
    kinds: list[Any] = [each.dtype if isinstance(each, Tensor) else each for each in operands]
    for name, kind in zip(values, kinds, strict=True):
        if isinstance(kind, PackedType):
            raise ArgumentTypeError(f"{name} is {kind}, which can only be quantized to and dequantized from")
    return as_dtype(np.result_type(*kinds)), operands


def promoted(allowed: Types, **values: Any) -> list[Tensor]:
    """The values as tensors of their NumPy result type, which must be allowed."""
    dtype, operands = common_type(**values)
    if dtype not in allowed:
        given = (f"{name} ({getattr(each, 'dtype', each)})" for name, each in zip(values, operands, strict=True))
        check_dtype(
            dtype, f"the NumPy result type of {' and '.join(given)}" if len(values) > 1 else next(iter(values)), allowed
        )
    return [
        converted(each, dtype) if isinstance(each, Tensor) else operand(scalar(each, dtype, name), name)
        for name, each in zip(values, operands, strict=True)
    ]


def converted(tensor: Tensor, dtype: DType) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.astype(dtype)


def element_wise(name: str, tensors: dict[str, Tensor], dtype: DType, /, **attributes: Any) -> Tensor:
    """Emit an operator over tensors of one shape and any rank, given by field name."""
    shape = next(iter(tensors.values())).shape
    layouts = _layout.merged([tensor._layout for tensor in tensors.values()])
    views = {
        field: padded(tensor._view(layout)) for (field, tensor), layout in zip(tensors.items(), layouts, strict=True)
    }
    output = dense(dtype, next(iter(views.values())).shape)
    return emit(name, **views, OutputTensor=output, **attributes).reshape(shape)
