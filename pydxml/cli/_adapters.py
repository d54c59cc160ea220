"""`pydxml adapters`: the adapters as a table or as JSON."""

from __future__ import annotations

import argparse
import dataclasses
import json

from pydxml.adapters import Adapter, adapters
from pydxml.cli._providers import Providers, providers_of
from pydxml.cli._table import print_table

_HEADINGS = (
    "Kind",
    "Vendor",
    "Ids",
    "Driver",
    "Dedicated",
    "Shared",
    "Integrated",
    "ORT id",
    "LUID",
    "Providers",
    "Description",
)


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "list every GPU, NPU and software adapter, the most preferred first"
    parser = subcommands.add_parser("adapters", help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print every field, as JSON")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    found = adapters()
    providers = providers_of(found)
    if arguments.json:
        print(json.dumps([*map(_as_json, found, providers)], indent=2))
    else:
        print_table([_HEADINGS, *map(_as_row, found, providers)])
        for advice in filter(None, (each.advice for each in providers)):
            print(f"\nNote: {advice}")
    return 0


def _as_json(adapter: Adapter, providers: Providers) -> dict[str, object]:
    return dataclasses.asdict(adapter) | {
        "driver_version": None if adapter.driver_version is None else str(adapter.driver_version),
        "attributes": sorted(adapter.attributes),
        "vendor": adapter.vendor,
        "compute_only": adapter.compute_only,
        "supports_d3d12": adapter.supports_d3d12,
        "providers": [each.name for each in providers.found],
        "provider_advice": providers.advice or None,
    }


def _as_row(adapter: Adapter, providers: Providers) -> list[str]:
    cells = (
        adapter.kind,
        adapter.vendor,
        None if adapter.vendor_id is None else f"{adapter.vendor_id:04X}:{adapter.device_id:04X}",
        adapter.driver_version,
        _gibibytes(adapter.dedicated_memory),
        _gibibytes(adapter.shared_memory),
        {True: "yes", False: "no", None: None}[adapter.integrated],
        adapter.ort_device_id,
        f"{adapter.luid:#x}",
        ",".join(providers.names) or None,
        # Last, so that double-width characters shift no other column.
        adapter.description + ("" if adapter.duplicate_of is None else f" (duplicate of {adapter.duplicate_of:#x})"),
    )
    return ["-" if cell is None else str(cell) for cell in cells]


def _gibibytes(size: int | None) -> str | None:
    return None if size is None else f"{size / 2**30:.1f} GiB"
