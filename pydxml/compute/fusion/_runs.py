"""Finding the runs of element-wise kernels in a trace, and making kernels of their shaders."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from pydxml.compute._compiler import create_operator
from pydxml.compute._description import Description
from pydxml.compute._device import BaseDevice
from pydxml.compute._layout import Layout
from pydxml.compute._overwrites import is_whole, without_overwrites
from pydxml.compute._trace import ALIGNMENT, Node, Region, Trace
from pydxml.compute.fusion._formulas import ALL, FLOATS, FORMULAS, formula_of, row_length
from pydxml.compute.fusion._moves import MOVES, inputs_of, output_of
from pydxml.compute.fusion._writing import CutError, Writer, threads_for
from pydxml.raw import UnsupportedError, d3d12
from pydxml.runtime import Descriptor, Pipeline, Register, ShaderKernel, Source, bits, compile_source, host_dtype

FUSABLE = frozenset({*MOVES, *(line.split()[0] for line in FORMULAS)})

# -Gis forbids the rewriting of arithmetic that loses NaNs and infinities.
_ARGUMENTS = "fused.hlsl", "-E", "main", "-T", "cs_6_0", "-Gis"
_FORMATS = {1: d3d12.DXGI_FORMAT_R8_UINT, 2: d3d12.DXGI_FORMAT_R16_UINT, 4: d3d12.DXGI_FORMAT_R32_UINT}
_MOST_ELEMENTS = 1 << d3d12.D3D12_REQ_BUFFER_RESOURCE_TEXEL_COUNT_2_TO_EXP  # in a view of a buffer
_LARGEST_HALF = 65504
_MOST_KERNELS = 128  # in one run
_MOST_JOINED = 4  # each element of a join reads all its inputs
_LONGEST_ROW = 4096  # one group of threads takes a whole row
# A value that is read through several views, or a broadcast, is worked out anew each time.
_MOST_REPEATED = 4
_WORTH_A_DISPATCH = 1 << 16  # steps


class UnfusedWarning(RuntimeWarning):
    """A function in fused mode runs unfused: there is no HLSL compiler, or the device will not run the shaders."""

    __module__ = "pydxml"


def into_shaders(device: BaseDevice, trace: Trace) -> Trace:
    """The caller holds the stream's lock."""
    if device.adapter.compute_only:
        raise UnsupportedError(f"{trace.stream.name} has no typed buffers, which the shaders write")
    trace = without_overwrites(trace)
    nodes, trace.nodes = trace.nodes, []
    uses = Counter([*trace.results, *(region.variable for node in nodes for region in node.regions())])
    given, known = {*trace.given}, {*trace.given, *trace.constants}
    run: dict[int, Node] = {}  # by the variable that each makes
    read: set[int] = set()
    works = {id(node.work): node.work for node in nodes}  # a network's layers share them
    fusable = {key for key, work in works.items() if isinstance(work, Description) and _can_fuse(trace, work)}
    for node in nodes:
        written = {region.variable for region in node.outputs if region}
        is_new = written.isdisjoint(known) and all(is_whole(trace, region) for region in node.outputs if region)
        fits = is_new and id(node.work) in fusable
        known |= written
        if fits:
            ends_run = len(run) == _MOST_KERNELS or _reads_in_other_widths(node, run)
        else:  # it goes ahead of a run that it has nothing to do with. Given variables may share memory
            changed = written if written.isdisjoint(given) else written | given
            ends_run = not changed.isdisjoint(read) or any(region.variable in run for region in node.regions())
        if ends_run:
            trace.nodes += _fused(device, trace, [*run.values()], uses)
            run, read = {}, set()
        if fits:
            run[written.pop()] = node
            read.update(region.variable for region in node.inputs if region)
        else:
            trace.nodes.append(node)
    trace.nodes += _fused(device, trace, [*run.values()], uses)
    used = {region.variable for node in trace.nodes for region in node.regions()}
    trace.constants = {variable: array for variable, array in trace.constants.items() if variable in used}
    return trace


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
    if not (formula := formula_of(work)) or (formula.statistics and not _suits_a_group(row_length(work), output.size)):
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


def _suits_a_group(row: int, size: int) -> bool:
    """Many short rows would leave most threads idle."""
    return row <= _LONGEST_ROW and size // row * threads_for(row) <= _MOST_REPEATED * size + _WORTH_A_DISPATCH


def _output(node: Node) -> tuple[int, Layout]:
    assert isinstance(node.work, Description) and node.outputs[0]
    return node.outputs[0].variable, output_of(node.work)


def _reads_in_other_widths(node: Node, run: dict[int, Node]) -> bool:
    assert isinstance(node.work, Description)
    return any(
        region.variable in run and bits(layout.dtype) != bits(_output(run[region.variable])[1].dtype)
        for region, layout in zip(filter(None, node.inputs), inputs_of(node.work), strict=True)
    )


def _fused(device: BaseDevice, trace: Trace, run: list[Node], uses: Counter[int]) -> list[Node]:
    """A shader for each size of output that later nodes need; or what two parts give, if the run must be cut."""
    if len(run) < 2:
        return run
    layouts = dict(map(_output, run))
    makers = dict(zip(layouts, run, strict=True))
    inside = Counter(region.variable for node in run for region in node.regions())
    by_size: defaultdict[int, list[int]] = defaultdict(list)
    for variable, layout in layouts.items():
        if uses[variable] > inside[variable]:
            by_size[layout.size].append(variable)
    if len(by_size) == len(run):
        return run
    allowed = sum(_MOST_REPEATED * layout.size + _WORTH_A_DISPATCH for layout in layouts.values())
    try:
        writers = [Writer(makers, trace.constants, outputs, size) for size, outputs in by_size.items()]
        if sum(len(each.operators) * each.size for each in writers) > allowed:
            raise CutError
    except CutError as cut:
        at = len(run) // 2 if cut.variable is None else min([*makers].index(cut.variable) + 1, len(run) - 1)
        return [node for part in (run[:at], run[at:]) for node in _fused(device, trace, part, uses)]
    return [_node(device, writer, {each: layouts[each] for each in by_size[writer.size]}) for writer in writers]


def _node(device: BaseDevice, writer: Writer, outputs: dict[int, Layout]) -> Node:
    reads = tuple(writer.reads.values())
    writes = tuple(Region(variable, 0, 8 * each.nbytes, ALIGNMENT, each.nbytes) for variable, each in outputs.items())
    buffers = [
        Descriptor(f"input{at}", "uav", d3d12.DXGI_FORMAT_R32_TYPELESS, 4, each.room // 4, 0, False, read_only=True)
        for at, each in enumerate(reads)
    ]
    in_place = set()
    for at, layout in enumerate(outputs.values()):
        width = bits(layout.dtype) // 8
        in_place |= {(read, at) for read in writer.reads_in_place(8 * width)}
        buffers.append(Descriptor(f"output{at}", "uav", _FORMATS[width], width, layout.size, 0, False))

    source = Source(writer.text, _ARGUMENTS)
    names = dict.fromkeys(each.removeprefix("ELEMENT_WISE_").removeprefix("ACTIVATION_") for each in writer.operators)
    name = f"fused({', '.join(sorted(names))})"
    key = source.text, name, *buffers
    if (kernel := device._kernels.get(key)) is None:
        registers = [Register("uav", len(buffers), 0, 0)]
        pipeline = Pipeline(device._stream, name, compile_source(*source).bytecode, registers, (6, 0), 0, source)
        kernel = ShaderKernel(pipeline, tuple(buffers), writer.groups, in_place=frozenset(in_place))
        device._kernels.put(key, kernel)
    return Node(kernel, reads, writes)
