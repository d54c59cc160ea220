"""Turning the nodes that are to run on the CPU into custom operators, each with a model of its own."""

from __future__ import annotations

import base64

import onnx
import onnx_ir as ir

from pydxml.onnx._plan import MARK, Island
from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node
from pydxml.onnx.providers._islands import DOMAIN


def can_be_an_island(node: Node) -> bool:
    """A custom operator takes and gives only tensors, and ours no strings."""
    ends = (*node.reads(), *filter(None, node.outputs))
    return all(isinstance(each.type, ir.TensorType) and each.dtype != ir.DataType.STRING for each in ends)


def make_islands(known: Analysis) -> dict[str, Island]:
    islands, model = dict[str, Island](), known.model
    inner = {each for node in known.nodes if node.on_cpu for graph in node.graphs for each in graph.all_nodes()}
    for node in (each for each in known.nodes if each.on_cpu and each.ir not in inner):
        # Small constants go in too, since some kernels need them as such.
        constants = [each for each in node.reads() if each.is_initializer() and known.constant(each) is not None]
        inputs, outputs = [each for each in node.reads() if each not in constants], [*filter(None, node.outputs)]
        if not inputs:
            inputs, constants = constants, []
        graph = onnx.GraphProto(name="island")
        for at, value in enumerate(inputs):
            sizes = None if value.shape is None else [None] * len(value.shape)  # MaxUnpool crashes without a rank
            graph.input.append(onnx.helper.make_tensor_value_info(f"{MARK}x{at}", int(value.dtype or 0), sizes))
            graph.node.append(onnx.helper.make_node("Identity", [f"{MARK}x{at}"], [value.name or ""]))
        graph.node.append(ir.serde.serialize_node(node.ir))
        graph.initializer.extend(onnx.numpy_helper.from_array(known.constant(each), each.name) for each in constants)
        graph.output.extend(onnx.helper.make_tensor_value_info(each.name, each.dtype, None) for each in outputs)
        opsets = [onnx.helper.make_opsetid(*each) for each in model.opset_imports.items() if each[0] != DOMAIN]
        data = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()
        operator = f"{node.ir.op_type}{MARK}{len(islands)}"
        elements = ([int(each.dtype or 0) for each in side] for side in (inputs, outputs))
        islands[operator] = Island(base64.b64encode(data).decode(), *elements)
        made = ir.node(operator, inputs, domain=DOMAIN, num_outputs=len(outputs), name=node.name)
        assert node.ir.graph is not None
        ir.convenience.replace_nodes_and_values(node.ir.graph, node.ir, [node.ir], [made], outputs, made.outputs)
        for each in made.outputs:
            each.shape = each.shape and ir.Shape([size if isinstance(size, int) else None for size in each.shape])
        model.opset_imports[DOMAIN] = 1
    return islands
