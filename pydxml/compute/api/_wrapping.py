"""From a rule to the function of `pydxml.ops`, with the types that users' checkers see."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, ParamSpec

from pydxml.compute.api._help import document
from pydxml.compute.api._tensor import Device, Tensor, default_device
from pydxml.compute.eager._calls import eager
from pydxml.compute.ir._description import find_operator
from pydxml.compute.ir._trace import Value
from pydxml.compute.rules import _explicit
from pydxml.compute.rules._explicit import Output, each_of
from pydxml.raw import ArgumentError, ArgumentTypeError

Parameters = ParamSpec("Parameters")

_dispatch = eager(_explicit.dispatch, default_device)


# One for each number of results. As overloads, they would be ambiguous for every rule that takes a dtype.
def one(rule: Callable[Parameters, Value]) -> Callable[Parameters, Tensor]:
    return public(rule)


def two(rule: Callable[Parameters, tuple[Value, Value]]) -> Callable[Parameters, tuple[Tensor, Tensor]]:
    return public(rule)


def three(
    rule: Callable[Parameters, tuple[Value, Value, Value]],
) -> Callable[Parameters, tuple[Tensor, Tensor, Tensor]]:
    return public(rule)


def several(rule: Callable[Parameters, tuple[Value, ...]]) -> Callable[Parameters, tuple[Tensor, ...]]:
    return public(rule)


def public(rule: Callable[..., Any]) -> Callable[..., Any]:
    rule = _taking_axis(rule) if "axes" in rule.__annotations__ else rule
    function = eager(rule, default_device)
    function.__module__ = "pydxml.ops"  # where pickle finds it
    document(function)
    return function


def dispatch(name: str, /, *, device: Device | None = None, **fields: Any) -> tuple[Tensor, ...]:
    """Run the operator of that name, such as "ELEMENT_WISE_ADD", with the fields of its C struct.

    Inputs keep their sizes and strides: nothing is broadcast, padded or converted. Each output is a tensor to write to,
    or an `Output`. Counts and optional fields may be left out. Returns the outputs that were given, in field order.
    `device` is where it runs; without one it is that of the tensors, else the default device.

    >>> x = np.float32([[[[1, 2, 3]]]])
    >>> (y,) = ops.dispatch("ACTIVATION_LINEAR", InputTensor=x, OutputTensor=ops.Output(x.shape), Alpha=2, Beta=1)
    >>> y.numpy().tolist()
    [[[[3.0, 5.0, 7.0]]]]
    """
    inputs: dict[str, Any] = {}
    targets: list[Tensor | None] = []

    def as_output(value: Any) -> Output:
        targets.append(value if isinstance(value, Tensor) else None)
        if not isinstance(value, Tensor | Output):
            raise ArgumentTypeError(f"dispatch: an output must be a Tensor or an ops.Output, not {value!r}")
        return Output(value.shape, value.dtype)

    for field in find_operator(name).fields:
        if fields.get(field.name) is not None and field.role == "input":
            inputs[field.name] = fields.pop(field.name)
        elif fields.get(field.name) is not None and field.role == "output":
            fields[field.name] = each_of(field, fields[field.name], as_output)
    if not targets:
        raise ArgumentError(f"dispatch: {name} was given no output")
    outputs: tuple[Tensor, ...] = _dispatch(name, inputs, fields, device=device, out=targets)
    return outputs


def _taking_axis(rule: Callable[..., Any]) -> Callable[..., Any]:
    """With NumPy's `axis` as another name for `axes`. This runs only when a call is traced."""
    signature = inspect.signature(rule)
    axes = signature.parameters["axes"]

    @functools.wraps(rule)
    def either(*args: Any, axis: Any = ..., **kwargs: Any) -> Any:
        given = signature.bind_partial(*args, **kwargs).arguments
        if axis is ...:
            if given.setdefault("axes", optional.default) is ...:
                raise ArgumentTypeError("missing a required argument: 'axes' or 'axis'")
            return rule(**given)
        if given.pop("axes", ...) is not ...:
            raise ArgumentTypeError("axis is another name for axes, so give only one of them")
        try:
            return rule(**given, axes=axis)
        except (ArgumentError, ArgumentTypeError) as error:
            error.args = (re.sub(r"^axes\b", "axis", str(error)),)
            raise

    optional = axes.replace(default=...) if axes.default is axes.empty else axes
    parameters = [optional if each is axes else each for each in signature.parameters.values()]
    parameters.insert(parameters.index(optional) + 1, axes.replace(name="axis", kind=axes.KEYWORD_ONLY, default=...))
    vars(either)["__signature__"] = signature.replace(parameters=parameters)
    return either
