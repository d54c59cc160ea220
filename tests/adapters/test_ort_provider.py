"""The provider entry for ONNX Runtime's own Python API."""

from dataclasses import replace

import pytest

import pydxml as dx
from tests.standins import machines as m
from tests.standins import modelled


def test_id_follows_the_luid_after_a_hot_plug():
    with modelled(m.HOT_PLUG_BEFORE) as live:
        iris = dx.find_adapter(name="Iris")
        assert iris.ort_provider()[1] == {"device_id": "0"}
        live.plug(m.HOT_PLUG_AFTER)
        assert iris.ort_provider()[1] == {"device_id": "1"}


def test_unplugged_adapter_does_not_give_its_id_to_another():
    with modelled(m.HOT_PLUG_AFTER) as live:
        radeon = dx.find_adapter(name="Radeon")
        live.plug(m.HOT_PLUG_BEFORE)
        with pytest.raises(dx.AdapterNotFoundError, match=r"Radeon.*no longer present.*Iris"):
            radeon.ort_provider()


@pytest.mark.parametrize(
    ("machine", "name", "advice"),
    [
        (m.CORE_ULTRA_OLDER, "AI Boost", "pydxml.Session"),
        (m.NO_DRIVER, "Basic Render", "pydxml.Session"),
        (m.NOT_NPUS, "Compute-only", "pydxml.Session"),
        (replace(m.HYBRID, dxgi=False), "RTX", "pydxml.Session"),
        (m.NOT_NPUS, "D3D11-only", "no Direct3D 12"),
    ],
)
def test_adapter_that_no_id_selects_raises(machine, name, advice):
    with modelled(machine), pytest.raises(dx.UnsupportedError, match=f"{name}.*{advice}"):
        dx.find_adapter(name=name).ort_provider()


def test_onnxruntime_runs_a_model_on_the_entry():
    import numpy as np
    import onnxruntime
    from onnxruntime.datasets import get_example

    gpus = [adapter for adapter in dx.adapters() if adapter.kind == "gpu" and adapter.ort_device_id is not None]
    if not gpus:
        pytest.skip("ONNX Runtime's device_id selects only GPUs, and this machine has none")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(
        get_example("sigmoid.onnx"), options, providers=[gpus[0].ort_provider()], enable_fallback=False
    )
    x = np.linspace(-3, 3, 60, dtype="f4").reshape(3, 4, 5)
    assert session.get_providers()[0] == "DmlExecutionProvider"
    np.testing.assert_allclose(session.run(None, {"x": x})[0], 1 / (1 + np.exp(-x)), rtol=1e-5)
