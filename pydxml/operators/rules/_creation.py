"""Operators that make a tensor from numbers alone."""

from __future__ import annotations

from pydxml.operators._description import scalar
from pydxml.operators._eager import operator
from pydxml.operators._operands import BOOL, FLOATS, INTEGERS, check_dtype, types
from pydxml.operators._trace import emit
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Integers, as_shape, dense
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DTypeLike, as_dtype


@operator("FILL_VALUE_CONSTANT")
def fill_value_constant(
    shape: Integers,
    value: float,
    dtype: DTypeLike = "float32",
    *,
    out: Tensor | None = None,
    device: Device | None = None,
) -> Tensor:
    """A tensor with one value throughout."""
    layout = dense(as_dtype(dtype), as_shape(shape))
    check_dtype(layout.dtype, "dtype", (BOOL, *FLOATS, *INTEGERS, *types("float64")))
    flat = dense(layout.dtype, (1, 1, 1, layout.size))
    value_ = scalar(value, layout.dtype, "value")
    return emit("FILL_VALUE_CONSTANT", OutputTensor=flat, ValueDataType=layout.dtype, Value=value_).reshape(
        layout.shape
    )
