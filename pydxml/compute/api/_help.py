"""What `help` shows of a rule: its types by their public names, and the options that many rules share."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

_PUBLIC_TYPES = {
    "AnyDevice": "Device",
    "Axis": "int | Sequence[int] | None",
    "Integers": "int | Sequence[int]",
    "Operand": "Tensor | ArrayLike",
    "Reals": "float | Sequence[float]",
    "Scalar": "float",
    "ScaleBias": "tuple[float, float] | None",
    "Value": "Tensor",
    "View": "Tensor",
}
# For a rule that has such a parameter, and whose docstring does not name it in backticks.
_SHARED_OPTIONS = {
    "axis": "another name for `axes`.",
    "device": "where the result is made. Without one it is that of the tensors, else the default device.",
    "dilations": "the distance between a window's elements, for all spatial axes or for each.",
    "end_padding": "how far the windows may reach past the end, for all spatial axes or for each.",
    "fused_activation": 'applied to the result. A name such as "relu", or an `Activation` with arguments.',
    "interpolation_mode": '"nearest_neighbor" or "linear".',
    "keepdims": "whether the axes that are reduced stay, with size 1.",
    "out": "a tensor to write each result to, of its very shape and type. It may be an input or a view.",
    "scale_bias": "a pair (scale, bias) that first turns each element of the input into element * scale + bias.",
    "start_padding": "how far the windows may reach before the start, for all spatial axes or for each.",
    "strides": "the step from one window to the next, for all spatial axes or for each.",
    "window_size": "the elements in a window, along all spatial axes or along each.",
}


class _Type(str):
    """An annotation that a signature shows without quotes."""

    __repr__ = str.__str__


def document(function: Callable[..., Any]) -> None:
    """Rewrite the signature and the docstring that it took from its rule."""
    signature = inspect.signature(function)
    # From Python 3.14 on, functools.wraps does not pass on annotations that were assigned.
    written = {name: each.annotation for name, each in signature.parameters.items()}
    written["return"] = signature.return_annotation
    types = function.__annotations__ = {name: _public(text) for name, text in written.items()}
    parameters = [each.replace(annotation=types[name]) for name, each in signature.parameters.items()]
    vars(function)["__signature__"] = signature.replace(parameters=parameters, return_annotation=types["return"])

    prose, prompt, example = (inspect.getdoc(function) or "").partition(">>>")
    named = re.findall(r"`(\w+)", prose) + ([] if "axes" in signature.parameters else ["axis"])
    shared = [name for name in signature.parameters if name in _SHARED_OPTIONS and name not in named]
    notes = "\n".join(f"`{name}`: {_SHARED_OPTIONS[name]}" for name in shared)
    function.__doc__ = "\n\n".join(filter(None, [prose.strip(), notes, prompt + example]))


def _public(annotation: str) -> str:
    return _Type(re.sub(r"\w+", lambda name: _PUBLIC_TYPES.get(name[0], name[0]), annotation))
