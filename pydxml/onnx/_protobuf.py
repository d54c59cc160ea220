"""What ONNX Runtime does not tell about a model, read from its protobuf. Field numbers are those of onnx.proto."""

from __future__ import annotations

import mmap
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_FLOAT16 = 10
_TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype"}
_SHAPE_READERS = {"Shape", "Size", "Constant"}
_SHAPE_OPERATORS = {
    "Abs", "Add", "And", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Flatten", "Floor",
    "Gather", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul", "Neg", "Not",
    "Or", "Pow", "Range", "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "Reshape", "ScatterND",
    "Slice", "Split", "Sqrt", "Squeeze", "Sub", "Tile", "Transpose", "Unsqueeze", "Where",
}  # fmt: skip


class Message:
    """One message's fields by number. Nested ones are parsed when asked for, so weights are never read."""

    def __init__(self, data: bytes | mmap.mmap, start: int, end: int) -> None:
        self._data, self._at = data, start
        self._fields: defaultdict[int, list[Any]] = defaultdict(list)
        while self._at < end:
            number, wire_type = divmod(self._varint(), 8)
            if wire_type == 0:
                self._fields[number].append(self._varint())
                continue
            size = self._varint() if wire_type == 2 else 8 if wire_type == 1 else 4
            self._fields[number].append((self._at, self._at + size))
            self._at += size

    def _varint(self) -> int:
        value = shift = 0
        while True:
            byte = self._data[self._at]
            value, shift, self._at = value | (byte & 127) << shift, shift + 7, self._at + 1
            if byte < 128:
                return value

    def numbers(self, field: int) -> list[int]:
        return self._fields[field]

    def texts(self, field: int) -> list[str]:
        return [self._data[start:end].decode(errors="replace") for start, end in self._fields[field]]

    def text(self, field: int) -> str:
        return "".join(self.texts(field)[-1:])

    def children(self, *fields: int) -> list[Message]:
        return [Message(self._data, *span) for field in fields for span in self._fields[field]]


@contextmanager
def opened(model: Path | bytes) -> Iterator[Message]:
    """A model that ONNX Runtime has accepted. One in its own .ort format reads as empty."""
    if isinstance(model, bytes):
        yield _root(model)
        return
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield _root(data)


def _root(data: bytes | mmap.mmap) -> Message:
    return Message(data, 0, 0 if data[4:8] == b"ORTM" else len(data))


def float16_use(model: Message) -> str | None:
    """Something in the model that is FP16: in its graph, a subgraph or a function."""
    functions = (use for function in model.children(25) for use in _float16_nodes(function.children(7)))
    return next((use for graph in model.children(7) for use in _float16_graph(graph)), None) or next(functions, None)


def _float16_graph(graph: Message) -> Iterator[str]:
    for value in graph.children(11, 12, 13):  # inputs, outputs and declared intermediates
        if any(map(_is_float16_type, value.children(2))):
            yield f"the tensor {value.text(1)!r}"
    for weight in graph.children(5):
        if _FLOAT16 in weight.numbers(2):
            yield f"the weight {weight.text(8)!r}"
    yield from _float16_nodes(graph.children(1))


def _is_float16_type(kind: Message) -> bool:
    contained = (inner for container in kind.children(4, 9) for inner in container.children(1))  # sequence, optional
    return any(_FLOAT16 in tensor.numbers(1) for tensor in kind.children(1)) or any(map(_is_float16_type, contained))


def _float16_nodes(nodes: list[Message]) -> Iterator[str]:
    for node in nodes:
        for attribute in node.children(5):
            names_it = attribute.text(1) in _TYPE_ATTRIBUTES and _FLOAT16 in attribute.numbers(3)
            if names_it or any(_FLOAT16 in tensor.numbers(2) for tensor in attribute.children(5)):
                yield f"the {node.text(4)} node {node.text(3)!r}"
            for graph in attribute.children(6, 11):
                yield from _float16_graph(graph)


def shape_arithmetic(model: Message) -> Counter[tuple[str, str]]:
    """The nodes that compute from shapes and constants alone, by name and operator. Names may be empty or repeat."""
    return Counter(node for graph in model.children(7) for node in _shape_nodes(graph, {""}))


def _shape_nodes(graph: Message, outer: set[str]) -> Iterator[tuple[str, str]]:
    known = outer | {weight.text(8) for weight in graph.children(5)}
    for node in graph.children(1):  # ONNX keeps them in topological order
        operator = node.text(4)
        if operator in _SHAPE_READERS or (operator in _SHAPE_OPERATORS and known.issuperset(node.texts(1))):
            known.update(node.texts(2))
            yield node.text(3), operator
        for attribute in node.children(5):
            for inner in attribute.children(6, 11):
                yield from _shape_nodes(inner, known)


def external_files(model: Message) -> dict[str, int]:
    """The files that the graph's weights are in, and how many bytes each must have."""
    files: Counter[str] = Counter()
    for weight in (weight for graph in model.children(7) for weight in graph.children(5)):
        where = {entry.text(1): entry.text(2) for entry in weight.children(13)}
        if "location" in where:
            end = sum(int(size) for key in ("offset", "length") if (size := where.get(key, "")).isdecimal())
            files[where["location"]] = max(files[where["location"]], end)
    return files


def encode(*fields: tuple[int, int | bytes]) -> bytes:
    """A message whose numbers and lengths are all below 128."""
    return b"".join(
        bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value
        for number, value in fields
    )


def empty_sequence_model(element_type: int) -> bytes:
    """A model whose output, "s", is an empty sequence. The C API has no other way to make one."""
    dtype = encode((1, b"dtype"), (3, element_type)) + b"\xa0\x01\x02"  # field 20, the attribute's type: INT
    node = encode((2, b"s"), (4, b"SequenceEmpty"), (5, dtype))
    return encode((1, 8), (7, encode((1, node), (2, b"g"), (12, encode((1, b"s"))))), (8, encode((2, 11))))
