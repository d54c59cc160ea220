"""Recipes for element-wise operators, reductions and products."""

import string

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from tests.onnx.sweep.drawing import Invalid, recipes

RECIPES, recipe = recipes()


@recipe(
    """Abs Asinh Atan BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor HardSigmoid IsNaN LeakyRelu Neg Not Reciprocal
    Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu ms.Gelu ms.QuickGelu
    Gelu HardSwish Mish"""
)
def unary(g):
    x = g.values(g.shape(), g.type("T1" if g.operator == "IsNaN" else "T"), wild=g.operator != "Shrink")
    if g.operator == "Round" and g.chance():
        x = (np.round(x.astype("f8") * 2) / 2).astype(x.dtype)
    factors = {name: g.factor() for name in ("alpha", "beta", "gamma", "bias", "lambd")}
    g.node(x, approximate=g.choice([None, "tanh"]), **factors)


@recipe("Affine ParametricSoftplus ScaledTanh")
def experimental(g):
    g.node(g.values(g.shape()), alpha=g.factor() or 1.0, beta=g.factor() or 1.0)


@recipe("Acos Asin Atanh Acosh Log Sqrt")
def partial(g):
    low, high = {"Acosh": (1, None), "Log": (0.01, None), "Sqrt": (0, None)}.get(g.operator, (-0.95, 0.95))
    g.node(g.values(g.shape(), None, low, high, wild=True))


@recipe("IsInf")
def infinite(g):
    g.mood = g.mood.replace("plain", "extreme")
    g.node(g.values(g.shape(), g.type("T1"), wild=True), detect_negative=g.flag(), detect_positive=g.flag())


def _pair(g, **options):
    shape = g.shape()
    return g.random.sample([g.values(each, **options) for each in (shape, g.narrower(shape))], 2)


@recipe("Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub Xor")
def binary(g):
    shape = g.shape()
    g.node(
        *(g.values(each, wild=True) for each in (shape if g.mood == "large" else g.narrower(shape), g.narrower(shape)))
    )


@recipe("Div Mod")
def division(g):
    a, b = _pair(g, wild=True)
    is_float = a.dtype.kind == "f"
    g.node(a, b if is_float else np.where(b == 0, 3, b).astype(b.dtype), fmod=1 if is_float else g.flag())


@recipe("Pow")
def power(g):
    shape, exponents = g.shape(), g.type("T1" if g.opset >= 12 else "T")
    is_float = g.type().kind == "f"
    if is_float and exponents.kind == "f" and g.chance():
        g.node(g.values(shape, low=0.1, wild=True), g.values(g.narrower(shape), exponents, wild=True))
    else:
        whole = g.values(g.narrower(shape), "i8", -3 * (is_float and exponents.kind != "u"), 4 if is_float else 9)
        g.node(g.values(shape, wild=is_float), whole.astype(exponents))


@recipe("BitShift")
def shift(g):
    shape = g.shape()
    counts = g.values(g.narrower(shape), None, 0, 8 * g.type().itemsize - 1)
    g.node(g.values(shape, wild=True), counts, direction=g.choice(["LEFT", "RIGHT"]))


@recipe("Max Mean Min Sum")
def variadic(g):
    shape, count = g.shape(), g.choice([0, 1, 1, 2, 4])
    shapes = g.random.sample([shape, *(g.narrower(shape) if g.opset >= 8 else shape for _ in range(count))], count + 1)
    g.node(*(g.values(each, wild=g.operator in ("Max", "Min")) for each in shapes))


@recipe("PRelu")
def prelu(g):
    shape = g.shape()
    g.node(g.values(shape, wild=g.type().kind == "f"), g.values(g.narrower(shape)))


@recipe("Clip")
def clip(g):
    low, high = g.values([]), g.values([])
    low, high = (low, high) if g.chance(0.1) else (min(low, high), max(low, high))
    g.node(g.values(g.shape(), wild=True), min=g.maybe(low, 0.7), max=g.maybe(high, 0.7))


@recipe("Where")
def where(g):
    shape = g.shape()
    g.node(g.values(g.narrower(shape), "?"), g.values(g.narrower(shape), wild=True), g.values(shape, wild=True))


@recipe("Cast CastLike")
def cast(g):
    source, target = g.type("T1"), g.type("T2")
    if "V" in source.kind + target.kind:
        raise Invalid("ONNX does not say how 4 bits are rounded")
    x = g.values(g.shape(), source, wild=source.kind != "b")
    if source.kind == "f" and target.kind in "iu":  # ONNX leaves open what does not fit
        with np.errstate(all="ignore"):
            wide = x.astype("f8")
            x = np.where((np.iinfo(target).min <= wide) & (wide < np.iinfo(target).max), x, 1).astype(source)
    g.node(x, to=np_dtype_to_tensor_dtype(target), target_type=g.values([1], target), saturate=g.flag())


@recipe("Dropout")
def dropout(g):
    g.node(g.values(g.shape()), ratio=g.maybe(np.float32(0.25)), outputs=g.integer(1, 1 + (g.opset >= 12)))


@recipe("ms.BiasGelu ms.FastGelu")
def biased_gelu(g):
    shape = g.shape(1)
    g.node(g.values(shape, wild=True), g.maybe(g.values(shape[-1:]), 1 if g.operator == "BiasGelu" else 0.5))


@recipe(
    """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare"""
)
def reduction(g):
    shape, is_float = g.shape(), g.type().kind == "f"
    if g.operator in ("ReduceLogSum", "ReduceLogSumExp") and not is_float:
        raise Invalid("ONNX does not say how the logarithm of an integer is rounded")
    if g.mood == "large":  # sums of millions differ by their order
        shape = [-(-(2**24 + 1) // 3), 3]
    x = g.values(
        shape,
        low=1 if g.operator == "ReduceLogSum" else None,
        wild=g.operator in ("ReduceMax", "ReduceMin", "ReduceLogSumExp") and g.type().kind != "b",
    )
    if g.operator == "ReduceProd":
        x = g.values(shape, None, 0.9, 1.1) if is_float else np.where(g.numbers.random(shape) < 6 / (1 + x.size), x, 1)
    axes = [1] if g.mood == "large" else g.maybe(g.axes(len(shape), g.chance(0.9)), 0.8)
    if g.operator == "ReduceMean" and not x.size and min(axes or [0]) < 0:
        raise Invalid("the CPU provider ignores such an axis, and ONNX does not define the mean of nothing")
    g.node(np.asarray(x, g.type()), axes=axes, keepdims=g.flag(), noop_with_empty_axes=g.maybe(1, 0.2))


@recipe("ArgMax ArgMin")
def position(g):
    shape = g.shape(1)
    x = g.values(shape, wild=g.type().kind != "f")
    if not shape[(axis := g.maybe(g.axis(len(shape)), 0.8)) or 0]:
        raise Invalid("nothing has no largest")
    g.node(x, axis=axis, keepdims=g.flag(), select_last_index=g.flag())


@recipe("TopK")
def top(g):
    shape = g.shape(1)
    axis = g.maybe(g.axis(len(shape)), 0.8)
    k = g.integer(g.mood != "empty", max(min(shape[-1 if axis is None else axis], 9), 1))
    x = g.values(shape, wild=g.type().kind != "f")
    g.node(x, k=k, K=[k], axis=axis, largest=g.flag(), sorted=g.maybe(1), outputs=2)


@recipe("CumSum")
def running_sum(g):
    shape = [2**23 + 1, 2] if g.mood == "large" else g.shape(1)
    axis = np.array(1 if g.mood == "large" else g.axis(len(shape)), g.choice(["i4", "i8"]))
    g.node(g.values(shape), g.input(axis, 0.7), exclusive=g.flag(), reverse=g.flag())


@recipe("Hardmax LogSoftmax Softmax")
def softmax(g):
    shape = [2**22 + 1, 4] if g.mood == "large" else g.shape(1)
    x = g.values(shape, wild=g.operator != "Hardmax")
    g.node(x, axis=-1 if g.mood == "large" else g.maybe(g.axis(len(shape)), 0.8))


def factors(g, most=6):
    """The shapes of a matrix product's operands."""
    if g.mood == "large":
        return [4097, 2], [2, 4097]
    batch, (rows, inner, columns) = g.shape(0, most - 2), (g.size(7) for _ in range(3))
    first, second = [*g.narrower(batch), rows, inner], [*g.narrower(batch), inner, columns]
    return [inner] if g.chance(0.1) else first, [inner] if g.chance(0.1) else second


@recipe("MatMul")
def product(g):
    g.node(*map(g.values, factors(g)))


@recipe("ms.FusedMatMul")
def fused_product(g):
    shapes, named = factors(g), {}
    if g.chance(0.3):
        batch = g.shape(1, 2)
        shapes = [[*batch, 2, 3], [*batch, 3, 4]]
    for letter, shape in zip("AB", shapes, strict=True):
        if min(map(len, shapes)) > 1 and g.chance(0.4):  # beside a vector the CPU provider ignores it
            named[f"trans{letter}"], shape[-2:] = 1, shape[:-3:-1]
        if len(shapes[0]) == len(shapes[1]) > 2 and g.chance(0.4):
            named[f"transBatch{letter}"], shape[:] = 1, [shape[-2], *shape[:-2], shape[-1]]
    g.node(*map(g.values, shapes), alpha=g.factor(), **named)


@recipe("ms.FusedMatMulActivation")
def activated_product(g):
    a, b, alpha = g.values([2, g.integer(1, 4), 3]), g.values([2, 3, 4]), g.factor() or 1.0
    if a.dtype not in ("f4", "f2"):
        raise Invalid("no provider has that")
    y, named, operands = alpha * a.astype("f8") @ b.astype("f8"), {"alpha": alpha}, []
    for letter, each in zip("AB", (a, b), strict=True):
        named |= {f"trans{letter}": g.flag(), f"transBatch{letter}": g.flag()}
        each = each.mT if named[f"trans{letter}"] else each
        operands.append((each.swapaxes(0, 1) if named[f"transBatch{letter}"] else each).copy())
    activation, stated, result = g.choice(
        [
            ("Softmax", {"axis": -1}, np.exp(y) / np.exp(y).sum(-1, keepdims=True)),
            ("HardSigmoid", {"alpha": 0.25, "beta": 0.5}, np.clip(y / 4 + 0.5, 0, 1)),
            ("Selu", {"alpha": 1.5, "gamma": 2.0}, 2 * np.where(y > 0, y, 1.5 * np.expm1(y))),
        ]
    )
    g.expected = lambda: [result.astype(a.dtype)]
    g.node(*operands, activation=activation, **named, **{f"activation_{key}": each for key, each in stated.items()})


@recipe("Gemm")
def gemm(g):
    rows, inner, columns = (4097, 2, 4097) if g.mood == "large" else (g.size(7) for _ in range(3))
    first, second = g.flag(), g.flag()
    a, b = g.values([rows, inner][:: -1 if first else 1]), g.values([inner, columns][:: -1 if second else 1])
    c = g.maybe(g.values(g.narrower([rows, columns])), 0.7 if g.opset >= 11 else 1)
    g.node(a, b, c, transA=first, transB=second, alpha=g.factor(), beta=g.choice([g.factor(), 0.0]))


@recipe("Einsum")
def einsum(g):
    sizes = {letter: g.size(4) for letter in string.ascii_lowercase[: g.integer(1, 6)]}
    pick = g.random.choices if g.chance(0.15) else g.random.sample
    terms = [
        "".join(pick([*sizes], k=g.integer(g.chance(0.9), min(len(sizes), 4))))
        for _ in range(g.choice([1, 2, 2, 2, 3]))
    ]
    used, batch = sorted({*"".join(terms)}), g.maybe([g.size(3) for _ in range(g.integer(0, 2))], 0.2)
    dots, kept = "..." * (batch is not None), g.random.sample(used, g.integer(0, len(used)))
    if len(sizes) > 3 and g.chance(0.4):  # a batch of products, with its axes in any order
        summed, rows, columns, *both = sizes
        rows, columns = [rows] * g.chance(0.7), [columns] * g.chance(0.7)
        sides = [summed, *rows, *both], [summed, *columns, *both], [*rows, *columns, *both]
        *terms, kept = ("".join(g.random.sample(each, len(each))) for each in sides)
    result = f"->{dots}{''.join(kept)}" * g.chance(0.85)
    operands = (g.values([*(batch or ()), *(sizes[letter] for letter in term)]) for term in terms)
    g.node(*operands, equation=g.choice([",", ", "]).join(dots + term for term in terms) + result)


@recipe("DFT")
def fourier(g):
    shape = [g.size(2), *(g.choice([1, 2, 3, 4, 5, 8, 12]) for _ in range(g.integer(1, 3))), g.integer(1, 2)]
    axis, inverse = g.integer(1, len(shape) - 2), g.flag()
    axis = g.maybe(axis - len(shape) * g.chance(0.3), 0.8)
    g.node(
        g.values(shape, g.type("T1")),
        dft_length=g.maybe(np.array(g.integer(1, 9), g.type("T2")), 0.3),
        axis=axis if axis is None or g.opset < 20 else np.int64(axis),
        inverse=inverse,
        onesided=g.flag() if shape[-1] == 1 and not inverse else None,
    )


@recipe("STFT")
def short_fourier(g):
    length, parts, whole = g.choice([2, 4, 5, 8, 12]), g.choice([1, 1, 2]), g.type("T2")
    window = g.maybe(g.values([length], g.type("T1")))
    g.node(
        g.values([g.size(2), length + g.integer(0, 20), parts], g.type("T1")),
        g.input(np.array(g.integer(1, 5), whole), 0.7),
        window,
        g.input(np.array(length, whole), 0.7) if window is None or g.chance() else None,
        onesided=g.flag() if parts == 1 else 0,
    )
