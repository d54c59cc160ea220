import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference


@case("SLICE")
def slice_forward():
    x = floats(4, 7)
    return Call(ops.slice, x, (1, 2), (2, 5), (1, 2), expect=x[1:3, 2::2])


@case("SLICE1")
def slice_backward():
    x = floats(4, 7)
    return Call(ops.slice, x, (1, 1), (3, 6), (2, -2), expect=x[1::2, 6:0:-2])


@case("SLICE_GRAD")
def slice_grad():
    gradient, expect = floats(2, 3), np.zeros((4, 7), "f4")
    expect[1::2, 6:0:-2] = gradient
    return Call(ops.slice_grad, gradient, (4, 7), (1, 1), (3, 6), (2, -2), expect=expect)


@case("REVERSE_SUBSEQUENCES")
def reverse_subsequences():
    x, lengths = floats(4, 5), np.int64([1, 5, 3, 2])
    expect = onnx_reference("ReverseSequence", [x, lengths], batch_axis=0, time_axis=1)
    return Call(ops.reverse_subsequences, x, lengths, -1, expect=expect)


@case("JOIN")
def join():
    parts = [floats(2, size, 3) for size in (1, 0, 4)]
    return Call(ops.join, parts, -2, expect=np.concatenate(parts, 1))


@case("SPLIT")
def split():
    x = floats(2, 6, 3)
    return Call(ops.split, x, (1, 0, 3, 2), 1, expect=np.split(x, [1, 1, 4], 1))


@case("TILE")
def tile():
    x = floats(2, 3)
    return Call(ops.tile, x, (2, 1, 3), expect=np.tile(x, (2, 1, 3)))


@case("PADDING")
def padding():
    x = floats(3, 4)
    return Call(
        ops.padding, x, (1, 0), (2, 5), padding_mode="reflection", expect=np.pad(x, [(1, 2), (0, 5)], "reflect")
    )


@case("PADDING1")
def padding_with_a_large_integer():
    x, value = integers(2, 3, dtype="i8"), 2**53 + 1
    return Call(
        ops.padding, x, 1, (0, 2), padding_value=value, expect=np.pad(x, [(1, 0), (1, 2)], constant_values=value)
    )


@case("SPACE_TO_DEPTH")
def space_to_depth():
    x = floats(2, 3, 4, 6)
    return Call(ops.space_to_depth, x, 2, expect=onnx_reference("SpaceToDepth", [x], blocksize=2))


@case("SPACE_TO_DEPTH1")
def space_to_depth_column_row_depth():
    expect = floats(2, 12, 2, 3)
    x = onnx_reference("DepthToSpace", [expect], blocksize=2, mode="CRD")
    return Call(ops.space_to_depth, x, 2, order="column_row_depth", expect=expect)


@case("DEPTH_TO_SPACE")
def depth_to_space():
    x = floats(2, 12, 2, 3)
    return Call(ops.depth_to_space, x, 2, expect=onnx_reference("DepthToSpace", [x], blocksize=2))


@case("DEPTH_TO_SPACE1")
def depth_to_space_column_row_depth():
    x = floats(18, 2, 3)
    expect = onnx_reference("DepthToSpace", [x[None]], blocksize=3, mode="CRD")[0]
    return Call(ops.depth_to_space, x, 3, order="column_row_depth", expect=expect)
