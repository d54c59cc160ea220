"""Recurrent layers."""

import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference

STEPS, BATCH, INPUTS, HIDDEN = 4, 2, 5, 3


def layer(gates, directions):
    """x, weight, recurrence and bias."""
    stacked = directions, gates * HIDDEN
    shapes = (STEPS, BATCH, INPUTS), (*stacked, INPUTS), (*stacked, HIDDEN), (directions, 2 * gates * HIDDEN)
    return [floats(*shape, low=-1, high=1) for shape in shapes]


@case("RNN")
def rnn():
    tensors, start, lengths = layer(1, 2), floats(2, BATCH, HIDDEN), np.int64([4, 2])
    expect = onnx_reference(
        "RNN",
        [*tensors, lengths.astype("i4"), start],
        outputs=2,
        hidden_size=HIDDEN,
        direction="bidirectional",
        activations=["LeakyRelu", "Tanh"],
        activation_alpha=[0.25, 0.0],
    )
    return Call(
        ops.rnn,
        *tensors,
        hidden_init=start,
        sequence_lengths=lengths,
        activations=[ops.Activation("leaky_relu", alpha=0.25), "tanh"],
        direction="bidirectional",
        expect=expect,
    )


@case("GRU")
def gru():
    tensors, start = layer(3, 1), floats(1, BATCH, HIDDEN)
    expect = onnx_reference(
        "GRU", [*tensors, None, start], outputs=2, hidden_size=HIDDEN, direction="reverse", linear_before_reset=1
    )
    return Call(ops.gru, *tensors, hidden_init=start, direction="backward", linear_before_reset=True, expect=expect)


@case("LSTM")
def lstm():
    tensors, lengths = layer(4, 2), np.int32([3, 4])
    start, cell, peephole = floats(2, BATCH, HIDDEN), floats(2, BATCH, HIDDEN), floats(2, 3 * HIDDEN)
    inputs = [*tensors, lengths, start, cell, peephole]
    return Call(
        ops.lstm,
        *tensors,
        hidden_init=start,
        cell_mem_init=cell,
        sequence_lengths=lengths,
        peephole=peephole,
        direction="bidirectional",
        clip_threshold=2.5,
        expect=onnx_reference("LSTM", inputs, outputs=3, hidden_size=HIDDEN, direction="bidirectional", clip=2.5),
    )
