"""What the passes that join kernels begin with, since a joined kernel changes nothing in place."""

from __future__ import annotations

from pydxml.compute.ir._trace import Region, Trace
from pydxml.runtime import Copy


def is_whole(trace: Trace, region: Region) -> bool:
    return not region.start and region.nbytes == trace.sizes[region.variable]


def without_overwrites(trace: Trace) -> Trace:
    """Where a whole intermediate is overwritten, later nodes take the new one instead."""
    last_use = {region.variable: at for at, node in enumerate(trace.nodes) for region in node.regions()}
    outside = {*trace.given, *trace.constants}
    places = [(variable, 0) for variable in range(len(trace.sizes))]
    other = trace.with_nodes(())
    for at, node in enumerate(trace.nodes):
        if isinstance(node.work, Copy):
            source, target = node.regions()
            whole = all(is_whole(trace, each) and each.variable not in outside for each in (source, target))
            if whole and last_use[source.variable] == at and source.variable not in trace.results:
                places[target.variable] = places[source.variable]
                continue
        other.nodes.append(node.relocated(places))
    other.results = [places[variable][0] for variable in trace.results]
    return other
