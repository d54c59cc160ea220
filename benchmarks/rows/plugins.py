"""`Session.run` beside `InferenceSession.run`, both with Intel's OpenVINO plugin on the CPU."""

import ctypes
import importlib
import os
import sys
from collections.abc import Iterator

import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]

import pydxml as dx
from benchmarks import onnx_runtime
from benchmarks.cases import Case, Settings, Side, close_to, timed
from benchmarks.networks import mlp
from benchmarks.rows.sessions import Network, minilm_network, resnet_network
from pydxml.onnx import runtime

_OPENVINO, _INTEL = "OpenVINOExecutionProvider", 0x8086
_FLOAT32 = {"load_config": '{"CPU": {"EXECUTION_MODE_HINT": "ACCURACY"}}'}  # as a session has it


def openvino(settings: Settings) -> Iterator[Case]:
    sys.path += filter(None, [os.environ.get("PYDXML_WHEEL_OPENVINO_0")])
    _pass_the_cpu_for_intels()
    library = importlib.import_module("onnxruntime_ep_openvino").get_library_path()
    onnxruntime.register_execution_provider_library(_OPENVINO, library)
    yield _case(Network("small MLP", mlp.model(), {"x": mlp.INPUT}, {}), settings.pick(200, 2))
    yield _case(minilm_network(settings), 1)
    yield _case(resnet_network(settings), 1)


def _case(network: Network, repeats: int) -> Case:
    name, model, inputs, sizes = network
    ours = dx.Session(model, "cpu", provider=_OPENVINO, free_dimensions=sizes, cpu_fallback="error")
    options = onnxruntime.SessionOptions()
    for dimension, size in sizes.items():
        options.add_free_dimension_override_by_name(dimension, size)
    offered = (each for each in onnxruntime.get_ep_devices() if each.ep_name == _OPENVINO)
    options.add_provider_for_devices(
        [next(each for each in offered if each.ep_metadata["ov_device"] == "CPU")], _FLOAT32
    )
    theirs = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    right, output, rounds = close_to(onnx_runtime.reference(model, inputs)), ours.outputs[0].name, range(repeats)
    our_runs = timed(lambda: [ours.run(inputs)[output] for _ in rounds][-1], per=repeats)
    their_runs = timed(lambda: [theirs.run(None, inputs)[0] for _ in rounds][-1], per=repeats)
    return Case(
        f"Session.run with OpenVINO, {name}",
        Side("pydxml", our_runs, right),
        [Side("InferenceSession.run", their_runs, right, 1.05)],
    )


def _pass_the_cpu_for_intels() -> None:
    """OpenVINO runs on any x64 processor, but its plugin offers only Intel's. Each ONNX Runtime keeps a record."""
    api, environment = runtime().api, runtime().environment
    ours = (int(each) for each in api.GetHardwareDevices(environment, api.GetNumHardwareDevices(environment)))
    theirs = onnxruntime.get_ep_devices()[0].device  # pybind11 keeps the address right after Python's own header
    for address in *ours, ctypes.c_size_t.from_address(id(theirs) + object.__basicsize__).value:
        record = (ctypes.c_uint32 * 2).from_address(address)  # its type, which is 0 for a CPU, and its vendor
        record[1] = record[1] if record[0] else _INTEL
