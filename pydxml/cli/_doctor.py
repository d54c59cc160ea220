"""`pydxml doctor`: the DLLs, the adapters, and a real dispatch on each."""

from __future__ import annotations

import argparse
import os
import platform
import sysconfig

from pydxml import __version__
from pydxml.adapters import Adapter, adapters, resolve_adapter
from pydxml.cli._libraries import check_libraries
from pydxml.cli._providers import broken_plugins, providers_of
from pydxml.raw import Error

_ROWS = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "check the DLLs, and run a small DirectML operator on each adapter"
    subcommands.add_parser("doctor", help=summary, description=summary).set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    print(f"pydxml {__version__}, Python {platform.python_version()} ({sysconfig.get_platform()})")
    print("\nLibraries")
    problems = []
    for finding in check_libraries():
        print(f"  {finding.name:<13} {finding.summary}")
        if finding.advice:
            print(f"  {'':<13} {finding.advice}")
        if finding.is_problem:
            problems.append(finding.name)

    print("\nAdapters")
    problems += _check_adapters()
    _print_providers()
    print(f"\nProblems with: {'; '.join(problems)}" if problems else "\nDirectML works.")
    return 1 if problems else 0


def _check_adapters() -> list[str]:
    """Print each adapter's results, and return what failed."""
    try:
        found = adapters()
    except Error as error:
        print(f"  FAILED: {error}")
        return ["listing adapters"]
    problems = [adapter.description for adapter in found if not _check_adapter(adapter)]
    if all(adapter.supports_d3d12 is False for adapter in found):
        print("  FAILED: no adapter has Direct3D 12. Install the GPU's driver.")
        problems.append("finding an adapter")
    if setting := os.environ.get("PYDXML_ADAPTER", "").strip():
        try:
            print(f"  PYDXML_ADAPTER={setting} chooses {resolve_adapter(None)}")
        except Error as error:
            print(f"  FAILED: {error}")
            problems.append("PYDXML_ADAPTER")
    return problems


def _print_providers() -> None:
    """Only ONNX models need them, so none of this counts as a problem."""
    try:
        found = [*(each for each in adapters() if each.duplicate_of is None), None]
    except Error:
        return
    print("\nProviders for ONNX models")
    for adapter, providers in zip(found, providers_of(found), strict=True):
        names = ", ".join(f"{each.short_name} {each.version}".strip() for each in providers.found)
        print(f"  {adapter.description if adapter else 'The CPU'}: {names or 'none'}")
        if providers.advice:
            print(f"    {providers.advice}")
    for problem in broken_plugins():
        print(f"  {problem}")


def _check_adapter(adapter: Adapter) -> bool:
    print(f"  {adapter.description} ({adapter.kind}, driver {adapter.driver_version or 'unknown'})")
    if adapter.supports_d3d12 is False:
        print("    skipped: its driver has no Direct3D 12")
        return True
    if adapter.duplicate_of is not None:
        print("    skipped: a duplicate of a GPU above, listed again for Remote Desktop or another virtual display")
        return True
    print(f"    float16  {adapter.float16}")
    try:
        sums = _dispatch(adapter)
    except (Error, ImportError) as error:
        print(f"    FAILED: {error}")
        return False
    print(f"    reduce   {_ROWS} -> {_listed(sums)}")
    expected = [float(sum(row)) for row in _ROWS]
    if sums != expected:
        print(f"    FAILED: the sums should be {_listed(expected)}")
    return sums == expected


def _dispatch(adapter: Adapter) -> list[float]:
    # Imported here so that the other commands, and this one's advice, do without NumPy.
    import numpy as np

    from pydxml import Device, ops

    with Device(adapter) as device:
        major, minor = device.feature_level
        print(f"    device   DirectML feature level {major}_{minor}, {device.queue_type} queue")
        sums = ops.reduce(device.tensor(np.array(_ROWS, dtype="f4")), "sum", axes=[1])
        return [float(value) for value in sums.numpy().flat]


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:.9g}" for value in values)
