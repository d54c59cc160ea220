"""From a model's file to its skeleton: the same model, with its large weights left where they lie."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from pydxml.onnx.loading._limits import check_limits
from pydxml.onnx.loading._rare import mend_text, simplify
from pydxml.onnx.loading._source import Source, Span

LARGE = 16 << 10  # bytes of a weight; the values of a smaller one may decide a rewrite
_HEAD = 256


class Skeleton(NamedTuple):
    model: onnx.ModelProto
    files: dict[str, int]  # the bytes that each must have
    spans: list[Span]  # all that was read, so all that a plan can depend on


def read(source: Source) -> Skeleton:
    data = source.hold(source.location)
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise source.not_a_model(error) from None
    if not model.HasField("graph"):
        raise source.not_a_model("it has no graph")
    check_limits(model, source.name)
    bodies = [each.g for node in all_nodes(model.graph) for each in node.attribute if each.type == each.GRAPH]
    try:
        for graph in model.graph, *bodies:
            simplify(graph)
    except (ValueError, TypeError, LookupError) as error:
        raise source.not_a_model(f"a sparse weight is unreadable ({error})") from None
    tensors = [*_tensors(model.graph.node, model.graph.initializer)]
    tensors += [each for function in model.functions for each in _tensors(function.node)]
    try:
        external = [(each, span_of(each)) for each in tensors if each.data_location == each.EXTERNAL]
    except (ValueError, KeyError) as error:
        raise source.not_a_model(f"a weight's place is unreadable ({error})") from None
    files = dict[str, int]()
    for _, span in external:
        files[span.location] = max(files.get(span.location, 0), span.end)
    source.require(files)

    spans, position = [], 0
    for tensor in tensors:
        if len(content := tensor.raw_data) >= LARGE:
            if (start := _find(data, content, position)) < 0:
                break  # it is written in an unusual order, and each further search would read the whole file
            spans.append(Span(source.location, position, start))
            files[source.location] = position = start + len(content)
            onnx.external_data_helper.set_external_data(tensor, source.location, start, len(content))
            tensor.ClearField("raw_data")
    spans.append(Span(source.location, position, len(data)))
    small = [(tensor, span) for tensor, span in external if span.end - span.start < LARGE]
    inline(source, small)
    # A copy, since protobuf frees what was cleared only with the whole message.
    return Skeleton(onnx.load_model_from_string(model.SerializeToString()), files, spans + [span for _, span in small])


def normalized(skeleton: Skeleton, source: Source) -> Skeleton:
    import onnx_ir as ir  # only now, since it is slow to import and a refusal should be quick

    from pydxml.onnx.loading._graph import normalize

    try:
        normalize(model := ir.serde.deserialize_model(skeleton.model))
        return skeleton._replace(model=ir.serde.serialize_model(model))
    except Exception as error:  # onnx-ir raises many kinds
        if mend_text(skeleton.model):
            return normalized(skeleton, source)
        raise source.not_a_model(error.__cause__ or error) from None


def with_weights(model: onnx.ModelProto, source: Source) -> onnx.ModelProto:
    """A copy that holds all its data."""
    whole = onnx.load_model_from_string(model.SerializeToString())
    tensors = _tensors(whole.graph.node, whole.graph.initializer)
    inline(source, [(each, span_of(each)) for each in tensors if each.data_location == each.EXTERNAL])
    return whole


def inline(source: Source, tensors: Sequence[tuple[onnx.TensorProto, Span]]) -> None:
    views = {location: source.view(location) for location in {span.location for _, span in tensors}}
    for tensor, (location, start, end) in tensors:
        tensor.raw_data = views[location][start:end].tobytes()
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def span_of(tensor: onnx.TensorProto) -> Span:
    place = {each.key: each.value for each in tensor.external_data}
    start, count = int(place.get("offset", 0)), math.prod(tensor.dims)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    length = int(place.get("length", -(-count // 2) if "int4" in dtype.name else count * dtype.itemsize))
    if min(start, length) < 0:
        raise ValueError(f"{tensor.name!r} has a negative offset or length")
    return Span(place["location"], start, start + length)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        yield from (inner for each in node.attribute if each.type == each.GRAPH for inner in all_nodes(each.g))


def _tensors(nodes: Sequence[onnx.NodeProto], weights: Sequence[onnx.TensorProto] = ()) -> Iterator[onnx.TensorProto]:
    """In the order of the file. Only Constant can be made to take its tensor from outside."""
    for node in nodes:
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from _tensors(attribute.g.node, attribute.g.initializer)
            elif node.op_type == "Constant" and attribute.HasField("t"):
                yield attribute.t
    yield from weights


def _find(data: bytes, content: bytes, position: int) -> int:
    """Where the file has that content as a tensor's raw_data, or -1. A short needle is found much sooner."""
    tag, length = onnx.TensorProto(raw_data=b""), onnx.TensorProto(data_type=len(content))
    head = bytes(tag.SerializeToString()[:1] + length.SerializeToString()[1:])  # as the field begins, with no copy
    while (position := data.find(head + content[:_HEAD], position)) >= 0:
        if data.startswith(content, position + len(head)):
            return position + len(head)
        position += 1
    return -1
