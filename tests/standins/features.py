"""A GPU that lacks a feature: the device denies it, and Microsoft's DirectML.dll then does without."""

import ctypes
from contextlib import contextmanager

import pydxml as dx
from pydxml.raw import d3d12

FEATURES = {
    "doubles": (
        d3d12.D3D12_FEATURE_D3D12_OPTIONS,
        d3d12.D3D12_FEATURE_DATA_D3D12_OPTIONS.DoublePrecisionFloatShaderOps,
    ),
    "64-bit integers": (d3d12.D3D12_FEATURE_D3D12_OPTIONS1, d3d12.D3D12_FEATURE_DATA_D3D12_OPTIONS1.Int64ShaderOps),
}
_READ_WRITE = 4


@contextmanager
def lacking(*names):
    """For the devices that are made in the block."""
    with dx.Device() as device, device.d3d12_device as native:
        table = ctypes.c_void_p.from_address(native.address).value
        slot = ctypes.c_void_p.from_address(
            table + ctypes.sizeof(ctypes.c_void_p) * type(native).CheckFeatureSupport.slot
        )
    method = ctypes.WINFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)
    real = method(address := slot.value)

    @method
    def denying(this, feature, data, size):
        result = real(this, feature, data, size)
        for asked, field in map(FEATURES.get, names):
            if feature == asked:
                ctypes.c_int32.from_address(data + field.offset).value = 0
        return result

    ctypes.windll.kernel32.VirtualProtect(
        ctypes.byref(slot), ctypes.c_size_t(8), _READ_WRITE, ctypes.byref(ctypes.c_uint32())
    )
    slot.value = ctypes.cast(denying, ctypes.c_void_p).value
    try:
        yield
    finally:
        slot.value = address
