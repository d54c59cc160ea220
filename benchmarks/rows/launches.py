"""A model's file loaded in a new process: the second time on this machine, and the first, with its check."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks import onnx_runtime
from benchmarks.cases import Case, Settings, Side, Unit, close_to
from benchmarks.rows.sessions import Network, minilm_network, resnet_network

# The clock starts after the imports, and so covers the making of the device on either side.
_PROGRAM = """
import json, sys, time, numpy
{imports}
inputs, start = dict(numpy.load("inputs.npz")), time.perf_counter()
{load}
loaded = time.perf_counter()
from benchmarks.memory import peak_working_set
peak, before = peak_working_set(), time.perf_counter()
y = {run}
json.dump(dict(load=loaded - start, peak=peak, run=time.perf_counter() - before), open("costs.json", "w"))
numpy.save("y.npy", y)
"""
_OURS = {
    "imports": "from pydxml import Device, Session",
    "load": "session = Session('model.onnx', Device({adapter!r}), free_dimensions={sizes!r})",
    "run": "[*session.run(inputs).values()][0]",
}
_THEIRS = {
    "imports": "import onnxruntime",
    "load": """options = onnxruntime.SessionOptions()
options.enable_mem_pattern, options.log_severity_level = False, 3
for each in {sizes!r}.items(): options.add_free_dimension_override_by_name(*each)
session = onnxruntime.InferenceSession('model.onnx', options, [{provider!r}], enable_fallback=False)""",
    "run": "session.run(None, inputs)[0]",
}
_SIDES = {"pydxml": _OURS, "InferenceSession": _THEIRS}


class _Launcher:
    def __init__(self, network: Network, folder: Path, settings: Settings) -> None:
        (folder / "model.onnx").write_bytes(network.model)
        np.savez(folder / "inputs.npz", **network.inputs)  # type: ignore[arg-type]
        with dx.Device(settings.adapter) as device:
            provider = device.adapter.ort_provider()
        self._facts = {"adapter": settings.adapter, "sizes": network.free_dimensions, "provider": provider}
        self._folder, self._right = folder, close_to(onnx_runtime.reference(network.model, network.inputs))
        self._launches: dict[str, list[tuple[dict[str, float], Any]]] = {name: [] for name in _SIDES}

    def side(self, name: str, cost: str, goal: float | None = None, *, is_first: bool = False) -> Side:
        """Each launch tells all its costs, so a second case reads those of the first."""
        earlier = itertools.cycle(self._launches[name][1:])  # the very first has the check

        def trial() -> tuple[float, Any]:
            if not (launch := next(earlier, None)):
                launch = self._launch(name, tempfile.mkdtemp(dir=self._folder) if is_first else "cache")
                self._launches[name].append(launch)
            return launch[0][cost], launch[1]

        return Side(name, trial, self._right, goal)

    def _launch(self, name: str, cache: str) -> tuple[dict[str, float], Any]:
        program = _PROGRAM.format(**{key: each.format(**self._facts) for key, each in _SIDES[name].items()})
        paths = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
        environment = {**os.environ, "PYDXML_MODEL_CACHE": str(self._folder / cache), "PYTHONPATH": paths}
        subprocess.run([sys.executable, "-c", program], cwd=self._folder, env=environment, check=True)
        return json.loads((self._folder / "costs.json").read_text()), np.load(self._folder / "y.npy")


def _second_launch(network: Network, settings: Settings) -> Iterator[Case]:
    measures: list[tuple[str, str, Unit]] = [("time", "load", "seconds"), ("peak memory", "peak", "bytes")]
    with tempfile.TemporaryDirectory() as folder:
        launcher = _Launcher(network, Path(folder), settings)
        for words, cost, unit in measures:
            ours, peer = launcher.side("pydxml", cost), launcher.side("InferenceSession", cost, 1.25)
            yield Case(f"Second launch, {words}, {network.name}", ours, [peer], unit)


def minilm(settings: Settings) -> Iterator[Case]:
    return _second_launch(minilm_network(settings), settings)


def resnet(settings: Settings) -> Iterator[Case]:
    return _second_launch(resnet_network(settings), settings)


def first_run(settings: Settings) -> Iterator[Case]:
    network = settings.pick(minilm_network, resnet_network)(settings)
    with tempfile.TemporaryDirectory() as folder:
        launcher = _Launcher(network, Path(folder), settings)
        ours, peer = launcher.side("pydxml", "run", is_first=True), launcher.side("InferenceSession", "run")
        yield Case(f"First run, with its check, {network.name}", ours, [peer])
