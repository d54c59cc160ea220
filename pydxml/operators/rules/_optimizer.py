"""Updating a network's parameters."""

from __future__ import annotations

from pydxml.operators._description import real
from pydxml.operators._eager import operator
from pydxml.operators._operands import FLOATS, INTEGERS, Operand, converted, like, operand, types
from pydxml.operators._trace import emit_all
from pydxml.operators.rules._statistics import matching
from pydxml.raw import ArgumentError
from pydxml.runtime._tensor import Tensor

(_STEP,) = types("uint32")


@operator("ADAM_OPTIMIZER")
def adam_optimizer(
    parameters: Operand,
    first_moment: Operand,
    second_moment: Operand,
    gradient: Operand,
    training_step: Operand,
    *,
    learning_rate: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    out: tuple[Tensor | None, Tensor | None, Tensor | None] | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step of Adam. Returns the new parameters and moments, which `out` can write over the old ones.

    The moments start as zeros, and `training_step` counts from 1; at 0, DirectML leaves the bias correction out. In a
    loop, give it as a tensor or a 0-d array: each new Python number is a new kind of call.
    """
    parameters = operand(parameters, "parameters", FLOATS)
    step = operand(training_step, "training_step", INTEGERS if hasattr(training_step, "dtype") else (_STEP,))
    if step.size != 1:
        raise ArgumentError(f"training_step has shape {step.shape}, but it must be one number")
    for name, beta in (("beta1", beta1), ("beta2", beta2)):
        if not 0 <= real(beta, name) < 1:
            raise ArgumentError(f"{name} is {beta}, but it must be at least 0 and less than 1")

    def flat(value: Operand, name: str) -> Tensor:
        return matching(value, name, parameters, "the parameters").reshape(1, 1, 1, parameters.size)

    old = flat(parameters, "parameters")
    new, first, second = emit_all(
        "ADAM_OPTIMIZER",
        InputParametersTensor=old,
        InputFirstMomentTensor=flat(first_moment, "first_moment"),
        InputSecondMomentTensor=flat(second_moment, "second_moment"),
        GradientTensor=flat(gradient, "gradient"),
        TrainingStepTensor=converted(step, _STEP).reshape(1, 1, 1, 1),
        OutputParametersTensor=like(old),
        OutputFirstMomentTensor=like(old),
        OutputSecondMomentTensor=like(old),
        LearningRate=learning_rate,
        Beta1=beta1,
        Beta2=beta2,
        Epsilon=epsilon,
    )
    return new.reshape(parameters.shape), first.reshape(parameters.shape), second.reshape(parameters.shape)
