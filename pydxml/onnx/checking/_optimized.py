"""The nodes that really run: a plan's model as ONNX Runtime's optimizers leave it."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import onnx

from pydxml.onnx._plan import Plan
from pydxml.onnx.checking._trials import Bench
from pydxml.onnx.loading._reading import LARGE, all_nodes, normalized, read
from pydxml.onnx.loading._source import Source
from pydxml.onnx.providers._islands import DOMAIN

_APART = {
    "session.optimized_model_external_initializers_file_name": "weights",
    "session.optimized_model_external_initializers_min_size_in_bytes": str(LARGE),
}


class Optimized(NamedTuple):
    bench: Bench  # whose source has its weights
    model: onnx.ModelProto
    on_cpu: set[str]  # the names of the nodes that DirectML does not get
    ours: set[tuple[str, str]]  # the name and the operator of each node that the workarounds have seen


@contextmanager
def optimized(bench: Bench, plan: Plan, *, with_weights: bool) -> Iterator[Optimized]:
    """Without weights the large ones become inputs, which takes no memory, but keeps a few optimizers from working."""
    given = onnx.load_model_from_string(plan.model)
    ours = {(node.name, node.op_type) for node in all_nodes(given.graph)}
    if not with_weights:
        _make_inputs_of_weights(given.graph)
        plan = replace(plan, model=given.SerializeToString(), files={})
    options = replace(bench.options, graph_capture=False, config=bench.options.config | _APART)
    with tempfile.TemporaryDirectory(prefix="pydxml-", ignore_cleanup_errors=True) as folder:
        with bench.load(plan, options, optimized=Path(folder, "model.onnx")) as instance:
            on_cpu = instance.on_cpu
        skeleton = read(source := Source(Path(folder, "model.onnx")))
        for node in all_nodes(skeleton.model.graph):
            if node.op_type.startswith("Memcpy"):
                node.op_type = "Identity"
                on_cpu.add(node.name)
            elif node.domain == DOMAIN:  # it becomes a call of a function, whose node has its name
                island = onnx.load_model_from_string(base64.b64decode(plan.islands[node.op_type].model))
                node.name = ""
                skeleton.model.functions.append(_as_function(node.op_type, island))
        skeleton = normalized(skeleton, source)
        yield Optimized(replace(bench, source=source, files=skeleton.files), skeleton.model, on_cpu, ours)


def _make_inputs_of_weights(graph: onnx.GraphProto) -> None:
    inputs = {each.name for each in graph.input}
    for at, weight in reversed([*enumerate(graph.initializer)]):
        if weight.data_location == weight.EXTERNAL:
            if weight.name not in inputs:
                graph.input.append(onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
            del graph.initializer[at]


def _as_function(name: str, island: onnx.ModelProto) -> onnx.FunctionProto:
    graph = island.graph
    nodes = [
        *(onnx.helper.make_node("Constant", [], [each.name], value=each) for each in graph.initializer),
        *graph.node,
    ]
    inputs, outputs = ([each.name for each in side] for side in (graph.input, graph.output))
    return onnx.helper.make_function(DOMAIN, name, inputs, outputs, nodes, island.opset_import)
