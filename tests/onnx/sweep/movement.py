"""Recipes for the operators that make, move and pick elements."""

import math

import numpy as np
from onnx import numpy_helper
from onnx.helper import np_dtype_to_tensor_dtype

from tests.onnx.sweep.drawing import Invalid, recipes

RECIPES, recipe = recipes()


def data(g, shape, constraint="T"):
    return g.values(shape, g.type(constraint), wild=g.type(constraint).kind in "fiu")


def indices(g, shape, size, dtype):
    if not size and math.prod(shape):
        raise Invalid("there is nothing to pick")
    return g.values(shape, dtype, -size * (g.opset >= 11), max(size - 1, 0))


@recipe("Identity")
def identity(g):
    g.node(data(g, g.shape(), "V" if g.opset >= 14 else "T"))


@recipe("Shape Size NonZero")
def reader(g):
    x = data(g, g.shape(g.operator == "NonZero"))
    if g.operator == "NonZero":
        x = np.where(g.numbers.random(x.shape) < (0.999 if g.mood == "large" else 0.5), 0, x).astype(x.dtype)
    g.node(x, start=g.maybe(g.integer(-7, 7)), end=g.maybe(g.integer(-7, 7)))


@recipe("Flatten")
def flatten(g):
    shape = g.shape()
    g.node(data(g, shape), axis=g.maybe(g.integer(-len(shape) * (g.opset >= 11), len(shape)), 0.8))


@recipe("Reshape")
def reshape(g):
    shape, allowzero = g.shape(), g.flag()
    sizes = g.random.sample(shape, len(shape))
    if len(sizes) > 1 and g.chance():
        sizes[:2] = [sizes[0] * sizes[1]]
    sizes += [1] * g.chance(0.2)
    if sizes and g.chance():
        sizes[g.random.randrange(len(sizes))] = -1
    if not allowzero:
        sizes = [0 if shape[at : at + 1] == [size] and g.chance() else size for at, size in enumerate(sizes)]
    g.node(data(g, shape), sizes, allowzero=allowzero)


@recipe("Squeeze")
def squeeze(g):
    shape = g.shape(1)
    axes = g.axes(len(shape))
    for axis in axes * (g.mood != "large"):
        shape[axis] = 1
    g.node(data(g, shape), axes=None if g.mood == "large" else g.maybe(axes, 0.8))


@recipe("Unsqueeze")
def unsqueeze(g):
    shape, count = g.shape(0, 4), g.integer(1, 2)
    g.node(data(g, shape), axes=g.axes(len(shape) + count, count)[:count])


@recipe("Transpose")
def transpose(g):
    shape = g.shape()
    g.node(data(g, shape), perm=g.maybe(g.random.sample(range(len(shape)), len(shape)) or None, 0.8))


@recipe("Expand")
def expand(g):
    shape = g.shape()
    g.node(data(g, g.narrower(shape)), shape if g.mood == "large" else g.narrower(shape))


@recipe("Tile")
def tile(g):
    shape = g.shape()
    g.node(data(g, shape), [1 if g.mood == "large" and at else g.size(2) for at in range(len(shape))])


@recipe("Concat")
def concat(g):
    shape = g.shape(1)
    axis = g.axis(len(shape))
    parts = [data(g, shape)]
    for _ in range(g.choice([0, 1, 1, 2, 9]) if g.mood != "large" else 1):
        shape[axis] = g.size(2)
        parts.append(data(g, shape))
    g.node(*parts, axis=axis)


@recipe("Split")
def split(g):
    shape = g.shape(1)
    axis, count = g.maybe(g.axis(len(shape)), 0.8), g.choice([1, 2, 2, 3, 9])
    if g.chance() or g.mood == "large":
        cuts = sorted(g.integer(0, shape[axis or 0]) for _ in range(count - 1))
        g.node(data(g, shape), axis=axis, split=np.diff([0, *cuts, shape[axis or 0]]).tolist(), outputs=count)
    else:
        shape[axis or 0] = max(count * g.size(3) - (g.opset >= 18 and g.chance()), 0)
        g.node(data(g, shape), axis=axis, num_outputs=count, outputs=count)


@recipe("Slice")
def slicing(g):
    shape = g.shape(1)
    axes, dtype = g.axes(len(shape)), g.type("Tind") if g.opset >= 10 else np.dtype("i8")
    far = [np.iinfo(dtype).max, np.iinfo(dtype).min, 99, -99]
    steps = g.maybe([g.choice([1, 1, 2, 3, -1, -1, -2]) for _ in axes]) if g.opset >= 10 else None
    starts, ends = [], []
    for axis, step in zip(axes, steps or [1] * len(axes), strict=True):
        size = shape[axis]
        pair = [0, size] if g.mood == "large" else sorted(g.integer(0, size) for _ in range(2))
        pair = [g.choice(far) if g.chance(0.15) else each - size * g.chance(0.2) for each in pair[:: np.sign(step)]]
        starts.append(pair[0])
        ends.append(pair[1])
    given = {"starts": starts, "ends": ends, "axes": g.maybe(axes, 0.8), "steps": steps}
    if g.opset >= 10:
        g.feeds[x := g.name()] = data(g, shape)
        g.node(x, **{name: each and g.input(np.array(each, dtype), 0.8) for name, each in given.items()})
    else:
        g.node(data(g, shape), **given)


@recipe("Pad")
def pad(g):
    shape, mode = g.shape(1), g.choice([None, "constant", "reflect", "edge", *["wrap"] * (g.opset >= 19)])
    axes = g.maybe(g.axes(len(shape)), 0.4) if g.opset >= 18 else None
    sizes, crops = [shape[axis] for axis in axes or range(len(shape))], g.chance(0.3)

    def amount(size):
        if g.chance(0.4) or (g.mood == "large" and size < 9):
            return 0
        if crops and size > 2 and g.chance():
            return -1
        return g.integer(0, min(3, max(size - 1 - crops, 0)) if mode in ("reflect", "wrap") else 3)

    pads, value = [amount(size) for size in sizes * 2], g.maybe(g.values([]))
    if mode not in (None, "constant") and 0 in shape:
        raise Invalid("there is nothing to repeat")
    g.node(data(g, shape), pads=pads, mode=mode, constant_value=value, value=value, axes=axes)


@recipe("Gather")
def gather(g):
    shape = g.shape(1, 4)
    axis = g.maybe(g.axis(len(shape)), 0.8)
    picks = [shape[axis or 0]] if g.mood == "large" else g.shape(0, 3)
    g.node(data(g, shape), indices(g, picks, shape[axis or 0], g.type("Tind")), axis=axis)


@recipe("GatherElements")
def gather_elements(g):
    shape = g.shape(1)
    axis = g.maybe(g.axis(len(shape)), 0.8)
    picks = [size if g.chance(0.85) or g.mood == "large" else g.integer(min(size, 1), size) for size in shape]
    if g.mood != "large":
        picks[axis or 0] = g.size()
    g.node(data(g, shape), indices(g, picks, shape[axis or 0], g.type("Tind")), axis=axis)


@recipe("GatherND")
def gather_nd(g):
    shape = g.shape(1, 5)
    batch = g.integer(0, len(shape) - 1) if g.opset >= 12 and g.chance() else 0
    picks = [*shape[:batch], *([2] if g.mood == "large" else g.shape(0, 2))]
    parts = [indices(g, picks, size, "i8") for size in shape[batch : g.integer(batch + 1, len(shape))]]
    g.node(data(g, shape), np.stack(parts, -1), batch_dims=batch or None)


def _scattering(g):
    """The reduction, and how to draw values for it."""
    kinds = ["none", "add", "mul", *["max", "min"] * (g.opset >= 18)] * (g.opset >= 16 and g.type().kind != "b")
    reduction = g.choice([None, None, *kinds])
    return reduction, g.values if reduction else lambda shape: data(g, shape)


@recipe("Scatter ScatterElements")
def scatter_elements(g):
    shape, (reduction, values) = g.shape(1), _scattering(g)
    axis = g.maybe(g.axis(len(shape)), 0.8)
    picks = [size if g.chance(0.8) else g.integer(min(size, g.mood != "empty"), size) for size in shape]
    order = g.numbers.random(shape).argsort(axis or 0)[tuple(map(slice, picks))]  # no place is written twice
    order = order - shape[axis or 0] * (g.opset >= 11 and g.chance(0.3))
    g.node(values(shape), order.astype(g.type("Tind")), values(picks), axis=axis, reduction=reduction)


@recipe("ScatterND")
def scatter_nd(g):
    shape, (reduction, values) = g.shape(1, 5), _scattering(g)
    depth, picks = g.integer(1, len(shape)), [1] if g.mood == "large" else g.shape(0, 2)
    if math.prod(picks) > math.prod(shape[:depth]) or 0 in shape[:depth]:
        raise Invalid("a place would be written twice")
    flat = g.numbers.choice(math.prod(shape[:depth]), picks, replace=False)
    places = np.stack(np.unravel_index(flat, shape[:depth]), -1) - np.array(shape[:depth]) * g.chance(0.3)
    g.node(values(shape), places.astype("i8"), values(picks + shape[depth:]), reduction=reduction)


@recipe("OneHot")
def one_hot(g):
    shape, depth = g.shape(0, 5), 2 if g.mood == "large" else g.integer(1, 5)
    picks = g.values(shape, "i8", -(depth + 1) * (g.opset >= 11 and g.type("T1").kind != "u"), depth + 1)
    sizes = np.full(g.choice([(), (1,)]), depth, g.choice([g.type("T2"), "i8"]))
    g.feeds[name := g.name()] = picks.astype(g.choice([g.type("T1"), "i8"]))
    g.node(name, g.input(sizes, 0.7), g.values([2], g.type("T3")), axis=g.maybe(g.axis(len(shape) + 1)))


@recipe("ConstantOfShape")
def filled(g):
    g.node(g.shape(), value=g.maybe(numpy_helper.from_array(data(g, [1], "T2")), 0.8))


@recipe("EyeLike")
def eye(g):
    x = g.values([4097, 4097] if g.mood == "large" else g.shape(2, 2), g.type("T1"))
    g.node(x, k=g.maybe(g.integer(-6, 6)), dtype=g.maybe(np_dtype_to_tensor_dtype(g.type("T2"))))


@recipe("Range")
def counting(g):
    dtype, count = g.type(), 2**24 + 3 if g.mood == "large" and g.type().itemsize > 2 else g.size(9)
    start, step = g.integer(-9, 9), 1 if g.mood == "large" else g.choice([1, 2, -1, -3])
    if dtype.kind == "f" and g.mood == "large":
        raise Invalid("floats cannot count so far")
    if dtype.kind == "f":
        start, step = start / 4, step / 2
    elif g.mood == "extreme":
        start += np.iinfo(dtype).max // 2 ** g.integer(1, 12)
    g.node(*(np.array(each, dtype) for each in (start, start + step * count + g.chance(), step)))


@recipe("Trilu")
def triangle(g):
    g.node(data(g, g.shape(2)), g.maybe(np.int64(g.integer(-6, 6))), upper=g.flag())


@recipe("ReverseSequence")
def reverse(g):
    shape, time = g.shape(2, 5), g.integer(0, 1)
    lengths = g.values([shape[1 - time]], "i8", min(shape[time], 1), shape[time])  # for 0 the CPU writes nothing
    g.node(data(g, shape), lengths, time_axis=time, batch_axis=1 - time)


@recipe("DepthToSpace SpaceToDepth")
def blocks(g):
    size, (batch, channels, height, width) = g.integer(1, 3 - (g.mood == "large")), g.image(2)
    deep = g.operator == "DepthToSpace"
    shape = [batch, channels * size**2, height, width] if deep else [batch, channels, height * size, width * size]
    g.node(data(g, shape), blocksize=size, mode=g.choice([None, "DCR", "CRD"]))


@recipe("Crop")
def crop(g):
    border = [g.integer(0, 1) for _ in range(4)]
    g.node(g.values(g.image(2, least=3)), border=border, scale=g.maybe([g.integer(1, 2), g.integer(1, 2)]))


@recipe("CenterCropPad")
def centre(g):
    shape = g.shape(1, 4)
    axes = g.axes(len(shape))
    g.node(data(g, shape), [g.integer(1, 6) for _ in axes], axes=axes)
