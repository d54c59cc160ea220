"""Recipes of several nodes: control flow, sequences, and the chains that ONNX Runtime or DirectML fuses."""

import numpy as np
from onnx import TensorProto, helper

from tests.onnx.sweep.drawing import recipes
from tests.onnx.sweep.layers import spread
from tests.onnx.sweep.quantization import operand

RECIPES, recipe = recipes()
ACTIVATIONS = (
    *("Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "HardSigmoid", "Softplus", "Softsign"),
    *("Softmax", "Clip", "Neg", "Abs", "Identity", "Transpose", "Flatten"),
)


def follow(g, x):
    """One or two more nodes after a float."""
    for _ in range(g.integer(1, 2)):
        x = g.add(g.choice(ACTIVATIONS), x, alpha=g.factor(), beta=g.factor(), axis=-1 if g.opset >= 11 else 0)
    return x


def _typed(name, element, shape=None):
    return helper.make_tensor_value_info(name, element, shape)


def _taken(g, start):
    """The nodes from there on, which leave the model."""
    nodes, g.nodes[start:] = g.nodes[start:], []
    return nodes


def _renamed(nodes, suffix):
    made = {name: name + suffix for node in nodes for name in node.output if name}
    copies = [type(node).FromString(node.SerializeToString()) for node in nodes]
    for names in (side for node in copies for side in (node.input, node.output)):
        names[:] = [made.get(name, name) for name in names]
    return copies


def in_a_branch(g):
    outputs, nodes = g.unread(), _taken(g, 0)
    branches = {
        f"{side}_branch": g.graph_of(_renamed(nodes, side), [], [name + side for name in outputs])
        for side in ("then", "else")
    }
    g.add("If", g.input(np.array(g.chance()), 0.1), outputs=len(outputs), **branches)


def _loop(g, nodes, carried, outputs):
    """`carried` has each variable's declaration and first value."""
    going, still = g.name(), g.name()
    inputs = [
        _typed(g.name(), TensorProto.INT64, []),
        _typed(going, TensorProto.BOOL, []),
        *(each for each, _ in carried),
    ]
    body = g.graph_of([*nodes, helper.make_node("Identity", [going], [still])], inputs, [still, *outputs])
    first = (each for _, each in carried)
    return g.add("Loop", np.int64(g.integer(1, 3)), g.constant(True), *first, body=body, outputs=len(outputs))


def in_a_loop(g):
    outputs = g.unread()
    _loop(g, _taken(g, 0), [], outputs)


def in_a_function(g):
    outputs, nodes = g.unread(), _taken(g, 0)
    inputs = [*g.feeds, *g.weights]
    g.functions.append(helper.make_function("local", "F", inputs, outputs, nodes, g.opset_imports()[:2]))
    g.nodes += [helper.make_node("F", inputs, [g.name() for _ in outputs], domain="local") for _ in range(2)]


@recipe("If MemcpyFromHost MemcpyToHost")
def control_flow(g):
    dtype = np.dtype(g.choice(["f4", "f4", "f2", "i4"]))
    element, shapes = helper.np_dtype_to_tensor_dtype(dtype), [g.shape(1, 3) for _ in range(2)]
    given, kind = [g.input(g.values(shape, dtype)) for shape in shapes], g.choice(["If", "Loop", "Scan"])
    inner = given if kind == "If" else [g.name(), g.name()]
    grown = g.add("Concat", inner[0], inner[0], axis=0) if kind != "Scan" else g.add("Abs", inner[0])
    results = [grown, g.add("Neg", inner[1])]
    if kind == "If":
        return in_a_branch(g)
    if kind == "Loop":
        carried = [
            (_typed(name, element, [None] * len(shape)), x) for name, shape, x in zip(inner, shapes, given, strict=True)
        ]
        return _loop(g, _taken(g, 0), carried, results)
    body = g.graph_of(_taken(g, 0), [_typed(name, element) for name in inner], results)
    return g.add("Scan", *given, body=body, num_scan_inputs=1, outputs=2)


@recipe("ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength")
def sequence(g):
    dtype, shape = np.dtype(g.choice(["f4", "f4", "f2", "i4", "i8", "u1", "?", "f8"])), g.shape(1, 4)
    axis, is_stacked, count = g.axis(len(shape)), g.chance(0.3), g.integer(1, 3)

    def item():
        shape[axis] = shape[axis] if is_stacked else g.size(2)
        return g.values(shape, dtype)

    def place(most):
        return np.array(g.integer(-count, most), g.choice(["i4", "i8"]))

    if g.operator == "SequenceEmpty":
        items, count = g.add("SequenceEmpty", dtype=helper.np_dtype_to_tensor_dtype(dtype)), 0
    elif g.chance(0.2) and dtype.name not in ("uint8", "bool", "float64"):  # which the CPU provider lacks
        items = g.add("SplitToSequence", g.values(shape, dtype), axis=axis)
        count, shape[axis] = shape[axis], 1
    else:
        items = g.add("SequenceConstruct", *(item() for _ in range(count)))
    if not count or g.operator == "SequenceInsert" or g.chance(0.2):
        items, count = g.add("SequenceInsert", items, item(), g.maybe(place(count))), count + 1
    if g.chance(0.15):
        inner, element = g.name(), helper.np_dtype_to_tensor_dtype(dtype)
        longer = g.add("SequenceInsert", inner, item())
        items = _loop(
            g, _taken(g, -1), [(helper.make_tensor_sequence_value_info(inner, element, None), items)], [longer]
        )
    if g.operator == "ConcatFromSequence":
        g.node(items, axis=axis, new_axis=1 if is_stacked else None)
    elif g.operator in ("SequenceAt", "SequenceErase"):
        g.node(items, g.maybe(place(count - 1), 1 if g.operator == "SequenceAt" else 0.7))
    elif g.operator == "SequenceLength":
        g.node(items)


@recipe("OptionalGetElement OptionalHasElement")
def optional(g):
    x = g.add("Neg", g.values(g.shape(), g.choice(["f4", "f2", "i4"])))
    x = g.add("SequenceConstruct", x, x) if g.chance(0.3) else x
    g.node(x if g.opset >= 18 and g.chance() else g.add("Optional", x))


def _gelu(g, x, number):
    if g.chance():
        gate = g.add("Erf", g.add("Div", x, number(2**0.5)))
    else:
        inner = g.add("Add", x, g.add("Mul", g.add("Pow", x, number(3)), number(0.044715)))
        gate = g.add("Tanh", g.add("Mul", inner, number(0.7978845834732056)))
    return g.add("Mul", g.add("Mul", x, number(0.5)), g.add("Add", gate, number(1)))


def _layer_norm(g, x, number, width, dtype):
    axes = {"axes": [-1] if g.opset < 18 else g.constant([-1], "i8")}
    centred = g.add("Sub", x, g.add("ReduceMean", x, **axes)) if g.chance(0.7) else x
    variance = g.add("ReduceMean", g.add("Pow", centred, number(2)), **axes)
    normal = g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, number(1e-3))))
    return g.add(
        "Add", g.add("Mul", normal, g.constant(g.values([width], dtype))), g.constant(g.values([width], dtype))
    )


def _requantized(g, x, dtype):
    _, scale, zero = operand(g, [], dtype)
    return g.add("DequantizeLinear", x, g.constant(scale), g.constant(zero))


def pattern(g):
    """What ONNX Runtime's optimizers look for."""
    dtype, shape = np.dtype(g.choice(["f4", "f4", "f2"])), [g.size(2), g.integer(1, 4), 2 * g.integer(1, 4)]
    g.feeds[x := g.name()] = spread(g, shape, dtype)
    x, width = g.add("Neg", x), shape[-1]

    def number(value):
        return g.constant(value, dtype)

    def weight(*sizes):
        return g.constant(g.values(sizes, dtype, -0.3, 0.3))

    kind = g.choice(
        ["gelu", "norm", "swish", "product", "convolution", "integers", "quantized", "weights", "rectifiers"]
    )
    if kind in ("gelu", "norm") and g.chance():
        x = g.add("Add", x, weight(width))
    if kind == "gelu":
        x = _gelu(g, x, number)
    elif kind == "norm":
        x = g.add("Add", x, g.values(g.narrower(shape), dtype, -0.2, 0.2)) if g.chance() else x
        x = _layer_norm(g, x, number, width, dtype)
    elif kind == "swish":
        x = g.add("Mul", x, g.add("Sigmoid", g.add("Mul", x, number(1.702)) if g.chance() else x))
    elif kind == "product":
        other = g.add("Transpose", g.values([*shape[:1], 3, width], dtype, -0.3, 0.3), perm=[0, 2, 1])
        for _ in range(g.choice([0, 0, 1, 2]) * (shape[0] > 0)):  # a matrix or a vector, which is broadcast
            x = g.add("Gather", x, g.constant(0, "i8"))
        x = g.add("MatMul", x, other if g.chance() else weight(width, 3))
        x = g.add(*g.choice([("Div", x, number(4)), ("Add", x, weight(3))]))
        x = g.add("Softmax", x, axis=-1) if g.opset >= 11 and g.chance(0.3) else x
    elif kind == "convolution":
        x = g.add("Pad", x, pads=[0, 0, 1, 0, 0, 2] if g.opset < 11 else g.constant([0, 0, 1, 0, 0, 2], "i8"))
        x = (
            g.add("Conv", x, weight(2, shape[1], 2))
            if g.chance()
            else g.add(g.choice(["MaxPool", "AveragePool"]), x, kernel_shape=[3])
        )
        x = g.add(g.choice(["Add", "Mul"]), x, weight(1, 1))
    elif kind == "integers":
        a, b = (
            operand(g, shape, np.dtype("u1")),
            operand(g, [width, 3], np.dtype(g.choice(["u1", "i1"])), g.choice([(), (3,)])),
        )
        sums = g.add("MatMulInteger", a[0], g.constant(b[0]), a[2], g.constant(b[2]))
        x = g.add("Mul", g.add("Cast", sums, to=TensorProto.FLOAT), g.add("Mul", a[1], g.constant(b[1])))
    elif kind == "weights":  # only they are quantized
        is_turned, whole = g.chance(0.3), np.dtype(g.choice(["u1", "i1"]))
        stored = operand(g, [3, width] if is_turned else [width, 3], whole, g.choice([(), (3,) * (g.opset >= 13)]))
        w = g.add("DequantizeLinear", *map(g.constant, stored[: g.integer(2, 3)]), axis=int(not is_turned))
        x = g.add("MatMul", g.add("Cast", x, to=TensorProto.FLOAT), g.add("Transpose", w) if is_turned else w)
    elif kind == "quantized":
        whole = np.dtype(g.choice(["u1", "i1"]))
        w, scale, zero = map(g.constant, operand(g, [3, shape[1], 2], np.dtype("i1"), [3] * (g.opset >= 13)))
        x, filters = (
            _requantized(g, g.quantized(shape, whole), whole),
            g.add("DequantizeLinear", w, scale, zero, axis=0),
        )
        x = g.add(
            *g.choice([("Conv", x, filters), ("Add", x, x), ("Sigmoid", x), ("Transpose", x), ("GlobalAveragePool", x)])
        )
        g.slack = 1
        return g.add("QuantizeLinear", x, g.constant(0.25, "f4"), g.constant(g.quantized((), whole)))
    else:
        x = g.add("Clip", g.add("Relu", x), min=g.maybe(np.array(-1, dtype)), max=np.array(2, dtype))
    return follow(g, x) if g.mood != "extreme" else x
