"""What annotations mean for each parameter."""

import re
from typing import NamedTuple

from pydxml.bindgen._annotations import FROM_COMMENT, FROM_DOCUMENTATION, RELEASED, UNKNOWN_SIZE
from pydxml.bindgen._corrections import LAST_MEMBERS
from pydxml.bindgen._model import Api, Callback, Enum, Field, Function, Module, Opaque, Parameter, Record, Table
from pydxml.bindgen._overrides import Overrides, first_fitting
from pydxml.bindgen._recipes import Recipe
from pydxml.raw import CHARACTERS, SCALARS, CType

_IID_TYPES = ("const GUID&", "const GUID*")
_COUNT = re.compile(r"^p?(c|n|c[A-Z]\w*|n[A-Z]\w*|celt\w*|arg\d+)$|(?i:count|cnt|num|size|len|max|amount|element|many)")
_NO_COUNT = re.compile(r"(?i:index|idx|flags?|id|type|slot|mode|version|options?|level)$")
_VERSION = re.compile(r"(?i)(dw|struct_?)?(ver|version|size)|s_?type|cb|cbsize")
_BYTES = re.compile(r"^p?cb|(?i:size|len|byte)")


class Rules(NamedTuple):
    """What decides a parameter's attributes, beside its annotations."""

    api: Api
    recipe: Recipe
    overrides: Overrides


def size(sal: list[str]) -> str | None:
    """The size expression among these annotations, without spaces."""
    return next((text.partition("(")[2][:-1].replace(" ", "") for text in sal if "(" in text), None)


def is_optional(sal: list[str]) -> bool:
    return any("opt_" in name or "maybenull" in name.lower() for name in (text.partition("(")[0] for text in sal))


def interpret(rules: Rules, module: Module) -> None:
    """Give parameters and fields their attributes and table members their versions, and correct wrong values."""
    for call, item in module.everything():
        if isinstance(item, Function):
            _interpret(rules, item, call)
        elif isinstance(item, Record):
            _find_counts(rules, item)
        elif isinstance(item, Table) and rules.recipe.name == "ort":
            _date_members(rules.api, item)
        elif isinstance(item, Enum):
            for member in item.members:
                member.value = rules.recipe.values.get(member.name, member.value)
    for item in module.declarations:
        if isinstance(item, Record):
            _mark_this(rules.api, item)


def _mark_this(api: Api, record: Record) -> None:
    """A callback in a struct that takes that struct first is a method, and knows its object by the address."""
    for field in record.fields:
        if isinstance(method := api.resolve(field.type), Callback) and method.parameters:
            ctype = CType.parse((this := method.parameters[0]).type)
            if ctype.const and ctype.depth == 1 and api.resolve(ctype.name) is record:
                this.attributes = {"borrowed": ""}


def _find_counts(rules: Rules, record: Record) -> None:
    counts = [
        each.name
        for each in record.fields
        if _is_integer(rules.api, each) and each.type.replace(" ", "").isidentifier()
    ]
    for field in record.fields:
        if (ctype := CType.parse(field.type)).depth and not ctype.lengths:
            attributes = rules.overrides.of_field(counts, f"{record.name}.{field.name}")
            if attributes is None and (count := size(field.sal)) in counts:
                in_bytes = "byte" in "".join(field.sal) or (ctype.depth, ctype.name) == (1, "void")
                attributes = {"bytes" if in_bytes else "size_is": str(count)}
            field.attributes = {key: name for key, name in (attributes or {}).items() if name in counts}


def _annotate(recipe: Recipe, function: Function, call: str) -> None:
    """Give each pointer that has no annotation the first of the recipe's that fits it."""
    for parameter in function.parameters:
        ctype = CType.parse(parameter.type)
        if not ctype.depth or (parameter.sal and size(parameter.sal) != UNKNOWN_SIZE):
            continue
        entries = (
            (pattern, text)
            for text, patterns in recipe.annotations.items()
            if not (ctype.const and text.startswith("_Out"))
            for pattern in patterns.split()
        )
        path, names = f"{call}.{parameter.name}", [each.name for each in function.parameters]
        if entry := first_fitting(entries, names, path, lambda text: {size([text]) or ""} - {UNKNOWN_SIZE}):
            parameter.sal = [entry[1]]


def _interpret(rules: Rules, function: Function, call: str) -> None:
    _annotate(rules.recipe, function, call)
    for index, parameter in enumerate(function.parameters):
        ctype = CType.parse(parameter.type)
        if not ctype.depth:
            continue
        attributes = rules.overrides.of_parameter(rules.api, function, f"{call}.{parameter.name}")
        if attributes is None:
            attributes = _attributes(rules.api, rules.recipe, function, index)
            attributes |= _direction(rules.api, parameter, attributes)
        elif "string" in attributes:
            attributes = _string(rules, parameter, attributes, call)
        is_owned = rules.api.is_interface(ctype.name) or rules.api.is_owned_handle(ctype.name)
        if is_owned and ctype.depth == 2 and "in" in attributes and "out" in attributes:
            attributes = {}  # nothing says who owns the references
        parameter.attributes = attributes
        if "out" in attributes:
            parameter.optional = "always" in attributes or any("maybenull" in text for text in parameter.sal)
        else:
            parameter.optional = not ctype.reference and (not parameter.sal or is_optional(parameter.sal))


def _direction(api: Api, parameter: Parameter, attributes: dict[str, str]) -> dict[str, str]:
    """For a pointer that is not const and is left to the caller, what else the header says of it."""
    ctype, way = CType.parse(parameter.type), "".join(parameter.sal)
    if ctype.depth == 1 and (api.is_interface(ctype.name) or isinstance(api.resolve(ctype.name), Opaque | Table)):
        return {"closes": ""} if RELEASED in parameter.sal and api.is_owned_handle(ctype.name) else {}
    if not ctype.is_writable or attributes.keys() - {"bytes"}:
        return {}
    if "_In_" in way:
        return {"in": ""}
    is_text = ctype.depth == 1 and SCALARS.get(api.plain_name(ctype.name)) in CHARACTERS
    return {"bytes": attributes.get("bytes", "")} if is_text and ("_Out" in way or "_Inout" in way) else {}


def _string(rules: Rules, parameter: Parameter, attributes: dict[str, str], call: str) -> dict[str, str]:
    ctype, where = CType.parse(parameter.type), f"{call}.{parameter.name}"
    if ctype.depth != 1 or getattr(SCALARS.get(rules.api.plain_name(ctype.name)), "_type_", "?") not in "cubBhH":
        rules.overrides.refuse(f"{where} is {parameter.type}, so it cannot be a string")
    if not (length := attributes.get("size_is") or attributes.get("bytes") or parameter.length):
        rules.overrides.refuse(f"{where} needs its length, as in string, size_is(length)")
    return {"out": "", "size_is": str(length), "string": ""}


def _attributes(api: Api, recipe: Recipe, function: Function, index: int) -> dict[str, str]:
    parameter = function.parameters[index]
    ctype = CType.parse(parameter.type)
    names = "".join(text.partition("(")[0] for text in parameter.sal)
    target, name = api.resolve(ctype.name), api.plain_name(ctype.name)
    is_object = ctype.depth == 1 and (api.is_interface(name) or isinstance(target, Opaque | Table))
    is_memory = ctype.depth == 1 and name in SCALARS and SCALARS[name] in (None, *CHARACTERS)
    length = None if "Outptr" in names else size(parameter.sal)
    previous = function.parameters[index - 1] if index else None

    if is_object:
        return {}
    is_documented = FROM_DOCUMENTATION in parameter.sal
    if is_documented and "_In_" not in names and ctype.depth == 1 and _needs_filling_in(target):
        return {}
    if is_documented and "Inout" in names and length and length.startswith("*"):
        names = "_Out_"  # Level Zero's way of saying that the caller gives the room
    if length is not None:
        return _sized(function, names, length, in_bytes=is_memory or "byte" in names)
    if is_memory:
        return {}
    if parameter.type == "void**" and previous and previous.type in _IID_TYPES and ("Out" in names or not names):
        return {"out": "", "iid_is": previous.name}
    if is_documented and (not ctype.is_writable or _may_be_array(api, function, index)):
        return {}
    if "Inout" in names:
        return {"in": "", "out": ""} if ctype.depth == 1 and not _is_record(api, name) else {}
    writable = "const*" not in parameter.type and (ctype.depth > 1 or not ctype.const)
    gives_interface = ctype.depth == 2 and api.is_interface(name)
    gives_object = gives_interface or (ctype.depth == 2 and api.is_owned_handle(name) and not ctype.const)
    if "Out" not in names and (names or not writable or not (gives_object or recipe.pointers_are_out)):
        return {}
    is_unsure = FROM_COMMENT in parameter.sal or not (names or recipe.pointers_are_out)
    if is_unsure and _may_be_array(api, function, index):
        return {}
    attributes = {"out": ""}
    allocator = next((other.name for other in function.parameters if other.type == "OrtAllocator*"), None)
    if parameter.type == "char**" and "Outptr" in names and allocator:
        attributes["free"] = allocator
    if gives_interface and ("Always" in names or (name == "ID3D10Blob" and "err" in parameter.name.lower())):
        attributes["always"] = ""
    return attributes


def _needs_filling_in(target: object) -> bool:
    """Whether a struct that a comment calls an output must first be told its version, or where to put something."""
    fields = target.fields if isinstance(target, Record) else []
    return any(_VERSION.fullmatch(field.name) or CType.parse(field.type).is_writable for field in fields)


def _may_be_array(api: Api, function: Function, index: int) -> bool:
    """Whether a count stands beside a pointer. Only names can tell, and a doubt leaves the pointer to the caller."""
    parameters, own = function.parameters, function.parameters[index]
    if _is_integer(api, own) and _COUNT.search(own.name):
        return False
    is_plural = own.name.endswith("s") and not CType.parse(own.type).name.lower().rstrip("0123456789").endswith("s")
    for at in (index - 1, index + 1):
        if (
            at in range(len(parameters))
            and _is_integer(api, other := parameters[at])
            and not _NO_COUNT.search(other.name)
        ):
            sizes_memory = at > 0 and at < index and _is_bytes(parameters[at - 1]) and _BYTES.search(other.name)
            if is_plural or (_COUNT.search(other.name) and not sizes_memory):
                return True
    return bool(re.match(r"p?rg|ap+[A-Z]", own.name))


def _is_integer(api: Api, parameter: Parameter | Field) -> bool:
    ctype = CType.parse(parameter.type)
    name = api.plain_name(ctype.name)
    return (
        ctype.depth < 2
        and getattr(SCALARS.get(name), "_type_", "?") in "hHiIlLqQ"
        and name not in ("BOOL", "HWND", "HDC")
    )


def _is_bytes(parameter: Parameter) -> bool:
    ctype = CType.parse(parameter.type)
    return ctype.depth == 1 and ctype.name in SCALARS and SCALARS[ctype.name] in (None, SCALARS["BYTE"], *CHARACTERS)


def _is_record(api: Api, name: str) -> bool:
    return isinstance(api.resolve(name), Record) or (name not in SCALARS and name not in api.declarations)


def _sized(function: Function, names: str, length: str, in_bytes: bool) -> dict[str, str]:
    """An array or a block of memory. One whose size is a formula stays a plain pointer that the caller sizes."""
    counter = next((other for other in function.parameters if other.name == length.lstrip("*")), None)
    by_pointer = length.startswith("*")
    known = length.isdigit() or (counter is not None and CType.parse(counter.type).depth == by_pointer)
    if by_pointer and counter and not any("Inout" in text for text in counter.sal):
        known = False
    if in_bytes:
        return {"bytes": length if known and ("byte" in names or "Out" in names) else ""}
    if not known or (by_pointer and "Out" not in names):
        return {}
    if "Inout" in names:
        return {"in": "", "out": "", "size_is": length}
    return {"out": "", "size_is": length} if "Out" in names else {"size_is": length}


def _date_members(api: Api, table: Table) -> None:
    """A table only grows, so a member with no version of its own is no newer than the one after it."""
    known = LAST_MEMBERS.get(table.name, {})
    since = int(getattr(api.declarations.get("ORT_API_VERSION"), "value", 0))
    reached_known = False
    for method in reversed(table.methods):
        reached_known = reached_known or method.name in known
        since = known.get(method.name, since) if reached_known else method.since or since
        method.since = since
    newest = 0
    for method in table.methods:
        newest = method.since = max(newest, method.since)
        if newest == 1:
            method.since = 0  # in every version
