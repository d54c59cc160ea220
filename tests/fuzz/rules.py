"""The kinds of statement. Each rule adds one or a few to a Builder, or raises if its draw turns out invalid."""

import math

import numpy as np

from tests.fuzz.builder import FLOATS, INTEGERS, TYPES
from tests.fuzz.program import type_text
from tests.fuzz.values import require

RULES = {}  # each with its weight
ANY = "fiubd"
ACTIVATIONS = ["relu", "relu", "sigmoid", "tanh", "leaky_relu", "elu"]  # those that can be fused
SYMBOLS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
}
ARITHMETIC = {
    "f": ["add", "add", "subtract", "multiply", "multiply", "divide"],
    **dict.fromkeys("iu", [name for name in SYMBOLS if name != "divide"] + ["add", "subtract", "multiply"] * 2),
    "b": ["bitwise_and", "bitwise_or", "bitwise_xor"],
}


def rule(weight):
    def register(function):
        RULES[function] = weight
        return function

    return register


def call(b, function, *arguments, count=0, **options):
    """Add a call of `ops.function`, now and then with `out=`. Returns the name of its result, or of `count` results."""
    arguments = [*arguments, *(f"{key}={value}" for key, value in options.items() if value is not None)]
    text = f"ops.{function}({', '.join(map(str, arguments))}"
    if b.chance(0.88):
        return b.let(text + ")", count)
    results = b.value(text + ")")
    targets = [b.shaped(each.shape, each.dtype) for each in (results if count else [results])]
    require(all(np.isfinite(each.error).all() and each.kind != "4" for each in (results if count else [results])))
    targets = [each if each.isidentifier() else b.let(each) for each in targets]
    b.note("out=")
    b.write(f"{text}, out=({', '.join(targets)},))" if count else f"{text}, out={targets[0]})", *targets)
    return targets if count else targets[0]


def axis_of(b, x):
    rank = b.value(x).ndim
    return b.rng.randrange(-rank, rank)


def fused(b):
    return f'"{b.choice(ACTIVATIONS)}"' if b.chance(0.3) else None


# Views


def _slice(b, size, negative=True):
    start, stop = sorted(b.rng.sample(range(size + 1), 2)) if size else (0, 0)
    if negative and b.chance(0.15):
        b.note("negative step")
        return b.choice(["::-1", "::-1", "::-2", f"{stop}:{start}:-1"])
    if b.chance(0.02):
        return "1:1"
    return b.choice([":", ":", f"{start}:", f":{stop}", f"{start}:{stop}", f"{start}::2", "::2", "::3", "1:", ":-1"])


def index(b, x):
    shape = b.value(x).shape
    count, from_the_end = b.rng.randint(min(1, len(shape)), len(shape)), b.chance(0.25)
    sizes = shape[len(shape) - count :] if from_the_end else shape[:count]
    items = [str(b.rng.randrange(-size, size)) if size and b.chance(0.3) else _slice(b, size) for size in sizes]
    if b.chance(0.1):
        b.note("None index")
        items.insert(b.rng.randint(0, len(items)), "None")
    return f"{x}[{', '.join(['...'] * from_the_end + items) or '()'}]"


def view_of(b, x):
    shape, way = b.value(x).shape, b.rng.random()
    if way < 0.55:
        b.note("slice")
        return index(b, x)
    if way < 0.72:
        b.note("transpose")
        return f"{x}.T" if len(shape) < 3 else f"{x}.transpose({tuple(b.rng.sample(range(len(shape)), len(shape)))})"
    if way < 0.93:
        b.note("reshape")
        return f"{x}.reshape({b.choice([(-1,), (2, -1), (-1, 4), (-1, 2), (2, 2, -1), shape[::-1], (1, *shape)])})"
    b.note("broadcast_to")
    return f"{x}.broadcast_to({(2, *(3 if size == 1 else size for size in shape))})"


def maybe_view(b, x):
    return b.let(view_of(b, x)) if b.chance(0.35) else x


@rule(14)
def view(b):
    b.let(view_of(b, b.tensor(ANY + "4")))


# Writes


def _target(b, kinds):
    """A tensor, and an indexed part of it."""
    x = b.tensor(kinds)
    return x, index(b, x) if b.chance(0.8) else f"{x}[...]"


@rule(9)
def assignment(b):
    x, part = _target(b, ANY)
    b.write(f"{part} = {b.operand(b.value(part).shape, b.value(x).dtype)}", x)


@rule(8)
def augmented_assignment(b):
    x, part = _target(b, "fiub")
    part = x if x[0] != "c" and b.chance(0.4) else part  # a bare captured name would become a local one
    value = b.value(part)
    b.write(f"{part} {SYMBOLS[b.choice(ARITHMETIC[value.kind])]}= {b.operand(value.shape, value.dtype)}", x)


@rule(3)
def overlapping_write(b):
    x = b.tensor(rank=1)
    pairs = [("[1:]", "[:-1]"), ("[..., 1:]", "[..., :-1]"), ("[...]", "[::-1]"), ("[...]", ".T"), ("[...]", "[0]")]
    target, source = (x + each for each in b.rng.sample(b.choice(pairs), 2))
    name = b.choice(ARITHMETIC[b.value(x).kind])
    if target.endswith(".T") or b.chance(0.3):
        b.write(f"ops.{name}({source}, {target}, out={target})", target)
    else:
        b.write(f"{target} {b.choice(['', SYMBOLS[name]])}= {source}", x)


@rule(2)
def empty_then_filled(b):
    like, name = b.value(b.tensor(ANY, rank=1)), b.name("t")
    parts = b.choice([["[...]"], ["[:1]", "[1:]"], ["[..., 1::2]", "[..., ::2]"]])
    lines = [f'{name} = device.empty({like.shape}, "{like.dtype}")']
    lines += [f"{name}{part} = {b.operand(eval('x' + part, {'x': like}).shape, like.dtype)}" for part in parts]
    b.do("\n".join(lines), name)
    b.origins[b.value(name).memory] = "a tensor made inside"


def _positioned(b):
    x = b.tensor(ANY, rank=1)
    shape = b.value(x).shape
    axis = b.rng.randrange(len(shape))
    require(shape[axis])
    known = [name for name, each in b.inputs.items() if each.data.style == shape[axis] and not b.value(name).ndim]
    if b.chance(0.4) and (name := b.pick(lambda each: each.kind in "iu" and not each.ndim)):
        position = b.let(f"{name} % {shape[axis]}")
    elif known and b.chance(0.6):
        position = b.choice(known)
    else:
        position = b.new((), b.choice(["int64", "int64", "int32", "int32", "uint32", "int8"]), shape[axis])
    items = [_slice(b, size, negative=False) if b.chance(0.2) else ":" for size in shape[:axis]]
    return x, f"{x}[{', '.join([*items, position])}]"


@rule(2)
def read_at_tensor_index(b):
    b.let(_positioned(b)[1])


@rule(4)
def write_at_tensor_index(b):
    x, part = _positioned(b)
    value = b.value(part)
    b.write(f"{part} {b.choice(['=', '=', '=', '+='])} {b.operand(value.shape, value.dtype)}", x)


def _index_array(b, shape, size):
    """Tensors and arrays may repeat an index."""
    require(size)
    dtype = b.choice(["int64", "int64", "int32", "uint32", "int8"])
    if b.chance(0.7):
        return b.new(shape, dtype, size)
    return b.data(shape, dtype, size).array(b.seed()) + ".tolist()" * b.chance(0.3)


def _selected(b):
    """A tensor, and a part of it that has a shape which no tensor's values change."""
    x = b.tensor(ANY, rank=1)
    shape, together = b.value(x).shape, b.choice([(3,), (3,), (5,), (2, 2)])
    items = [str(b.rng.randrange(size)) if size and b.chance(0.15) else _slice(b, size) for size in shape]
    axes = b.rng.sample(range(len(shape)), min(len(shape), b.choice([1, 1, 2])))
    if b.chance(0.2):
        b.note("mask array")
        items[axes[0]] = b.data(shape[axes[0] : axes[0] + 1], "bool").array(b.seed())
    else:
        for axis in axes:
            items[axis] = _index_array(b, together, shape[axis])
    return x, f"{x}[{', '.join(items)}]"


@rule(3)
def read_at_index_arrays(b):
    b.let(_selected(b)[1])


@rule(3)
def write_at_index_arrays(b):
    x, part = _selected(b)
    value = b.value(part)
    b.write(f"{part} {b.choice(['=', '=', '=', '+='])} {b.operand(value.shape, value.dtype)}", x)


@rule(2)
def write_under_a_mask(b):
    x = b.tensor(rank=1)
    value = b.value(x)
    mask = comparison(b, x) if b.chance(0.5) else b.shaped(value.shape[: b.rng.randint(1, value.ndim)], np.dtype(bool))
    b.write(f"{x}[{mask}] = {b.scalar(value.dtype)}", x)


# Element-wise functions


def _operands(b, x):
    value = b.value(x)
    return b.rng.sample([x, b.operand(value.shape, value.dtype)], 2)


@rule(12)
def arithmetic(b, x=None):
    x = x or b.tensor()
    kind = b.value(x).kind
    name = b.choice(
        ARITHMETIC[kind]
        + ["maximum", "minimum"] * (kind != "b")
        + ["fmod", "remainder", "floor_divide"] * (kind != "b")
    )
    left, right = _operands(b, x)
    if name in SYMBOLS and b.chance(0.6):
        return b.let(f"{left} {SYMBOLS[name]} {right}")
    is_float = name == "add" and b.value(f"{left} + {right}").kind == "f"
    return call(b, name, left, right, fused_activation=fused(b) if is_float else None)


@rule(5)
def unary(b):
    x = b.tensor()
    kind = b.value(x).kind
    floats = ["exp", "log", "sqrt", "reciprocal", "erf", "floor", "ceil", "round", "abs", "negative", "sign"]
    floats += ["sin", "cos", "atan", "asinh"]
    names = {"f": floats, "b": ["logical_not", "bitwise_not"]}.get(kind, ["abs", "sign", "negative", "bitwise_not"])
    name = b.choice(names)
    call(b, name, f"abs({x}) + 1" if name in ("log", "sqrt", "reciprocal") else x)


@rule(3)
def activation(b, x=None):
    x = x or b.tensor("f")
    if b.chance(0.1):
        return call(b, "linear", x, alpha=2.0, beta=-0.5)
    if b.chance(0.1):
        return call(b, "identity", x, scale_bias=(0.5, 1.0))
    return call(b, b.choice([*ACTIVATIONS, "gelu", "swish", "silu", "softplus", "softsign"]), x)


@rule(3)
def comparison(b, x=None):
    left, right = _operands(b, x or b.tensor())
    return b.let(f"{left} {b.choice(['<', '<=', '>', '>=', '==', '!='])} {right}")


@rule(2)
def selection(b):
    x = b.tensor()
    mask = comparison(b, x) if b.chance(0.6) else b.shaped(b.value(x).shape, np.dtype(bool))
    if b.chance(0.2):
        mask = call(b, b.choice(["logical_and", "logical_or", "logical_xor"]), mask, x)
    call(b, "where", mask, *_operands(b, x))


@rule(2)
def clip(b, x=None):
    x = x or b.tensor("fiu")
    value = b.value(x)
    limits = [b.scalar(value.dtype) if b.chance(0.8) else b.operand(value.shape, value.dtype) for _ in range(2)]
    call(b, "clip", x, *b.choice([limits, limits, [None, limits[1]], limits[:1]]))


@rule(2)
def power(b):
    x = b.tensor("fiu")
    value = b.value(x)
    if value.kind == "f" and b.chance(0.5):
        b.let(f"(abs({x}) + 0.5) ** {b.scalar(value.dtype, [0.5, 1.5, 2.0, -1.0, -0.5, 0.0, 1])}")
    else:
        b.let(f"{x} ** {b.scalar(value.dtype, [0, 1, 2, 3])}")


@rule(5)
def cast(b):
    x = b.tensor(ANY + "4")
    if b.chance(0.2):
        b.let(f"{x}.copy()")
    else:
        call(b, "cast", x, f'"{b.choice([*TYPES, *INTEGERS, "bool"])}"')


# Reductions and arrangements


@rule(4)
def reduction(b, x=None, functions=None):
    x = x or b.tensor()
    value = b.value(x)
    others = ["average", "l2", "sum_square"] if value.kind == "f" else ["multiply"]
    axes = b.choice([None, axis_of(b, x), axis_of(b, x), (0, -1)]) if value.ndim else None
    function = b.choice(functions or ["sum", "sum", "max", "min", *others])
    call(b, "reduce", x, f'"{function}"', axes=axes, keepdims=b.choice([None, True]))


@rule(3)
def ranking(b, x=None):
    x = x or b.tensor("fiu", rank=1)
    axis = axis_of(b, x)
    if b.chance(0.5):
        call(b, b.choice(["argmax", "argmin"]), x, axes=b.choice([None, axis, axis]))
    else:
        k, direction = b.rng.randint(1, min(4, b.value(x).shape[axis])), b.choice([None, '"increasing"'])
        call(b, "top_k", x, k, axis=axis, axis_direction=direction, count=2)


@rule(4)
def wide_integer_order(b):
    x = b.pick(lambda each: each.kind in "iu" and (abs(each.values.astype("f8")) >= 2**32).any())
    x = x or b.new(b.shape, b.choice(["int64", "int64", "uint64"]), "wide")
    way = b.choice([comparison, clip, ranking, reduction, "sign", "abs", "maximum", "minimum", "fmax", "fmin"])
    if way is reduction:
        reduction(b, x, ["max", "min"])
    elif callable(way):
        way(b, x)
    else:
        call(b, way, *([x] if way in ("sign", "abs") else _operands(b, x)))


@rule(4)
def join(b, x=None):
    x = x or b.tensor(rank=1)
    value, axis, parts = b.value(x), axis_of(b, x), [x]
    for _ in range(b.choice([0, 1, 1, 1, 1, 2, 2])):
        shape = list(value.shape)
        shape[axis] = b.choice([shape[axis]] * 6 + [1, 2, 0])
        parts.append(b.shaped(shape, value.dtype))
    b.rng.shuffle(parts)
    return call(b, "join", f"[{', '.join(parts)}]", axis=axis)


@rule(3)
def split(b, x=None):
    x = x or b.tensor(ANY, rank=1)
    axis = axis_of(b, x)
    size = b.value(x).shape[axis]
    cut = b.rng.randint(0, size)
    parts = b.choice([1, 2, 2, 2, 3, 4, [cut, size - cut], [cut, size - cut]])
    return b.choice(call(b, "split", x, parts, axis=axis, count=parts if isinstance(parts, int) else 2))


@rule(3)
def arrangement(b):
    x = b.tensor(rank=1)
    shape, axis, way = b.value(x).shape, axis_of(b, x), b.rng.randrange(5)
    if way == 0:
        call(b, "flip", x, axis)
    elif way == 1:
        call(b, "tile", x, tuple(b.choice([1, 2]) for _ in shape))
    elif way == 2:
        call(b, "padding", x, *(tuple(b.choice([0, 1]) for _ in shape) for _ in range(2)))
    elif way == 3:
        call(b, "cumulative_summation", x, axis)
    else:
        require(shape[axis])
        call(b, "gather", x, b.new(b.choice([(), (3,), (2, 2)]), b.choice(["int32", "int64"]), shape[axis]), axis=axis)


# Network layers


def _tail(b, x):
    """What a graph compiler would like to fuse with a layer, with views in between."""
    for step in b.rng.choices([arithmetic, activation, activation, join, split], k=b.choice([0, 1, 1, 2, 3])):
        b.note("layer followed by more")
        x = step(b, maybe_view(b, x))


def _weights(b, shape, dtype):
    return b.new(shape, dtype) if b.chance(0.6) else b.shaped(shape, dtype)


@rule(5)
def dense(b):
    x = b.tensor("f", rank=1)
    value, width = b.value(x), b.choice([2, 4, 4, 8])
    depth, dtype = value.shape[-1], value.dtype
    if value.ndim > 1 and b.chance(0.4):
        flipped = b.chance(0.4)
        weights = _weights(b, (width, depth) if flipped else (depth, width), dtype)
        bias = [_weights(b, b.choice([(width,), (*value.shape[:-1], width)]), dtype)] if b.chance(0.7) else []
        factors = {"alpha": b.choice([None, 0.5]), "beta": b.choice([None, 2.0])}
        y = call(
            b, "gemm", x, weights, *bias, trans_b='"transpose"' * flipped or None, **factors, fused_activation=fused(b)
        )
    else:
        shape = b.choice([(depth, width)] * 4 + [(depth,), (*value.shape[:-2], depth, width)])
        y = call(b, "matmul", x, _weights(b, shape, dtype))
        if b.chance(0.5):
            y = maybe_view(b, y)
            y = b.let(f"{y} + {_weights(b, b.value(y).shape[-1:], dtype)}")
    _tail(b, y)


@rule(2)
def skip_connection(b):
    """A value that is joined, and needed again after more work on the join."""
    x = b.tensor("f", rank=1)
    y = b.choice([arithmetic, activation])(b, x)
    _tail(b, activation(b, join(b, y)))
    arithmetic(b, y)


@rule(3)
def gated_unit(b):
    x = b.tensor("f", rank=1)
    if b.chance(0.5):
        halves = call(b, "split", x, 2, axis=b.choice([-1, 0]), count=2)
    else:
        half = b.value(x).shape[-1] // 2
        halves = [f"{x}[..., :{half}]", f"{x}[..., {half}:]"]
    value, gate = b.rng.sample(halves, 2)
    b.let(f"{value} * ops.{b.choice(['sigmoid', 'sigmoid', 'swish', 'gelu', 'relu', 'tanh'])}({gate})")


def _images(b):
    if b.chance(0.8) and (x := b.pick(lambda each: each.ndim == 4 and each.size and each.dtype in FLOATS)):
        return x
    return b.shaped(b.choice([(1, 2, 4, 4), (2, 2, 2, 4), (1, 4, 3, 3)]), np.dtype(b.choice(FLOATS)))


def _window(b, size):
    padding = b.choice([None, 1]) if size > 1 else None
    return {"strides": b.choice([None, None, 2]), "start_padding": padding, "end_padding": b.choice([None, padding])}


@rule(3)
def convolution(b):
    x = _images(b)
    value, size, outputs = b.value(x), b.choice([1, 2, 3]), b.choice([2, 4])
    groups = b.choice([1, 1, 2]) if value.shape[1] % 2 == 0 else 1
    if b.chance(0.15):
        x = call(b, "padding", x, (0, 0, 1, 1), (0, 0, 1, 1))
    filters = _weights(b, (outputs, value.shape[1] // groups, size, size), value.dtype)
    bias = [_weights(b, (outputs,), value.dtype)] if b.chance(0.6) else []
    y = call(b, "convolution", x, filters, *bias, **_window(b, size), group_count=groups, fused_activation=fused(b))
    if b.chance(0.2):
        statistics = [b.new((outputs,), value.dtype, style) for style in (None, "scale", "scale", None)]
        y = call(b, "batch_normalization", y, *statistics, fused_activation=fused(b))
    _tail(b, y)


@rule(2)
def pooling(b):
    size = b.choice([2, 2, 3])
    _tail(b, call(b, b.choice(["max_pooling", "average_pooling"]), _images(b), (size, size), **_window(b, size)))


@rule(2)
def softmax(b):
    x = b.tensor("f", rank=1)
    if b.value(x).ndim == 2 and b.chance(0.4):
        b.note("attention")
        scores = b.let(f"ops.softmax({x} @ {b.shaped(b.value(x).shape, b.value(x).dtype)}.T * 0.25)")
        _tail(b, b.let(f"{scores} @ {x}"))
    else:
        _tail(b, call(b, "softmax", x, axes=axis_of(b, x)))


@rule(4)
def normalization(b):
    if b.chance(0.35):
        b.note("large float16 statistics")
        x = b.new(b.choice([(4, 4), (4, 8), (2, 3, 4), (3, 96)]), "float16", "large")
    else:
        x = b.tensor("f", rank=1)
    value, way = b.value(x), b.rng.random()
    if way < 0.15:
        reduction(b, x, ["l2"])
    elif way < 0.35:
        _tail(b, call(b, "lp_normalization", x, axis=axis_of(b, x)))
    else:
        axes = b.choice([-1, -1, axis_of(b, x), (-2, -1)])
        scale, bias = (_weights(b, value.shape[-1:], value.dtype) if b.chance(0.5) else None for _ in range(2))
        options = {"axes": axes, "use_mean": b.choice([None, False]), "fused_activation": fused(b)}
        _tail(b, call(b, "mean_variance_normalization", x, scale=scale, bias=bias, **options))


def _quantized(b, shape, dtype):
    if b.chance(0.6):
        return b.new(shape, dtype, "wide")
    size, start = math.prod(shape), b.choice([1, 1, 2, 3])
    if "4" in dtype and start % 2:
        b.note("4-bit view at an odd offset")
    if b.chance(0.5):
        return b.let(f"{b.new((size + 3,), dtype, 'wide')}[{start}:{start + size}].reshape({shape})")
    return b.let(f"{b.new((shape[0], shape[1] + 3), dtype, 'wide')}[:, {start}:{start + shape[1]}]")


@rule(5)
def quantized_layer(b):
    x, dtype = b.tensor("f", rank=1), b.choice(["int4", "int4", "uint4", "int8", "uint8"])
    value, width, way = b.value(x), b.choice([2, 4, 4, 8]), b.choice([".T", ".T", "", "[1:].T", "[::-1]", "reshape"])
    depth = value.shape[-1]
    require(depth)
    shape = (depth, width) if way in ("", "[::-1]") else (width, depth)
    blocks = b.choice([(), (shape[0], 1), (shape[0], 1), (1, shape[1]), (shape[0], 2 - shape[1] % 2)])
    zero_point = [b.new(blocks, dtype, "small")] if b.chance(0.3) else []
    b.note("4-bit weights" if "4" in dtype else "8-bit weights")
    weights = call(b, "dequantize", _quantized(b, shape, dtype), b.new(blocks, value.dtype, "scale"), *zero_point)
    _tail(b, b.let(f"{x} @ {weights}{f'.reshape({depth}, {width})' if way == 'reshape' else way}"))


@rule(1)
def quantization(b):
    x = b.tensor("f")
    scale = b.new((), b.value(x).dtype, "scale")
    packed = call(b, "quantize", x, scale, dtype=type_text(b.choice(["int4", "uint4", "int8", "uint8"])))
    call(b, "dequantize", maybe_view(b, packed), scale)
