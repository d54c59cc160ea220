"""Running sums and products, and what masks need of them. DirectML's kernels give a whole row to one thread."""

from __future__ import annotations

import math

from pydxml.compute.ir._arithmetic import kind
from pydxml.compute.ir._emitting import BOOL, UINT32, cast, constant, counting, emit, emit_on, joined, part, where
from pydxml.compute.ir._layout import dense, dense_strides
from pydxml.compute.ir._primitives import BLOCK
from pydxml.compute.ir._shaders import Builder, decoded, encoded, holder
from pydxml.compute.ir._trace import Value, current, padded
from pydxml.compute.rewrite._operation import Operation
from pydxml.runtime import DType

LONGEST_ROW = 256  # for one of DirectML's threads
# Each operator's sign, what it starts from, and the field that leaves an element's own value out.
_SCANS = {"CUMULATIVE_SUMMATION": ("+", 0, "HasExclusiveSum"), "CUMULATIVE_PRODUCT": ("*", 1, "HasExclusiveProduct")}


def running(name: str, x: Value, axis: int, *, exclusive: bool = False) -> Value:
    wide = x.reshape(1, math.prod(x.shape[:axis]), x.shape[axis], -1)
    fields = {"Axis": 2, "AxisDirection": "increasing", _SCANS[name][2]: exclusive}
    return emit_on(name, wide, wide.shape, **fields).reshape(x.shape)


def shifted(x: Value, axis: int, count: int, filler: int) -> Value:
    """Moved forward along an axis."""
    entering = part(constant(filler, x.dtype).broadcast_to(x.shape), axis, 0, count)
    return joined([entering, part(x, axis, 0, -count)], axis) if count else x


def in_blocks(op: Operation) -> Value:
    """Each block is scanned alone, and then takes in the totals of those before it."""
    (x, backwards), (sign, start, exclusive) = _rows(op), _SCANS[op.name]
    outer, length, inner = x.shape
    blocks = _filled(shifted(x, 1, op.fields[exclusive], start), LONGEST_ROW).reshape(outer, -1, LONGEST_ROW, inner)
    within = running(op.name, blocks, 2)
    before = running(op.name, within[:, :, -1:], 1, exclusive=True)
    result = (within + before if sign == "+" else within * before).reshape(outer, -1, inner)[:, :length]
    return result._flipped(backwards).reshape(op.output.shape)


def in_shaders(op: Operation) -> Value:
    """The same, where a thread takes a block."""
    (x, backwards), (sign, _, exclusive) = _rows(op), _SCANS[op.name]
    before = running(op.name, _totals(x, op.name, x.dtype), 1, exclusive=True)
    shader, result = Builder(), current().new(dense(x.dtype, x.shape))
    taken = encoded(f"{decoded('total', x.dtype)} {sign} {decoded(shader.load(x, 'j'), x.dtype)}", x.dtype)
    (leaves_out,) = shader.numbers(op.fields[exclusive])
    body = f"""
        {holder(x.dtype)} total = {shader.load(before, "i")};
        {_over_a_block(shader, x)} {{
            {holder(x.dtype)} next = {taken};
            {shader.store(result._flipped(backwards), "j", f"{leaves_out} ? total : next")};
            total = next;
        }}"""
    shader.emit("scan", before.size, body)
    return result.reshape(op.output.shape)


def count_blocks(op: Operation) -> Value:
    mask = _filled(op.inputs[0].reshape(1, -1, 1), BLOCK)
    return running("CUMULATIVE_SUMMATION", cast(mask, UINT32), 1)[0, BLOCK - 1 :: BLOCK, 0]


def count_blocks_in_shaders(op: Operation) -> Value:
    return running("CUMULATIVE_SUMMATION", _totals(op.inputs[0].reshape(1, -1, 1), "CUMULATIVE_SUMMATION", UINT32), 1)


def compact(op: Operation) -> Value:
    """Each true element is scattered to its count, and all the others to a spare place."""
    mask, count = op.inputs[0].reshape(-1), op.output.size
    places = where(mask, running("CUMULATIVE_SUMMATION", cast(mask, UINT32), 0, exclusive=True), count)
    room = padded(constant(0, UINT32).broadcast_to(max(count + 1, mask.size)))
    fields = {"IndicesTensor": padded(places), "UpdatesTensor": padded(counting(mask.size)), "Axis": 3}
    return emit_on("SCATTER", room, room.shape, **fields)[..., :count]


def compact_in_a_shader(op: Operation) -> Value:
    (mask, counts), shader, result = op.inputs, Builder(), current().new(op.output)
    # The count is checked, since another thread may have changed the mask after it was counted.
    body = f"""
        uint at = 0;
        if (i) at = {shader.load(counts, "i - 1")};
        {_over_a_block(shader, mask.reshape(1, -1, 1))} {{
            if ({shader.load(mask, "j")} && at < {shader.numbers(result.size)[0]}) {{
                {shader.store(result, "at", "j")};
                at++;
            }}
        }}"""
    shader.emit("compact", counts.size, body)
    return result


def nonzero_coordinates(op: Operation) -> list[Value]:
    (x,) = op.inputs
    mask = (x if x.dtype == BOOL else x != 0).reshape(-1)
    counts = emit_on("COUNT_BLOCKS", mask, (-(-mask.size // BLOCK),), UINT32)
    places = emit("COMPACT", InputTensor=mask, CountsTensor=counts, OutputTensor=dense(UINT32, mask.shape))
    shape = x.shape[-op.targets[1].shape[-1] :]
    columns = [places[:, None] // step % size for size, step in zip(shape, dense_strides(shape), strict=True)]
    return [counts[-1], joined(columns, 1)]


def is_regrouped_safely(name: str, dtype: DType) -> bool:
    """The product of a block of floats may overflow where no running product does."""
    return name == "CUMULATIVE_SUMMATION" or kind(dtype) != "f"


def _rows(op: Operation) -> tuple[Value, tuple[int, ...]]:
    """The input with the axis in the middle of three, and in the order of the scan; and the axes flipped for that."""
    (x,), axis, backwards = op.inputs, op.fields["Axis"], (1,) * (op.fields["AxisDirection"] == "decreasing")
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)._flipped(backwards), backwards


def _filled(x: Value, block: int) -> Value:
    """With zeros after the middle axis, up to a whole number of blocks."""
    outer, length, inner = x.shape
    return joined([x, constant(0, x.dtype).broadcast_to((outer, -length % block, inner))], 1)


def _over_a_block(shader: Builder, x: Value) -> str:
    """A loop in which `j` takes the indices of the elements in block `i`."""
    _, length, inner = x.shape
    size, step, blocks = shader.numbers(length, inner, -(-length // BLOCK))
    return f"""uint first = i / {step} % {blocks} * {BLOCK};
        uint j = (i / {step} / {blocks} * {size} + first) * {step} + i % {step};
        for (uint left = min({size} - first, {BLOCK}); left; left--, j += {step})"""


def _totals(x: Value, name: str, dtype: DType) -> Value:
    (outer, length, inner), (sign, start, _), shader = x.shape, _SCANS[name], Builder()
    totals = current().new(dense(dtype, (outer, -(-length // BLOCK), inner)))
    taken = encoded(f"{decoded('total', dtype)} {sign} {decoded(shader.load(x, 'j'), x.dtype)}", dtype)
    body = f"""
        {holder(dtype)} total = {encoded(str(start), dtype)};
        {_over_a_block(shader, x)} total = {taken};
        {shader.store(totals, "i", "total")};"""
    shader.emit("totals", totals.size, body)
    return totals
