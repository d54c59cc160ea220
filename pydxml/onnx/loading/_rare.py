"""What ONNX Runtime takes in a file and onnx-ir does not: maps, sparse weights, and text that is not UTF-8."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from pydxml.onnx._plan import MARK

_SET_ASIDE = f"{MARK}type "


def simplify(graph: onnx.GraphProto) -> None:
    """A type that onnx-ir lacks travels in its value's doc string, until `restore_types`."""
    inputs = {each.name: each for each in graph.input}
    for value in (each for each in graph.output if each.name in inputs):  # onnx-ir keeps only the later of the two
        value.CopyFrom(inputs[value.name])
    for value in (*graph.input, *graph.output, *graph.value_info):
        if _is_rare(value.type):
            value.doc_string = _SET_ASIDE + value.type.SerializeToString().hex()
            value.ClearField("type")
    graph.initializer.extend(map(_dense, graph.sparse_initializer))
    graph.ClearField("sparse_initializer")
    for node in (node for node in graph.node if node.op_type == "Constant"):
        for attribute in (each for each in node.attribute if each.HasField("sparse_tensor")):
            attribute.CopyFrom(onnx.helper.make_attribute("value", _dense(attribute.sparse_tensor)))


def restore_types(graph: onnx.GraphProto) -> None:
    for value in (each for each in (*graph.input, *graph.output) if each.doc_string.startswith(_SET_ASIDE)):
        value.type.ParseFromString(bytes.fromhex(value.doc_string.removeprefix(_SET_ASIDE)))


def has_a_rare_type(value: Any) -> bool:
    return (value.doc_string or "").startswith(_SET_ASIDE)


def _is_rare(kind: onnx.TypeProto) -> bool:
    field = kind.WhichOneof("value")
    if field in ("sequence_type", "optional_type"):
        return _is_rare(getattr(kind, field).elem_type)
    return field in ("map_type", "opaque_type")


def _dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    values, indices = map(onnx.numpy_helper.to_array, (sparse.values, sparse.indices))
    array = np.zeros(tuple(sparse.dims), values.dtype)
    array.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), array.shape)] = values
    return onnx.numpy_helper.from_array(array, sparse.values.name)


def mend_text(message: Any) -> bool:
    """Whether there was any. Protobuf gives such text as bytes, and escapes keep two names apart."""
    found = False
    for field, value in message.ListFields():
        is_single = isinstance(value, str | bytes) or hasattr(value, "ListFields")
        if field.type == field.TYPE_MESSAGE:
            found |= any([*map(mend_text, [value] if is_single else value)])
        elif field.type == field.TYPE_STRING and bytes in map(type, texts := [value] if is_single else [*value]):
            mended = [each.decode(errors="backslashreplace") if isinstance(each, bytes) else each for each in texts]
            message.ClearField(field.name)
            message.MergeFrom(type(message)(**{field.name: mended[0] if is_single else mended}))
            found = True
    return found
