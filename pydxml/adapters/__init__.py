"""Listing and choosing GPUs, NPUs and software adapters, and the FP16 verdict."""

from typing import TYPE_CHECKING

from pydxml.adapters._adapter import Adapter, MemoryBudget
from pydxml.adapters._blocklist import Float16Verdict
from pydxml.adapters._choice import adapters, find_adapter
from pydxml.adapters._choice import resolve_adapter as resolve_adapter
from pydxml.adapters._driver import DriverVersion
from pydxml.adapters._float16 import check_float16
from pydxml.adapters._float16 import device_verdict as device_verdict
from pydxml.adapters._listing import AdapterNotFoundError

__all__ = [
    "Adapter",
    "AdapterNotFoundError",
    "DriverVersion",
    "Float16Verdict",
    "MemoryBudget",
    "adapters",
    "check_float16",
    "find_adapter",
]

# For the runtime. They need the large raw modules, which listing adapters does without.
if TYPE_CHECKING:
    from pydxml.adapters._devices import budget_reader as budget_reader
    from pydxml.adapters._devices import create_d3d12_device as create_d3d12_device
    from pydxml.adapters._devices import create_dml_device as create_dml_device
    from pydxml.adapters._devices import has_type as has_type
    from pydxml.adapters._devices import luid_of as luid_of
else:

    def __getattr__(name: str) -> object:
        if name not in ("budget_reader", "create_d3d12_device", "create_dml_device", "has_type", "luid_of"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pydxml.adapters import _devices

        return getattr(_devices, name)
