"""Calls into DXC."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydxml.d3dx import blob_bytes
from pydxml.raw import ArgumentError, HResultError, LibraryError, dxc

_LOCATION = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: ", re.MULTILINE)


class ShaderError(ArgumentError):
    """DXC refused a shader. `file`, `line` and `column` place the first error, or are None; `log` is all it said."""

    __module__ = "pydxml"

    def __init__(self, log: str, advice: str = "") -> None:
        super().__init__(f"{log}\n{advice}" if advice else log)
        found = _LOCATION.search(log)
        self.log = log
        self.file = found[1] if found else None
        self.line = int(found[2]) if found else None
        self.column = int(found[3]) if found else None


class Compiled(NamedTuple):
    bytecode: bytes
    warnings: str = ""
    pdb: bytes | None = None
    pdb_name: str | None = None


def compile_source(source: str, arguments: Sequence[str]) -> Compiled:
    text = source.encode("utf-8", "replace") + b"\n"  # DXC refuses an empty buffer without saying why
    with (
        _compiler() as compiler,
        dxc.DxcCreateInstance(dxc.CLSID_DxcUtils, dxc.IDxcUtils) as utils,
        utils.CreateDefaultIncludeHandler() as includes,
        compiler.Compile(_buffer(text, dxc.DXC_CP_UTF8), arguments, includes, dxc.IDxcResult) as result,
    ):
        log = _text(result, dxc.DXC_OUT_ERRORS)
        if (status := result.GetStatus()) < 0:
            raise ShaderError(log or str(HResultError(status, "IDxcCompiler3::Compile")))
        bytecode, _ = _output(result, dxc.DXC_OUT_OBJECT)
        if not bytecode:
            raise ShaderError(f"DXC made no bytecode from the arguments {' '.join(arguments)}\n{log}".strip())
        return Compiled(bytecode, log, *_output(result, dxc.DXC_OUT_PDB))


def disassemble(bytecode: bytes) -> str:
    with _compiler() as compiler, compiler.Disassemble(_buffer(bytecode, dxc.DXC_CP_ACP), dxc.IDxcResult) as result:
        if (status := result.GetStatus()) < 0:
            raise HResultError(status, "IDxcCompiler3::Disassemble")
        return _text(result, dxc.DXC_OUT_DISASSEMBLY)


def _compiler() -> dxc.IDxcCompiler3:
    _load_validator(dxc.library.find().with_name("dxil.dll"))
    try:
        return dxc.DxcCreateInstance(dxc.CLSID_DxcCompiler, dxc.IDxcCompiler3)
    except HResultError as error:
        raise LibraryError(f"{dxc.library.path} is too old: DXC 1.6 or later is needed ({error})") from None


@cache
def _load_validator(path: Path) -> None:
    # DXC before 1.8.2502 signs bytecode only with dxil.dll, which it asks for by name and not from its own folder.
    with suppress(OSError):
        ctypes.CDLL(str(path))


def _buffer(data: bytes, encoding: int) -> dxc.DxcBuffer:
    return dxc.DxcBuffer(ctypes.create_string_buffer(data, len(data)), len(data), encoding)


def _output(result: dxc.IDxcResult, kind: int) -> tuple[bytes | None, str | None]:
    blob, name = result.GetOutput(kind, dxc.IDxcBlob) if result.HasOutput(kind) else (None, None)
    if blob is None:
        return None, None
    return blob_bytes(blob), name.GetStringPointer() if name else None


def _text(result: dxc.IDxcResult, kind: int) -> str:
    data, _ = _output(result, kind)
    return (data or b"").decode("utf-8", "replace").rstrip("\0\r\n")
