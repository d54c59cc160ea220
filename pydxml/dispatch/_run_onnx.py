"""Running ONNX models over a model file's resources."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from pydxml.dispatch._context import Context, Job, Work
from pydxml.dispatch._lines import onnx_binding_text
from pydxml.dispatch._records import Binding, Dispatch, OnnxModel
from pydxml.onnx import _binding
from pydxml.onnx._api import addresses, held, runtime
from pydxml.onnx._info import TYPE_NAMES, ValueInfo
from pydxml.onnx._instance import Instance
from pydxml.onnx._options import LOG_LEVELS, OPTIMIZATIONS
from pydxml.onnx._placement import complaint
from pydxml.onnx._session import Session
from pydxml.onnx._values import to_host, type_and_shape
from pydxml.operators._description import suggestion
from pydxml.raw import OrtError, ort
from pydxml.runtime._layout import MAX_ELEMENTS, Layout, Shape, dense
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import DML_TYPES

_OPTIMIZATIONS: dict[int, Any] = {number: name for name, number in OPTIMIZATIONS.items()}
_OPTIMIZATIONS[ort.ORT_ENABLE_LAYOUT] = "all"
_LOG_LEVELS: list[Any] = list(LOG_LEVELS)
_ELEMENT_TYPES = {name: number for number, name in TYPE_NAMES.items()}
_FREE = -1
_graph_ids = itertools.count()  # a captured graph names its buffers, so it serves one command only


class _End(NamedTuple):
    """An input or an output, and what it is bound to. `origin` is "explicit", "implicit", "deferred", or empty."""

    info: ValueInfo
    side: str
    shape: Shape
    origin: str
    resource: str | None

    @property
    def on_device(self) -> bool:
        return self.info.kind == "tensor" and self.info.dtype in DML_TYPES

    @property
    def layout(self) -> Layout:
        assert self.info.dtype is not None
        return dense(self.info.dtype, self.shape)

    def __str__(self) -> str:
        where = self.origin and f"{self.origin} ({'DirectX' if self.on_device else 'CPU'})"
        element_type = self.info.element_type if self.info.kind == "tensor" else "UNDEFINED"
        return onnx_binding_text(self.side, self.info.name, where, element_type, self.shape)


class OnnxRunner:
    def __init__(self, context: Context, model: OnnxModel) -> None:
        self._context, options = context, context.options
        optimization = model.optimization_level if options.optimization_level is None else options.optimization_level
        self._session = session = Session(
            model.source,
            context.device,
            free_dimensions={**model.name_overrides, **options.free_dimensions},
            free_denotations={**model.denotation_overrides, **options.free_denotations},
            config={**model.config, **options.config},
            optimization=_OPTIMIZATIONS[optimization],
            log_level=_LOG_LEVELS[model.logging_level if options.logging_level is None else options.logging_level],
            profile=options.profile,
            cpu_fallback="allow",
            custom_operators=options.custom_operators,
        )
        context.cleanup.callback(session.close)  # which also writes the profile
        self.names = [info.name for info in (*session.inputs, *session.outputs)]
        if text := complaint(session.cpu_nodes, context.device.adapter.description):
            context.console.warn(f"Warning: '{model.name}': {text}")

    def prepare(self, command: Dispatch) -> Job:
        context = self._context
        for name, bindings in command.bindings.items():
            for binding in bindings[:1]:
                if name not in self.names:
                    problem = f"the model has no input or output {name!r}{suggestion(name, self.names)}"
                    if context.model.resources[binding.resource].deferred:
                        raise context.mistake(binding.where, problem)
                    context.console.warn(f"Warning: {context.mistake(binding.where, problem)}")
                elif binding.element_offset:
                    problem = "elementOffset is ignored: ONNX Runtime binds a resource from its start"
                    context.console.warn(f"Warning: {context.mistake(binding.where, problem)}")
        sides = {"Input": self._session.inputs, "Output": self._session.outputs}
        return self._job([self._plan(command, info, side) for side, infos in sides.items() for info in infos])

    def _plan(self, command: Dispatch, info: ValueInfo, side: str) -> _End:
        context = self._context
        binding: Binding | None = next(iter(command.bindings.get(info.name, ())), None)
        resource = None if binding is None else context.model.resources[binding.resource]
        where, is_input = command.where if binding is None else binding.where, side == "Input"

        given = context.options.shapes.get(info.name) or (binding.shape if binding else None)
        declared = tuple(size if isinstance(size, int) else _FREE for size in info.shape or ())
        if given and info.shape is not None and not _fits(given, declared):
            raise context.mistake(where, f"the shape is {list(given)}, but the model has {info}")
        shape = given or (tuple(1 if size == _FREE else size for size in declared) if is_input else declared)
        static = info.kind == "tensor" and _FREE not in shape and bool(is_input or given or info.shape is not None)
        origin = "implicit" if static else "" if is_input else "deferred"
        end = _End(info, side, shape if info.kind == "tensor" else (), origin, resource.name if resource else None)
        if static and dense(np.dtype("u1"), shape).size > MAX_ELEMENTS:
            raise context.mistake(where, f"{info.name!r} has shape {list(shape)}, past {MAX_ELEMENTS:,} elements")

        if resource is None:
            if is_input and not static and not info.optional:
                raise context.mistake(where, f"the input {info} is no tensor, and a model file can bind only those")
            return end
        refusal = f"Binding resource '{resource.name}' to tensor '{info.name}' is invalid because"
        if resource.deferred:
            if is_input or info.kind != "tensor":
                raise context.mistake(where, f"{refusal} a deferred resource can only take an output tensor.")
            return end
        if not end.on_device:
            raise context.mistake(where, f"{refusal} the ONNX model tensor's data type is not supported by DML.")
        if not static:
            raise context.mistake(where, f"{refusal} the tensor shape is not static. Give the binding a shape.")
        if end.layout.nbytes > resource.nbytes:
            sizes = f"{end.layout} needs {end.layout.nbytes} bytes, and the resource has {resource.nbytes}."
            raise context.mistake(where, f"{refusal} {sizes}")
        return end._replace(origin="explicit")

    @contextmanager
    def _job(self, ends: Sequence[_End]) -> Iterator[Work]:
        context, instance = self._context, self._session._instance
        if context.options.print_onnx_bindings:
            for end in ends:
                context.console.say(str(end))
        # The instance closes it first if the device is removed: values must not outlive their session.
        with instance._handles.enter_context(ExitStack()) as stack:
            try:
                bound = _Bound(context, instance, stack, ends)
                yield Work(bound.dispatch, bound.say_resolved)
                context.deferred.update(bound.deferred_values())
            except OrtError as error:
                instance._explain(error)
                raise
            finally:
                if not context.device.closed:
                    context.device.synchronize()


class _Bound(_binding.Binding):
    """An OrtIoBinding that lasts for all the iterations of a command."""

    def __init__(self, context: Context, instance: Instance, stack: ExitStack, ends: Sequence[_End]) -> None:
        self._context, self._instance, self._stack = context, instance, stack
        self._written = {end.resource for end in ends if end.side == "Output"}
        self._snapshots: list[tuple[Tensor, Tensor]] = []
        self._runtime = runtime()
        self._run_options = instance._new_run_options(next(_graph_ids))
        values = [(end, self._value(end)) for end in ends if end.origin in ("explicit", "implicit")]
        context.device.flush()  # binding an input of a CPU node reads it at once
        inputs = {end.info.name: value for end, value in values if end.side == "Input"}
        super().__init__(self._runtime, stack, instance._session, inputs, instance.outputs)
        for end, value in values:
            if end.side == "Output":
                self._runtime.api.BindOutput(self._native, end.info.name, value)
        self._deferred = {end.resource: end.info for end in ends if end.resource and end.origin != "explicit"}

    def dispatch(self) -> None:
        for snapshot, tensor in self._snapshots:
            self._context.device._transfers.copy(snapshot._span(), tensor._span())
        self._context.device._queue.flush()  # ONNX Runtime submits its own lists, which must follow ours
        self._runtime.api.RunWithBinding(self._session, self._run_options, self._native)

    def say_resolved(self) -> None:
        if self._context.options.print_onnx_bindings:
            for _, info, value in self._results():
                shape = type_and_shape(self._runtime.api, value, info.name)[1]
                self._context.console.say(onnx_binding_text("Output", info.name, "resolved", info.element_type, shape))

    def deferred_values(self) -> Iterator[tuple[str, Any]]:
        for resource, info, value in self._results():
            if _binding.fits_a_tensor(info):
                yield (
                    resource,
                    self._to_tensor(value, info.name, self._context.device, self._instance._allocator).numpy(),
                )
            else:
                yield resource, to_host(self._runtime, value, info.name)

    def _results(self) -> Iterator[tuple[str, ValueInfo, ort.OrtValue]]:
        """Each deferred resource that has been computed."""
        api, allocator = self._runtime.api, self._runtime.allocator
        if not self._deferred or (self._context.options.iterations, self._context.options.milliseconds) == (0, None):
            return
        with ExitStack() as stack:
            array, count = api.GetBoundOutputValues(self._native, allocator)
            values = [held(stack, ort.OrtValue(each), api.ReleaseValue) for each in addresses(array, count)]
            api.AllocatorFree(allocator, array)
            for resource, info in self._deferred.items():
                if api.HasValue(value := values[self._outputs.index(info)]):
                    yield resource, info, value

    def _value(self, end: _End) -> ort.OrtValue:
        context, api = self._context, self._runtime.api
        if not end.on_device or 0 in end.shape:
            value = api.CreateTensorAsOrtValue(
                self._runtime.allocator, end.shape, _ELEMENT_TYPES[end.info.element_type]
            )
            held(self._stack, value, api.ReleaseValue)
            if end.info.element_type != "STRING":
                ctypes.memset(api.GetTensorMutableData(value), 0, api.GetTensorSizeInBytes(value))
            return value
        if end.origin == "implicit":
            zeros = context.upload(end.info.name, np.empty(0, "u1"), end.layout.nbytes)
            tensor = Tensor._make(context.device, zeros._memory(), end.layout, 0)
        else:
            assert end.resource is not None
            tensor = context.view(end.resource, end.layout)
            if end.side == "Input" and end.resource in self._written:  # a model cannot be trusted to work in place
                copy = Tensor._make(context.device, context.device._transfers.duplicate(tensor._span()), end.layout, 0)
                self._snapshots.append((copy, tensor))
                tensor = copy
        return _binding.from_tensor(self._runtime, self._stack, tensor)


def _fits(shape: Shape, declared: Shape) -> bool:
    return len(shape) == len(declared) and all(
        size >= 0 and wanted in (_FREE, size) for size, wanted in zip(shape, declared, strict=True)
    )
