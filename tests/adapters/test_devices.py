"""Devices on the adapters of modelled machines. The bed's d3d12.dll plays the hardware; DirectML is real."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import pydxml as dx
from pydxml import ops
from pydxml.adapters._devices import create_d3d12_device, luid_of
from pydxml.raw import d3d12 as raw
from tests.standins import d3d12, modelled
from tests.standins import machines as m

GRAPHICS, CORE, GENERIC = raw.D3D_FEATURE_LEVEL_11_0, raw.D3D_FEATURE_LEVEL_1_0_CORE, raw.D3D_FEATURE_LEVEL_1_0_GENERIC
QUEUES = {"direct": raw.D3D12_COMMAND_LIST_TYPE_DIRECT, "compute": raw.D3D12_COMMAND_LIST_TYPE_COMPUTE}


def row_sums(device):
    x = device.tensor(np.arange(1, 10, dtype="f4").reshape(3, 3))
    return ops.reduce(x, "sum", axes=[1]).numpy().ravel().tolist()


def work_on(adapter):
    with dx.Device(adapter) as device:
        return os.getpid(), device.adapter, row_sums(device)


@d3d12.bed_only
@pytest.mark.parametrize(
    ("machine", "choice", "levels", "queue"),
    [
        (m.CORE_ULTRA_OLDER, "npu", [CORE], "compute"),
        (m.CORE_ULTRA_NEWER, "npu", [CORE, GENERIC], "compute"),
        (m.SNAPDRAGON, "npu", [CORE, GENERIC], "compute"),
        (m.NOT_NPUS, "Compute-only", [CORE], "compute"),
        (m.CORE_ULTRA_OLDER, "gpu", [GRAPHICS], "direct"),
        (m.SERVER, "gpu", [GRAPHICS], "direct"),
    ],
)
def test_device_uses_the_level_and_queue_that_the_adapter_takes(machine, choice, levels, queue):
    with modelled(machine), d3d12.watching() as seen, dx.Device(choice) as device:
        assert list(seen.levels) == levels
        assert device.queue_type == queue
        assert row_sums(device) == [6, 15, 24]
        assert set(seen.queue_types) == {QUEUES[queue]}


@d3d12.bed_only
@pytest.mark.parametrize("machine", [m.REMOTE_DESKTOP, m.SNAPDRAGON, m.machine(*m.HYBRID.adapters[:2], dxgi=False)])
def test_device_is_made_on_the_adapter_that_was_asked_for(machine):
    with modelled(machine):
        for adapter in dx.adapters():
            with create_d3d12_device(adapter)[0] as device:
                assert luid_of(device) == adapter.luid


@d3d12.bed_only
def test_software_warning_points_at_the_callers_line():
    with modelled(m.NO_DRIVER), pytest.warns(RuntimeWarning, match="slow") as warned, dx.Device() as device:
        assert row_sums(device) == [6, 15, 24]
    assert [warning.filename for warning in warned] == [__file__]


@d3d12.bed_only
def test_so_does_that_of_the_default_device(monkeypatch):
    monkeypatch.setattr("pydxml.compute.api._tensor._chosen", None)
    monkeypatch.setattr("pydxml.compute.api._tensor._default", None)
    with modelled(m.NO_DRIVER), pytest.warns(RuntimeWarning, match="slow") as warned:
        dx.default_device().close()
    assert [warning.filename for warning in warned] == [__file__]


def test_adapter_without_d3d12_is_refused_by_name():
    with modelled(m.NOT_NPUS), pytest.raises(dx.UnsupportedError, match=r"D3D11-only GPU.*no Direct3D 12"):
        dx.Device("D3D11-only")


@pytest.mark.parametrize(
    ("hresult", "error", "words"),
    [
        (0x887A0004, dx.UnsupportedError, r"AI Boost.*1_0_CORE gave DXGI_ERROR_UNSUPPORTED.*1_0_GENERIC"),
        (0x8007000E, dx.OutOfMemoryError, "AI Boost"),
        (0x887A0005, dx.DeviceRemovedError, "AI Boost"),
    ],
)
def test_refusal_names_the_adapter(hresult, error, words):
    def refuse(*arguments):
        raise dx.HResultError(hresult, "D3D12CreateDevice")

    with modelled(m.CORE_ULTRA_OLDER) as live:
        with pytest.raises(error, match=words):
            create_d3d12_device(dx.find_adapter(kind="npu"), refuse)
        assert live.objects() == 0


def test_unplugged_adapter_is_not_replaced_by_the_default():
    with modelled(m.HOT_PLUG_AFTER) as live:
        radeon = dx.find_adapter(name="Radeon")
        live.plug(m.HOT_PLUG_BEFORE)
        for create in (dx.Device, create_d3d12_device):
            with pytest.raises(dx.AdapterNotFoundError, match="no longer present"):
                create(radeon)


@d3d12.bed_only
def test_process_pool_gives_each_worker_its_own_adapter():
    with modelled(m.CORE_ULTRA_NEWER):
        adapters = [dx.find_adapter(kind="gpu"), dx.find_adapter(kind="npu")]
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            pids, used, sums = zip(*pool.map(work_on, adapters, timeout=120), strict=True)
    assert os.getpid() not in pids
    assert list(used) == adapters
    assert list(sums) == [[6, 15, 24]] * 2
