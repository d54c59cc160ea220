"""Uses of Session that must not make a process grow. Each runs in a fresh one, where no freed heap can hide a leak."""

import gc
import json
import sys

import numpy as np
import pytest

import pydxml as dx
from tests.onnx.models import AFFINE, model
from tests.raw.support import references
from tests.runtime.soak import private_bytes, sleep_once

X = np.ones((64, 3), "f4")
WITH_TEXT = model("""
    g (string[n] s, seq(float[]) items, float[a] x, float[b] y) => (string[n] t, seq(float[]) more, float[?] z)
    { t = Identity(s)  more = SequenceInsert(items, x)  z = Add(x, y) }
""")


def runs(device):
    """One run a step, taking the four ways in and out in turn."""
    session = dx.Session(AFFINE, device)

    def step(number):
        x = X * number
        results = session.run({"x": device.tensor(x) if number & 1 else x}, as_tensors=bool(number & 2))
        assert (np.asarray(results["total"]) == 6 * number).all()

    return step


def bindings(device):
    """One binding a step, which is merely dropped."""
    session, y = dx.Session(AFFINE, device), device.empty(X.shape, "f4")

    def step(number):
        assert session.bind({"x": device.tensor(X * number)}, out={"y": y}).run()["total"].numpy()[0] == 6 * number

    return step


def host_values_and_failures(device):
    session = dx.Session(WITH_TEXT, device, cpu_fallback="allow")
    inputs = {"s": ["text" * 5000], "items": [np.ones(5000, "f4")], "x": [1, 2]}

    def step(number):
        assert session.run({**inputs, "y": [1]}, as_tensors=bool(number & 1))["t"].tolist() == inputs["s"]
        with pytest.raises(dx.OrtError):
            session.run({**inputs, "y": [1, 2, 3]}, as_tensors=bool(number & 1))

    return step


def sessions(device):
    """One session a step, which is closed or merely dropped."""

    def step(number):
        session = dx.Session(AFFINE, device, graph_capture=bool(number & 2))
        assert session.run({"x": device.tensor(X)})["total"].numpy()[0] == 6
        if number & 1:
            session.close()

    return step


def kept_sessions(device):
    """What the measure must be able to see."""
    kept = []
    return lambda number: kept.append(dx.Session(AFFINE, device))


def measure(workload, steps, windows=4):
    """Print what is held after a warm-up of `steps` steps, and after each further window of as many.

    Every Direct3D object holds a reference to its device, so that count sees what is lost in device memory.
    """
    samples = {"private": [], "blocks": [], "references": [], "live": [], "pooled": []}
    with dx.Device() as device, device.d3d12_device as native:

        def sample():
            gc.collect()
            device.synchronize()
            sys._clear_type_cache()  # it holds on to thousands of attribute names
            return private_bytes(), sys.getallocatedblocks(), references(native), *device.memory_use()

        sleep_once(device)
        step = workload(device)
        sample()  # the first makes things of its own
        for window in range(windows + 1):
            for number in range(window * steps, (window + 1) * steps):
                step(number)
            for series, value in zip(samples.values(), sample(), strict=True):
                series.append(value)
    print(json.dumps(samples))
