"""`pydxml selftest`: every operator, and all else that a device does, against known values."""

from __future__ import annotations

import argparse
import json
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from pydxml.cli._table import print_table

if TYPE_CHECKING:
    from pydxml.selftest import Json

_MOST_FAILURES = 40  # so that the table fits in a bug report


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "check every operator, transfers, sessions and a shader on each adapter, and report for a bug report"
    parser = subcommands.add_parser("selftest", help=summary, description=summary)
    add = parser.add_argument
    add("--adapter", metavar="NAME", help="a kind or part of a name; by default each adapter in turn")
    add(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="cases, operators or families; * is any text",
    )
    add(
        "--metacommands", action=argparse.BooleanOptionalAction, help="the vendor's own operators; by default both ways"
    )
    add("--debug", action=argparse.BooleanOptionalAction, default=True, help="the debug layers, where installed")
    add(
        "--timeout", type=float, default=60, metavar="SECONDS", help="after which a check counts as hung; by default 60"
    )
    add(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the report as JSON too; with no file, print only that",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    # Imported here so that the other commands do without NumPy.
    from tqdm import tqdm  # type: ignore[import-not-found, import-untyped, unused-ignore]

    from pydxml.selftest import SelfTest

    options = {name: getattr(arguments, name) for name in ("metacommands", "debug", "timeout")}
    test = SelfTest(arguments.adapter, arguments.only, **options)
    file = None if arguments.json in (None, "-") else Path(arguments.json)
    if file:
        file.open("a").close()  # a wrong path should not cost a whole run
    with tqdm(total=test.total, unit="check", leave=False, disable=None) as bar:  # None: only on a terminal

        def progress(case: str) -> None:
            bar.set_postfix_str(case, refresh=False)
            bar.update()

        found = test.run(progress)

    text = re.sub(r"\n {5,}|\n {4}(?=[]}])", " ", json.dumps(found, indent=1))  # a line for each finding
    if file:
        file.write_text(f"{text}\n", "utf-8")
    if arguments.json == "-":
        print(text)
    else:
        _print(found)
    return 0 if found["passed"] else 1


def _print(found: Json) -> None:
    print("pydxml {pydxml}, Python {python}, NumPy {numpy}, {system}".format_map(found))
    print_table([(name, version or "missing") for name, version in found["libraries"].items()])
    for adapter in (each for each in found["adapters"] if each["counts"]):
        print(
            "\n{description} ({kind}, {ids}, driver {driver_version})".format_map(
                {k: v or "unknown" for k, v in adapter.items()}
            )
        )
        if device := adapter["device"]:
            layers = " and ".join(device["debug_layers"]) or "none"
            print(f"Feature level {device['feature_level']}, {device['queue']} queue, debug layers: {layers}")
            print(f"float16: {device['float16']}")
        print()
        rows = [(family, *map(str, counts.values())) for family, counts in adapter["counts"].items()]
        print_table([("Checks", "Ok", "Unsupported", "Skipped", "Failed"), *rows])
        _print_not_run(adapter)
        _print_failures(adapter["failures"])
    if found["providers"]:
        print()
        keys = "name", "version", "adapter", "status", "detail"
        print_table(
            [
                ("Provider", "Version", "On", "Status", "Detail"),
                *([each[key] or "-" for key in keys] for each in found["providers"]),
            ]
        )
    failed = sum(counts["failed"] for adapter in found["adapters"] for counts in adapter["counts"].values())
    failed += sum(each["failed"] for each in found["providers"])
    print(f"\nFAILED: {failed} of the checks." if failed else "\nNo check failed.")


def _print_not_run(adapter: Json) -> None:
    lines = [*dict.fromkeys(f"Skipped: {each['detail']}" for each in adapter["not_run"] if each["status"] == "skipped")]
    for dtype, operators in adapter["operators"].items():
        run, unsupported = operators["run"], operators["unsupported"]
        if len(run) < len(unsupported):
            lines.append(
                f"In {dtype}, {len(unsupported)} operators are not supported. These run: {', '.join(run) or 'none'}"
            )
        elif unsupported:
            lines.append(f"In {dtype}, {len(run)} operators run. These are not supported: {', '.join(unsupported)}")
    for line in lines:
        print(f"\n{textwrap.fill(line, 120)}")


def _print_failures(failures: list[Json]) -> None:
    rows = [("Failure", "Case", "Type", "Modes", "Metacommands", "Detail")]
    for each in failures[:_MOST_FAILURES]:
        setting = "on only: the vendor's" if each["right_without_metacommands"] else each["metacommands"]
        detail = " | ".join(filter(None, [each["detail"], *each["messages"][:1]]))
        rows.append(
            (each["status"], each["case"], each["dtype"] or "-", ",".join(each["modes"]) or "-", setting, detail)
        )
    if failures:
        print()
        print_table(rows)
    if len(failures) > _MOST_FAILURES:
        print(f"--json has {len(failures) - _MOST_FAILURES} more.")
