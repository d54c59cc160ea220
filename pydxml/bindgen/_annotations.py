"""How a header says what its pointers are for: SAL of any age, and comments. All come out as modern SAL."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from pydxml.bindgen import _comments
from pydxml.bindgen._libclang import Cursor, children, source

UNKNOWN_SIZE = "?"
FROM_DOCUMENTATION = "_Documented_"  # which is less sure than SAL
RELEASED = "_Released_"
FROM_COMMENT = "_Midl_comment_"  # MIDL writes [out] for arrays too in a method that is never marshalled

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
    "_Field_range_(...) _At_(...) _When_(...) _Analysis_assume_(...) _IRQL_requires_(...) _IRQL_requires_max_(...) "
    "_Translates_Win32_to_HRESULT_(...) _Post_equal_to_(...) _Post_satisfies_(...) _Pre_satisfies_(...) __reserved "
    "__success(...) __checkReturn __nullterminated __nullnullterminated __format_string __callback __override "
    "__maybenull __notnull __null_terminated __in_range(...) __out_range(...) __field_range(...) _Notnull_ _Literal_ "
    "_Const_ _NullNull_terminated_ _Printf_format_string_ _Ret_maybenull_z_ _Ret_range_(...) _Ret_writes_(...) "
    "_Ret_writes_bytes_(...) _Pre_valid_ _Pre_null_ _Pre_notnull_ _Pre_maybenull_ _Post_invalid_ _Post_ptr_invalid_ "
    "_Post_z_ _Post_valid_ _Post_writable_byte_size_(...) _Post_readable_size_(...) _Struct_size_bytes_(...) "
    "_Function_class_(...) _Result_nullonfailure_ _Acquires_lock_(...) _Releases_lock_(...) _Points_to_data_"
)
_ARRAYS = {"in": "_In_reads_", "out": "_Out_writes_", "inout": "_Inout_updates_"}
_COMMENT_OR_DELIMITER = re.compile(rb"/\*.*?\*/|//[^\n]*|[(,]", re.DOTALL)
_MIDL_ATTRIBUTE = re.compile(r"(\w+)(?:\(([^)]*)\))?")


def header() -> str:
    """Definitions that turn each annotation into an attribute that carries its text."""
    macros = {name: f'__attribute__((annotate("{name}")))' for name in _BARE}
    macros |= {f"{name}(size, ...)": f'__attribute__((annotate("{name}(" #size ")")))' for name in _SIZED}
    macros |= dict.fromkeys(_MEANINGLESS.split(), "") | dict(_older())
    macros["_Always_(inner)"] = '__attribute__((annotate("_Always_"))) inner'
    return "".join(f"#undef {name.partition('(')[0]}\n#define {name} {text}\n" for name, text in macros.items())


def _older() -> Iterator[tuple[str, str]]:
    """SAL 1, and the macros that MIDL writes, each as its modern equal."""
    for prefix, (way, array), opt in product(("__", "__RPC__"), _ARRAYS.items(), ("", "_opt")):
        single = f"_{way.capitalize()}{opt}_"
        pointer = {"out": "_Outptr_result_maybenull_" if opt else "_Outptr_"}.get(way, single)
        for text, modern in (("", ""), ("_z", "z_"), ("_string", "z_")):
            for name in {f"{way}{text}{opt}", f"{way}{opt}{text}"}:
                yield prefix + name, single + modern
                yield from ((f"{prefix}{deref}{name}", pointer) for deref in ("deref_", "deref_opt_"))
        for unit, part in product("ebx", ("", "_z", "_part", "_full")):
            name = f"{way}_{unit}count{part}{opt}(size, ...)"
            yield prefix + name, f"{array}{'bytes_' * (unit == 'b')}{'opt_' * bool(opt)}(size)"
            yield from ((f"{prefix}{deref}{name}", pointer) for deref in ("deref_", "deref_opt_"))
    for unit, part, opt in product("eb", ("", "_full", "_part"), ("", "_opt")):
        yield f"__field_{unit}count{part}{opt}(size, ...)", f"_Field_size_{'bytes_' * (unit == 'b')}(size)"
    for way, opt, unit, word in product(("out", "inout"), _OPT, ("", "byte"), ("cap_", "capcount_", "count_")):
        yield f"_{way.capitalize()}_{opt}{unit}{word}(size)", f"{_ARRAYS[way]}{'bytes_' * bool(unit)}{opt}(size)"
    # The copy of the SDK in Microsoft's win32metadata has these, and leaves them to its reader to define.
    yield from (("_Out_retval_", "_Out_"), ("_COM_Outptr_retval_", "_COM_Outptr_"))
    for array, opt, z in product(("_In_reads_", "_Out_writes_"), _OPT, ("", "z_")):
        yield f"{array}to_ptr_{opt}{z}(end)", f"{array}{opt}({UNKNOWN_SIZE})"
    yield from (("_Deref_out_", "_Outptr_"), ("_Deref_out_opt_", "_Outptr_result_maybenull_"))


def of_field(cursor: Cursor, documented: bool = False) -> list[str]:
    sal = [child.spelling for child in children(cursor, "ANNOTATE_ATTR")]
    if documented and not sal and (remark := _comments.after(cursor)) and remark.length:
        return [f"_Field_size_({remark.length})"]
    return sal


def of_parameters(function: Cursor, parameters: Sequence[Cursor], documented: bool) -> Iterator[list[str]]:
    """`documented` is whether documentation comments count."""
    previous, remarks = function.location, _comments.before(function) if documented and parameters else {}
    for parameter in parameters:
        sal, midl = of_field(parameter), _midl_attributes(previous, parameter.extent.start)
        previous = parameter.extent.end
        is_single = not any("(" in text or "Outptr" in text for text in sal)
        contradicts = is_single and not midl.keys().isdisjoint(("size_is", "max_is"))
        sal = _as_sal(midl) if contradicts or not sal else sal
        if documented and not sal and (remark := _comments.after(parameter) or remarks.get(parameter.spelling)):
            sal = _remark_as_sal(remark)
        yield sal


def _remark_as_sal(remark: _comments.Remark) -> list[str]:
    """Comments seldom say which pointers may be null, so all may."""
    if remark.length or (remark.way != "in" and remark.speaks_of_several):
        return [f"{_ARRAYS[remark.way]}opt_({remark.length or UNKNOWN_SIZE})", FROM_DOCUMENTATION]
    if remark.way == "inout" and remark.optional:  # there is no number to pass for a null pointer
        return [f"_Inout_updates_opt_({UNKNOWN_SIZE})", FROM_DOCUMENTATION]
    return [
        f"_{remark.way.capitalize()}_{'opt_' * (remark.way == 'in')}",
        FROM_DOCUMENTATION,
        *[RELEASED] * remark.released,
    ]


def of_array(sal: list[str], element: str, length: int) -> list[str]:
    """The annotation of a parameter that is declared as an array, which is never one value. `length` may be 0."""
    names = "".join(sal)
    if not length and "(" in names:
        return sal
    if FROM_DOCUMENTATION in sal:
        return [*of_array(sal[:1], element, length), FROM_DOCUMENTATION]
    way = "out" if "_Out" in names else "inout" if "_Inout" in names else "in"
    if names or element.startswith("const "):
        return [f"{_ARRAYS[way]}{'opt_' * (not length and ('opt' in names or not names))}({length or UNKNOWN_SIZE})"]
    return [f"_Inout_updates_opt_({UNKNOWN_SIZE})"]


def _midl_attributes(after: Cursor, before: Cursor) -> dict[str, str]:
    """What the comments in front of a parameter hold in square brackets."""
    if not (after.file and before.file and after.file.name == before.file.name):
        return {}
    found = _COMMENT_OR_DELIMITER.findall(source(before.file.name)[after.offset : before.offset])
    start = next((at for at, text in enumerate(found) if text in (b"(", b",")), len(found))
    comments = b"".join(text for text in found[start:] if text.startswith(b"/*")).decode("latin-1")
    return dict(_MIDL_ATTRIBUTE.findall(" ".join(re.findall(r"\[(.*?)\]", comments))))


def _as_sal(midl: dict[str, str]) -> list[str]:
    way = "in" * ("in" in midl) + "out" * ("out" in midl or "retval" in midl)
    opt = "opt_" * ("unique" in midl or "optional" in midl)
    size = midl.get("size_is", "")
    if way == "out" and size.startswith(","):  # the callee allocates the array
        return ["_Outptr_"]
    if not midl.keys().isdisjoint(("size_is", "max_is", "length_is")):
        return [f"{_ARRAYS[way or 'in']}{opt}({size if way and size else UNKNOWN_SIZE})"]
    return [f"_{way.capitalize()}_{opt}", *[FROM_COMMENT] * (way == "out" and "retval" not in midl)] if way else []
