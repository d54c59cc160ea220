"""Runs a program eagerly and in each mode, and finds what is wrong."""

import re
import traceback
import warnings
from typing import NamedTuple

import numpy as np

from pydxml import ops
from tests.fuzz import script
from tests.fuzz.values import host

MODES = ("replay", "graph", "fused")
SAME_BITS = {"replay"}  # as eager code; the other modes are held to the model's bounds

# How to know the warnings that the model may allow.
WARNINGS = {
    "many traces": r"\btrac(ed|es|ing)\b|retrac|compil(ed|ations)\b",
}
FALLBACK = "differs from the replay"

# Several buffers of every size that a program is likely to take from the pool.
JUNK_SIZES = [256] * 48 + [quarters << shift for shift in range(6, 11) for quarters in (5, 6, 7, 8)] * 3


class Failure(NamedTuple):
    mode: str
    kind: str  # "refusal", "value", "bits", "changed", "warning", "fallback" or "crash"
    detail: str

    def __str__(self):
        return f"{self.mode}, {self.kind}: {self.detail}"

    def is_like(self, other):
        """Of a refusal, the error's type counts too."""
        same_type = self.detail.partition(":")[0] == other.detail.partition(":")[0]
        return self[:2] == other[:2] and (same_type or self.kind != "refusal")


def judge(device, source, expected, modes=MODES):
    """The first failure in each mode. A "fallback" is graph mode's own finding, and hides no other."""
    failures, eager = [], None
    for mode in ("eager", *modes):
        _scatter_junk(device, len(source) + len(mode))
        with warnings.catch_warnings(record=True, action="always") as warned:
            try:
                seen, kept = _run(device, source, mode)
            except Exception as error:
                failure = Failure(mode, "refusal", _describe(error, source))
            else:
                eager = seen if mode == "eager" else eager
                failure = next(_differences(mode, seen, kept, eager, expected), None)
        complaints = {each.kind: each for each in _warnings(mode, warned, expected)}
        failures += filter(None, [failure or complaints.get("warning"), complaints.get("fallback")])
        if failure and mode == "eager":
            break
    return failures


def _scatter_junk(device, seed):
    """Leave junk in the pool's buffers, where zeros or the right answer of an earlier run would hide a fault."""
    junk = np.random.default_rng(seed).integers(1, 256, max(JUNK_SIZES), np.uint8)
    junk |= np.uint8(0x7E if seed % 2 else 0)  # huge or NaN as floats
    held = [device.tensor(junk[:size]) for size in JUNK_SIZES]
    del held


def _run(device, source, mode):
    def wrap(function):
        if mode != "eager":
            return device.compile(function, mode=mode)
        return lambda *given: function(*(device.tensor(x) if isinstance(x, np.ndarray) else x for x in given))

    record = script.run(source, device, ops, wrap)
    return [{label: np.asarray(each) for label, each in part.items()} for part in (record.seen, record.kept)]


def _describe(error, source):
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == script.FILENAME]
    place = f", in `{source.splitlines()[lines[-1] - 1].strip()}`" if lines else ""
    return f"{type(error).__name__}: {error}{place}"


def _differences(mode, seen, kept, eager, expected):
    if list(seen) != list(expected.values):
        yield Failure(mode, "value", f"it gave {list(seen)}, not {list(expected.values)}")
    for label, want in expected.values.items():
        got = seen[label]
        if (got.dtype, got.shape) != (host(want.dtype), want.shape):
            yield Failure(mode, "value", f"{label} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}")
        with np.errstate(all="ignore"):
            right = abs(got - want.values) <= want.error if want.kind == "f" else got == want.values
        if (wrong := ~right & (want.error < np.inf)).any():
            yield Failure(mode, "value", _show(label, wrong, got=got, NumPy=want.values, bound=want.error))
        if mode in SAME_BITS and (wrong := _bits(got) != _bits(eager[label])).any():
            yield Failure(mode, "bits", _show(label, wrong, got=got, eager=eager[label]))
    for label in sorted(expected.fresh if mode == "eager" else expected.copied):
        if (wrong := _bits(kept[label]) != _bits(seen[label])).any():
            yield Failure(mode, "changed", _show(label, wrong, was=seen[label], now=kept[label]))


def _bits(array):
    return array.view(f"u{array.itemsize}")


def _show(label, wrong, **arrays):
    values = "; ".join(f"{name} {array[wrong][:4].tolist()}" for name, array in arrays.items())
    return f"{label}, {wrong.sum()} of {wrong.size} elements, from {np.argwhere(wrong)[0].tolist()}: {values}"


def _warnings(mode, warned, expected):
    allowed = () if mode == "eager" else expected.warnings
    for each in warned:
        text = f"{each.category.__name__}: {each.message}"
        if mode == "graph" and issubclass(each.category, RuntimeWarning) and FALLBACK in text:
            yield Failure(mode, "fallback", text)
        elif not any(re.search(WARNINGS[name], text) for name in allowed):
            yield Failure(mode, "warning", text)
