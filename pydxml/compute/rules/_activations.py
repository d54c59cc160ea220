"""Activation functions."""

from __future__ import annotations

import math

from pydxml.compute.ir._description import real
from pydxml.compute.ir._emitting import apply, emit, formula, in_float32, operator
from pydxml.compute.ir._layout import Integers, as_axes
from pydxml.compute.ir._operands import FLOATS, Operand, like, operand, types
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._broadcasting import gradient, together, unary
from pydxml.compute.rules._casting import floating, promoted
from pydxml.raw import ArgumentError, one_of

_RECTIFIABLE = FLOATS + types("int8 int16 int32")


@operator("ACTIVATION_IDENTITY")
def activation_identity(x: Operand, *, out: View | None = None) -> Value:
    """x itself, as an activation.

    >>> ops.activation_identity([-1.0, 2.0]).numpy()
    array([-1.,  2.], dtype=float32)
    """
    return _activate("ACTIVATION_IDENTITY", x)


@operator("ACTIVATION_TANH")
def activation_tanh(x: Operand, *, out: View | None = None) -> Value:
    """The hyperbolic tangent, as an activation.

    >>> ops.activation_tanh([0.0, 1.0]).numpy().round(2)
    array([0.  , 0.76], dtype=float32)
    """
    return _activate("ACTIVATION_TANH", x)


@operator("ACTIVATION_CELU")
def celu(x: Operand, *, alpha: float = 1.0, out: View | None = None) -> Value:
    """x where it is positive, else alpha * (exp(x / alpha) - 1).

    >>> ops.celu([-2.0, 3.0], alpha=2).numpy().round(2)
    array([-1.26,  3.  ], dtype=float32)
    """
    return _activate("ACTIVATION_CELU", x, Alpha=alpha)


@operator("ACTIVATION_ELU")
def elu(x: Operand, *, alpha: float = 1.0, out: View | None = None) -> Value:
    """x where it is positive, else alpha * (exp(x) - 1).

    >>> ops.elu([-2.0, 3.0], alpha=2).numpy().round(2)
    array([-1.73,  3.  ], dtype=float32)
    """
    return _activate("ACTIVATION_ELU", x, Alpha=alpha)


@operator("ACTIVATION_GELU")
def gelu(x: Operand, *, approximate: str = "none", out: View | None = None) -> Value:
    """x * (1 + erf(x / sqrt(2))) / 2.

    `approximate="tanh"` gives the form that GPT-2 has, with tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)) for the erf.

    >>> ops.gelu([-1.0, 1.0]).numpy().round(2)
    array([-0.16,  0.84], dtype=float32)
    """
    if one_of(approximate, "approximate", ("none", "tanh")) == "tanh":
        return formula(_tanh_gelu, floating(x=x)[0])
    return _activate("ACTIVATION_GELU", x)


@operator("ACTIVATION_HARD_SIGMOID")
def hard_sigmoid(x: Operand, *, alpha: float = 0.2, beta: float = 0.5, out: View | None = None) -> Value:
    """alpha * x + beta, limited to the range from 0 to 1.

    >>> ops.hard_sigmoid([-4.0, 1.0, 4.0], alpha=0.25).numpy()
    array([0.  , 0.75, 1.  ], dtype=float32)
    """
    return _activate("ACTIVATION_HARD_SIGMOID", x, Alpha=alpha, Beta=beta)


@operator("ACTIVATION_HARD_SWISH")
def hard_swish(x: Operand, *, alpha: float = 1 / 6, beta: float = 0.5, out: View | None = None) -> Value:
    """x * hard_sigmoid(x), with that alpha and beta.

    >>> ops.hard_swish([1.0, 4.0], alpha=0.25).numpy()
    array([0.75, 4.  ], dtype=float32)
    """
    return _activate("ACTIVATION_HARD_SWISH", x, Alpha=alpha, Beta=beta)


@operator("ACTIVATION_LEAKY_RELU")
def leaky_relu(x: Operand, *, alpha: float = 0.01, out: View | None = None) -> Value:
    """x where it is positive, else alpha * x.

    >>> ops.leaky_relu([-2.0, 3.0], alpha=0.5).numpy()
    array([-1.,  3.], dtype=float32)
    """
    return _activate("ACTIVATION_LEAKY_RELU", x, Alpha=alpha)


@operator("ACTIVATION_LINEAR")
def linear(x: Operand, *, alpha: float = 1.0, beta: float = 0.0, out: View | None = None) -> Value:
    """alpha * x + beta.

    >>> ops.linear([1.0, 2.0], alpha=10, beta=1).numpy()
    array([11., 21.], dtype=float32)
    """
    return _activate("ACTIVATION_LINEAR", x, Alpha=alpha, Beta=beta)


@operator("ACTIVATION_PARAMETRIC_SOFTPLUS")
def parametric_softplus(x: Operand, *, alpha: float = 1.0, beta: float = 1.0, out: View | None = None) -> Value:
    """alpha * log(1 + exp(beta * x)).

    >>> ops.parametric_softplus([0.0, 3.0], alpha=2).numpy().round(2)
    array([1.39, 6.1 ], dtype=float32)
    """
    return _activate("ACTIVATION_PARAMETRIC_SOFTPLUS", x, Alpha=alpha, Beta=beta)


@operator("ACTIVATION_SCALED_ELU")
def scaled_elu(
    x: Operand, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323, out: View | None = None
) -> Value:
    """gamma * elu(x, alpha=alpha), also known as SELU.

    >>> ops.scaled_elu([-1.0, 1.0]).numpy().round(2)
    array([-1.11,  1.05], dtype=float32)
    """
    return _activate("ACTIVATION_SCALED_ELU", x, Alpha=alpha, Gamma=gamma)


@operator("ACTIVATION_SCALED_TANH")
def scaled_tanh(x: Operand, *, alpha: float = 1.0, beta: float = 0.5, out: View | None = None) -> Value:
    """alpha * tanh(beta * x).

    >>> ops.scaled_tanh([0.0, 2.0], alpha=10).numpy().round(1)
    array([0. , 7.6], dtype=float32)
    """
    return _activate("ACTIVATION_SCALED_TANH", x, Alpha=alpha, Beta=beta)


@operator("ACTIVATION_SIGMOID")
def sigmoid(x: Operand, *, out: View | None = None) -> Value:
    """1 / (1 + exp(-x)).

    >>> ops.sigmoid([0.0, 2.0]).numpy().round(2)
    array([0.5 , 0.88], dtype=float32)
    """
    return _activate("ACTIVATION_SIGMOID", x)


@operator("ACTIVATION_SOFTSIGN")
def softsign(x: Operand, *, out: View | None = None) -> Value:
    """x / (1 + abs(x)).

    >>> ops.softsign([-1.0, 3.0]).numpy().round(2)
    array([-0.5 ,  0.75], dtype=float32)
    """
    return _activate("ACTIVATION_SOFTSIGN", x)


@operator("ACTIVATION_SWISH")
def swish(x: Operand, *, sigmoid_input_scale: float = 1.0, out: View | None = None) -> Value:
    """x * sigmoid(sigmoid_input_scale * x).

    >>> ops.swish([-1.0, 2.0]).numpy().round(2)
    array([-0.27,  1.76], dtype=float32)
    """
    return _activate("ACTIVATION_SWISH", x, SigmoidInputScale=sigmoid_input_scale)


@operator("ACTIVATION_SWISH")
def silu(x: Operand, *, out: View | None = None) -> Value:
    """x * sigmoid(x), which is `swish` with its default scale.

    >>> ops.silu([-1.0, 2.0]).numpy().round(2)
    array([-0.27,  1.76], dtype=float32)
    """
    return swish(x)


@operator("ACTIVATION_THRESHOLDED_RELU")
def thresholded_relu(x: Operand, *, alpha: float = 1.0, out: View | None = None) -> Value:
    """x where it is above alpha, else 0.

    >>> ops.thresholded_relu([1.0, 3.0], alpha=2).numpy()
    array([0., 3.], dtype=float32)
    """
    return _activate("ACTIVATION_THRESHOLDED_RELU", x, Alpha=alpha)


@operator("ACTIVATION_SOFTPLUS")
def softplus(x: Operand, *, steepness: float = 1.0, out: View | None = None) -> Value:
    """log(1 + exp(steepness * x)) / steepness.

    >>> ops.softplus([0.0, 3.0]).numpy().round(2)
    array([0.69, 3.05], dtype=float32)
    """
    if not real(steepness, "steepness") >= 1:
        raise ArgumentError(f"steepness is {steepness}, but it must be at least 1")
    return _activate("ACTIVATION_SOFTPLUS", x, Steepness=steepness)


@operator("ACTIVATION_SHRINK")
def shrink(x: Operand, *, bias: float = 0.0, threshold: float = 0.5, out: View | None = None) -> Value:
    """x moved toward zero by bias where abs(x) is above threshold, else 0.

    Integers are rounded.

    >>> ops.shrink([-3.0, 1.0, 3.0], bias=1, threshold=2).numpy()
    array([-2.,  0.,  2.], dtype=float32)
    """
    return unary(
        "ACTIVATION_SHRINK",
        operand(x, "x", _RECTIFIABLE + types("uint8 uint16 uint32")),
        Bias=bias,
        Threshold=threshold,
    )


@operator("ACTIVATION_RELU")
def relu(x: Operand, *, out: View | None = None) -> Value:
    """x where it is positive, else 0. NaN stays.

    >>> ops.relu([-1.0, 2.0]).numpy()
    array([0., 2.], dtype=float32)
    """
    return unary("ACTIVATION_RELU", operand(x, "x", _RECTIFIABLE))


@operator("ACTIVATION_RELU_GRAD")
def relu_grad(x: Operand, input_gradient: Operand, *, out: View | None = None) -> Value:
    """The gradient of `relu`: input_gradient where x is positive, else 0.

    >>> ops.relu_grad([-1.0, 2.0], [5.0, 7.0]).numpy()
    array([0., 7.], dtype=float32)
    """
    return gradient("ACTIVATION_RELU_GRAD", *promoted(_RECTIFIABLE, x=x, input_gradient=input_gradient))


@operator("ACTIVATION_PARAMETERIZED_RELU")
def parameterized_relu(x: Operand, slope: Operand, *, out: View | None = None) -> Value:
    """x where it is positive, else slope * x.

    The two broadcast as in NumPy: a slope for each channel of (N, C, H, W) has shape (C, 1, 1).

    >>> ops.parameterized_relu([-4.0, -4.0, 4.0], [0.5, 0.25, 0.5]).numpy()
    array([-2., -1.,  4.], dtype=float32)
    """
    x, slope = promoted(_RECTIFIABLE, x=x, slope=slope)
    return apply("ACTIVATION_PARAMETERIZED_RELU", *together(x=x, slope=slope))


@operator("ACTIVATION_SOFTMAX", "ACTIVATION_SOFTMAX1")
def softmax(x: Operand, axes: Integers | None = -1, *, out: View | None = None) -> Value:
    """exp(x), scaled to sum to 1 over `axes`.

    >>> ops.softmax([[0.0, 0.0], [0.0, 1.0]], axis=1).numpy().round(2)
    array([[0.5 , 0.5 ],
           [0.27, 0.73]], dtype=float32)
    """
    return _over_axes("ACTIVATION_SOFTMAX", x, axes)


@operator("ACTIVATION_LOG_SOFTMAX", "ACTIVATION_LOG_SOFTMAX1")
def log_softmax(x: Operand, axes: Integers | None = -1, *, out: View | None = None) -> Value:
    """The logarithm of `softmax` over `axes`.

    >>> ops.log_softmax([0.0, 1.0]).numpy().round(2)
    array([-1.31, -0.31], dtype=float32)
    """
    return _over_axes("ACTIVATION_LOG_SOFTMAX", x, axes)


@operator("ACTIVATION_HARDMAX", "ACTIVATION_HARDMAX1")
def hardmax(x: Operand, axes: Integers | None = -1, *, out: View | None = None) -> Value:
    """1 at the first largest element over `axes`, and 0 elsewhere.

    >>> ops.hardmax(np.float32([1, 3, 3])).numpy()
    array([0., 1., 0.], dtype=float32)
    """
    return _over_axes("ACTIVATION_HARDMAX", operand(x, "x", FLOATS, exact=True), axes)


@in_float32
def _tanh_gelu(x: Value) -> Value:
    """(1 + tanh(u)) / 2 is sigmoid(2 u), in which nothing cancels."""
    return x * apply("ACTIVATION_SIGMOID", (x + 0.044715 * x * x * x) * math.sqrt(8 / math.pi))


def _activate(name: str, x: Operand, /, **attributes: float) -> Value:
    return unary(name, floating(x=x)[0], **attributes)


def _over_axes(name: str, x: Operand, axes: Integers | None) -> Value:
    x = floating(x=x)[0]
    shape = x.shape or (1,)
    chosen = sorted(as_axes(axes, len(shape)))
    first = len(shape) - len(chosen)
    if chosen == list(range(first, len(shape))):  # the first version works on the rows of a matrix
        rows = x.reshape(1, 1, math.prod(shape[:first]), math.prod(shape[first:]))
        return emit(name, InputTensor=rows, OutputTensor=like(rows)).reshape(x.shape)
    return emit(f"{name}1", InputTensor=x, OutputTensor=like(x), Axes=chosen)
