"""From outcomes to a report: plain data, short enough to paste, that names neither user nor machine."""

from __future__ import annotations

import os
import platform
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pydxml._version import __version__
from pydxml.adapters import Adapter
from pydxml.onnx import Provider
from pydxml.raw import Library, LibraryError, d3d12, directml, dxc, ort
from pydxml.selftest._checks import Check
from pydxml.selftest._privacy import anonymous
from pydxml.selftest._worker import Outcome

Json: TypeAlias = dict[str, Any]

_HARMLESS = ("ok", "unsupported", "skipped")
_LONGEST_TEXT, _MOST_MESSAGES = 500, 4


class Results(NamedTuple):
    adapter: Adapter
    outcomes: Mapping[bool, Mapping[Check, Outcome]]  # with metacommands and without

    def each(self) -> Iterator[tuple[bool, Check, Outcome]]:
        return ((setting, *pair) for setting, outcomes in self.outcomes.items() for pair in outcomes.items())


def report(results: Sequence[Results], providers: Mapping[Provider | None, Outcome]) -> Json:
    adapters = [_adapter(each) for each in results]
    listed = [*map(_provider, providers, providers.values())]
    libraries = (d3d12.library, directml.library, ort.library, dxc.library)
    return {
        "passed": not (any(each["failures"] for each in adapters) or any(each["failed"] for each in listed)),
        "pydxml": __version__,
        "python": f"{platform.python_version()} ({sysconfig.get_platform()})",
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.version() if os.name == 'nt' else platform.release()}",
        "libraries": {each.name: _library(each) for each in libraries},
        "adapters": adapters,
        "providers": listed,
    }


def _provider(provider: Provider | None, outcome: Outcome) -> Json:
    return {
        "name": provider and provider.name,
        "version": provider and provider.version,
        "adapter": provider and (provider.adapter.description if provider.adapter else "CPU"),
        "status": outcome.status,
        "failed": outcome.status not in _HARMLESS,
        "detail": _text(outcome.detail),
    }


def _library(library: Library) -> str | None:
    try:
        path = library.find()
    except LibraryError:
        return None
    source = (
        library.variable
        if os.environ.get(library.variable)
        else "a wheel"
        if "site-packages" in path.parts
        else "the system"
    )
    return f"{'.'.join(map(str, library.version or ())) or 'unknown version'}, from {source}"


def _adapter(results: Results) -> Json:
    adapter = results.adapter
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for _, check, outcome in results.each():
        counts[check.case.partition("-")[0]][outcome.status if outcome.status in _HARMLESS else "failed"] += 1
    findings = _findings(results)
    return {
        "description": adapter.description,
        "kind": adapter.kind,
        "ids": None if adapter.vendor_id is None else f"{adapter.vendor_id:04X}:{adapter.device_id:04X}",
        "driver_version": adapter.driver_version and str(adapter.driver_version),
        "device": next((outcome.facts for _, _, outcome in results.each() if outcome.facts), None),
        "counts": {family: {key: count[key] for key in (*_HARMLESS, "failed")} for family, count in counts.items()},
        "failures": [each for each in findings if each["status"] not in _HARMLESS],
        "not_run": _by_reason([each for each in findings if each["status"] in _HARMLESS]),
        "operators": _operators(results),
    }


def _findings(results: Results) -> list[Json]:
    """All that is not ok. The modes in which a case fares alike are one entry, and so are the two passes."""
    groups: defaultdict[tuple[Check, str], defaultdict[bool, list[Check]]] = defaultdict(lambda: defaultdict(list))
    for setting, check, outcome in results.each():
        if outcome.status != "ok":
            groups[check._replace(mode=""), outcome.status][setting].append(check)
    findings = []
    for (case, status), passes in groups.items():
        alike = len(passes) == 2 and passes[False] == passes[True]
        for setting, checks in [*passes.items()][alike:]:
            outcomes = [results.outcomes[setting][check] for check in checks]
            without = [results.outcomes.get(False, {}).get(check) for check in checks]
            messages = dict.fromkeys(line for outcome in outcomes for line in outcome.messages)
            findings.append(
                {
                    "case": case.case,
                    "operator": case.operator or None,
                    "dtype": case.dtype or None,
                    "modes": [check.mode for check in checks if check.mode],
                    "metacommands": "both" if alike else "on" if setting else "off",
                    "status": status,
                    "right_without_metacommands": all(each and each.status == "ok" for each in without),
                    "detail": _text(outcomes[0].detail),
                    "messages": [*map(_text, [*messages][:_MOST_MESSAGES])],
                }
            )
    return findings


def _by_reason(findings: Sequence[Json]) -> list[Json]:
    cases = defaultdict(list)
    for each in findings:
        cases[each["status"], each["metacommands"], each["detail"]].append(
            f"{each['case']} {each['dtype'] or ''}".strip()
        )
    return [
        dict(zip(("status", "metacommands", "detail"), key, strict=True), cases=names) for key, names in cases.items()
    ]


def _operators(results: Results) -> Json:
    """For each type, the operators that gave right values in some check, and those that none was supported for."""
    statuses: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for _, check, outcome in results.each():
        if check.operator and outcome.status != "skipped":
            statuses[check.dtype][check.operator].add(outcome.status)
    return {
        dtype: {
            "run": sorted(name for name, seen in operators.items() if "ok" in seen),
            "unsupported": sorted(name for name, seen in operators.items() if seen == {"unsupported"}),
        }
        for dtype, operators in statuses.items()
    }


def _text(text: str) -> str:
    line = " ".join(anonymous(text).split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[: _LONGEST_TEXT // 2]} ... {line[-_LONGEST_TEXT // 2 :]}"
