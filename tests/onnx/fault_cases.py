"""A small model for each known fault, with its inputs and, where the CPU provider is wrong too, the right values."""

from typing import NamedTuple

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from tests.onnx.models import model, on_the_cpu

_RANDOM = np.random.default_rng(0)
_TYPES = {"float32": "float", "float64": "double"}


class Case(NamedTuple):
    fault: str
    model: bytes
    feeds: dict
    truth: list | None = None
    options: dict = {}  # noqa: RUF012

    def expected(self):
        return self.truth or on_the_cpu(self.model, self.feeds)


def normal(*shape, dtype="f4", scale=1):
    return (_RANDOM.standard_normal(shape) * scale).astype(dtype)


def small(*shape, dtype="u1", low=0):
    return _RANDOM.integers(low, 9, shape).astype(dtype)


def case(fault, body, feeds, *, outputs="y", fixed=False, opset=19, truth=None, options=None, functions="", **weights):
    """Unless `fixed`, every dimension is free."""
    feeds = {name: np.asarray(each) for name, each in feeds.items()}

    def declared(name, array):
        sizes = ", ".join(str(size) if fixed else f"{name}{axis}" for axis, size in enumerate(array.shape))
        return f"{_TYPES.get(array.dtype.name, array.dtype.name)}{f'[{sizes}]' * bool(sizes)} {name}"

    text = f"g ({', '.join(map(declared, feeds, feeds.values()))}) => ({outputs}) {{ {body} }} {functions}"
    data = model(text, opsets=f'"": {opset}, "com.microsoft": 1, "mine": 1', **weights)
    return Case(fault, data, feeds, truth and [np.asarray(each) for each in truth], options or {})


def _fused():
    x, eye = normal(2, 4), np.eye(4, dtype="f4")
    yield (
        "gate",
        case("split", "a, b = Split<axis=1, num_outputs=2>(x)  s = Sigmoid(b)  y = Mul(a, s)", {"x": x}, fixed=True),
    )
    body = "p = MatMul(x, w)  j = Concat<axis=0>(p, x)  r = Relu(j)  y = Neg(r)  z = Add(p, p)"
    yield "join", case("join", body, {"x": x}, outputs="y, z", fixed=True, w=eye)
    body = "t = Transpose(x)  s = Softmax(t)  y = Transpose(t)  z = Concat<axis=1>(x, s)"
    yield "returned", case("returned input", body, {"x": normal(4, 4)}, outputs="y, z", fixed=True)
    feeds = {"x": x, "b": x + 1}
    yield "override", case("overridden weight", "y = Add(x, b)", feeds, fixed=True, b=x)
    for fixed in True, False:
        body = "y = MatMul(x, w)  z = Sigmoid(y)"
        yield f"lost {fixed=}", case("lost output", body, {"x": x}, outputs="y, z", fixed=fixed, w=eye)
    overflowing, truth = {"x": np.float16([[[-60000], [-2], [3]]])}, [np.float16([[[0], [0], [6]]])]
    for opset, fixed in (8, True), (19, False):
        for first in "Add(x, x)", "Sum(x, x)":
            body, options = f"a = {first}  y = Relu(a)", {"opset": opset, "fixed": fixed, "truth": truth}
            yield f"relu of {first} {opset}", case("merged relu", body, overflowing, **options)


def _products():
    for first, fixed in ((4, 3), True), ((3,), False), ((2, 4, 3), False):
        yield (
            f"{first} @ vector",
            case("vector factor", "y = MatMul(a, b)", {"a": normal(*first), "b": normal(3)}, fixed=fixed),
        )
    feeds = {"a": normal(4, 3), "b": normal(3)}
    yield "opset 9 vector", case("vector factor", "y = MatMul(a, b)", feeds, opset=9)
    yield "integer vector", case("vector factor", "y = MatMulInteger(a, b)", {"a": small(4, 3), "b": small(3)})
    body = "y = QLinearMatMul(a, s, z, b, s, z, s, z)"
    yield (
        "quantized vector",
        case("vector factor", body, {"a": small(4, 3), "b": small(3)}, s=np.float32(1), z=np.uint8(1)),
    )
    for sizes in [3], [3, 1]:  # the second is right anyway, and the same cure must leave it so
        fault = "vector factor" * (len(sizes) == 1)
        yield f"rank {len(sizes)} unknown", case(fault, "v = Reshape(b, s)  y = MatMul(a, v)", feeds | {"s": sizes})
    branch = "g{0} () => (float[?] r) {{ v = {0}(b)  r = MatMul(a, v) }}"
    body = f"y = If<then_branch = {branch.format('Neg')}, else_branch = {branch.format('Abs')}>(c)"
    yield "in a subgraph", case("vector factor", body, feeds | {"c": False})
    function = """<domain: "mine", opset_import: ["": 19]>
        F<k>(p, q) => (r) { t = LeakyRelu<alpha: float = @k>(q)  r = MatMul(p, t) }"""
    body = "t = mine.F<k = 0.5>(a, b)  u = mine.F<k = 2.0>(a, b)  y = Add(t, u)"
    yield "in a function", case("vector factor", body, feeds, functions=function)


def _empty():
    nothing, axes = normal(2, 0), np.int64([1])
    for kind in "Sum", "Max", "Min", "Prod", "L2", "LogSumExp":
        yield (
            f"empty {kind}",
            case("empty input", f"y = Reduce{kind}(x, axes)", {"x": nothing}, fixed=kind == "Sum", axes=axes),
        )
    yield "empty product", case("empty input", "y = MatMul(a, b)", {"a": nothing, "b": nothing.T})
    feeds = {"a": nothing, "b": nothing.T, "c": normal(2, 2)}
    yield "empty Gemm", case("empty input", "y = Gemm<beta=2.0>(a, b, c)", feeds, truth=[2 * feeds["c"]])
    feeds, truth = {"a": nothing, "b": nothing.T}, [np.zeros((2, 2), "f4")]
    yield "empty Einsum", case("empty input", 'y = Einsum<equation="ij,jk->ik">(a, b)', feeds, truth=truth)
    yield "empty Pad", case("empty input", "y = Pad(x, p, v)", {"x": normal(0)}, p=np.int64([1, 2]), v=np.float32(7))
    yield (
        "empty Conv",
        case("empty input", "y = Conv<pads=[2,2]>(x, w, b)", {"x": normal(1, 1, 0)}, w=normal(2, 1, 2), b=normal(2)),
    )
    body = "s = Slice(x, axes, end)  y = ReduceProd(s)"
    yield "sliced to nothing", case("empty input", body, {"x": normal(1)}, axes=axes, end=np.int64([99]))
    body = "e, y = Split(x, s)  z = Concat<axis=0>(e, y)"
    yield "empty part", case("empty part", body, {"x": normal(2), "s": np.int64([0, 2])}, outputs="z")
    body = "n = NonZero(x)  f = Cast<to=1>(n)  y = ReduceProd(f)"
    yield "none found", case("empty input", body, {"x": np.zeros(5, "f4")})


def _float16():
    x, ones = normal(2, 4, 64, dtype="f2", scale=400), np.ones(64, "f2")
    for call in (
        *("LayerNormalization(x, g, g)", "SimplifiedLayerNormalization(x, g)", "InstanceNormalization(x, c, c)"),
        *(
            "com.microsoft.SkipLayerNormalization(x, x, g, g)",
            "MeanVarianceNormalization<axes=[2]>(x)",
            "LpNormalization(x)",
        ),
    ):
        fault = {"MeanV": "mean and variance", "LpNor": "norm with epsilon"}.get(call[:5], "float16 statistics")
        yield call, case(fault, f"y = {call}", {"x": x}, g=ones, c=ones[:4])
    body = """m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)
        e = Add(v, tiny)  s = Sqrt(e)  n = Div(d, s)  k = Mul(n, g)  y = Add(k, g)"""
    yield (
        "written out",
        case("float16 deviation", body, {"x": x}, opset=14, two=np.float16(2), tiny=np.float16(1e-5), g=ones),
    )
    body = "s = Softmax(x)  y = Mul(s, k)"
    yield "softmax", case("float16 softmax", body, {"x": np.zeros((1, 70_000), "f2")}, fixed=True, k=np.float16(60_000))


def _int64():
    x = np.int64([1, 2**31, 3_000_000_000, -3_000_000_000, -5])
    calls = {
        "Greater(x, one)": x > 1,
        "LessOrEqual(x, one)": x <= 1,
        "Max(x, one)": np.maximum(x, 1),
        "Clip(x, one, ten)": x.clip(1, 10),
        "ArgMax<keepdims=0>(x)": x.argmax(),
        "ReduceMin<keepdims=0>(x)": x.min(),
    }
    for call, truth in calls.items():
        yield call, case("int64 order", f"y = {call}", {"x": x}, truth=[truth], one=np.int64(1), ten=np.int64(10))
    yield "two faults of one node", case("int64 order", "y = ReduceMin(x)", {"x": x[:0]}, truth=[[2**63 - 1]])
    ends = [2**63 - 2, 2**63 - 1, -(2**63), 0], [-(2**63) + 1, -(2**63), -(2**32), -(2**32) - 1]
    wide = np.int64(
        [[1, 2**31, 3_000_000_000, 5], *ends, *np.random.default_rng(0).integers(-(2**45), 2**45, (20, 4))]
    ).repeat(3, 1)
    for call, opset, truth in (
        ("ReduceMax<axes=[1], keepdims=0>", 7, wide.max(1)),
        ("ReduceMin<axes=[-1]>", 11, wide.min(1, keepdims=True)),
    ):
        yield call, case("int64 extreme", f"y = {call}(x)", {"x": wide}, opset=opset, truth=[truth])
    truth = [x[[2, 1]], np.int64([2, 1])]
    yield "TopK", case("int64 order", "y, z = TopK(x, k)", {"x": x}, outputs="y, z", truth=truth, k=np.int64([2]))


def _powers():
    x, e = np.float32([0, 0, -2, 3, np.nan, np.inf]), np.float32([[0, 2, 3, 0, 0, 0], [1, -2, -1, np.nan, 1, 0]])
    for dtype, opset in ("f4", 19), ("f2", 9):
        feeds = {"x": x.astype(dtype), "e": e.astype(dtype)}
        yield f"power {dtype}", case("zero power", "y = Pow(x, e)", feeds, opset=opset)
    yield "power of integers", case("zero power", "y = Pow(x, e)", {"x": np.int32([0, 2]), "e": e[0, :2]})
    yield "constant power", case("zero power", "y = Pow(x, e)", {"x": x}, fixed=True, e=e[0])
    yield "negative power", case("zero power", "y = Pow(x, e)", {"x": x[:4]}, e=np.float32(-2))
    x = np.float32([[1000, -1000, 1000], [-200, -201, -np.inf], [-np.inf] * 3, [np.inf, 0, 1], [0, 1, 2]])
    truth = np.logaddexp.reduce(x, 1)
    for call, dtype, opset, shape in ("<axes=[1], keepdims=0>(x)", "f4", 11, 5), ("(x, axes)", "f2", 18, (5, 1)):
        body, right = f"y = ReduceLogSumExp{call}", [truth.astype(dtype).reshape(shape)]
        each = case("large exponentials", body, {"x": x.astype(dtype)}, opset=opset, truth=right, axes=np.int64([1]))
        yield f"logsumexp {dtype}", each


def _elementary():
    for dtype, opset in ("f4", 9), ("f2", 19):
        sizes = np.array([0, 0.5, 1, 3, 1024, 1025, 3000, 10_000, np.finfo(dtype).max, np.inf, np.nan], dtype)
        for name in "Asinh", "Acosh":
            feeds = {"x": np.stack([sizes, -sizes])}
            yield f"{name} {dtype}", case("inverse hyperbolic", f"y = {name}(x)", feeds, opset=opset, fixed=opset > 9)
        a, b = np.array([[87, -1.5, 60_000, 7], [0.3, 0.3, 1e-4, np.inf]], dtype)
        yield f"Mod {dtype}", case("float remainder", "y = Mod<fmod=1>(a, b)", {"a": a, "b": b})
    sizes = np.float32([0, 0.5, 3, 88, 88.5, 89, 89.4, 89.5, np.inf, np.nan])
    for name in "Sinh", "Cosh":
        yield name, case("hyperbolic", f"y = {name}(x)", {"x": np.stack([sizes, -sizes])})
    x = np.float32([3e9, 2**24 - 1])
    yield "Mod by 2", case("float remainder", "y = Mod<fmod=1>(x, k)", {"x": x}, k=np.float32(2))


def _nan():
    x = np.float32([[np.nan, -1, 2, 0], [1, -3, 0.25, 4]])
    calls = "Relu(x)", "Clip(x, k)", "Max(k, x)", "Min(x, k, k)", "HardSigmoid(x)", "Celu(x)", "Sign(x)", "Atan(x)"
    for call in *calls, "LogSoftmax(x)":
        fault = "merged relu" if call == "Relu(x)" else "dropped NaN"
        yield f"NaN in {call}", case(fault, f"y = {call}", {"x": x}, k=np.float32(0.5))
    for name, halves in ("NaN", x.astype("f2")), ("-NaN", -x.astype("f2")):
        yield f"float16 {name}", case("merged relu", "n = Neg(x)  y = Relu(n)", {"x": halves}, fixed=True, opset=9)
    for call in "Log(x)", "Div(x, x)":
        yield f"NaN of {call}", case("merged relu", f"n = {call}  y = Relu(n)", {"x": x[:, 1:].copy()})


def _casts():
    reals = np.float64([0, -0.0, 0.5, -0.25, -1, 256, np.nan, -np.inf])
    whole = np.int64([0, 1, -1, -100, 200, 256, 40000, -40000, 2**32, 2**40 + 129, -(2**63)])
    large = np.float64([0, 1.9, -1.9, 3e9, -3e9, 2**40 + 2**22 + 1.5, -(2**44) - 0.5, 2**63 - 2**39, -(2**63)])
    for fault, x, target, opset in (
        ("cast to bool", reals.astype("f4"), "?", 19),
        ("cast to bool", reals.astype("f2"), "?", 9),
        ("cast to bool", whole, "?", 9),
        ("cast to bool", whole.astype("u8"), "?", 19),
        ("narrowing cast", whole, "i1", 9),
        ("narrowing cast", whole.astype("i4"), "u2", 19),
        ("narrowing cast", whole.astype("u1"), "i1", 19),
        ("narrowing cast", whole.astype("i1"), "u1", 9),
        ("cast to 64 bits", large.astype("f4"), "i8", 9),
        ("cast to 64 bits", abs(large).astype("f4"), "u8", 19),
    ):
        body = f"y = Cast<to={np_dtype_to_tensor_dtype(np.dtype(target))}>(x)"
        each = case(fault, body, {"x": x}, opset=opset, fixed=opset > 9, truth=[x.astype(target)])
        yield f"{x.dtype} to {np.dtype(target)}", each
    yield "cast like", case("cast to bool", "y = CastLike(x, like)", {"x": np.float32([0, -2]), "like": True})


def _images():
    x, w = normal(1, 2, 3, 3), normal(2, 2, 3, 3)
    yield "one window", case("single window", "y = Conv<pads=[1,1,0,0], strides=[2,2]>(x, w)", {"x": x}, w=w)
    yield "one window, fed", case("single window", "y = Conv<pads=[1,1,1,1], strides=[3,3]>(x, w)", {"x": x, "w": w})
    for padding in "SAME_UPPER", "SAME_LOWER":
        body = f'y = ConvTranspose<auto_pad="{padding}", strides=[2,2]>(x, w)'
        yield padding, case("automatic padding", body, {"x": x}, w=w)
    body = "y = ConvTranspose<strides=[2], pads=[1,1], output_padding=[1]>(x, w)"
    yield "a line", case("output padding", body, {"x": x[0]}, w=w[:, :, 0].repeat(2, 0)[:3])
    body = "y = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)"
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (1, 0)], constant_values=-np.inf)
    yield "pool", case("window outside", body, {"x": x}, truth=[padded.reshape(1, 2, 2, 2, 2, 2).max((3, 5))])
    for options in (
        'mode="linear", antialias=1',
        'keep_aspect_ratio_policy="not_larger"',
        'mode="linear", coordinate_transformation_mode="pytorch_half_pixel"',
    ):
        fault = "resize to one" if "pytorch" in options else "resize options"
        yield (
            options,
            case(fault, f"y = Resize<axes=[2,3], {options}>(x, , , s)", {"x": x}, s=np.int64([1, 2])),
        )
    body = 'y = RoiAlign<mode="max", output_height=2, output_width=2, sampling_ratio=2>(x, r, i)'
    yield "regions", case("maximum of regions", body, {"x": x}, r=np.float32([[0, 0, 3, 3]]), i=np.int64([0]))


def crop(axes, region, sizes):
    body = f'[crop] y = Resize<{axes}mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(x, r, , s)'
    return case("resize crash", body, {"x": normal(1, 1, 4, 4)}, r=np.float32(region), s=np.int64(sizes))


def _quantized():
    weights = {"w": small(4, 4, dtype="i1", low=-9), "s": np.float32(0.25)}
    body = "d = DequantizeLinear(w, s)  t = Transpose(d)  y = MatMul(x, t)"
    yield "signed weights", case("zero point", body, {"x": normal(4, 4)}, fixed=True, **weights)


def attention(
    tokens,
    seen,
    room,
    attributes="",
    *,
    extra="",
    batch=1,
    dtype="f4",
    packed=False,
    fault="attention options",
    **weights,
):
    """Four heads share two, of 16 features."""
    feeds = {"q": normal(batch, tokens, 128 if packed else 64, dtype=dtype)}
    feeds |= {} if packed else {name: normal(batch, tokens, 32, dtype=dtype) for name in "kv"}
    feeds |= {name: normal(batch, 2, room, 16, dtype=dtype) for name in ("pk", "pv")}
    feeds |= {"last": np.int32([seen + tokens - 1] * batch), "total": np.int32(seen + tokens)}
    inputs = f"q, {', ,' if packed else 'k, v,'} pk, pv, last, total{extra}"
    body = f"y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2{attributes}>({inputs})"
    return case(fault, body, feeds, outputs="y, nk, nv", **weights)


def _attention():
    yield "a token", attention(1, 3, 8, batch=2, fault="attention cache")
    yield "a cache that grows", attention(1, 3, 3, fault="attention cache")
    yield "more of a prompt", attention(2, 3, 8, fault="attention cache")
    yield "more of a prompt, growing", attention(2, 3, 3, dtype="f2", fault="attention cache")
    yield "a window", attention(1, 5, 8, ", local_window_size=2")
    yield "a cap", attention(3, 0, 0, ", softcap=0.5, scale=0.5")
    yield "packed", attention(1, 3, 8, packed=True)
    angles = normal(8, 8)
    for interleaved in 0, 1:
        attributes = f", do_rotary=1, rotary_interleaved={interleaved}"
        yield (
            f"rotary {interleaved}",
            attention(2, 3, 8, attributes, extra=", c, s", c=np.cos(angles), s=np.sin(angles)),
        )


CASES = {
    name: each
    for group in (
        _fused,
        _products,
        _empty,
        _float16,
        _int64,
        _powers,
        _elementary,
        _nan,
        _casts,
        _images,
        _quantized,
        _attention,
    )
    for name, each in group()
}
