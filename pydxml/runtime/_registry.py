"""The functions of `pydxml.ops`, by name.

The operator layer fills this in when it is imported, so that tensors can offer `a + b` without importing it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydxml.runtime._tensor import Tensor

OPERATORS: dict[str, Callable[..., Tensor]] = {}
