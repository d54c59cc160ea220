"""The Agility SDK, against a D3D12Core.dll that has only a version, and the bed's device factory."""

import shutil

import pytest

import pydxml as dx
from pydxml.raw import E_FAIL, E_NOINTERFACE, d3d12
from tests.runtime.support import works
from tests.standins import d3d12 as bed
from tests.standins import installs

pytestmark = [bed.bed_only, pytest.mark.usefixtures("unused_machine")]

FROM_THE_SDK = [f"CreateDevice {d3d12.D3D12_SDK_VERSION}"]


@pytest.fixture
def sdk(tmp_path):
    return installs.agility_sdk(tmp_path / "my sdk")


def test_the_device_comes_from_the_folders_runtime(sdk, monkeypatch):
    monkeypatch.chdir(sdk.parent)
    with bed.watching() as seen, dx.Device(agility_sdk=sdk) as device, dx.Device(agility_sdk="my sdk"):
        assert works(device)
    assert seen.journal == FROM_THE_SDK * 2


@pytest.mark.parametrize(("choice", "journal"), [(None, FROM_THE_SDK), (False, [])])
def test_the_variable_names_one_and_false_turns_it_off(sdk, monkeypatch, choice, journal):
    monkeypatch.setenv("PYDXML_AGILITY_SDK", str(sdk))
    with bed.watching() as seen:
        dx.Device(agility_sdk=choice).close()
    assert seen.journal == journal


def test_the_variable_is_never_taken_from_the_current_folder(sdk, monkeypatch):
    monkeypatch.chdir(sdk.parent)
    monkeypatch.setenv("PYDXML_AGILITY_SDK", sdk.name)
    with pytest.raises(dx.LibraryError, match="PYDXML_AGILITY_SDK must be the full path"):
        dx.Device()


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(dx.LibraryError, match=r"there is no .*D3D12Core\.dll: agility_sdk must be"):
        dx.Device(agility_sdk=tmp_path)
    (tmp_path / "D3D12Core.dll").write_text("not a program")
    with pytest.raises(dx.LibraryError, match="cannot be loaded"):
        dx.Device(agility_sdk=tmp_path)
    shutil.copy(installs.pix(tmp_path) / "WinPixGpuCapturer.dll", tmp_path / "D3D12Core.dll")
    with pytest.raises(dx.LibraryError, match="no export D3D12SDKVersion"):
        dx.Device(agility_sdk=tmp_path)


@pytest.mark.parametrize("choice", [True, 614, ""])
def test_what_is_no_folder_is_refused(choice):
    with pytest.raises(dx.ArgumentTypeError, match="agility_sdk must be a folder"):
        dx.Device(agility_sdk=choice)


def test_a_refusal_by_windows_is_explained(sdk):
    with bed.failing("D3D12GetInterface", E_NOINTERFACE), pytest.raises(dx.UnsupportedError, match="too old"):
        dx.Device(agility_sdk=sdk)
    with bed.failing("CreateDeviceFactory", E_FAIL), pytest.raises(dx.LibraryError, match=r"refuses Agility SDK \d+"):
        dx.Device(agility_sdk=sdk)


def test_a_device_of_another_runtime_is_neither_used_nor_removed(sdk):
    with dx.Device() as earlier:
        with pytest.raises(dx.UnsupportedError, match="allows a process one device"):
            dx.Device(agility_sdk=sdk)
        assert works(earlier)


def test_the_debug_layer_is_the_sdks_own(sdk, caplog):
    with pytest.raises(dx.LibraryError, match=r"d3d12SDKLayers\.dll"):
        dx.Device(agility_sdk=sdk, debug=True)
    with bed.debug_layer(), dx.Device("Radeon") as earlier, dx.Device("RTX", agility_sdk=sdk, debug=True) as device:
        with device.d3d12_device as native:
            bed.queue_message(native, "heard")
        earlier.synchronize()
    assert caplog.messages[-1] == "Debug layer error: heard"
