"""What the element-wise rules share."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from pydxml.operators._operands import (
    FLOATS,
    Operand,
    common_shape,
    common_type,
    element_wise,
    like,
    operand,
    padded,
    promoted,
)
from pydxml.operators._trace import emit
from pydxml.raw import ArgumentTypeError
from pydxml.runtime._layout import Layout, merged
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DType, as_dtype, bits, host_dtype

ScaleBias: TypeAlias = tuple[float, float] | None


def together(**tensors: Tensor) -> list[Tensor]:
    """The tensors broadcast to one shape."""
    shape = common_shape(**{name: tensor.shape for name, tensor in tensors.items()})
    return [tensor.broadcast_to(shape) for tensor in tensors.values()]


def unary(name: str, x: Tensor, dtype: DType | None = None, /, **attributes: Any) -> Tensor:
    if attributes.get("ScaleBias") is not None and x.dtype not in FLOATS:
        raise ArgumentTypeError(f"x is {x.dtype}, but scale_bias needs float32 or float16")
    return element_wise(name, {"InputTensor": x}, x.dtype if dtype is None else dtype, **attributes)


def binary(name: str, a: Tensor, b: Tensor, dtype: DType | None = None, /, **attributes: Any) -> Tensor:
    a, b = together(a=a, b=b)
    return element_wise(name, {"ATensor": a, "BTensor": b}, a.dtype if dtype is None else dtype, **attributes)


def gradient(name: str, x: Tensor, input_gradient: Tensor, /, **attributes: Any) -> Tensor:
    x, input_gradient = together(x=x, input_gradient=input_gradient)
    views = [
        padded(each._view(layout))
        for each, layout in zip((x, input_gradient), merged([x._layout, input_gradient._layout]), strict=True)
    ]
    return emit(
        name, InputTensor=views[0], InputGradientTensor=views[1], OutputGradientTensor=like(views[0]), **attributes
    ).reshape(x.shape)


def float_function(name: str, x: Operand, /, **attributes: Any) -> Tensor:
    (x,) = floating(x=x)
    return unary(name, x, **attributes)


def floating(**values: Any) -> list[Tensor]:
    """The values in the type that NumPy's sin gives them: the smallest float that holds them."""
    dtype, operands = common_type(**values)
    wide = np.promote_types(host_dtype(dtype), np.float16)
    if wide in FLOATS:
        operands = [each.astype(wide) if isinstance(each, Tensor) and each.dtype != wide else each for each in operands]
    return promoted(FLOATS, **dict(zip(values, operands, strict=True)))


def magnitude(x: Tensor) -> Tensor:
    """The absolute value of signed integers, with NumPy's wrap-around. ABS saturates the narrow types instead."""
    if bits(x.dtype) >= 32:
        return unary("ELEMENT_WISE_ABS", x)
    return binary("ELEMENT_WISE_MAX", x, binary("ELEMENT_WISE_SUBTRACT", constant(0, x.dtype), x))


def constant(value: float, dtype: DType) -> Tensor:
    return operand(value, "a constant", (dtype,))


def retyped(tensor: Tensor, dtype: DType) -> Tensor:
    """A view of the same bits as another type of that width."""
    return tensor._view(Layout(dtype, tensor.shape, tensor._layout.strides))


def unsigned(tensor: Tensor) -> Tensor:
    return retyped(tensor, as_dtype(f"uint{bits(tensor.dtype)}"))
