"""Models that plugins run whole, in part, or not at all."""

import os
from pathlib import Path

import numpy as np

from tests.onnx.models import model, proto

X = np.arange(6, dtype="f4").reshape(2, 3)
SQUARE = model("square (float[2, 3] x) => (float[2, 3] y) { [times] y = Mul(x, x) }")
FREE_SQUARE = model("square (float[batch, 3] x) => (float[batch, 3] y) { [times] y = Mul(x, x) }")
# No plugin has Det, and nor has DirectML.
ONLY_DETERMINANT = model("det (float[2, 2] x) => (float y) { [determinant] y = Det(x) }")
IMAGE = np.random.default_rng(0).standard_normal((1, 3, 16, 16), "f4")


def network(seed=1, batch=1):
    """Its last weight is large enough to be left in its file."""
    draw = np.random.default_rng(seed)
    return proto(
        f"""network (float[{batch}, 3, 16, 16] x) => (float[{batch}, 16] y, float[{batch}, 16] scores) {{
            c = Conv<pads = [1, 1, 1, 1]>(x, w)  r = Relu(c)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
            f = Flatten(p)  scores = MatMul(f, m)  y = Softmax(scores) }}""",
        header=', producer_name: "tests", doc_string: "a network", model_version: 7, metadata_props: ["labels": "a b"]',
        w=draw.standard_normal((8, 3, 3, 3), "f4") / 4,
        m=draw.standard_normal((512, 16), "f4") / 16,
    )


NETWORK = network().SerializeToString()


def in_the_ort_format(data, folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "model.ort")
    onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    return (folder / "model.ort").read_bytes()


def compiled_entries():
    return sorted(Path(os.environ["PYDXML_MODEL_CACHE"]).glob("compiled/*"))
