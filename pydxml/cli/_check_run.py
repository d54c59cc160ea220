"""From the flags of `pydxml check` to a session, and from its report to text or JSON."""

from __future__ import annotations

import json
import math
import sys
import warnings
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydxml.dispatch import read_npy
from pydxml.onnx import KnownFaultWarning, Session, Verification, remedies
from pydxml.raw import ArgumentError, UnsupportedError


def check(flags: Namespace) -> int:
    if flags.inputs and not flags.inputs.is_dir():
        raise ArgumentError(f"{flags.inputs} is not a folder")
    files = {unquote(path.stem): path for path in flags.inputs.glob("*.npy")} if flags.inputs else {}
    arrays: dict[str, Any] = {name: read_npy(Path(path)) for name, path in (files | dict(flags.input)).items()}
    sizes = dict(flags.free_dimension)
    _say("loading")
    with (
        warnings.catch_warnings(action="ignore", category=KnownFaultWarning),  # the report has them
        _load(flags) as session,
    ):
        report = session.verify(arrays, sizes=sizes, seed=flags.seed, progress=_say)
        on_the_cpu = [node.name or node.operator for node in session.cpu_nodes if not node.shape_arithmetic]
        if session.provider == "CPUExecutionProvider":
            on_the_cpu = []  # as was asked
        adapter = session.adapter.description if session.adapter else "CPU"
        saved = None
        try:
            saved = report.save(flags.save) if flags.save and report.node else None
        finally:  # what was found is worth having even so
            facts = {
                "model": str(flags.model),
                "adapter": adapter,
                "provider": session.provider,
                "cpu_nodes": on_the_cpu,
                "remedies": remedies(session.provider, session.adapter, session.inputs) if on_the_cpu else [],
                "saved": saved and str(saved),
            }
            print(json.dumps(facts | _as_json(report), indent=2) if flags.json else _as_text(facts, report))
    return int(not report)


def _load(flags: Namespace) -> Session:
    try:
        return Session(
            flags.model,
            flags.adapter,
            provider=flags.provider,
            provider_options=dict(flags.provider_option),
            free_dimensions=dict(flags.free_dimension) if flags.fixed else None,
            optimization=flags.optimization,
            config=dict(flags.config),
            metacommands=flags.metacommands,
            force_float16=flags.force_float16,
            workarounds=flags.workarounds,
            fast_math=flags.fast_math,
            cpu_fallback="allow",
        )
    except UnsupportedError as error:
        raise UnsupportedError(_with_flags(str(error))) from error


def _with_flags(advice: str) -> str:
    return advice.replace("...}", "...}, or here --fixed -f NAME=SIZE", 1) if "free_dimensions=" in advice else advice


def _say(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def _as_text(facts: dict[str, Any], report: Verification) -> str:
    lines = [f"{facts['model']} on {facts['adapter']!r}, with {facts['provider']}"]
    if facts["cpu_nodes"]:
        names = (name + f" ({count})" * (count > 1) for name, count in Counter(facts["cpu_nodes"]).items())
        lines.append(f"these nodes run on the CPU anyway: {', '.join(names)}")
    lines += [*map(_with_flags, facts["remedies"]), str(report)]
    if facts["saved"]:
        lines.append(f"the smallest part that differs is {facts['saved']}")
    return "\n".join(lines)


def _as_json(report: Verification) -> dict[str, Any]:
    outputs = [each._asdict() | {"agrees": each.agrees} for each in report.outputs]
    return {
        "agrees": bool(report),
        "notes": report.notes,
        "workarounds": [each._asdict() for each in report.workarounds],
        "outputs": [
            {key: None if value in (math.inf, -math.inf) else value for key, value in each.items()} for each in outputs
        ],
        "failure": report.failure,
        "node": report.node,
        "cure": report.cure,
    }
