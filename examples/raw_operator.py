"""Runs one operator, the square root of eight floats, through the raw layer: every step that C++ would take."""

import ctypes
import struct

from pydxml import d3dx
from pydxml.raw import d3d12, directml, dxgi

VALUES = [0.0, 1.0, 4.0, 9.0, 16.0, 25.0, 36.0, 49.0]
FORMAT = f"{len(VALUES)}f"
SIZE = struct.calcsize(FORMAT)

adapter = dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1).EnumAdapters1(0)
device = d3d12.D3D12CreateDevice(adapter, d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device)
dml = directml.DMLCreateDevice(device, directml.DML_CREATE_DEVICE_FLAG_NONE, directml.IDMLDevice)

DIRECT = d3d12.D3D12_COMMAND_LIST_TYPE_DIRECT
queue = device.CreateCommandQueue(d3d12.D3D12_COMMAND_QUEUE_DESC(DIRECT), d3d12.ID3D12CommandQueue)
allocator = device.CreateCommandAllocator(DIRECT, d3d12.ID3D12CommandAllocator)
commands = device.CreateCommandList(0, DIRECT, allocator, None, d3d12.ID3D12GraphicsCommandList)
recorder = dml.CreateCommandRecorder(directml.IDMLCommandRecorder)

UAV = d3d12.D3D12_RESOURCE_STATE_UNORDERED_ACCESS
in_use: list[object] = []  # what the GPU needs until the fence is reached


def new_buffer(size: int, heap: int = d3d12.D3D12_HEAP_TYPE_DEFAULT, state: int = UAV) -> d3d12.ID3D12Resource:
    is_on_gpu = heap == d3d12.D3D12_HEAP_TYPE_DEFAULT
    description = d3dx.buffer_description(size, d3d12.D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS * is_on_gpu)
    properties, first = d3d12.D3D12_HEAP_PROPERTIES(heap), d3d12.D3D12_RESOURCE_STATE_COMMON if is_on_gpu else state
    buffer = device.CreateCommittedResource(properties, 0, description, first, None, d3d12.ID3D12Resource)
    if is_on_gpu:
        commands.ResourceBarrier([d3dx.transition_barrier(buffer, first, state)])
    in_use.append(buffer)
    return buffer


def new_table(work: directml.IDMLDispatchable) -> directml.IDMLBindingTable:
    """A binding table in a descriptor heap of its own, with the scratch memory that the work asks for."""
    needs = work.GetBindingProperties()
    count = max(needs.RequiredDescriptorCount, 1)
    description = d3d12.D3D12_DESCRIPTOR_HEAP_DESC(
        d3d12.D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, count, d3d12.D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE
    )
    heap = device.CreateDescriptorHeap(description, d3d12.ID3D12DescriptorHeap)
    commands.SetDescriptorHeaps([heap])
    starts = heap.GetCPUDescriptorHandleForHeapStart(), heap.GetGPUDescriptorHandleForHeapStart()
    table = dml.CreateBindingTable(directml.DML_BINDING_TABLE_DESC(work, *starts, count), directml.IDMLBindingTable)
    if needs.TemporaryResourceSize:
        table.BindTemporaryResource(d3dx.buffer_binding(new_buffer(needs.TemporaryResourceSize)))
    in_use.extend([work, heap, table])
    return table


# Describe the operator, and compile it.
tensor = d3dx.tensor_description(directml.DML_TENSOR_DATA_TYPE_FLOAT32, [1, 1, 1, len(VALUES)])
root = directml.DML_ELEMENT_WISE_SQRT_OPERATOR_DESC(InputTensor=tensor, OutputTensor=tensor)
described = directml.DML_OPERATOR_DESC(directml.DML_OPERATOR_ELEMENT_WISE_SQRT, root)
operator = dml.CreateOperator(described, directml.IDMLOperator)
compiled = dml.CompileOperator(operator, directml.DML_EXECUTION_FLAG_NONE, directml.IDMLCompiledOperator)

# Every operator is initialized once, even one that has no persistent memory to fill.
persistent_size = compiled.GetBindingProperties().PersistentResourceSize
persistent = d3dx.buffer_binding(new_buffer(persistent_size) if persistent_size else None)
initializer = dml.CreateOperatorInitializer([compiled], directml.IDMLOperatorInitializer)
table = new_table(initializer)
table.BindOutputs([persistent])
recorder.RecordDispatch(commands, initializer, table)
commands.ResourceBarrier([d3dx.uav_barrier()])

# Upload the input.
upload = new_buffer(SIZE, d3d12.D3D12_HEAP_TYPE_UPLOAD, d3d12.D3D12_RESOURCE_STATE_GENERIC_READ)
ctypes.memmove(upload.Map(0, None), struct.pack(FORMAT, *VALUES), SIZE)
upload.Unmap(0, None)
source, result = new_buffer(SIZE, state=d3d12.D3D12_RESOURCE_STATE_COPY_DEST), new_buffer(SIZE)
commands.CopyResource(source, upload)
commands.ResourceBarrier([d3dx.transition_barrier(source, d3d12.D3D12_RESOURCE_STATE_COPY_DEST, UAV)])

# Run the operator, and copy its output to where the CPU can read it.
table = new_table(compiled)
table.BindPersistentResource(persistent)
table.BindInputs([d3dx.buffer_binding(source)])
table.BindOutputs([d3dx.buffer_binding(result)])
recorder.RecordDispatch(commands, compiled, table)
commands.ResourceBarrier([d3dx.transition_barrier(result, UAV, d3d12.D3D12_RESOURCE_STATE_COPY_SOURCE)])
readback = new_buffer(SIZE, d3d12.D3D12_HEAP_TYPE_READBACK, d3d12.D3D12_RESOURCE_STATE_COPY_DEST)
commands.CopyResource(readback, result)

# Submit all that. With no event, SetEventOnCompletion waits.
commands.Close()
queue.ExecuteCommandLists([commands])
fence = device.CreateFence(0, d3d12.D3D12_FENCE_FLAG_NONE, d3d12.ID3D12Fence)
queue.Signal(fence, 1)
fence.SetEventOnCompletion(1, None)

print(*struct.unpack(FORMAT, ctypes.string_at(readback.Map(0, None), SIZE)))
readback.Unmap(0, d3d12.D3D12_RANGE())
