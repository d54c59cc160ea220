"""The functions of `pydxml.ops`, by name.

The operator layer fills this in when it is imported, so that tensors can offer `a + b` without importing it.
"""

from collections.abc import Callable
from typing import Any

OPERATORS: dict[str, Callable[..., Any]] = {}
