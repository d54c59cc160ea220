"""`Session.verify`: the first-run check's comparisons, with a report in place of repairs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydxml.onnx._options import Options
from pydxml.onnx._plan import Plan, Repair
from pydxml.onnx.checking._checker import Checker
from pydxml.onnx.checking._saving import save_case
from pydxml.onnx.checking._search import Search, settings_to_try
from pydxml.onnx.checking._trials import Trial
from pydxml.onnx.checking._verification import Verification
from pydxml.onnx.loading._reading import with_weights
from pydxml.raw import OrtError


def verify(checker: Checker, trial: Trial, plan: Plan, notes: Sequence[str]) -> Verification:
    options, repairs = checker.bench.options, plan.repairs
    checker.bench.progress("running on the device")
    outcome = trial.outcome(options, repairs)
    notes = [*notes, *["random nodes have the same seeds on both sides"] * checker.has_random_nodes]
    found = Verification(
        outcome.outputs, tuple(notes), tuple(plan.workarounds), str(outcome.failure) if outcome.failure else None
    )
    if outcome.agrees:
        if not (kind := _first_kind(checker, options, repairs, trial)):
            return found
        node, text, case = kind
        cure = _cure(checker, trial, repairs, kinds_too=True)
        return replace(found, notes=(*notes, f"alone, {node} gives {text}"), node=node, cure=cure, _save=case)
    cure = _cure(checker, trial, repairs, kinds_too=False)
    if not (trial.model and trial.model.graph.node):
        return replace(found, cure=cure)
    search = Search(trial, options, repairs)
    if not (cure or outcome.failure or _first_kind(checker, options, repairs, trial)) and search.is_right_alone():
        outputs = tuple(
            each if each.agrees else each._replace(least_signal_to_noise=-math.inf) for each in found.outputs
        )
        return replace(found, outputs=outputs, notes=(*notes, f"{search.node} is right, but magnifies rounding"))
    return replace(found, node=str(search.node), cure=cure, _save=lambda folder: _case(search.smallest())(folder))


def _first_kind(
    checker: Checker, options: Options, repairs: Sequence[Repair], trial: Trial
) -> tuple[str, str, Any] | None:
    """Its node, what is wrong with it, and a function that saves it."""
    with suppress(OrtError), checker.findings(options, repairs, trial) as findings:  # a refusal shows in the whole
        for each in findings:
            wrong = each.outcome.failure or next(output for output in each.outcome.outputs if not output.agrees)
            return checker.describe(each.nodes[0]), str(wrong), _case(each.trial)
    return None


def _cure(checker: Checker, trial: Trial, repairs: Sequence[Repair], *, kinds_too: bool) -> dict[str, Any] | None:
    options = checker.bench.options
    candidates: list[Mapping[str, Any]] = [*settings_to_try(options)]
    safer = {
        name: each for name, each in (("workarounds", True), ("fast_math", False)) if getattr(options, name) != each
    }
    if not checker.bench.place.device:  # the others are DirectML's
        candidates = [each for each in candidates if {*each} == {"optimization"}]
    elif safer:
        candidates[-1:] = [safer, *candidates[-1:], *({**each, **safer} for each in candidates[-1:])]
    for arguments in candidates:
        checker.bench.progress(f"trying {', '.join(f'{name}={value!r}' for name, value in arguments.items())}")
        changed = options.changed(arguments)
        if trial.outcome(changed, repairs).agrees and not (kinds_too and _first_kind(checker, changed, repairs, trial)):
            return {**arguments}
    return None


def _case(trial: Trial) -> partial[Path]:
    assert trial.model is not None
    names = {each.name for each in trial.model.graph.input}
    inputs = {name: each for name, each in (trial.values or {}).items() if name in names}
    return partial(
        save_case, model=with_weights(trial.model, trial.bench.source), inputs=inputs, expected=trial.expected
    )
