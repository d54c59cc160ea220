"""Machines with plugins. ONNX Runtime lists hardware once and keeps a plugin for good, so each takes a process.

`python3 -m tools.testbed -m tests.providers.worlds WORLD SCRIPT` runs a script in one.
"""

import ctypes
import os
import runpy
import shutil
import struct
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from pydxml.onnx.providers import _plugins
from pydxml.onnx.providers._api import API_VERSION, runtime
from pydxml.raw import ort
from tests.standins import machines, modelled
from tests.standins._modelled import FILES, folder

PAGE_EXECUTE_READWRITE = 0x40
_lasting = ExitStack()


def wheel(name):
    """The folders that make it importable."""
    found = [path for key, path in sorted(os.environ.items()) if key.startswith(f"PYDXML_WHEEL_{name}_")]
    assert found, f"{name} was not fetched: run the tests with `python -m tools.test`"
    return found


def standin():
    return Path(os.environ["PYDXML_STANDIN_PLUGIN"], "standin.dll")


@contextmanager
def _diverted(system, name):
    """ONNX Runtime asks the system's own DLL, so for a while that jumps to the stand-in's function."""
    start, target = (
        ctypes.cast(getattr(ctypes.WinDLL(str(each)), name), ctypes.c_void_p).value
        for each in (system, folder() / FILES[system])
    )
    jump = b"\x48\xb8" + struct.pack("<Q", target) + b"\xff\xe0"  # mov rax, target; jmp rax
    before, old = ctypes.string_at(start, len(jump)), ctypes.c_ulong()
    assert ctypes.windll.kernel32.VirtualProtect(
        ctypes.c_void_p(start), len(jump), PAGE_EXECUTE_READWRITE, ctypes.byref(old)
    )
    ctypes.memmove(start, jump, len(jump))
    try:
        yield
    finally:
        ctypes.memmove(start, before, len(jump))


def _hardware():
    shared = runtime()
    return shared.api.GetHardwareDevices(shared.environment, shared.api.GetNumHardwareDevices(shared.environment))


def _model(machine):
    _lasting.enter_context(modelled(machine))
    with _diverted("dxcore", "DXCoreCreateAdapterFactory"), _diverted("dxgi", "CreateDXGIFactory2"):
        _hardware()


def cpu_of(vendor):
    """OpenVINO's code runs on any x64 processor, but its plugin offers only Intel's."""
    api = runtime().api
    for each in _hardware():
        if api.HardwareDevice_Type(each) == ort.OrtHardwareDeviceType_CPU:
            ctypes.c_uint32.from_address(int(each) + 4).value = vendor  # it follows the type
            assert api.HardwareDevice_VendorId(each) == vendor


def intel():
    """This machine, with OpenVINO on its CPU."""
    cpu_of(machines.INTEL)
    sys.path += wheel("OPENVINO")


def with_vulkan():
    """WebGPU's Direct3D 12 needs shared handles, which the bed lacks. It looks for Vulkan only in its own folder."""
    [source] = find_spec("onnxruntime_ep_webgpu").submodule_search_locations
    site = _lasting.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    copy = shutil.copytree(source, Path(site, "onnxruntime_ep_webgpu"))
    shutil.copy(Path(os.environ["SYSTEMROOT"], "system32/vulkan-1.dll"), copy)
    sys.path.insert(0, site)
    # Under Wine one of its threads retakes a lock before a waiter on another core can wake. That stalls a first run for
    # minutes, through onnxruntime's own Python API too.
    assert ctypes.windll.kernel32.SetProcessAffinityMask(ctypes.c_void_p(-1), ctypes.c_size_t(1))


def laptop():
    """Two GPUs, and Intel's NPU with the stand-in for its plugin."""
    _model(machines.CORE_ULTRA_OLDER)
    cpu_of(machines.AMD)
    os.environ["PYDXML_PLUGINS"] = str(standin())


def snapdragon():
    """QNN computes on the host for the modelled Hexagon."""
    _model(machines.SNAPDRAGON)
    sys.path += wheel("QNN")


def intels_compiler():
    """OpenVINO's first virtual NPU in the place of the modelled one. It compiles as for a real one, and cannot run."""
    machine, api = machines.CORE_ULTRA_NEWER, ort.OrtGetApiBase().GetApi(API_VERSION)
    entries = api.CreateKeyValuePairs()
    api.AddKeyValuePair(entries, "allow_virtual_devices", "1")
    level = ort.ORT_LOGGING_LEVEL_FATAL
    api.CreateEnvWithOptions(  # there is one in a process, so pydxml gets this
        ort.OrtEnvCreationOptions(version=API_VERSION, logging_severity_level=level, log_id="", config_entries=entries)
    )
    _lasting.enter_context(modelled(machine))
    real = _plugins.luid_of
    _plugins.luid_of = lambda api, hardware: real(api, hardware) or machine.named("AI Boost").luid
    sys.path += wheel("OPENVINO")


if __name__ == "__main__":
    _, world, *sys.argv = sys.argv
    globals()[world]()
    runpy.run_path(sys.argv[0], run_name="__main__")
