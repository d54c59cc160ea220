"""Refusing a model that is too large or too deep, before any work goes into it."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

from pydxml.raw import ArgumentError

MAX_NODES = 200_000  # with each function's nodes counted for each call
MAX_DEPTH = 100  # of functions and subgraphs within one another


def check_limits(model: onnx.ModelProto, name: str) -> None:
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    known: dict[tuple[str, str, str], tuple[int, int]] = {}

    def check(count: int, depth: int) -> None:
        if count > MAX_NODES:
            raise ArgumentError(
                f"{name} has more than {MAX_NODES:,} nodes with its functions inlined, which is the limit"
            )
        if depth > MAX_DEPTH:
            raise ArgumentError(f"{name} nests functions and subgraphs more than {MAX_DEPTH} deep, which is the limit")

    def measure(nodes: Sequence[onnx.NodeProto], level: int) -> tuple[int, int]:
        count, depth = len(nodes), 0
        check(count, level)
        for node in nodes:
            inner = [measure(each.g.node, level + 1) for each in node.attribute if each.type == each.GRAPH]
            if functions and (key := (node.domain, node.op_type, node.overload)) in functions:
                inner.append(known.get(key) or known.setdefault(key, measure(functions[key].node, level + 1)))
            for inner_count, inner_depth in inner:
                count, depth = count + inner_count, max(depth, inner_depth + 1)
                check(count, level + depth)
        return count, depth

    measure(model.graph.node, 0)
