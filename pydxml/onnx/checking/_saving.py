"""Writing a model with its inputs and outputs, for a bug report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import onnx

from pydxml.raw import ArgumentError

_ONE_FILE = 2**30  # bytes, well within protobuf's limit


def save_case(folder: Path, model: onnx.ModelProto, inputs: Mapping[str, Any], expected: Mapping[str, Any]) -> Path:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ArgumentError(f"{folder} is not an empty folder")
    for output in model.graph.output:
        if isinstance(values := expected[output.name], np.ndarray):
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(output.type.tensor_type.elem_type, values.shape))
    for side, arrays in ("inputs", inputs), ("expected", expected):
        (folder / side).mkdir(parents=True)
        spellings = Counter(name.casefold() for name in arrays)
        for name, values in arrays.items():
            array, stem = np.asarray(values), quote(name, safe="")
            if spellings[name.casefold()] > 1:  # Windows takes such names for one
                stem = "".join(f"%{ord(each):02X}" if "A" <= each <= "Z" else quote(each, safe="") for each in name)
            np.save(folder / side / f"{stem}.npy", array.astype(str) if array.dtype.hasobject else array)
    is_large = sum(len(each.raw_data) for each in model.graph.initializer) > _ONE_FILE
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_large, location="weights.bin")
    return folder / "model.onnx"
