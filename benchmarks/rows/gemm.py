"""Large matrix products, with the operands already on the device."""

from collections.abc import Iterator

import numpy as np

import pydxml as dx
from benchmarks import onnx_runtime
from benchmarks.cases import Case, Settings, Side, close_to, timed
from benchmarks.networks.building import normal, one_node

_TOLERANCES = {"float32": 2e-3, "float16": 5e-2}  # a device may sum FP16 products in FP16


def large_products(settings: Settings) -> Iterator[Case]:
    device = dx.Device(settings.adapter)
    for dtype in _TOLERANCES:
        yield _product(device, dtype, *settings.pick((4096, 4), (128, 1)))


def _product(device: dx.Device, dtype: str, side: int, count: int) -> Case:
    a, b = normal(np.random.default_rng(0), 2, side, side).astype(dtype)
    rows = slice(None, None, 61)  # the CPU checks these
    expected = a[rows].astype(np.float64) @ b.astype(np.float64)
    left, right = device.tensor(a), device.tensor(b)

    def ours() -> dx.Tensor:
        for _ in range(count):
            product: dx.Tensor = left @ right
        device.synchronize()
        return product

    session = onnx_runtime.session(one_node("MatMul", {"a": a, "b": b}, a.shape), device.adapter)
    first, second, output = (onnx_runtime.on_device(array, device.adapter) for array in (a, b, np.zeros_like(a)))
    binding = onnx_runtime.bind(session, {"a": first, "b": second}, output)
    tolerance = _TOLERANCES[dtype]
    theirs = Side(
        "ONNX Runtime, I/O binding",
        timed(lambda: onnx_runtime.replay(session, binding, count), per=count),
        close_to(expected, lambda bound: onnx_runtime.read(bound)[rows], tolerance),
    )
    check = close_to(expected, lambda product: product.numpy()[rows], tolerance)
    return Case(
        f"gemm, {side} x {side}, {dtype}", Side("pydxml", timed(ours, per=count), check), [theirs], flops=2 * side**3
    )
