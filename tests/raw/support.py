import gc
import os
import subprocess
import sys
from pathlib import Path

import pydxml
from pydxml.d3dx import buffer_description
from pydxml.raw import d3d12, directml


def references(com_object):
    """The object's reference count, as the DLL reports it."""
    com_object.abi.AddRef()
    return com_object.abi.Release()


def collect_and_scribble():
    """Collect, then fill freed memory, so that a dangling pointer reads rubbish."""
    gc.collect()
    return [bytearray(b"\xa5" * size) for size in range(1, 512) for _ in range(16)]


def run_python(code, cwd=None, **variables):
    """What `code` prints in a fresh interpreter, which must end cleanly. A variable set to None is removed."""
    environment = os.environ | {"PYTHONPATH": str(Path(pydxml.__file__).parent.parent)} | variables
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Exception ignored" not in done.stderr
    return done.stdout.strip()


def upload_buffer(device, size):
    return device.CreateCommittedResource(
        d3d12.D3D12_HEAP_PROPERTIES(d3d12.D3D12_HEAP_TYPE_UPLOAD),
        d3d12.D3D12_HEAP_FLAG_NONE,
        buffer_description(size),
        d3d12.D3D12_RESOURCE_STATE_GENERIC_READ,
        None,
        d3d12.ID3D12Resource,
    )


def tensor_description(*sizes):
    """A float tensor whose parts nothing but the result refers to."""
    buffer = directml.DML_BUFFER_TENSOR_DESC(
        DataType=directml.DML_TENSOR_DATA_TYPE_FLOAT32,
        DimensionCount=len(sizes),
        Sizes=list(sizes),
        TotalTensorSizeInBytes=4096,
    )
    return directml.DML_TENSOR_DESC(directml.DML_TENSOR_TYPE_BUFFER, buffer)


def join_description(output_width=5):
    """Joins 2x2 and 2x3. DirectML accepts it only while every size, three pointers down, is intact."""
    join = directml.DML_JOIN_OPERATOR_DESC(
        InputCount=2,
        InputTensors=[tensor_description(1, 1, 2, 2), tensor_description(1, 1, 2, 3)],
        OutputTensor=tensor_description(1, 1, 2, output_width),
        Axis=3,
    )
    return directml.DML_OPERATOR_DESC(directml.DML_OPERATOR_JOIN, join)
