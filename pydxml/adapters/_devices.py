"""Making the native D3D12 and DirectML devices on an adapter."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import sizeof

from pydxml.adapters import _system
from pydxml.adapters._listing import AdapterNotFoundError
from pydxml.adapters._luid import luid_to_int
from pydxml.adapters._record import Record
from pydxml.adapters._system import budget_reader as budget_reader
from pydxml.raw import (
    DeviceRemovedError,
    HResultError,
    IUnknown,
    LibraryError,
    OutOfMemoryError,
    UnsupportedError,
    d3d12,
    directml,
)
from pydxml.raw.d3d12 import ID3D12Device
from pydxml.raw.directml import IDMLDevice

_GRAPHICS_LEVELS = {"11_0": d3d12.D3D_FEATURE_LEVEL_11_0}
_COMPUTE_ONLY_LEVELS = {
    "1_0_CORE": d3d12.D3D_FEATURE_LEVEL_1_0_CORE,
    "1_0_GENERIC": d3d12.D3D_FEATURE_LEVEL_1_0_GENERIC,
}

# The first DirectML whose tensors may have any rank up to 8.
_OLDEST_DIRECTML = (1, 4)
_OLDEST_DIRECTML_LEVEL = directml.DML_FEATURE_LEVEL_3_0


def create_d3d12_device(
    adapter: Record,
    create: Callable[[IUnknown, int, type[ID3D12Device]], ID3D12Device] = d3d12.D3D12CreateDevice,
) -> tuple[ID3D12Device, int]:
    """A device on `adapter`, and the D3D feature level that it was made with."""
    if adapter.supports_d3d12 is False:
        raise UnsupportedError(f"DirectML cannot run on {adapter}: its driver has no Direct3D 12")
    refusals = []
    with _system.native_adapter(adapter.luid, adapter.compute_only) as native:
        if native is None:  # D3D12CreateDevice would take None for the default adapter.
            raise AdapterNotFoundError(f"{adapter} is no longer present")
        for name, level in (_COMPUTE_ONLY_LEVELS if adapter.compute_only else _GRAPHICS_LEVELS).items():
            try:
                return create(native, level, ID3D12Device), level
            except (OutOfMemoryError, DeviceRemovedError) as error:
                raise HResultError(error.hresult, error.call, f"no device can be made on {adapter}") from None
            except HResultError as error:
                refusals.append(f"feature level {name} gave {error.name}")
    raise UnsupportedError(f"no Direct3D 12 device can be made on {adapter}: {', and '.join(refusals)}")


def create_dml_device(d3d12_device: ID3D12Device, flags: int = 0) -> IDMLDevice:
    directml.library.load()
    try:
        return directml.DMLCreateDevice1(d3d12_device, flags, _OLDEST_DIRECTML_LEVEL, IDMLDevice)
    except LibraryError as error:  # DirectML 1.0 lacks the export.
        raise _directml_too_old() from error
    except HResultError as error:
        # The same code means that the DLL lacks the level, and that the adapter lacks what DirectML needs.
        if error.name == "DXGI_ERROR_UNSUPPORTED" and (directml.library.version or ()) < _OLDEST_DIRECTML:
            raise _directml_too_old() from error
        raise


def _directml_too_old() -> LibraryError:
    version = ".".join(map(str, directml.library.version or ())) or "unknown"
    return LibraryError(
        f"{directml.library.path} (version {version}) is too old: pydxml needs DirectML 1.4 (feature level 3_0) or "
        "later. Install onnxruntime-directml (on ARM64, onnxruntime-windowsml), or set PYDXML_DIRECTML to the file "
        "from the Microsoft.AI.DirectML NuGet package"
    )


def luid_of(d3d12_device: ID3D12Device) -> int:
    return luid_to_int(d3d12_device.GetAdapterLuid())


def has_type(dml_device: IDMLDevice, data_type: int) -> bool:
    query = directml.DML_FEATURE_QUERY_TENSOR_DATA_TYPE_SUPPORT(data_type)
    answer = directml.DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT()
    feature = directml.DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT
    try:
        dml_device.CheckFeatureSupport(feature, sizeof(query), query, sizeof(answer), answer)
    except HResultError as error:
        if error.name != "E_INVALIDARG":  # a type newer than the DLL
            raise
    return bool(answer.IsSupported)
