"""Running ONNX models over a model file's resources."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pydxml.compute import MAX_ELEMENTS, Layout, Shape, Tensor, dense, memory_of, tensor_over
from pydxml.dispatch._context import Context, Job, Work
from pydxml.dispatch._lines import onnx_binding_text
from pydxml.dispatch._options import OPTIMIZATION_LEVELS
from pydxml.dispatch._records import Binding, Dispatch, OnnxModel
from pydxml.onnx import LOG_LEVELS, Session, ValueInfo, complaint, free_axes
from pydxml.raw import OrtError, UnsupportedError, suggestion
from pydxml.runtime import DML_TYPES, Array, host_dtype

_LOG_LEVELS: list[Any] = list(LOG_LEVELS)
_FREE = -1


class _End(NamedTuple):
    """An input or an output, and what it is bound to. `origin` is "explicit", "implicit", "deferred", or empty."""

    info: ValueInfo
    side: str
    shape: Shape
    origin: str
    resource: str | None
    is_shaped: bool  # by the model file or a flag

    @property
    def on_device(self) -> bool:
        return self.info.kind == "tensor" and self.info.dtype in DML_TYPES

    @property
    def is_bound(self) -> bool:
        return self.origin in ("explicit", "implicit")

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
            optimization=OPTIMIZATION_LEVELS[optimization],
            log_level=_LOG_LEVELS[model.logging_level if options.logging_level is None else options.logging_level],
            profile=options.profile,
            cpu_fallback="allow",
            custom_operators=options.custom_operators,
            self_check=False,  # what is timed is DirectML's own work
            fast_math=True,
        )
        context.cleanup.callback(session.close)  # which also writes the profile
        self.names = [info.name for info in (*session.inputs, *session.outputs)]
        if text := complaint(session.cpu_nodes, f"DirectML on {context.device.adapter.description!r}"):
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
        end = _End(
            info, side, shape if info.kind == "tensor" else (), origin, resource.name if resource else None, bool(given)
        )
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
        context, options = self._context, self._context.options
        if options.print_onnx_bindings:
            for end in ends:
                context.console.say(str(end))
        inputs, out = (
            {end.info.name: self._memory(end) for end in ends if end.side == side and end.is_bound}
            for side in ("Input", "Output")
        )
        out = {name: memory for name, memory in out.items() if memory.dtype != object}
        deferred = {end.resource: end.info for end in ends if end.resource and end.origin != "explicit"}
        names = [
            end.info.name
            for end in ends
            if end.side == "Output" and (end.info.dtype is not None or end.info.name in out)
        ]
        bound = self._session.bind(inputs, names or None, out=out, as_tensors=True)
        results: dict[str, Any] = {}

        def dispatch() -> None:
            results.update(bound.run())

        def resolved() -> Iterator[tuple[str, ValueInfo, Any]]:
            return (
                (key, info, results[info.name]) for key, info in deferred.items() if results.get(info.name) is not None
            )

        def say_resolved() -> None:
            for _, info, values in resolved() if options.print_onnx_bindings else ():
                context.console.say(onnx_binding_text("Output", info.name, "resolved", info.element_type, values.shape))

        try:
            yield Work(dispatch, say_resolved)
        except OrtError as error:
            unshaped = (end.info for end in ends if end.side == "Input" and not end.is_shaped)
            if guessed := ", ".join(dict.fromkeys(name for info in unshaped for name in free_axes(info))):
                error.add_note(f"These free dimensions were set to 1: {guessed}. Give their sizes with -f NAME:SIZE.")
            raise
        context.deferred.update(
            {key: each.numpy() if isinstance(each, Tensor) else each for key, _, each in resolved()}
        )

    def _memory(self, end: _End) -> Tensor | Array:
        context, info = self._context, end.info
        if not end.on_device or 0 in end.shape:
            if info.dtype is None:
                raise UnsupportedError(f"the model has {info}, which NumPy has no type for")
            return np.full(end.shape, "" if info.element_type == "STRING" else 0, host_dtype(info.dtype))
        if end.origin == "implicit":
            zeros = context.upload(info.name, np.empty(0, "u1"), end.layout.nbytes)
            return tensor_over(context.device, memory_of(zeros), end.layout)
        assert end.resource is not None
        return context.view(end.resource, end.layout)


def _fits(shape: Shape, declared: Shape) -> bool:
    return len(shape) == len(declared) and all(
        size >= 0 and wanted in (_FREE, size) for size, wanted in zip(shape, declared, strict=True)
    )
