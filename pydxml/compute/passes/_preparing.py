"""From the trace of some calls to the kernels that a plan runs."""

from __future__ import annotations

from typing import Literal

from pydxml.compute.executor._lowering import Placement, lower, placed
from pydxml.compute.ir._description import Description
from pydxml.compute.ir._shaders import NoShadersError
from pydxml.compute.ir._trace import Node, Trace
from pydxml.compute.passes.fusion._runs import into_shaders
from pydxml.compute.rewrite._rewriting import rewritten


def prepared(trace: Trace, placement: Placement, shaders: Literal["each call", "all calls"]) -> tuple[Trace, str]:
    """The lowered trace. If it is made of DirectML's operators because there are no shaders, also the reason."""
    trace = _checked_once(placed(trace, placement))
    try:
        if trace.stream.adapter.compute_only:
            raise NoShadersError(f"{trace.stream.name} has no typed buffers, which the shaders write")
        return lower(into_shaders(trace, across_calls=shaders == "all calls")), ""
    except NoShadersError as error:
        return lower(rewritten(trace)), str(error)


def _checked_once(trace: Trace) -> Trace:
    """Each layer of a decoder checks the same position."""
    checked: dict[int, set[object]] = {}  # by buffer
    nodes: list[Node] = []
    for node in trace.nodes:
        if isinstance(node.work, Description) and node.work.operator == "CHECK_INDICES":
            indices = next(node.regions())
            earlier = checked.setdefault(trace.buffers.get(indices.variable, indices.variable), set())
            if (check := (indices, *node.work.values.values())) in earlier:
                continue
            earlier.add(check)
        for region in filter(None, node.outputs):
            checked.pop(trace.buffers.get(region.variable, region.variable), None)
        nodes.append(node)
    return trace.with_nodes(nodes)
