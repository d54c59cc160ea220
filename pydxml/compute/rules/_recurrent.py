"""One layer of a recurrent network. Shapes and the order of gates are ONNX's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydxml.compute.ir._description import flag, real
from pydxml.compute.ir._emitting import emit_all, operator
from pydxml.compute.ir._layout import Shape, dense
from pydxml.compute.ir._operands import FLOATS, INTEGERS, Operand, operand
from pydxml.compute.ir._options import RecurrentNetworkDirection, option
from pydxml.compute.ir._trace import Value, padded
from pydxml.compute.ir._view import View
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._fusing import Activation, as_activation, fused
from pydxml.compute.rules._limits import minimum
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime import as_dtype


@operator("RNN")
def rnn(
    x: Operand,
    weight: Operand,
    recurrence: Operand,
    bias: Operand | None = None,
    *,
    hidden_init: Operand | None = None,
    sequence_lengths: Operand | None = None,
    activations: Sequence[Activation | str] = ("tanh",),
    direction: RecurrentNetworkDirection | str = "forward",
    out: tuple[View, View] | None = None,
) -> tuple[Value, Value]:
    """A simple recurrent layer. Returns the hidden state of every step, and the last one.

    x is (steps, batch, inputs), `weight` (directions, hidden, inputs), `recurrence` (directions, hidden, hidden), and
    `bias` (directions, 2 * hidden): that of the weight, then that of the recurrence. `hidden_init` and the last state
    are (directions, batch, hidden), and the first result has steps in front of that. `sequence_lengths` is (batch,),
    each from 1, and no more than steps are taken; the states past the end of a sequence are 0. `direction` is
    "forward", "backward" or "bidirectional". `activations` serves both directions, or is twice as long, with the
    forward ones first.

    >>> states, last = ops.rnn([[[1.0]], [[2.0]]], weight=[[[1]]], recurrence=[[[10]]], activations=["relu"])
    >>> states.numpy().ravel()
    array([ 1., 12.], dtype=float32)
    """
    layer = _Layer(1, x, weight, recurrence, bias, sequence_lengths, direction)
    states, last = layer.emit("RNN", activations, 1, {"hidden_init": hidden_init})
    return states, last


@operator("GRU")
def gru(
    x: Operand,
    weight: Operand,
    recurrence: Operand,
    bias: Operand | None = None,
    *,
    hidden_init: Operand | None = None,
    sequence_lengths: Operand | None = None,
    activations: Sequence[Activation | str] = ("sigmoid", "tanh"),
    direction: RecurrentNetworkDirection | str = "forward",
    linear_before_reset: bool = False,
    out: tuple[View, View] | None = None,
) -> tuple[Value, Value]:
    """A layer of gated recurrent units. Returns the hidden state of every step, and the last one.

    Three gates are stacked along axis 1 of `weight`, `recurrence` and `bias`: update, reset, hidden. Otherwise these,
    `hidden_init`, `sequence_lengths` and `direction` are as in `rnn`. `activations` names that of the first two gates,
    then that of the third. `linear_before_reset` applies the reset gate after the recurrence, as PyTorch does.

    >>> states, last = ops.gru([[[1.0]], [[2.0]]], np.ones((1, 3, 1), "f4"), np.ones((1, 3, 1), "f4"))
    >>> states.numpy().ravel().round(1)
    array([0.2, 0.3], dtype=float32)
    """
    layer = _Layer(3, x, weight, recurrence, bias, sequence_lengths, direction)
    states, last = layer.emit(
        "GRU",
        activations,
        2,
        {"hidden_init": hidden_init},
        LinearBeforeReset=flag(linear_before_reset, "linear_before_reset"),
    )
    return states, last


@operator("LSTM")
def lstm(
    x: Operand,
    weight: Operand,
    recurrence: Operand,
    bias: Operand | None = None,
    *,
    hidden_init: Operand | None = None,
    cell_mem_init: Operand | None = None,
    sequence_lengths: Operand | None = None,
    peephole: Operand | None = None,
    activations: Sequence[Activation | str] = ("sigmoid", "tanh", "tanh"),
    direction: RecurrentNetworkDirection | str = "forward",
    clip_threshold: float | None = None,
    couple_input_forget: bool = False,
    out: tuple[View, View, View] | None = None,
) -> tuple[Value, Value, Value]:
    """A long short-term memory layer. Returns the hidden state of every step, the last one, and the last cell state.

    Four gates are stacked along axis 1 of `weight`, `recurrence` and `bias`: input, output, forget, cell. Otherwise
    these, `hidden_init`, `sequence_lengths` and `direction` are as in `rnn`. `cell_mem_init` is the first cell state.
    `activations` names that of the first three gates, that of the fourth, and that of the cell's output. `peephole` is
    (directions, 3 * hidden), for the first three. `clip_threshold` bounds what the gates activate.
    `couple_input_forget` makes the forget gate 1 less the input gate.

    >>> states, last, cell = ops.lstm([[[1.0]], [[2.0]]], np.ones((1, 4, 1), "f4"), np.ones((1, 4, 1), "f4"))
    >>> states.numpy().ravel().round(1)
    array([0.4, 0.8], dtype=float32)
    """
    layer = _Layer(4, x, weight, recurrence, bias, sequence_lengths, direction)
    if clip_threshold is not None and not real(clip_threshold, "clip_threshold") > 0:
        raise ArgumentError(f"clip_threshold is {clip_threshold}, but it must be above 0, or None")
    states, last, cell = layer.emit(
        "LSTM",
        activations,
        3,
        {"hidden_init": hidden_init, "cell_mem_init": cell_mem_init},
        PeepholeTensor=layer.optional(peephole, "peephole", (layer.directions, 3 * layer.hidden)),
        ClipThreshold=clip_threshold or 0.0,
        UseClipThreshold=clip_threshold is not None,
        CoupleInputForget=flag(couple_input_forget, "couple_input_forget"),
    )
    return states, last, cell


# The fields through which each state enters and leaves.
_STATES = {
    "hidden_init": ("HiddenInitTensor", "OutputSingleTensor"),
    "cell_mem_init": ("CellMemInitTensor", "OutputCellSingleTensor"),
}


class _Layer:
    """The checked arguments that the three operators share."""

    def __init__(self, gates: int, x: Any, weight: Any, recurrence: Any, bias: Any, lengths: Any, way: Any) -> None:
        x = operand(x, "x", FLOATS, (3,))
        recurrence = operand(recurrence, "recurrence", (x.dtype,), (3,))
        self.dtype, (self.steps, self.batch, inputs), self.hidden = x.dtype, x.shape, recurrence.shape[2]
        self.direction = option(way, "DML_RECURRENT_NETWORK_DIRECTION", "direction")
        self.directions = 2 if self.direction == "bidirectional" else 1
        self.given = f"x {x.shape}, a hidden size of {self.hidden} and direction {self.direction!r}"
        stacked = self.directions, gates * self.hidden
        recurrence = self.shaped(recurrence, "recurrence", (*stacked, self.hidden))
        weight = self.shaped(operand(weight, "weight", (x.dtype,)), "weight", (*stacked, inputs))
        if not inputs:  # DirectML has no empty tensors, and one input of 0 adds as little
            zero = operand(0, "x", (x.dtype,))
            x, weight = zero.broadcast_to((self.steps, self.batch, 1)), zero.broadcast_to((1, *stacked, 1))
        if lengths is not None:
            lengths = self.shaped(operand(lengths, "sequence_lengths", INTEGERS), "sequence_lengths", (self.batch,))
            # DirectML does not check them, and with one that is too long its last state is never written.
            lengths = minimum(converted(lengths, as_dtype("uint32")), self.steps)
        self.fields = {
            "InputTensor": padded(x),
            "WeightTensor": weight,
            "RecurrenceTensor": recurrence,
            "BiasTensor": self.optional(bias, "bias", (self.directions, 2 * gates * self.hidden)),
            "SequenceLengthsTensor": lengths,
            "Direction": self.direction,
        }

    def shaped(self, tensor: Value, name: str, shape: Shape) -> Value:
        if tensor.shape != shape:
            raise ArgumentError(f"{name} has shape {tensor.shape}, but with {self.given} it must be {shape}")
        return padded(tensor)

    def optional(self, value: Any, name: str, shape: Shape) -> Value | None:
        return None if value is None else self.shaped(operand(value, name, (self.dtype,)), name, shape)

    def emit(self, name: str, activations: Any, count: int, initial: dict[str, Any], **fields: Any) -> list[Value]:
        """`count` is the number of activations in one direction."""
        state = self.directions, self.batch, self.hidden
        fields["ActivationDescs"] = [fused(each) for each in self._activations(activations, count)]
        fields["OutputSequenceTensor"] = dense(self.dtype, (self.steps, *state))
        for argument, value in initial.items():
            enters, leaves = _STATES[argument]
            fields[enters], fields[leaves] = self.optional(value, argument, state), dense(self.dtype, (1, *state))
        if self.steps:
            states, *last = emit_all(name, **self.fields, **fields)
        else:
            zero = operand(0, "x", (self.dtype,))
            states = zero.broadcast_to((0, *state))
            starts = (fields[_STATES[argument][0]] for argument in initial)
            last = [zero.broadcast_to(state) if start is None else start for start in starts]
        return [states, *(each.reshape(state) for each in last)]

    def _activations(self, given: Any, count: int) -> list[Activation]:
        if not isinstance(given, tuple | list):
            raise ArgumentTypeError(f"activations must be a list of names or of ops.Activation, not {given!r}")
        if len(given) not in (count, count * self.directions):
            both = f", or {2 * count} to tell the directions apart" if self.directions == 2 else ""
            raise ArgumentError(f"activations has {len(given)} entries, but it must have {count}{both}")
        return [as_activation(given[at % len(given)], "activations") for at in range(count * self.directions)]
