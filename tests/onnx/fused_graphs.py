"""Seeded random models with fixed shapes, of the operators that DirectML's graph compiler moves about.

`python3 -m tools.testbed -m tests.onnx.fused_graphs START END` prints those that differ from the CPU.
"""

import random
import sys

import numpy as np

import pydxml as dx
from tests.onnx.models import model, on_the_cpu

UNARY = "Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Identity", "LeakyRelu", "Softmax", "Softsign"
BINARY = "Add", "Mul", "Sub", "Max"


class Program:
    def __init__(self, seed):
        self.random, self.lines, self.weights = random.Random(seed), [], {}
        self.numbers = np.random.default_rng(seed)
        self.shapes = {"x": (4, 4), "z": self.random.choice([(4, 4), (2, 4)])}
        self.feeds = {name: self.numbers.standard_normal(shape, "f4") for name, shape in self.shapes.items()}
        steps = [*[self.unary, self.binary] * 3, self.split, self.halves, self.rows, self.join, self.join]
        steps += [self.part, self.transpose, self.reshape, self.product, self.dequantized, self.reduce]
        while len(self.lines) < 3 + seed % 6:
            self.random.choice(steps)(self.pick())
        made = [name for name in self.shapes if name not in self.feeds]
        unread = [name for name in made if f"{name}," not in self.text and f"{name})" not in self.text]
        self.outputs = sorted({*unread, *self.random.sample(made, self.random.randrange(2))})

    @property
    def text(self):
        return "  ".join(self.lines)

    def __str__(self):
        return f"z{self.shapes['z']} => {self.outputs} {{ {self.text} }}"

    def pick(self, fits=lambda shape: True):
        names = [name for name, shape in self.shapes.items() if fits(shape)]
        return self.random.choice(names + 2 * names[-3:])

    def add(self, operator, inputs, *shapes):
        names = [f"v{len(self.shapes) + at}" for at in range(len(shapes))]
        for at, each in enumerate(inputs):
            if not isinstance(each, str):
                inputs[at] = f"w{len(self.weights)}"
                self.weights[inputs[at]] = np.asarray(each, getattr(each, "dtype", "i8"))
        self.shapes |= dict(zip(names, shapes, strict=True))
        self.lines.append(f"{' , '.join(names)} = {operator}({', '.join(inputs)})")
        return names[0]

    def resized(self, name, axis, size):
        return tuple(size if at == axis else each for at, each in enumerate(self.shapes[name]))

    def unary(self, x):
        self.add(self.random.choice(UNARY), [x], self.shapes[x])

    def binary(self, x):
        self.add(self.random.choice(BINARY), [x, self.pick(self.shapes[x].__eq__)], self.shapes[x])

    def split(self, x):
        if self.shapes[x][axis := self.random.randrange(2)] % 2 == 0:
            half = self.resized(x, axis, self.shapes[x][axis] // 2)
            self.add(f"Split<axis={axis}, num_outputs=2>", [x], half, half)

    def halves(self, x):
        if (size := self.shapes[x][axis := self.random.randrange(2)]) % 2 == 0:
            for start in 0, size // 2:
                self.add("Slice", [x, [start], [start + size // 2], [axis]], self.resized(x, axis, size // 2))

    def rows(self, x):
        for row in range(2 * (self.shapes[x][0] == 2)):
            self.add("Gather", [x, [row]], self.resized(x, 0, 1))

    def part(self, x):
        start = self.random.randrange(size := self.shapes[x][axis := self.random.randrange(2)])
        end = self.random.randrange(start, size) + 1
        self.add("Slice", [x, [start], [end], [axis]], self.resized(x, axis, end - start))

    def join(self, x):
        axis = self.random.randrange(2)
        other = self.pick(lambda shape: shape[1 - axis] == self.shapes[x][1 - axis])
        self.add(
            f"Concat<axis={axis}>", [x, other], self.resized(x, axis, self.shapes[x][axis] + self.shapes[other][axis])
        )

    def transpose(self, x):
        self.add("Transpose", [x], self.shapes[x][::-1])

    def reshape(self, x):
        self.add("Reshape", [x, self.shapes[x][::-1]], self.shapes[x][::-1])

    def product(self, x):
        self.add("MatMul", [x, self.numbers.standard_normal((self.shapes[x][1], 4), "f4")], self.resized(x, 1, 4))

    def dequantized(self, x):
        size = self.shapes[x][1]
        weight = self.add(
            "DequantizeLinear", [self.numbers.integers(-9, 9, (4, size), "i1"), np.float32(0.25)], (4, size)
        )
        view = self.random.choice([["Transpose", [weight]], ["Reshape", [weight, [size, 4]]]])
        self.add("MatMul", [x, self.add(*view, (size, 4))], self.resized(x, 1, 4))

    def reduce(self, x):
        self.add("ReduceSum", [x, [0]], self.resized(x, 0, 1))

    def model(self):
        inputs, outputs = (
            ", ".join(f"float{list(self.shapes[name])} {name}" for name in names)
            for names in (self.feeds, self.outputs)
        )
        return model(f"g ({inputs}) => ({outputs}) {{ {self.text} }}", **self.weights)

    def outcome(self, **options):
        """Whether it agrees with the CPU, and the faults that were matched."""
        data = self.model()
        try:
            with (
                dx.Device() as device,
                dx.Session(data, device, log_level="fatal", self_check=False, **options) as session,
            ):
                results = session.run(self.feeds).values()
        except (dx.OrtError, dx.DeviceRemovedError) as error:
            return False, [type(error).__name__]
        pairs = zip(results, on_the_cpu(data, self.feeds), strict=True)
        agrees = all(np.shape(a) == b.shape and np.allclose(a, b, 1e-3, 1e-3) for a, b in pairs)
        return agrees, [each.fault for each in session.workarounds]


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        agrees, faults = (program := Program(seed)).outcome()
        if not agrees:
            print(seed, faults, program, flush=True)
