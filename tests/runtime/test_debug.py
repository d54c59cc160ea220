"""The debug layers, against the bed's stand-in for D3D12's."""

import logging
import pickle
from unittest import mock

import pytest

import pydxml as dx
from pydxml import ops
from pydxml.raw import E_FAIL, d3d12
from tests.runtime.support import works
from tests.standins import d3d12 as bed

pytestmark = [bed.bed_only, pytest.mark.usefixtures("unused_machine")]


@pytest.fixture
def layer():
    with bed.debug_layer():
        yield


def say(device, text, severity=d3d12.D3D12_MESSAGE_SEVERITY_ERROR, message_id=0):
    with device.d3d12_device as native:
        bed.queue_message(native, text, severity, message_id)


def test_a_missing_layer_says_how_to_install_it():
    with pytest.raises(dx.LibraryError, match=r"debug layer is not installed.*Graphics Tools"):
        dx.Device(debug=True)


def test_a_missing_directml_layer_is_a_warning_that_says_where_to_get_it(layer, caplog):
    with dx.Device(debug=True) as device:
        assert works(device)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert "DirectML.Debug.dll from version 1.15" in record.message


def test_a_wrong_value_is_refused():
    with pytest.raises(dx.ArgumentError, match="debug is 'yes'"):
        dx.Device(debug="yes")


def test_messages_are_logged_once_at_their_levels(layer, caplog):
    with dx.Device(debug=True) as device, caplog.at_level(logging.DEBUG, "pydxml.debug"):
        caplog.clear()
        for severity in range(5):
            say(device, f"100%s größer {severity}", severity)
        say(device, "harmless", message_id=d3d12.D3D12_MESSAGE_ID_META_COMMAND_UNSUPPORTED_PARAMS)
        device.synchronize()
        device.synchronize()
    assert caplog.record_tuples == [
        ("pydxml.debug", getattr(logging, level.upper()), f"Debug layer {level}: 100%s größer {severity}")
        for severity, level in enumerate(["critical", "error", "warning", "info", "debug"])
    ]


def test_an_overflow_is_reported(layer, caplog):
    with dx.Device(debug=True) as device:
        for number in range(1030):
            say(device, str(number))
    assert caplog.messages[-2:] == [
        "Debug layer error: 1023",
        "Debug layer warning: 6 more messages did not fit in the queue",
    ]


def test_messages_reach_the_console_with_no_logging_set_up(layer, capsys):
    with mock.patch.object(logging.root, "handlers", []), dx.Device(debug=True) as device:
        say(device, "a resource is in the wrong state")
    assert capsys.readouterr().err.endswith("Debug layer error: a resource is in the wrong state\n")


def test_a_failed_compile_carries_its_own_messages_only(layer):
    with dx.Device(debug=True) as device:
        x = device.tensor([1, 2], "f4")
        say(device, "long ago")
        device.synchronize()
        with bed.failing("CreateComputePipelineState", E_FAIL), pytest.raises(dx.UnsupportedError) as caught:
            ops.reduce(x, "sum")
    assert caught.value.__notes__ == ["Debug layer error: A test made this call fail."]
    assert pickle.loads(pickle.dumps(caught.value)).__notes__ == caught.value.__notes__


@pytest.mark.parametrize("call", ["CreateCommandQueue", "CreateCommandAllocator"])
def test_a_device_that_cannot_be_made_carries_the_messages(layer, call):
    with bed.failing(call, E_FAIL), pytest.raises(dx.HResultError) as caught:
        dx.Device(debug=True)
    assert caught.value.__notes__ == ["Debug layer error: A test made this call fail."]


def test_a_removal_carries_earlier_errors_too(layer):
    with dx.Device(debug=True) as device:
        say(device, "the cause")
        device.synchronize()
        with device.d3d12_device as native:
            bed.remove_device(native)
        for _ in range(2):
            with pytest.raises(dx.DeviceRemovedError) as caught:
                device.synchronize()
            assert caught.value.__notes__ == [
                "Debug layer error: the cause",
                "Debug layer error: The device has been removed.",
            ]


def test_a_closed_device_is_let_go(layer):
    before = bed.live_devices()
    with dx.Device(debug=True) as device:
        assert works(device)
    assert bed.live_devices() == before


@pytest.mark.parametrize("holder", ["RTX", "Radeon"])
def test_turning_it_on_late_is_refused_and_removes_nothing(layer, holder):
    with dx.Device(holder) as earlier:
        with pytest.raises(dx.UnsupportedError, match=f"would remove the device .*{holder}"):
            dx.Device("RTX", debug=True)
        assert works(earlier)
    dx.Device("RTX", debug=True).close()


def test_a_device_that_other_code_holds_is_safe_too(layer):
    with dx.Device() as earlier:
        native = earlier.d3d12_device
    with native:
        with pytest.raises(dx.UnsupportedError, match="would remove"):
            dx.Device(debug=True)
        assert native.GetDeviceRemovedReason() == 0


def test_a_second_device_changes_no_setting(layer):
    with bed.watching() as seen, dx.Device(debug="gpu") as first, dx.Device(debug=True), dx.Device(debug="gpu"):
        assert works(first)
    assert seen.journal == ["EnableDebugLayer", "SetEnableGPUBasedValidation 1"]


def test_gpu_validation_cannot_be_added_late(layer):
    with dx.Device(debug=True), pytest.raises(dx.UnsupportedError, match="GPU-based validation now would remove"):
        dx.Device(debug="gpu")
