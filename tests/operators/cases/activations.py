import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference


def activation(name, reference, **arguments):
    """`reference` is a function of x, or the ONNX operator that has the same attributes."""

    @case(f"ACTIVATION_{name.removeprefix('activation_').upper()}", name=name)
    def make():
        x = floats(2, 3, 5, low=-4, high=4)
        expect = reference(x) if callable(reference) else onnx_reference(reference, [x], **arguments)
        return Call(getattr(ops, name), x, expect=expect, **arguments)


def over_axes(name, reference):
    operator = f"ACTIVATION_{name.upper()}"

    @case(operator, name=name)
    def last_axis():
        x = floats(2, 3, 5)
        return Call(getattr(ops, name), x, expect=onnx_reference(reference, [x], axis=-1))

    @case(f"{operator}1", name=f"{name}_outer_axes")
    def outer_axes():
        x = floats(2, 3, 5)
        rows = onnx_reference(reference, [x.swapaxes(0, 1).reshape(3, 10)], axis=-1)
        return Call(getattr(ops, name), x, axes=(-1, 0), expect=rows.reshape(3, 2, 5).swapaxes(0, 1))


activation("activation_identity", np.copy)
activation("activation_tanh", np.tanh)
activation("celu", "Celu", alpha=1.5)
activation("elu", "Elu", alpha=0.7)
activation("gelu", "Gelu")
activation("hard_sigmoid", "HardSigmoid", alpha=0.3, beta=0.4)
activation("hard_swish", lambda x: x * np.clip(0.3 * x + 0.4, 0, 1), alpha=0.3, beta=0.4)
activation("leaky_relu", "LeakyRelu", alpha=0.2)
activation("linear", lambda x: 3 * x - 1, alpha=3, beta=-1)
activation("parametric_softplus", lambda x: 3 * np.logaddexp(0, x / 2), alpha=3, beta=0.5)
activation("relu", "Relu")
activation("scaled_elu", "Selu", alpha=1.2, gamma=2.5)
activation("scaled_tanh", lambda x: 3 * np.tanh(0.7 * x), alpha=3, beta=0.7)
activation("shrink", lambda x: (abs(x) > 1.5) * (x - np.sign(x) / 4), bias=0.25, threshold=1.5)
activation("sigmoid", "Sigmoid")
activation("softplus", lambda x: np.logaddexp(0, 2 * x) / 2, steepness=2)
activation("softsign", "Softsign")
activation("swish", lambda x: x / (1 + np.exp(-1.7 * x)), sigmoid_input_scale=1.7)
activation("thresholded_relu", "ThresholdedRelu", alpha=1.5)
over_axes("softmax", "Softmax")
over_axes("log_softmax", "LogSoftmax")
over_axes("hardmax", "Hardmax")


@case("ACTIVATION_PARAMETERIZED_RELU")
def parameterized_relu():
    x, slope = floats(2, 3, 4, 5), floats(3, 1, 1)
    return Call(ops.parameterized_relu, x, slope, expect=onnx_reference("PRelu", [x, slope]))


@case("ACTIVATION_RELU_GRAD")
def relu_grad():
    x, gradient = floats(3, 5), floats(3, 5)
    return Call(ops.relu_grad, x, gradient, expect=gradient * (x > 0))
