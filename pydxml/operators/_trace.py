"""Recording what rules emit, as nodes joined by numbered values.

An eager call replays a trace node by node, and a compiled function turns one into a single DirectML graph.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydxml.operators._compiler import check_supported
from pydxml.operators._description import Description, TensorDescription, describe, describe_tensor, find_operator
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Layout, dense
from pydxml.runtime._pool import Storage
from pydxml.runtime._tensor import Placeholder, Tensor
from pydxml.runtime._types import PackedType, bits

ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


class Node(NamedTuple):
    description: Description
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]


class Trace:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.sizes: list[int] = []  # of each value, in bytes
        self.nodes: list[Node] = []
        self.constants: dict[int, Storage] = {}
        self.arguments = 0  # they are the first values
        self.depth = 0  # of rules calling rules
        self._captured: dict[tuple[Storage, int], int] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    def new(self, layout: Layout) -> Tensor:
        """A tensor over a new value."""
        self.sizes.append(layout.nbytes)
        return Tensor._make(self.device, Placeholder(self, len(self.sizes) - 1, layout.nbytes), layout, 0)

    def argument(self, tensor: Tensor) -> Tensor:
        """The stand-in for one that each run is given."""
        self.arguments += 1
        return self.new(tensor._layout)

    def fresh(self, tensor: Tensor, first: int) -> Tensor:
        """As a result must be, whatever short cut led to it: contiguous, and in a value no older than `first`."""
        storage = tensor._storage
        made = isinstance(storage, Placeholder) and storage.variable >= first
        return tensor if made and tensor.is_contiguous and not tensor._offset else tensor.copy()

    def value_of(self, tensor: Tensor) -> int:
        """The value that starts at the tensor's first element."""
        storage = tensor._storage
        if tensor.device is not self.device:
            raise mixed_devices(self.device, tensor.device)
        if isinstance(storage, Placeholder) and storage.trace is not self:
            raise ArgumentTypeError("a traced tensor was used outside the compiled function that made it")
        if isinstance(storage, Placeholder):
            return self._cut(tensor) if tensor._offset else storage.variable
        key = storage, tensor._offset * bits(tensor.dtype)
        if key not in self._captured or self.sizes[self._captured[key]] < tensor._layout.nbytes:
            self._captured[key] = len(self.sizes)
            self.constants[len(self.sizes)] = tensor._readable()
            self.sizes.append(tensor._layout.nbytes)
        return self._captured[key]

    def emit(self, name: str, fields: dict[str, Any]) -> list[Tensor]:
        tensor_fields = [field for field in find_operator(name).fields if field.role != "attribute"]
        groups = {field: _group(fields.get(field.name), field.count) for field in tensor_fields}
        layouts = [each for field in tensor_fields if field.role == "output" for each in groups[field] if each]
        if not any(layout.size for layout in layouts):
            return [self.new(layout) for layout in layouts]

        ends: dict[str, list[int | None]] = {"input": [], "output": []}
        results = []
        for field, group in groups.items():
            described: list[TensorDescription | None] = []
            for each in group:
                if each is not None and field.role == "output":
                    results.append(self.new(each))
                    each = results[-1]
                value = None if each is None else self.value_of(each)
                ends[field.role].append(value)
                described.append(
                    None if value is None else describe_tensor(each._layout, field.name, self.sizes[value])
                )
            fields[field.name] = described if field.count else described[0]
        description = describe(name, fields)
        check_supported(self.device, description)
        self.nodes.append(Node(description, tuple(ends["input"]), tuple(ends["output"])))
        return results

    def _cut(self, tensor: Tensor) -> int:
        # Edges of a graph have no offset, so the span of such a view is sliced out first.
        if isinstance(tensor.dtype, PackedType):
            raise ArgumentError(f"DirectML cannot slice {tensor.dtype}; slice it before the compiled function gets it")
        start, count = tensor._offset, tensor._layout.span
        whole = Tensor._make(self.device, tensor._storage, dense(tensor.dtype, (1, 1, 1, start + count)), 0)
        part = dense(tensor.dtype, (1, 1, 1, count))
        window = {"Offsets": (0, 0, 0, start), "Sizes": part.shape, "Strides": (1, 1, 1, 1)}
        return self.value_of(self.emit("SLICE", {"InputTensor": whole, "OutputTensor": part, **window})[0])


def _group(value: Any, count: str | None) -> list[Any]:
    return list(value) if count else [value]


def mixed_devices(first: Device, second: Device) -> ArgumentError:
    return ArgumentError(f"the tensors are on two devices, {first} and {second}; move one with tensor.to(device)")


def current() -> Trace:
    trace = ACTIVE.get()
    assert trace is not None, "rules run only inside a trace"
    return trace


def emit_all(name: str, /, **fields: Any) -> list[Tensor]:
    """Add an operator, given by its C fields: a tensor for each input and a layout for each output, or None.

    Counts are filled in, and enums are lower-case names. Returns the outputs that are present, in field order.
    Where all of them are empty, nothing is added.
    """
    return current().emit(name, fields)


def emit(name: str, /, **fields: Any) -> Tensor:
    """`emit_all` for an operator with one output."""
    (output,) = emit_all(name, **fields)
    return output
