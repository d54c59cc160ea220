"""An operator as a replacement gets it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._emitting import FLOAT32, apply, cast, constant, formula
from pydxml.compute.ir._layout import Layout, dense
from pydxml.compute.ir._primitives import KNOWN
from pydxml.compute.ir._trace import Node, Value, current


class Operation(NamedTuple):
    name: str
    fields: dict[str, Any]  # as `emit_all` takes them
    inputs: list[Value]
    targets: list[Value]  # where its results go
    is_bare: bool

    @classmethod
    def of(cls, node: Node, work: Description) -> Self:
        trace, specified = current(), KNOWN[work.operator].fields
        counts = {field.count for field in specified}
        fields = {name: value for name, value in work.values.items() if name not in counts}
        ends: dict[str, list[Value]] = {"input": [], "output": []}
        regions = {"input": iter(node.inputs), "output": iter(node.outputs)}
        for field in (each for each in specified if each.role != "attribute"):
            found: list[Any] = []
            for tensor in fields[field.name] if field.count else [fields[field.name]]:
                if region := next(regions[field.role]):
                    ends[field.role].append(view := trace.view(region, tensor.layout))
                    found.append(view if field.role == "input" else dense(view.dtype, view.shape))
            fields[field.name] = found if field.count else next(iter(found), None)
        return cls(work.operator, fields, ends["input"], ends["output"], work.bare)

    @property
    def short(self) -> str:
        return self.name.removeprefix("ELEMENT_WISE_")

    @property
    def output(self) -> Layout:
        return dense(self.targets[0].dtype, self.targets[0].shape)

    def emit(self, *, bare: bool = False, **changes: Any) -> list[Value]:
        """The same operator, with some fields changed."""
        return current().emit(self.name, self.fields | changes, bare=bare)


# It returns the results, which are none if it has written the targets itself; or None, to decline.
Replacement: TypeAlias = Callable[[Operation], Value | Sequence[Value] | None]


def by(function: Callable[..., Value]) -> Replacement:
    """A formula of the operator's inputs, and then of its float attributes."""

    def replace(op: Operation) -> Value:
        x, *others = op.inputs
        if scale_bias := op.fields.get("ScaleBias"):
            x = apply("IDENTITY", cast(x, FLOAT32), ScaleBias=scale_bias)
        numbers = (constant(each, FLOAT32) for each in op.fields.values() if isinstance(each, float))
        return cast(formula(function, x, *others, *numbers), op.output.dtype)

    return replace
