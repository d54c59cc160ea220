"""Whether a device can run a description, and values that would crash DirectML or hang the device."""

from __future__ import annotations

import math

from pydxml.compute.ir._description import Description, build
from pydxml.compute.ir._levels import NEWEST, need
from pydxml.raw import ArgumentError, HResultError, UnsupportedError, directml
from pydxml.raw.directml_operators import OPERATORS
from pydxml.runtime import Stream

MAX_WINDOW = 2**20
_DIVISORS = ("HeadCount", "QueryHeadCount", "KeyValueHeadCount")
_NEWER_DIRECTML = (
    "For a newer DirectML, install onnxruntime-directml (on ARM64, onnxruntime-windowsml), or set PYDXML_DIRECTML to "
    "the file from the Microsoft.AI.DirectML NuGet package"
)


def level_advice(stream: Stream) -> str:
    """A sentence to follow a refusal by DirectML, if a newer one might not refuse."""
    if stream.feature_level >= NEWEST:
        return ""
    return " Feature levels after {}.{} accept more. {}.".format(*stream.feature_level, _NEWER_DIRECTML)


def check_safe(stream: Stream, description: Description) -> None:
    """Refuse what no rewrite would make good."""
    _refuse_hazards(description)
    for name, tensor in (*description.tensors("input"), *description.tensors("output")):
        is_half = tensor and tensor.layout.dtype == "float16" and tensor.layout.dtype in stream.dtypes
        if is_half and not stream.settings.force_float16 and not stream.float16:
            raise UnsupportedError(
                f"{name} is float16, which is refused: {stream.float16.reason}. "
                "Device(force_float16=True) overrides this"
            )


def check_supported(stream: Stream, description: Description) -> None:
    check_safe(stream, description)
    if (level := stream.feature_level) < NEWEST and (needed := need(description)).level > level:
        raise UnsupportedError(
            "{} needs DirectML feature level {}.{}, and {} has {}.{} with {}. {}".format(
                needed.what, *needed.level, stream.name, *level, directml.library.path, _NEWER_DIRECTML
            )
        )
    for name, tensor in (*description.tensors("input"), *description.tensors("output")):
        if tensor and tensor.layout.dtype not in stream.dtypes:
            types = ", ".join(map(str, stream.dtypes))
            raise UnsupportedError(f"{name} is {tensor.layout.dtype}, but {stream.name} computes only with {types}")


def create_operator(stream: Stream, description: Description) -> directml.IDMLOperator:
    """DirectML's own check of a description, which involves no driver."""
    check_supported(stream, description)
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


def _refuse_hazards(description: Description) -> None:
    values = description.values
    for name in _DIVISORS:
        if values.get(name) == 0:
            raise ArgumentError(f"{name} is 0, but it must be at least 1")

    # These set the length of a shader's loop, which could keep the device busy for hours.
    reads = {
        "WindowSize": math.prod(values.get("WindowSize") or ()),
        "LocalSize": values.get("LocalSize", 0) ** (1 if values.get("CrossChannel") else 2),
        "MinimumSamplesPerOutput": values.get("MinimumSamplesPerOutput", 0) ** 2,
    }
    tensors = [tensor for role in ("input", "output") for _, tensor in description.tensors(role) if tensor]
    limit = max([MAX_WINDOW, *(tensor.layout.size for tensor in tensors)])
    for name, count in reads.items():
        if count > limit:
            raise ArgumentError(
                f"{name} is {values[name]}: {count:,} reads for each result, and the limit is {limit:,}"
            )
