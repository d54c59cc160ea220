"""A trace: what some calls do, as nodes over numbered variables, before it is known where those lie in memory.

A rule's trace is one call. That of a compiled function is many of those, joined.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from pydxml.compute.ir._arithmetic import Arithmetic
from pydxml.compute.ir._description import Description, describe, describe_tensor, whole_words
from pydxml.compute.ir._layout import Layout, Shape, dense, indexed, merged
from pydxml.compute.ir._levels import WIDE_COPIES
from pydxml.compute.ir._primitives import KNOWN
from pydxml.compute.ir._support import check_safe
from pydxml.compute.ir._view import Placeholder, laid_out
from pydxml.raw import directml
from pydxml.runtime import Array, Copy, DType, DTypeLike, Kernel, PackedType, Stream, as_dtype, bits, host_dtype

ALIGNMENT = directml.DML_MINIMUM_BUFFER_TENSOR_ALIGNMENT

_CURRENT: ContextVar[Trace] = ContextVar("rule")
_BOOL, _FLOAT32, _UINT32 = map(as_dtype, ("bool", "float32", "uint32"))
# Among a trace's constants, this one stands for the device's record of an index out of range. Kernels write it.
STATUS = np.zeros(4, "u4")


class Region(NamedTuple):
    """Part of a variable, in bits. Its kernel needs it to start on `alignment` bytes, and may touch `room` bytes."""

    variable: int
    start: int
    length: int
    alignment: int = 1
    room: int = 0

    @property
    def nbytes(self) -> int:
        return -(-self.length // 8)


class Node(NamedTuple):
    work: Description | Kernel
    inputs: tuple[Region | None, ...]
    outputs: tuple[Region | None, ...]
    call: int = 0  # which of a compiled function's calls it belongs to

    def regions(self) -> Iterator[Region]:
        return filter(None, (*self.inputs, *self.outputs))

    def relocated(self, places: Sequence[tuple[int, int]] | Mapping[int, tuple[int, int]]) -> Node:
        """With each variable replaced: `places` gives the one that it lies in, and the bit at which it starts there."""

        def move(region: Region | None) -> Region | None:
            if region is None:
                return None
            variable, start, length, alignment, room = region
            other, shift = places[variable]
            return Region(other, shift + start, length, alignment, room) if shift or other != variable else region

        return Node(self.work, tuple(map(move, self.inputs)), tuple(map(move, self.outputs)), self.call)

    def renamed(self, names: Mapping[int, int]) -> Node:
        return self.relocated({each.variable: (names.get(each.variable, each.variable), 0) for each in self.regions()})


def copying(target: Region, source: Region) -> Node:
    return Node(Copy(source.nbytes), (Region(*source[:3]),), (Region(*target[:3]),))


class Value(Arithmetic):
    """A tensor as a rule sees it."""

    __slots__ = ()
    _storage: Placeholder

    def __init__(self, storage: Placeholder, layout: Layout, offset: int = 0) -> None:
        self._storage, self._layout, self._offset = storage, layout, offset

    def __getitem__(self, index: Any) -> Value:
        return self._view(*indexed(self._layout, index)[:2])

    def __repr__(self) -> str:
        return f"<Tensor {self._layout}>"

    def copy(self) -> Value:
        trace: Trace = self._storage.trace
        if isinstance(self.dtype, PackedType):
            return trace.repack(trace.repack(self, _FLOAT32), self.dtype)
        (flat,) = flattened([trace.copyable(self)])
        fields = {"InputTensor": flat, "OutputTensor": dense(flat.dtype, flat.shape)}
        return trace.emit("ELEMENT_WISE_IDENTITY", fields)[0].reinterpreted(self.dtype, self.shape)

    def reinterpreted(self, dtype: DType, shape: Shape) -> Value:
        """The whole of its variable as a contiguous tensor of that type and shape."""
        return Value(self._storage, dense(dtype, shape))

    def _view(self, layout: Layout, offset: int = 0) -> Value:
        return Value(self._storage, layout, self._offset + offset if layout.size else 0)

    def _apply(self, name: str, *operands: Any) -> Value:
        return current().apply(name, operands)

    def region(self) -> Region:
        """From the lowest element to the highest, as DirectML binds it."""
        length = self._layout.span * bits(self.dtype)
        return Region(self._storage.variable, self._start, length, ALIGNMENT, whole_words(self._layout.nbytes))


def padded(tensor: Value, rank: int = 4) -> Value:
    """With axes of size 1 in front, up to that rank."""
    return tensor.reshape((1,) * (rank - tensor.ndim) + tensor.shape)


def in_words(tensor: Value) -> Value:
    """A view of 64-bit elements as uint32, with a last axis for the low word and the high one."""
    strides = (*(2 * each for each in tensor.strides), 1)
    return Value(tensor._storage, Layout(_UINT32, (*tensor.shape, 2), strides), 2 * tensor._offset)


def flattened(tensors: Sequence[Value]) -> list[Value]:
    """Tensors of one shape in the fewest axes that DirectML takes."""
    layouts = merged([tensor._layout for tensor in tensors])
    return [padded(tensor._view(layout)) for tensor, layout in zip(tensors, layouts, strict=True)]


class Trace:
    def __init__(self, stream: Stream) -> None:
        self.stream, self.fast_math = stream, stream.settings.fast_math
        self.sizes: list[int] = []  # of each variable, in bytes
        self.nodes: list[Node] = []
        self.given: list[int] = []  # the variables whose memory each run is given
        self.constants: dict[int, Array] = {}
        self.results: list[int] = []  # the variables that each run makes anew, and returns
        self.numbers: list[tuple[int, DType]] = []  # the last ones given: which of the call's numbers, and as what
        self.buffers: dict[int, int] = {}  # once it is placed: for each given variable, one that stands for its buffer
        self.narrowed = False  # whether float32 stands in for a result that NumPy gives as float64
        self._numbers: dict[tuple[DType, Shape, bytes], int] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def with_nodes(self, nodes: Iterable[Node]) -> Trace:
        """Another trace over the same variables, as a pass makes it."""
        other = Trace(self.stream)
        other.sizes, other.given, other.results = [*self.sizes], self.given, [*self.results]
        other.constants, other.nodes, other.buffers = {**self.constants}, [*nodes], self.buffers
        return other

    def written(self) -> list[int]:
        """The positions in `given` of the variables that it writes."""
        variables = {region.variable for node in self.nodes for region in node.outputs if region}
        return [at for at, variable in enumerate(self.given) if variable in variables]

    def alignment(self) -> int:
        """Memory that moves by this many bytes is as well aligned as before, for every node."""
        return math.lcm(ALIGNMENT, *{region.alignment for node in self.nodes for region in node.regions()})

    def variable(self, nbytes: int) -> int:
        self.sizes.append(nbytes)
        return len(self.sizes) - 1

    def new(self, layout: Layout) -> Value:
        """A tensor over a new variable."""
        return Value(Placeholder(self, self.variable(layout.nbytes), layout.nbytes), layout)

    def argument(self, layout: Layout) -> Value:
        """The stand-in for a tensor that each run is given."""
        self.given.append(len(self.sizes))
        return self.new(layout)

    def constant(self, data: Any, dtype: DTypeLike | None = None) -> Value:
        layout, array = laid_out(data, dtype)
        self.constants[len(self.sizes)] = array.copy()
        return self.new(layout)

    def number(self, number: Any, dtype: DType) -> Value:
        """A small constant. Formulas use a few numbers many times, and each constant takes a buffer."""
        array = np.array(number, host_dtype(dtype))
        if (key := (dtype, array.shape, array.tobytes())) not in self._numbers:
            self._numbers[key] = self.constant(array, dtype)._storage.variable
        return self.view(Region(self._numbers[key], 0, 0), dense(dtype, array.shape))

    def known(self, tensor: Value) -> Array | None:
        """All that lies in its variable, if that is a constant of its type."""
        array = self.constants.get(tensor._storage.variable)
        return array if array is not None and array.dtype == tensor.dtype else None

    def status(self) -> Value:
        self.constants[len(self.sizes)] = STATUS
        return self.new(dense(_UINT32, STATUS.shape))

    def view(self, region: Region, layout: Layout) -> Value:
        """The tensor that a node has there."""
        storage = Placeholder(self, region.variable, self.sizes[region.variable])
        return Value(storage, layout, region.start // bits(layout.dtype))

    def describe(self, name: str, fields: dict[str, Any]) -> Description:
        """An operator's C fields, checked: a tensor for each input and a layout for each output, or None."""
        described = dict(fields)
        for field in KNOWN[name].fields:
            if field.role != "attribute" and (value := fields.get(field.name)) is not None:
                layouts = [getattr(each, "_layout", each) for each in (value if field.count else [value])]
                tensors = [describe_tensor(layout, field.name) for layout in layouts]
                described[field.name] = tensors if field.count else tensors[0]
        return describe(name, described)

    def emit(self, name: str, fields: dict[str, Any], *, bare: bool = False) -> list[Value]:
        """Add that operator, unless all its outputs are empty, and return those that are present.

        An output may also be a tensor, whose elements are then overwritten.
        """
        ends: dict[str, list[Any]] = {"input": [], "output": [], "attribute": []}
        for field in KNOWN[name].fields:
            value: Any = fields.get(field.name)
            ends[field.role] += value if field.count and field.role != "attribute" else [value]
        outputs = [self.new(each) if isinstance(each, Layout) else each for each in ends["output"]]
        results = [each for each in outputs if each is not None]
        if any(each.size for each in results):
            reads, writes = (
                tuple(None if each is None else each.region() for each in end) for end in (ends["input"], outputs)
            )
            description = self.describe(name, fields)._replace(bare=bare)
            check_safe(self.stream, description)
            self.nodes.append(Node(description, reads, writes))
        return results

    def apply(
        self, name: str, operands: Sequence[Any], dtype: DType | None = None, *, bare: bool = False, **attributes: Any
    ) -> Value:
        """An element-wise operator, by its short name. Operands broadcast, and numbers take the last tensor's type."""
        operator = KNOWN.get(name) or KNOWN[f"ELEMENT_WISE_{name}"]
        last = next(each for each in reversed(operands) if isinstance(each, Value)).dtype
        tensors = [each if isinstance(each, Value) else self.number(each, last) for each in operands]
        shape = np.broadcast_shapes(*(each.shape for each in tensors))
        views = flattened([each.broadcast_to(shape) for each in tensors])
        if dtype is None:
            dtype = _BOOL if name.startswith(("LOGICAL", "IS_")) else last
        inputs = [field for field in operator.fields if field.role == "input"]
        given: Any = [views] if inputs[0].count else views
        output = next(field.name for field in operator.fields if field.role == "output")
        fields = {field.name: each for field, each in zip(inputs, given, strict=True)}
        (result,) = self.emit(operator.name, {**fields, output: dense(dtype, views[0].shape), **attributes}, bare=bare)
        return result.reshape(shape)

    def store(self, target: Value, source: Value) -> None:
        """Overwrite a tensor's elements with those of another of its shape and type."""
        axes = target._layout.reversed_axes
        target, source = target._flipped(axes), source._flipped(axes)
        if target.size and target.is_contiguous:
            source = source if source.is_contiguous else source.copy()
            self.nodes.append(copying(target.region(), source.region()))
        elif target.size:
            source, target = flattened([self.copyable(source), self.copyable(target)])
            self.emit("ELEMENT_WISE_IDENTITY", {"InputTensor": source, "OutputTensor": target})

    def copyable(self, tensor: Value) -> Value:
        """The same bits, in a type that ELEMENT_WISE_IDENTITY takes on this device."""
        is_taken = self.stream.feature_level >= WIDE_COPIES and tensor.dtype in self.stream.dtypes
        return in_words(tensor) if bits(tensor.dtype) == 64 and not is_taken else tensor

    def repack(self, x: Value, dtype: DType) -> Value:
        """The same values from float32 into a 4-bit type, or out of one. No other operators take those."""
        packing, wide = isinstance(dtype, PackedType), padded(x)
        parameters = self.constant(1, _FLOAT32), self.constant(0, dtype if packing else x.dtype)
        fields = {
            "InputTensor": wide,
            "QuantizationType": "scale_zero_point",  # without one, an unsigned type's zero is the middle of its range
            "QuantizationTensors": [padded(each, wide.ndim) for each in parameters],
            "OutputTensor": dense(dtype, wide.shape),
        }
        return self.emit("QUANTIZE" if packing else "DEQUANTIZE", fields)[0].reshape(x.shape)


def current() -> Trace:
    """That of the rule which is running."""
    return _CURRENT.get()
