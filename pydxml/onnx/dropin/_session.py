"""onnxruntime's InferenceSession, and putting it in the place of onnxruntime's own."""

from __future__ import annotations

import importlib
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from pydxml.onnx._options import NO_OPTIMIZERS
from pydxml.onnx._session import Session
from pydxml.onnx.dropin._options import SessionOptions, arguments_of, refuse
from pydxml.onnx.dropin._providers import directml_arguments, listed, wish_for
from pydxml.onnx.dropin._values import IOBinding, OrtValue, content_of
from pydxml.onnx.providers._choosing import wishes
from pydxml.onnx.providers._info import ValueInfo
from pydxml.onnx.providers._placement import CpuFallbackWarning
from pydxml.onnx.providers._places import CPU, DIRECTML
from pydxml.raw import ArgumentTypeError, Error, OrtError, ort, warn

_patches: list[Patch] = []


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """It also takes the keywords of `Session`. A `device` among them takes the place of `providers`."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        *,
        disabled_optimizers: Sequence[str] = (),
        enable_fallback: bool = True,
        read_config_from_model: bool = False,
        **arguments: Any,
    ) -> None:
        if read_config_from_model:
            refuse("read_config_from_model", "pass the model's settings as sess_options")
        self._model, self._options = path_or_bytes, SessionOptions() if sess_options is None else sess_options
        self._given = (_patches[-1].arguments if _patches else {}) | _checked(arguments)
        self._arguments = arguments_of(self._options, has_a_device="device" in self._given)
        if disabled_optimizers:
            self._arguments["config"][NO_OPTIMIZERS] = ",".join(disabled_optimizers)
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Any] | None = None
    ) -> None:
        """Load the model again. If that fails, nothing has changed."""
        asked, given = listed(providers, provider_options), self._given
        settings, entries = directml_arguments(asked.get(DIRECTML, {}))
        config = self._arguments["config"] | entries | {**(given.get("config") or {})}
        if "device" not in given and asked:
            settings["device"] = [wish_for(*each) for each in asked.items()]
        session = Session(self._model, **self._arguments | settings | given | {"config": config})
        if session.passed_over and "device" not in given and given.get("cpu_fallback") != "allow":
            reasons = "; ".join(session.passed_over.values())
            warn(
                f"the model runs with {session.provider}, since {reasons}",
                CpuFallbackWarning if session.provider == CPU else UserWarning,
            )
        self.session, self._asked = session, asked
        """The `Session` behind it."""

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        return self._run(output_names, input_feed, run_options, as_tensors=False)

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[OrtValue]:
        return [*map(OrtValue, self._run(output_names, input_dict_ort_values, run_options, as_tensors=None))]

    def _run(self, names: Any, feeds: Any, run_options: Any, as_tensors: bool | None) -> list[Any]:
        _check_terminate(run_options)
        if isinstance(names, str):
            raise ArgumentTypeError(f"output_names must be a list of names or None, not {names!r}")
        if isinstance(feeds, Mapping):
            feeds = {name: content_of(each, self.session) for name, each in feeds.items()}
        results = self.session.run(feeds, names or None, as_tensors=as_tensors)
        return [results[name] for name in names or results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread runs the model, and gives `callback` the results, `user_data`, and the error's text if any."""

        def work() -> None:
            try:
                results, failure = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not isinstance(iobinding, IOBinding):
            raise ArgumentTypeError(f"iobinding must come from this session's io_binding(), and is {iobinding!r}")
        _check_terminate(run_options)
        iobinding.run(self.session)

    def get_inputs(self) -> list[NodeArg]:
        return [*map(_node_arg, self.session.inputs)]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(_node_arg, self.session.outputs)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [*map(_node_arg, self.session.overridable)]

    def get_modelmeta(self) -> ModelMetadata:
        *texts, custom = vars(self.session.metadata).values()
        return ModelMetadata._make([*texts, {**custom}])

    def get_providers(self) -> list[str]:
        """The one that runs the model, and the CPU's, which has what that one leaves."""
        return [*dict.fromkeys([self.session.provider, CPU])]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {**self._asked.get(name, {})} for name in self.get_providers()}

    def get_session_options(self) -> Any:
        return self._options

    def end_profiling(self) -> str:
        return str(self.session.end_profiling()) if self._arguments["profile"] else ""

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on the CPU, so there is nothing to turn on or off."""

    enable_fallback = disable_fallback


def _checked(arguments: dict[str, Any]) -> dict[str, Any]:
    for name in arguments.keys() - {*inspect.signature(Session).parameters}:
        refuse(name, "neither onnxruntime's InferenceSession nor pydxml's Session has that argument")
    return arguments


def _check_terminate(run_options: Any) -> None:
    if run_options is not None and run_options.terminate:
        raise OrtError(ort.ORT_FAIL, "the run's options have `terminate` set", "OrtApi.Run", "ORT_FAIL")


def _node_arg(info: ValueInfo) -> NodeArg:
    return NodeArg(info.name, info.onnx_type, [*(info.shape or ())] if info.kind == "tensor" else [])


class Patch:
    """What `patch_onnxruntime` has done. `undo()` undoes it, and so does the end of a `with` block."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments, self._module = arguments, importlib.import_module("onnxruntime")
        ours = {"InferenceSession": InferenceSession, "SessionOptions": SessionOptions}
        self._theirs: dict[str, Any] = (
            _patches[0]._theirs if _patches else {name: getattr(self._module, name) for name in ours}
        )
        vars(self._module).update(ours)
        _patches.append(self)

    def undo(self) -> None:
        if self in _patches:
            _patches.remove(self)
            if not _patches:
                vars(self._module).update(self._theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch_onnxruntime(device: Any = None, **arguments: Any) -> Patch:
    """Make `onnxruntime.InferenceSession` and `SessionOptions` ours, for code that is imported or run from now on.

    Its sessions then run on `device`, whichever providers it asks for. The other arguments are those of `Session`.
    """
    wishes(device, None, {})  # a mistake shows here, and not deep in another package
    return Patch(_checked({"device": device, **arguments}))
