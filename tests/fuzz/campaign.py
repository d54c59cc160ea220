"""Runs many seeds, in a worker process that is replaced when it crashes, hangs or has run for long."""

import faulthandler
import functools
import multiprocessing
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np

import pydxml as dx
from tests.fuzz.generate import generate
from tests.fuzz.judge import MODES, Failure, judge
from tests.fuzz.reference import REJECTIONS, expect
from tests.fuzz.shrink import shrink

SEEDS_FOR_A_WORKER = 500
SECONDS_FOR_A_SEED = 300


@dataclass
class Trial:
    seed: int
    source: str
    failures: list
    fell_back: bool = False
    features: set = field(default_factory=set)
    elements: Counter = field(default_factory=Counter)  # by how closely they are compared with NumPy's

    def __str__(self):
        return "".join([f"# Seed {self.seed}\n", *(f"# {each}\n" for each in self.failures), self.source])


def trial(device, seed, modes=MODES, strict=False, shrinking=True):
    """With `strict`, it is a failure when graph mode finds that it differs from the replay."""
    program, expected, features = generate(seed)
    found = judge(device, program.source, expected, modes)
    failures = [each for each in found if strict or each.kind != "fallback"]

    def fails(source):
        try:
            wanted = expect(source)
        except REJECTIONS:
            return False
        first = failures[0]
        device.trim()  # some faults show only while a call is new to the caches
        same = [x for x in judge(device, source, wanted, {first.mode} - {"eager"}) if x.is_like(first)]
        failures[:1] = same or [first]
        return bool(same)

    if failures and shrinking:
        program = shrink(program, fails)
        failures[1:] = [each._replace(detail=f"before shrinking, {each.detail}") for each in failures[1:]]
    bounds = np.concatenate([[], *(value.error.ravel() for value in expected.values.values())])
    exact, unknown = int((bounds == 0).sum()), int((bounds == np.inf).sum())
    elements = Counter({"exactly": exact, "within a bound": bounds.size - exact - unknown, "not at all": unknown})
    return Trial(seed, program.source, failures, any(each.kind == "fallback" for each in found), features, elements)


def campaign(seeds, modes=MODES, strict=False, shrinking=True):
    """A Trial for each seed."""
    with _Worker() as worker:
        for seed in seeds:
            result = worker.run(seed, modes, strict, False)
            if result is None:
                crash = Failure("any mode", "crash", "the process died or hung")
                result = Trial(seed, generate(seed)[0].source, [crash])
            elif result.failures:
                worker.stop()  # the device may be lost
                again = shrinking and worker.run(seed, modes, strict, True)
                result = again if again and again.failures else result
            yield result


class _Worker:
    pool, runs = None, 0

    def run(self, *arguments):
        """A Trial, or None if the process died."""
        if self.runs >= SEEDS_FOR_A_WORKER:
            self.stop()
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.runs += 1
        try:
            return self.pool.submit(_work, *arguments).result()
        except BrokenExecutor:
            return self.stop()

    def stop(self):
        if self.pool:
            self.pool.shutdown()
        self.pool, self.runs = None, 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()


_device = functools.cache(dx.Device)


def _work(*arguments):
    faulthandler.dump_traceback_later(SECONDS_FOR_A_SEED, exit=True)
    try:
        return trial(_device(), *arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
