"""SAL annotations: the macros that let the parser see them, and what they mean for each parameter."""

from fnmatch import fnmatchcase
from itertools import product

from pydxml.raw._ctype import CHARACTERS, SCALARS, CType
from pydxml.raw._signature import Parameter as Spelled
from tools.bindgen.model import Api, BindgenError, Callback, Function, Module, Opaque, Record, Table
from tools.bindgen.overrides import LAST_MEMBERS, PARAMETERS
from tools.bindgen.recipes import Recipe

_IID_TYPES = ("const GUID&", "const GUID*")
_OPT = ("", "opt_")
_BARE = [
    *(f"_{way}_{opt}{z}" for way, opt, z in product(("In", "Out", "Inout"), _OPT, ("", "z_"))),
    *(
        f"_{com}Outptr_{opt}{result}"
        for com, opt, result in product(
            ("", "COM_"), _OPT, ("", "result_z_", "result_maybenull_", "result_maybenull_z_", "result_nullonfailure_")
        )
    ),
    *("_Maybenull_", "_Field_z_", "_Frees_ptr_", "_Frees_ptr_opt_"),
]
_SIZED = [
    *(
        f"_{way}_{unit}{part}{opt}{z}"
        for way, unit, part, opt, z in product(
            ("In_reads", "Out_writes", "Inout_updates", "Field_size"),
            ("", "bytes_"),
            ("", "all_", "to_", "full_", "part_"),
            _OPT,
            ("", "z_"),
        )
    ),
    *(f"_In_{opt}{unit}count_" for opt, unit in product(_OPT, ("", "byte"))),
    *(f"_Outptr_{o}result_{unit}buffer_{m}" for o, unit, m in product(_OPT, ("", "byte"), ("", "maybenull_"))),
]
_MEANINGLESS = (
    "_Check_return_ _Ret_maybenull_ _Ret_notnull_ _Ret_z_ _Null_terminated_ _Reserved_ _Must_inspect_result_ "
    "_Use_decl_annotations_ _Success_(...) _Return_type_success_(...) _In_range_(...) _Out_range_(...) "
    "_Field_range_(...) _At_(...) _When_(...) _Analysis_assume_(...) _IRQL_requires_(...) _IRQL_requires_max_(...)"
)
_MIDL = {"in": "_In_", "in_opt": "_In_opt_", "in_string": "_In_z_", "out": "_Out_", "inout": "_Inout_"} | {
    "deref_out": "_Outptr_",
    "deref_out_opt": "_Outptr_result_maybenull_",
    "in_ecount_full": "_In_reads_",
    "out_ecount_full": "_Out_writes_",
}


def header() -> str:
    """Definitions that turn each annotation into an attribute that carries its text."""
    lines = [f'#define {name} __attribute__((annotate("{name}")))' for name in _BARE]
    lines += [f'#define {name}(size, ...) __attribute__((annotate("{name}(" #size ")")))' for name in _SIZED]
    lines += [f"#define {name}" for name in _MEANINGLESS.split()]
    lines += [f"#define __RPC__{name} {meaning}" for name, meaning in _MIDL.items()]
    return "\n".join([*lines, '#define _Always_(inner) __attribute__((annotate("_Always_"))) inner', ""])


def size(sal: list[str]) -> str | None:
    """The size expression among these annotations, without spaces."""
    return next((text.partition("(")[2][:-1].replace(" ", "") for text in sal if "(" in text), None)


def is_optional(sal: list[str]) -> bool:
    return any("opt_" in name or "maybenull" in name.lower() for name in (text.partition("(")[0] for text in sal))


def interpret(api: Api, module: Module, recipe: Recipe) -> None:
    """Give each parameter of a module its attributes, and each table member its version."""
    for item in module.declarations:
        if isinstance(item, Table):
            for method in item.methods:
                _interpret(api, recipe, method, f"{item.name}.{method.name}")
            if recipe.name == "ort":
                _date_members(api, item)
        elif isinstance(item, Function) and not isinstance(item, Callback):
            _interpret(api, recipe, item, item.name)


def _interpret(api: Api, recipe: Recipe, function: Function, call: str) -> None:
    for index, parameter in enumerate(function.parameters):
        ctype = CType.parse(parameter.type)
        if not ctype.depth:
            continue
        attributes = _override(function, f"{call}.{parameter.name}")
        if attributes is None:
            attributes = parameter.attributes or _attributes(api, recipe, function, index)
        parameter.attributes = attributes
        if "out" in attributes:
            parameter.optional = any("maybenull" in text for text in parameter.sal)
        else:
            parameter.optional = not ctype.reference and (not parameter.sal or is_optional(parameter.sal))
        if api.is_interface(ctype.name) and ctype.depth == 2 and "in" in attributes and "out" in attributes:
            raise BindgenError(f"cannot tell who owns the interface in {call}'s {parameter.name}", function.place)


def _override(function: Function, path: str) -> dict[str, str] | None:
    names = {"", *(parameter.name for parameter in function.parameters)}
    for pattern, text in PARAMETERS.items():
        if fnmatchcase(path, pattern):
            attributes = Spelled.parse(f"[{text}] void* p").attributes if text else {}
            if all(value.lstrip("*") in names for value in attributes.values()):
                return attributes
    return None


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
    if length is not None:
        return _sized(function, names, length, in_bytes=is_memory or "byte" in names)
    if is_memory:
        return {}
    if parameter.type == "void**" and previous and previous.type in _IID_TYPES and ("Out" in names or not names):
        return {"out": "", "iid_is": previous.name}
    if "Inout" in names:
        return {"in": "", "out": ""} if ctype.depth == 1 and not _is_record(api, name) else {}
    writable = "const*" not in parameter.type and (ctype.depth > 1 or not ctype.const)
    gives_interface = ctype.depth == 2 and api.is_interface(name)
    if "Out" not in names and (names or not writable or not (gives_interface or recipe.pointers_are_out)):
        return {}
    attributes = {"out": ""}
    allocator = next((other.name for other in function.parameters if other.type == "OrtAllocator*"), None)
    if parameter.type == "char**" and "Outptr" in names and allocator:
        attributes["free"] = allocator
    if "Always" in names and gives_interface:
        attributes["always"] = ""
    return attributes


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
