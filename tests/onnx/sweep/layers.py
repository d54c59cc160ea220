"""Recipes for convolution, pooling, resampling, normalization and recurrent layers."""

import math

import numpy as np

from tests.onnx.models import model, on_the_cpu
from tests.onnx.sweep.drawing import Invalid, recipes

RECIPES, recipe = recipes()
erf = np.vectorize(math.erf, "d")


def window(g, axes, dilated=True):
    """The attributes of a sliding window."""
    kernel = [g.integer(1, 3) for _ in range(axes)]
    padding = g.choice([None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    is_stated = padding in (None, "NOTSET")
    return {
        "kernel_shape": kernel,
        "auto_pad": padding,
        "strides": None if g.mood == "large" else g.maybe([g.integer(1, 3) for _ in kernel]),
        "dilations": g.maybe([g.integer(1, 2) for _ in kernel], 0.35 * (dilated and is_stated)),
        "pads": g.maybe([g.integer(0, size - 1) for size in kernel * 2], 0.7 * is_stated),
    }


def fitting(g, named, channels=None):
    """The shape of an image that the window fits into, with its padding."""
    kernel = named["kernel_shape"]
    shape, pads = g.image(len(kernel), channels), named["pads"] or [0] * 2 * len(kernel)
    for at, (size, step) in enumerate(zip(kernel, named["dilations"] or [1] * len(kernel), strict=True)):
        least = (size - 1) * step + 1 - (pads[at] + pads[at + len(kernel)]) * (step == 1)
        shape[2 + at] = max(shape[2 + at], least)
    return shape


def convolution_shapes(g, axes):
    named, groups = window(g, axes), g.choice([1, 1, 2, 3])
    inputs, outputs = (1, 1) if g.mood == "large" else (g.integer(1, 3), g.integer(1, 3))
    image, filters = fitting(g, named, groups * inputs), [groups * outputs, inputs, *named["kernel_shape"]]
    return image, filters, named | {"group": groups, "kernel_shape": g.maybe(named["kernel_shape"])}


@recipe("Conv")
def convolution(g):
    image, filters, named = convolution_shapes(g, g.choice([1, 2, 2, 2, 3, 3, 4]))
    if g.mood == "empty" and named["pads"] and g.chance():
        image[2], named["pads"][0] = 0, 6
    g.node(g.values(image), g.values(filters), g.maybe(g.values(filters[:1])), **named)


@recipe("ms.NhwcConv")
def channels_last_convolution(g):
    image, filters, named = convolution_shapes(g, 2)
    feeds = {"x": g.values(image), "w": g.values(filters), "b": g.values(filters[:1])}
    is_biased = g.chance()

    def expected():
        stated = ", ".join(f"{name} = {each!r}".replace("'", '"') for name, each in named.items() if each is not None)
        text = f"g (float[] x, float[] w, float[] b) => (y) {{ y = Conv<{stated}>(x, w{', b' * is_biased}) }}"
        (y,) = on_the_cpu(model(text), {name: each.astype("f4") for name, each in feeds.items()})
        return [np.moveaxis(y, 1, -1).astype(g.type())]

    g.expected = expected
    g.node(*(np.moveaxis(feeds[name], 1, -1).copy() for name in "xw"), feeds["b"] if is_biased else None, **named)


@recipe("ConvTranspose ms.ConvTransposeWithDynamicPads")
def transposed_convolution(g):
    axes = g.choice([1, 2, 2, 3]) if g.operator == "ConvTranspose" else g.integer(1, 2)
    image, (outputs, inputs, *kernel), named = convolution_shapes(g, axes)
    strides, groups = named["strides"] or [1] * axes, named["group"]
    named["output_padding"] = g.maybe([g.integer(0, step - 1) for step in strides], 0.3)
    if g.operator != "ConvTranspose":
        named |= {"Pads": named["pads"] or [0] * 2 * axes, "auto_pad": None, "kernel_shape": kernel}
    elif not (named["pads"] or named["dilations"]) and g.chance(0.3):
        whole = [(size - 1) * step + taps for size, step, taps in zip(image[2:], strides, kernel, strict=True)]
        named["output_shape"] = [max(size - g.integer(0, 2), 1) for size in whole]
    filters = g.values([groups * inputs, outputs // groups, *kernel])
    g.node(g.values(image), filters, B=g.maybe(g.values([outputs])), **named)


@recipe("AveragePool LpPool MaxPool")
def pooling(g):
    dilated = g.opset >= {"MaxPool": 10, "LpPool": 18, "AveragePool": 19}[g.operator]
    named = window(g, g.choice([1, 2, 2, 3]), dilated)
    has_places = g.operator == "MaxPool" and g.chance(0.3)
    x = g.values(fitting(g, named), wild=g.operator == "MaxPool" and not has_places)
    if x.dtype.kind == "f":  # each judge passes over NaN in its own way, and takes -inf for the lowest float
        x = np.where(x > -np.inf, x, 1).astype(x.dtype)
    if g.operator == "LpPool" and g.mood == "extreme":
        x = x * 200  # the squares are past float16
    if has_places and x.dtype.itemsize < 4:  # ONNX does not say which of equal values is taken
        x = (g.numbers.permutation(x.size).reshape(x.shape) % 127).astype(x.dtype)
        if x.size > 127:
            raise Invalid("a window may hold equal values")
    named |= {"count_include_pad": g.flag(), "p": g.maybe(g.integer(1, 3)), "storage_order": g.maybe(1, 0.2)}
    # In three dimensions the CPU provider counts the wrong pads, and onnx.reference takes no ceil_mode with auto_pad.
    has_no_judge = x.ndim == 5 and named["count_include_pad"] and named["auto_pad"]
    g.node(x, ceil_mode=g.maybe(1, 0.3 * (not has_no_judge)), outputs=1 + has_places, **named)


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pooling(g):
    shape = [2**22 + 1, 2, 2] if g.mood == "large" else g.image(g.integer(1, 4))
    x = g.values(shape, wild=g.operator == "GlobalMaxPool")
    g.node(x * 200 if g.operator == "GlobalLpPool" and g.mood == "extreme" else x, p=g.maybe(g.integer(1, 3)))


@recipe("MaxUnpool")
def unpooling(g):
    axes = g.integer(1, 3)
    shape, kernel = g.image(axes), [g.integer(1, 2) for _ in range(axes)]
    strides, pads = g.maybe(kernel, 0.8), g.maybe([g.integer(0, size - 1) for size in kernel] + [0] * axes, 0.3)
    sides = zip(shape[2:], strides or [1] * axes, kernel, pads or [0] * axes, strict=False)
    whole = [*shape[:2], *((size - 1) * step + taps - pad for size, step, taps, pad in sides)]
    if math.prod(whole) < math.prod(shape):
        raise Invalid("a place would be written twice")
    places = g.numbers.choice(math.prod(whole), shape, replace=False).astype("i8")
    g.node(g.values(shape, g.type("T1")), places, g.maybe(whole, 0.3), kernel_shape=kernel, strides=strides, pads=pads)


@recipe("Col2Im")
def columns(g):
    named = window(g, g.integer(1, 3)) | {"auto_pad": None}
    batch, channels, *image = fitting(g, named)
    kernel, ones = named["kernel_shape"], [1] * len(image)
    pads = np.reshape(named["pads"] or [0] * 2 * len(image), (2, -1)).sum(0)
    room = image + pads - (np.array(kernel) - 1) * (named["dilations"] or ones) - 1
    count = math.prod(room // (named["strides"] or ones) + 1)
    g.node(g.values([batch, channels * math.prod(kernel), count]), image, kernel, **named)


def _regions(g, image, dtype):
    corners = np.sort(g.numbers.uniform(0, min(image[2:]) - 1, (g.size(3), 2, 2)), 1).reshape(-1, 4)
    return corners.astype(dtype), g.numbers.integers(0, image[0], len(corners))


@recipe("RoiAlign")
def aligned_regions(g):
    image = [g.integer(1, 2), *g.image(2, least=3)[1:]]
    corners, items = _regions(g, image, g.type("T1"))
    g.node(
        g.values(image, g.type("T1")),
        corners + g.choice([0, 0, -2, 3]),
        items.astype(g.type("T2")),
        mode=g.choice([None, "avg", "max"]),
        **{name: g.maybe(g.integer(1, 3)) for name in ("output_height", "output_width", "sampling_ratio")},
        spatial_scale=g.factor(),
        coordinate_transformation_mode=g.choice([None, "half_pixel", "output_half_pixel"]),
    )


@recipe("MaxRoiPool")
def pooled_regions(g):
    image = [g.integer(1, 2), *g.image(2, least=3)[1:]]
    corners, items = _regions(g, image, g.type())
    regions = np.column_stack([items, corners]).astype(g.type())
    g.node(g.values(image), regions, pooled_shape=[g.integer(1, 3), g.integer(1, 3)], spatial_scale=g.factor())


@recipe("GridSample")
def grid(g):
    axes = g.integer(2, 2 + (g.opset >= 20))
    image = g.image(axes, least=2)
    places = image[2:] if g.mood == "large" else [g.size(4) for _ in range(axes)]
    modes = ["linear", "nearest", "cubic"] if g.opset >= 20 else ["bilinear", "nearest", "bicubic"]
    # Odd multiples of 1/1024 are exact in float16, and lie halfway between no two pixels. Integers have only
    # onnx.reference for a judge, which works out a point's pixel in float16 too, and so needs coarser ones.
    steps, most = (1024, 700) if g.type("T1").kind == "f" else (64, 43)
    points = (2 * g.values([image[0], *places, axes], "i8", -most, most) + 1) / steps
    g.node(
        g.values([*image[:2], *[5] * axes] if g.mood == "large" else image, g.type("T1")),
        points.astype(g.type("T2")),
        mode=g.choice([None, *modes]) if g.type("T1").kind == "f" else "nearest",  # no judge blends integers
        padding_mode=g.choice([None, "zeros", "border", "reflection"]),
        align_corners=g.flag(),
    )


@recipe("AffineGrid")
def affine_grid(g):
    image = g.image(2, least=2)
    g.node(g.values([image[0], 2, 3], g.type("T1")), image, align_corners=g.flag())


@recipe("Resize Upsample")
def resize(g):
    is_new, is_image = g.operator == "Resize" and g.opset >= 11, g.chance(0.7) or g.mood == "large"
    shape = g.image(2) if is_image else g.shape(1, 5)
    axes = range(2 if is_image else 0, len(shape))
    steps = [1, 1.5, 2, 3, *[0.5, 0.75, 0.6, 1.3] * (g.operator == "Resize")] if g.mood != "large" else [1.25]
    scales = np.float32([g.choice(steps) if at in axes else 1 for at in range(len(shape))])
    sizes = [g.integer(1, 9) if at in axes and size else size for at, size in enumerate(shape)]
    mode = g.choice([None, "nearest", "linear", "linear", *["cubic"] * (is_new and is_image)])
    x = g.values(shape, g.type("T1" if is_new else "T"), *((0, 100) if g.chance() else ()))
    g.slack = mode != "nearest"
    if not is_new:
        return g.node(x, scales=scales, mode=mode)
    ways = [None, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    way = g.choice(ways + ["half_pixel_symmetric"] * (g.opset >= 19) + ["tf_half_pixel_for_nn"] * (g.opset < 13))
    listed = g.maybe(g.random.sample(axes, len(axes)), 0.3 * (g.opset >= 18))
    kept = listed or range(len(shape))
    ends = [[g.choice(each) if at in axes else each[0] for at in kept] for each in ([0, 0.125, -0.25], [1, 0.75, 1.25])]
    nothing = g.constant([], "f4") if g.opset < 13 else None
    by_sizes = g.chance() and g.mood != "large"
    return g.node(
        x,
        np.float32(ends).ravel() if way == "tf_crop_and_resize" else nothing,
        nothing if by_sizes else g.input(scales[kept], 0.7 * bool(g.feeds)),
        [sizes[at] for at in kept] if by_sizes else None,
        mode=mode,
        axes=listed,
        coordinate_transformation_mode=way,
        nearest_mode=g.choice([None, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        antialias=g.maybe(1, 0.2 * (mode in ("linear", "cubic"))),
        keep_aspect_ratio_policy=g.maybe(g.choice(["stretch", "not_larger", "not_smaller"]), 0.4 * bool(listed)),
        cubic_coeff_a=g.maybe(-0.5),
        exclude_outside=g.maybe(1, 0.3 * (mode == "cubic")),
        extrapolation_value=g.factor(),
    )


def _epsilon(g):
    return g.choice([None, 1e-5, 1e-2, 0.5])


def spread(g, shape, dtype=None):
    """Values of which no few are nearly equal, since dividing by their deviation would magnify rounding."""
    steps = sum(np.indices(shape, sparse=True), np.zeros(shape, int)) % 2 * 4.0
    scale = 150 if g.mood == "extreme" else 1
    return np.asarray((g.values(shape, "f4", -1, 1) + steps) * scale).astype(dtype or g.type())


@recipe("BatchNormalization")
def batch_normalization(g):
    shape = g.shape(2)
    is_training, spatial = g.opset >= 14 and g.chance(0.15), g.maybe(0, 0.3 * (g.opset < 9))
    each = shape[1:] if spatial == 0 else shape[1:2]
    scales = g.type("T1") if g.opset >= 15 and g.chance(0.2) else g.type()
    g.node(
        spread(g, shape) if is_training else g.values(shape),
        *(g.values(each, scales) for _ in range(2)),
        *(g.values(each, low=low) for low in (None, 0.2)),
        epsilon=_epsilon(g),
        momentum=g.maybe(0.5),
        spatial=spatial,
        training_mode=1 if is_training else None,
        outputs=3 if is_training else 1,
    )


@recipe("InstanceNormalization")
def instance_normalization(g):
    shape = [2**20 + 1, 2, 8] if g.mood == "large" else g.shape(3)
    if 0 in shape[2:]:
        raise Invalid("the CPU provider crashes")
    g.node(spread(g, shape), g.values(shape[1:2]), g.values(shape[1:2]), epsilon=_epsilon(g))


@recipe("LayerNormalization SimplifiedLayerNormalization RMSNormalization")
def layer_normalization(g):
    shape = [2**21 + 1, 8] if g.mood == "large" else g.shape(1)
    axis = None if g.mood == "large" else g.maybe(g.random.randrange(-len(shape), len(shape)))
    inner = shape[-1 if axis is None else axis :]
    inner = g.narrower(inner) if g.chance(0.2) else inner
    named = {"B": g.maybe(g.values(inner)), "axis": axis, "epsilon": _epsilon(g), "stash_type": g.maybe(1)}
    outputs = g.choice([1, 1, 1, 2, 3]) if max(shape) > 1 else 1  # of one value the CPU provider makes a scalar mean
    g.node(spread(g, shape), g.values(inner), outputs=outputs, **named)


@recipe("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization")
def skip_normalization(g):
    shape = [2**11 + 1, 2**10, 8] if g.mood == "large" else [g.size(3), g.size(), g.integer(1, 9)]
    skip = g.choice([shape, shape, [1, *shape[1:]], shape[1:]])
    shape = shape[1:] if skip == shape[1:] and g.chance(0.3) else shape
    named = {name: g.maybe(g.values(shape[-1:], None, -0.2, 0.2)) for name in ("beta", "bias")}
    x, skip = spread(g, shape), g.values(skip, None, -0.2, 0.2)
    g.node(x, skip, g.values(shape[-1:]), epsilon=_epsilon(g), outputs=g.choice([1, 4]), **named)
    g.nodes[-1].output[1:3] = [""] * len(g.nodes[-1].output[1:3])  # these are for training


@recipe("ms.EmbedLayerNormalization")
def embedding(g):
    batch, tokens, width, has_segments = g.size(3), g.integer(1, 5), g.integer(2, 9), g.chance(0.7)

    def ids(count):
        return g.values([batch, tokens], "i4", 0, count - 1)

    g.node(
        ids(7),
        ids(2) if has_segments else None,
        spread(g, [7, width]),
        g.values([6, width], None, -0.2, 0.2),
        g.values([2, width], None, -0.2, 0.2) if has_segments else None,
        g.values([width]),
        g.values([width]),
        g.maybe((np.arange(tokens) < g.values([batch, 1], "i4", 1, tokens)).astype("i4")),
        g.maybe(ids(6)[: g.choice([1, batch])], 0.3),
        epsilon=_epsilon(g),
        mask_index_type=g.maybe(1),
        outputs=g.integer(1, 3),
    )


@recipe("GroupNormalization")
def group_normalization(g):
    groups = g.integer(1, 3)
    shape = g.image(g.integer(1, 3), groups * g.integer(1, 3))
    g.node(spread(g, shape), g.values(shape[1:2]), g.values(shape[1:2]), num_groups=groups, epsilon=_epsilon(g))


@recipe("ms.GroupNorm")
def group_norm(g):
    groups, epsilon, is_swish, last = g.integer(1, 3), _epsilon(g), g.integer(0, 1), g.flag()
    x = spread(g, g.image(2, groups * g.integer(1, 3)))
    gamma, beta = (g.values(x.shape[1:2], g.type("M")) for _ in range(2))
    arranged = (lambda each: each) if last == 0 else lambda each: np.moveaxis(each, 1, -1).copy()

    def expected():
        parts = x.astype("f8").reshape(len(x), groups, math.prod(x.shape[1:]) // groups)
        y = (parts - parts.mean(2, keepdims=True)) / np.sqrt(parts.var(2, keepdims=True) + (epsilon or 1e-5))
        y = y.reshape(x.shape) * gamma[:, None, None] + beta[:, None, None]
        return [arranged(y / (1 + np.exp(-y)) if is_swish else y).astype(x.dtype)]

    g.expected = expected
    g.node(arranged(x), gamma, beta, groups=groups, epsilon=epsilon, activation=is_swish, channels_last=last)


@recipe("ms.BiasAdd ms.BiasSplitGelu")
def diffusion_bias(g):
    shape = [1, 2**21 + 1, 16] if g.mood == "large" else [g.size(2), g.size(), 2 * g.integer(1, 8)]
    x, bias, skip = g.values(shape), g.values(shape[-1:]), g.values(shape) if g.operator == "BiasAdd" else None

    def expected():
        left, right = np.split(y := x.astype("f8") + bias, 2, -1)
        return [(left * right * (1 + erf(right / 2**0.5)) / 2 if skip is None else y + skip).astype(x.dtype)]

    g.expected = expected
    g.node(x, bias, skip)


@recipe("MeanVarianceNormalization")
def mean_variance_normalization(g):
    shape = [2, 2**21 + 1, 2, 2] if g.mood == "large" else g.shape(4, 4) if g.opset < 9 or g.chance() else g.shape(1)
    axes = g.maybe(g.axes(len(shape)), 0.5 if len(shape) == 4 else 1) if g.mood != "large" else None
    if math.prod(shape[axis] for axis in (g.opset >= 9 and axes) or (2, 3)) < 2:
        raise Invalid("one value has no deviation")
    g.node(spread(g, shape), axes=axes, across_channels=g.flag(), normalize_variance=g.flag())


@recipe("LpNormalization")
def lp_normalization(g):
    shape = [2**22 + 1, 4] if g.mood == "large" else g.shape(1)
    x = spread(g, shape) * (g.mood != "extreme" or g.chance(0.7))
    g.node(x, axis=None if g.mood == "large" else g.maybe(g.axis(len(shape))), p=g.maybe(g.integer(1, 2)))


@recipe("LRN")
def local_normalization(g):
    named = {name: g.factor() for name in ("alpha", "beta", "bias")}
    g.node(g.values(g.image(2)), size=g.choice([1, 3, 5]), **named)


@recipe("ImageScaler")
def scaler(g):
    shape = g.image(2)
    g.node(g.values(shape), scale=g.factor() or 1.0, bias=g.values(shape[1:2], "f4"))


@recipe("GRU LSTM RNN")
def recurrent(g):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[g.operator]
    steps, batch, width, hidden = g.integer(1, 4), g.integer(1, 3), g.integer(1, 4), g.integer(1, 4)
    direction, layout = g.choice([None, "forward", "reverse", "bidirectional"]), g.maybe(1, 0.1 * (g.opset >= 14))
    ways = 1 + (direction == "bidirectional")

    def small(*shape):
        return g.values(shape, None, -0.7, 0.7)

    state = ways, batch, hidden
    kinds = g.choice([["Sigmoid", "Tanh"], ["Relu", "Softsign", "Tanh", "Softplus"], ["HardSigmoid", "ScaledTanh"]])
    activations = g.maybe([g.choice(kinds) for _ in range(functions * ways)], 0.4)
    factors = [0.5] * len(activations) if activations and "HardSigmoid" in kinds else None
    if layout:  # only onnx.reference has it, and that ignores the rest
        weights = small(1, gates * hidden, width), small(1, gates * hidden, hidden), small(1, 2 * gates * hidden)
        g.node(small(batch, steps, width), *weights, hidden_size=hidden, layout=1, outputs=2)
        return
    # For a length of 0, the CPU provider's RNN reads what lies before its buffer.
    g.node(
        small(steps, batch, width),
        small(ways, gates * hidden, width),
        small(ways, gates * hidden, hidden),
        B=g.maybe(small(ways, 2 * gates * hidden)),
        sequence_lens=g.maybe(g.values([batch], "i4", g.mood != "empty" or g.operator == "RNN", steps), 0.3),
        initial_h=g.maybe(small(*state)),
        initial_c=g.maybe(small(*state)),
        P=g.maybe(small(ways, 3 * hidden), 0.3),
        hidden_size=hidden,
        direction=direction,
        activations=activations,
        activation_alpha=factors,
        activation_beta=factors,
        clip=g.maybe(0.5, 0.2),
        linear_before_reset=g.flag(),
        input_forget=g.maybe(1, 0.15),
        outputs=g.integer(1, 3),
    )
    if len(g.nodes[-1].output) > 1 and g.chance(0.3):
        g.nodes[-1].output[0] = ""
