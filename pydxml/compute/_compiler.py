"""From a description to a kernel on a device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pydxml.compute._description import Description, build
from pydxml.compute._faults import refuse_hazards
from pydxml.compute._levels import NEWEST, Level, need
from pydxml.raw import ArgumentError, HResultError, OutOfMemoryError, UnsupportedError, directml
from pydxml.raw.directml_operators import OPERATORS
from pydxml.runtime import DType, Operator, Storages, Stream

_NEWER_DIRECTML = (
    "For a newer DirectML, install onnxruntime-directml (on ARM64, onnxruntime-windowsml), or set PYDXML_DIRECTML to "
    "the file from the Microsoft.AI.DirectML NuGet package"
)


def level_advice(stream: Stream) -> str:
    """A sentence to follow a refusal by DirectML, if a newer one might not refuse."""
    if stream.feature_level >= NEWEST:
        return ""
    return " Feature levels after {}.{} accept more. {}.".format(*stream.feature_level, _NEWER_DIRECTML)


def check_type(stream: Stream, dtype: DType, name: str) -> None:
    if dtype not in stream.dtypes:
        types = ", ".join(map(str, stream.dtypes))
        raise UnsupportedError(f"{name} is {dtype}, but {stream.name} computes only with {types}")
    if dtype == np.dtype("float16") and not stream.settings.force_float16 and not stream.float16:
        raise UnsupportedError(
            f"{name} is float16, which is refused: {stream.float16.reason}. Device(force_float16=True) overrides this"
        )


def check_supported(stream: Stream, description: Description, level: Level) -> None:
    refuse_hazards(description)
    if level < NEWEST and (needed := need(description)).level > level:
        raise UnsupportedError(
            "{} needs DirectML feature level {}.{}, and {} has {}.{} with {}. {}".format(
                needed.what, *needed.level, stream.name, *level, directml.library.path, _NEWER_DIRECTML
            )
        )
    for name, tensor in (*description.tensors("input"), *description.tensors("output")):
        if tensor:
            check_type(stream, tensor.layout.dtype, name)


def create_operator(stream: Stream, description: Description) -> directml.IDMLOperator:
    """DirectML's own check of a description, which involves no driver."""
    check_supported(stream, description, stream.feature_level)
    try:
        return stream.dml.CreateOperator(build(description), directml.IDMLOperator)
    except HResultError as error:
        stream.check_removal()
        if error.name != "E_INVALIDARG":
            raise
    refusal = ArgumentError(
        "DirectML at feature level {}.{} rejects {}. The reference page of {} lists the constraints.{}".format(
            *stream.feature_level, description, OPERATORS[description.operator].desc, level_advice(stream)
        )
    )
    raise stream.explained(refusal)


def execution_flags(stream: Stream) -> int:
    return 0 if stream.settings.metacommands else directml.DML_EXECUTION_FLAG_DISABLE_META_COMMANDS


@contextmanager
def compiling(stream: Stream, what: object) -> Iterator[None]:
    """Name the operator and the adapter if the driver fails."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except HResultError as error:
        stream.check_removal()
        failure = UnsupportedError(f"{stream.name} cannot compile {what}: {error}")
        raise stream.explained(failure) from error


def compile_operator(stream: Stream, description: Description, flags: int = 0, owned: Storages = ()) -> Operator:
    """`owned` has the memory of each input that DirectML keeps a copy of, else None."""
    with stream.lock, create_operator(stream, description) as operator, compiling(stream, description):
        compiled = stream.dml.CompileOperator(operator, flags | execution_flags(stream), directml.IDMLCompiledOperator)
    compiled.SetName(description.operator)  # for PIX and the debug layer
    return stream.operator(compiled, description.sizes("input"), description.sizes("output"), owned)
