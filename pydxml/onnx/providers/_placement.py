"""Which nodes ONNX Runtime left on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_LISTED = 8


class CpuFallbackWarning(UserWarning):
    """Part of a model, beyond shape arithmetic, runs on the CPU."""

    __module__ = "pydxml"


class CpuNode(NamedTuple):
    name: str
    operator: str
    shape_arithmetic: bool
    """Whether it computes from shapes and constants alone, which is faster on the CPU."""


def complaint(nodes: Sequence[CpuNode], adapter: str) -> str | None:
    """A sentence about the nodes that are more than shape arithmetic, if there are any."""
    names = [
        f"{node.operator} {node.name!r}" if node.name else node.operator for node in nodes if not node.shape_arithmetic
    ]
    if not names:
        return None
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"DirectML on {adapter!r} leaves these nodes of the model to the CPU: {', '.join(names[:_LISTED])}{more}"
