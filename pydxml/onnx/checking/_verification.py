"""The report of `Session.verify`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydxml.onnx._plan import Workaround, folded
from pydxml.onnx.checking._comparing import OutputComparison
from pydxml.raw import ArgumentError


@dataclass(frozen=True)
class Verification:
    """It is true if every output and every kind of node agrees with the CPU's, and prints as a report."""

    outputs: tuple[OutputComparison, ...]
    notes: tuple[str, ...]
    workarounds: tuple[Workaround, ...]
    failure: str | None = None
    """The error, if the run failed on the device and not on the CPU."""
    node: str | None = None
    """The first node that differs."""
    cure: Mapping[str, Any] | None = None
    """Arguments of `Session` with which all agrees."""
    _save: Callable[[Path], Path] | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return not (self.failure or self.node) and all(each.agrees for each in self.outputs)

    def __str__(self) -> str:
        lines = [*self.notes, *(f"worked around: {each}" for each in folded(self.workarounds)), *map(str, self.outputs)]
        if self:
            return "\n".join([*lines, "the model agrees with the CPU"])
        if self.failure:
            lines.append(f"the run fails: {self.failure}")
        if self.node:
            lines.append(f"the first to differ is {self.node}")
        arguments = ", ".join(f"{name}={value!r}" for name, value in (self.cure or {}).items())
        return "\n".join(
            [*lines, f"it agrees with Session(..., {arguments})" if arguments else "no option makes it agree"]
        )

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the smallest part that differs, its inputs and the CPU's outputs. Returns the model's path."""
        if not self._save:
            raise ArgumentError("there is nothing to save: no node differs from the CPU")
        return self._save(Path(folder))
