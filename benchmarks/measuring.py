"""Taking a case's samples: warm, checked, and with the sides taking turns."""

import cProfile
import gc
import pstats
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.cases import Case, Settings, Side
from benchmarks.results import Measurement, Result

FEWEST_ROUNDS = 5
CASE_SECONDS = 6  # no further round starts after this, once the fewest are done
PROFILE_SECONDS = 1


def measure(row: str, case: Case, settings: Settings) -> Result:
    rounds, sample_seconds = settings.pick((21, 0.02), (3, 0.002))
    sides = [(side, Measurement(side.name, side.goal)) for side in (case.ours, *case.peers)]
    for side, measurement in sides:
        with _noting_failure(measurement):
            side.check(side.trial()[1])
            side.trial()
    gc.collect()
    deadline = time.perf_counter() + CASE_SECONDS
    for turn in range(rounds):
        if turn >= FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        first = turn % len(sides)
        for side, measurement in sides[first:] + sides[:first]:
            if not measurement.error:
                with _noting_failure(measurement):
                    measurement.samples.append(_sample(side, sample_seconds))
    for side, measurement in sides:
        if not measurement.error:
            with _noting_failure(measurement):
                side.check(side.trial()[1])
    ours, *peers = (measurement for _, measurement in sides)
    return Result(row, case.name, ours, peers, case.unit, case.flops)


def profile(case: Case) -> None:
    """Print where our side's time goes. A native call counts as its caller's own time."""
    case.ours.check(case.ours.trial()[1])
    with cProfile.Profile() as profiler:
        _sample(case.ours, PROFILE_SECONDS)
    print(f"== {case.name}")
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(20)


def _sample(side: Side, seconds: float) -> float:
    """The mean cost of as many trials as fill that time, and of one at least."""
    deadline = time.perf_counter() + seconds
    costs = [side.trial()[0]]
    while time.perf_counter() < deadline:
        costs.append(side.trial()[0])
    return statistics.fmean(costs)


@contextmanager
def _noting_failure(measurement: Measurement) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        measurement.error = f"{type(error).__name__}: {error}"
