"""A model's commands, checked against its resources and dispatchables."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from pydxml.dispatch._bindings import BindingSet
from pydxml.dispatch._fields import Node, alternatives
from pydxml.dispatch._files import file_shape
from pydxml.dispatch._paths import Folders
from pydxml.dispatch._records import (
    Command,
    Dispatch,
    Dispatchable,
    Graph,
    Operator,
    Print,
    Resource,
    Shader,
    WriteFile,
)
from pydxml.raw import ArgumentError, d3d12

_KINDS = ("dispatch", "print", "writeFile")


def read_commands(
    section: Node, resources: Mapping[str, Resource], dispatchables: Mapping[str, Dispatchable], folders: Folders
) -> Iterator[Command]:
    empty = {name for name, resource in resources.items() if resource.deferred}

    def filled_resource(node: Node) -> Resource:
        resource = node.need("resource").choice(resources, "resource")
        if resource.name in empty:
            raise node.need("resource").error(f"'{resource.name}' is deferred, and no earlier command gives it a value")
        return resource

    for node in section.items():
        kind = node.need("type")
        command: Command
        match kind.text().lower():
            case "dispatch":
                command = _dispatch(node, resources, dispatchables)
                empty -= {binding.resource for bindings in command.bindings.values() for binding in bindings}
            case "print":
                command = _print(node, filled_resource(node))
            case "writefile":
                command = _write_file(node, filled_resource(node), folders)
            case _:
                raise kind.error(f"'{kind.value}' is no type of command{alternatives(kind.value, _KINDS)}")
        yield command._replace(where=node.where, text=json.dumps(node.value, ensure_ascii=False, separators=(",", ":")))


def _dispatch(node: Node, resources: Mapping[str, Resource], dispatchables: Mapping[str, Dispatchable]) -> Dispatch:
    target = node.need("dispatchable").choice(dispatchables, "dispatchable")
    given = node.need("bindings")
    bound = BindingSet(given, given.members(), resources)
    command = Dispatch(target.name, bound.bindings)
    if groups := node.get("threadGroupCount"):
        counts = groups.integers(0, d3d12.D3D12_CS_DISPATCH_MAX_THREAD_GROUPS_PER_DIMENSION)
        if len(counts) != 3:
            raise groups.error(f"it has {len(counts)} entries, but needs exactly 3")
        command = command._replace(thread_groups=counts)
    if isinstance(target, Operator | Graph):
        inputs, outputs = bound.for_dispatch(target)
        return command._replace(inputs=inputs, outputs=outputs)
    if isinstance(target, Shader):
        bound.refuse_deferred()
    return command


def _print(node: Node, resource: Resource) -> Print:
    if resource.dtype is None and not resource.deferred:
        raise node.need("resource").error(f"'{resource.name}' has no 'initialValuesDataType' to print it as")
    return Print(resource.name, verbose.boolean() if (verbose := node.get("verbose")) else False)


def _write_file(node: Node, resource: Resource, folders: Folders) -> WriteFile:
    target, given = folders.target(node.need("targetPath")), node.get("dimensions")
    dimensions = (given.integers() or None) if given else None
    if not resource.deferred:
        try:
            file_shape(target, resource.nbytes, resource.dtype, dimensions)
        except ArgumentError as error:
            raise (given or node).error(str(error)) from None
    return WriteFile(resource.name, target, dimensions)
