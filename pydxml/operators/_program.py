"""The replay of one traced call: a kernel for each node, dispatched in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydxml.operators._compiler import kernel_for
from pydxml.operators._trace import Node, Trace
from pydxml.runtime._device import Device
from pydxml.runtime._kernel import Kernel
from pydxml.runtime._pool import Storage
from pydxml.runtime._tensor import Tensor


class Step(NamedTuple):
    kernel: Kernel
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


_ABSENT = -1  # the last value, which stays None


class Program:
    """Holds no Device, so that one that is dropped is freed although its cache is full of these."""

    def __init__(self, trace: Trace, results: Sequence[Tensor]) -> None:
        self.results = [(trace.value_of(tensor), tensor._layout) for tensor in results]
        self.nodes = trace.nodes
        self.steps = [_step(trace.device, node) for node in trace.nodes]
        self.sizes = trace.sizes
        self.start: list[Any] = [*map(trace.constants.get, range(len(trace.sizes))), None]

    def run(self, device: Device, inputs: Sequence[Tensor], targets: dict[int, Storage] | None = None) -> list[Tensor]:
        """`targets` has memory for values that are not to be allocated. The caller holds the queue's lock."""
        values, allocate = self.start.copy(), device._pool.allocate
        values[: len(inputs)] = [tensor._readable() for tensor in inputs]
        for value, storage in (targets or {}).items():
            values[value] = storage
        for kernel, reads, writes in self.steps:
            for value in writes:
                if value != _ABSENT and values[value] is None:
                    values[value] = allocate(self.sizes[value])
            kernel.dispatch([values[value] for value in reads], [values[value] for value in writes])
        return [Tensor._make(device, values[value] or allocate(0), layout, 0) for value, layout in self.results]


def _step(device: Device, node: Node) -> Step:
    reads, writes = (tuple(_ABSENT if value is None else value for value in end) for end in (node.inputs, node.outputs))
    return Step(kernel_for(device, node.description), reads, writes)
