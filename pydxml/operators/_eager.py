"""The decorator that makes a rule into a function of `pydxml.ops`.

The first call with some layouts and attributes traces the rule and compiles what it emitted. Later ones replay that.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from pydxml.operators._arguments import freeze, substitute
from pydxml.operators._program import Program
from pydxml.operators._trace import ACTIVE, Trace, mixed_devices
from pydxml.operators._writing import check_out, replace_traced, run_into
from pydxml.raw import ArgumentError, ArgumentTypeError, UnsupportedError
from pydxml.runtime import _registry
from pydxml.runtime._device import Device, default_device
from pydxml.runtime._tensor import Tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])

# The DirectML operators that each function stands for.
COVERAGE: dict[str, tuple[str, ...]] = {}


def operator(*covers: str) -> Callable[[Rule], Rule]:
    """Register a rule for the named operators.

    Arrays given for parameters annotated with `Operand` are uploaded. `out` and `device` are dealt with here, so a
    rule only declares them.
    """

    def decorate(rule: Rule) -> Rule:
        name = _name(rule)

        @functools.wraps(rule)
        def call(*args: Any, **kwargs: Any) -> Any:
            # The commonest call, tensors alone and known before, does nothing that it need not.
            if args and not kwargs and ACTIVE.get() is None and type(args[0]) is Tensor:
                device = args[0]._device
                key: list[object] = [rule]
                for each in args:
                    if type(each) is Tensor and each._device is device:
                        key.append(each._layout)
                    else:
                        break
                else:
                    with device._queue.lock:
                        if (known := device._calls.get(tuple(key))) and known[1] and not device._queue.closed:
                            return known[0].run(device, args)[0]
            return general(args, kwargs)

        def general(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            out = kwargs.pop("out", None)
            if (trace := ACTIVE.get()) is not None:
                return _apply(trace, rule, args, kwargs, out)
            found: list[Any] = []
            key = rule, *[freeze(each, found) for each in ((*args, kwargs) if kwargs else args)], *kwargs
            device = _device_of(name, found, kwargs.get("device"), out)
            for each in found:
                if type(each) is not Tensor:
                    args, kwargs = _uploaded(device, rule, args, kwargs)
                    return general(args, {**kwargs, "out": out})
            with device._queue.lock:
                device._queue.check_open()
                program, single = device._calls.get(key) or _learn(device, key, rule, args, kwargs)
                if out is None:
                    results = program.run(device, found)
                else:
                    with _naming(name):
                        targets = check_out(out, [layout for _, layout in program.results], device)
                    results = run_into(program, device, found, targets)
            return results[0] if single else tuple(results)

        COVERAGE[name] = covers
        _registry.OPERATORS[rule.__name__] = call
        return cast(Rule, call)

    return decorate


def _name(rule: Callable[..., Any]) -> str:
    return rule.__name__.lstrip("_")


def _device_of(name: str, found: list[Any], chosen: object, out: object) -> Device:
    if chosen is not None and not isinstance(chosen, Device):
        raise ArgumentTypeError(f"{name}: device must be a Device, not {chosen!r}")
    for each in found:
        if type(each) is Tensor and each._device is not chosen:
            if chosen is not None:
                raise ArgumentError(f"{name}: {mixed_devices(chosen, each._device)}")
            chosen = each._device
    if chosen:
        return chosen
    targets = out if isinstance(out, tuple | list) else [out]
    return next((each.device for each in targets if type(each) is Tensor), None) or default_device()


def _learn(
    device: Device, key: Hashable, rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Program, bool]:
    trace = Trace(device)
    args, kwargs = substitute((args, kwargs), trace.argument)
    with trace.active():
        returned = _apply(trace, rule, args, kwargs)
        single = isinstance(returned, Tensor)
    with _naming(_name(rule)):
        learnt = Program(trace, [returned] if single else returned), single
    device._calls.put(key, learnt)
    return learnt


def _apply(trace: Trace, rule: Callable[..., Any], args: Any, kwargs: dict[str, Any], out: Any = None) -> Any:
    if trace.depth:
        return rule(*args, **kwargs)
    args, kwargs = _uploaded(trace.device, rule, args, kwargs)
    first = len(trace.sizes)
    trace.depth += 1
    try:
        with _naming(_name(rule)):
            if kwargs.get("device") not in (None, trace.device):
                raise mixed_devices(trace.device, kwargs["device"])
            returned = rule(*args, **kwargs)
            single = isinstance(returned, Tensor)
            results = [trace.fresh(tensor, first) for tensor in ([returned] if single else returned)]
            if out is not None:
                targets = check_out(out, [tensor._layout for tensor in results], trace.device)
                results = [replace_traced(trace, *pair) for pair in zip(targets, results, strict=True)]
    finally:
        trace.depth -= 1
    return results[0] if single else tuple(results)


def _uploaded(
    device: Device, rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments with arrays made into tensors where they are operands, and into lists elsewhere."""
    signature = _signature(rule)
    with _naming(_name(rule)):
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(str(error)) from None
        for name, value in bound.arguments.items():
            is_operand = "Operand" in signature.parameters[name].annotation
            convert = device.tensor if is_operand else lambda array: array.tolist()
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
