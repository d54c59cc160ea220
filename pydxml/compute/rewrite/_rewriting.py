"""The pass that applies the table."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._shaders import fits, is_in_reach
from pydxml.compute.ir._trace import Node, Trace, Value
from pydxml.compute.rewrite._operation import Operation, Replacement
from pydxml.compute.rewrite._table import matching


def rewritten(trace: Trace, can_fuse: Callable[[Description], bool] | None = None) -> Trace:
    """The same work in operators that DirectML has and gets right.

    With `can_fuse` there are shaders too, and the operators that it accepts are left for generated ones.
    """
    other = trace.with_nodes(())
    kept: dict[int, Description] = {}  # by id: a network's layers share them

    def add(node: Node) -> None:
        if isinstance(work := node.work, Description) and id(work) not in kept:
            for replacement in _replacements(other, work, can_fuse):
                if (nodes := _replaced(other, node, work, replacement)) is not None:
                    for each in nodes:
                        add(each._replace(call=node.call))
                    return
            kept[id(work)] = work
        other.nodes.append(node)

    with other.active():
        for node in trace.nodes:
            add(node)
    return other


def _replacements(trace: Trace, work: Description, can_fuse: Callable[[Description], bool] | None) -> list[Replacement]:
    found = []
    for rewrite in matching(work, trace.stream):
        if (work.bare and rewrite.kind != "limit") or (rewrite.fusable and can_fuse and can_fuse(work)):
            continue
        found += [rewrite.shaders] if rewrite.shaders and can_fuse and _fits_a_shader(trace, work) else []
        found += [rewrite.replace] if rewrite.replace else []
    return found


def _fits_a_shader(trace: Trace, work: Description) -> bool:
    """Indices are read and written as words."""
    tensors = [*work.tensors("input"), *(() if work.operator.startswith("ARG") else work.tensors("output"))]
    return all(
        is_in_reach(each.layout) if name == "IndicesTensor" else fits(trace.stream, each.layout)
        for name, each in tensors
        if each
    )


def _replaced(trace: Trace, node: Node, work: Description, replacement: Replacement) -> list[Node] | None:
    first, first_variable, operation = len(trace.nodes), len(trace.sizes), Operation.of(node, work)
    if (returned := replacement(operation)) is None:
        return None
    results: Sequence[Value] = [returned] if isinstance(returned, Value) else returned
    touched = {region.variable for each in trace.nodes[first:] for region in each.regions()}
    renamed: dict[int, int] = {}
    for result, target in zip(results, operation.targets, strict=False):
        result = (result if result.size == target.size else result.broadcast_to(target.shape)).reshape(target.shape)
        source, goal = result._storage.variable, target._storage.variable
        is_new = source >= first_variable and source not in trace.constants and source not in renamed
        if is_new and goal not in touched and goal not in trace.given and _is_whole(result) and _is_whole(target):
            renamed[source] = goal  # so that it is made where it belongs, and not copied there
        else:
            trace.store(target, result)
    nodes, trace.nodes[first:] = trace.nodes[first:], []
    return [each.renamed(renamed) for each in nodes]


def _is_whole(x: Value) -> bool:
    return not x._offset and x.is_contiguous and x.nbytes == x._storage.nbytes
