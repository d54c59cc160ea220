"""The types and shapes of a model's values. ONNX Runtime works them out, since it knows its own operators too.

The shapes that a file declares beyond its inputs are often stale, and the DirectML provider would hold a run to them.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

import onnx
import onnx_ir as ir

from pydxml.onnx._options import Options
from pydxml.onnx.loading._graph import MICROSOFT, Node, count_of, graphs_of, maker_of, shape_of
from pydxml.onnx.loading._rare import has_a_rare_type, restore_types
from pydxml.onnx.providers._api import held, runtime
from pydxml.onnx.providers._info import Sizes, Type, read_type
from pydxml.onnx.providers._native import session_options

_PASSES = 4
_SHAPE_ELEMENTS = 64  # a larger constant decides no shape


def forget_shapes(model: ir.Model) -> None:
    """All but those of the model's inputs, of weights, and of custom operators' outputs, which nothing could infer.

    The ends of a subgraph keep their ranks, without which a Scan does not run.
    """
    for graph in graphs_of(model):
        ends = {*graph.inputs, *graph.outputs} if graph is not model.graph else set()
        for value in (*ends, *(each for node in graph if not _is_custom(node) for each in node.outputs)):
            if not value.is_initializer():
                value.shape = ir.Shape([None] * len(value.shape)) if value in ends and value.shape is not None else None


def _is_custom(node: ir.Node | None) -> bool:
    return bool(node and node.domain not in ("", "ai.onnx.ml") and not node.domain.startswith(MICROSOFT))


def input_shapes(model: ir.Model, options: Options) -> dict[str, Sizes]:
    """Each free dimension gets a name of its own, since ONNX Runtime lets two of one name differ in a run."""
    shapes: dict[str, Sizes] = {}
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
        if value.name and value.name in shapes:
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
        elif value.type or has_a_rare_type(value):
            proto.graph.input.append(ir.serde.serialize_value(value))
    restore_types(proto.graph)
    for _ in range(_PASSES):
        del proto.graph.output[:]
        # What is known already stays true, since a rewrite keeps its node's shapes.
        proto.graph.output.extend(
            ir.serde.serialize_value(each) if each.type else onnx.ValueInfoProto(name=each.name) for each in made
        )
        for value, found in zip(made, _output_types(proto.SerializeToString(), len(made), options), strict=True):
            if found.kind != "other":
                kind: ir.TypeProtocol = ir.TensorType(ir.DataType(found.element))
                kind = ir.SequenceType(kind) if found.kind == "sequence" else kind
                value.type = ir.OptionalType(kind) if found.is_optional else kind
                value.shape = None if found.shape is None else ir.Shape(found.shape)
        reshapes = [node for node in nodes if node.operator == "Reshape" and node.y.shape is None]
        for node in reshapes:
            node.y.shape = _stated_sizes(node.input(1))
        if all(node.y.shape is None for node in reshapes):
            break
    for node in nodes:
        for inner in node.graphs:
            _type_the_inputs(node, inner)
            _infer(model, inner, options)


def _stated_sizes(sizes: ir.Value | None) -> ir.Shape | None:
    """What a Reshape's sizes tell though some are computed. ONNX infers nothing then, before operator set 14."""
    maker, found = maker_of(sizes), list[int | None]()
    for part in maker.inputs if maker and maker.operator == "Concat" else [sizes]:
        inner = maker_of(part)
        source = inner.x if inner and inner.operator == "Unsqueeze" else part
        if source is not None and source.const_value is not None and not source.is_graph_input():
            found += [int(size) if size > 0 else None for size in source.const_value.numpy().flat]
        elif (count := 1 if source is not part else count_of(part)) is not None:
            found += [None] * count
        else:
            return None
    return ir.Shape(found)


def _type_the_inputs(owner: Node, body: ir.Graph) -> None:
    """A body need not declare them. They have the element types of its node's own last inputs."""
    for inside, outside in zip(reversed(body.inputs), reversed(owner.inputs), strict=False):
        if not inside.type and outside is not None:
            inside.type = ir.TensorType(outside.dtype) if owner.operator == "SequenceMap" else outside.type
    if owner.operator == "Scan" and len(body.inputs) == len(owner.inputs):
        states, axes = len(body.inputs) - owner.get("num_scan_inputs"), owner.get("scan_input_axes")
        for at, (inside, outside) in enumerate(zip(body.inputs, owner.inputs, strict=True)):
            if outside.shape is not None:
                sizes = [*outside.shape]
                if at >= states:
                    del sizes[axes[at - states] if axes else 0]
                inside.shape = ir.Shape(sizes)
    for inside, element in zip(body.inputs, (ir.DataType.INT64, ir.DataType.BOOL), strict=False):
        inside.type = inside.type or ir.TensorType(element)  # a Loop's count and condition may be left out


def _output_types(model: bytes, count: int, options: Options) -> list[Type]:
    shared = runtime()
    with ExitStack() as stack:
        native = session_options(stack, Options(custom_operators=options.custom_operators, threads=1))
        # Such a session is loaded, but makes no kernels.
        create = shared.api.GetModelEditorApi().CreateModelEditorSessionFromArray
        session = held(stack, create(shared.environment, model, len(model), native), shared.api.ReleaseSession)
        return [read_type(shared.api, shared.api.SessionGetOutputTypeInfo(session, at)) for at in range(count)]
