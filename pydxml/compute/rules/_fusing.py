"""Activations that another operator applies to its own result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._layout import dense
from pydxml.compute.ir._trace import Trace, Value, current
from pydxml.compute.rules import _activations
from pydxml.compute.rules._limits import clip
from pydxml.raw import ArgumentError, ArgumentTypeError, one_of
from pydxml.runtime import as_dtype

_FUSABLE: dict[str, Callable[..., Value]] = {
    rule.__name__.removeprefix("activation_"): rule
    for rule in (
        _activations.celu, _activations.elu, _activations.gelu, _activations.hard_sigmoid,
        _activations.activation_identity, _activations.leaky_relu, _activations.linear,
        _activations.parametric_softplus, _activations.relu, _activations.scaled_elu, _activations.scaled_tanh,
        _activations.shrink, _activations.sigmoid, _activations.softplus, _activations.softsign,
        _activations.activation_tanh, _activations.thresholded_relu,
    )
}  # fmt: skip
_WITH_CLIP: dict[str, Callable[..., Value]] = {**_FUSABLE, "clip": clip}


class Activation:
    """A function of `pydxml.ops` by name, with its keyword arguments: `Activation("leaky_relu", alpha=0.1)`.

    Where no arguments are needed, the name alone will do.
    """

    def __init__(self, name: str, /, **arguments: float) -> None:
        self._name, self._arguments = name, arguments

    def __repr__(self) -> str:
        return f"Activation({self._name!r}{''.join(f', {key}={value!r}' for key, value in self._arguments.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Activation) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def _apply(self, tensor: Value) -> Value:
        return _WITH_CLIP[self._name](tensor, **self._arguments)


def as_activation(value: Any, name: str, *, clip: bool = False) -> Activation:
    """`clip` allows the one activation that only convolution and gemm take."""
    if not isinstance(value, str | Activation):
        raise ArgumentTypeError(f"{name} must be a name or an ops.Activation, not {value!r}")
    activation = Activation(value) if isinstance(value, str) else value
    one_of(activation._name, name, _WITH_CLIP if clip else _FUSABLE)
    return activation


def fused(value: Any, name: str = "fused_activation", *, clip: bool = False) -> Description | None:
    """The value for a FusedActivation field: what the function itself would emit, without its tensors."""
    if value is None:
        return None
    activation, scratch = as_activation(value, name, clip=clip), Trace(current().stream)
    with scratch.active():
        activation._apply(scratch.new(dense(as_dtype("float32"), (2,))))
    work = scratch.nodes[0].work
    if len(scratch.nodes) != 1 or scratch.constants or not isinstance(work, Description) or work.operator == "FORMULA":
        raise ArgumentError(f"{name} is {value!r}, but only an activation with plain numbers can be fused")
    operator, values, _ = work
    return Description(operator, {**values, "InputTensor": None, "OutputTensor": None})
