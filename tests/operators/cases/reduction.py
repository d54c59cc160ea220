import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference


@case("REDUCE")
def reduce():
    x = floats(2, 3, 4)
    return Call(ops.reduce, x, "sum", axes=[0, -1], expect=x.sum((0, 2)))


@case("ARGMAX")
def argmax():
    x = integers(3, 9, 2, low=0, high=3, dtype="f4")
    expect = onnx_reference("ArgMax", [x], axis=1, select_last_index=1)
    return Call(ops.argmax, x, -2, keepdims=True, axis_direction="decreasing", expect=expect)


@case("ARGMIN")
def argmin():
    x = integers(3, 4, 5)
    return Call(ops.argmin, x, (1, 2), expect=x.reshape(3, -1).argmin(1))


@case("TOP_K")
def top_k():
    x = floats(2, 7, 3)
    return Call(ops.top_k, x, 3, 1, expect=onnx_reference("TopK", [x, np.int64([3])], outputs=2, axis=1))


@case("TOP_K1")
def top_k_smallest():
    x = integers(3, 12, low=-3, high=3)
    expect = np.sort(x)[:, :5], np.argsort(x, kind="stable")[:, :5]
    return Call(ops.top_k, x, 5, axis_direction="increasing", expect=expect)


@case("CUMULATIVE_SUMMATION")
def cumulative_summation():
    x = floats(2, 5, 3)
    expect = onnx_reference("CumSum", [x, np.int64(1)], exclusive=1, reverse=1)
    return Call(ops.cumulative_summation, x, 1, axis_direction="decreasing", exclusive=True, expect=expect)


@case("CUMULATIVE_PRODUCT")
def cumulative_product():
    x = floats(3, 5, low=0.5)
    return Call(ops.cumulative_product, x, -1, exclusive=True, expect=x.cumprod(-1) / x)
