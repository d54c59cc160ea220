"""A function, traced for one kind of call."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from pydxml.compute._arguments import substitute
from pydxml.compute._cache import Cache
from pydxml.compute._calls import check_writable, storage_of
from pydxml.compute._checking import disagreement
from pydxml.compute._device import BaseDevice
from pydxml.compute._grouping import into_graphs
from pydxml.compute._joining import Joiner
from pydxml.compute._lowering import Placement, lower, place
from pydxml.compute._outcome import Outcome
from pydxml.compute._plan import Plan
from pydxml.compute._replay import Replay
from pydxml.compute._resident import Resident
from pydxml.compute._trace import Trace
from pydxml.compute.fusion._runs import into_shaders
from pydxml.raw import ArgumentTypeError, LibraryError, UnsupportedError
from pydxml.runtime import Buffer, ShaderError, Snapshot, Storage, Stream, save_snapshots

CACHED_PLACEMENTS = 32


class Memory:
    """What all the compilations of one function share."""

    def __init__(self) -> None:
        self.weights: weakref.WeakValueDictionary[Hashable, Storage] = weakref.WeakValueDictionary()  # by contents
        self.snapshots: weakref.WeakValueDictionary[int, Snapshot] = weakref.WeakValueDictionary()  # by id of original
        self.written: set[int] = set()  # the serials of the captured buffers that it writes


class _Captured(NamedTuple):
    """The captured memory as a call finds it that writes none of it. A network has hundreds, so this is kept."""

    snapshot_changes: int
    storages: list[Storage]
    buffers: set[Buffer]
    outdated: bool


class Compilation:
    """Made with no lock held. Its other methods are called under the stream's."""

    def __init__(
        self,
        device: BaseDevice,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        inputs: Sequence[Resident],
        reached: set[Buffer],
        shared: Memory,
    ) -> None:
        """`reached` has the buffers of the tensors inside other arguments, which are read as they are at each call."""
        joiner, remaining = Joiner(device), iter(inputs)
        with joiner.tracing():
            self.outcome = Outcome(
                joiner, function, *substitute((args, kwargs), lambda _: joiner.argument(next(remaining)))
            )
        joiner.find_locals(shared.weights)
        self.outcome.settle(joiner)
        self.trace = trace = joiner.finished()
        self.written, self._alignment = trace.written(), trace.alignment()
        if not (self.outcome.has_tensors or joiner.stores or self.written):
            raise ArgumentTypeError(
                "a compiled function must return tensors, alone or in tuples, lists, dicts and dataclasses, or write "
                f"into some, and this returns {self.outcome.description}"
            )
        self.dtypes = [joiner.dtypes.get(variable) for variable in trace.given]

        records = {record.variable: record for record in joiner.captured.values()}
        self.snapshots: list[Snapshot] = []
        self._guards: list[Snapshot] = []  # values that Python saw, and that are not snapshots
        kept = [record for record in joiner.captured.values() if record.variable in joiner.written]
        # A tensor that it makes, writes and keeps is new state, which only the next trace sees as captured.
        self._single_use = self.outcome.has_strays or any(record.made for record in kept)
        with device._stream.lock:
            shared.written.update(record.storage.buffer.serial for record in kept)
            held: dict[int | None, Storage | Snapshot] = {}
            for record in joiner.captured.values():
                storage = held[record.variable] = record.storage
                if record.local or (record.made and record.variable is None):
                    continue
                if storage.buffer in reached or storage.buffer.serial in shared.written:
                    if record.observed:
                        self._guards.append(Snapshot(storage))
                    continue
                snapshot = Snapshot(storage) if record.variable is None else shared.snapshots.get(id(storage))
                if snapshot is None or snapshot.outdated:
                    snapshot = shared.snapshots[id(storage)] = Snapshot(storage, device._stream)
                self.snapshots.append(snapshot)
                held[record.variable] = snapshot
        self._captured = [held[variable] for variable in trace.given[len(inputs) :]]
        self._fixed = [
            variable
            for variable, each in zip(trace.given[len(inputs) :], self._captured, strict=True)
            if isinstance(each, Snapshot) or records[variable].local
        ]
        self._unwritten = _Captured(-1, [], set(), False)
        self._passed: Trace | None = None  # as the mode's pass leaves it
        self._replays: Cache[Replay] = Cache(CACHED_PLACEMENTS)
        self.complaint: str | None = None  # about graph mode, which the caller is yet to pass on
        self.checked = False
        self.unfused = ""  # why fused mode has no shaders

    def is_current(self, shared: Memory) -> bool:
        """False once the function must be traced again, although its arguments look the same."""
        if self._single_use or (self._guards and any(guard.outdated for guard in self._guards)):
            return False
        return not shared.written or not any(each.original.buffer.serial in shared.written for each in self.snapshots)

    def given(self, stream: Stream, inputs: Sequence[Resident]) -> tuple[list[Storage], list[Storage], Placement, bool]:
        """The storages of a call, its aligned memory and placement, and whether a snapshot in it is out of date."""
        storages, starts = [*map(storage_of, inputs)], [tensor._offset and tensor._start for tensor in inputs]
        if self._unwritten.snapshot_changes != stream.snapshot_changes:
            self._unwritten = self._find_captured(stream, set())
        captured = self._unwritten
        if not (self.written or any(starts)):
            storages += captured.storages
            return storages, storages, (), captured.outdated
        writes = {storages[at].buffer for at in self.written if at < len(inputs)}
        if max(self.written, default=-1) < len(inputs) and writes.isdisjoint(captured.buffers):
            memory, placement = place(storages, starts, self.written, self._alignment)
            return storages + captured.storages, memory + captured.storages, placement, captured.outdated
        captured = self._find_captured(stream, writes)
        storages, starts = storages + captured.storages, starts + [0] * len(captured.storages)
        return storages, *place(storages, starts, self.written, self._alignment), captured.outdated

    def _find_captured(self, stream: Stream, writes: set[Buffer]) -> _Captured:
        """A captured tensor that this call writes through an argument is not only read."""
        storages = [
            each if isinstance(each, Storage) else each.original if each.original.buffer in writes else each.memory
            for each in self._captured
        ]
        buffers = {each.buffer for each in (*storages, *(each.original for each in self.snapshots))}
        outdated = any(each.outdated and each.original.buffer not in writes for each in self.snapshots)
        return _Captured(stream.snapshot_changes, storages, buffers, outdated)

    def replay(self, device: BaseDevice, mode: str, memory: list[Storage], placement: Placement) -> Replay:
        if replay := self._replays.get(placement):
            return replay
        if self._passed is None:
            passes = {"graph": self._in_graphs, "fused": self._in_shaders}
            self._passed = passes[mode](device, memory) if mode in passes else self.trace
        plan = Plan(device, lower(self._passed, placement))
        return self._replays.put(placement, Replay(device, plan, placement, self.written))

    def run(
        self, device: BaseDevice, mode: str, inputs: Sequence[Resident], memory: list[Storage], placement: Placement
    ) -> list[Storage]:
        stream = device._stream
        for at in self.written:
            if at < len(inputs):
                check_writable(inputs[at])
        replay = self.replay(device, mode, memory, placement)
        if mode == "graph" and not self.checked:
            replay = self._checked(device, replay, memory, placement)
        for at in self.written:
            save_snapshots(stream, memory[at].buffer, writing=True)
        return replay.run(stream, memory)

    def _in_graphs(self, device: BaseDevice, memory: list[Storage]) -> Trace:
        # An NPU's driver needs its own copy of the weights. Elsewhere, one copy serves all shapes.
        owning = device.adapter.kind == "npu" and not self.written
        return into_graphs(self.trace, {each: memory[self.trace.given.index(each)] for each in self._fixed if owning})

    def _in_shaders(self, device: BaseDevice, memory: list[Storage]) -> Trace:
        try:
            return into_shaders(device, self.trace)
        except (LibraryError, ShaderError, UnsupportedError) as error:
            self.unfused = str(error)
            return self.trace

    def _checked(self, device: BaseDevice, graphs: Replay, memory: list[Storage], placement: Placement) -> Replay:
        """The replay to run now: that of the plain kernels, if the graphs disagree with it or cannot be checked yet."""
        try:
            plain = Plan(device, lower(self.trace, placement))
        except UnsupportedError:  # the device runs only graphs
            self.checked = True
            return graphs
        if not device._stream.held:  # else the comparison might wait for ever
            written = {at: self.dtypes[at] for at in self.written}
            results = self.outcome.result_layouts
            self.complaint = disagreement(device._stream, plain, graphs.plan, memory, placement, written, results)
            self.checked = True
            if self.complaint is None:
                return graphs
            self._passed = self.trace
            self._replays.clear()
        return Replay(device, plain, placement, self.written)
