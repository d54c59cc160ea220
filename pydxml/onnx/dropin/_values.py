"""onnxruntime's OrtValue and IOBinding, over arrays and tensors."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pydxml.compute import Tensor, default_device
from pydxml.onnx._session import Session
from pydxml.onnx.dropin._options import refuse
from pydxml.onnx.providers._info import NUMBERS, TYPE_NAMES, dtype_of
from pydxml.raw import ArgumentError, ArgumentTypeError


class OrtValue:
    """On "cpu" it is an array, and on "dml" a tensor."""

    def __init__(self, content: Any) -> None:
        self.content = content

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Any, /, device_type: str = "cpu", device_id: int = 0) -> Self:
        if not isinstance(numpy_obj, np.ndarray):
            raise ArgumentTypeError(f"an OrtValue is made from an array, not from {type(numpy_obj).__name__}")
        return cls(default_device().tensor(numpy_obj, numpy_obj.dtype) if _is_directml(device_type) else numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype(element_type)), device_type)

    def numpy(self) -> Any:
        return self.content.numpy() if isinstance(self.content, Tensor) else self.content

    def update_inplace(self, np_arr: Any) -> None:
        content = self.content
        if (np_arr.dtype, np_arr.size) != (content.dtype, content.size):
            raise ArgumentError(
                f"the value is {content.dtype}{list(content.shape)}, and the array {np_arr.dtype}{list(np_arr.shape)}"
            )
        values = np_arr.reshape(content.shape)
        content[...] = content.device.tensor(values, content.dtype) if isinstance(content, Tensor) else values

    def data_ptr(self) -> int:
        if isinstance(self.content, Tensor):
            refuse('data_ptr on "dml"', "bind the OrtValue itself")
        return int(self.content.ctypes.data)

    def device_name(self) -> str:
        return "dml" if isinstance(self.content, Tensor) else "cpu"

    def shape(self) -> list[int]:
        return [*self.content.shape]

    def element_type(self) -> int:
        dtype: np.dtype[Any] = self.content.dtype
        found: int = NUMBERS["STRING"] if dtype.kind in "OU" else next(x for x in TYPE_NAMES if _is_of(x, dtype))
        return found

    def data_type(self) -> str:
        return f"tensor({TYPE_NAMES[self.element_type()].lower()})"

    def tensor_size_in_bytes(self) -> int:
        return int(self.content.nbytes)

    def has_value(self) -> bool:
        return self.content is not None

    def is_tensor(self) -> bool:
        return isinstance(self.content, Tensor | np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self.content, list)

    def is_sparse_tensor(self) -> bool:
        return False


def content_of(value: Any, session: Session) -> Any:
    """What the session takes for an OrtValue, be that ours or onnxruntime's. Anything else stays as it is."""
    if isinstance(value, OrtValue):
        content = value.content
        return content.to(session.device) if isinstance(content, Tensor) and session.device else content
    return value.numpy() if hasattr(value, "update_inplace") else value


class IOBinding:
    """Each run reads what the bound memory holds then."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}  # an OrtValue, or else whether one is to be made on the device
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self._inputs[name] = _memory_at(device_type, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        is_ours = buffer_ptr is None
        self._outputs[name] = (
            _is_directml(device_type) if is_ours else _memory_at(device_type, element_type, shape, buffer_ptr)
        )

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        if not hasattr(ortvalue, "update_inplace"):
            raise ArgumentTypeError(f"the output {name!r} must be bound to an OrtValue, not {type(ortvalue).__name__}")
        self._outputs[name] = ortvalue

    def synchronize_inputs(self) -> None:
        """Work on a device keeps its order, and reading a value waits for it, so there is nothing to do."""

    synchronize_outputs = synchronize_inputs

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def get_outputs(self) -> list[Any]:
        return [*self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [each.copy() if isinstance(each, np.ndarray) else each for each in (x.numpy() for x in self._results)]

    def run(self, session: Session) -> None:
        outputs = self._outputs
        if not outputs:
            raise ArgumentError("no output is bound; call bind_output for each that is wanted")
        own = {name: each.content for name, each in outputs.items() if isinstance(each, OrtValue)}
        out = {
            name: each for name, each in own.items() if not isinstance(each, Tensor) or each.device is session.device
        }
        feeds = {name: content_of(each, session) for name, each in self._inputs.items()}
        stays = bool(session.device) and any(each is True for each in outputs.values())
        results = session.run(feeds, [*outputs], out=out, as_tensors=stays)
        self._results = []
        for name, target in outputs.items():
            made = OrtValue(results[name])
            if isinstance(target, bool):
                target = made if target else OrtValue(made.numpy())
            elif name not in out:
                if [*target.shape()] != made.shape():
                    raise ArgumentError(
                        f"{name!r} is bound to the shape {target.shape()}, but this run gives {made.shape()}"
                    )
                target.update_inplace(made.numpy())
            self._results.append(target)


def _is_directml(device_type: str) -> bool:
    if device_type.lower() not in ("cpu", "dml"):
        refuse(f"the device type {device_type!r}", 'it must be "cpu" or "dml"')
    return device_type.lower() == "dml"


def _dtype(element_type: Any) -> np.dtype[Any]:
    found: Any = dtype_of(element_type) if isinstance(element_type, int) else element_type
    if found is None:
        raise ArgumentError(f"element_type is {element_type!r}, which is no type of NumPy's")
    dtype: np.dtype[Any] = np.dtype(found)
    return dtype


def _is_of(element: int, dtype: object) -> bool:
    found = dtype_of(element)
    return found is not None and found == dtype


def _memory_at(device_type: str, element_type: Any, shape: Sequence[int] | None, address: int | None) -> OrtValue:
    if _is_directml(device_type):
        refuse('buffer_ptr on "dml"', "bind an OrtValue")
    if shape is None or min(shape, default=0) < 0 or not (address or 0 in shape):
        raise ArgumentError(f"buffer_ptr is {address} and shape is {shape}, but together they must describe memory")
    dtype = _dtype(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address or 1)
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))  # type: ignore[call-overload, unused-ignore]
