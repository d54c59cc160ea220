"""`device.compile`: a function traced into one graph for each kind of call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

from pydxml.operators._arguments import freeze, substitute
from pydxml.operators._graph import compile_graph, needed_nodes, ownable
from pydxml.operators._trace import ACTIVE, Trace, mixed_devices
from pydxml.raw import ArgumentTypeError
from pydxml.runtime._cache import Cache
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Layout
from pydxml.runtime._pool import Storage
from pydxml.runtime._registry import OPERATORS
from pydxml.runtime._tensor import Tensor

CACHED_GRAPHS = 32


class Graph:
    """Made and run under the queue's lock."""

    def __init__(self, device: Device, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        trace = Trace(device)
        args, kwargs = substitute((args, kwargs), trace.argument)
        outputs: list[int] = []
        self._results: list[tuple[Layout, int]] = []  # with the bytes that each needs

        def output(tensor: Tensor) -> Tensor:
            tensor = trace.fresh(tensor, trace.arguments)
            if trace.value_of(tensor) in outputs:
                tensor = tensor.copy()  # results share no memory, and an edge leaves the graph only once
            value = trace.value_of(tensor)
            self._results.append((tensor._layout, trace.sizes[value]))
            outputs.extend([value] if tensor.size else [])
            return tensor

        with trace.active():
            returned = substitute(function(*args, **kwargs), output, lambda array: output(device.tensor(array)))
        if not self._results:
            raise ArgumentTypeError(
                f"a compiled function must return tensors, alone or in tuples, lists and dicts, not {returned!r}"
            )
        # Only its structure is kept, not the trace or the weights.
        self._returned = substitute(returned, lambda tensor: object.__new__(Tensor))
        nodes = needed_nodes(trace.nodes, outputs)
        used = {value for node in nodes for value in node.inputs}
        self._arguments = [value for value in range(trace.arguments) if value in used]
        weights = {value: storage for value, storage in trace.constants.items() if value in used}
        owned = ownable(nodes, weights)
        self._kernel = (
            compile_graph(device, nodes, [*self._arguments, *weights], outputs, owned, replay=True) if nodes else None
        )
        # The others are copied too, so that no weight follows later changes.
        self._weights: list[Storage | None] = [
            None if value in owned else device._transfers.duplicate(weights[value]) for value in weights
        ]

    def run(self, device: Device, tensors: list[Tensor]) -> Any:
        results, outputs = [], []
        for layout, nbytes in self._results:
            storage = device._pool.allocate(nbytes)
            results.append(Tensor._make(device, storage, layout, 0))
            if 0 not in layout.shape:  # an empty tensor is no output of the graph
                outputs.append(storage)
        if self._kernel:
            self._kernel.dispatch([tensors[value]._readable() for value in self._arguments] + self._weights, outputs)
        if type(self._returned) is Tensor:
            return results[0]
        made = iter(results)
        return substitute(self._returned, lambda _: next(made))


def compile_function(device: Device, function: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(function):
        raise ArgumentTypeError(f"compile takes a function, not {function!r}")
    graphs: Cache[Graph] = Cache(CACHED_GRAPHS)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if (trace := ACTIVE.get()) is not None:  # inside another compiled function, whose graph this joins
            if trace.device is not device:
                raise mixed_devices(trace.device, device)
            args, kwargs = substitute((args, kwargs), lambda tensor: tensor, device.tensor)
            return function(*args, **kwargs)
        found: list[Any] = []
        key = freeze(args, found), freeze(kwargs, found) if kwargs else None
        for each in found:
            if type(each) is not Tensor:
                args, kwargs = substitute((args, kwargs), lambda tensor: tensor, device.tensor)
                return call(*args, **kwargs)
            if each._device is not device:
                raise mixed_devices(device, each._device)
        with device._queue.lock:
            device._queue.check_open()
            graph = graphs.get(key) or graphs.put(key, Graph(device, function, args, kwargs))
            return graph.run(device, found)

    return call


OPERATORS["compile"] = cast(Any, compile_function)
