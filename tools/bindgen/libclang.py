"""Runs libclang over headers, as a Windows compiler would see them, and fills the gaps in its Python binding."""

import ast
import ctypes
import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from tools.bindgen import sal
from tools.bindgen.model import BindgenError, Place
from tools.packages import use_python_packages

Cursor: TypeAlias = Any  # the binding has no type information
Type: TypeAlias = Any

INCLUDE = Path(__file__).parent / "include"
MAIN = "pydxml_main.cpp"

# Headers that the prelude stands in for.
_EMPTY = (
    "assert.h basetsd.h float.h guiddef.h inttypes.h limits.h oaidl.h objbase.h ocidl.h ole2.h rpc.h rpcndr.h rpcsal.h "
    "sal.h specstrings.h stdbool.h stddef.h stdint.h stdlib.h string.h unknwn.h unknwnbase.h wchar.h winapifamily.h "
    "windef.h windows.h Windows.h wtypes.h cstddef cstdint fltwinerror.h _mingw.h"
)
_PACKING = {f"pshpack{n}.h": f"#pragma pack(push, {n})\n" for n in (1, 2, 4, 8)} | {"poppack.h": "#pragma pack(pop)\n"}
# The GNU flavour of the target keeps 0xffffffff in an enum positive; _MSC_VER makes the headers show their SAL.
_FLAGS = "-x c++ -std=c++17 -nostdinc -fms-extensions -D_MSC_VER=1930 -D_WIN32_WINNT=0x0A00 -ferror-limit=0 -w"
_CONVENTIONS = {1: "cdecl", 2: "stdcall", 4: "thiscall"}


@cache
def cindex() -> Any:
    use_python_packages("libclang==18.1.1")
    module = importlib.import_module("clang.cindex")
    result = ctypes.c_void_p
    for name, restype, argument in (
        ("clang_Cursor_Evaluate", result, module.Cursor),
        ("clang_EvalResult_getKind", ctypes.c_int, result),
        ("clang_EvalResult_isUnsignedInt", ctypes.c_uint, result),
        ("clang_EvalResult_getAsUnsigned", ctypes.c_ulonglong, result),
        ("clang_EvalResult_getAsLongLong", ctypes.c_longlong, result),
        ("clang_EvalResult_getAsDouble", ctypes.c_double, result),
        ("clang_EvalResult_getAsStr", ctypes.c_char_p, result),
        ("clang_EvalResult_dispose", None, result),
        ("clang_Cursor_isAnonymousRecordDecl", ctypes.c_uint, module.Cursor),
        ("clang_Cursor_isFunctionInlined", ctypes.c_uint, module.Cursor),
        ("clang_getFunctionTypeCallingConv", ctypes.c_int, module.Type),
    ):
        function = getattr(module.conf.lib, name)
        function.restype, function.argtypes = restype, [argument]
    return module


@dataclass(frozen=True)
class Compiler:
    headers: Sequence[str]  # paths, or names to look for in the folders
    folders: Sequence[Path]
    defines: Sequence[str]

    def parse(self, machine: str = "i686", appendix: str = "") -> Any:
        """The translation unit. x86 is the default because only there do calling conventions differ.

        Any error in a header is fatal, since clang carries on with wrong types. Those in `appendix` are not.
        """
        flags = [*_FLAGS.split(), f"--target={machine}-w64-windows-gnu", *(f"-D{name}" for name in self.defines)]
        flags += [f"-I{folder}" for folder in self.folders]
        includes = [f'#include "{header}"' for header in ((INCLUDE / "prelude.h").as_posix(), *self.headers)]
        source = "\n".join([*includes, appendix])
        detailed = cindex().TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        unit = cindex().Index.create().parse(MAIN, flags, [(MAIN, source)], detailed)
        for problem in unit.diagnostics:
            file, line = problem.location.file, problem.location.line
            in_main = file is not None and file.name == MAIN
            if problem.severity >= problem.Error and not (in_main and line > len(includes)):
                raise BindgenError(problem.spelling, Place(file.name, line) if file and not in_main else None)
        return unit


@contextmanager
def shims() -> Iterator[Path]:
    """A folder of the system headers, to be searched first."""
    with TemporaryDirectory(prefix="pydxml-shims-") as folder:
        for name, text in {**dict.fromkeys(_EMPTY.split(), ""), **_PACKING, "pydxml_sal.h": sal.header()}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        yield Path(folder)


def kind(item: Cursor | Type) -> str:
    try:
        return str(item.kind.name)
    except ValueError:  # newer than the binding's list
        return "UNKNOWN"


def place(cursor: Cursor) -> Place:
    location = cursor.location
    return Place(location.file.name if location.file else "", location.line)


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
        case 4 if "wchar_t" in cursor.type.get_canonical().spelling:  # libclang cuts these off at their first zero byte
            literal = next(child for child in cursor.walk_preorder() if kind(child) == "STRING_LITERAL")
            value = ast.literal_eval(literal.spelling.removeprefix("L"))
        case 4:
            value = lib.clang_EvalResult_getAsStr(result).decode("utf-8", "replace")
    lib.clang_EvalResult_dispose(result)
    return value


def convention(function: Type) -> str | None:
    return _CONVENTIONS.get(cindex().conf.lib.clang_getFunctionTypeCallingConv(function))


def is_function_macro(cursor: Cursor) -> bool:
    tokens = cursor.get_tokens()
    name, following = next(tokens), next(tokens, None)  # libclang's own test misses a macro that is later undefined
    return bool(following and following.spelling == "(" and following.extent.start.offset == name.extent.end.offset)


def is_anonymous_member(cursor: Cursor) -> bool:
    return bool(cindex().conf.lib.clang_Cursor_isAnonymousRecordDecl(cursor))


def is_inline(cursor: Cursor) -> bool:
    return bool(cindex().conf.lib.clang_Cursor_isFunctionInlined(cursor) or cursor.is_definition())


def annotations(cursor: Cursor) -> list[str]:
    return [child.spelling for child in cursor.get_children() if kind(child) == "ANNOTATE_ATTR"]


def is_hexadecimal(cursor: Cursor) -> bool:
    """Whether a value is written in hexadecimal or as a shift, so that flags still read as flags."""
    return any(token.spelling[:2].lower() in ("0x", "<<") for token in cursor.get_tokens())
