"""The rule for work that a provider leaves to the CPU, and the words for why it does."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from pydxml.onnx._options import Options
from pydxml.onnx._plan import Plan, folded
from pydxml.onnx.loading._source import Source
from pydxml.onnx.providers._native import NativeSession
from pydxml.onnx.providers._placement import complaint, remedies, work_among
from pydxml.onnx.providers._places import CPU, Place
from pydxml.onnx.running._instance import Instance
from pydxml.raw import OrtError, UnsupportedError


def check_fallback(instance: Instance, *, must_run_some: bool) -> str | None:
    """Raises if the rule forbids what the CPU has. Returns the warning to give, if any."""
    place, provider, rule = instance.place, instance.place.provider, instance.options.cpu_fallback
    has_failed = must_run_some and not instance.runs_some
    text = complaint(instance.cpu_nodes, place)
    if not text or provider.name == CPU or (rule == "allow" and not has_failed):
        return None
    if has_failed:
        text = f"{place} runs no node of the model, and refuses these: {work_among(instance.cpu_nodes)}"
    text = "; ".join([text, *remedies(provider.name, provider.adapter, instance.inputs)])
    if has_failed or rule == "error":
        moved = (each for each in instance.plan.workarounds if "CPU" in each.cure)
        raise UnsupportedError("; ".join([text, *folded(moved)]))
    return f'{text}. cpu_fallback="allow" accepts this'


def plugins_refusal(error: OrtError, source: Source, plan: Plan, options: Options, place: Place) -> UnsupportedError:
    """The CPU tells what the model's inputs are, if it can load it."""
    model, reasons = plan.model or source.hold(source.location), [f"{place} refuses the model"]
    plain = replace(options, optimization="none", log_level="fatal", profile=None, config={})
    with suppress(OrtError), NativeSession(model, source.weights(plan.files, copied=True), plain) as session:
        reasons += remedies(place.provider.name, place.provider.adapter, session.inputs)
    return UnsupportedError("; ".join([*reasons, f"it says: {error.message.strip()}"]))
