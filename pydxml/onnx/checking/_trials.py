"""Running a model, or a part of one, on the device and on the CPU, and telling whether the two agree."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from pydxml.onnx._options import Options
from pydxml.onnx._plan import Plan, Repair
from pydxml.onnx.checking._comparing import OutputComparison, Tolerance, compare
from pydxml.onnx.checking._noise import with_noise
from pydxml.onnx.loading._operators import RANDOM
from pydxml.onnx.loading._reading import all_nodes, with_weights
from pydxml.onnx.loading._source import Source
from pydxml.onnx.providers._native import NativeSession
from pydxml.onnx.providers._places import Place
from pydxml.onnx.running._feeds import Arguments
from pydxml.onnx.running._instance import Instance
from pydxml.onnx.workarounds._draft import prepare, prepare_for_a_plugin
from pydxml.raw import OrtError

_NOISY_RUNS = 3
_MARGIN = 12  # dB below the noisiest of those
_REFERENCE_NODES, _REFERENCE_ELEMENTS = 50, 100_000  # onnx.reference loops in Python


@dataclass(frozen=True)
class Bench:
    """Where trials run. A model of None stands for the source's own, which is in the .ort format."""

    source: Source
    files: Mapping[str, int]
    options: Options
    place: Place
    seconds: float | None = None  # for a run on the CPU, after which it raises TooSlow
    progress: Callable[[str], object] = lambda step: None

    @property
    def for_the_cpu(self) -> Options:
        """With no optimization, which could be what is wrong, and with the workarounds for the CPU's own faults."""
        kept = {
            name: getattr(self.options, name) for name in ("custom_operators", "free_dimensions", "free_denotations")
        }
        return Options(on_cpu=True, workarounds=True, fast_math=self.options.fast_math, **kept)

    def plan(self, model: onnx.ModelProto | None, options: Options, repairs: Sequence[Repair] = ()) -> Plan:
        if model is not None and self.place.plugin and not options.on_cpu:
            return replace(prepare_for_a_plugin(model, options), files=self.files)
        if model is not None:
            return replace(prepare(model, options, repairs), files=self.files)
        settings: dict[str, Any] = {"graph_capture": False}  # nothing shows that no value would be frozen
        for each in repairs:
            settings |= each.settings
        return Plan(b"", settings=settings, workarounds=[each.report for each in repairs], repairs=repairs)

    def would_make(self, plan: Plan, options: Options, repairs: Sequence[Repair]) -> bool:
        """Whether these give that plan again, which was made with the bench's own options."""
        return options == self.options and [*repairs] == [*plan.repairs]

    def load(self, plan: Plan, options: Options, **more: Any) -> Instance:
        return Instance(self.source, plan, replace(options, profile=None, log_level="fatal"), self.place, **more)

    def cpu_session(self, model: onnx.ModelProto | None) -> NativeSession:
        data = self.plan(model, self.for_the_cpu).model or self.source.hold(self.source.location)
        return NativeSession(data, self.source.weights(self.files, copied=False), self.for_the_cpu)

    def on_cpu(self, model: onnx.ModelProto | None, values: Mapping[str, Any]) -> dict[str, Any]:
        with self.cpu_session(model) as session:
            return session.run(values, self.seconds)


class Outcome(NamedTuple):
    outputs: tuple[OutputComparison, ...] = ()
    failure: OrtError | None = None

    @property
    def agrees(self) -> bool:
        return not self.failure and all(each.agrees for each in self.outputs)


class Trial:
    """A model and its inputs. With no tolerance only a refusal counts, and with no inputs the model is only loaded."""

    def __init__(
        self, bench: Bench, model: onnx.ModelProto | None, values: Mapping[str, Any] | None, tolerance: Tolerance | None
    ) -> None:
        self.bench, self.model, self.values, self.tolerance = bench, model, values, tolerance
        self.finite_only = bench.options.fast_math  # whether only the places count at which the CPU's value is finite
        self.loaded: Instance | None = None  # the model with the bench's options, if that need not be loaded again
        self._outcomes: dict[str, Outcome] = {}

    @cached_property
    def expected(self) -> dict[str, Any]:
        """Raises OrtError where the CPU cannot run it either."""
        with self.bench.cpu_session(self.model) as session:
            return {} if self.values is None else session.run(self.values, self.bench.seconds)

    def outcome(self, options: Options, repairs: Sequence[Repair] = ()) -> Outcome:
        if (key := repr((options, repairs))) not in self._outcomes:
            try:
                with self._instance(options, repairs) as instance:
                    fed = {name: each for name, each in (self.values or {}).items() if name in instance.feedable}
                    actual = {} if self.values is None else instance.run(Arguments(fed, as_tensors=False))
            except OrtError as error:
                self._outcomes[key] = Outcome(failure=error.with_traceback(None))
            else:
                self._outcomes[key] = Outcome(self._judged(actual) if self.tolerance else ())
        return self._outcomes[key]

    def _instance(self, options: Options, repairs: Sequence[Repair]) -> AbstractContextManager[Instance]:
        if self.loaded and self.bench.would_make(self.loaded.plan, options, repairs):
            return nullcontext(self.loaded)
        return self.bench.load(self.bench.plan(self.model, options, repairs), options)

    def _judged(self, actual: Mapping[str, Any]) -> tuple[OutputComparison, ...]:
        found = self._compared(actual, self.expected)
        if self.model is not None and not all(each.agrees for each in found):
            found = tuple(
                each if each.agrees else each._replace(least_signal_to_noise=self._least[each.name]) for each in found
            )
        if not all(each.agrees for each in found) and self._reference:
            second = self._compared(actual, self._reference)
            found = tuple(
                other if other.agrees and not each.agrees else each for each, other in zip(found, second, strict=True)
            )
        return found

    def _compared(self, actual: Mapping[str, Any], expected: Mapping[str, Any]) -> tuple[OutputComparison, ...]:
        assert self.tolerance
        pairs = ((name, actual.get(name), expected[name]) for name in self.expected)
        return tuple(
            compare(name, _where_finite(got, wanted) if self.finite_only else got, wanted, self.tolerance)
            for name, got, wanted in pairs
        )

    @cached_property
    def _least(self) -> dict[str, float]:
        """The signal-to-noise ratio of each output that rounding alone can bring about."""
        assert self.model is not None and self.values is not None
        self.bench.progress("measuring how the model magnifies rounding")
        least = dict.fromkeys(self.expected, math.inf)
        with suppress(OrtError), self.bench.cpu_session(with_noise(self.model, self.bench.for_the_cpu)) as session:
            for _ in range(_NOISY_RUNS):
                for each in self._compared(session.run(self.values), self.expected):
                    least[each.name] = min(least[each.name], each.signal_to_noise - _MARGIN)
        return least

    @cached_property
    def _reference(self) -> dict[str, Any] | None:
        """A second judge, since the CPU provider has faults too."""
        values = self.values or {}
        count = sum(getattr(each, "size", 0) for each in (*values.values(), *self.expected.values()))
        if self.model is None or len(self.model.graph.node) > _REFERENCE_NODES or count > _REFERENCE_ELEMENTS:
            return None
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it raises all kinds for what it lacks
            results: Any = ReferenceEvaluator(with_weights(self.model, self.bench.source)).run(
                [*self.expected], {**values}
            )
            return {
                name: each if isinstance(each, list) else np.asarray(each)
                for name, each in zip(self.expected, results, strict=True)
            }
        return None


def _where_finite(actual: Any, expected: Any) -> Any:
    are_floats = all(isinstance(each, np.ndarray) and each.dtype.kind == "f" for each in (actual, expected))
    return (
        np.where(np.isfinite(expected), actual, expected) if are_floats and actual.shape == expected.shape else actual
    )


def seed_random_nodes(model: onnx.ModelProto) -> bool:
    """They run on the CPU on either side, so that they then give the same numbers. Returns whether there are any."""
    seeds = itertools.count(1)
    nodes = [
        node
        for node in all_nodes(model.graph)
        if node.op_type in RANDOM or (node.op_type == "Dropout" and node.input[2:])
    ]
    for node in nodes:
        if all(each.name != "seed" for each in node.attribute):
            seed = next(seeds)
            node.attribute.append(
                onnx.helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed))
            )
    return bool(nodes)
