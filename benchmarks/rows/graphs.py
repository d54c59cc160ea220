"""A network compiled with `device.compile`, beside the same one in ONNX Runtime."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from typing import NamedTuple, get_args

import numpy as np

import pydxml as dx
from benchmarks import onnx_runtime
from benchmarks.cases import Array, Case, Settings, Side, close_to, timed
from benchmarks.networks import mlp, resnet
from benchmarks.networks.building import normal
from benchmarks.networks.files import weights_label
from pydxml.compute import Mode


class Goals(NamedTuple):
    arrays: float | None
    binding: float | None
    capture: float | None


def small_mlp(settings: Settings) -> Iterator[Case]:
    name = f"MLP {'-'.join(map(str, mlp.WIDTHS))}"
    yield from _replays(name, mlp.forward, mlp.model(), mlp.INPUT, settings.pick(100, 3), Goals(0.8, 0.7, 1), settings)


def resnet18(settings: Settings) -> Iterator[Case]:
    side, weights = settings.pick(224, 32), resnet.weights(settings, settings.pick(resnet.CHANNELS, 4))
    image = normal(np.random.default_rng(1), 1, 3, side, side)
    narrowed = " narrowed" if len(weights["conv1.weight"]) < resnet.CHANNELS else ""
    name = f"ResNet-18{narrowed}, {side} px, {weights_label(settings)}"
    model, count = resnet.model(weights, image), settings.pick(10, 1)
    forward = partial(resnet.forward, weights)
    yield from _replays(name, forward, model, image, count, Goals(None, None, None), settings)
    yield from _replays(f"{name}, fast_math", forward, model, image, count, Goals(1, 1, 1), settings, fast_math=True)


def _replays(
    name: str,
    forward: Callable[[dx.Device], Callable[[dx.Tensor], dx.Tensor]],
    model: bytes,
    x: Array,
    count: int,
    goals: Goals,
    settings: Settings,
    *,
    fast_math: bool = False,
) -> Iterator[Case]:
    device = dx.Device(settings.adapter, fast_math=fast_math)
    function = forward(device)
    adapter, tensor, name = device.adapter, device.tensor(x), f'{name}, mode="fused"'
    others = {f'mode="{mode}"': device.compile(function, mode=mode) for mode in get_args(Mode)}
    compiled = others.pop('mode="fused"')
    expected = onnx_runtime.reference(model, {"x": x})
    session = onnx_runtime.session(model, adapter)

    def with_arrays(label: str, function: Callable[[Array], dx.Tensor]) -> Side:
        return Side(label, timed(lambda: function(x).numpy()), close_to(expected))

    yield Case(
        f"{name}: arrays in and out",
        with_arrays("pydxml", compiled),
        [
            *starmap(with_arrays, others.items()),
            Side(
                "InferenceSession.run", timed(lambda: session.run(None, {"x": x})[0]), close_to(expected), goals.arrays
            ),
        ],
    )

    # Only the last input gives the expected answer, so a replay that did nothing would show.
    inputs = [*[device.tensor(-x)] * (count - 1), tensor]

    def ours(label: str, function: Callable[[dx.Tensor], dx.Tensor]) -> Side:
        def work() -> dx.Tensor:
            for each in inputs:
                y = function(each)
            device.synchronize()
            return y

        return Side(label, timed(work, per=count), close_to(expected, dx.Tensor.numpy))

    def theirs(label: str, *, capture: bool) -> Side:
        bound = onnx_runtime.session(model, adapter, capture=True) if capture else session
        given, output = (onnx_runtime.on_device(array, adapter) for array in (x, np.zeros_like(expected)))
        binding = onnx_runtime.bind(bound, {"x": given}, output)
        trial = timed(lambda: onnx_runtime.replay(bound, binding, count), per=count)
        if capture:
            trial = onnx_runtime.allowing_resubmission()(trial)
        return Side(label, trial, close_to(expected, onnx_runtime.read), goals.capture if capture else goals.binding)

    yield Case(
        f"{name}: on the device, {count} to a wait",
        ours("pydxml", compiled),
        [
            *starmap(ours, others.items()),
            theirs("ONNX Runtime, I/O binding", capture=False),
            theirs("ONNX Runtime, graph capture", capture=True),
        ],
    )
