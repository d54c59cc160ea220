"""Train a small network to tell three spirals apart, with DirectML's gradient and Adam operators.

python examples/train.py
"""

import argparse

import numpy as np

import pydxml as dx
from pydxml import ops

POINTS, HIDDEN, CLASSES = 300, 64, 3


def loss_and_gradients(x: dx.Tensor, wanted: dx.Tensor, *parameters: dx.Tensor) -> tuple[dx.Tensor, list[dx.Tensor]]:
    """Cross entropy with the one-hot rows of `wanted`, and its gradient for each parameter."""
    first, scale, bias, second = parameters
    mixed = x @ first
    normalized, mean, variance = ops.batch_normalization_training(mixed, scale, bias)
    hidden = ops.relu(normalized)
    log_probabilities = ops.log_softmax(hidden @ second)
    loss = ops.reduce(log_probabilities * wanted, "sum") / -len(x)

    d_logits = (ops.exp(log_probabilities) - wanted) / len(x)
    d_normalized = ops.relu_grad(normalized, d_logits @ second.T)
    d_mixed, d_scale, d_bias = ops.batch_normalization_training_grad(mixed, d_normalized, mean, variance, scale)
    return loss, [x.T @ d_mixed, d_scale, d_bias, hidden.T @ d_logits]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network, and print its loss.")
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps

    random = np.random.default_rng(0)
    labels, radii = np.arange(POINTS) % CLASSES, random.uniform(0.1, 1, POINTS)
    angles = 2 * np.pi * labels / CLASSES + 4 * radii + random.normal(0, 0.2, POINTS)
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1)
    initial = random.normal(0, 1, (2, HIDDEN)), np.ones(HIDDEN), np.zeros(HIDDEN), np.zeros((HIDDEN, CLASSES))

    with dx.Device() as device:
        x, wanted = device.tensor(points, "f4"), device.tensor(np.eye(CLASSES)[labels], "f4")
        # Each parameter, with its two moments.
        states = [(device.tensor(a, "f4"), device.tensor(0 * a, "f4"), device.tensor(0 * a, "f4")) for a in initial]
        graph = device.compile(loss_and_gradients)

        for step in range(1, steps + 1):
            loss, gradients = graph(x, wanted, *(parameter for parameter, _, _ in states))
            count = device.tensor(step, "u4")
            for state, gradient in zip(states, gradients, strict=True):
                ops.adam_optimizer(*state, gradient, count, learning_rate=0.03, out=state)
            if step == 1 or step % 10 == 0:
                print(f"step {step:3}  loss {loss.item():.4f}")  # the only place that waits for the device


if __name__ == "__main__":
    main()
