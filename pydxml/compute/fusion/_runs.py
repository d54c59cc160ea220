"""Finding the runs of kernels in a trace that can become shaders."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pydxml.compute._compiler import create_operator
from pydxml.compute._description import Description
from pydxml.compute._device import BaseDevice
from pydxml.compute._overwrites import is_whole, without_overwrites
from pydxml.compute._trace import ALIGNMENT, Node, Trace
from pydxml.compute.fusion._formulas import ALL, FLOATS, FORMULAS, formula_of
from pydxml.compute.fusion._moves import MOVES, inputs_of, output_of
from pydxml.compute.fusion._shaders import made_by, shaders
from pydxml.compute.fusion._sweeps import sweep_of
from pydxml.raw import UnsupportedError, d3d12
from pydxml.runtime import bits, host_dtype

FUSABLE = frozenset({*MOVES, *(line.split()[0] for line in FORMULAS)})

_MOST_ELEMENTS = 1 << d3d12.D3D12_REQ_BUFFER_RESOURCE_TEXEL_COUNT_2_TO_EXP  # in a view of a buffer
_LARGEST_HALF = 65504
_MOST_KERNELS = 128  # in one run
_BARE = {"ELEMENT_WISE_ADD1": "ELEMENT_WISE_ADD", "GEMM": "GEMM"}  # without an activation
_MOST_JOINED = 4  # each element of a join reads all its inputs


class UnfusedWarning(RuntimeWarning):
    """A function in fused mode runs unfused: there is no HLSL compiler, or the device will not run the shaders."""

    __module__ = "pydxml"


class _Run:
    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}  # by the variable that each makes
        self.rows: dict[int, int] = {}  # for each variable that depends on a sweep, the length of that sweep's row
        self.read: set[int] = set()

    def take(self, node: Node) -> bool:
        """Add the node, unless something that it reads must be in memory first."""
        work, (variable, output) = node.work, made_by(node)
        assert isinstance(work, Description)
        formula = formula_of(work)
        rows = {sweep.row} if formula and formula.statistics and (sweep := sweep_of(work)) else set()
        for at, (region, layout) in enumerate(zip(filter(None, node.inputs), inputs_of(work), strict=True)):
            if region.variable not in self.nodes:
                continue
            _, source = made_by(self.nodes[region.variable])
            if bits(layout.dtype) != bits(source.dtype) or (work.operator == "GEMM" and at < 2):
                return False
            if region.variable in self.rows:  # only the group of its row has it
                if not (formula and layout.is_dense and source.size == layout.size == output.size):
                    return False
                rows.add(self.rows[region.variable])
        if len(rows) > 1 or len(self.nodes) == _MOST_KERNELS:
            return False
        self.nodes[variable] = node
        if rows:
            self.rows[variable] = rows.pop()
        self.read.update(region.variable for region in node.inputs if region)
        return True


def into_shaders(device: BaseDevice, trace: Trace) -> Trace:
    """The caller holds the stream's lock."""
    if device.adapter.compute_only:
        raise UnsupportedError(f"{trace.stream.name} has no typed buffers, which the shaders write")
    trace = without_overwrites(trace)
    nodes, trace.nodes = [part for node in trace.nodes for part in _unfolded(trace, node)], []
    uses = Counter([*trace.results, *(region.variable for node in nodes for region in node.regions())])
    given, known, run = {*trace.given}, {*trace.given, *trace.constants}, _Run()
    works = {id(node.work): node.work for node in nodes}  # a network's layers share them
    fusable = {key for key, work in works.items() if isinstance(work, Description) and _can_fuse(trace, work)}

    def end(run: _Run) -> _Run:
        trace.nodes += shaders(device, trace, [*run.nodes.values()], run.rows, uses)
        return _Run()

    for node in nodes:
        written = {region.variable for region in node.outputs if region}
        is_new = written.isdisjoint(known) and all(is_whole(trace, region) for region in node.outputs if region)
        known |= written
        if is_new and id(node.work) in fusable:
            while not run.take(node):
                run = end(run)
            continue
        # It goes ahead of a run that it has nothing to do with. Given variables may share memory.
        changed = written if written.isdisjoint(given) else written | given
        if not changed.isdisjoint(run.read) or any(region.variable in run.nodes for region in node.regions()):
            run = end(run)
        trace.nodes.append(node)
    end(run)
    used = {region.variable for node in trace.nodes for region in node.regions()}
    trace.constants = {variable: array for variable, array in trace.constants.items() if variable in used}
    return trace


def _unfolded(trace: Trace, node: Node) -> list[Node]:
    """DirectML runs the relu of a sum or a product as a second pass. As a node of its own, it can join a shader."""
    work, output = node.work, next(iter(node.outputs), None)
    if not (isinstance(work, Description) and work.operator in _BARE and output):
        return [node]
    relu, tensor = work.values["FusedActivation"], work.values["OutputTensor"]
    if not relu or relu.operator != "ACTIVATION_THRESHOLDED_RELU":
        return [node]
    bare = Description(_BARE[work.operator], {**work.values, "FusedActivation": None})
    if not _can_fuse(trace, bare):
        return [node]
    between = output._replace(variable=trace.variable(output.nbytes), start=0)
    activation = Description(relu.operator, {**relu.values, "InputTensor": tensor, "OutputTensor": tensor})
    return [Node(bare, node.inputs, (between,)), Node(activation, (between,), (output,))]


def _can_fuse(trace: Trace, work: Description) -> bool:
    if work.operator not in FUSABLE:
        return False
    create_operator(trace.stream, work).close()  # what DirectML would refuse is refused here too
    output, inputs = output_of(work), inputs_of(work)
    in_views = all(str(each.dtype) in ALL and each.span + ALIGNMENT <= _MOST_ELEMENTS for each in (*inputs, output))
    if not (in_views and output.is_dense and all(each.size <= _MOST_ELEMENTS for each in inputs)):
        return False
    if work.operator in MOVES:
        return len(inputs) <= _MOST_JOINED
    if not (formula := formula_of(work)) or (formula.statistics and not sweep_of(work)):
        return False
    source = (inputs or [output])[-1].dtype
    numbers = [abs(each) for each in work.values.values() if isinstance(each, float)]
    return (
        str(source) in formula.dtypes
        and (source != "float16" or all(each <= _LARGEST_HALF for each in numbers))  # DirectML would make them that
        and work.values.get("Exponent", 1) > 0  # drivers differ on 0 to such a power
        and (work.values.get("ScaleBias") is None or str(source) in FLOATS)
        and (
            work.operator != "CAST"
            or str(output.dtype) in FLOATS
            or np.can_cast(host_dtype(source), host_dtype(output.dtype))
        )
    )
