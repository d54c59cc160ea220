import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference

WINDOW = {"strides": (2, 1), "dilations": (1, 2), "start_padding": (1, 0), "end_padding": (2, 1)}


@case("UNFOLD")
def unfold():
    x = floats(2, 3, 6, 7)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)]), (3, 3), (2, 3))
    expect = windows[:, :, ::2, :, :, ::2].transpose(0, 1, 4, 5, 2, 3).reshape(2, 18, 24)
    return Call(ops.unfold, x, (3, 2), **WINDOW, expect=expect)


@case("FOLD")
def fold():
    x = floats(2, 18, 24)
    inputs = x, np.int64([6, 7]), np.int64([3, 2])
    expect = onnx_reference("Col2Im", inputs, strides=(2, 1), dilations=(1, 2), pads=(1, 0, 2, 1))
    return Call(ops.fold, x, (6, 7), (3, 2), **WINDOW, expect=expect)
