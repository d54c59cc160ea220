"""A model's file loaded in a new process: the second time on this machine, and the first, with its check."""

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
from benchmarks.cases import Case, Check, Settings, Side, Unit, close_to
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


def launches(settings: Settings) -> Iterator[Case]:
    for network in settings.pick([minilm_network, resnet_network], [resnet_network]):
        with tempfile.TemporaryDirectory() as folder:
            yield from _cases(network(settings), Path(folder), settings)


def _cases(network: Network, folder: Path, settings: Settings) -> Iterator[Case]:
    (folder / "model.onnx").write_bytes(network.model)
    np.savez(folder / "inputs.npz", **network.inputs)  # type: ignore[arg-type]
    with dx.Device(settings.adapter) as device:
        facts = {
            "adapter": settings.adapter,
            "sizes": network.free_dimensions,
            "provider": device.adapter.ort_provider(),
        }
    right: Check = close_to(onnx_runtime.reference(network.model, network.inputs))

    def side(name: str, parts: dict[str, str], cost: str, goal: float | None = None, *, is_first: bool = False) -> Side:
        program = _PROGRAM.format(**{key: each.format(**facts) for key, each in parts.items()})

        def trial() -> tuple[float, Any]:
            cache = tempfile.mkdtemp(dir=folder) if is_first else str(folder / "cache")
            paths = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
            environment = {**os.environ, "PYDXML_MODEL_CACHE": cache, "PYTHONPATH": paths}
            subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, check=True)
            return json.loads((folder / "costs.json").read_text())[cost], np.load(folder / "y.npy")

        return Side(name, trial, right, goal)

    measures: list[tuple[str, str, Unit]] = [("time", "load", "seconds"), ("peak memory", "peak", "bytes")]
    for words, cost, unit in settings.pick(measures, measures[:1]):
        peer = side("InferenceSession", _THEIRS, cost, 1.25)
        yield Case(f"Second launch, {words}, {network.name}", side("pydxml", _OURS, cost), [peer], unit)
    if not settings.quick:
        ours, peer = side("pydxml", _OURS, "run", is_first=True), side("InferenceSession.run", _THEIRS, "run")
        yield Case(f"First run, with its check, {network.name}", ours, [peer])
