"""Making the shader kernels of one run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from pydxml.compute._description import Description
from pydxml.compute._device import BaseDevice
from pydxml.compute._layout import Layout
from pydxml.compute._trace import ALIGNMENT, Node, Region, Trace
from pydxml.compute.fusion._moves import output_of
from pydxml.compute.fusion._writing import TooLargeError, Writer
from pydxml.raw import d3d12
from pydxml.runtime import Descriptor, Pipeline, Register, ShaderKernel, Source, bits, compile_source

# -Gis forbids the rewriting of arithmetic that loses NaNs and infinities.
_ARGUMENTS = "fused.hlsl", "-E", "main", "-T", "cs_6_0", "-Gis"
_FORMATS = {1: d3d12.DXGI_FORMAT_R8_UINT, 2: d3d12.DXGI_FORMAT_R16_UINT, 4: d3d12.DXGI_FORMAT_R32_UINT}
# A value that is read through several views, or a broadcast, is worked out anew each time.
_MOST_REPEATED = 4
_WORTH_A_DISPATCH = 1 << 16  # steps


def made_by(node: Node) -> tuple[int, Layout]:
    assert isinstance(node.work, Description) and node.outputs[0]
    return node.outputs[0].variable, output_of(node.work)


def shaders(
    device: BaseDevice, trace: Trace, run: list[Node], rows: Mapping[int, int], uses: Counter[int]
) -> list[Node]:
    """One for each kind of output that later nodes need; or what the halves give, if that would be too much.

    `rows` has, for each variable that depends on a sweep, the length of that sweep's row.
    """
    layouts = dict(map(made_by, run))
    inside = Counter(region.variable for node in run for region in node.regions())
    kinds: defaultdict[tuple[int, int], list[int]] = defaultdict(list)  # by size and row
    for variable, layout in layouts.items():
        if uses[variable] > inside[variable]:
            kinds[layout.size, rows.get(variable, 0)].append(variable)
    for size, row in [*kinds]:
        if row > 1 and (size, 0) in kinds:  # a row's threads can make the others on the way
            kinds[size, row] += kinds.pop((size, 0))
    if len(kinds) == len(run) and rows.keys().isdisjoint(layouts):
        return run
    makers = dict(zip(layouts, run, strict=True))
    allowed = sum(_MOST_REPEATED * layout.size + _WORTH_A_DISPATCH for layout in layouts.values())
    try:
        writers = [Writer(makers, trace.constants, outputs, size) for (size, _), outputs in kinds.items()]
        if sum(len(each.operators) * each.size for each in writers) > allowed:
            raise TooLargeError
    except TooLargeError:
        halves = run[: len(run) // 2], run[len(run) // 2 :]
        return run if len(run) == 1 else [node for half in halves for node in shaders(device, trace, half, rows, uses)]
    pairs = zip(writers, kinds.values(), strict=True)
    return [_node(device, writer, {each: layouts[each] for each in outputs}) for writer, outputs in pairs]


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
