"""Which headers make which module of pydxml.raw, and which DLL it calls."""

from dataclasses import dataclass, field

from pydxml.bindgen._direct3d11 import D3D11, D3DCOMPILER


@dataclass(frozen=True)
class Recipe:
    name: str
    summary: str
    headers: tuple[str, ...] = ()  # what these include belongs here too, unless another recipe names it
    library: str | None = None  # the arguments of pydxml.raw.Library, as Python text
    reexports: tuple[str, ...] = ()  # modules whose names this one offers too, or single headers of another module
    without: tuple[str, ...] = ()  # patterns of included headers that do not belong here
    only: tuple[str, ...] = ()  # patterns of the constants to keep, where a header is not wanted whole
    renames: dict[str, str] = field(default_factory=dict)
    pointers_are_out: bool = False  # for headers without SAL: a pointer that is not const is an out-parameter
    annotations: dict[str, str] = field(default_factory=dict)  # the SAL that they lack: see _direct3d11.py
    values: dict[str, int] = field(default_factory=dict)  # of the enum members that the headers have wrong
    documented: bool = False  # whether its documentation comments count as annotations
    replaceable: bool = True  # whether a header given by path takes the pinned one's place; else it is a user's own


RECIPES = (
    Recipe(
        "winerror",
        "The HRESULTs of COM and DirectX, as unsigned numbers",
        ("winerror.h",),
        only=("S_OK", "S_FALSE", "E_*", "DXGI_ERROR_*", "DXGI_STATUS_*", "D3D1[12]_ERROR_*", "DXCORE_ERROR_*"),
    ),
    Recipe("dxgicommon", "The formats and structs that DXGI and Direct3D share", ("dxgicommon.h", "dxgiformat.h")),
    Recipe(
        "dxcore",
        "DXCore: every adapter, NPUs included",
        ("dxcore_interface.h", "dxcore.h"),
        '"dxcore.dll", "libdxcore.so", "PYDXML_DXCORE"',
    ),
    Recipe(
        "dxgi",
        "DXGI: graphics adapters, their memory and their outputs",
        ("dxgitype.h", "dxgi.h", *(f"dxgi1_{minor}.h" for minor in range(2, 7)), "dxgi_exports.h"),
        '"dxgi.dll", None, "PYDXML_DXGI"',
        reexports=("dxgicommon", "winerror"),
        pointers_are_out=True,
    ),
    Recipe(
        "d3d12",
        "Direct3D 12 and its debug layer",
        ("d3dcommon.h", "d3d12.h", "d3d12sdklayers.h"),
        '"d3d12.dll", "libd3d12.so", "PYDXML_D3D12"',
        reexports=("dxgicommon",),
    ),
    Recipe("directml", "DirectML", ("DirectML.h",), '"DirectML.dll", "libdirectml.so", "PYDXML_DIRECTML", wheel=True'),
    Recipe(
        "ort",
        "ONNX Runtime's C API and its DirectML table",
        ("onnxruntime_c_api.h", "dml_provider_factory.h"),
        '"onnxruntime.dll", "libonnxruntime.so", "PYDXML_ONNXRUNTIME", wheel=True',
        renames={"wchar_t": "ORTCHAR_T"},  # a macro, so the parser sees only what it stands for on Windows
    ),
    Recipe(
        "dxc",
        "The DirectX Shader Compiler, and shader reflection",
        ("dxcapi.h", "d3d12shader.h"),
        '"dxcompiler.dll", None, "PYDXML_DXCOMPILER", compiler=True',
    ),
    Recipe("d3d12video", "Direct3D 12's video decoding, processing and encoding", ("d3d12video.h",), replaceable=False),
    Recipe(
        "d3d11",
        "Direct3D 11, its debug layer, and Direct3D 11 on 12",
        ("d3d11_exports.h", "d3d11.h", *(f"d3d11_{n}.h" for n in range(1, 5)), "d3d11sdklayers.h", "d3d11on12.h"),
        '"d3d11.dll", None, "PYDXML_D3D11"',
        reexports=("dxgicommon", "d3dcommon.h"),
        without=("d3d10*",),
        annotations=D3D11,
        values={"D3D11_FENCE_FLAG_NONE": 0},
        replaceable=False,
    ),
    Recipe(
        "d3dcompiler",
        "The HLSL compiler that comes with Windows, for shader models up to 5.1",
        ("d3d11shader.h", "d3dcompiler_exports.h", "d3dcompiler.h"),
        '"d3dcompiler_47.dll", None, "PYDXML_D3DCOMPILER"',
        reexports=("d3dcommon.h", "d3d12shader.h"),
        without=("_mingw*", "d3dcommon.h", "d3d12shader.h"),
        annotations=D3DCOMPILER,
        replaceable=False,
    ),
)

# Guards that hide declarations unless they are defined.
DEFINES = ("DML_TARGET_VERSION_USE_LATEST", "ENABLE_NPU_ADAPTER_ENUMERATION", "USE_DML")
# Guards that hide C++ helper classes, for which pydxml.raw has no use.
OUR_DEFINES = ("D3D11_NO_HELPERS", "D3D11_VIDEO_NO_HELPERS", "D3D10_NO_HELPERS")
