"""Sessions made through the raw layer alone."""

from contextlib import ExitStack, contextmanager

import numpy as np

from pydxml.raw import d3d12, ort
from tests.onnx.models import model

NEGATE = model("g (float[4] x) => (float[4] y) { y = Neg(x) }")
X = np.float32([1, -2, 3, 4])
FLOAT = ort.ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT


def tables():
    api = ort.OrtGetApiBase().GetApi(ort.ORT_API_VERSION)
    return api, ort.OrtDmlApi.from_address(api.GetExecutionProviderApi("DML", ort.ORT_API_VERSION))


@contextmanager
def new_options():
    """Options with which a session cannot be made unless a provider other than the CPU's takes the whole model."""
    api, _ = tables()
    options = api.CreateSessionOptions()
    try:
        api.AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1")
        yield options
    finally:
        api.ReleaseSessionOptions(options)


@contextmanager
def new_session(options):
    api, _ = tables()
    with ExitStack() as stack:
        environment = api.CreateEnv(ort.ORT_LOGGING_LEVEL_FATAL, "test")
        stack.callback(api.ReleaseEnv, environment)
        session = api.CreateSessionFromArray(environment, NEGATE, len(NEGATE), options)
        stack.callback(api.ReleaseSession, session)
        yield session


def assert_runs(options):
    api, _ = tables()
    y = np.zeros_like(X)
    with new_session(options) as session, ExitStack() as stack:
        memory = api.CreateCpuMemoryInfo(ort.OrtDeviceAllocator, ort.OrtMemTypeDefault)
        stack.callback(api.ReleaseMemoryInfo, memory)
        values = [api.CreateTensorWithDataAsOrtValue(memory, a.ctypes.data, a.nbytes, a.shape, FLOAT) for a in (X, y)]
        for value in values:
            stack.callback(api.ReleaseValue, value)
        api.Run(session, None, ["x"], values[:1], ["y"], values[1:])
    np.testing.assert_array_equal(y, -X)


def luid_of(child):
    """The LUID of the adapter that a queue or a resource is on."""
    with child.GetDevice(d3d12.ID3D12Device) as device:
        luid = device.GetAdapterLuid()
    return luid.HighPart << 32 | luid.LowPart
