"""Time and memory at ten times the operators and bytes, beside our own at one time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks import memory
from benchmarks.cases import Array, Case, Settings, Side, Trial, Unit, equal_to, timed
from benchmarks.rows.transfers import MIB, pattern
from pydxml import ops

GOAL = 12  # in proportion, with a fifth allowed for noise and caches
_START = np.arange(256, dtype=np.float32)

# For a size: the work, and the array that it must return.
Workload = Callable[[int], tuple[Callable[[], Any], Array]]


def tenfold(settings: Settings) -> Iterator[Case]:
    device = dx.Device(settings.adapter)
    start, one = device.tensor(_START), device.tensor(np.ones_like(_START))

    def chain(x: dx.Tensor, step: dx.Tensor, count: int) -> dx.Tensor:
        for _ in range(count):
            x = ops.add(x, step)
        return x

    def eager(count: int) -> tuple[Callable[[], Any], Array]:
        return lambda: chain(start, one, count).numpy(), _START + count

    def compiled(count: int) -> tuple[Callable[[], Any], Array]:
        return lambda: device.compile(chain, mode="replay")(start, one, count).numpy(), _START + count

    def replayed(count: int) -> tuple[Callable[[], Any], Array]:
        function = device.compile(chain, mode="replay")
        return lambda: function(start, one, count).numpy(), _START + count

    def round_trip(mebibytes: int) -> tuple[Callable[[], Any], Array]:
        data = pattern(mebibytes * MIB)
        return lambda: device.tensor(data).numpy(), data

    nodes = settings.pick(100, 3)
    yield from _cases(device, "{:,} eager operators", eager, settings.pick(1000, 10))
    yield from _cases(device, "{:,} MiB up and down", round_trip, settings.pick(64, 1))
    yield from _cases(device, "replaying {:,} operators", replayed, nodes)
    yield from _cases(device, "compiling {:,} operators", compiled, nodes)


def _cases(device: dx.Device, name: str, workload: Workload, size: int) -> Iterator[Case]:
    (small, few), (large, many) = workload(size), workload(10 * size)

    def case(title: str, cost: Callable[[Callable[[], Any]], Trial], unit: Unit) -> Case:
        tenth = Side(name.format(size), cost(small), equal_to(few), GOAL)
        return Case(f"{title}, {name.format(10 * size)}", Side("pydxml", cost(large), equal_to(many)), [tenth], unit)

    yield case("Time", timed, "seconds")
    yield case("Memory", lambda work: partial(memory.allocated, device, work), "bytes")
