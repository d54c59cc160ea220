"""The types and shapes of a model's values. ONNX Runtime works them out, since it knows its own operators too.

The shapes that a file declares beyond its inputs are often stale, and the DirectML provider would hold a run to them.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

import onnx
import onnx_ir as ir

from pydxml.onnx._options import Options
from pydxml.onnx.loading._graph import Node, count_of, graphs_of, shape_of
from pydxml.onnx.providers._api import held, runtime
from pydxml.onnx.providers._info import Sizes, Type, read_type
from pydxml.onnx.providers._native import session_options

_SHAPE_ELEMENTS = 64  # a larger constant decides no shape


def forget_shapes(model: ir.Model) -> None:
    """All but those of the model's inputs, of weights, and of custom operators' outputs, which nothing could infer."""
    for graph in graphs_of(model):
        for node in graph:
            for value in node.outputs if node.domain in ("", "ai.onnx.ml") or "microsoft" in node.domain else ():
                value.shape = None
        for value in graph.inputs if graph is not model.graph else ():
            value.shape = None if value.shape is None else ir.Shape([None] * len(value.shape))


def input_shapes(model: ir.Model, options: Options) -> dict[str, Sizes]:
    """Each free dimension gets a name of its own, since ONNX Runtime lets two of one name differ in a run."""
    shapes = {}
    for value in model.graph.inputs:
        if value.name and value.shape is not None:
            sizes: list[int | str] = []
            for axis, size in enumerate(shape_of(value) or ()):
                size = options.free_dimensions.get(size, size) if isinstance(size, str) else size
                size = options.free_denotations.get(value.shape.get_denotation(axis) or "", size)
                sizes.append(size if isinstance(size, int) and size >= 0 else f"{value.name}:{axis}")
            shapes[value.name] = tuple(sizes)
    return shapes


def infer(model: ir.Model, shapes: Mapping[str, Sizes], options: Options) -> None:
    """Raises ONNX Runtime's own error for a model that is not valid."""
    for value in model.graph.inputs:
        if value.name in shapes:
            value.shape = ir.Shape(shapes[value.name])
    _infer(model, model.graph, options)


def _infer(model: ir.Model, graph: ir.Graph, options: Options) -> None:
    """It tells only of a main graph's outputs, so each graph stands alone, with all its values as outputs."""
    nodes = [*map(Node, graph)]
    made = dict.fromkeys(each for node in nodes for each in node.outputs if each)
    proto = onnx.helper.make_model(
        onnx.GraphProto(name="g", node=map(ir.serde.serialize_node, graph)),
        opset_imports=[onnx.helper.make_opsetid(*each) for each in model.opset_imports.items()],
        ir_version=model.ir_version,
    )
    for value in dict.fromkeys(each for node in nodes for each in node.reads() if each not in made):
        if value.const_value is not None and not value.is_graph_input() and (count_of(value) or 0) <= _SHAPE_ELEMENTS:
            value.const_value.name = value.name
            proto.graph.initializer.append(ir.serde.serialize_tensor(value.const_value))
        elif value.type:
            proto.graph.input.append(ir.serde.serialize_value(value))
    for value in made:
        is_custom = (maker := value.producer()) and maker.domain and "microsoft" not in maker.domain
        proto.graph.output.append(
            ir.serde.serialize_value(value) if is_custom else onnx.ValueInfoProto(name=value.name)
        )
    for value, found in zip(made, _output_types(proto.SerializeToString(), len(made), options), strict=True):
        if found.kind != "other":
            kind: ir.TypeProtocol = ir.TensorType(ir.DataType(found.element))
            kind = ir.SequenceType(kind) if found.kind == "sequence" else kind
            value.type = ir.OptionalType(kind) if found.is_optional else kind
            value.shape = None if found.shape is None else ir.Shape(found.shape)
    for node in nodes:
        for inner in node.graphs:
            _type_the_inputs(node, inner)
            _infer(model, inner, options)


def _type_the_inputs(owner: Node, body: ir.Graph) -> None:
    """A body need not declare them. They have the element types of its node's own last inputs."""
    for inside, outside in zip(reversed(body.inputs), reversed(owner.inputs), strict=False):
        if not inside.type and outside is not None:
            inside.type = ir.TensorType(outside.dtype) if owner.operator == "SequenceMap" else outside.type
    for inside, element in zip(body.inputs, (ir.DataType.INT64, ir.DataType.BOOL), strict=False):
        inside.type = inside.type or ir.TensorType(element)  # a Loop's count and condition may be left out


def _output_types(model: bytes, count: int, options: Options) -> list[Type]:
    shared = runtime()
    with ExitStack() as stack:
        native = session_options(stack, Options(custom_operators=options.custom_operators), None)
        shared.api.SetIntraOpNumThreads(native, 1)
        # Such a session is loaded, but makes no kernels.
        create = shared.api.GetModelEditorApi().CreateModelEditorSessionFromArray
        session = held(stack, create(shared.environment, model, len(model), native), shared.api.ReleaseSession)
        return [read_type(shared.api, shared.api.SessionGetOutputTypeInfo(session, at)) for at in range(count)]
