"""Activations that another operator applies to its own result."""

from __future__ import annotations

from typing import Any

from pydxml.operators._description import Description
from pydxml.operators._trace import Trace, current
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime._layout import dense
from pydxml.runtime._registry import OPERATORS
from pydxml.runtime._types import as_dtype

_FUSABLE = (
    "celu", "elu", "gelu", "hard_sigmoid", "identity", "leaky_relu", "linear", "parametric_softplus", "relu",
    "scaled_elu", "scaled_tanh", "shrink", "sigmoid", "softplus", "softsign", "tanh", "thresholded_relu",
)  # fmt: skip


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

    def _apply(self, tensor: Any) -> Any:
        return OPERATORS.get(f"activation_{self._name}", OPERATORS[self._name])(tensor, **self._arguments)


def as_activation(value: Any, name: str, *, clip: bool = False) -> Activation:
    """`clip` allows the one activation that only convolution and gemm take."""
    if not isinstance(value, str | Activation):
        raise ArgumentTypeError(f"{name} must be a name or an ops.Activation, not {value!r}")
    activation = Activation(value) if isinstance(value, str) else value
    allowed = (*_FUSABLE, "clip") if clip else _FUSABLE
    if activation._name not in allowed:
        raise ArgumentError(f"{name} is {value!r}, but it must be one of {', '.join(map(repr, allowed))}")
    return activation


def fused(value: Any, name: str = "fused_activation", *, clip: bool = False) -> Description | None:
    """The value for a FusedActivation field: what the function itself would emit, without its tensors."""
    if value is None:
        return None
    activation, scratch = as_activation(value, name, clip=clip), Trace(current().device)
    with scratch.active():
        activation._apply(scratch.new(dense(as_dtype("float32"), (2,))))
    if len(scratch.nodes) != 1 or scratch.constants:
        raise ArgumentError(f"{name} is {value!r}, but only an activation with plain numbers can be fused")
    operator, values = scratch.nodes[0].description
    return Description(operator, {**values, "InputTensor": None, "OutputTensor": None})
