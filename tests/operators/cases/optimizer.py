import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats


def adam(parameters, first, second, gradient, step, *, learning_rate=1e-3, beta1=0.9, beta2=0.999, epsilon=1e-8):
    first = beta1 * first + (1 - beta1) * gradient
    second = beta2 * second + (1 - beta2) * gradient**2
    rate = learning_rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
    return parameters - rate * first / (np.sqrt(second) + epsilon), first, second


@case("ADAM_OPTIMIZER")
def adam_optimizer():
    state = floats(3, 5), floats(3, 5), floats(3, 5, low=0), floats(3, 5)
    options = {"learning_rate": 0.3, "beta1": 0.7, "beta2": 0.8, "epsilon": 0.1}
    return Call(ops.adam_optimizer, *state, np.array(3, "u4"), **options, expect=adam(*state, 3, **options))
