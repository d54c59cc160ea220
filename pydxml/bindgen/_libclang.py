"""Runs libclang over headers, as a Windows compiler would see them, and fills the gaps in its Python binding."""

import ctypes
import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from pydxml.bindgen._diagnostics import Problem, compile_error
from pydxml.bindgen._model import BindgenError, Place

Cursor: TypeAlias = Any  # the binding has no type information
Type: TypeAlias = Any

MAIN = "pydxml_main.cpp"

_FLAGS = (
    "-x c++ -std=c++17 -nostdinc -fms-extensions -fms-compatibility-version=19.30 -fdelayed-template-parsing "
    "-D_WIN32_WINNT=0x0A00 -ferror-limit=0 -fno-spell-checking -w"
)
_ESCAPE = re.compile(r'\\([0-7]{1,3}|x[0-9A-Fa-f]+|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)|(")')
_ESCAPED = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_CONVENTIONS = {1: "cdecl", 2: "stdcall", 4: "thiscall"}


@cache
def cindex() -> Any:
    try:
        module = importlib.import_module("clang.cindex")
    except ImportError:
        raise BindgenError('reading headers needs libclang: pip install "pydxml[bindgen]"') from None
    result = ctypes.c_void_p
    for name, restype, argument in (
        ("clang_Cursor_Evaluate", result, module.Cursor),
        ("clang_EvalResult_getKind", ctypes.c_int, result),
        ("clang_EvalResult_isUnsignedInt", ctypes.c_uint, result),
        ("clang_EvalResult_getAsUnsigned", ctypes.c_ulonglong, result),
        ("clang_EvalResult_getAsLongLong", ctypes.c_longlong, result),
        ("clang_EvalResult_getAsDouble", ctypes.c_double, result),
        ("clang_EvalResult_dispose", None, result),
        ("clang_Cursor_isAnonymousRecordDecl", ctypes.c_uint, module.Cursor),
        ("clang_Cursor_isFunctionInlined", ctypes.c_uint, module.Cursor),
        ("clang_getFunctionTypeCallingConv", ctypes.c_int, module.Type),
    ):
        function = getattr(module.conf.lib, name)
        function.restype, function.argtypes = restype, [argument]
    module.conf.lib.clang_getExpansionLocation.restype = None
    module.conf.lib.clang_getExpansionLocation.argtypes = [module.SourceLocation, *[ctypes.c_void_p] * 4]
    return module


@dataclass(frozen=True)
class Compiler:
    headers: Sequence[str]  # paths, or names to look for in the folders; the first prepares the system's
    flags: Sequence[str]

    def parse(self, machine: str, appendix: str = "", macros: bool = False) -> Any:
        """The translation unit, with a cursor for each macro if they are asked for.

        Errors in the headers are fatal, since clang carries on with wrong types. Those in `appendix` are not.
        """
        unit, problems = self._unit(machine, appendix, macros), []
        for problem in unit.diagnostics:
            file, line = problem.location.file, problem.location.line
            in_main = file is not None and file.name == MAIN
            if problem.severity < problem.Error or (in_main and line > len(self.headers)):
                continue
            if not (_repeats_guid(unit, problem) or _is_in_inline_code(unit, problem)):
                problems.append(Problem(Place(file.name, line) if file and not in_main else None, problem.spelling))

        def definitions() -> dict[str, Cursor]:
            whole = unit if macros else self._unit(machine, "", macros=True)
            return {each.spelling: each for each in children(whole.cursor, "MACRO_DEFINITION")}

        if problems:
            raise compile_error(list(dict.fromkeys(problems)), definitions)
        return unit

    def _unit(self, machine: str, appendix: str, macros: bool) -> Any:
        flags = [*_FLAGS.split(), f"--target={machine}-pc-windows-msvc", *self.flags]
        text = "\n".join([*(f'#include "{header}"' for header in self.headers), appendix])
        units = cindex().TranslationUnit
        options = units.PARSE_SKIP_FUNCTION_BODIES | macros * units.PARSE_DETAILED_PROCESSING_RECORD
        return cindex().Index.create().parse(MAIN, flags, [(MAIN, text)], options)


def _is_in_inline_code(unit: Any, problem: Any) -> bool:
    """Such a function is not bound, so it may name a type that the prelude lacks."""
    if problem.severity != problem.Error or not problem.spelling.startswith("unknown type name"):
        return False
    cursor = cindex().Cursor.from_location(unit, problem.location)
    while cursor is not None and kind(cursor) == "PARM_DECL":
        cursor = cursor.semantic_parent
    return cursor is not None and kind(cursor) == "FUNCTION_DECL" and is_inline(cursor)


def _repeats_guid(unit: Any, problem: Any) -> bool:
    """DEFINE_GUID is made to give values, so two headers that declare the same one now both define it."""
    if not problem.spelling.startswith("redefinition of"):
        return False
    earlier = (cindex().Cursor.from_location(unit, note.location) for note in problem.children)
    return any(kind(cursor) in ("VAR_DECL", "MACRO_INSTANTIATION") and "_" in problem.spelling for cursor in earlier)


def refuse(cursor: Cursor, reason: str) -> NoReturn:
    raise BindgenError(reason, place(cursor))


def children(cursor: Cursor, *kinds: str) -> list[Cursor]:
    return [child for child in cursor.get_children() if kind(child) in kinds]


def kind(item: Cursor | Type) -> str:
    try:
        return str(item.kind.name)
    except ValueError:  # newer than the binding's list
        return "UNKNOWN"


def place(cursor: Cursor) -> Place:
    location = cursor.location
    return Place(location.file.name if location.file else "", location.line)


def address(declaration: Cursor) -> int:
    """What tells a declaration from all others of its unit. Two can share a `hash`, which has only 32 bits."""
    return int(declaration.data[0] or 0)


def file_handle(cursor: Cursor) -> int | None:
    """What tells a cursor's file from the others of its unit, at a fraction of the cost of its name."""
    lib, file = cindex().conf.lib, ctypes.c_void_p()
    lib.clang_getExpansionLocation(lib.clang_getCursorLocation(cursor), ctypes.byref(file), None, None, None)
    return file.value


def evaluate(cursor: Cursor) -> int | float | str | None:
    """The value of a constant expression or variable, or None."""
    lib = cindex().conf.lib
    result = lib.clang_Cursor_Evaluate(cursor)
    if not result:
        return None
    value: int | float | str | None = None
    match lib.clang_EvalResult_getKind(result):
        case 1 if lib.clang_EvalResult_isUnsignedInt(result):
            value = lib.clang_EvalResult_getAsUnsigned(result)
        case 1:
            value = lib.clang_EvalResult_getAsLongLong(result)
        case 2:
            value = lib.clang_EvalResult_getAsDouble(result)
        case 4:  # libclang would cut it off at its first zero byte
            value = _text_of(next(each for each in cursor.walk_preorder() if kind(each) == "STRING_LITERAL").spelling)
    lib.clang_EvalResult_dispose(result)
    return value


def _text_of(literal: str) -> str:
    """From a string literal as clang prints it."""

    def character(match: re.Match[str]) -> str:
        escape = match[1] or ""
        if escape[1:] or escape.isdigit():
            return chr(int(escape, 8) if escape.isdigit() else int(escape[1:], 16))
        return _ESCAPED.get(escape, escape)

    prefix, _, body = literal.partition('"')
    units = _ESCAPE.sub(character, body)
    if prefix in ("", "u8"):
        return units.encode("latin-1").decode("utf-8", "surrogateescape")
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def convention(function: Type) -> str | None:
    return _CONVENTIONS.get(cindex().conf.lib.clang_getFunctionTypeCallingConv(function))


def is_function_macro(cursor: Cursor) -> bool:
    tokens = cursor.get_tokens()
    name, following = next(tokens), next(tokens, None)  # libclang's own test misses a macro that is later undefined
    return bool(following and following.spelling == "(" and following.extent.start.offset == name.extent.end.offset)


def is_anonymous_member(cursor: Cursor) -> bool:
    return bool(cindex().conf.lib.clang_Cursor_isAnonymousRecordDecl(cursor))


def is_inline(cursor: Cursor) -> bool:
    """Whether its code is in the header. The parser skips bodies, so the text after the declaration has to tell."""
    if cindex().conf.lib.clang_Cursor_isFunctionInlined(cursor) or cursor.storage_class.name == "STATIC":
        return True
    end = cursor.extent.end
    return bool(end.file) and source(end.file.name)[end.offset : end.offset + 200].lstrip().startswith(b"{")


def source(file: str) -> bytes:
    return _contents(file, os.stat(file).st_mtime_ns)  # noqa: PTH116 (a Path costs more than the call)


@lru_cache(8)
def _contents(file: str, changed: int) -> bytes:
    return Path(file).read_bytes()


def is_hexadecimal(cursor: Cursor) -> bool:
    """Whether a value is written in hexadecimal or as a shift, so that flags still read as flags."""
    return any(token.spelling[:2].lower() in ("0x", "<<") for token in cursor.get_tokens())
