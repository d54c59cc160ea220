"""Checking indices on the device, and writing where they say."""

from __future__ import annotations

from pydxml.compute.ir._arithmetic import kind
from pydxml.compute.ir._emitting import INT32, UINT32, cast, constant, counting, emit_on, joined, reduced, where
from pydxml.compute.ir._layout import outside
from pydxml.compute.ir._shaders import Builder
from pydxml.compute.ir._trace import Value, current, padded
from pydxml.compute.rewrite._operation import Operation
from pydxml.compute.rewrite._words import halves
from pydxml.runtime import Array, bits

# The status is the two words of an index, the size of its axis, and one of these.
_SIGNED, _UNSIGNED = 1, 2


def raise_reported(status: Array) -> None:
    if sort := status.view("u4")[3]:
        raise outside(status[:8].view("i8" if sort == _SIGNED else "u8")[0], status.view("u4")[2])


def is_within(indices: Value, low: int, high: int) -> Value:
    """Whether each is from low, which is 0 or less, to below high. It needs no 64-bit type."""
    word, sign = _words(indices)
    inside = (sign == 0) & (word < high)
    return inside | (sign == 2**32 - 1) & (word >= 2**32 + low) if low and kind(indices.dtype) == "i" else inside


def places(indices: Value, size: int) -> Value:
    """As uint32 that count from the front. One that is out of range becomes `size`."""
    word, sign = _words(indices)
    return where(is_within(indices, -size, size), where(sign == 0, word, word + size), size)


def check(op: Operation) -> tuple[()]:
    indices, (status,) = op.inputs[0].reshape(-1), op.targets
    is_bad = ~is_within(indices, op.fields["Low"], op.fields["High"])
    first = emit_on("ARGMAX", padded(is_bad), (1, 1, 1, 1), UINT32, Axes=[3], AxisDirection="increasing")
    found = [
        emit_on("GATHER_ELEMENTS", padded(each), first.shape, IndicesTensor=first, Axis=3) for each in _words(indices)
    ]
    record = joined([*found, padded(constant(_facts(op), UINT32))], 3)
    current().store(status, where(reduced("max", is_bad), record.reshape(status.shape), status))
    return ()


def check_in_a_shader(op: Operation) -> tuple[()]:
    (indices,), (status,), shader = op.inputs, op.targets, Builder()
    lowest = -op.fields["Low"] * (kind(indices.dtype) == "i")
    below, high, sort = shader.numbers(lowest, *_facts(op))
    buffer, _ = shader.output(status.region(), 32)
    body = f"""
        uint2 index = {shader.load_words(indices, "i")};
        if (index.y ? index.y == ~0u && ~index.x < {below} : index.x < {high}) return;
        uint earlier;
        {buffer}.InterlockedCompareExchange(12, 0, {sort}, earlier);
        if (!earlier) {buffer}.Store3(0, uint3(index, {high}));"""
    shader.emit("check", indices.size, body)
    return ()


def put(op: Operation) -> tuple[()]:
    """DirectML's scatter cannot work in place, so it only notes which update each slice gets."""
    (indices, updates, *condition), (target,), size, inner = (
        op.inputs,
        op.targets,
        op.fields["Size"],
        op.fields["Inner"],
    )
    count, chosen = indices.size, places(indices.reshape(-1), size)
    room = padded(constant(count, UINT32).broadcast_to(max(size + 1, count)))
    fields = {
        "IndicesTensor": padded(where(condition[0].reshape(()), chosen, size) if condition else chosen),
        "Axis": 3,
    }
    sources = emit_on("SCATTER", room, room.shape, UpdatesTensor=padded(counting(count)), **fields)[..., :size]
    shape, has_update = (1, target.size // (size * inner), size, inner), sources < count
    fields = {"IndicesTensor": where(has_update, sources, 0), "Axis": 2, "IndexDimensions": 1}
    spread = emit_on("GATHER", updates.reshape(1, -1, count, inner), shape, **fields)
    current().store(target, where(has_update.reshape(size, 1), spread, target.reshape(shape)).reshape(target.shape))
    return ()


def put_in_a_shader(op: Operation) -> tuple[()]:
    (indices, updates, *condition), (target,), shader = op.inputs, op.targets, Builder()
    is_signed = kind(indices.dtype) == "i"
    count, size, inner = shader.numbers(indices.size, op.fields["Size"], op.fields["Inner"])
    body = f"""
        uint2 index = {shader.load_words(indices, f"i / {inner} % {count}")};
        uint place = index.y ? index.x + {size} : index.x;
        bool is_inside = index.y ? {int(is_signed)} && index.y == ~0u && ~index.x < {size} : place < {size};
        if (!is_inside || !{shader.load(condition[0], "0") if condition else 1}) return;
        uint j = (i / {inner} / {count} * {size} + place) * {inner} + i % {inner};
        {shader.store(target, "j", shader.load(updates, "i"))};"""
    shader.emit("put", updates.size, body)
    return ()


def _facts(op: Operation) -> tuple[int, int]:
    return op.fields["High"], _SIGNED if kind(op.inputs[0].dtype) == "i" else _UNSIGNED


def _words(indices: Value) -> tuple[Value, Value]:
    """Those that each would have in 64 bits."""
    if bits(indices.dtype) == 64:
        return halves(indices)
    word = cast(indices, INT32 if kind(indices.dtype) == "i" else UINT32)
    return word.unsigned, where(word < 0, constant(2**32 - 1, UINT32), 0)
