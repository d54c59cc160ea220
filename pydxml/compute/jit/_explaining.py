"""A plan in words."""

from __future__ import annotations

from collections.abc import Iterable

from pydxml.compute.executor._plan import Plan
from pydxml.compute.ir._description import Description
from pydxml.compute.ir._trace import Node, Region
from pydxml.compute.passes._grouping import Graph
from pydxml.runtime import Copy, Hazards, ShaderKernel


def explain(title: str, plan: Plan, inputs: int) -> str:
    counts = {
        "input": inputs,
        "captured": plan.given - inputs,
        "constant": len(plan.constants),
        "result": len(plan.results),
        "scratch": len(plan.scratch),
    }
    names = [f"{kind}{at}" for kind, count in counts.items() for at in range(count)]

    def listed(regions: Iterable[Region | None]) -> str:
        return ", ".join(names[each.variable] + f"+{each.start // 8}" * bool(each.start) for each in regions if each)

    lines: list[str] = []
    hazards = Hazards(lambda: lines.append("      barrier"))
    for number, node in enumerate(plan.nodes, 1):
        if not isinstance(node.work, Copy):  # its transitions order it
            hazards.order(*([each.variable for each in end if each] for end in (node.inputs, node.outputs)))
        lines.append(f"{number:4}  {_work(node)}: {listed(node.inputs) or 'nothing'} -> {listed(node.outputs)}")

    sizes = iter(plan.sizes)
    memory = [
        f"{kind} {sum(next(sizes) for _ in range(count)):,} in {count}" for kind, count in counts.items() if count
    ]
    heading = f"{title}: {len(plan.nodes)} kernels, {len(lines) - len(plan.nodes)} barriers"
    return "\n".join([heading, *lines, f"Memory, as bytes in buffers: {'; '.join(memory)}"])


def _work(node: Node) -> str:
    match work := node.work:
        case Description():
            return f"{work.operator} {', '.join(str(each.layout) for _, each in work.tensors('output') if each)}"
        case Graph():
            return f"graph of {', '.join(work.operators)}"
        case ShaderKernel():
            return f"shader {work.pipeline.name} in {work.groups} groups"
        case _:
            return f"copy of {next(node.regions()).nbytes:,} bytes"
