"""A shader's root signature and pipeline state on one device."""

from __future__ import annotations

import ctypes
from typing import TypeVar

from pydxml.hlsl._reflection import Reflection
from pydxml.raw import ArgumentError, HResultError, OutOfMemoryError, Struct, UnsupportedError, d3d12, dxc
from pydxml.runtime._queue import Queue

Answer = TypeVar("Answer", bound=Struct)

_RANGES = {
    "srv": d3d12.D3D12_DESCRIPTOR_RANGE_TYPE_SRV,
    "uav": d3d12.D3D12_DESCRIPTOR_RANGE_TYPE_UAV,
    "cbv": d3d12.D3D12_DESCRIPTOR_RANGE_TYPE_CBV,
}
# A need that bytecode can state, in words, and the set of options and the field that say whether a device meets it.
_FEATURES = {
    dxc.D3D_SHADER_REQUIRES_DOUBLES: ("doubles", "", "DoublePrecisionFloatShaderOps"),
    dxc.D3D_SHADER_REQUIRES_TYPED_UAV_LOAD_ADDITIONAL_FORMATS: (
        "loads from typed UAVs of more than one number",
        "",
        "TypedUAVLoadAdditionalFormats",
    ),
    dxc.D3D_SHADER_REQUIRES_WAVE_OPS: ("wave operations", "1", "WaveOps"),
    dxc.D3D_SHADER_REQUIRES_INT64_OPS: ("64-bit integers", "1", "Int64ShaderOps"),
    dxc.D3D_SHADER_REQUIRES_NATIVE_16BIT_OPS: ("16-bit types", "4", "Native16BitShaderOpsSupported"),
}


def ask(queue: Queue, feature: int, data: Answer) -> Answer | None:
    """A device's answer, or None if it does not know the question."""
    failed = queue.device.abi.CheckFeatureSupport(feature, ctypes.addressof(data), ctypes.sizeof(data)) < 0
    return None if failed else data


class Pipeline:
    """The root signature is one table, with the bindings in their order. It holds no reference to the queue."""

    def __init__(self, queue: Queue, bytecode: bytes, reflection: Reflection, name: str) -> None:
        if not any(bytecode[4:20]):
            advice = "compile it without -Vd, and with dxil.dll beside a DXC older than 1.8.2502"
            raise ArgumentError(f"{name} is not signed, so Direct3D will not run it: {advice}")
        _check_features(queue, reflection, name)
        self.descriptors = sum(binding.count for binding in reflection.bindings.values())
        code = d3d12.D3D12_SHADER_BYTECODE(ctypes.create_string_buffer(bytecode, len(bytecode)), len(bytecode))
        try:
            self.root = _root_signature(queue.device, reflection)
            description = d3d12.D3D12_COMPUTE_PIPELINE_STATE_DESC(self.root, code)
            self.state = queue.device.CreateComputePipelineState(description, d3d12.ID3D12PipelineState)
        except HResultError as error:
            queue.check_removal()
            if isinstance(error, OutOfMemoryError):
                raise
            cause = _model_gap(queue, reflection) or "it needs what the device lacks, or its bytecode is damaged"
            raise queue.explained(UnsupportedError(f"{queue.name} cannot run {name}: {cause} ({error})")) from error
        queue.children.add(self)

    def close(self) -> None:
        self.state.close()
        self.root.close()


def _model_gap(queue: Queue, reflection: Reflection) -> str | None:
    """Asked only to explain a refusal: Direct3D checks the model itself, and a driver may run more than it reports."""
    major, minor = reflection.model
    wanted = major << 4 | minor
    model = ask(queue, d3d12.D3D12_FEATURE_SHADER_MODEL, d3d12.D3D12_FEATURE_DATA_SHADER_MODEL(wanted))
    if model is None or (highest := model.HighestShaderModel) >= wanted:
        return None
    has = f"reports {highest >> 4}.{highest & 15}" if highest else "runs no shaders"
    return f"it is for shader model {major}.{minor}, and the device {has}"


def _check_features(queue: Queue, reflection: Reflection, name: str) -> None:
    for flag, (words, number, field) in _FEATURES.items():
        if reflection.requires & flag:
            question = getattr(d3d12, f"D3D12_FEATURE_DATA_D3D12_OPTIONS{number}")()
            options = ask(queue, getattr(d3d12, f"D3D12_FEATURE_D3D12_OPTIONS{number}"), question)
            if options is None or not getattr(options, field):
                raise UnsupportedError(f"{name} needs {words}, which {queue.name} lacks")


def _root_signature(device: d3d12.ID3D12Device, reflection: Reflection) -> d3d12.ID3D12RootSignature:
    append = d3d12.D3D12_DESCRIPTOR_RANGE_OFFSET_APPEND
    ranges = [
        d3d12.D3D12_DESCRIPTOR_RANGE(_RANGES[binding.kind], binding.count, binding.register, binding.space, append)
        for binding in reflection.bindings.values()
    ]
    description = d3d12.D3D12_ROOT_SIGNATURE_DESC()
    if ranges:
        table = d3d12.D3D12_ROOT_PARAMETER(ParameterType=d3d12.D3D12_ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE)
        table.DescriptorTable = d3d12.D3D12_ROOT_DESCRIPTOR_TABLE(len(ranges), ranges)
        description = d3d12.D3D12_ROOT_SIGNATURE_DESC(1, [table])
    # Version 1.0 promises the driver nothing about when data changes.
    blob, _ = d3d12.D3D12SerializeRootSignature(description, d3d12.D3D_ROOT_SIGNATURE_VERSION_1)
    with blob:
        return device.CreateRootSignature(0, blob.GetBufferPointer(), blob.GetBufferSize(), d3d12.ID3D12RootSignature)
