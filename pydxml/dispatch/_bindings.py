"""Bindings as a model writes them, and the checks that keep DirectML from being given a bad one."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from pydxml.compute import Description, TensorDescription, whole_words
from pydxml.dispatch._fields import UINT64_MAX, Node, alternatives
from pydxml.dispatch._records import Binding, Bindings, Graph, ModelError, Operator, Resource, Slots
from pydxml.raw import directml, dxgicommon
from pydxml.runtime import bits

_FORMAT_PREFIX = "DXGI_FORMAT_"
_FORMATS: dict[str, int] = {
    name.removeprefix(_FORMAT_PREFIX): value
    for name, value in vars(dxgicommon).items()
    if name.startswith(_FORMAT_PREFIX)
}


class _Bound(NamedTuple):
    point: str
    tensor: TensorDescription
    binding: Binding


class BindingSet:
    """One `bindings` object. `node` is what a missing binding is reported against."""

    def __init__(self, node: Node, points: Mapping[str, Node], resources: Mapping[str, Resource]) -> None:
        self._node, self._points, self._resources = node, points, resources
        self.bindings: Bindings = {
            name: tuple(_read_binding(each, resources) for each in point.one_or_more())
            for name, point in points.items()
        }

    def refuse_deferred(self) -> None:
        for bindings in self.bindings.values():
            for binding in bindings:
                if self._resources[binding.resource].deferred:
                    raise self._error(binding, f"'{binding.resource}' is deferred, so it can only be an ONNX output")

    def for_initializer(self, description: Description) -> Slots:
        inputs, _ = self._for_operator(description, initializing=True)
        return _slots(inputs)

    def for_dispatch(self, target: Operator | Graph) -> tuple[Slots, Slots]:
        if isinstance(target, Operator):
            inputs, outputs = self._for_operator(target.description, initializing=False)
        else:
            inputs, outputs = self._for_graph(target)
        self._check_hazards(inputs, outputs, target.description if isinstance(target, Operator) else None)
        return _slots(inputs), _slots(outputs)

    def _for_operator(
        self, description: Description, *, initializing: bool
    ) -> tuple[list[_Bound | None], list[_Bound | None]]:
        inputs: dict[str, list[TensorDescription | None]] = {}
        outputs: dict[str, list[TensorDescription | None]] = {}
        for role, points in (("input", inputs), ("output", outputs)):
            for name, tensor in description.tensors(role):
                points.setdefault(name, []).append(tensor)
        self._check_names([*inputs, *outputs])
        return (
            [bound for name, tensors in inputs.items() for bound in self._bind(name, tensors, initializing)],
            [bound for name, tensors in outputs.items() for bound in self._bind(name, tensors, initializing)],
        )

    def _for_graph(self, graph: Graph) -> tuple[list[_Bound | None], list[_Bound | None]]:
        self._check_names([*graph.inputs, *graph.outputs, *graph.unread_inputs])
        largest: dict[int | None, TensorDescription] = {}
        for node in graph.nodes:
            tensors = [*node.description.tensors("input"), *node.description.tensors("output")]
            for value, (_, tensor) in zip(node.inputs + node.outputs, tensors, strict=True):
                if tensor and tensor.nbytes >= largest.get(value, tensor).nbytes:
                    largest[value] = tensor
        return (
            [self._bind(name, [largest[value]], False)[0] for name, value in graph.inputs.items()],
            [self._bind(name, [largest[value]], False)[0] for name, value in graph.outputs.items()],
        )

    def _check_names(self, known: list[str]) -> None:
        self.refuse_deferred()
        for name, point in self._points.items():
            if name not in known:
                raise point.error(f"'{name}' is no bind point{alternatives(name, known)}")

    def _bind(self, name: str, tensors: list[TensorDescription | None], initializing: bool) -> list[_Bound | None]:
        """Owned tensors are bound when the operator is initialized, and all others when it is dispatched."""
        wanted = [tensor if tensor and tensor.owned == initializing else None for tensor in tensors]
        given = self.bindings.get(name, ())
        if not any(wanted):
            if given:
                raise self._points[name].error(_not_wanted(name, any(tensors), initializing))
            return [None] * len(tensors)
        if name not in self.bindings:
            if initializing:
                raise self._node.error(f"'{name}' is OWNED_BY_DML, so the dispatchable's own 'bindings' must bind it")
            raise self._node.error(f"the bind point '{name}' is required")
        if len(given) != len(tensors):
            problem = f"Bind point '{name}' requires {len(tensors)} resources, but {len(given)} were bound."
            raise self._points[name].error(problem)
        return [tensor and self._fitted(name, tensor, each) for tensor, each in zip(wanted, given, strict=True)]

    def _fitted(self, name: str, tensor: TensorDescription, binding: Binding) -> _Bound:
        alignment = max(directml.DML_MINIMUM_BUFFER_TENSOR_ALIGNMENT, tensor.alignment)
        if binding.offset % alignment:
            raise self._error(binding, f"the offset is {binding.offset} bytes, but must be a multiple of {alignment}")
        size = self._resources[binding.resource].nbytes
        if binding.offset + tensor.nbytes > whole_words(size):
            start = f" from offset {binding.offset}" if binding.offset else ""
            needs = f"{name} is {tensor.layout} and needs {tensor.nbytes} bytes{start}"
            raise self._error(binding, f"{needs}, but '{binding.resource}' has only {size}")
        return _Bound(name, tensor, binding)

    def _check_hazards(
        self, inputs: list[_Bound | None], outputs: list[_Bound | None], operator: Description | None
    ) -> None:
        for first, second in combinations(filter(None, outputs), 2):
            if _overlap(first, second):
                raise self._hazard(second, first, "two outputs cannot share memory")
        for position, written in enumerate(outputs):
            for at, read in enumerate(inputs):
                if not (written and read and _overlap(read, written)):
                    continue
                if not (operator and operator.works_in_place(at, position)):
                    raise self._hazard(written, read, "DirectML cannot compute this in place")
                if _places(read) != _places(written):
                    raise self._hazard(written, read, "in place, both need the same offset, sizes and strides")

    def _hazard(self, written: _Bound, other: _Bound, reason: str) -> ModelError:
        problem = f"{written.point} overlaps {other.point} in '{other.binding.resource}': {reason}"
        return self._error(written.binding, problem)

    def _error(self, binding: Binding, problem: str) -> ModelError:
        return ModelError(self._node.file, binding.where, problem)


def _read_binding(node: Node, resources: Mapping[str, Resource]) -> Binding:
    if not isinstance(node.value, str | dict):
        raise node.expected("a resource's name or an object")
    named = isinstance(node.value, str)
    resource = (node if named else node.need("name")).choice(resources, "resource")
    size = 0 if resource.dtype is None else resource.dtype.itemsize
    if named:
        return Binding(resource.name, size, resource.default_count(size, 0), where=node.where)
    size = node.optional_integer("elementSizeInBytes") or size
    offset = node.optional_integer("elementOffset", high=UINT64_MAX)
    if offset and not size and not resource.deferred:
        raise node.error(f"'{resource.name}' has no data type, so 'elementOffset' needs 'elementSizeInBytes'")
    view, counter, shape = map(node.get, ("format", "counter", "shape"))
    return Binding(
        resource.name,
        size,
        node.optional_integer("elementCount", high=UINT64_MAX) or resource.default_count(size, offset),
        offset,
        view.choice(_FORMATS, "DXGI format", _FORMAT_PREFIX) if view else None,
        counter.choice(resources, "resource").name if counter else None,
        node.optional_integer("counterOffsetBytes", high=UINT64_MAX),
        (shape.integers(0, 2**63 - 1) or None) if shape else None,
        node.where,
    )


def _not_wanted(name: str, declared: bool, initializing: bool) -> str:
    if not declared:
        return f"the operator's description has no {name}, so nothing can be bound to it"
    if initializing:
        return f"'{name}' is not OWNED_BY_DML, so it belongs in the dispatch command's 'bindings'"
    return f"'{name}' is OWNED_BY_DML, so it belongs in the dispatchable's own 'bindings' and not here"


def _slots(bound: list[_Bound | None]) -> Slots:
    return tuple(each.binding if each else None for each in bound)


def _overlap(a: _Bound, b: _Bound) -> bool:
    end = min(a.binding.offset + a.tensor.nbytes, b.binding.offset + b.tensor.nbytes)
    return a.binding.resource == b.binding.resource and max(a.binding.offset, b.binding.offset) < end


def _places(bound: _Bound) -> object:
    """What decides where each element lies."""
    dtype, shape, strides = bound.tensor.layout
    return bound.binding.offset, bits(dtype), [step for step in zip(shape, strides, strict=True) if step[0] > 1]
