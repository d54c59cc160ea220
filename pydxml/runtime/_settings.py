"""The settings that are fixed when native devices are made, and making them so."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pydxml.adapters import Adapter, create_d3d12_device, create_dml_device, find_adapter, luid_of
from pydxml.raw import ArgumentError, HResultError, IUnknown, UnsupportedError, d3d12, directml, one_of
from pydxml.runtime import _agility, _layers, _native
from pydxml.runtime._messages import Messages, explaining


@dataclass(frozen=True, kw_only=True)
class Settings:
    queue_type: str | None = None
    metacommands: bool = True
    force_float16: bool = False
    fast_math: bool = False
    debug: _layers.Debug = False
    agility_sdk: _agility.Choice = None
    minimum_feature_level: tuple[int, int] = (3, 0)
    disable_gpu_timeout: bool = False
    enable_dred: bool = False

    def __post_init__(self) -> None:
        one_of(self.debug, "debug", (False, True, "gpu"))


class Natives(NamedTuple):
    device: d3d12.ID3D12Device
    queue: d3d12.ID3D12CommandQueue
    dml: directml.IDMLDevice
    messages: Messages | None = None


def create_natives(adapter: Adapter, settings: Settings) -> Natives:
    queue_type = settings.queue_type
    allowed = ["compute"] if adapter.compute_only else list(_native.QUEUE_TYPES)
    if queue_type is not None and queue_type not in allowed:
        raise ArgumentError(f"queue_type is {queue_type!r}, but {adapter} takes {' or '.join(allowed)}")
    description = d3d12.D3D12_COMMAND_QUEUE_DESC(Type=_native.QUEUE_TYPES[queue_type or allowed[0]])
    if settings.disable_gpu_timeout:
        description.Flags = d3d12.D3D12_COMMAND_QUEUE_FLAG_DISABLE_GPU_TIMEOUT

    # A traceback that someone keeps must not keep the device, or the debug layer could not be turned on.
    with ExitStack() as on_failure:
        device = on_failure.enter_context(_create_device(adapter, settings))
        messages = Messages(device) if settings.debug else None
        with explaining(messages):
            queue = on_failure.enter_context(device.CreateCommandQueue(description, d3d12.ID3D12CommandQueue))
            dml = on_failure.enter_context((_layers.create_debug_dml_device if messages else create_dml_device)(device))
            _check_level(adapter, _native.feature_level(dml), settings.minimum_feature_level)
        on_failure.pop_all()
    return Natives(device, queue, dml, messages)


def adopt_natives(device: object, queue: object, dml: object) -> tuple[Adapter, Natives]:
    """References of our own to objects that other code made, and the adapter that they are on."""
    own_device = _native.own(device, d3d12.ID3D12Device, "d3d12_device")
    own_queue = _native.own(queue, d3d12.ID3D12CommandQueue, "queue")
    _native.check_parent(own_queue.GetDevice(d3d12.ID3D12Device), own_device, "queue")
    if own_queue.GetDesc().Type not in _native.QUEUE_TYPES.values():
        raise ArgumentError("queue must be a direct or a compute queue: no other kind can dispatch")
    own_dml = create_dml_device(own_device) if dml is None else _native.own(dml, directml.IDMLDevice, "dml_device")
    _native.check_parent(own_dml.GetParentDevice(d3d12.ID3D12Device), own_device, "dml_device")
    return find_adapter(luid=luid_of(own_device)), Natives(own_device, own_queue, own_dml)


def _create_device(adapter: Adapter, settings: Settings) -> d3d12.ID3D12Device:
    sdk = _agility.chosen(settings.agility_sdk)
    with _layers.lock, ExitStack() as stack:
        factory = stack.enter_context(_agility.create_factory(sdk)) if sdk else None
        if settings.debug:
            _layers.enable_debug_layer(adapter, settings.debug, factory)
        if settings.enable_dred:
            _layers.enable_dred(adapter, factory)
        if factory is None:
            return create_d3d12_device(adapter)[0]
        return create_d3d12_device(adapter, partial(_create_with, factory, f"{sdk} cannot be used on {adapter}"))[0]


def _create_with(
    factory: d3d12.ID3D12DeviceFactory, refusal: str, adapter: IUnknown, level: int, interface: type[d3d12.ID3D12Device]
) -> d3d12.ID3D12Device:
    try:
        return factory.CreateDevice(adapter, level, interface)
    except HResultError as error:
        if error.name != "DXGI_ERROR_ALREADY_EXISTS":
            raise
    raise UnsupportedError(
        f"{refusal}: its driver allows a process one device, and there is one with another runtime or other debug "
        "settings. Close that first"
    )


def _check_level(adapter: Adapter, level: tuple[int, int], minimum: tuple[int, int]) -> None:
    if level < minimum:
        raise UnsupportedError(
            "DirectML feature level {}.{} was asked for, and {} has {}.{} on {}".format(
                *minimum, directml.library.path, *level, adapter
            )
        )
