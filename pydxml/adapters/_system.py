"""Which of DXCore and DXGI answers each question. Nothing is cached, so every answer follows a hot plug."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeVar

from pydxml.adapters import _dxcore, _dxgi
from pydxml.adapters._record import Report
from pydxml.raw import HResultError, IUnknown, LibraryError
from pydxml.raw.dxcore import IDXCoreAdapter, IDXCoreAdapterFactory
from pydxml.raw.dxgi import IDXGIAdapter1, IDXGIFactory1

_Factory = TypeVar("_Factory", bound=IUnknown)


@contextmanager
def _factories() -> Iterator[tuple[IDXCoreAdapterFactory | None, IDXGIFactory1 | None]]:
    """DXCore's factory and DXGI's. Either may be missing, but not both."""
    causes: list[str] = []
    with ExitStack() as stack:

        def attempt(api: str, create: Callable[[], _Factory]) -> _Factory | None:
            try:
                factory = create()
            except (LibraryError, HResultError) as error:
                causes.append(f"{api}: {error}")
                return None
            stack.callback(factory.close)
            return factory

        dxcore, dxgi = attempt("DXCore", _dxcore.create_factory), attempt("DXGI", _dxgi.create_factory)
        if dxcore is None and dxgi is None:
            raise LibraryError(
                "DirectX is not available here: pydxml needs Windows 10 or later, or WSL 2. " + ". ".join(causes)
            )
        yield dxcore, dxgi


class Survey(NamedTuple):
    dxcore: list[Report]
    dxgi: list[Report]  # by index
    preferred: list[int]  # the LUIDs in the system's order of preference
    fastest: list[int]  # and in DXGI's order of performance


def survey(low_power: bool) -> Survey:
    with _factories() as (dxcore, dxgi):
        from_dxcore = [] if dxcore is None else _dxcore.reports(dxcore, low_power)
        order = [report.luid for report in from_dxcore]
        if dxgi is None:
            return Survey(from_dxcore, [], order, [])
        fastest = _dxgi.preference_order(dxgi, low_power=False)
        order += _dxgi.preference_order(dxgi, low_power=True) if low_power else fastest
        return Survey(from_dxcore, _dxgi.reports(dxgi), order, fastest)


@contextmanager
def _native_adapters(luid: int) -> Iterator[tuple[IDXCoreAdapter | None, IDXGIAdapter1 | None]]:
    with _factories() as (dxcore, dxgi), ExitStack() as stack:
        from_dxcore = None if dxcore is None else _dxcore.open_adapter(dxcore, luid)
        from_dxgi = None if dxgi is None else _dxgi.open_adapter(dxgi, luid)
        for adapter in (from_dxcore, from_dxgi):
            if adapter is not None:
                stack.enter_context(adapter)
        yield from_dxcore, from_dxgi


@contextmanager
def native_adapter(luid: int, compute_only: bool) -> Iterator[IUnknown | None]:
    """What D3D12CreateDevice takes for this adapter, if it is present."""
    with _native_adapters(luid) as (dxcore, dxgi):
        yield dxcore if compute_only or dxgi is None else dxgi


def report(luid: int) -> Report | None:
    """DXCore's report, if it knows the adapter. DXGI is asked only where there is no DXCore at all."""
    with _factories() as (dxcore, dxgi):
        if dxcore is not None:
            listed = _dxcore.open_adapter(dxcore, luid)
            if listed is None:
                return None
            with listed:
                return _dxcore.report(listed, luid)
        found = [] if dxgi is None else _dxgi.reports(dxgi)
        return next((report for report in found if report.luid == luid), None)


@contextmanager
def budget_reader(luid: int, local: bool) -> Iterator[Callable[[], tuple[int, int] | None]]:
    """It asks that adapter alone. Finding the adapter anew would list them all, which can wake one that sleeps."""

    def read() -> tuple[int, int] | None:
        budget = None if dxcore is None else _dxcore.memory_budget(dxcore, local)
        return _dxgi.memory_budget(dxgi, local) if budget is None and dxgi is not None else budget

    with _native_adapters(luid) as (dxcore, dxgi):
        yield read
