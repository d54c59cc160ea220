"""Listing and choosing GPUs, NPUs and software adapters, and the FP16 verdict."""

from pydxml.adapters._adapter import Adapter, MemoryBudget
from pydxml.adapters._blocklist import Float16Verdict
from pydxml.adapters._choice import AdapterNotFoundError, adapters, find_adapter
from pydxml.adapters._driver import DriverVersion
from pydxml.adapters._float16 import check_float16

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
