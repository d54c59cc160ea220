"""The ways in which people write an eager call, each beside the quickest."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks.cases import Case, Settings, Side, close_to, timed
from benchmarks.networks.building import normal
from pydxml import ops

GOALS = {
    **dict.fromkeys(("x += y", "x[2] = y[3]", "z = x.T + y", "z = x + y[3]", "z = x * 0.5", "z = x @ y"), 2),
    **dict.fromkeys(("z = ops.leaky_relu(x, alpha=0.5)", "z = x.sum(axis=1)"), 2),
    "z = x * next(factors)": 4,
}
_BURST = 60  # calls; they fit in one batch, so that the device's pace plays no part
_IN_NUMPY = SimpleNamespace(leaky_relu=lambda x, alpha: np.where(x > 0, x, alpha * x))


def host_times(settings: Settings) -> Iterator[Case]:
    device, arrays = dx.Device(settings.adapter), normal(np.random.default_rng(0), 2, 16, 16)

    def side(statement: str, goal: float | None = None) -> Side:
        names: dict[str, Any] = {}
        exec(f"def work(ops, factors, x, y):\n z = x\n for _ in range({_BURST}): {statement}\n return z", names)

        def trial() -> tuple[float, Any]:
            x, y = map(device.tensor, arrays)
            work = partial(names["work"], ops, itertools.count(0.5), x, y)
            return timed(work, per=_BURST, then=device.synchronize)()

        expected = names["work"](_IN_NUMPY, itertools.count(0.5), *arrays.copy())
        return Side(statement.removeprefix("z = "), trial, close_to(expected), goal)

    for statement, goal in GOALS.items():
        form = side(statement)
        yield Case(f"Host time of `{form.name}`", form, [side("z = x + y", goal)])
    yield Case(
        "`tanh` of a shape not seen before",
        _new_shapes(device, ops.tanh, np.tanh),
        [_new_shapes(device, _doubled, _doubled, 1)],
    )


def _doubled(x: Any) -> Any:
    return x + x


def _new_shapes(
    device: dx.Device, function: Callable[[Any], Any], in_numpy: Callable[[Any], Any], goal: float | None = None
) -> Side:
    array, sizes = normal(np.random.default_rng(0), 1 << 16), itertools.count(100)
    x = device.tensor(array)
    check = close_to(in_numpy(array[:100]), lambda result: result[:100].numpy())
    return Side(
        "x + x" if goal else "pydxml", timed(lambda: function(x[: next(sizes)]), then=device.synchronize), check, goal
    )
