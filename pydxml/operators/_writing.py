"""Writing results into tensors that exist: `out=` and assignment to a slice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydxml.operators._compiler import kernel_for
from pydxml.operators._description import describe, describe_tensor
from pydxml.operators._program import Program
from pydxml.operators._trace import Trace, mixed_devices
from pydxml.raw import ArgumentError, ArgumentTypeError
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Layout, merged
from pydxml.runtime._pool import Storage
from pydxml.runtime._tensor import Placeholder, Tensor
from pydxml.runtime._types import PackedType

# The operators whose reference pages let an output be the very input that it is computed from.
IN_PLACE = {
    "ADAM_OPTIMIZER",
    "CUMULATIVE_PRODUCT",
    "CUMULATIVE_SUMMATION",
    *(
        f"ACTIVATION_{name}"
        for name in """CELU ELU HARD_SIGMOID HARD_SWISH IDENTITY LEAKY_RELU LINEAR PARAMETERIZED_RELU RELU
        PARAMETRIC_SOFTPLUS SCALED_ELU SCALED_TANH SHRINK SIGMOID SOFTPLUS SOFTSIGN SWISH TANH
        THRESHOLDED_RELU""".split()  # noqa: SIM905
    ),
    *(
        f"ELEMENT_WISE_{name}"
        for name in """ABS ACOS ACOSH ADD ADD1 ASIN ASINH ATAN ATAN_YX ATANH BIT_AND BIT_NOT BIT_OR BIT_SHIFT_LEFT
        BIT_SHIFT_RIGHT BIT_XOR CEIL CLIP CLIP1 CLIP_GRAD CLIP_GRAD1 CONSTANT_POW COS COSH DIFFERENCE_SQUARE DIVIDE ERF
        EXP FLOOR IDENTITY LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGICAL_XOR MAX MEAN MIN MODULUS_FLOOR
        MODULUS_TRUNCATE MULTIPLY NEGATE POW RECIP ROUND SIGN SIN SINH SQRT SUBTRACT TAN TANH THRESHOLD""".split()  # noqa: SIM905
    ),
}


def check_out(out: Any, layouts: Sequence[Layout], device: Device) -> list[Tensor | None]:
    """`out` as one tensor, or None, for each result."""
    targets = list(out) if isinstance(out, tuple | list) else [out]
    if len(targets) != len(layouts):
        raise ArgumentError(f"out has {len(targets)} entries, but there are {len(layouts)} results")
    for target, (dtype, shape, _) in zip(targets, layouts, strict=True):
        if target is None:
            continue
        if not isinstance(target, Tensor):
            raise ArgumentTypeError(f"out must be a Tensor, not {type(target).__name__}")
        if target.device is not device:
            raise mixed_devices(device, target.device)
        if target.dtype != dtype:
            raise ArgumentTypeError(f"out is {target.dtype}, but the result is {dtype}")
        if target.shape != shape:
            raise ArgumentError(f"out has shape {target.shape}, but the result has {shape}")
        if target._layout.may_overlap:
            raise ArgumentError(f"out is {target._layout}, whose elements share memory, as those of a broadcast do")
        if isinstance(dtype, PackedType) and not _is_whole(target):
            raise ArgumentError(f"out is a view of a {dtype} tensor, which can only be written whole")
    return targets


def run_into(program: Program, device: Device, inputs: list[Tensor], targets: list[Tensor | None]) -> list[Tensor]:
    """Have the last operator write straight to each target where it may, and copy to the others."""
    direct: dict[int, Storage] = {}
    for (value, _), target in zip(program.results, targets, strict=True):
        if target is not None and _can_write(program, value, target, inputs):
            span = target._span()
            if all(span.buffer is not other.buffer for other in direct.values()):
                direct[value] = span
    results = program.run(device, inputs, direct)
    for (value, _), result, target in zip(program.results, results, targets, strict=True):
        if target is not None and value not in direct:
            _copy(target, result)
    return [result if target is None else target for result, target in zip(results, targets, strict=True)]


def replace_traced(trace: Trace, target: Tensor | None, result: Tensor) -> Tensor:
    """A graph changes nothing in place, so from here on the target and its views stand for the new value."""
    if target is None:
        return result
    storage = target._storage
    if not (isinstance(storage, Placeholder) and storage.variable >= trace.arguments and _is_whole(target)):
        raise ArgumentError(
            "a compiled function can overwrite only whole tensors that it computed itself; return the new value instead"
        )
    storage.variable = trace.value_of(result)
    return target


def _is_whole(tensor: Tensor) -> bool:
    return tensor.is_contiguous and not tensor._offset and tensor.nbytes == tensor._storage.nbytes


def _can_write(program: Program, value: int, target: Tensor, inputs: list[Tensor]) -> bool:
    span = target._span()
    if not (program.nodes and value in program.nodes[-1].outputs and program.sizes[value] == span.nbytes):
        return False
    # DirectML may write up to the end of a word, where a view's neighbours can be.
    alone = _is_whole(target) and not span.buffer.sharers
    if not (target.is_contiguous and target._is_aligned() and (alone or span.nbytes % 4 == 0)):
        return False
    description, reads, writes = program.nodes[-1]
    position = writes.index(value)
    _, written = list(description.tensors("output"))[position]
    for at, (read, (field, tensor)) in enumerate(zip(reads, description.tensors("input"), strict=True)):
        if read is not None and read < len(inputs) and (source := inputs[read]._span()).buffer is span.buffer:
            eligible = description.operator in IN_PLACE and (at == position or field == "BTensor")
            if not (eligible and tensor == written and source.offset == span.offset):
                return False
    return True


def _copy(target: Tensor, source: Tensor) -> None:
    """`source` is contiguous and starts its own buffer."""
    device, span = target.device, target._span()
    if target.is_contiguous:
        device._transfers.copy(span, source._span())
        return
    # The elements are scattered in a copy of the span, which is aligned and has no neighbours.
    scratch = device._transfers.duplicate(span)
    read, written = (describe_tensor(layout, "out") for layout in merged([source._layout, target._layout]))
    scatter = describe("ELEMENT_WISE_IDENTITY", {"InputTensor": read, "OutputTensor": written})
    kernel_for(device, scatter).dispatch([source._memory()], [scratch])
    device._transfers.copy(span, scratch)
