"""The adapter record."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydxml.adapters._arguments import one_of
from pydxml.adapters._blocklist import Float16Verdict
from pydxml.adapters._driver import DriverVersion
from pydxml.adapters._report import D3D12_COMPUTE, GRAPHICS
from pydxml.raw import UnsupportedError

Kind = Literal["gpu", "npu", "software"]

_VENDORS = {
    0x1002: "AMD",
    0x1022: "AMD",
    0x10DE: "NVIDIA",
    0x13B5: "Arm",
    0x1414: "Microsoft",
    0x15AD: "VMware",
    0x17CB: "Qualcomm",
    0x5143: "Qualcomm",
    0x8086: "Intel",
    0x10005: "Mesa",
    0x4D4F4351: "Qualcomm",  # "QCOM": a system on a chip has an ACPI id, not a PCI one
}


class MemoryBudget(NamedTuple):
    """Bytes that Windows grants this process on an adapter, and bytes that it uses there."""

    budget: int
    usage: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Adapter:
    """A GPU, an NPU or a software adapter, as it was when listed. None stands for what the system does not report.

    It holds no native object, so it can be hashed, pickled and sent to another process.
    """

    description: str
    kind: Kind
    luid: int
    """Identifies the adapter until the next reboot or driver update."""
    vendor_id: int | None = None
    device_id: int | None = None
    """The hardware's product id. ONNX Runtime's option of the same name is `ort_device_id`."""
    subsystem_id: int | None = None
    revision: int | None = None
    driver_version: DriverVersion | None = None
    dedicated_memory: int | None = None
    dedicated_system_memory: int | None = None
    shared_memory: int | None = None
    integrated: bool | None = None
    attributes: frozenset[str] = frozenset()
    """DXCore's attributes without their prefixes, such as "D3D12_GRAPHICS" and "NPU". Empty without DXCore."""
    ort_device_id: int | None = field(default=None, compare=False)
    """The DXGI index when listed, which a hot plug can change: `ort_provider()` reads it again."""

    @property
    def vendor(self) -> str | None:
        """The name that goes with `vendor_id`, if it is a known one."""
        return None if self.vendor_id is None else _VENDORS.get(self.vendor_id)

    @property
    def compute_only(self) -> bool:
        """Whether it has no graphics, as NPUs and some data-centre cards do."""
        return bool(self.attributes) and not self.attributes & GRAPHICS

    @property
    def supports_d3d12(self) -> bool | None:
        """Whether its driver offers Direct3D 12 compute, which DirectML needs. Only DXCore tells."""
        return bool(self.attributes & D3D12_COMPUTE) if self.attributes else None

    @property
    def float16(self) -> Float16Verdict:
        """The FP16 verdict. Unless the blocklist settles it, this makes a device to ask DirectML."""
        from pydxml.adapters._float16 import check_float16

        return check_float16(self.luid)

    def memory_budget(self, segment: Literal["local", "non_local"] = "local") -> MemoryBudget:
        """This process's budget and usage now, in the adapter's own memory or in the system's ("non_local")."""
        local = one_of("segment", segment, ("local", "non_local")) == "local"
        from pydxml.adapters import _choice, _system

        budget = _system.memory_budget(_choice.refresh(self).luid, local)
        if budget is None:
            raise UnsupportedError(f"{self} does not report a memory budget")
        return MemoryBudget(*budget)

    def ort_provider(self) -> tuple[str, dict[str, str]]:
        """The entry for `onnxruntime.InferenceSession(providers=[...])` that selects this very adapter."""
        from pydxml.adapters._choice import refresh

        now = refresh(self)
        if now.supports_d3d12 is False:
            raise UnsupportedError(f"ONNX Runtime cannot use {self}: its driver has no Direct3D 12")
        if now.kind == "software":
            cause = "it refuses software adapters"
        elif now.ort_device_id is None or now.compute_only:
            cause = "it selects only graphics adapters that DXGI lists"
        else:
            return "DmlExecutionProvider", {"device_id": str(now.ort_device_id)}
        raise UnsupportedError(
            f"ONNX Runtime's device_id option cannot select {self}: {cause}. "
            "Use pydxml.Session(model, pydxml.Device(adapter)), which hands ONNX Runtime the device itself"
        )

    def __str__(self) -> str:
        return f"{self.description} ({self.kind}, LUID {self.luid:#x})"
