"""Running single operators and serialized graphs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from pydxml.compute import (
    Description,
    GraphNode,
    compile_graph,
    compile_operator,
    memory_of,
    ownable,
    problem_of,
    stream_of,
)
from pydxml.dispatch._context import Context, Job, Work
from pydxml.dispatch._records import Dispatch, Graph, Operator, Slots
from pydxml.runtime import Kernel, Launch, Program, Storage, Storages
from pydxml.runtime import Operator as Compiled


class OperatorRunner:
    def __init__(self, context: Context, operator: Operator) -> None:
        self._context, self._operator = context, operator
        owned = _storages(context, operator.owned)
        context.console.say("Compiling op using IDMLDevice1::CompileGraph" if operator.as_graph else "Compile Op")
        _warn_of_fault(context, operator.name, operator.description)
        with (stream := stream_of(context.device)).lock:
            if operator.as_graph:
                self._kernel = self._as_graph(owned)
            else:
                self._kernel = compile_operator(stream, operator.description, operator.execution_flags, owned)
        context.device.label(self._kernel.native, operator.name)

    def prepare(self, command: Dispatch) -> Job:
        inputs, outputs = _storages(self._context, command.inputs), _storages(self._context, command.outputs)
        if self._operator.as_graph:  # a graph has no places for absent tensors
            description = self._operator.description
            inputs = list(itertools.compress(inputs, description.sizes("input")))
            outputs = list(itertools.compress(outputs, description.sizes("output")))
        return _job(self._context, self._kernel, inputs, outputs)

    def _as_graph(self, owned: Sequence[Storage | None]) -> Compiled:
        description, numbers = self._operator.description, itertools.count()
        ends = [tuple(size and next(numbers) for size in description.sizes(role)) for role in ("input", "output")]
        inputs, outputs = ([value for value in end if value is not None] for end in ends)
        pairs = zip(ends[0], owned, strict=False)
        weights = {value: storage for value, storage in pairs if storage and value is not None}
        nodes = [GraphNode(description, *ends)]
        return compile_graph(
            stream_of(self._context.device), nodes, inputs, outputs, weights, self._operator.execution_flags
        )


class GraphRunner:
    def __init__(self, context: Context, graph: Graph) -> None:
        self._context = context
        nodes = [GraphNode(node.description, node.inputs, node.outputs) for node in graph.nodes]
        constants = _upload_constants(context, graph)
        weights = ownable(nodes, constants)
        self._constants = [None if value in weights else storage for value, storage in constants.items()]
        inputs, outputs = [*graph.inputs.values(), *constants], list(graph.outputs.values())
        for node in graph.nodes:
            _warn_of_fault(context, graph.name, node.description)
        with (stream := stream_of(context.device)).lock:
            self._kernel = compile_graph(stream, nodes, inputs, outputs, weights, graph.execution_flags)
        context.device.label(self._kernel.native, graph.name)

    def prepare(self, command: Dispatch) -> Job:
        inputs = [*_storages(self._context, command.inputs), *self._constants]
        return _job(self._context, self._kernel, inputs, _storages(self._context, command.outputs))


def _warn_of_fault(context: Context, name: str, description: Description) -> None:
    """A model file is run as it is written, so a known fault is not worked around."""
    if problem := problem_of(description, stream_of(context.device)):
        context.console.warn(f"Warning: '{name}': DirectML's {description.operator} {problem}")


def _upload_constants(context: Context, graph: Graph) -> Mapping[int, Storage]:
    return {
        value: memory_of(context.upload(f"{graph.name}: constant {value}", np.frombuffer(data, "u1"), len(data)))
        for value, data in graph.constants.items()
    }


def _storages(context: Context, slots: Slots) -> list[Storage | None]:
    return [None if binding is None else context.storage(binding) for binding in slots]


class _Dispatch(Program):
    """A kernel on fixed memory, so that its repeats are bound once. A run gives it only its temporary memory."""

    def __init__(self, kernel: Kernel, inputs: Storages, outputs: Storages) -> None:
        super().__init__([kernel])
        self._kernel, self._inputs, self._outputs = kernel, inputs, outputs

    def launches(self, memory: Sequence[Storage]) -> list[Launch]:
        return [(self._kernel, self._inputs, [*self._outputs, *memory])]


def _job(context: Context, kernel: Kernel, inputs: Storages, outputs: Storages) -> Job:
    stream, program = stream_of(context.device), _Dispatch(kernel, inputs, outputs)

    def dispatch() -> None:
        stream.run(program, stream.temporary(kernel))
        context.barriers()

    return nullcontext(Work(dispatch))
