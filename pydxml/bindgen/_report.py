"""What changed between two versions of a generated module."""

import ast
from collections.abc import Iterator
from typing import NamedTuple


class _Entry(NamedTuple):
    position: str  # a method's slot or a field's index; empty for the rest
    text: str


def compare(module: str, old: str, new: str) -> Iterator[str]:
    """One line for each declaration or member that was added, removed, moved or changed."""
    try:
        before = _outline(old)
    except SyntaxError:
        before = {}
    after = _outline(new)
    for word, ours, theirs in (("removed", before, after), ("added", after, before)):
        for name in ours:
            owner = name.partition(".")[0]
            if name not in theirs and (owner == name or owner in theirs):
                yield f"{word} {module}.{name}"
    for name, now in after.items():
        was = before.get(name, now)
        if was.position != now.position:
            yield f"moved {module}.{name} from {was.position} to {now.position}"
        if was.text != now.text:
            yield f"changed {module}.{name} from {was.text} to {now.text}"


def _outline(source: str) -> dict[str, _Entry]:
    outline = {}
    for node in ast.parse(source).body:
        outline.update(_entries(node, "", 0))
        if isinstance(node, ast.ClassDef):
            for index, member in enumerate(node.body):
                outline.update(_entries(member, f"{node.name}.", index))
    return outline


def _entries(node: ast.stmt, owner: str, index: int) -> dict[str, _Entry]:
    match node:
        case ast.ClassDef(name=name, bases=bases):
            return {owner + name: _Entry("", _text(bases))}
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if not name.startswith("_"):
            return {owner + name: _Entry("", ast.unparse(value))}
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.Call(args=arguments)):
            return {owner + name: _Entry(f"field {index}", _text(arguments))}
        case ast.FunctionDef(name=name, decorator_list=[ast.Call(args=[slot, *signature])]):
            return {owner + name: _Entry(f"slot {ast.unparse(slot)}" if owner else "", _text(signature))}
    return {}


def _text(nodes: list[ast.expr]) -> str:
    return ", ".join(map(ast.unparse, nodes))
