"""A formula as a function in HLSL. It is written once, from a trace of the formula over single elements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._layout import dense
from pydxml.compute.ir._shaders import fits, holder
from pydxml.compute.ir._trace import Trace
from pydxml.compute.passes.fusion._lines import bits_of, line_of, step
from pydxml.compute.rewrite._rewriting import rewritten
from pydxml.runtime import Copy, Stream


class Function(NamedTuple):
    name: str
    definitions: tuple[str, ...]  # those of the functions that it calls, and then its own


_written: dict[Hashable, Function | None] = {}


def is_element_wise(stream: Stream, work: Description) -> bool:
    """Whether it has an expression in HLSL."""
    inputs, outputs = work.layouts("input"), work.layouts("output")
    if not all(fits(stream, each) for each in (*inputs, *outputs)):
        return False
    if work.operator == "FORMULA":
        return function_of(stream, work) is not None
    line = line_of(work)
    return bool(
        line
        and all(
            str(each.dtype) in line.dtypes for each in (inputs or outputs)[-1:] + outputs * (work.operator == "CAST")
        )
    )


def function_of(stream: Stream, work: Description) -> Function | None:
    """None if the formula has a step that no shader on this device can take."""
    types = tuple(each.dtype for each in work.layouts("input"))
    key = work.values["Formula"], types, stream.settings.fast_math, stream.has_wide_integers
    if key not in _written:
        _written[key] = _write(stream, work)
    return _written[key]


def _write(stream: Stream, work: Description) -> Function | None:
    formula, trace = work.values["Formula"], Trace(stream)
    arguments = [trace.argument(dense(each.dtype, ())) for each in work.layouts("input")]
    with trace.active():
        result = formula(*arguments)
    trace = rewritten(trace, lambda each: is_element_wise(stream, each))
    names = {variable: f"v{variable}" for variable in trace.given}
    names |= {variable: bits_of(array) for variable, array in trace.constants.items()}
    uses = Counter(region.variable for node in trace.nodes for region in node.inputs if region)
    definitions: list[str] = []
    lines: list[str] = []
    for node in trace.nodes:
        *operands, made = (region.variable for region in node.regions())
        inputs, part = [names[each] for each in operands], node.work
        if isinstance(part, Copy):
            names[made] = inputs[0]
            continue
        if not (isinstance(part, Description) and is_element_wise(stream, part)):
            return None
        if line := line_of(part):
            names[made] = step(part, line, inputs, {})
        elif called := function_of(stream, part):
            definitions += called.definitions
            names[made] = f"{called.name}({', '.join(inputs)})"
            if uses[made] == 1:  # left in its place, it runs only where a condition picks it
                continue
        lines.append(f"    {holder(part.layouts('output')[0].dtype)} v{made} = {names[made]};")
        names[made] = f"v{made}"
    name = "_".join(
        ["formula", formula.__module__.rpartition(".")[2], formula.__name__, *(str(x.dtype) for x in arguments)]
    )
    parameters = ", ".join(f"{holder(each.dtype)} {names[each._storage.variable]}" for each in arguments)
    own = [
        f"{holder(result.dtype)} {name}({parameters}) {{",
        *lines,
        f"    return {names[result._storage.variable]};",
        "}",
    ]
    return Function(name, (*definitions, "\n".join(own)))
