"""What one of DXCore and DXGI says about one adapter, before the two are joined."""

from __future__ import annotations

from typing import NamedTuple

from pydxml.adapters._driver import DriverVersion

GRAPHICS = frozenset({"D3D11_GRAPHICS", "D3D12_GRAPHICS"})
D3D12_COMPUTE = frozenset({"D3D12_GRAPHICS", "D3D12_CORE_COMPUTE", "D3D12_GENERIC_ML"})
HARDWARE_TYPES = frozenset({"GPU", "NPU", "COMPUTE_ACCELERATOR", "MEDIA_ACCELERATOR"})


class Report(NamedTuple):
    """None stands for what was not reported."""

    luid: int
    description: str | None = None
    vendor_id: int | None = None
    device_id: int | None = None
    subsystem_id: int | None = None
    revision: int | None = None
    driver_version: DriverVersion | None = None
    dedicated_memory: int | None = None
    dedicated_system_memory: int | None = None
    shared_memory: int | None = None
    software: bool | None = None
    integrated: bool | None = None
    attributes: frozenset[str] = frozenset()
