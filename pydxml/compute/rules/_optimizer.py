"""Updating a network's parameters."""

from __future__ import annotations

from pydxml.compute.ir._description import real
from pydxml.compute.ir._emitting import constant, emit_all, operator
from pydxml.compute.ir._operands import FLOATS, INTEGERS, Number, Operand, element, like, operand, types
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._arithmetic import add, multiply
from pydxml.compute.rules._casting import converted
from pydxml.compute.rules._channels import matching
from pydxml.raw import ArgumentError

(_STEP,) = types("uint32")


@operator("ADAM_OPTIMIZER")
def adam_optimizer(
    parameters: Operand,
    first_moment: Operand,
    second_moment: Operand,
    gradient: Operand,
    training_step: Operand,
    *,
    learning_rate: Operand = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    out: tuple[View | None, View | None, View | None] | None = None,
) -> tuple[Value, Value, Value]:
    """One step of Adam down `gradient`. Returns the new parameters and moments, which `out` can write over the old.

    `first_moment` and `second_moment` start as zeros, and decay by `beta1` and `beta2`. `epsilon` is added to the root
    of the second. `training_step` counts from 1; at 0, DirectML leaves the bias correction out. A `learning_rate` that
    changes is best a 0-d tensor or array: each new Python number compiles the operator again.

    >>> weights, first, second = ops.adam_optimizer([1.0, 1.0], [0, 0], [0, 0], [5, -5], 1, learning_rate=0.1)
    >>> weights.numpy().round(2)
    array([0.9, 1.1], dtype=float32)
    """
    parameters = operand(parameters, "parameters", FLOATS)
    if isinstance(training_step, Number):
        training_step = element(training_step, _STEP, "training_step")
    step = operand(training_step, "training_step", INTEGERS if hasattr(training_step, "dtype") else (_STEP,))
    if step.size != 1:
        raise ArgumentError(f"training_step has shape {step.shape}, but it must be one number")
    for name, beta in (("beta1", beta1), ("beta2", beta2)):
        if not 0 <= real(beta, name) < 1:
            raise ArgumentError(f"{name} is {beta}, but it must be at least 0 and less than 1")

    def flat(value: Operand, name: str) -> Value:
        return matching(value, name, parameters, "the parameters").reshape(1, 1, 1, parameters.size)

    old = flat(parameters, "parameters")
    rate = learning_rate if isinstance(learning_rate, Value) else None
    if rate is not None and rate.size != 1:
        raise ArgumentError(f"learning_rate has shape {rate.shape}, but it must be one number")
    new, first, second = emit_all(
        "ADAM_OPTIMIZER",
        InputParametersTensor=old if rate is None else constant(0, old.dtype).broadcast_to(old.shape),
        InputFirstMomentTensor=flat(first_moment, "first_moment"),
        InputSecondMomentTensor=flat(second_moment, "second_moment"),
        GradientTensor=flat(gradient, "gradient"),
        TrainingStepTensor=converted(step, _STEP).reshape(1, 1, 1, 1),
        OutputParametersTensor=like(old),
        OutputFirstMomentTensor=like(old),
        OutputSecondMomentTensor=like(old),
        LearningRate=learning_rate if rate is None else 1,
        Beta1=beta1,
        Beta2=beta2,
        Epsilon=epsilon,
    )
    if rate is not None:  # DirectML's rate is a constant, so it gave the step for a rate of 1
        new = converted(add(old, multiply(new, converted(rate, FLOATS[0]).reshape(()))), old.dtype)
    return new.reshape(parameters.shape), first.reshape(parameters.shape), second.reshape(parameters.shape)
