"""Operators that keep elements within bounds."""

from __future__ import annotations

import math

import numpy as np

from pydxml.operators._eager import operator
from pydxml.operators._operands import (
    BOOL,
    FLOATS,
    NUMBERS,
    Operand,
    operand,
    promoted,
)
from pydxml.operators.rules._broadcasting import (
    ScaleBias,
    binary,
    unary,
)
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import host_dtype


@operator("ELEMENT_WISE_MAX")
def maximum(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """The larger of a and b."""
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    return binary("ELEMENT_WISE_MAX", a, b)


@operator("ELEMENT_WISE_MIN")
def minimum(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """The smaller of a and b."""
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    return binary("ELEMENT_WISE_MIN", a, b)


@operator("ELEMENT_WISE_CLIP", "ELEMENT_WISE_CLIP1")
def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    scale_bias: ScaleBias = None,
    out: Tensor | None = None,
) -> Tensor:
    """x limited to the range from min to max."""
    x = operand(x, "x", NUMBERS)
    if x.dtype in FLOATS:
        return unary(
            "ELEMENT_WISE_CLIP",
            x,
            Min=-math.inf if min is None else min,
            Max=math.inf if max is None else max,
            ScaleBias=scale_bias,
        )
    limits = np.iinfo(host_dtype(x.dtype))
    return unary(
        "ELEMENT_WISE_CLIP1",
        x,
        MinMaxDataType=x.dtype,
        Min=limits.min if min is None else min,
        Max=limits.max if max is None else max,
        ScaleBias=scale_bias,
    )
