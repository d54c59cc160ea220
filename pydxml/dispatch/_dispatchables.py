"""The four kinds of thing that a model can dispatch."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from pydxml.dispatch._bindings import BindingSet
from pydxml.dispatch._fields import Node
from pydxml.dispatch._operators import OPERATOR_PREFIX, read_description, read_flags
from pydxml.dispatch._paths import Folders
from pydxml.dispatch._records import Dispatchable, OnnxModel, Operator, Resource, Shader
from pydxml.dispatch._serialized_graph import read_graph
from pydxml.raw.directml_operators import OPERATORS

_COMPILE_TYPES = {"DmlCompileOp": False, "DmlCompileGraph": True}


def read_dispatchable(name: str, node: Node, resources: Mapping[str, Resource], folders: Folders) -> Dispatchable:
    kind = node.need("type")
    for known, read in _OTHER_KINDS.items():
        if kind.text().lower() == known.lower():
            return read(name, node, folders)
    operator = kind.choice({**OPERATORS, **dict.fromkeys(_OTHER_KINDS)}, "type of dispatchable", OPERATOR_PREFIX)
    if operator is None:
        raise kind.expected(f"the type without {OPERATOR_PREFIX}")
    description = read_description(node, operator)
    compile_type, bindings = node.get("dmlCompileType"), node.get("bindings")
    return Operator(
        name,
        description,
        read_flags(node.get("executionFlags"), "DML_EXECUTION_FLAGS"),
        compile_type.choice(_COMPILE_TYPES, "compile type") if compile_type else False,
        BindingSet(bindings or node, _members(node, "bindings"), resources).for_initializer(description),
        node.where,
    )


def _read_shader(name: str, node: Node, folders: Folders) -> Shader:
    if (compiler := node.get("compiler")) and compiler.text().lower() != "dxc":
        raise compiler.expected('"dxc"')
    arguments = tuple(item.text() for item in node.need("compilerArgs").items())
    return Shader(name, folders.source(node.need("sourcePath")), arguments, node.where)


def _read_onnx(name: str, node: Node, folders: Folders) -> OnnxModel:
    if (optimization := node.optional_integer("graphOptimizationLevel", 99)) not in (0, 1, 2, 3, 99):
        raise node.need("graphOptimizationLevel").expected("0, 1, 2, 3 or 99")
    return OnnxModel(
        name,
        folders.source(node.need("sourcePath")),
        {key: size.integer() for key, size in _members(node, "freeDimensionNameOverrides").items()},
        {key: size.integer() for key, size in _members(node, "freeDimensionDenotationOverrides").items()},
        {key: entry.text() for key, entry in _members(node, "sessionOptionsConfigEntries").items()},
        optimization,
        node.optional_integer("loggingLevel", 2, high=4),
        node.where,
    )


def _members(node: Node, name: str) -> dict[str, Node]:
    return field.members() if (field := node.get(name)) else {}


_OTHER_KINDS: dict[str, Callable[[str, Node, Folders], Dispatchable]] = {
    "hlsl": _read_shader,
    "onnx": _read_onnx,
    "dmlSerializedGraph": read_graph,
}
