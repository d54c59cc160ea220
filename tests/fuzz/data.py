"""The arrays that programs name, so that their text stays short and complete."""

import functools

import numpy as np

PACKED = {"int4": (-8, 8, "int8"), "uint4": (0, 16, "uint8")}


def data(seed, shape, dtype, style):
    """Seed 0 gives zeros. A style is one of those below, or the length of the axis that the values are to index."""
    return _data(seed, shape, dtype, style).copy()


@functools.lru_cache(512)  # each run of a program asks again
def _data(seed, shape, dtype, style):
    low, high, host = PACKED.get(dtype, (0, 2, dtype))
    rng, kind = np.random.default_rng(seed), np.dtype(host).kind
    if not seed:
        values = np.zeros(shape)
    elif dtype in PACKED or kind == "b":
        values = rng.integers(low, high, shape)
    elif isinstance(style, int):
        values = rng.integers(-style if kind == "i" else 0, style, shape)
    elif style == "extreme":  # over the whole range, and with few digits, so that the model takes most as exact
        reach = min(np.finfo(host).maxexp - 4, 100)
        values = rng.integers(-15, 16, shape) * 2.0 ** rng.integers(-reach, reach, shape)
    elif kind == "f":
        values = _FLOATS[style](rng, shape)
    elif style == "wide":
        values = _wide(rng, shape, np.dtype(dtype).itemsize * 4)
    else:
        values = rng.integers(-8 if kind == "i" else 0, 9, shape)
    return np.array(values).astype(host)


_FLOATS = {
    "small": lambda rng, shape: rng.integers(-6, 7, shape) / 2,  # their sums and products stay exact for a while
    "wide": lambda rng, shape: rng.uniform(0.01, 3, shape) * rng.choice([-1, 1], shape),  # every digit is in use
    "large": lambda rng, shape: rng.integers(-60, 61, shape) * rng.choice([1, 16, 256], shape),
    "scale": lambda rng, shape: rng.choice([0.25, 0.5, 1, 1.5, 2], shape),
}


def _wide(rng, shape, bits):
    """Two halves that are often at their edges, so that many values agree in one half and differ in the other."""
    edges = np.uint64([0, 0, 1, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1])
    high, low = (
        np.where(rng.random(shape) < chance, rng.choice(edges, shape), rng.integers(0, 2**bits, shape, np.uint64))
        for chance in (0.8, 0.5)
    )
    return high << np.uint64(bits) | low
