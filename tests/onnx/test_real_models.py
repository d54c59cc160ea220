"""Published models are right under default settings, need no repair, and leave the CPU no more than they must."""

import warnings
from collections import Counter

import numpy as np
import pytest

import pydxml as dx
from tests.onnx import real_models
from tests.onnx.models import on_the_cpu

pytestmark = pytest.mark.long

# For each model: the least signal-to-noise ratio in dB, and the work that plain ONNX Runtime too leaves to the CPU.
MODELS = {
    "minilm": (90, {}),
    "minilm_float16": (35, {}),
    "minilm_int8": (25, {}),
    "piper": (60, {"RandomNormalLike": 2}),
    "kokoro": (60, {"ScatterND": 1}),
    "decoder": (90, {}),
    "resnet18_per_channel": (25, {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_is_right(device, tmp_path, name):
    (path, feeds), (least, cpu_work) = getattr(real_models, name)(tmp_path), MODELS[name]
    with (
        warnings.catch_warnings(action="error", category=dx.KnownFaultWarning),
        dx.Session(path, device, cpu_fallback="allow") as session,
    ):
        actual, report = next(iter(session.run(feeds).values())), session.verify(feeds)
        assert Counter(node.operator for node in session.cpu_nodes if not node.shape_arithmetic) == cpu_work
    expected = on_the_cpu(str(path), feeds)[0].astype("f8")
    ratio = 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())
    print(f"{name}: {ratio:.0f} dB; {report.outputs[0]}")
    assert ratio > least
    assert report, str(report)
