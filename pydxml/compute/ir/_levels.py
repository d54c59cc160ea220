"""The feature level that a description needs. DirectML.h has that of each operator; types and options came later.

This follows Microsoft's feature level history. tests/older/test_levels.py compares it with the older DLLs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._primitives import KNOWN
from pydxml.runtime import DType, level_numbers

Level: TypeAlias = tuple[int, int]

NEWEST: Level = (6, 4)
WIDE_COPIES: Level = (4, 1)  # the first that can copy 64-bit elements

_NARROW = "bool int8 int16 uint8 uint16"
_WIDE = "int64 uint64 float64"
_INTEGERS = f"{_NARROW} int32 uint32 int64 uint64"

# The level at which some operators got some types, by `short_name`.
_LATER_TYPES = [
    (
        WIDE_COPIES,
        _WIDE,
        """ABS ADD ARGMAX ARGMIN BIT_AND BIT_COUNT BIT_NOT BIT_OR BIT_SHIFT_LEFT BIT_SHIFT_RIGHT BIT_XOR CAST
        FILL_VALUE_CONSTANT GATHER GATHER_ELEMENTS GATHER_ND GATHER_ND1 IDENTITY JOIN LOGICAL_EQUALS
        LOGICAL_GREATER_THAN LOGICAL_GREATER_THAN_OR_EQUAL LOGICAL_LESS_THAN LOGICAL_LESS_THAN_OR_EQUAL MULTIPLY ONE_HOT
        SCATTER SCATTER_ELEMENTS SCATTER_ND SIGN SLICE SLICE1 SLICE_GRAD SPLIT SUBTRACT TILE argmax argmin""",
    ),
    ((4, 1), "float16 float32 int8 int16 int32", "BIT_AND BIT_COUNT BIT_NOT BIT_OR BIT_XOR"),
    (
        (5, 0),
        _WIDE,
        """CLIP CLIP_GRAD CUMULATIVE_PRODUCT CUMULATIVE_SUMMATION DEPTH_TO_SPACE DEPTH_TO_SPACE1 FILL_VALUE_SEQUENCE IF
        MAX MIN PADDING REVERSE_SUBSEQUENCES SPACE_TO_DEPTH SPACE_TO_DEPTH1 TOP_K TOP_K1 max min multiply sum""",
    ),
    ((5, 0), "int16 int32 int64 uint16 uint32 uint64", "MAX_POOLING MAX_POOLING1 MAX_POOLING2"),
    ((5, 0), _INTEGERS, "MAX_UNPOOLING l1 sum_square"),
    ((5, 1), _NARROW, "ADD DIVIDE MULTIPLY SUBTRACT"),
    ((5, 1), _INTEGERS, "ACTIVATION_PARAMETERIZED_RELU ACTIVATION_RELU ACTIVATION_RELU_GRAD"),
    ((5, 1), _WIDE, "DIAGONAL_MATRIX"),
    ((6, 0), _WIDE, "DIVIDE MODULUS_FLOOR MODULUS_TRUNCATE"),
    ((6, 0), "float16", "DEQUANTIZE_LINEAR QUANTIZE_LINEAR"),
    ((6, 2), _NARROW, "RESAMPLE RESAMPLE1 RESAMPLE2"),
]
_TYPE_LEVELS = {
    (name, dtype): level for level, dtypes, names in _LATER_TYPES for name in names.split() for dtype in dtypes.split()
}


class Need(NamedTuple):
    level: Level
    what: str


def need(description: Description) -> Need:
    """The newest thing in it."""
    return max(_needs(description), key=lambda each: each.level)


def fusing_level(activation: Description) -> Level:
    return (6, 2) if "CLIP" in activation.operator else level_numbers(KNOWN[activation.operator].level)


def short_name(description: Description) -> str:
    """Without ELEMENT_WISE_. REDUCE goes by its function."""
    return str(description.values.get("Function") or description.operator.removeprefix("ELEMENT_WISE_"))


def value_types(description: Description) -> list[DType]:
    roles = ("input",) if short_name(description).upper().startswith("ARG") else ("input", "output")
    tensors = (each for role in roles for each in description.tensors(role))
    return [tensor.layout.dtype for field, tensor in tensors if tensor and holds_values(field)]


def holds_values(field: str) -> bool:
    """Whether a tensor has the type that its operator works in, and not that of indices or conditions."""
    return not any(part in field for part in ("Indices", "Index", "Lengths", "Condition"))


def _needs(description: Description) -> Iterator[Need]:
    name, values, _ = description
    yield Need(level_numbers(KNOWN[name].level), name)
    for dtype in value_types(description):
        if level := _TYPE_LEVELS.get((short_name(description), str(dtype))):
            yield Need(level, f"{name} of {dtype}")
    for activation in filter(None, [values.get("FusedActivation"), *(values.get("ActivationDescs") or ())]):
        yield Need(fusing_level(activation), f"{name} with {activation.operator}")
    if values.get("PaddingMode") == "wrap":
        yield Need((6, 4), f"{name} that wraps")
    if name.startswith("MEAN_VARIANCE") and (values["ScaleTensor"] is None) != (values["BiasTensor"] is None):
        yield Need((5, 2), f"{name} with only one of a scale and a bias")
    if name == "ACTIVATION_SWISH" and not values["InputTensor"].layout.is_dense:  # until then its results were wrong
        yield Need((6, 3), f"{name} with strides")
