"""The model as JSON, for binding projects in other languages. docs/json.md gives the format."""

import ast
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pydxml.bindgen._core_types import NOWHERE, core_types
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
    Parameter,
    Place,
    Record,
    Table,
    Unbound,
    Variable,
)
from pydxml.bindgen._run import Run
from pydxml.bindgen._sizes import TARGETS, Layout, Sizes, standard_type
from pydxml.bindgen._stubs import left_out
from pydxml.raw import SCALARS, CType

Json: TypeAlias = dict[str, Any]

FORMAT = 1
# The model's attributes that are copied as they are. Keys are released for good, so none gets in without being named.
_COPIED: dict[type, tuple[str, ...]] = {
    Constant: ("value", "hexadecimal", "pointer"),
    Guid: ("value",),
    Alias: ("target",),
    Enum: ("type", "scoped"),
    Opaque: (),
    Variable: ("type", "const"),
    Record: ("union", "pack"),
    Function: ("result", "convention", "slot", "since", "variadic", "result_attributes"),
    Callback: ("result", "convention", "slot", "since"),
    Table: (),
    Interface: ("base", "iid"),
    Unbound: ("reason",),
    Field: ("type", "inside", "sal", "attributes"),
    Parameter: ("name", "type", "sal", "attributes", "optional"),
}


def describe(run: Run, only: Collection[str] | None) -> str:
    """Every module that was read; with `only`, just those declarations of them."""
    core = core_types()
    declarations = {item.name: item for item in core} | run.api.declarations
    sizes = {target.name: Sizes(declarations, target) for target in TARGETS}
    modules = {}
    for name, module in run.api.modules.items():
        if only is not None:
            module = Module(name, declarations=[item for item in module.declarations if item.name in only])
        if only is None or module.declarations:
            modules[name] = _module(run, module, sizes)
    described = [*(_scalar(name, sizes) for name in SCALARS), *(_declaration(item, sizes) for item in core)]
    return json.dumps({"format": FORMAT, "targets": [*sizes], "core": described, "modules": modules}, indent=1) + "\n"


def _module(run: Run, module: Module, sizes: dict[str, Sizes]) -> Json:
    dll, shared_object = _library_files(run.recipes[module.name].library)
    # A user's headers were read only as Windows sees them.
    on_linux = (run.is_ours or module.name not in run.targets) and (shared_object or not dll)
    sizes = {target.name: sizes[target.name] for target in TARGETS if target.windows or on_linux}
    described = [_declaration(item, sizes) for item in module.declarations]
    for each in described:
        if each["kind"] in ("function", "variable"):
            each |= {"dll": dll, "shared_object": shared_object}
    return {
        "headers": run.provenance(module.name),
        "targets": [*sizes],
        "declarations": described,
        "unbound": [_named(item) | _copied(item) for item in module.unbound],
        "left_out": [
            {"name": each.name, "place": _place(Place(each.file, each.line)), "reason": each.reason}
            for each in left_out(module)
        ],
    }


def _library_files(arguments: str | None) -> Sequence[str | None]:
    match ast.parse(f"Library({arguments or ''})", mode="eval").body:
        case ast.Call(args=[windows, linux, *_]):
            return ast.literal_eval(windows), ast.literal_eval(linux)
    return None, None


def _scalar(name: str, sizes: dict[str, Sizes]) -> Json:
    standard = {target.name: standard_type(name, target) for target in TARGETS}
    return {
        "kind": "scalar",
        "name": name,
        "place": None,
        "standard": standard,
        "layout": _extents(_layouts(name, sizes)),
    }


def _declaration(item: Declaration, sizes: dict[str, Sizes]) -> Json:
    described = _named(item) | {"only_64_bit": item.only_64_bit, "not_on_arm64": item.not_on_arm64}
    if isinstance(item, Function) and item.missing:
        # Without a signature, no reader can take it for a function.
        return described | {"kind": "stub", "slot": item.slot, "reason": item.missing}
    described |= _copied(item)
    match item:
        case Opaque():
            described |= {"reason": item.missing or None, "closer": item.closer or None}
        case Enum():
            described["members"] = [_named(member) | _copied(member) for member in item.members]
        case Record():
            layouts = _layouts(item.name, sizes)
            described["fields"] = [_field(field, layouts) for field in item.fields]
        case Function():
            described["parameters"] = [_copied(parameter) for parameter in item.parameters]
            described |= {} if item.slot is None else {"kind": "method", "c_name": item.c_name or None}
        case Table():
            # Overloads are named in the header's order, but a reader may build a vtable from the list's.
            methods = sorted(item.methods, key=lambda method: method.slot or 0)
            described["methods"] = [_declaration(method, sizes) for method in methods]
    if isinstance(item, Record | Table):
        described["c_name"] = item.c_name or None
    if type(item) in (Alias, Enum, Record, Callback, Table):
        described["layout"] = _extents(_layouts(item.name, sizes))
    return described


def _field(field: Field, layouts: dict[str, Layout]) -> Json:
    positions = {target: layout.fields[field.name] for target, layout in layouts.items()}
    described = {"name": field.name, "place": _place(field.place), **_copied(field)}
    described["offsets"] = {target: position.offset for target, position in positions.items()}
    if CType.parse(field.type).bits is not None:
        described["bit_offsets"] = {target: position.bit for target, position in positions.items()}
    return described


def _layouts(name: str, sizes: dict[str, Sizes]) -> dict[str, Layout]:
    return {target: layout for target, each in sizes.items() if (layout := each.of(name))}


def _extents(layouts: dict[str, Layout]) -> Json:
    return {target: {"size": layout.size, "alignment": layout.alignment} for target, layout in layouts.items()}


def _named(item: Declaration) -> Json:
    return {"kind": type(item).__name__.lower(), "name": item.name, "place": _place(item.place)}


def _copied(item: Declaration | Parameter) -> Json:
    return {key: getattr(item, key) for key in _COPIED[type(item)]}


def _place(place: Place) -> str | None:
    return None if place == NOWHERE else f"{Path(place.file).name}:{place.line}"
