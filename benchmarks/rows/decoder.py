"""One token of examples/generate.py's network, after a few others."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks import onnx_runtime
from benchmarks.cases import Array, Case, Settings, Side, close_to, timed
from benchmarks.networks import llama
from examples.generate import Decoder

_LENGTH = 128
*_EARLIER, _STEP = ((np.array(position, "i4"), np.array(token, "i4")) for position, token in enumerate([3, 41, 20, 7]))


def tokens(settings: Settings) -> Iterator[Case]:
    config = settings.pick(llama.SMOLLM2, llama.TINY)
    device, weights = dx.Device(settings.adapter), llama.weights(config)
    decoder = Decoder(device, config, weights, _LENGTH, 16)
    for each in _EARLIER:
        decoder.step(decoder.cache, *each)
    inputs = {"position": _STEP[0].reshape(1), "token": _STEP[1].reshape(1, 1)}
    for number, (keys, values) in enumerate(decoder.cache.numpy()):
        inputs |= {f"keys{number}": keys[None], f"values{number}": values[None]}
    model = llama.model(config, weights, inputs, decoder.cos.numpy(), decoder.sin.numpy())
    expected = decoder.logits(decoder.cache, *map(device.tensor, _STEP)).numpy()
    check = close_to(expected, np.ravel, tolerance=2e-2)

    def warm(name: str, step: Callable[..., dx.Tensor], goal: float | None = None) -> Side:
        return Side(name, timed(lambda: step(decoder.cache, *_STEP).numpy()), check, goal)

    def first(name: str, wrap: Callable[[Any], Any], goal: float | None = None) -> Side:
        def trial() -> tuple[float, Array]:
            device.trim()  # which forgets the kernels
            start = time.perf_counter()
            logits = wrap(decoder.logits)(decoder.cache, *map(device.tensor, _STEP)).numpy()
            return time.perf_counter() - start, logits

        return Side(name, trial, check, goal)

    def captured() -> Side:
        """Its token is on the device already, and only the scores are downloaded."""
        session = onnx_runtime.session(model, device.adapter, capture=True)
        given = {name: onnx_runtime.on_device(array, device.adapter) for name, array in inputs.items()}
        scores = onnx_runtime.on_device(np.zeros_like(expected)[None, None], device.adapter)
        binding = onnx_runtime.bind(session, given, scores)
        for output in session.get_outputs()[1:]:
            binding.bind_ortvalue_output(output.name, given[output.name.removeprefix("new ")])

        def work() -> Any:
            session.run_with_iobinding(binding)
            return scores.numpy()

        return Side("ONNX Runtime, graph capture", onnx_runtime.allowing_resubmission()(timed(work)), check, 1)

    yield Case(
        'A decoder\'s token, mode="fused"',
        warm("pydxml", device.compile(decoder.logits, mode="fused")),
        [
            warm('mode="graph"', device.compile(decoder.logits, mode="graph"), 0.7),
            warm('mode="replay"', device.compile(decoder.logits, mode="replay")),
            captured(),
        ],
    )
    yield Case(
        "A decoder's first compiled token",
        first("pydxml", device.compile),
        [first("its first eager token", lambda function: function, 1.3)],
    )
