"""Operators that keep elements within bounds."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from pydxml.compute.ir._description import real, scalar
from pydxml.compute.ir._emitting import BOOL, FLOAT64, operator
from pydxml.compute.ir._operands import FLOATS, NUMBERS, Operand, common_type, narrowed, operand, types
from pydxml.compute.ir._trace import Value, current
from pydxml.compute.ir._view import View
from pydxml.compute.rewrite import _elementary
from pydxml.compute.rules._broadcasting import ScaleBias, binary, binary_formula, gradient, unary
from pydxml.compute.rules._casting import converted, promoted, refuse_float64
from pydxml.compute.rules._conversion import identity
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime import DType, host_dtype


@operator("ELEMENT_WISE_MAX")
def maximum(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The larger of a and b, or NaN if either is.

    >>> ops.maximum([1.0, 5.0, np.nan], 2).numpy().tolist()
    [2.0, 5.0, nan]
    """
    return _with_nans(_elementary.maximum, fmax, a, b)


@operator("ELEMENT_WISE_MIN")
def minimum(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The smaller of a and b, or NaN if either is.

    >>> ops.minimum([1.0, 5.0, np.nan], 2).numpy().tolist()
    [1.0, 2.0, nan]
    """
    return _with_nans(_elementary.minimum, fmin, a, b)


@operator("ELEMENT_WISE_MAX")
def fmax(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The larger of a and b, passing over a NaN.

    >>> ops.fmax([1.0, 5.0, np.nan], 2).numpy().tolist()
    [2.0, 5.0, 2.0]
    """
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    return binary("ELEMENT_WISE_MAX", a, b)


@operator("ELEMENT_WISE_MIN")
def fmin(a: Operand, b: Operand, *, out: View | None = None) -> Value:
    """The smaller of a and b, passing over a NaN.

    >>> ops.fmin([1.0, 5.0, np.nan], 2).numpy().tolist()
    [1.0, 2.0, 2.0]
    """
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    return binary("ELEMENT_WISE_MIN", a, b)


@operator("ELEMENT_WISE_THRESHOLD")
def threshold(x: Operand, min: float, *, scale_bias: ScaleBias = None, out: View | None = None) -> Value:
    """x, or min where that is larger.

    >>> ops.threshold([1.0, 5.0], 2).numpy()
    array([2., 5.], dtype=float32)
    """
    x = operand(x, "x", FLOATS + types("int8 int16 int32 uint8 uint16 uint32"))
    if x.dtype not in FLOATS and float(np.float32(scalar(min, x.dtype, "min"))) != min:
        raise ArgumentError(f"min is {min}, but it must be exact as a float32; maximum takes any integer")
    return unary("ELEMENT_WISE_THRESHOLD", x, Min=min, ScaleBias=scale_bias)


@operator("ELEMENT_WISE_CLIP", "ELEMENT_WISE_CLIP1")
def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    scale_bias: ScaleBias = None,
    out: View | None = None,
) -> Value:
    """x limited to the range from min to max, which are numbers or tensors. None is no limit.

    A NaN in any of the three gives NaN.

    >>> ops.clip([-1.0, 0.5, 2.0], 0, 1).numpy()
    array([0. , 0.5, 1. ], dtype=float32)
    """
    x = operand(x, "x", NUMBERS)
    limits = {name: limit for name, limit in {"min": min, "max": max}.items() if limit is not None}
    dtype, _ = common_type(x=x, **limits)
    x = narrowed(x) if dtype == FLOAT64 else converted(x, dtype)
    if all(_fits_a_field(limit, x.dtype) for limit in (min, max)):
        version, fields = _range(x.dtype, min, max)
        return unary(f"ELEMENT_WISE_CLIP{version}", x, ScaleBias=scale_bias, **fields)
    x = x if scale_bias is None else identity(x, scale_bias=scale_bias)
    refuse_float64(**limits)
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@operator("ELEMENT_WISE_CLIP_GRAD", "ELEMENT_WISE_CLIP_GRAD1")
def clip_grad(
    x: Operand,
    input_gradient: Operand,
    min: float | None = None,
    max: float | None = None,
    *,
    out: View | None = None,
) -> Value:
    """The gradient of `clip`: input_gradient where x is strictly between min and max, else 0.

    >>> ops.clip_grad([-1.0, 0.5, 2.0], [7.0, 8.0, 9.0], 0, 1).numpy()
    array([0., 8., 0.], dtype=float32)
    """
    x, input_gradient = promoted(NUMBERS, x=x, input_gradient=input_gradient)
    version, fields = _range(x.dtype, min, max)
    return gradient(f"ELEMENT_WISE_CLIP_GRAD{version}", x, input_gradient, **fields)


def _with_nans(
    exact: Callable[[Value, Value], Value], plain: Callable[[Value, Value], Value], a: Operand, b: Operand
) -> Value:
    a, b = promoted((*NUMBERS, BOOL), a=a, b=b)
    return binary_formula(exact, a, b) if a.dtype in FLOATS and not current().fast_math else plain(a, b)


def _fits_a_field(limit: Any, dtype: DType) -> bool:
    """CLIP takes a float16 limit that is larger than 65504 to be that, even an infinite one."""
    if limit is None or (isinstance(limit, float) and math.isinf(limit)):
        return dtype != np.float16
    return isinstance(limit, numbers.Real) and (
        dtype not in FLOATS or abs(float(limit)) <= float(np.finfo(host_dtype(dtype)).max)
    )


def _ends(dtype: DType) -> tuple[float, float]:
    return (-math.inf, math.inf) if dtype in FLOATS else ((info := np.iinfo(host_dtype(dtype))).min, info.max)


def _range(dtype: DType, low: Any, high: Any) -> tuple[str, dict[str, Any]]:
    """The version and fields for these limits. The first version has them as floats, which integers may not fit."""
    for name, limit in {"min": low, "max": high}.items():
        if not isinstance(limit, numbers.Real | None) or limit != limit:
            raise ArgumentTypeError(f"{name} must be a number or None, not {limit!r}")
    lowest, highest = _ends(dtype)
    low, high = lowest if low is None else max(low, lowest), highest if high is None else min(high, highest)
    if dtype in FLOATS:
        low, high = real(low, "min"), real(high, "max")
    fields = {"Min": min(low, high), "Max": high}  # where they cross, NumPy gives max
    return ("", fields) if dtype in FLOATS else ("1", {"MinMaxDataType": dtype, **fields})
