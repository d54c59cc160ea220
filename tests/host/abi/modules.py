"""Which headers each raw module must match. To bring another header under the proof, add it here."""

from pathlib import Path

from tools.packages import headers

ROOT = Path(__file__).parents[3]

# In the order they are included. Every header that they bring in, beyond the system's, must be listed.
HEADERS = {
    "dxcore": ["dxcore.h", "dxcore_interface.h"],
    "d3d12": ["d3d12.h", "d3d12sdklayers.h", "d3dcommon.h", "dxgicommon.h", "dxgiformat.h"],
    "d3d12video": ["d3d12video.h"],
    "directml": ["DirectML.h"],
    "dxgi": ["dxgi1_6.h", "dxgi1_5.h", "dxgi1_4.h", "dxgi1_3.h", "dxgi1_2.h", "dxgi.h", "dxgitype.h", "dxgi_exports.h"],
    "ort": ["dml_provider_factory.h", "onnxruntime_c_api.h", "onnxruntime_ep_c_api.h"],
    "dxc": ["dxcapi.h", "d3d12shader.h"],
    "d3d11": ["d3d11_4.h", "d3d11_3.h", "d3d11_2.h", "d3d11_1.h", "d3d11.h", "d3d11sdklayers.h", "d3d11on12.h"],
    "d3dcompiler": ["d3dcompiler_exports.h", "d3dcompiler.h", "d3d11shader.h"],
}
WINDOWS_ONLY = {"dxgi", "dxc", "d3d11", "d3dcompiler"}
# Headers that their module's first one does not include.
SEPARATE = {"d3d12shader.h", "dxgi_exports.h", "d3d11on12.h"}
DEFINE = ["DML_TARGET_VERSION_USE_LATEST", "ENABLE_NPU_ADAPTER_ENUMERATION", "D3D11_NO_HELPERS"]
# The include guards of Direct3D 10, which d3d11.h includes and does not need.
DEFINE += ["__d3d10_1_h__", "__D3D10MISC_H__", "__d3d10shader_h__", "__d3d10effect_h__", "__D3D10_1SHADER_H__"]

# Macros that have a value but are not part of an API.
NOT_API = {"ORT_FILE", "LUID_DEFINED"}
# The types of function pointer parameters that have no name in C, so that there is nothing to ask the compiler.
UNNAMED = {"KernelContext_ParallelFor_fn()"}
# Where MinGW-w64 is wrong, the value that the Windows SDK has.
CORRECTED = {"D3D11_FENCE_FLAG_NONE": {"enum member": 0}}
# Numbers that are cast to pointers, which are no constants to C++.
POINTERS = {"D3D_COMPILE_STANDARD_FILE_INCLUDE": 1}


def modules_for(target):
    return [module for module in HEADERS if target.windows or module not in WINDOWS_ONLY]


def include_folders(target):
    directx = headers.directx().path
    stubs = [] if target.windows else [directx / "wsl" / "stubs"]
    return [directx, directx / "directx", *stubs, headers.onnxruntime().path, ROOT / "pydxml" / "bindgen" / "include"]
