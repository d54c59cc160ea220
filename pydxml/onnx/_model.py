"""A model in one place: planned and loaded; on DirectML also checked at its first run, and loaded again for a repair.

The modules that need the onnx package are imported on first use. A model that has run here before needs none of them.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydxml.compute import Device, Tensor, integer, stream_of
from pydxml.onnx._compiled import load_compiled
from pydxml.onnx._fallback import check_fallback, plugins_refusal
from pydxml.onnx._options import Options
from pydxml.onnx._plan import KnownFaultWarning, Plan, Repair, folded
from pydxml.onnx.checking._inventing import invented, is_blank, livelier
from pydxml.onnx.checking._verification import Verification
from pydxml.onnx.loading._cache import ModelCache
from pydxml.onnx.loading._source import Source, Span
from pydxml.onnx.providers._native import TooSlow
from pydxml.onnx.providers._placement import CpuFallbackWarning
from pydxml.onnx.providers._places import Place
from pydxml.onnx.running._call import wrong_shape
from pydxml.onnx.running._feeds import Arguments, on_the_host
from pydxml.onnx.running._instance import Instance
from pydxml.raw import (
    ArgumentError,
    ArgumentTypeError,
    Error,
    OrtError,
    OutOfMemoryError,
    UnsupportedError,
    d3d12,
    ort,
    warn,
)

if TYPE_CHECKING:
    import onnx

    from pydxml.onnx.checking._checker import Checker
    from pydxml.onnx.checking._trials import Bench

# A model is too large for the CPU with more bytes of weights than this, or if a run there takes more seconds.
CPU_BYTES, CPU_SECONDS = 512 << 20, 5.0
_RELOADS = 64
_HELD_SECONDS = 2.0


class Model:
    def __init__(self, given: Path | bytes, options: Options, place: Place, *, must_run_some: bool = False) -> None:
        if place.device:
            stream_of(place.device).check_removal()
        else:
            options = replace(options, on_cpu=not place.plugin, self_check=False, graph_capture=False)
        self._source, self._options, self._place = Source(given), options, place
        self._cache, self._said = ModelCache(place, options), set[str]()
        self._must_run_some = must_run_some or bool(place.plugin)
        self._proto: onnx.ModelProto | None = None
        self._files: Mapping[str, int] = {}
        self._spans = [Span(self._source.location, 0, self._source.size)]
        plan, self._spans = self._cache.plan(self._source) or (None, self._spans)
        self._kept = plan
        self._is_due = options.self_check and not (plan and plan.is_checked)
        if self._is_due:  # the files may be gone by the first run
            self._read()
            for location in self._files if not self._is_large else ():
                self._source.hold(location)
        self.instance = self._load(plan or self._plan(()))
        self._must_run_some = False  # the choice is made
        if not self._is_due:
            self._source.release()

    def run(self, arguments: Arguments, owner: object = None) -> dict[str, Any]:
        if self._is_due:
            return self._first_run(arguments, owner)
        return self._run(arguments, owner)

    def _run(self, arguments: Arguments, owner: object) -> dict[str, Any]:
        for _ in range(_RELOADS):
            try:
                return self.instance.run(arguments, owner)
            except OrtError as error:
                if not self._place.device:
                    raise
                self._recover(failure := error, arguments)
        raise failure

    def _first_run(self, arguments: Arguments, owner: object) -> dict[str, Any]:
        """The check stays due until a run has succeeded, since wrong inputs tell it nothing."""
        feeds, is_checked = self.instance.request(arguments).feeds, False
        with suppress(OutOfMemoryError), self._checker(self._cache.passed()) as checker:  # it needs the model twice
            checker.borrow(self.instance)
            is_checked = self._check(checker, self._values(checker, feeds))
        results = self._run(arguments, owner)
        self._checked(remembered=is_checked)
        return results

    def _values(self, checker: Checker, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        """The feeds on the host. Behind `device.wait` a tensor's values may never come, so they are made up."""
        is_held = checker.bench.place is not self._place
        unseen = [name for name, each in feeds.items() if is_held and isinstance(each, Tensor)]
        return on_the_host(livelier(self.instance.feedable, feeds, unseen=unseen) if unseen else feeds)

    def _check(self, checker: Checker, feeds: Mapping[str, Any], trial: Any = None) -> bool:
        """Whether the verdict is worth remembering: whether its inputs could have shown a fault."""
        blank = {name for name, each in feeds.items() if is_blank(each)}
        has_others = any(getattr(each, "size", 2) > 1 for name, each in feeds.items() if name not in blank)
        is_lively = not blank or (
            has_others and not any(feeds[name].dtype.kind == "f" and feeds[name].size for name in blank)
        )
        repairs, judged = self.instance.plan.repairs, list[bool]()
        for values in [feeds] if is_lively else [feeds, livelier(self.instance.feedable, feeds)]:
            try:
                trial = trial if trial and values is feeds else None if self._is_large else checker.trial(values)
            except (OrtError, TooSlow):
                trial = None
            if trial or not judged:
                repairs = checker.repaired(repairs, trial)
            judged.append(trial is not None)
        self._cache.keep_passed(checker.passed)
        if repairs != self.instance.plan.repairs:
            self._repair(self._plan(repairs))
        return judged[-1] or has_others or not any(judged)

    def _checked(self, *, remembered: bool) -> None:
        self._is_due = False
        if remembered:
            self.instance.plan = replace(self.instance.plan, is_checked=True)
            self._keep(self.instance.plan)
        self._source.release()

    def _recover(self, error: OrtError, arguments: Arguments) -> None:
        """Repair what made a run fail, or raise."""
        request, plan = self.instance.request(arguments), self.instance.plan
        if self.instance.options.graph_capture:
            self._reload(plan)  # or it would take those shapes for compiled, and next time run the graph of others
        if request.out:  # a target of the wrong shape gets no message of its own
            for name, result in self._run(Arguments(request.feeds, [*request.out], None, True), None).items():
                if result.shape != request.out[name].shape:
                    raise wrong_shape(name, request.out[name], result.shape) from None
            if self.instance.plan is not plan:
                return
        try:
            with self._checker(set()) as checker:
                more = checker.for_a_refusal(error, self._values(checker, request.feeds), plan.repairs)
            self._repair(replace(self._plan([*plan.repairs, *more]), is_checked=plan.is_checked))
        except ArgumentError as changed:
            error.add_note(f"It was not looked into, since {changed}")
            raise error from None
        finally:
            if not self._is_due:
                self._source.release()

    def verify(
        self, inputs: Any, sizes: Mapping[str, int], seed: int, progress: Callable[[str], object]
    ) -> Verification:
        from pydxml.onnx.checking._verifying import verify

        if not isinstance(inputs, Mapping):
            raise ArgumentTypeError(f"inputs must be a dict from name to value, not {type(inputs).__name__}")
        if integer(seed, "seed") < 0:
            raise ArgumentError(f"seed is {seed}, but it cannot be negative")
        self._read()
        # The session no longer shows by name the dimensions that it has fixed.
        named = {
            size.dim_param
            for each in (self._proto.graph.input if self._proto else ())
            for size in each.type.tensor_type.shape.dim
        }
        fixed = {name for name, size in sizes.items() if self._options.free_dimensions.get(name) == size}
        free = {name: size for name, size in sizes.items() if name not in fixed or (self._proto and name not in named)}
        made_up, notes = invented(self.instance.inputs, inputs, free, seed)
        feeds = on_the_host(self.instance.request(Arguments({**inputs, **made_up})).feeds)
        with self._checker(set(), seconds=None, progress=progress) as checker:
            try:
                trial = checker.trial(feeds)
            except OrtError as error:
                raise UnsupportedError("; ".join([f"the CPU cannot run the model either: {error}", *notes])) from None
            if self._is_due:  # the verdict is on what a run would give
                self._checked(remembered=self._check(checker, feeds, trial))
            return verify(checker, trial, self.instance.plan, notes)

    @property
    def _is_large(self) -> bool:
        return sum(self._files.values()) > CPU_BYTES

    @property
    def _is_held(self) -> bool:
        return bool(self._place.device and stream_of(self._place.device).held)

    def _read(self) -> None:
        if self._proto is None and not self._source.is_ort_format:
            from pydxml.onnx.loading._reading import normalized, read

            self._proto, self._files, self._spans = normalized(read(self._source), self._source)

    def _bench(self, place: Place) -> Bench:
        self._read()
        from pydxml.onnx.checking._trials import Bench

        return Bench(self._source, self._files, self._options, place, CPU_SECONDS)

    @contextmanager
    def _checker(self, passed: set[str], **settings: Any) -> Iterator[Checker]:
        """While the device's queue is held, its trials get a queue of their own."""
        from pydxml.onnx.checking._checker import Checker

        with ExitStack() as stack:
            place = self._place
            if (device := place.device) and self._is_held:
                native, queue = stack.enter_context(device.d3d12_device), stack.enter_context(device.queue)
                other = stack.enter_context(native.CreateCommandQueue(queue.GetDesc(), d3d12.ID3D12CommandQueue))
                device = stack.enter_context(Device.from_native(native, other, metacommands=device.metacommands))
                place = Place.on(device)
            bench = replace(self._bench(place), **settings)
            yield Checker(bench, self._proto, passed, is_large=self._is_large)

    def _plan(self, repairs: Sequence[Repair]) -> Plan:
        bench = self._bench(self._place)
        try:
            return bench.plan(self._proto, self._options, repairs)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            if isinstance(error, Error):
                raise
            # ONNX Runtime does not check every node's attributes and inputs before it makes a kernel.
            raise ArgumentError(f"{self._source.name} has a node that is not valid: {error!r}") from error

    def _repair(self, plan: Plan) -> None:
        """Loading waits for the device, and behind `device.wait` this very thread may be the one to end that."""
        end = time.monotonic() + _HELD_SECONDS
        while self._is_held:
            if time.monotonic() > end:
                found = "; ".join(folded(each.report for each in plan.repairs))
                raise UnsupportedError(
                    f"{found}. That repair cannot be loaded while the device waits for a fence: signal it and run again"
                )
            time.sleep(0.01)
        self._reload(plan)

    def _reload(self, plan: Plan) -> None:
        old, self.instance = self.instance, self._load(plan)
        old.close()

    def _load(self, plan: Plan) -> Instance:
        self._refuse_float16(plan.float16_use)
        for _ in range(_RELOADS):
            try:
                instance = load_compiled(self._source, plan, self._options, self._place, self._cache)
            except OrtError as error:
                if (failure := error).code == ort.ORT_INVALID_PROTOBUF:
                    raise self._source.not_a_model(error.message) from None
                if self._place.plugin:
                    raise plugins_refusal(error, self._source, plan, self._options, self._place) from error
                if not self._place.device or (self._options.graph_capture and "graph capture" in error.message):
                    raise
                with self._checker(set()) as checker:
                    plan = self._plan([*plan.repairs, *checker.for_a_refusal(error, None, plan.repairs)])
                continue
            if plan.copies_weights or instance.on_cpu.isdisjoint(plan.weight_readers):
                break
            instance.close()
            plan = replace(plan, copies_weights=True)
        else:
            raise failure
        try:
            ends = (each for each in (*instance.inputs, *instance.outputs) if each.element_type == "FLOAT16")
            self._refuse_float16(next((f"the tensor {each.name!r}" for each in ends), None))
            self._speak_of(instance)
        except Exception:  # a warning can be set to raise
            instance.close()
            raise
        self._keep(plan)
        return instance

    def _keep(self, plan: Plan) -> None:
        if plan is not self._kept:
            with suppress(ArgumentError):  # a file has changed
                self._cache.keep_plan(self._source, plan, self._spans)
            self._kept = plan

    def _refuse_float16(self, use: str | None) -> None:
        device = self._place.device
        is_forced = self._options.force_float16 or (device and stream_of(device).settings.force_float16)
        if use and not is_forced and not (verdict := self._place.float16):
            raise UnsupportedError(
                f"the model has FP16 ({use}), which is refused: {verdict.reason}. force_float16=True overrides this"
            )

    def _speak_of(self, instance: Instance) -> None:
        if text := check_fallback(instance, must_run_some=self._must_run_some):
            self._warn(text, CpuFallbackWarning)
        for line in folded(each for each in instance.plan.workarounds if each.fault in ("difference", "refusal")):
            self._warn(line, KnownFaultWarning)

    def _warn(self, text: str, category: type[Warning]) -> None:
        if text not in self._said:
            warn(text, category)
            self._said.add(text)
