"""The FP16 verdict for a device, an adapter or a driver."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, SupportsIndex

from pydxml.adapters._arguments import unsigned
from pydxml.adapters._blocklist import Float16Verdict, judge_driver, judge_report, with_feature_query
from pydxml.adapters._driver import DriverVersion
from pydxml.adapters._listing import find, records
from pydxml.raw import ArgumentTypeError, Error


class _HasVerdict(Protocol):
    @property
    def float16(self) -> Float16Verdict: ...


def check_float16(
    target: _HasVerdict | int | None = None,
    /,
    *,
    vendor_id: int | None = None,
    driver_version: str | tuple[int, int, int, int] | None = None,
    compute_only: bool = False,
) -> Float16Verdict:
    """Whether to use FP16 on `target`: a Device, an Adapter or a LUID (zero means the CPU).

    Given `vendor_id` and `driver_version` instead, it consults the blocklist alone, and works on any system.
    """
    if target is None:
        if vendor_id is None or driver_version is None:
            raise ArgumentTypeError("check_float16 needs a device, an adapter, a LUID, or vendor_id and driver_version")
        if compute_only not in (False, True):
            raise ArgumentTypeError(f"compute_only must be True or False, not {compute_only!r}")
        return judge_driver(unsigned("vendor_id", vendor_id, 32), _driver_version(driver_version), compute_only)
    if vendor_id is not None or driver_version is not None or compute_only:
        raise ArgumentTypeError(
            "check_float16 takes a device, an adapter or a LUID, or else a driver's facts, not both"
        )

    if isinstance(target, SupportsIndex):
        luid = unsigned("a LUID", target, 64)
        if luid == 0:
            return Float16Verdict(True, "a zero LUID means the CPU, which is not blocklisted")
        return device_verdict(luid, lambda: _new_device_has_float16(luid))
    verdict = getattr(target, "float16", None)
    if not isinstance(verdict, Float16Verdict):
        raise ArgumentTypeError(f"check_float16 takes a Device, an Adapter or a LUID, not {type(target).__name__}")
    return verdict


def device_verdict(luid: int, ask_directml: Callable[[], bool] | None) -> Float16Verdict:
    """The verdict for the adapter with this LUID. DirectML is asked only if it is to run the work, and the blocklist
    does not settle it.
    """
    from pydxml.adapters import _system

    try:
        report = _system.report(luid)
        if report is None and (real := {each.luid: each.duplicate_of for each in records()}.get(luid)):
            report = _system.report(real)  # DXCore need not know a duplicate
    except Error as error:
        return Float16Verdict(False, f"the adapter's vendor and driver version cannot be read: {error}")
    if report is None:
        return Float16Verdict(False, f"no vendor or driver version can be read for LUID {luid:#x}: no such adapter")
    blocklist = judge_report(report)
    if not (blocklist and ask_directml):
        return blocklist
    try:
        return with_feature_query(blocklist, ask_directml())
    except Error as error:
        return Float16Verdict(False, f"DirectML cannot be asked: {error}")


def _new_device_has_float16(luid: int) -> bool:
    from pydxml.adapters._devices import create_d3d12_device, create_dml_device, has_type
    from pydxml.raw.directml import DML_TENSOR_DATA_TYPE_FLOAT16

    d3d12_device, _ = create_d3d12_device(find(None, None, luid))
    with d3d12_device, create_dml_device(d3d12_device) as dml_device:
        return has_type(dml_device, DML_TENSOR_DATA_TYPE_FLOAT16)


def _driver_version(value: object) -> DriverVersion:
    if isinstance(value, str):
        return DriverVersion.parse(value)
    if isinstance(value, tuple | list) and len(value) == 4:
        return DriverVersion(*(unsigned("each part of driver_version", part, 16) for part in value))
    raise ArgumentTypeError(f"driver_version must be a string like '26.20.100.6444' or four integers, not {value!r}")
