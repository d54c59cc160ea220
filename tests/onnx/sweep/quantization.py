"""Recipes for quantized operators."""

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from tests.onnx.sweep.arithmetic import factors
from tests.onnx.sweep.drawing import recipes
from tests.onnx.sweep.layers import convolution_shapes, fitting, window

RECIPES, recipe = recipes()


def _granularity(g, shape):
    """The shape of the scales, and the attributes that go with it."""
    if not shape or (g.opset < 13 and not g.kernel.domain) or g.chance(0.35):
        return g.choice([[], [], [1]]), {"axis": g.maybe(0, 0.2)}
    axis = g.maybe(g.axis(len(shape)), 0.8 if len(shape) > 1 else 1)
    at = 1 if axis is None else axis
    if g.opset < 21 or g.kernel.domain or g.chance(0.6):
        return [shape[at]], {"axis": axis}
    blocks, size = list(shape), g.integer(2, 4)
    blocks[at] = -(-shape[at] // size)
    return blocks, {"axis": axis, "block_size": size}


@recipe("QuantizeLinear ms.QuantizeLinear")
def quantize(g):
    shape, real, whole = g.shape(), g.type("T1"), g.type("T3" if g.opset >= 23 else "T2")
    scales, named = _granularity(g, shape)
    g.slack, zero = 1, g.maybe(g.quantized(scales, whole), 0.7)
    stated = np_dtype_to_tensor_dtype(whole) if zero is None or g.chance(0.2) else None
    x = g.values(shape, real) * (50 if g.mood == "extreme" else 1)
    scale = g.scale(scales, real if real.kind == "f" and (g.opset >= 19 or g.kernel.domain) else "f4")
    g.node(x, scale, zero, output_dtype=stated, saturate=g.flag(), **named)


@recipe("DequantizeLinear ms.DequantizeLinear")
def dequantize(g):
    shape, is_typed = g.shape(), g.opset >= 19 or g.kernel.domain
    whole, (scales, named) = g.type("T1" if is_typed else "T"), _granularity(g, shape)
    zero = g.maybe(g.quantized(scales, whole), 0.7 * (whole != "i4"))
    x = g.values(shape, whole, wild=whole.kind != "V") if g.chance() else g.quantized(shape, whole)
    g.node(x, g.scale(scales, g.type("T2") if is_typed else "f4"), zero, **named)


@recipe("DynamicQuantizeLinear")
def dynamic_quantize(g):
    g.slack = 1
    g.node(g.values(g.shape(), "f4", low=g.maybe(0.5, 0.2)) * g.choice([1, 1, -1, g.mood != "extreme"]), outputs=3)


def _per_column(g, shape):
    return g.choice([[], [], [1], shape[-1:] if len(shape) == 2 else []])


@recipe("MatMulInteger")
def integer_product(g):
    (first, second), a, b = factors(g), g.type("T1"), g.type("T2")
    zeros = g.maybe(g.quantized(g.choice([[], [1]]), a)), g.maybe(g.quantized(_per_column(g, second), b))
    g.node(g.quantized(first, a), g.quantized(second, b), *zeros)


def operand(g, shape, dtype, scales=(), real="f4"):
    return g.quantized(shape, dtype), g.scale(scales, real), g.quantized(scales, dtype)


@recipe("QLinearMatMul")
def quantized_product(g):
    (first, second), real, g.slack = factors(g), g.type("TS") if g.opset >= 21 else "f4", 1
    a, b = operand(g, first, g.type("T1"), (), real), operand(g, second, g.type("T2"), _per_column(g, second), real)
    g.node(*a, *b, g.scale((), real) * 9, g.quantized((), g.choice([g.type("T1"), g.type("T3")])))


@recipe("ms.MatMulIntegerToFloat ms.DynamicQuantizeMatMul")
def product_to_float(g):
    (first, second), is_dynamic = factors(g), g.operator == "DynamicQuantizeMatMul"
    real, second = g.type("T1" if is_dynamic else "T3"), second if len(second) > 1 else [*second, 2]
    b, scale, zero = operand(g, second, g.type("T2"), _per_column(g, second), real)
    named = {"b_scale": scale, "b_zero_point": g.maybe(zero), "bias": g.maybe(g.values(second[-1:], real))}
    if not first[-1]:  # the CPU provider then leaves the bias out, and there is no other judge
        named["bias"] = None
    if is_dynamic:  # whole steps of 1/32 between known ends, so that none is rounded by chance
        steps = g.values(first, "f4", -100, 155).round()
        steps.flat[:2] = [-100, 155][: steps.size]
        g.node(steps / 32, b, **named)
    else:
        a, a_scale, a_zero = operand(g, first, g.type("T1"), g.choice([(), (1,)]), real)
        g.node(a, b, a_scale=a_scale, a_zero_point=g.maybe(a_zero), **named)


@recipe("ConvInteger QLinearConv")
def quantized_convolution(g):
    image, filters, named = convolution_shapes(g, g.choice([1, 2, 2, 2, 3]))
    x, w = operand(g, image, g.type("T1")), operand(g, filters, g.type("T2"), g.choice([(), (), filters[:1]]))
    if g.operator == "ConvInteger":
        g.node(x[0], w[0], g.maybe(x[2]), g.maybe(w[2]), **named)
    else:
        g.slack, bias = 1, g.maybe(g.values(filters[:1], "i4", -999, 999))
        g.node(*x, *w, g.scale() * 20, g.quantized((), g.type("T1")), bias, **named)


def _loosely(g, shape):
    """An operand whose zero point may be left out."""
    *given, zero = operand(g, shape, g.type())
    return *given, g.maybe(zero, 0.8)


@recipe("ms.QLinearAdd")
def quantized_sum(g):
    shape, g.slack = g.shape(), 1
    first, second = g.random.sample([shape, g.narrower(shape)], 2)
    g.node(*_loosely(g, first), *_loosely(g, second), *_loosely(g, [])[1:])


@recipe("ms.QLinearSigmoid")
def quantized_sigmoid(g):
    given = (*_loosely(g, g.shape()), g.scale() / 5, g.maybe(g.quantized((), g.type())))
    x, scale, zero, y_scale, y_zero = (0 if each is None else each.astype("f8") for each in given)
    limits, g.slack = np.iinfo(g.type()), 1

    def expected():  # the CPU provider crashes without the last input
        y = np.round(1 / (1 + np.exp((zero - x) * scale)) / y_scale) + y_zero
        return [np.asarray(y.clip(limits.min, limits.max)).astype(g.type())]

    g.expected = expected
    g.node(*given)


@recipe("ms.QLinearAveragePool ms.QLinearGlobalAveragePool")
def quantized_pooling(g):
    named, last, g.slack = window(g, g.choice([1, 2, 2, 3]), dilated=False), g.flag(), 1
    batch, channels, *image = fitting(g, named)
    x = operand(g, [batch, *image, channels] if last else [batch, channels, *image], g.type())
    named |= {"count_include_pad": g.flag(), "ceil_mode": g.maybe(1, 0.3), "channels_last": last}
    g.node(*x, *operand(g, [], g.type())[1:], **named)


@recipe("ms.QLinearConcat")
def quantized_concat(g):
    shape, dtype, parts, g.slack = g.shape(1), g.type("T8"), [], 1
    axis = g.axis(len(shape))
    for _ in range(g.integer(1, 3)):
        parts += operand(g, shape, dtype)
        shape[axis] = g.size(2)
    g.node(*operand(g, [], dtype)[1:], *parts, axis=axis)


@recipe("ms.MatMulNBits")
def packed_product(g):
    bits, size, real = g.choice([4, 4, 4, 8, 2]), g.choice([16, 32, 64]), g.type("T1")
    blocks, columns = g.integer(1, 3), g.integer(1, 6)
    inner = blocks * size - g.choice([0, 0, 0, 8, 3])
    flat = g.chance()

    def per_block(array):
        return array.ravel() if flat else array

    packed = per_block(g.values([columns, -(-blocks * bits // 8)], "u1", 0, 255))
    zeros = g.choice([None, packed, packed, per_block(g.values([columns, blocks], real, 0, 2**bits - 1))])
    g.node(
        g.values([*(g.size(3) for _ in range(g.integer(0, 4))), inner], real, -1, 1),
        g.input(g.values([columns, blocks, size * bits // 8], "u1", 0, 255), 0.7 * bool(g.feeds)),
        per_block(g.scale([columns, blocks], real) / 2 ** max(bits - 4, 0)),
        zeros,
        g.maybe(g.numbers.permutation(np.arange(inner, dtype="i4") // size), 0.1),
        g.maybe(g.values([columns], real), 0.3),
        K=inner,
        N=columns,
        bits=bits,
        block_size=size,
        accuracy_level=g.maybe(1, 0.2),
    )
