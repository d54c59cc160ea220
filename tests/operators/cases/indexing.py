import numpy as np
from numpy.testing import assert_array_equal

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers, onnx_reference


@case("GATHER")
def gather():
    x, indices = floats(2, 5, 3), integers(2, 4, low=-5, high=5)
    return Call(ops.gather, x, indices, 1, expect=x.take(indices, 1))


@case("GATHER_ELEMENTS")
def gather_elements():
    x, indices = floats(2, 5, 3), integers(2, 7, 3, low=-5, high=5, dtype="i8")
    return Call(ops.gather_elements, x, indices, -2, expect=np.take_along_axis(x, indices, 1))


@case("GATHER_ND")
def gather_nd():
    x, indices = floats(3, 4, 2, 5), integers(2, 3, 2, low=-3, high=3, dtype="i8")
    return Call(ops.gather_nd, x, indices, expect=onnx_reference("GatherND", [x, indices]))


@case("GATHER_ND1")
def gather_nd_in_batches():
    x, indices = floats(2, 3, 4, 5), integers(2, 3, 6, 1, low=-4, high=4, dtype="i8")
    return Call(
        ops.gather_nd,
        x,
        indices,
        batch_dimension_count=2,
        expect=onnx_reference("GatherND", [x, indices], batch_dims=2),
    )


@case("SCATTER")
def scatter_elements():
    inputs = floats(3, 5), np.int64([[0, 3], [-1, 1], [2, 0]]), floats(3, 2)
    return Call(ops.scatter_elements, *inputs, 1, expect=onnx_reference("ScatterElements", inputs, axis=1))


@case("SCATTER_ND")
def scatter_nd():
    inputs = floats(3, 4, 2), np.int64([[0, 3], [-1, 1], [1, 0]]), floats(3, 2)
    return Call(ops.scatter_nd, *inputs, expect=onnx_reference("ScatterND", inputs))


@case("ONE_HOT")
def one_hot():
    indices, values = np.int64([[0, 3, 7], [-1, 1, 2]]), np.float32([-1, 5])
    expect = onnx_reference("OneHot", [indices, np.int64([4]), values], axis=1)
    return Call(ops.one_hot, indices, 4, 1, values=values, expect=expect)


@case("NONZERO_COORDINATES")
def nonzero_coordinates():
    x = integers(2, 3, 4, low=-1, high=2, dtype="f4")

    def expect(count, coordinates):
        assert_array_equal(count, np.int64(np.count_nonzero(x)), strict=True)
        assert_array_equal(coordinates[:count], np.argwhere(x), strict=True)

    return Call(ops.nonzero_coordinates, x, expect=expect)
