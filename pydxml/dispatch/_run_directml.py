"""Running single operators and serialized graphs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from pydxml.dispatch._context import Context, Job, Work
from pydxml.dispatch._records import Dispatch, Graph, Operator, Slots
from pydxml.operators._compiler import compiling, create_operator, execution_flags
from pydxml.operators._graph import compile_graph, ownable
from pydxml.operators._trace import Node
from pydxml.raw import directml
from pydxml.runtime._kernel import Kernel
from pydxml.runtime._pool import Storage


class OperatorRunner:
    def __init__(self, context: Context, operator: Operator) -> None:
        self._context, self._operator = context, operator
        owned = _storages(context, operator.owned)
        context.console.say("Compiling op using IDMLDevice1::CompileGraph" if operator.as_graph else "Compile Op")
        with context.device._queue.lock:
            self._kernel = self._as_graph(owned) if operator.as_graph else self._as_operator(owned)
        context.device.label(self._kernel.compiled, operator.name)

    def prepare(self, command: Dispatch) -> Job:
        inputs, outputs = _storages(self._context, command.inputs), _storages(self._context, command.outputs)
        if self._operator.as_graph:  # a graph has no places for absent tensors
            description = self._operator.description
            inputs = list(itertools.compress(inputs, description.sizes("input")))
            outputs = list(itertools.compress(outputs, description.sizes("output")))
        return _job(self._context, self._kernel, inputs, outputs)

    def _as_operator(self, owned: Sequence[Storage | None]) -> Kernel:
        device, description = self._context.device, self._operator.description
        flags = self._operator.execution_flags | execution_flags(device)
        with create_operator(device, description) as operator, compiling(device, description):
            compiled = device._queue.dml.CompileOperator(operator, flags, directml.IDMLCompiledOperator)
        return Kernel(device._recorder, compiled, description.sizes("input"), description.sizes("output"), owned)

    def _as_graph(self, owned: Sequence[Storage | None]) -> Kernel:
        description, numbers = self._operator.description, itertools.count()
        ends = [tuple(size and next(numbers) for size in description.sizes(role)) for role in ("input", "output")]
        inputs, outputs = ([value for value in end if value is not None] for end in ends)
        pairs = zip(ends[0], owned, strict=False)
        weights = {value: storage for value, storage in pairs if storage and value is not None}
        nodes = [Node(description, *ends)]
        return compile_graph(self._context.device, nodes, inputs, outputs, weights, self._operator.execution_flags)


class GraphRunner:
    def __init__(self, context: Context, graph: Graph) -> None:
        self._context = context
        nodes = [Node(node.description, node.inputs, node.outputs) for node in graph.nodes]
        constants = _upload_constants(context, graph)
        weights = ownable(nodes, constants)
        self._constants = [None if value in weights else storage for value, storage in constants.items()]
        inputs, outputs = [*graph.inputs.values(), *constants], list(graph.outputs.values())
        with context.device._queue.lock:
            self._kernel = compile_graph(context.device, nodes, inputs, outputs, weights, graph.execution_flags)
        context.device.label(self._kernel.compiled, graph.name)

    def prepare(self, command: Dispatch) -> Job:
        inputs = [*_storages(self._context, command.inputs), *self._constants]
        return _job(self._context, self._kernel, inputs, _storages(self._context, command.outputs))


def _upload_constants(context: Context, graph: Graph) -> Mapping[int, Storage]:
    return {
        value: context.upload(f"{graph.name}: constant {value}", np.frombuffer(data, "u1"), len(data))._memory()
        for value, data in graph.constants.items()
    }


def _storages(context: Context, slots: Slots) -> list[Storage | None]:
    return [None if binding is None else context.storage(binding) for binding in slots]


def _job(context: Context, kernel: Kernel, inputs: Sequence[Storage | None], outputs: Sequence[Storage | None]) -> Job:
    def dispatch() -> None:
        kernel.dispatch(inputs, outputs)
        context.barriers()

    return nullcontext(Work(dispatch))
