"""Where windows.h comes from: the Windows SDK, MinGW-w64, or the prelude that stands in for them."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydxml.bindgen import _annotations
from pydxml.bindgen._libclang import Compiler
from pydxml.bindgen._model import Constant, Module

INCLUDE = Path(__file__).parent / "include"

_C_LIBRARY = (
    "assert.h ctype.h excpt.h float.h inttypes.h limits.h malloc.h math.h memory.h stdarg.h stdbool.h stddef.h "
    "stdint.h stdio.h stdlib.h string.h time.h wchar.h cassert cstdarg cstddef cstdint cstdio cstdlib cstring"
)
_INTRINSICS = (
    "arm64_neon.h arm64intr.h arm_neon.h cpuid.h emmintrin.h immintrin.h intrin.h mm_malloc.h mmintrin.h x86intrin.h "
    "xmmintrin.h"
)
_IN_PRELUDE = (
    "basetsd.h guiddef.h oaidl.h objbase.h ocidl.h ole2.h rpc.h rpcndr.h unknwn.h "
    "unknwnbase.h winapifamily.h windef.h windows.h wtypes.h fltwinerror.h _mingw.h"
)
_ANNOTATIONS = "rpcsal.h sal.h specstrings.h"
# Vendors' headers include these for their inline code. The prelude has nothing of them.
_FOR_INLINE_CODE = "knownfolders.h shellapi.h shlobj.h strsafe.h tchar.h"
_PACKING = {f"pshpack{n}.h": f"#pragma pack(push, {n})\n" for n in (1, 2, 4, 8)} | {"poppack.h": "#pragma pack(pop)\n"}
_BASICS = "winerror.h winnt.h winbase.h minwindef.h combaseapi.h initguid.h tchar.h"
# What a header includes for its own sake, and not to have it bound.
FOUNDATIONS = frozenset(
    " ".join([_C_LIBRARY, _INTRINSICS, _IN_PRELUDE, _ANNOTATIONS, _BASICS, *_PACKING]).lower().split()
)
_FOR_MINGW = ["-fno-ms-compatibility", "-fgnuc-version=4.2.1"]
_HRESULT_MACROS = """\
#define SEVERITY_SUCCESS 0
#define SEVERITY_ERROR 1
#define FACILITY_ITF 4
#define FACILITY_WIN32 7
#define MAKE_HRESULT(severity, facility, code) ((HRESULT)((UINT)(severity) << 31 | (facility) << 16 | (code)))
"""


@dataclass(frozen=True)
class System:
    folders: tuple[Path, ...] = ()  # none for the prelude
    is_implied: bool = True  # whether a header has windows.h without including it

    @property
    def is_sdk(self) -> bool:
        return bool(self.folders) and not (self.folders[0] / "_mingw.h").is_file()

    def compiler(
        self,
        headers: Sequence[str],
        folders: Sequence[Path],
        defines: Sequence[str],
        errors: Module,
        directx: Mapping[str, str],
        scratch: Path,
    ) -> Compiler:
        """`errors` and `directx` are for when their headers are not found. The shims are written in `scratch`."""
        c_library = _including("c_library.h", _C_LIBRARY)
        first, last = {"pydxml_sal.h": _annotations.header()}, {**dict.fromkeys(_INTRINSICS.split(), ""), **directx}
        if self.folders:
            last |= c_library
        else:
            first |= (
                c_library | _including("prelude.h", _IN_PRELUDE) | dict.fromkeys(_ANNOTATIONS.split(), "") | _PACKING
            )
            last |= _including("prelude.h", _FOR_INLINE_CODE)
            codes = (item for item in errors.declarations if isinstance(item, Constant))
            last["winerror.h"] = "\n".join(
                ["#pragma once", _HRESULT_MACROS, *(f"#define {code.name} ((HRESULT){code.value})" for code in codes)]
            )
        ahead = [folder for folder in self.folders if folder not in folders]
        searched = [_written(scratch / "first", first), *folders, *ahead, _written(scratch / "last", last)]
        flags = [*(f"-I{folder}" for folder in searched), *(f"-D{name}" for name in defines)]
        flags += ["-DPYDXML_SDK"] if self.is_sdk else _FOR_MINGW if self.folders else []
        start = "system.h" if self.folders else "prelude.h" if self.is_implied else "compiler.h"
        return Compiler([(INCLUDE / start).as_posix(), *headers], [*flags, *_ignoring_case(searched, scratch)])


PRELUDE, BARE = System(), System(is_implied=False)


def given(folders: Iterable[Path]) -> System | None:
    """The system headers among these folders. The SDK's `um` brings its `shared` along."""
    folders = list(folders)
    for folder in folders:
        if any((folder / name).is_file() for name in ("windows.h", "Windows.h")):
            if (folder / "_mingw.h").is_file():
                return System((folder,))
            for shared in (*folders, folder.parent / "shared"):
                if (shared / "winerror.h").is_file() and (shared / "rpcndr.h").is_file():
                    return System((folder, shared))
    return None


def installed() -> System | None:
    """The newest Windows SDK on this machine."""
    if sys.platform != "win32":
        return None
    kits = Path(os.environ.get("PROGRAMFILES(X86)", "C:/Program Files"), "Windows Kits", "10")
    found = Path(os.environ.get("WINDOWSSDKDIR") or kits).glob("Include/10.*/um")
    return next(filter(None, (given([um]) for um in sorted(found, reverse=True))), None)  # build numbers have 5 digits


def _including(header: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), f'#include "{(INCLUDE / header).as_posix()}"\n')


def _written(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _ignoring_case(folders: Iterable[Path], scratch: Path) -> list[str]:
    """Headers that were written on Windows name each other in whatever case, which only Windows' own disks forgive."""
    if sys.platform == "win32":
        return []
    roots = [
        {
            "name": str(folder),
            "type": "directory",
            "contents": [
                {"name": file.name, "type": "file", "external-contents": str(file)} for file in folder.glob("*.[hH]*")
            ],
        }
        for folder in folders
    ]
    overlay = {"version": 0, "case-sensitive": "false", "roots": roots}
    (scratch / "overlay.json").write_text(json.dumps(overlay, ensure_ascii=False), encoding="utf-8")
    return ["-ivfsoverlay", str(scratch / "overlay.json")]
