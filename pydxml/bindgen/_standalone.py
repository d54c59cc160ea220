"""One file that needs nothing but the standard library: the core, the named declarations and what they need."""

import ast
import difflib
import symtable
import textwrap
from collections.abc import Collection, Sequence

from pydxml.bindgen._emit import NOTICE, WIDTH, Writer, enum_names, hresult_names
from pydxml.bindgen._model import Api, BindgenError, Declaration, Enum, Function, Table, Variable
from pydxml.bindgen._names import DECLARERS
from pydxml.bindgen._run import Run
from pydxml.bindgen._stored import RAW, load

_PRAGMAS = "# fmt: off\n# ruff: noqa\n# mypy: ignore-errors"


def closure(api: Api, names: Sequence[str]) -> set[str]:
    """The named declarations and all that they mention. An enum's member stands for its enum."""
    enums = [item for item in api.declarations.values() if isinstance(item, Enum) and not item.scoped]
    owners = {member.name: enum.name for enum in enums for member in enum.members}
    pending = [owners.get(name, name) for name in names]
    for name in pending:
        if name not in api.declarations:
            close = difflib.get_close_matches(name, api.declarations, 3)
            raise BindgenError(f"the headers declare no {name}" + (f"; try {', '.join(close)}" if close else ""))
    found = set()
    while pending:
        name = pending.pop()
        if name in api.declarations and name not in found:
            found.add(name)
            pending += api.declarations[name].needs()
            if name == "OrtStatus":
                pending.append("OrtErrorCode")
    return found


def standalone(run: Run, names: Collection[str]) -> str:
    writer, core = Writer(run.api), _core(["_declare"], [])
    reserved = set(symtable.symtable("\n".join(core), "core", "exec").get_identifiers())
    reserved.remove("Any")  # ONNX Runtime has one, and the core has finished with its own by then
    errors = run.api.modules.get("winerror") or load()["winerror"]
    chosen = {
        name: [item for item in module.declarations if item.name in names or module is errors]
        for name, module in run.api.modules.items()
    }
    callers = [name for name, items in chosen.items() if any(map(_needs_library, items))]
    bodies = []
    for name, items in chosen.items():
        for item in items:
            for named in [item, *item.members] if isinstance(item, Enum) and not item.scoped else [item]:
                if named.name in reserved:
                    raise BindgenError(f"cannot put {named.name} beside the core, which uses that name", named.place)
        # ONNX Runtime's statuses and tables look their DLL up under the plain name.
        writer.library = "library" if callers == [name] or name == "ort" else f"{name}_library"
        bodies.append(writer.body(items, run.recipes[name].library if name in callers else None))
    aliases = "\n".join(f"_{name} = {name}" for name in DECLARERS)
    imports = "\n".join(line for line in writer.standard_imports() if line and "__future__" not in line)
    parts = [_heading(), _PRAGMAS, "from __future__ import annotations", *core, aliases, imports, *bodies]
    parts += [enum_names(run.api, (item for items in chosen.values() for item in items)), hresult_names(errors)]
    return "\n\n\n".join(filter(None, parts)) + "\n"


def _needs_library(item: Declaration) -> bool:
    return (type(item) in (Function, Table, Variable) and not item.missing) or item.name == "OrtStatus"


def _heading() -> str:
    summary = "Self-contained ctypes bindings, made with pydxml. Keep its LICENSE and NOTICE with this file."
    return f'"""{textwrap.fill(summary, WIDTH)}\n\n{NOTICE}\n"""'


def _core(modules: list[str], done: list[str]) -> list[str]:
    """The text of core modules after that of the ones they import, without the imports between them."""
    texts = []
    for module in modules:
        if module in done:
            continue
        done.append(module)
        source = (RAW / f"{module}.py").read_text(encoding="utf-8")
        imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom) and node.level]
        texts += _core([node.module for node in imports if node.module and node.module.startswith("_")], done)
        dropped = {line for node in imports for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)}
        kept = [line for number, line in enumerate(source.splitlines(), 1) if number not in dropped]
        if module != "_declare":  # which only gathers names
            texts.append("\n".join(line for line in kept if not line.startswith("# mypy:")))
    return texts
