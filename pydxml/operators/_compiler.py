"""From a description to a kernel on a device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pydxml.operators._description import Description, build
from pydxml.operators._hazards import refuse_hazards
from pydxml.raw import ArgumentError, HResultError, OutOfMemoryError, UnsupportedError, directml
from pydxml.raw.directml_operators import OPERATORS
from pydxml.runtime._device import Device
from pydxml.runtime._kernel import Kernel
from pydxml.runtime._native import level_numbers
from pydxml.runtime._types import DType


def check_type(device: Device, dtype: DType, name: str) -> None:
    if dtype not in device.dtypes:
        types = ", ".join(map(str, device.dtypes))
        raise UnsupportedError(f"{name} is {dtype}, but {device.adapter.description!r} computes only with {types}")
    if dtype == np.dtype("float16") and not device._force_float16 and not device.float16:
        raise UnsupportedError(
            f"{name} is float16, which is refused: {device.float16.reason}. Device(force_float16=True) overrides this"
        )


def check_supported(device: Device, description: Description) -> None:
    refuse_hazards(description)
    needed = level_numbers(OPERATORS[description.operator].level)
    if needed > device.feature_level:
        raise UnsupportedError(
            "{} needs DirectML feature level {}.{}, and {!r} has {}.{}".format(
                description.operator, *needed, device.adapter.description, *device.feature_level
            )
        )
    for name, tensor in (*description.tensors("input"), *description.tensors("output")):
        if tensor:
            check_type(device, tensor.layout.dtype, name)


def create_operator(device: Device, description: Description) -> directml.IDMLOperator:
    """DirectML's own check of a description, which involves no driver."""
    check_supported(device, description)
    try:
        return device._queue.dml.CreateOperator(build(description), directml.IDMLOperator)
    except HResultError as error:
        device._queue.check_removal()
        if error.name != "E_INVALIDARG":
            raise
    refusal = ArgumentError(
        "DirectML at feature level {}.{} rejects {}. The reference page of {} lists the constraints".format(
            *device.feature_level, description, OPERATORS[description.operator].desc
        )
    )
    raise device._queue.explained(refusal)


def execution_flags(device: Device) -> int:
    return 0 if device.metacommands else directml.DML_EXECUTION_FLAG_DISABLE_META_COMMANDS


@contextmanager
def compiling(device: Device, what: object) -> Iterator[None]:
    """Name the operator and the adapter if the driver fails."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except HResultError as error:
        device._queue.check_removal()
        failure = UnsupportedError(f"{device.adapter.description!r} cannot compile {what}: {error}")
        raise device._queue.explained(failure) from error


def kernel_for(device: Device, description: Description) -> Kernel:
    """The cached kernel. The caller holds the queue's lock."""
    key = repr(description)  # unlike equality, it tells 0.0 from -0.0 and matches NaN with itself
    if kernel := device._kernels.get(key):
        return kernel
    with create_operator(device, description) as operator, compiling(device, description):
        compiled = device._queue.dml.CompileOperator(operator, execution_flags(device), directml.IDMLCompiledOperator)
    compiled.SetName(description.operator)  # for PIX and the debug layer
    kernel = Kernel(device._recorder, compiled, description.sizes("input"), description.sizes("output"))
    return device._kernels.put(key, kernel)
