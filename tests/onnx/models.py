"""Small models, written in ONNX's text format."""

import numpy as np
import onnx.parser
from numpy.testing import assert_allclose, assert_array_equal


def is_newer_runtime():
    """Whether it is onnxruntime-windowsml's, which has mended some faults and has others."""
    from pydxml.onnx import runtime

    return runtime().release > (1, 24)


def proto(graph, *, opsets='"": 19', header="", **weights):
    made = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]{header}> {graph}")
    made.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items()
    )
    return made


def model(graph, **options):
    return proto(graph, **options).SerializeToString()


def through_onnxruntime(data, feeds, provider, optimized=True):
    """The outputs from onnxruntime's own Python API."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(data, options, [provider], enable_fallback=False).run(None, feeds)


def on_the_cpu(data, feeds):
    return through_onnxruntime(data, feeds, "CPUExecutionProvider", optimized=False)


def assert_right(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):
            assert_right(got, wanted)
        elif wanted.dtype.kind != "f":  # assert_allclose would round 64-bit integers
            assert_array_equal(np.asarray(got), wanted, strict=True)
        else:
            tolerance = 2e-2 if wanted.dtype == "f2" else 1e-4
            assert_allclose(np.asarray(got), wanted, tolerance, tolerance, strict=True)


AFFINE = model("""
    affine (float[batch, 3] x) => (float[batch, 3] y, float[batch] total)
    <float[3] scale = {1, 2, 3}, int64[1] axes = {1}>
    { y = Mul(x, scale)  total = ReduceSum<keepdims = 0>(y, axes) }
""")
NONZERO = model("nonzero (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }")
# DirectML has no Det.
DETERMINANT = model("det (float[2, 2] x) => (float y) { doubled = Add(x, x)  [determinant] y = Det(doubled) }")
