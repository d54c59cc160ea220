"""The parent process: it hands out the checks, and replaces a child that crashes, hangs or loses its device."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from pydxml.adapters import Adapter, AdapterNotFoundError, adapters, find_adapter, resolve_adapter
from pydxml.onnx import Provider
from pydxml.raw import ArgumentError
from pydxml.selftest._checks import PROVIDERS, Check, chosen
from pydxml.selftest._report import Json, Results, report
from pydxml.selftest._worker import CLOSE, OPEN, Outcome, serve, serve_providers

_REOPEN = Check("device-reopen")
_FATAL = ("error", "removed", "crashed", "hung")  # after these the process cannot be trusted
_GIVE_UP = 8  # cases that are fatal with no success between them
_START_SECONDS = 120  # a first import of NumPy, under a virus scanner
_END_SECONDS = 5


class _Child:
    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=target, args=(theirs, *arguments), daemon=True)
        with theirs:
            self._process.start()

    def ask(self, check: Check | Provider | None, seconds: float) -> Outcome:
        try:
            self._connection.send(check)
            if not self._connection.poll(seconds):
                return Outcome("hung", f"no answer in {seconds:g} s")
            outcome: Outcome = self._connection.recv()
        except (EOFError, OSError):
            self._process.join(_END_SECONDS)
            code = self._process.exitcode or 0
            return Outcome("crashed", f"the process ended with status {hex(code) if code > 255 else code}")
        return outcome

    def close(self) -> None:
        self._process.kill()
        self._process.join(_END_SECONDS)
        self._connection.close()


class SelfTest:
    """The checks that fit `only`, on one adapter or on each, with metacommands on, off or both."""

    def __init__(
        self, adapter: str | None, only: Sequence[str], *, metacommands: bool | None, debug: bool, timeout: float
    ) -> None:
        if not 0 < timeout <= 86400:
            raise ArgumentError(f"timeout is {timeout:g}, but it must be more than 0 seconds and at most a day")
        checks, self._debug, self._timeout = chosen(only), debug, timeout
        self._checks, self._has_providers = [each for each in checks if each != PROVIDERS], PROVIDERS in checks
        self._is_whole = adapter is None
        self._settings = [False, True] if metacommands is None else [metacommands]
        self._adapters = _usable_adapters() if adapter is None else [resolve_adapter(adapter)]
        self.total = len(self._adapters) * len(self._settings) * len(self._checks) + self._has_providers

    def run(self, progress: Callable[[str], object]) -> Json:
        """The report. `progress` is told the case of each check as it starts."""
        results = [
            Results(adapter, {setting: dict(self._pass(adapter, setting, progress)) for setting in self._settings})
            for adapter in self._adapters
        ]
        return report(results, dict(self._providers(progress)) if self._has_providers else {})

    def _providers(self, progress: Callable[[str], object]) -> Iterator[tuple[Provider | None, Outcome]]:
        """None comes with what went wrong in listing them."""
        progress(PROVIDERS.case)
        seconds = max(self._timeout, _START_SECONDS)  # a plugin compiles
        with ExitStack() as stack:
            child = stack.enter_context(closing(_Child(serve_providers)))
            if (listed := child.ask(None, seconds)).facts is None:
                yield None, listed
                return
            defaults: dict[Adapter | None, Provider] = {}
            for provider in listed.facts["providers"]:
                is_default = defaults.setdefault(provider.adapter, provider) is provider
                if provider.short_name == "DirectML" or not (self._is_whole or provider.adapter in self._adapters):
                    continue
                outcome = child.ask(provider, seconds)
                # A session gets any other only by asking for it, and perhaps with options.
                is_excused = outcome.status == "refused" and not is_default
                yield provider, outcome._replace(status="unsupported") if is_excused else outcome
                if outcome.status in _FATAL:
                    stack.close()
                    child = stack.enter_context(closing(_Child(serve_providers)))

    def _pass(
        self, adapter: Adapter, metacommands: bool, progress: Callable[[str], object]
    ) -> Iterator[tuple[Check, Outcome]]:
        child: _Child | None = None
        fatal: set[tuple[str, str]] = set()  # cases and types, since the last success
        stopped = ""
        with ExitStack() as stack:
            for check in self._checks:
                progress(check.case)
                if stopped or (check.case, check.dtype) in fatal:
                    yield check, Outcome("skipped", stopped or "the later modes of a case that needed a new process")
                    continue
                if child is None:
                    child = stack.enter_context(closing(_Child(serve, adapter, metacommands, self._debug)))
                    opened = child.ask(OPEN, max(self._timeout, _START_SECONDS))
                    yield _REOPEN if fatal else OPEN, opened
                    if opened.facts is None:
                        yield check, Outcome("skipped", stopped := "no device could be made")
                        continue
                yield check, (outcome := child.ask(check, self._timeout))
                if outcome.status == "ok":
                    fatal.clear()
                elif outcome.status in _FATAL:
                    fatal.add((check.case, check.dtype))
                    stack.close()
                    child = None
                    if len({case for case, _ in fatal}) == _GIVE_UP:
                        stopped = f"all after {_GIVE_UP} cases in a row that needed a new process"
            if child and not stopped:
                yield CLOSE, child.ask(CLOSE, self._timeout)


def _usable_adapters() -> list[Adapter]:
    first = find_adapter()  # says why, if there is none
    if usable := [each for each in adapters() if each.supports_d3d12 is not False]:
        return usable
    raise AdapterNotFoundError(f"no adapter has Direct3D 12, not even {first}")
