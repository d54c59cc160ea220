"""Making the OrtSession, and saying what is wrong with a model that cannot be used."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from pydxml.onnx import _protobuf
from pydxml.onnx._api import Runtime
from pydxml.onnx._info import ValueInfo
from pydxml.onnx._options import Options, native_options
from pydxml.raw import ArgumentError, OrtError, UnsupportedError, ort
from pydxml.runtime._device import Device

_MAX_MODEL_BYTES = 2**31 - 1  # protobuf's limit
_NO_GRAPH = "No graph was found", "does not have a graph"


def create_session(runtime: Runtime, model: Path | bytes, options: Options, device: Device) -> ort.OrtSession:
    name = "the model" if isinstance(model, bytes) else f"the model {model}"
    _check_size(model, name)
    with ExitStack() as stack:
        native = native_options(runtime, stack, options, device)
        try:
            if isinstance(model, bytes):
                return runtime.api.CreateSessionFromArray(runtime.environment, model, len(model), native)
            return runtime.api.CreateSession(runtime.environment, model, native)
        except OrtError as error:
            if error.code == ort.ORT_INVALID_PROTOBUF or any(words in error.message for words in _NO_GRAPH):
                raise ArgumentError(f"{name} is not an ONNX model, or it is cut short: {error.message}") from None
            if error.code == ort.ORT_RUNTIME_EXCEPTION:
                _check_external_data(model, name)
            raise


def refuse_float16(model: Path | bytes, ends: Iterable[ValueInfo], device: Device) -> None:
    use = next((f"the tensor {info.name!r}" for info in ends if info.element_type == "FLOAT16"), None)
    with _protobuf.opened(model) as message:
        use = use or _protobuf.float16_use(message)
    if use:
        raise UnsupportedError(
            f"the model has FP16 ({use}), which is refused: {device.float16.reason}. force_float16=True overrides this"
        )


def _check_size(model: Path | bytes, name: str) -> None:
    if isinstance(model, Path) and not model.is_file():
        raise ArgumentError(f"{name} {'is a folder, not a file' if model.is_dir() else 'does not exist'}")
    size = len(model) if isinstance(model, bytes) else model.stat().st_size
    if not size:
        raise ArgumentError(f"{name} is empty")
    if size > _MAX_MODEL_BYTES:
        raise ArgumentError(f"{name} has {size:,} bytes, and ONNX's limit is 2 GiB; save its weights as external data")


def _check_external_data(model: Path | bytes, name: str) -> None:
    """The DirectML provider reports a weights file that it cannot read as a bare E_FAIL."""
    with _protobuf.opened(model) as message:
        files = _protobuf.external_files(message)
    for location, needed in files.items():
        if isinstance(model, bytes):
            raise ArgumentError(f"{name} keeps its weights in {location}, so give its path rather than its bytes")
        path = model.parent / location
        if not path.is_file():
            raise ArgumentError(f"{name} keeps its weights in {path}, which does not exist")
        if (size := path.stat().st_size) < needed:
            raise ArgumentError(f"{name} keeps {needed:,} bytes of weights in {path}, which has only {size:,}")
