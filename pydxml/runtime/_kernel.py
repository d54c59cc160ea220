"""Initializing compiled DirectML operators and recording their dispatches."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from pydxml.raw import check, directml
from pydxml.runtime._batch import Batch
from pydxml.runtime._buffer import Buffer
from pydxml.runtime._pool import Pool, Storage
from pydxml.runtime._queue import Queue

# These structs are rewritten for every dispatch, which one pack does faster than assigning fields.
_BUFFER_BINDING = struct.Struct("PQQ")  # DML_BUFFER_BINDING
_BINDING_DESC = struct.Struct("iP")  # DML_BINDING_DESC
_TABLE_DESC = struct.Struct("PPQI0Q")  # DML_BINDING_TABLE_DESC


class _Bindings:
    """An array of DML_BINDING_DESC for tensors of these byte sizes; None stands for an unbound one."""

    def __init__(self, sizes: Sequence[int | None]) -> None:
        self.count = len(sizes)
        self.buffers = (directml.DML_BUFFER_BINDING * self.count)()
        self._descs = (directml.DML_BINDING_DESC * self.count)()
        self.address = ctypes.addressof(self._descs) if sizes else None
        self._bound = [(at, at * _BUFFER_BINDING.size, size) for at, size in enumerate(sizes) if size]
        for at, position, _ in self._bound:
            binding = directml.DML_BINDING_TYPE_BUFFER, ctypes.addressof(self.buffers) + position
            _BINDING_DESC.pack_into(self._descs, at * _BINDING_DESC.size, *binding)

    def fill(self, storages: Sequence[Storage | None]) -> None:
        for at, position, size in self._bound:
            storage = storages[at]
            assert storage is not None
            _BUFFER_BINDING.pack_into(self.buffers, position, storage.buffer.address, storage.offset, size)


class Table:
    """A binding table. It holds no descriptors itself, so it can be pointed elsewhere once a dispatch is recorded."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        with queue.reporting_removal():
            self.native = queue.dml.CreateBindingTable(None, directml.IDMLBindingTable)
        self._description = directml.DML_BINDING_TABLE_DESC()
        abi = self.native.abi
        self._reset = partial(abi.Reset, ctypes.addressof(self._description))
        self.bind_inputs, self.bind_outputs = abi.BindInputs, abi.BindOutputs
        self.bind_temporary, self.bind_persistent = abi.BindTemporaryResource, abi.BindPersistentResource

    def point_at(self, dispatchable: int, cpu_handle: int, gpu_handle: int, descriptors: int) -> None:
        _TABLE_DESC.pack_into(self._description, 0, dispatchable, cpu_handle, gpu_handle, descriptors)
        if result := self._reset():
            self._queue.check_removal()
            check(result, "IDMLBindingTable::Reset")


class _Bound(NamedTuple):
    """A dispatch whose descriptors are written. It can be recorded again for as long as its batch is open."""

    record: Callable[[], None]
    reads: list[Buffer]
    writes: list[Buffer]


class Recorder:
    """A device's command recorder, and a binding table for each place in a batch."""

    def __init__(self, queue: Queue, pool: Pool) -> None:
        self.queue, self.pool = queue, pool
        self.native = queue.dml.CreateCommandRecorder(directml.IDMLCommandRecorder)
        self._record = partial(self.native.abi.RecordDispatch, queue.commands.address)
        self._tables: list[Table] = []
        queue.children.add(self)

    def table(self, batch: Batch, dispatchable: int, descriptors: int) -> Table:
        """A table that no other dispatch of the batch uses, over fresh descriptors."""
        if len(batch.bound) == len(self._tables):
            self._tables.append(Table(self.queue))
        table = self._tables[len(batch.bound)]
        table.point_at(dispatchable, *batch.take_descriptors(descriptors), descriptors)
        return table

    def bound(
        self, table: Table, dispatchable: int, reads: Iterable[Storage | None], writes: Iterable[Storage | None]
    ) -> _Bound:
        record = partial(self._record, dispatchable, table.native.address)
        return _Bound(record, [each.buffer for each in reads if each], [each.buffer for each in writes if each])

    def close(self) -> None:
        for table in self._tables:
            table.native.close()
        self.native.close()


class Kernel:
    """A compiled operator, initialized once and ready to dispatch.

    `inputs` and `outputs` give each tensor's size in bytes, or None for an absent one. `owned` holds the storage of
    each input that DirectML keeps a copy of, and None for the rest. Callers hold the queue's lock, and answer for
    their storages being aligned and large enough: DirectML meets a bad binding by removing the device.
    """

    def __init__(
        self,
        recorder: Recorder,
        compiled: directml.IDMLCompiledOperator,
        inputs: Sequence[int | None],
        outputs: Sequence[int | None],
        owned: Sequence[Storage | None] = (),
    ) -> None:
        self._recorder = recorder
        self.compiled = compiled
        self._address = compiled.address
        properties = compiled.GetBindingProperties()
        self._descriptors: int = max(1, properties.RequiredDescriptorCount)
        self._temporary_size: int = properties.TemporaryResourceSize
        self._temporary = _Bindings([self._temporary_size])
        self._persistent = _Bindings([properties.PersistentResourceSize])
        self._persistent_storage = self._allocate(properties.PersistentResourceSize)
        self._persistent.fill([self._persistent_storage])

        held = list(zip(inputs, owned or [None] * len(inputs), strict=True))
        self._inputs = _Bindings([None if storage else size for size, storage in held])
        self._outputs = _Bindings(outputs)
        with recorder.queue.reporting_removal():
            self._initializer = recorder.queue.dml.CreateOperatorInitializer(
                [compiled], directml.IDMLOperatorInitializer
            )
        recorder.queue.children.add(self)
        self._initialize(_Bindings([size if storage else None for size, storage in held]), owned)

    def dispatch(self, inputs: Sequence[Storage | None], outputs: Sequence[Storage | None]) -> None:
        queue = self._recorder.queue
        # Allocating can flush, so it comes before the batch is chosen.
        temporary = self._recorder.pool.allocate(self._temporary_size) if self._temporary_size else None
        batch = queue.begin(self._descriptors)
        # The pool hands the same few buffers round, so a loop mostly finds its descriptors already written.
        key = self, *[each and each.place for each in (*inputs, *outputs, temporary)]
        bound = batch.bound.get(key)
        if bound is None:
            table = self._recorder.table(batch, self._address, self._descriptors)
            self._bind(table, inputs, outputs, temporary)
            ends = (*inputs, self._persistent_storage), (*outputs, temporary)
            bound = batch.bound[key] = self._recorder.bound(table, self._address, *ends)
        record, reads, writes = bound
        queue.order(reads, writes)
        record()

    def _bind(
        self,
        table: Table,
        inputs: Sequence[Storage | None],
        outputs: Sequence[Storage | None],
        temporary: Storage | None,
    ) -> None:
        self._inputs.fill(inputs)
        self._outputs.fill(outputs)
        table.bind_inputs(self._inputs.count, self._inputs.address)
        table.bind_outputs(self._outputs.count, self._outputs.address)
        if temporary:
            self._temporary.fill([temporary])
            table.bind_temporary(self._temporary.address)
        if self._persistent_storage:
            table.bind_persistent(self._persistent.address)

    def close(self) -> None:
        self._initializer.close()
        self.compiled.close()

    def _allocate(self, nbytes: int) -> Storage | None:
        return self._recorder.pool.allocate(nbytes) if nbytes else None

    def _initialize(self, weights: _Bindings, owned: Sequence[Storage | None]) -> None:
        recorder, initializer = self._recorder, self._initializer.address
        properties = self._initializer.GetBindingProperties()
        temporary = self._allocate(properties.TemporaryResourceSize)
        descriptors = max(1, properties.RequiredDescriptorCount)
        batch = recorder.queue.begin(descriptors)
        batch.kept.append(self)
        table = recorder.table(batch, initializer, descriptors)
        if any(owned):
            weights.fill(owned)
            array = directml.DML_BUFFER_ARRAY_BINDING(weights.count, weights.buffers)
            binding = directml.DML_BINDING_DESC(directml.DML_BINDING_TYPE_BUFFER_ARRAY, array)
            table.bind_inputs(1, ctypes.addressof(binding))
        if self._persistent_storage:
            table.bind_outputs(1, self._persistent.address)
        if temporary:
            scratch = _Bindings([temporary.nbytes])
            scratch.fill([temporary])
            table.bind_temporary(scratch.address)
        record, reads, writes = recorder.bound(table, initializer, owned, (self._persistent_storage, temporary))
        recorder.queue.order(reads, writes)
        record()
