"""DirectML's enums as lower-case names."""

from __future__ import annotations

from enum import StrEnum, auto
from functools import cache
from typing import Any

from pydxml.raw import one_of
from pydxml.raw.directml_operators import ENUMS


@cache
def enum_members(enum: str) -> dict[str, int]:
    """The members of a C enum, without their common prefix."""
    return {name.removeprefix(f"{enum}_").lower(): value for name, value in ENUMS[enum].items()}


def option(value: Any, enum: str, name: str) -> str:
    """The lower-case name of a member given by that name, as one of the classes below, or as the raw constant."""
    members = enum_members(enum)
    numbered = (member for member, number in members.items() if type(value) is int and value == number)
    return one_of(next(numbered, value), name, members)


class ReduceFunction(StrEnum):
    ARGMAX = auto()
    ARGMIN = auto()
    AVERAGE = auto()
    L1 = auto()
    L2 = auto()
    LOG_SUM = auto()
    LOG_SUM_EXP = auto()
    MAX = auto()
    MIN = auto()
    MULTIPLY = auto()
    SUM = auto()
    SUM_SQUARE = auto()


class MatrixTransform(StrEnum):
    NONE = auto()
    TRANSPOSE = auto()


class AxisDirection(StrEnum):
    INCREASING = auto()
    DECREASING = auto()


class ConvolutionDirection(StrEnum):
    FORWARD = auto()
    BACKWARD = auto()


class ConvolutionMode(StrEnum):
    CONVOLUTION = auto()
    CROSS_CORRELATION = auto()


class DepthSpaceOrder(StrEnum):
    DEPTH_COLUMN_ROW = auto()
    COLUMN_ROW_DEPTH = auto()


class InterpolationMode(StrEnum):
    NEAREST_NEIGHBOR = auto()
    LINEAR = auto()


class IsInfinityMode(StrEnum):
    EITHER = auto()
    POSITIVE = auto()
    NEGATIVE = auto()


class MultiheadAttentionMaskType(StrEnum):
    NONE = auto()
    KEY_SEQUENCE_LENGTH = auto()
    KEY_SEQUENCE_END_START = auto()
    KEY_QUERY_SEQUENCE_LENGTH_START_END = auto()
    BOOLEAN = auto()


class PaddingMode(StrEnum):
    CONSTANT = auto()
    EDGE = auto()
    REFLECTION = auto()
    SYMMETRIC = auto()
    WRAP = auto()


class RecurrentNetworkDirection(StrEnum):
    FORWARD = auto()
    BACKWARD = auto()
    BIDIRECTIONAL = auto()


class RoundingMode(StrEnum):
    HALVES_TO_NEAREST_EVEN = auto()
    TOWARD_ZERO = auto()
    TOWARD_INFINITY = auto()
