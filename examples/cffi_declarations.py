"""Turn the generator's JSON into cffi declarations, with nothing written by hand.

    pydxml bindgen --json api.json
    python cffi_declarations.py api.json

prints them for this Python. From a program, `declare(ffi, description)` gives them to a `cffi.FFI`.
"""

import json
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TARGETS = {
    "win-amd64": "windows-x64",
    "win32": "windows-x86",
    "win-arm64": "windows-arm64",
    "linux-x86_64": "linux-x64",
}


def declare(ffi: Any, description: Json) -> None:
    for pack, text in blocks(description):
        ffi.cdef(text, pack=pack or None)


def guid(ffi: Any, text: str) -> Any:
    """A GUID*, from an interface's `iid` or a GUID's `value`."""
    pointer = ffi.new("GUID*")
    ffi.buffer(pointer)[:] = uuid.UUID(text).bytes_le
    return pointer


def blocks(description: Json) -> Iterator[tuple[int, str]]:
    """The C text, in pieces with their packing: cffi takes that as an argument, and not as a pragma."""
    writer = Writer(description, TARGETS[sysconfig.get_platform()])
    for pack, lines in groupby(writer.lines, lambda line: line[0]):
        yield pack, "\n".join(text for _, text in lines)


class Writer:
    def __init__(self, description: Json, target: str) -> None:
        self.target = target
        modules = [module for module in description["modules"].values() if target in module["targets"]]
        items = [*description["core"], *(item for module in modules for item in module["declarations"])]
        self.items = {item["name"]: item for item in items}
        self.lines: list[tuple[int, str]] = []
        self.done: set[str] = set()
        for name, item in self.items.items():  # so that a pointer may come before what it points to
            if self.kind(item) in ("record", "opaque", "interface", "table"):
                self.add(f"typedef {'union' if item.get('union') else 'struct'} {name} {name};")
        for name in self.items:
            self.define(name)

    def add(self, text: str, pack: int = 0) -> None:
        self.lines.append((pack, text))

    def kind(self, item: Json) -> str:
        if item.get({"windows-x86": "only_64_bit", "windows-arm64": "not_on_arm64"}.get(self.target, "")):
            return (
                "stub" if item["kind"] in ("constant", "guid", "function", "method", "variable", "stub") else "opaque"
            )
        return str(item["kind"])

    def behind(self, name: str) -> str:
        """The kind of what a name stands for, through its aliases. A pointer or an array counts as a scalar."""
        item = self.items.get(name, {"kind": "scalar"})
        return self.behind(item["target"]) if self.kind(item) == "alias" else self.kind(item)

    def define(self, name: str) -> None:
        if name in self.done:
            return
        self.done.add(name)
        item = self.items[name]
        match self.kind(item):
            case "scalar" if not name.islower():  # cffi knows those of C itself
                self.add(f"typedef {item['standard'][self.target]} {name};")
            case "constant" if isinstance(item["value"], int):
                self.add(f"#define {name} {item['value']}")
            case "alias" if self.behind(name) not in ("guid", "function", "variable", "stub", "constant"):
                self.add(f"typedef {self.variable(item['target'], name)};")
            case "enum":
                self.add(f"typedef {self.variable(item['type'], name)};")
                for member in item["members"]:
                    self.add(f"#define {f'{name}_' * item['scoped']}{member['name']} {member['value']}")
            case "record":
                body = self.fields(item["fields"], depth=0)
                self.add(f"{'union' if item['union'] else 'struct'} {name} {{ {body} }};", item["pack"])
            case "callback":
                self.add(f"typedef {self.function(item, name, pointer=True)};")
            case "variable":
                self.add(f"extern {self.variable(item['type'].replace('[0]', '[]'), name)};")
            case "function":
                self.add(f"{self.function(item, name, pointer=False)};")
            case "table":
                self.add(f"struct {name} {{\n{self.slots(item['methods'], '')}}};")
            case "interface":
                self.add(f"struct {name}Vtbl {{\n{self.slots(self.methods(item), name)}}};")
                self.add(f"struct {name} {{ struct {name}Vtbl* lpVtbl; }};")

    def variable(self, ctype: str, name: str = "") -> str:
        """`FLOAT[4]` and `x` give `FLOAT x[4]`. What the type needs is defined first."""
        front, base, stars, back = re.split(r"^(const |)([\w ]+)([^\[:]*)", ctype)[1:]
        if not (stars and self.kind(self.items[base]) == "record") and self.kind(self.items[base]) != "interface":
            self.define(base)
        return f"{front}{base}{stars.replace('&', '*')} {name}{back}".rstrip()

    def fields(self, fields: list[Json], depth: int) -> str:
        parts = []
        for group, members in groupby(fields, lambda field: [*field["inside"].split("."), ""][depth]):
            if group:
                parts.append(f"{group.rstrip('0123456789')} {{ {self.fields(list(members), depth + 1)} }};")
            else:
                parts += [
                    f"{self.variable(each['type'], each['name'] * (each['type'][-2:] != ':0'))};" for each in members
                ]
        return " ".join(parts)

    def methods(self, interface: Json) -> list[Json]:
        if interface["kind"] == "alias":
            return self.methods(self.items[interface["target"]])
        inherited = self.methods(self.items[interface["base"]]) if interface["base"] else []
        return [*inherited, *interface["methods"]]

    def slots(self, methods: list[Json], this: str) -> str:
        lines = []
        newest = {method["name"]: method for method in methods}
        for method in methods:
            name = method["name"] if newest[method["name"]] is method else f"{method['name']}_at_{method['slot']}"
            is_thiscall = method.get("convention") == "thiscall" and self.target == "windows-x86"
            if self.kind(method) == "stub" or is_thiscall:
                lines.append(f"void* {name}")
            else:
                lines.append(self.function(method, name, pointer=True, this=this))
        return "".join(f"    {line};\n" for line in lines)

    def function(self, item: Json, name: str, pointer: bool, this: str = "") -> str:
        result, first = self.variable(item["result"]), [f"{this}*"] if this else []
        if (
            this
            and self.target.startswith("windows")
            and self.behind(item["result"].removeprefix("const ")) == "record"
        ):
            result = f"{result}*"  # a C++ method writes a struct through a pointer that comes after `this`
            first.append(result)
        parameters = ", ".join([*first, *(self.variable(each["type"]) for each in item["parameters"])]) or "void"
        parameters += ", ..." * item.get("variadic", False)
        convention = "__stdcall " if item["convention"] == "stdcall" else ""
        return f"{result} {f'({convention}*{name})' if pointer else convention + name}({parameters})"


if __name__ == "__main__":
    for pack, text in blocks(json.loads(Path(sys.argv[1]).read_bytes())):
        print(f"#pragma pack({pack or ''})\n{text}")
