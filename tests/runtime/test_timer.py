"""What a timer counts. Every bound here follows from the order of events, not from speed."""

import threading
import time

import numpy as np
import pytest

import pydxml as dx
from pydxml import ops
from pydxml.raw import d3d12
from tests.onnx.models import AFFINE
from tests.runtime.support import works
from tests.standins import d3d12 as bed
from tests.standins import machines, modelled


def hold_up(device, seconds):
    """Stalls the queue for at least that long. Returns an event that is set when the stall ends."""
    fence = device.d3d12_device.CreateFence(0, d3d12.D3D12_FENCE_FLAG_NONE, d3d12.ID3D12Fence)
    device.wait(fence, 1)
    over = threading.Event()
    threading.Timer(seconds, lambda: (over.set(), fence.Signal(1))).start()
    return over


def test_it_waits_for_the_blocks_work_and_counts_it(device):
    timer = device.timer()
    assert (timer.cpu, timer.gpu) == (None, None)
    before = time.perf_counter()
    with timer:
        device.synchronize()
        over = hold_up(device, 0.1)
    assert over.is_set()
    assert 0.08 < timer.cpu < time.perf_counter() - before
    if timer.gpu is not None or not device.adapter.compute_only:
        assert 0.08 < timer.gpu < timer.cpu * 1.1


def test_earlier_work_ends_before_it_starts(device):
    over = hold_up(device, 0.1)
    with device.timer():
        assert over.is_set()


def test_a_block_may_span_batches_and_hold_another(device):
    x = device.tensor([0], "f4")
    with device.timer() as outer:
        for _ in range(200):
            x = ops.add(x, 1)
        with device.timer() as inner:
            x = ops.add(x, 1)
    assert x.item() == 201
    assert outer.cpu > inner.cpu > 0
    assert outer.gpu is None or outer.gpu > inner.gpu > 0


def test_a_block_may_run_a_shader_and_a_session(device):
    shader = dx.Shader(
        "RWStructuredBuffer<float> x; [numthreads(3, 1, 1)] void main(uint i : SV_GroupIndex) { x[i] = 2; }"
    )
    x = device.empty((1, 3))
    with dx.Session(AFFINE, device) as session, device.timer() as timer:
        shader.dispatch(1, {"x": x})
        total = session.run({"x": x})["total"]
    assert total.item() == 12
    assert timer.gpu is None or 0 < timer.gpu < timer.cpu * 1.1


@bed.bed_only
def test_another_sample_makes_nothing_and_submits_once_at_each_end(device):
    x, timer = device.tensor(np.ones(64, "f4")), device.timer()
    with timer:
        ops.add(x, x)
    with bed.watching() as seen:
        for _ in range(5):
            with timer:
                ops.add(x, x)
    assert [seen.calls(name) for name in ("CreateQueryHeap", "CreateCommittedResource")] == [0, 0]
    assert seen.calls("ExecuteCommandLists") == 10


def test_timestamps_can_be_left_out(device):
    with device.timer(gpu=False) as timer:
        assert works(device)
    assert timer.cpu > 0
    assert timer.gpu is None


@bed.bed_only
def test_an_npu_without_timestamps_gives_cpu_time():
    with modelled(machines.CORE_ULTRA_NEWER), dx.Device("npu") as device, device.timer() as timer:
        assert works(device)
    assert timer.gpu is None
    assert repr(timer) == f"<Timer: {timer.cpu * 1000:.4f} ms (CPU)>"


def test_an_error_leaves_no_sample_and_harms_nothing(device):
    timer = device.timer()
    with timer:
        pass
    with pytest.raises(dx.ArgumentError, match="running already"), timer, timer:
        pass
    assert (timer.cpu, timer.gpu) == (None, None)
    del timer  # its first timestamp is still to be submitted
    assert works(device)


def test_a_closed_device_raises():
    with dx.Device() as device:
        timer = device.timer()
        with pytest.raises(dx.ClosedError), timer:
            device.close()
    for use in (timer.__enter__, device.timer):
        with pytest.raises(dx.ClosedError):
            use()
