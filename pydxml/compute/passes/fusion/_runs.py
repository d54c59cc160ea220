"""Finding the runs of kernels in a trace that can become shaders."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._shaders import fits
from pydxml.compute.ir._trace import Node, Trace
from pydxml.compute.passes._overwrites import is_whole, without_overwrites
from pydxml.compute.passes.fusion._functions import is_element_wise
from pydxml.compute.passes.fusion._lines import FLOATS, LINES, line_of
from pydxml.compute.passes.fusion._moves import MOVES
from pydxml.compute.passes.fusion._shaders import shaders
from pydxml.compute.passes.fusion._sweeps import sweep_of
from pydxml.compute.passes.fusion._writing import made_by
from pydxml.compute.rewrite._faults import LARGEST_HALF
from pydxml.compute.rewrite._rewriting import rewritten
from pydxml.compute.rewrite._table import matching
from pydxml.runtime import DType, Stream, bits, host_dtype

FUSABLE = frozenset({*MOVES, *(line.split()[0] for line in LINES)})
_MOST_KERNELS = 128  # in one run
_MOST_JOINED = 4  # each element of a join reads all its inputs


class _Run:
    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}  # by the variable that each makes
        self.rows: dict[int, int] = {}  # for each variable that depends on a sweep, the length of that sweep's row
        self.read: set[int] = set()

    def take(self, node: Node) -> bool:
        """Add the node, unless something that it reads must be in memory first."""
        work, (variable, output) = node.work, made_by(node)
        assert isinstance(work, Description)
        line = line_of(work)
        rows = {sweep.row} if line and line.statistics and (sweep := sweep_of(work)) else set()
        for at, (region, layout) in enumerate(zip(filter(None, node.inputs), work.layouts("input"), strict=True)):
            if region.variable not in self.nodes:
                continue
            _, source = made_by(self.nodes[region.variable])
            if bits(layout.dtype) != bits(source.dtype) or (work.operator == "GEMM" and at < 2):
                return False
            if region.variable in self.rows:  # only the group of its row has it
                if work.operator in MOVES or not (layout.is_dense and source.size == layout.size == output.size):
                    return False
                rows.add(self.rows[region.variable])
        if len(rows) > 1 or len(self.nodes) == _MOST_KERNELS:
            return False
        self.nodes[variable] = node
        if rows:
            self.rows[variable] = rows.pop()
        self.read.update(region.variable for region in node.inputs if region)
        return True


def into_shaders(trace: Trace, *, across_calls: bool) -> Trace:
    """Within one call, a shader serves every shape and view. One that joins calls is written for these very tensors."""
    verdicts: dict[int, tuple[Description, bool]] = {}  # by id: a network's layers share them

    def can_fuse(work: object) -> bool:
        if isinstance(work, Description) and id(work) not in verdicts:
            verdicts[id(work)] = work, _can_fuse(trace.stream, work, sweeps=across_calls)
        return id(work) in verdicts and verdicts[id(work)][1]

    trace = without_overwrites(rewritten(trace, can_fuse))
    nodes, trace.nodes = trace.nodes, []
    uses = Counter([*trace.results, *(region.variable for node in nodes for region in node.regions())])
    given, known, run, call = {*trace.given}, {*trace.given, *trace.constants}, _Run(), 0

    def end(run: _Run) -> _Run:
        if run.nodes:
            trace.nodes += shaders(trace, [*run.nodes.values()], run.rows, uses, generic=not across_calls)
        return _Run()

    for node in nodes:
        if node.call != call and not across_calls:
            run, call = end(run), node.call
        written = {region.variable for region in node.outputs if region}
        is_new = written.isdisjoint(known) and all(is_whole(trace, region) for region in node.outputs if region)
        known |= written
        if is_new and can_fuse(node.work):
            while not run.take(node):
                run = end(run)
            continue
        # It goes ahead of a run that it has nothing to do with. Given variables may share memory.
        changed = written if written.isdisjoint(given) else written | given
        if not changed.isdisjoint(run.read) or any(region.variable in run.nodes for region in node.regions()):
            run = end(run)
        trace.nodes.append(node)
    end(run)
    return trace


def _can_fuse(stream: Stream, work: Description, *, sweeps: bool) -> bool:
    if work.operator != "FORMULA" and work.operator not in FUSABLE:
        return False
    inputs, (output,) = work.layouts("input"), work.layouts("output")
    if not output.is_dense or (work.bare and any(each.kind != "limit" for each in matching(work, stream))):
        return False
    if work.operator in MOVES:
        return len(inputs) <= _MOST_JOINED and all(fits(stream, each) for each in (*inputs, output))
    if not is_element_wise(stream, work) or (
        (line := line_of(work)) and line.statistics and not (sweeps and sweep_of(work))
    ):
        return False
    source = (inputs or [output])[-1].dtype
    numbers = [abs(each) for each in work.values.values() if isinstance(each, float)]
    return (
        (source != "float16" or all(each <= LARGEST_HALF for each in numbers))  # DirectML would make them that
        and work.values.get("Exponent", 1) > 0  # drivers differ on 0 to such a power
        and work.operator != "ELEMENT_WISE_POW"
        and (work.values.get("ScaleBias") is None or str(source) in FLOATS)
        and not (work.operator == "CAST" and work.bare and not _is_safe_cast(source, output.dtype))
    )


def _is_safe_cast(source: DType, target: DType) -> bool:
    """DirectML's own kernel saturates an integer that does not fit."""
    return str(target) in FLOATS or bool(np.can_cast(host_dtype(source), host_dtype(target)))
