"""Headers that declare what pydxml.raw has, for a header that includes DirectX's where those are not at hand."""

import keyword
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from pydxml.bindgen._emit import in_order
from pydxml.bindgen._model import (
    Alias,
    Callback,
    Constant,
    Declaration,
    Enum,
    Field,
    Function,
    Guid,
    Interface,
    Module,
    Opaque,
    Record,
)
from pydxml.raw import GUID

# These are not DirectX's, or are of no use without their macros.
_OTHERS = "winerror", "ort"


def headers(modules: Sequence[Module]) -> dict[str, str]:
    """The text of each, by its name. They have no inline code, and no macros that take arguments."""
    modules = [module for module in modules if module.name not in _OTHERS]
    held: dict[str, list[Declaration]] = {header: [] for module in modules for header in module.headers}
    homes = {}
    for module in modules:
        for item in module.declarations:
            file = item.place.file if item.place.file in module.headers else module.headers[0]
            held[file].append(item)
            homes[item.name] = file, item
    named = {header: names for module in modules for header, names in module.includes.items()}
    return {
        header: "\n".join(_header(header, items, homes, [each for each in named.get(header, ()) if each in held]))
        for header, items in held.items()
    }


def _header(
    header: str, items: list[Declaration], homes: dict[str, tuple[str, Declaration]], named: list[str]
) -> Iterator[str]:
    yield f"#pragma once\n#define __{Path(header).stem.lower()}_h__\n#include <windows.h>"
    needed = [homes[name] for name in dict.fromkeys(name for item in items for name in item.needs()) if name in homes]
    classes = [*items, *(item for _, item in needed)]
    yield from (f"{_keyword(item)} {item.name};" for item in classes if isinstance(item, Record | Interface | Opaque))
    yield from dict.fromkeys(f"#include <{file}>" for file, _ in needed if file != header)
    for item in in_order([item for item in items if not isinstance(item, Interface)], whole=False):
        yield _declaration(item, homes)
    yield from (_declaration(item, homes) for item in in_order([each for each in items if isinstance(each, Interface)]))
    yield from (f"#include <{name}>" for name in named)


def _declaration(item: Declaration, homes: dict[str, tuple[str, Declaration]]) -> str:
    match item:
        case Constant(value=int() | float(), pointer=False):
            value = hex(item.value) if item.hexadecimal and isinstance(item.value, int) else item.value
            return f"#define {item.name} ({value})"
        case Guid():
            guid = GUID(item.value)
            numbers = ", ".join(map(hex, (guid.Data1, guid.Data2, guid.Data3, *bytes(guid)[8:])))
            return f"DEFINE_GUID({item.name}, {numbers});"
        case Alias() if type(homes.get(item.target, ("", None))[1]) in (Guid, Function):
            return f"#define {item.name} {item.target}"
        case Alias():
            return f"typedef {_variable(item.target, item.name)};"
        case Enum():
            members = ", ".join(f"{_c_name(each.name)} = {each.value}" for each in item.members)
            return f"enum {f'class {item.name} : {item.type}' if item.scoped else item.name} {{ {members} }};"
        case Record():
            body = f"{_keyword(item)} {item.name} {{ {_fields(item.fields, 0)} }};"
            return f"#pragma pack(push, {item.pack or 16})\n{body}\n#pragma pack(pop)"
        case Callback():
            return f"typedef {item.result} (__{item.convention}* {item.name})({_parameters(item)});"
        case Interface():
            methods = (
                f"virtual {each.result} __{each.convention} {each.c_name or each.name}({_parameters(each)}) = 0;"
                for each in item.methods
            )
            uuid, base = f'__declspec(uuid("{item.iid}"))' * bool(item.iid), f": {item.base}" * bool(item.base)
            body = f"struct {uuid} {item.name} {base} {{ {' '.join(methods)} }};"
            return f"#define __{item.name}_INTERFACE_DEFINED__\n{body}"
    return ""


def _keyword(item: Declaration) -> str:
    return "union" if isinstance(item, Record) and item.union else "struct"


def _c_name(name: str) -> str:
    return name[:-1] if keyword.iskeyword(name[:-1]) else name


def _variable(ctype: str, name: str) -> str:
    front, mark, back = ctype.partition(":" if ":" in ctype else "[")
    return f"{front} {name}{mark}{back}"


def _parameters(function: Function) -> str:
    return ", ".join(parameter.type for parameter in function.parameters)


def _fields(fields: list[Field], depth: int) -> str:
    parts = []
    for group, run in groupby(fields, lambda field: [*field.inside.split("."), ""][depth]):
        if group:
            parts.append(f"{group.rstrip('0123456789')} {{ {_fields(list(run), depth + 1)} }};")
        else:
            parts += [f"{_variable(field.type, _c_name(field.name))};" for field in run]
    return " ".join(parts)
