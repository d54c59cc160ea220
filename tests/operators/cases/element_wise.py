import math

import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, integers


def unary(operator, name, reference=None, low=-2.0, high=2.0):
    """The operator after a scale and bias that take the input to the range from `low` to `high`."""

    @case(f"ELEMENT_WISE_{operator}", name=name)
    def make():
        x, scale = floats(2, 3, 5, low=0, high=1), high - low
        expect = (reference or getattr(np, name))(x * np.float32(scale) + np.float32(low))
        return Call(getattr(ops, name), x, scale_bias=(scale, low), expect=expect, tolerance=3e-4)


def binary(operator, name, reference=None, values=floats):
    @case(f"ELEMENT_WISE_{operator}", name=name)
    def make():
        a, b = values(4, 1, 5), values(3, 5)
        return Call(getattr(ops, name), a, b, expect=(reference or getattr(np, name))(a, b))


def few(*shape):
    return integers(*shape, low=-1, high=2)


def truths(*shape):
    return integers(*shape) > 0


def nonzero(*shape):
    return integers(*shape) | 1


def counts(*shape):
    return integers(*shape, low=0, high=20, dtype="u4")


for each in ("abs", "atan", "asinh", "ceil", "cos", "cosh", "exp", "floor", "sin", "sinh", "tanh"):
    unary(each.upper(), each)
for each in ("acos", "asin", "atanh", "tan"):
    unary(each.upper(), each, low=-0.9, high=0.8)
for each in ("acosh", "log", "sqrt"):
    unary(each.upper(), each, low=1.1, high=9)
unary("RECIP", "reciprocal", low=0.5)
unary("ERF", "erf", np.vectorize(math.erf, otypes="f"))
unary("IDENTITY", "identity", np.copy)

for each in ("add", "subtract", "multiply", "divide"):
    binary(each.upper(), each)
for each in ("and", "or", "xor"):
    binary(f"LOGICAL_{each.upper()}", f"logical_{each}", values=truths)
    binary(f"BIT_{each.upper()}", f"bitwise_{each}", values=integers)
for each in ("less", "greater"):
    binary(f"LOGICAL_{each.upper()}_THAN", each, values=few)
    binary(f"LOGICAL_{each.upper()}_THAN_OR_EQUAL", f"{each}_equal", values=few)
for each in ("max", "min"):
    binary(each.upper(), f"{each}imum")
    binary(each.upper(), f"f{each}")
binary("LOGICAL_EQUALS", "equal", values=few)
binary("LOGICAL_EQUALS", "not_equal", values=few)
binary("BIT_SHIFT_LEFT", "left_shift", values=counts)
binary("BIT_SHIFT_RIGHT", "right_shift", values=integers)
binary("DIVIDE", "floor_divide", values=nonzero)
binary("DIVIDE", "truncate_divide", lambda a, b: (a / b).astype("i4"), values=nonzero)
binary("MODULUS_FLOOR", "remainder", values=nonzero)
binary("MODULUS_TRUNCATE", "fmod", values=nonzero)
binary("ATAN_YX", "atan2")
binary("MEAN", "element_wise_mean", lambda a, b: (a + b) / 2)
binary("DIFFERENCE_SQUARE", "difference_square", lambda a, b: (a - b) ** 2)


@case("ELEMENT_WISE_ADD1")
def add_fused():
    a, b = floats(3, 4), floats(4)
    activation = ops.Activation("leaky_relu", alpha=0.25)
    return Call(ops.add, a, b, fused_activation=activation, expect=np.maximum(a + b, (a + b) / 4))


@case("ELEMENT_WISE_POW")
def power():
    a, b = floats(3, 4), np.float32([-2, 0, 2, 3])
    return Call(ops.power, a, b, scale_bias=(2, 1), expect=(a * 2 + 1) ** b)


@case("ELEMENT_WISE_CONSTANT_POW")
def constant_power():
    a = floats(3, 4)
    return Call(ops.power, a, 1.5, scale_bias=(0.5, 2), expect=(a / 2 + 2) ** 1.5)


@case("ELEMENT_WISE_NEGATE")
def negative():
    x = floats(3, 4)
    return Call(ops.negative, x, expect=-x)


@case("ELEMENT_WISE_SIGN")
def sign():
    x = integers(3, 4, low=-3, high=4)
    return Call(ops.sign, x, expect=np.sign(x))


@case("ELEMENT_WISE_ROUND")
def round_away():
    x = np.float32([-2.5, -0.7, 0.2, 0.5, 1.5, 2.5])
    return Call(ops.round, x, rounding_mode="toward_infinity", expect=np.float32([-3, -1, 0, 1, 2, 3]))


@case("ELEMENT_WISE_IS_NAN")
def isnan():
    return Call(ops.isnan, np.float32([1, np.nan, np.inf]), expect=np.array([False, True, False]))


@case("ELEMENT_WISE_IS_INFINITY")
def isinf():
    x = np.float32([1, np.nan, np.inf, -np.inf])
    return Call(ops.isinf, x, infinity_mode="negative", expect=np.isneginf(x))


@case("ELEMENT_WISE_LOGICAL_NOT")
def logical_not():
    x = truths(3, 5)
    return Call(ops.logical_not, x, expect=~x)


@case("ELEMENT_WISE_BIT_NOT")
def bitwise_not():
    x = integers(3, 5, dtype="i2")
    return Call(ops.bitwise_not, x, expect=~x)


@case("ELEMENT_WISE_BIT_COUNT")
def bitwise_count():
    x = integers(3, 5, low=-99999, high=99999)
    return Call(ops.bitwise_count, x, expect=np.bitwise_count(x))


@case("ELEMENT_WISE_IF")
def where():
    condition, a, b = truths(4, 3, 1), floats(3, 5), floats(5)
    return Call(ops.where, condition, a, b, expect=np.where(condition, a, b))


@case("ELEMENT_WISE_THRESHOLD")
def threshold():
    x = floats(3, 5)
    return Call(ops.threshold, x, 0.5, scale_bias=(2, 1), expect=np.maximum(x * 2 + 1, 0.5))


@case("ELEMENT_WISE_CLIP")
def clip():
    x = floats(3, 5)
    return Call(ops.clip, x, -0.5, 2, scale_bias=(2, 1), expect=np.clip(x * 2 + 1, -0.5, 2))


@case("ELEMENT_WISE_CLIP1")
def clip_integers():
    x = integers(3, 5, dtype="i8") + 2**40
    return Call(ops.clip, x, 2**40 - 3, 2**40 + 5, expect=np.clip(x, 2**40 - 3, 2**40 + 5))


@case("ELEMENT_WISE_CLIP_GRAD")
def clip_grad():
    x, gradient = floats(3, 5), floats(3, 5)
    return Call(ops.clip_grad, x, gradient, -0.5, 1, expect=gradient * ((x > -0.5) & (x < 1)))


@case("ELEMENT_WISE_CLIP_GRAD1")
def clip_grad_integers():
    x, gradient = integers(6, 5), integers(5)
    return Call(ops.clip_grad, x, gradient, -3, 4, expect=gradient * ((x > -3) & (x < 4)))


@case("CAST")
def cast():
    x = floats(3, 5, low=-99, high=99)
    return Call(ops.cast, x, "int16", expect=x.astype("i2"))
