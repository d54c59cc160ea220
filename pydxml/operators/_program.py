"""The replay of one traced call: a kernel for each node, dispatched in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from pydxml.operators._compiler import kernel_for
from pydxml.operators._trace import Node, Trace
from pydxml.runtime._device import Device
from pydxml.runtime._kernel import Kernel
from pydxml.runtime._pool import Storage, size_class
from pydxml.runtime._tensor import Tensor


class Step(NamedTuple):
    kernel: Kernel
    made: list[tuple[int, int, int]]  # each output's value, bytes and size class
    inputs: Callable[[list[Any]], Sequence[Storage | None]]
    outputs: Callable[[list[Any]], Sequence[Storage | None]]


_ABSENT = -1  # the last value, which stays None


class Program:
    """Holds no Device, so that one that is dropped is freed although its cache is full of these."""

    def __init__(self, trace: Trace, results: Sequence[Tensor]) -> None:
        self.results = [(trace.value_of(tensor), tensor._layout) for tensor in results]
        self.nodes = trace.nodes
        self.steps = [_step(trace, node) for node in trace.nodes]
        self.sizes = trace.sizes
        self.start: list[Any] = [*map(trace.constants.get, range(len(trace.sizes))), None]

    def run(self, device: Device, inputs: Sequence[Tensor], targets: dict[int, Storage] | None = None) -> list[Tensor]:
        """`targets` has memory for values that are not to be allocated. The caller holds the queue's lock."""
        values, allocate = self.start.copy(), device._pool.allocate
        for value, tensor in enumerate(inputs):
            values[value] = tensor._readable()
        if targets:
            for value, storage in targets.items():
                values[value] = storage
        for kernel, made, reads, writes in self.steps:
            for value, nbytes, size in made:
                if values[value] is None:
                    values[value] = allocate(nbytes, size)
            kernel.dispatch(reads(values), writes(values))
        return [Tensor._make(device, values[value] or allocate(0), layout, 0) for value, layout in self.results]


def _step(trace: Trace, node: Node) -> Step:
    made = [(value, trace.sizes[value], size_class(trace.sizes[value])) for value in node.outputs if value is not None]
    return Step(kernel_for(trace.device, node.description), made, _picker(node.inputs), _picker(node.outputs))


def _picker(ends: Sequence[int | None]) -> Callable[[list[Any]], Sequence[Storage | None]]:
    places = [_ABSENT if value is None else value for value in ends]
    if len(places) > 1:
        return itemgetter(*places)
    # itemgetter gives one item bare, and a slice as a list.
    return itemgetter(slice(places[0], places[0] + 1 or None) if places else slice(0))
