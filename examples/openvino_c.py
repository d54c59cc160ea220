"""Binds OpenVINO's C API with the overrides in openvino_c.toml, and runs a model with one float32 input through it.

    pip install openvino "pydxml[bindgen]"
    python openvino_c.py MODEL.onnx INPUT.npy [--device NPU]

Only the wheel's headers and DLLs are used, and none of its Python.
"""

import argparse
import ctypes
import importlib
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import pydxml as dx
from pydxml import bindgen


def bind() -> Any:
    """A project would do this once, with `pydxml bindgen`, and keep the module."""
    if not ((wheel := find_spec("openvino")) and wheel.origin):
        sys.exit("OpenVINO is missing: pip install openvino")
    root, overrides = Path(wheel.origin).parent, Path(__file__).with_suffix(".toml")
    with tempfile.TemporaryDirectory() as folder:
        header = root / "include/openvino/c/openvino.h"
        bindgen.generate(header, include=root / "include", library="openvino_c.dll", overrides=overrides, output=folder)
        sys.path.insert(0, folder)
        module = importlib.import_module("openvino")
    module.library.load(root / "libs/openvino_c.dll")
    return module


def run(ov: Any, model: Path, x: npt.NDArray[np.float32], device: str) -> npt.NDArray[np.float32]:
    precision = ov.ov_property_key_hint_inference_precision.value
    settings = [precision, "f32"] if device == "CPU" else []
    with ov.ov_core_create() as core:
        compiled = ov.ov_core_compile_model_from_file(core, model, device, len(settings), *settings)
        print(f"{device} computes in {ov.ov_compiled_model_get_property(compiled, precision)}")
        with compiled, ov.ov_compiled_model_create_infer_request(compiled) as request:
            tensor = ov.ov_tensor_create_from_host_ptr(ov.F32, ov.ov_shape_t(dims=x.shape), x)
            ov.ov_infer_request_set_input_tensor(request, tensor)
            ov.ov_infer_request_infer(request)
            with ov.ov_infer_request_get_output_tensor(request) as output:
                if ov.ov_tensor_get_element_type(output) != ov.F32:
                    sys.exit("the model's output is not float32")
                shape = ov.ov_tensor_get_shape(output)
                y = np.empty(shape.dims[: shape.rank], np.float32)
                ov.ov_shape_free(shape)
                ctypes.memmove(y.ctypes.data, ov.ov_tensor_data(output), y.nbytes)
                return y


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="its output must be float32 too")
    parser.add_argument("input", type=Path)
    parser.add_argument("--device", default="CPU", help="as OpenVINO names it")
    arguments = parser.parse_args()
    try:
        print(run(bind(), arguments.model, np.ascontiguousarray(np.load(arguments.input), "f4"), arguments.device))
    except (dx.Error, OSError) as error:
        sys.exit(str(error))
