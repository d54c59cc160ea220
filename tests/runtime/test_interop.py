"""Sharing devices, queues, fences and buffers with other code."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import ops
from pydxml.raw import d3d12, directml
from pydxml.runtime._buffer import create_buffer
from tests.standins import d3d12 as bed
from tests.standins import machines, modelled


def new_queue(native, kind=d3d12.D3D12_COMMAND_LIST_TYPE_COMPUTE):
    return native.CreateCommandQueue(d3d12.D3D12_COMMAND_QUEUE_DESC(Type=kind), d3d12.ID3D12CommandQueue)


def new_fence(device):
    return device.d3d12_device.CreateFence(0, d3d12.D3D12_FENCE_FLAG_NONE, d3d12.ID3D12Fence)


@pytest.mark.parametrize("bring_dml", [False, True])
def test_from_native_uses_the_callers_objects(device, bring_dml):
    native = device.d3d12_device
    queue = new_queue(native)
    references = queue.AddRef(), queue.Release()
    dml = directml.DMLCreateDevice(native, 0, directml.IDMLDevice) if bring_dml else None
    with dx.Device.from_native(native, queue, dml) as adopted:
        assert (adopted.queue, adopted.adapter, adopted.queue_type) == (queue, device.adapter, "compute")
        assert (adopted.dml_device == dml) == bring_dml
        native.close()
        assert ops.reduce(adopted.tensor([[1, 2], [3, 4]], "f4"), "sum", 1).numpy().tolist() == [3, 7]
    assert (queue.AddRef(), queue.Release()) == references


def test_from_native_names_a_wrong_argument(device):
    native, queue = device.d3d12_device, device.queue
    with pytest.raises(dx.ArgumentTypeError, match="d3d12_device must be an ID3D12Device, not an ID3D12CommandQueue"):
        dx.Device.from_native(queue, native)
    with pytest.raises(dx.ArgumentTypeError, match="from_address"):
        dx.Device.from_native(native, queue.address)
    with pytest.raises(dx.ArgumentError, match="direct or a compute"):
        dx.Device.from_native(native, new_queue(native, d3d12.D3D12_COMMAND_LIST_TYPE_COPY))


@bed.bed_only
def test_objects_of_another_d3d12_device_are_refused():
    with modelled(machines.HYBRID), dx.Device("RTX") as one, dx.Device("Radeon") as other:
        with pytest.raises(dx.ArgumentError, match="queue belongs to another"):
            dx.Device.from_native(one.d3d12_device, other.queue)
        with pytest.raises(dx.ArgumentError, match="dml_device belongs to another"):
            dx.Device.from_native(one.d3d12_device, one.queue, other.dml_device)
        with pytest.raises(dx.ArgumentError, match="resource belongs to another"):
            one.wrap(other.empty(4).resource, 4, "f4")
        with pytest.raises(dx.ArgumentError, match="fence belongs to another"):
            one.signal(new_fence(other), 1)


def test_a_fence_hands_a_buffer_from_one_queue_to_another(device):
    fence = new_fence(device)
    made = ops.add(device.tensor(np.arange(1000, dtype="f4")), 1)
    with dx.Device.from_native(device.d3d12_device, new_queue(device.d3d12_device)) as consumer:
        theirs = consumer.wrap(made.resource, made.shape, made.dtype)
        consumer.wait(fence, 7)
        doubled = ops.add(theirs, theirs)
        consumer.flush()
        assert fence.GetCompletedValue() == 0
        device.signal(fence, 7)
        assert_array_equal(doubled, np.arange(1, 1001) * 2)
    assert fence.GetCompletedValue() == 7


def test_other_code_reads_a_result_from_the_documented_state(device):
    result = ops.add(device.tensor([1, 2, 3], "f4"), 1)
    resource, native, queue = result.resource, device.d3d12_device, device.queue
    kind = queue.GetDesc().Type
    allocator = native.CreateCommandAllocator(kind, d3d12.ID3D12CommandAllocator)
    commands = native.CreateCommandList(0, kind, allocator, None, d3d12.ID3D12GraphicsCommandList)
    readback = create_buffer(native, 12, d3d12.D3D12_HEAP_TYPE_READBACK).resource
    commands.CopyBufferRegion(readback, 0, resource, result.resource_offset, 12)
    commands.Close()
    queue.ExecuteCommandLists([commands])
    device.synchronize()
    assert np.frombuffer(ctypes.string_at(readback.Map(0, None), 12), "f4").tolist() == [2, 3, 4]


def test_an_exposed_buffer_never_serves_another_tensor(device):
    resource = device.tensor([1, 2, 3, 4], "f4").resource
    others = [device.tensor([9, 9, 9, 9], "f4") for _ in range(20)]
    assert all(other.resource != resource for other in others)
    assert device.wrap(resource, 4, "f4").numpy().tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("offset", [0, 4, 16, 20])
def test_wrap_starts_at_any_element(device, offset):
    resource = device.tensor(np.arange(16, dtype="i4")).resource
    wrapped = device.wrap(resource, (2, 3), "i4", offset=offset)
    assert wrapped.resource_offset == offset
    assert_array_equal(ops.add(wrapped, 1), np.arange(1, 7).reshape(2, 3) + offset // 4)


def test_wrap_refuses_what_directml_could_not_bind(device):
    native = device.d3d12_device
    with pytest.raises(dx.ArgumentError, match="needs 68 bytes, but the resource has 64"):
        device.wrap(create_buffer(native, 64).resource, 17, "f4")
    with pytest.raises(dx.ArgumentError, match="whole number of float32"):
        device.wrap(create_buffer(native, 64).resource, 1, "f4", offset=2)
    with pytest.raises(dx.ArgumentError, match="ALLOW_UNORDERED_ACCESS"):
        device.wrap(create_buffer(native, 64, d3d12.D3D12_HEAP_TYPE_UPLOAD).resource, 4, "f4")
