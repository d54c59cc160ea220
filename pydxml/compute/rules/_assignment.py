"""`tensor[index] = value`, where the index gives a view."""

from __future__ import annotations

import numpy as np

from pydxml.compute.ir._layout import Shape
from pydxml.compute.ir._operands import Number, Operand, broadcast, check_target, element, operand
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.rules._casting import converted
from pydxml.runtime import DType, as_dtype


def assign(target: Value, value: Operand) -> tuple[()]:
    check_target(target, target.dtype, target.shape)
    current().store(target, assigned(value, target.dtype, target.shape))
    return ()


def assigned(value: Operand, dtype: DType, shape: Shape) -> Value:
    """As NumPy takes what is assigned to elements of that type and shape."""
    if isinstance(value, Number):
        typed = isinstance(value.zero, np.generic)
        value = element(value, as_dtype(type(value.zero)) if typed else dtype, "value")
    elif isinstance(value, np.generic):
        value = operand(value, "value")
    value = converted(value, dtype) if isinstance(value, Value) else operand(value, "value", (dtype,))
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    return broadcast(value, shape, "value")
