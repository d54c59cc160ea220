"""What is checked besides single operators: transfers, array code, a chain of kernels, a shader and a session."""

from __future__ import annotations

import functools

import numpy as np

from pydxml import ops
from pydxml.compute import BadIndexError, Device, Tensor
from pydxml.hlsl import Shader
from pydxml.onnx import Provider, Session
from pydxml.runtime import Array
from pydxml.selftest._case import Call, Draw, WrongValueError, compare, on
from pydxml.selftest._references import SAME, softmax

_LARGE = 20 << 20  # bytes: more than two staging buffers
_SHADER = """
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
cbuffer Settings { uint count; float factor; };

[numthreads(64, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
    if (i < count) y[i] = factor * x[count - 1 - i];
}
"""


def every_type(device: Device) -> None:
    for at, dtype in enumerate(device.dtypes):
        if isinstance(dtype, np.dtype):
            array = Draw(at).integers(7, 3, low=0, high=100, dtype=dtype.name).T  # not a whole number of words
            compare(device.tensor(array).numpy(), array)


def large(device: Device) -> None:
    dtype = next(each for each in device.dtypes if isinstance(each, np.dtype))
    array = np.resize(Draw(0).integers(1021, low=0, high=100, dtype=dtype.name), _LARGE // dtype.itemsize + 1)
    compare(device.tensor(array).numpy(), array)


def scans(device: Device) -> None:
    array = Draw(0).whole(3, 5000)
    x = device.tensor(array)
    compare(x[:, ::-1].cumsum(1).numpy(), array[:, ::-1].cumsum(1))
    compare(x.argmax().numpy(), np.asarray(array.argmax()))
    compare(x[x > 7].numpy(), array[array > 7])


def indexing(device: Device) -> None:
    array, indices = Draw(0).floats(9, 4), np.array([7, -1, 2, 7], "i4")
    x, updates = device.tensor(array), Draw(1).floats(4, 4)
    x[device.tensor(indices)] = array[indices] = updates
    x[device.tensor(indices + 2)] = 0
    try:
        device.synchronize()
    except BadIndexError:
        return compare(x.numpy(), array)
    raise WrongValueError("an index out of range was not reported")


def extremes(device: Device) -> None:
    """A compiler that rewrites arithmetic would spoil these."""
    array = np.array([np.nan, np.pi, 1000, 1e10, -3e38], "f4")
    x = device.tensor(array)
    compare((ops.sin(x) / np.sin(array)).numpy(), array / array, 1e-4)
    compare((x / x).numpy(), array / array, 1e-6)
    compare((x % 3).numpy(), array % 3)
    compare(x.max().numpy(), np.asarray(array.max()))


def _weights(draw: Draw) -> tuple[Array, Array, Array]:
    return (
        draw.floats(1, 8, 8, 8),
        draw.floats(16, 8, 3, 3, low=-0.1, high=0.1),
        draw.floats(1024, 8, low=-0.05, high=0.05),
    )


def _network_in_numpy(x: Array, filter: Array, matrix: Array) -> Array:
    return softmax(np.maximum(SAME.convolve(x, filter, 1), 0).reshape(1, -1) @ matrix)


def network(draw: Draw) -> Call:
    """Each kernel reads what the last one wrote, so it needs the barriers, and a graph has something to fuse."""

    def layers(x: Tensor, filter: Tensor, matrix: Tensor, out: Tensor | None = None) -> Tensor:
        features = ops.relu(ops.convolution(x, filter, **SAME.options))
        return ops.softmax(features.reshape(1, -1) @ matrix, out=out)

    arrays = _weights(draw)
    return Call(layers, *arrays, expect=_network_in_numpy(*arrays), tolerance=1e-3)


@functools.cache
def _compiled_shader() -> Shader:
    return Shader(_SHADER)


def shader(draw: Draw) -> Call:
    def reverse(x: Tensor, out: Tensor | None = None) -> Tensor:
        y = x.device.empty(x.shape) if out is None else out
        _compiled_shader().dispatch(4, {"x": x, "y": y, "Settings": {"count": x.size, "factor": 3}})
        return y

    x = draw.floats(200)
    return Call(reverse, x, expect=3 * x[::-1])


def session(device: Device, dtype: str) -> None:
    """The network as an ONNX model, given an array and then a tensor."""
    call = network(Draw(0, dtype))
    call.convert(dtype)
    with Session(_model(*call.args), device, cpu_fallback="error", log_level="fatal", self_check=False) as loaded:
        for x in (call.args[0], on(device, call)[0][0]):
            call.check(loaded.run({"x": x}, as_tensors=True)["y"])


def provider(chosen: Provider) -> None:
    """The same model. On a GPU or an NPU a plugin computes in float16, whatever the model's type."""
    call = network(Draw(0, "float32"))
    call.convert("float32")
    with Session(_model(*call.args), chosen, cpu_fallback="error", log_level="fatal") as loaded:
        compare(loaded.run({"x": call.args[0]})["y"], call.expect[0], 5e-3 if chosen.adapter else 1e-3)


def _model(x: Array, filter: Array, matrix: Array) -> bytes:
    import onnx  # slow to import, and only this check needs it

    element, shape = {"float32": "float", "float16": "float16"}[x.dtype.name], ", ".join(map(str, x.shape))
    # For Softmax, ONNX Runtime needs feature level 5_1.
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        selftest ({element}[{shape}] x) => ({element}[1, {matrix.shape[1]}] y) {{
            sums = Conv<pads = [1, 1, 1, 1]>(x, filter)  features = Relu(sums)  row = Flatten(features)
            scores = MatMul(row, matrix)  odds = Exp(scores)  total = ReduceSum(odds)  y = Div(odds, total) }}""")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (filter, matrix), ("filter", "matrix")))
    return bytes(model.SerializeToString())
