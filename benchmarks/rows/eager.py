"""Small additions, each of which reads the one before."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import pydxml as dx
from benchmarks import native, onnx_runtime
from benchmarks.cases import Case, Settings, Side, equal_to, timed
from benchmarks.networks.building import one_node
from pydxml import ops

START = np.arange(256, dtype=np.float32)
STEP = START % 3 + 1


def chained_operators(settings: Settings) -> Iterator[Case]:
    count = settings.pick(1000, 150)  # even, so that the peers' sums end in their second buffer
    expected = START + count * STEP
    device = dx.Device(settings.adapter)
    start, step = device.tensor(START), device.tensor(STEP)

    def ours() -> dx.Tensor:
        x = start
        for _ in range(count):
            x = ops.add(x, step)
        device.flush()
        return x

    peer = native.Peer(device)
    peer.prepare_add(START.size)
    tensors = [device.tensor(array) for array in (START, STEP, START, START)]
    first, second, odd, even = map(native.buffer_of, tensors)

    def cpp() -> dx.Tensor:
        peer.chain(first, second, odd, even, count)
        return tensors[-1]

    session = onnx_runtime.session(one_node("Add", {"x": START, "step": STEP}, START.shape), device.adapter)
    x, addend, a, b = (onnx_runtime.on_device(array, device.adapter) for array in (START, STEP, START, START))
    enter, forth, back = (onnx_runtime.bind(session, {"x": p, "step": addend}, q) for p, q in [(x, a), (a, b), (b, a)])
    bindings = [enter, *[forth, back] * count][:count]

    def theirs() -> Any:
        for binding in bindings:
            session.run_with_iobinding(binding)
        return binding

    right, bound_right = equal_to(expected, dx.Tensor.numpy), equal_to(expected, onnx_runtime.read)
    yield Case(
        f"Host time per operator, {count:,} chained",
        Side("pydxml", timed(ours, per=count, then=device.synchronize), right),
        [
            Side("C++", timed(cpp, per=count, then=peer.synchronize), right, 2),
            Side(
                "ONNX Runtime, I/O binding", timed(theirs, per=count, then=forth.synchronize_outputs), bound_right, 0.2
            ),
        ],
    )
    yield Case(
        f"Time per operator until done, {count:,} chained",
        Side("pydxml", timed(lambda: _finished(ours(), device.synchronize), per=count), right),
        [
            Side("C++", timed(lambda: _finished(cpp(), peer.synchronize), per=count), right),
            Side(
                "ONNX Runtime, I/O binding",
                timed(lambda: _finished(theirs(), forth.synchronize_outputs), per=count),
                bound_right,
            ),
        ],
    )


def _finished(result: Any, wait: Callable[[], object]) -> Any:
    wait()
    return result
