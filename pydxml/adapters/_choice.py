"""Listing adapters and choosing one."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence

from pydxml.adapters import _rules
from pydxml.adapters._adapter import Adapter, Kind
from pydxml.adapters._arguments import one_of, text, unsigned
from pydxml.adapters._rules import Preference
from pydxml.raw import ArgumentError, ArgumentTypeError, Error


class AdapterNotFoundError(Error, LookupError):
    """No adapter fits the request. The message lists those there are."""


def adapters(*, prefer: Preference = "high_performance") -> list[Adapter]:
    """Every GPU, NPU and software adapter, once each, the most preferred first. Each call asks the system anew."""
    preference = one_of("prefer", prefer, _rules.PREFERENCES)
    from pydxml.adapters import _system

    dxcore, dxgi, system_order = _system.survey(low_power=preference == "minimum_power")
    return _rules.in_preference_order(_rules.join(dxcore, dxgi), preference, system_order)


def find_adapter(
    *,
    kind: Kind | None = None,
    name: str | None = None,
    luid: int | None = None,
    prefer: Preference = "high_performance",
) -> Adapter:
    """The most preferred adapter that fits all that is given. `name` is any part of the description, in any case.

    Raises AdapterNotFoundError if none fits; nothing else is offered in its place.
    """
    wanted_kind = None if kind is None else one_of("kind", kind, _rules.KINDS)
    if name is not None and not _rules.plain_name(text("name", name)):
        raise ArgumentError(f"name must hold part of an adapter's description, not {name!r}")
    if luid is not None:
        luid = unsigned("luid", luid, 64)

    found = adapters(prefer=prefer)
    for adapter in found:
        if _rules.matches(adapter, wanted_kind, name, luid):
            return adapter
    terms = {"of kind {!r}": wanted_kind, "with {!r} in its name": name, "with LUID {:#x}": luid}
    wanted = [term.format(value) for term, value in terms.items() if value is not None]
    raise _not_found(" ".join(["there is no adapter", *wanted]), found)


def adapter_by_luid(luid: int) -> Adapter:
    return find_adapter(luid=luid)


def refresh(adapter: Adapter) -> Adapter:
    """The present record of an adapter that was listed earlier."""
    found = adapters()
    for now in found:
        # A record kept across a reboot may hold a LUID that another adapter now has.
        if (now.luid, now.description) == (adapter.luid, adapter.description):
            return now
    raise _not_found(f"{adapter} is no longer present: a reboot or a driver update changes LUIDs", found)


def resolve_adapter(choice: Adapter | str | None) -> Adapter:
    """The adapter that `Device(choice)` means."""
    if isinstance(choice, Adapter):
        return refresh(choice)
    if isinstance(choice, str):
        return _by_kind_or_name(choice)
    if choice is not None:
        raise ArgumentTypeError(
            f"adapter must be an Adapter, a kind, a name or None, not {type(choice).__name__}; "
            "adapters() and find_adapter() return Adapters"
        )

    setting = os.environ.get("PYDXML_ADAPTER", "")
    if _rules.plain_name(setting):
        try:
            return _by_kind_or_name(setting)
        except AdapterNotFoundError as error:
            raise AdapterNotFoundError(f"PYDXML_ADAPTER is {setting!r}, but {error}") from None

    best = find_adapter()
    if best.kind == "software":
        warnings.warn(
            f"no GPU or NPU with Direct3D 12 was found, so DirectML runs on the CPU through {best.description}, "
            "which is slow. To choose that without this warning, use Device('software') or PYDXML_ADAPTER=software",
            RuntimeWarning,
            stacklevel=3,  # the line that calls Device()
        )
    return best


def _by_kind_or_name(choice: str) -> Adapter:
    for kind in _rules.KINDS:
        if _rules.plain_name(choice) == kind:
            return find_adapter(kind=kind)
    return find_adapter(name=choice)


def _not_found(cause: str, found: Sequence[Adapter]) -> AdapterNotFoundError:
    return AdapterNotFoundError(f"{cause}. This system has: {'; '.join(map(str, found)) or 'no adapters'}")
