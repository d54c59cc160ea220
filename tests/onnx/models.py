"""Small models, written in ONNX's text format."""

import onnx.parser


def proto(graph, *, opsets='"": 19', header=""):
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]{header}> {graph}")


def model(graph, **options):
    return proto(graph, **options).SerializeToString()


AFFINE = model("""
    affine (float[batch, 3] x) => (float[batch, 3] y, float[batch] total)
    <float[3] scale = {1, 2, 3}, int64[1] axes = {1}>
    { y = Mul(x, scale)  total = ReduceSum<keepdims = 0>(y, axes) }
""")
NONZERO = model("nonzero (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }")
# DirectML has no Det.
DETERMINANT = model("det (float[2, 2] x) => (float y) { doubled = Add(x, x)  [determinant] y = Det(doubled) }")
