"""The compiler's own list of what the headers declare, so that the proof does not depend on what we generated."""

import json
import re
from collections import defaultdict
from pathlib import Path


def declarations(compiler):
    """{header's file name: its top-level nodes in clang's syntax tree}, with constant macros as "Macro" nodes."""
    found = defaultdict(list)
    tree = json.loads(compiler.compile("", "-fsyntax-only", "-Xclang", "-ast-dump=json").stdout, object_hook=_Files())
    for node in _top_level(tree):
        if file := node.get("loc", {}).get("expansionLoc", node.get("loc", {})).get("file"):
            found[Path(file).name].append(node)
    for name, header in _constant_macros(compiler, set(found)).items():
        found[header].append({"kind": "Macro", "name": name})
    return found


class _Files:
    """Fills in each location's file, which clang prints only when it differs from the one before."""

    file = None

    def __call__(self, node):
        if "offset" in node:
            self.file = node.setdefault("file", self.file)
        return node


def _top_level(tree):
    for node in tree.get("inner", ()):
        if node["kind"] == "LinkageSpecDecl":
            yield from _top_level(node)
        elif not node.get("isImplicit"):
            yield node


def _constant_macros(compiler, headers):
    """{name: header} of the macros that the compiler accepts as a number, a string or a GUID."""
    macros, header = {}, None
    for line in compiler.compile("", "-E", "-dD").stdout.splitlines():
        match line.split(maxsplit=2):
            case ["#", _, file]:
                header = Path(file.split('"')[1]).name
            case ["#define", name, _] if "(" not in name and header in headers:
                macros[name] = header
            case ["#undef", name]:
                macros.pop(name, None)
    trials = "\n".join(f"constexpr auto trial_{name} = probe::constant({name});" for name in macros)
    messages = compiler.compile(trials, "-fsyntax-only", "-ferror-limit=0", check=False).stderr
    refused = {int(line) for line in re.findall(r"^probe:(\d+):", messages, re.MULTILINE)}
    return {name: header for line, (name, header) in enumerate(macros.items(), 1) if line not in refused}
