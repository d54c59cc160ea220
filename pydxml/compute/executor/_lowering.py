"""Fitting a trace to where its tensors lie: the copies that alignment and aliasing call for, and those they spare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import TypeAlias

from pydxml.compute.ir._description import Description, whole_words
from pydxml.compute.ir._layout import dense
from pydxml.compute.ir._trace import Node, Region, Trace, Value, copying
from pydxml.compute.ir._view import Placeholder
from pydxml.runtime import Copy, ShaderKernel, Storage, as_dtype, uint4

# For each given variable: the bit at which it starts in the memory that it is given. Then, where that memory's buffer
# is written, the first variable with the same buffer, and the first with the very same memory; else its own position.
# It may end early: those left out start at 0, and share no buffer that is written.
Placement: TypeAlias = tuple[tuple[int, int, int], ...]


def place(
    storages: Sequence[Storage], starts: Sequence[int], written: Sequence[int], alignment: int
) -> tuple[list[Storage], Placement]:
    """The aligned memory to give for tensors that start at these bits of these storages, and how they lie in it."""
    memory, placement, step = [*storages], [], 8 * alignment
    buffers = {storages[at].buffer: at for at in reversed(written)} if written else {}
    places: dict[object, int] = {}
    for at, start in enumerate(starts):
        storage = storages[at]
        if start >= step:
            skipped = start // step * alignment
            storage = memory[at] = storage.window(skipped, storage.nbytes - skipped)
        if storage.buffer in buffers:
            placement.append((start % step, buffers[storage.buffer], places.setdefault(storage.place, at)))
        else:
            placement.append((start % step, at, at))
    return memory, tuple(placement)


def placed(trace: Trace, placement: Placement) -> Trace:
    """With its given variables where they lie. Those that are the very same memory become one."""
    other, places = trace.with_nodes(()), [(variable, 0) for variable in range(len(trace.sizes))]
    other.buffers = {}
    for variable, (start, group, twin) in zip(trace.given, placement, strict=False):
        places[variable] = (first := trace.given[twin]), start
        other.sizes[first] = max(other.sizes[first], -(-start // 8) + trace.sizes[variable])
        other.buffers[variable] = trace.given[group]
    other.nodes = [node.relocated(places) for node in trace.nodes] if placement else [*trace.nodes]
    return other


def lower(trace: Trace) -> Trace:
    """The work of a placed trace, in nodes that can each be launched as they are."""
    lowered = _Lowering(trace).trace
    used = {region.variable for node in lowered.nodes for region in node.regions()}
    lowered.constants = {variable: array for variable, array in lowered.constants.items() if variable in used}
    return lowered


class _Lowering:
    def __init__(self, trace: Trace) -> None:
        self.trace, self._buffers, nodes = trace.with_nodes(()), trace.buffers, [*trace.nodes]
        self._uses = Counter([*trace.results, *(region.variable for node in nodes for region in node.regions())])
        for at, node in enumerate(nodes):
            if not isinstance(node.work, Copy) and at + 1 < len(nodes) and isinstance(nodes[at + 1].work, Copy):
                following = nodes[at + 1 : at + 1 + len(node.outputs)]
                stores = [*takewhile(lambda each: isinstance(each.work, Copy), following)]
                node, nodes[at + 1 : at + 1 + len(stores)] = self._forwarded(node, stores)
            self._add(node)

    def _buffer(self, region: Region) -> int:
        return self._buffers.get(region.variable, region.variable)

    def _forwarded(self, node: Node, stores: list[Node]) -> tuple[Node, list[Node]]:
        """Have the node write straight to where its results are copied next, wherever it may."""
        outputs, remaining = [*node.outputs], []
        touched = Counter(self._buffer(region) for store in stores for region in store.regions())
        for store in stores:
            source, target = store.regions()
            at = next((at for at, each in enumerate(node.outputs) if each and each[:3] == source[:3]), None)
            if at is not None and self._uses[source.variable] == 2 and source.variable not in self._buffers:
                direct = Region(*target[:3], *(node.outputs[at] or ())[3:])
                others = [each for each in node.outputs if each and self._buffer(each) == self._buffer(target)]
                clashes = others or any(self._clashes(node, read, at, direct) for read in range(len(node.inputs)))
                if self._can_write(direct) and touched[self._buffer(target)] == 1 and not clashes:
                    outputs[at], store = direct, copying(target, target)
                elif isinstance(node.work, Description) and node.work.reads_its_outputs:
                    self._copy(source, target)
            remaining.append(store)
        return node._replace(outputs=tuple(outputs)), remaining

    def _add(self, node: Node) -> None:
        if isinstance(node.work, Copy):
            source, target = node.regions()
            self._copy(target, source)
            return
        outputs = [each if each is None or self._can_write(each) else self._spare(each) for each in node.outputs]
        inputs, written_buffers = [*node.inputs], {self._buffer(each) for each in outputs if each}
        for read, region in enumerate(node.inputs):
            shares = region and self._buffer(region) in written_buffers
            clashes = shares and any(each and self._clashes(node, read, at, each) for at, each in enumerate(outputs))
            if region and (clashes or not self._can_read(region)):
                inputs[read] = self._spare(region)
        self.trace.nodes.append(Node(node.work, tuple(inputs), tuple(outputs)))
        for wanted, written in zip(node.outputs, outputs, strict=True):
            if wanted and written:
                self._copy(wanted, written)

    def _clashes(self, node: Node, read: int, written: int, target: Region) -> bool:
        """One buffer cannot be both read and written, except by a kernel that works in place."""
        source, work = node.inputs[read], node.work
        if source is None or self._buffer(source) != self._buffer(target):
            return False
        if isinstance(work, ShaderKernel):
            return source[:2] != target[:2] or (read, written) not in work.in_place
        if not (isinstance(work, Description) and source[:2] == target[:2] and work.works_in_place(read, written)):
            return True
        return [*work.tensors("input")][read][1] != [*work.tensors("output")][written][1]

    def _can_read(self, region: Region) -> bool:
        # Every buffer ends on a whole word.
        return not region.start % (8 * region.alignment) and region.room <= whole_words(region.nbytes)

    def _can_write(self, region: Region) -> bool:
        """A kernel may write up to the end of its room, where a view's neighbours can be."""
        last = region.start // 8 + region.nbytes == self.trace.sizes[region.variable]
        alone = region.room <= region.nbytes or (last and region.variable not in self._buffers)
        return alone and self._can_read(region)

    def _spare(self, region: Region) -> Region:
        """A copy in a variable of its own."""
        spare = region._replace(variable=self.trace.variable(max(region.nbytes, region.room)), start=0)
        self._copy(spare, region)
        return spare

    def _copy(self, target: Region, source: Region) -> None:
        if source[:2] == target[:2] or not source.length:
            return
        if source.start % 8:
            source = self._shifted(source)
        elif self._buffer(source) == self._buffer(target):  # a buffer cannot be in both copy states
            source = self._spare(source)
        self.trace.nodes.append(copying(target, source))

    def _shifted(self, source: Region) -> Region:
        """4-bit elements that start inside a byte, moved to the start of one. No copy can do that."""
        trace, first = self.trace, len(self.trace.nodes)
        from_byte = Value(Placeholder(trace, source.variable, 0), dense(uint4, [source.length // 4 + 1]))
        floats = trace.repack(from_byte._view(from_byte._layout, source.start // 4 - 1), as_dtype("float32"))
        shifted = trace.repack(floats[1:], uint4)
        nodes, trace.nodes[first:] = trace.nodes[first:], []
        for node in nodes:
            self._add(node)
        return shifted.region()
