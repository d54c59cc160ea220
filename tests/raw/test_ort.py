"""ONNX Runtime's function tables, on the real onnxruntime.dll."""

import ctypes
import pickle

import pytest

from pydxml import raw
from pydxml.raw import d3d12, ort
from tests.raw.support import references, run_python, upload_buffer


@pytest.fixture(scope="module")
def api():
    return ort.OrtGetApiBase().GetApi(ort.ORT_API_VERSION)


@pytest.fixture
def options(api):
    options = api.CreateSessionOptions()
    yield options
    api.ReleaseSessionOptions(options)


def test_the_version_is_a_str_that_agrees_with_the_file():
    major, minor, _ = ort.OrtGetApiBase().GetVersionString().split(".")
    assert (int(major), int(minor)) == ort.library.version[:2]


def test_a_table_newer_than_the_dll_is_one_clear_error():
    with pytest.raises(raw.LibraryError, match="too old"):
        ort.OrtGetApiBase().GetApi(999)


def test_a_status_raises_with_its_code_message_and_call(api, options):
    with pytest.raises(raw.OrtError) as caught:
        api.SetSessionGraphOptimizationLevel(options, 12345)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.code, error.name) == (ort.ORT_INVALID_ARGUMENT, "ORT_INVALID_ARGUMENT")
        assert "SetSessionGraphOptimizationLevel" in str(error)
        assert "graph_optimization_level" in str(error)


def test_a_status_is_released(api):
    """A table whose one entry gives back the status it is passed, so that the test knows the status's address."""
    heap = ctypes.WinDLL("ucrtbase")._get_heap_handle
    heap.restype = ctypes.c_void_p
    validate = ctypes.WinDLL("kernel32").HeapValidate
    validate.argtypes = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p

    slot = ort.OrtApi.DisableMemPattern.slot
    identity = ctypes.WINFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda status: status)
    table = (ctypes.c_void_p * (slot + 1))()
    table[slot] = ctypes.cast(identity, ctypes.c_void_p)

    status = api.CreateStatus(ort.ORT_NO_MODEL, "größe " + "x" * 2_000_000)  # large, so its memory is not used again
    assert validate(heap(), 0, status)
    with pytest.raises(raw.OrtError, match="ORT_NO_MODEL: größe"):
        ort.OrtApi.from_address(ctypes.addressof(table)).DisableMemPattern(int(status))
    assert not validate(heap(), 0, status)


def test_abi_hands_over_the_status(api, options):
    status = api.abi.SetSessionGraphOptimizationLevel(options, 12345)
    assert api.GetErrorCode(status) == ort.ORT_INVALID_ARGUMENT
    api.ReleaseStatus(status)


def test_one_kind_of_handle_is_not_taken_for_another(api, options):
    with pytest.raises(raw.ArgumentTypeError, match="OrtValue"):
        api.IsTensor(options)


def test_arrays_go_in_and_come_out(api):
    data = (ctypes.c_float * 6)()
    memory = api.CreateCpuMemoryInfo(ort.OrtDeviceAllocator, ort.OrtMemTypeDefault)
    value = api.CreateTensorWithDataAsOrtValue(memory, data, 24, [2, 3], ort.ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    shape = api.GetTensorTypeAndShape(value)
    assert api.GetDimensions(shape, api.GetDimensionsCount(shape)) == [2, 3]
    assert api.GetTensorMutableData(value) == ctypes.addressof(data)
    api.ReleaseTensorTypeAndShapeInfo(shape)
    api.ReleaseValue(value)
    api.ReleaseMemoryInfo(memory)


def test_the_dml_table_retains_and_frees_a_buffer(api, d3d12_device):
    dml = ort.OrtDmlApi.from_address(api.GetExecutionProviderApi("DML", ort.ORT_API_VERSION))
    buffer = upload_buffer(d3d12_device, 16)
    allocation = dml.CreateGPUAllocationFromD3DResource(buffer)
    assert references(buffer) > 1
    dml.FreeGPUAllocation(allocation)
    assert references(buffer) == 1


def test_borrowed_interfaces_are_not_released_on_the_dlls_behalf(api, options, d3d12_device, dml_device):
    dml = ort.OrtDmlApi.from_address(api.GetExecutionProviderApi("DML", ort.ORT_API_VERSION))
    queue = d3d12_device.CreateCommandQueue(d3d12.D3D12_COMMAND_QUEUE_DESC(), d3d12.ID3D12CommandQueue)
    dml.SessionOptionsAppendExecutionProvider_DML1(options, dml_device, queue)
    before = references(dml_device), references(queue)
    assert dml.GetDMLDevice(options) == dml_device
    assert dml.GetDMLCommandQueue(options) == queue
    assert (references(dml_device), references(queue)) == before


def test_a_logging_callback_survives_collection_and_gets_text():
    script = """
import gc
from pydxml.raw import ort
api = ort.OrtGetApiBase().GetApi(ort.ORT_API_VERSION)
seen = set()
env = api.CreateEnvWithCustomLogger(lambda *values: seen.add((values[0], type(values[5]))), 42, 0, "test")
gc.collect()
seen.clear()
try:
    api.CreateSessionFromArray(env, b"no model", 8, api.CreateSessionOptions())
except Exception as error:
    print(error.name, seen)
"""
    assert run_python(script) == "ORT_INVALID_PROTOBUF {(42, <class 'str'>)}"


def test_a_narrow_string_goes_in_and_comes_out_as_str(api):
    run_options = api.CreateRunOptions()
    api.RunOptionsSetRunTag(run_options, "Zäune 栅栏 🚧")
    assert api.RunOptionsGetRunTag(run_options) == "Zäune 栅栏 🚧"
    api.ReleaseRunOptions(run_options)


def test_a_wide_string_reaches_the_dll_intact(api, options, tmp_path):
    path = tmp_path / "Zäune 栅栏.onnx"
    env = api.CreateEnv(ort.ORT_LOGGING_LEVEL_ERROR, "test")
    with pytest.raises(raw.OrtError, match="ORT_NO_SUCHFILE"):
        api.CreateSession(env, str(path), options)
    path.write_text("no model")
    with pytest.raises(raw.OrtError, match="ORT_INVALID_PROTOBUF"):
        api.CreateSession(env, str(path), options)
    api.ReleaseEnv(env)
