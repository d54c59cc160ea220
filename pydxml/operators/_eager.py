"""The decorator that makes a rule into a function of `pydxml.ops`.

The first call with some layouts and attributes traces the rule and compiles what it emitted. Later ones replay that.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from pydxml.operators._arguments import freeze, substitute
from pydxml.operators._program import Program
from pydxml.operators._trace import ACTIVE, Trace, mixed_devices
from pydxml.raw import ArgumentError, ArgumentTypeError, UnsupportedError
from pydxml.runtime import _registry
from pydxml.runtime._device import Device, default_device
from pydxml.runtime._tensor import Placeholder, Tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])

# The DirectML operators that each function stands for.
COVERAGE: dict[str, tuple[str, ...]] = {}


def operator(*covers: str) -> Callable[[Rule], Rule]:
    """Register a rule for the named operators.

    Arrays given for parameters annotated with `Operand` are uploaded. `device` is dealt with here, so a rule only
    declares it.
    """

    def decorate(rule: Rule) -> Rule:
        name = rule.__name__

        @functools.wraps(rule)
        def call(*args: Any, **kwargs: Any) -> Any:
            if (trace := ACTIVE.get()) is not None:
                return _apply(trace, rule, args, kwargs)
            found: list[Any] = []
            key = rule, freeze(args, found), freeze(kwargs, found) if kwargs else None
            device = _device_of(name, found, kwargs.get("device"))
            if not all(type(each) is Tensor for each in found):
                args, kwargs = _uploaded(device, rule, args, kwargs)
                return call(*args, **kwargs)
            with device._queue.lock:
                device._queue.check_open()
                program, single = device._calls.get(key) or _learn(device, key, rule, args, kwargs)
                results = program.run(device, found)
            return results[0] if single else tuple(results)

        COVERAGE[name] = covers
        _registry.OPERATORS[name] = call
        return cast(Rule, call)

    return decorate


def _device_of(name: str, found: list[Any], chosen: object) -> Device:
    if not isinstance(chosen, Device | None):
        raise ArgumentTypeError(f"{name}: device must be a Device, not {chosen!r}")
    for each in found:
        if type(each) is Tensor and each._device is not chosen:
            if chosen is not None:
                raise ArgumentError(f"{name}: {mixed_devices(chosen, each._device)}")
            chosen = each._device
    return chosen or default_device()


def _learn(
    device: Device, key: Hashable, rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Program, bool]:
    trace = Trace(device)
    args, kwargs = substitute((args, kwargs), lambda tensor: trace.new(tensor._layout))
    inputs = len(trace.sizes)
    with trace.active():
        returned = _apply(trace, rule, args, kwargs)
        single = isinstance(returned, Tensor)
        results = [_fresh(trace, tensor, inputs) for tensor in ([returned] if single else returned)]
        with _naming(rule.__name__):
            learnt = Program(trace, results), single
    device._calls.put(key, learnt)
    return learnt


def _fresh(trace: Trace, tensor: Tensor, inputs: int) -> Tensor:
    """A result is contiguous and shares memory with no input, whatever short cut its rule took."""
    storage = tensor._storage
    made = isinstance(storage, Placeholder) and storage.variable >= inputs
    return tensor if made and tensor.is_contiguous else tensor.copy()


def _apply(trace: Trace, rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if trace.depth:
        return rule(*args, **kwargs)
    args, kwargs = _uploaded(trace.device, rule, args, kwargs)
    trace.depth += 1
    try:
        with _naming(rule.__name__):
            return rule(*args, **kwargs)
    finally:
        trace.depth -= 1


def _uploaded(
    device: Device, rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments with arrays made into tensors where they are operands, and into lists elsewhere."""
    signature = _signature(rule)
    with _naming(rule.__name__):
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(str(error)) from None
        for name, value in bound.arguments.items():
            is_operand = "Operand" in signature.parameters[name].annotation
            convert = device.tensor if is_operand else np.ndarray.tolist
            bound.arguments[name] = substitute(value, lambda tensor: tensor, convert)
    return bound.args, bound.kwargs


_signature = functools.cache(inspect.signature)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ArgumentTypeError, UnsupportedError) as error:
        error.args = (f"{name}: {error}",)
        raise
