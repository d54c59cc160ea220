"""What a recipe draws from: types, shapes and values, and the model that they go into."""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.onnx.sweep.kernels import MICROSOFT, dtypes, schema_of

ONE_DISPATCH = 2**24
_EXTREMES = [
    0,
    -0.0,
    1,
    -1,
    2,
    -3,
    0.5,
    20,
    -20,
    100,
    -100,
    1e4,
    -1e4,
    7e4,
    3e9,
    -1e10,
    1e20,
    -1e30,
    3e38,
    -3e38,
    1e-20,
]
_NOT_FINITE = [math.nan, math.inf, -math.inf]


class Invalid(Exception):
    """What was drawn is no valid model."""


class Draw:
    """One model. Its mood is "plain", "empty", "extreme" or "large"."""

    def __init__(self, seed, kernel, opset, mood):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.kernel, self.operator, self.opset, self.mood = kernel, kernel.operator, opset, mood
        self.choice, self.integer = self.random.choice, self.random.randint
        self.nodes, self.feeds, self.weights, self.functions = [], {}, {}, []
        self.is_fixed, self.slack = self.chance(0.5), 0  # `slack` is how far apart quantized results may be
        self.expected = None  # a function that gives the outputs, where neither judge has the operator
        self._types, self._count = {}, 0

    def chance(self, share=0.5):
        return self.random.random() < share

    def maybe(self, value, share=0.5):
        return value if self.chance(share) else None

    def flag(self):
        return self.choice([None, 0, 1, 1])

    def factor(self):
        return self.maybe(self.choice([0.25, 0.5, 1.0, 1.5, 2.0]), 0.7)

    def type(self, constraint="T"):
        """One that the kernel takes, or now and then one that only the schema does."""
        if constraint not in self._types:
            schema = schema_of(self.kernel.domain, self.operator, self.opset)
            listed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
            allowed = dtypes(listed[constraint])
            taken = [each for each in self.kernel.types.get(constraint, ()) if each in allowed]
            likely = [each for each in taken if each.kind == "f" and each.itemsize < 8]
            self._types[constraint] = self.choice(allowed if self.chance(0.04) else taken + likely * 2 or allowed)
        return self._types[constraint]

    def is_registered(self):
        """Whether the provider has a kernel for these types in this operator set."""
        version = schema_of(self.kernel.domain, self.operator, self.opset).since_version
        return version == self.kernel.since and all(
            each in self.kernel.types.get(name, [each]) for name, each in self._types.items()
        )

    def size(self, most=5):
        return 0 if self.mood == "empty" and self.chance(0.3) else self.integer(1, most)

    def shape(self, least=0, most=6):
        rank = self.integer(max(least, self.mood == "large"), most)
        sizes = [self.size(5 if rank < 5 else 3) for _ in range(rank)]
        if rank and self.mood == "large":
            at = self.random.randrange(rank)
            sizes[at] = ONE_DISPATCH // (math.prod(sizes) // sizes[at]) + 1
        elif rank and self.chance(0.1):
            sizes[self.random.randrange(rank)] = self.choice([16, 33, 70, 257])
        return sizes

    def image(self, axes, channels=None, least=1):
        sizes = [self.size(2), channels or self.integer(1, 4), *(self.integer(least, least + 5) for _ in range(axes))]
        if self.mood == "large":
            sizes[2:] = [math.ceil((ONE_DISPATCH / math.prod(sizes[:2])) ** (1 / axes)) + 1] * axes
        return sizes

    def narrower(self, shape):
        """A shape that broadcasts to that one."""
        if self.chance(0.4):
            return list(shape)
        return [size if self.chance(0.6) else 1 for size in shape[self.integer(0, len(shape)) :]]

    def axis(self, rank, negative=True):
        return self.random.randrange(-rank * (negative and (self.opset >= 11)), rank)

    def axes(self, rank, least=1):
        chosen = self.random.sample(range(rank), self.integer(min(least, rank), rank))
        return [each - rank * (self.opset >= 11 and self.chance(0.3)) for each in chosen]

    def values(self, shape, dtype=None, low=None, high=None, wild=False):
        """`wild` ones are extreme when the mood is. With only `low`, floats are that much more than 0."""
        dtype = self.type() if dtype is None else np.dtype(dtype)
        wild = wild and self.mood == "extreme"
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind == "f":
            if high is not None:
                values = self.numbers.uniform(low, high, shape)
            else:
                values = 1.5 * self.numbers.standard_normal(shape, "f4")
                values = values if low is None else abs(values) + low
            if wild:
                values = self._sprinkled(values, _EXTREMES + _NOT_FINITE * 3)
            with np.errstate(over="ignore"):
                return np.asarray(values).astype(dtype)
        least, most = (-8 * (dtype.name == "int4"), 7) if dtype.kind == "V" else (-9 * (dtype.kind == "i"), 9)
        values = self.numbers.integers(
            least if low is None else low, most if high is None else high, shape, endpoint=True
        )
        values = np.asarray(values).astype(dtype)
        if wild:
            info = np.iinfo(dtype)
            ends = [info.max, info.max - 1, info.min + 1, info.max // 2 + 2, 2**24 + 1, 2**31, 3 * 10**9, -(2**31) - 5]
            values = self._sprinkled(values, np.array([each for each in ends if info.min <= each <= info.max], dtype))
        return values

    def _sprinkled(self, values, others):
        return np.where(
            self.numbers.random(np.shape(values)) < 0.4, self.numbers.choice(others, np.shape(values)), values
        )

    def quantized(self, shape, dtype):
        if dtype.kind == "V" or dtype.itemsize > 1:
            return self.values(shape, dtype)
        # Seven bits: on processors without VNNI the CPU provider's sums of larger products saturate.
        return self.values(shape, dtype, *((-64, 63) if dtype.kind == "i" else (0, 127)))

    def scale(self, shape=(), dtype="f4"):
        return self.values(shape, dtype, 0.02, 0.1)

    def name(self):
        self._count += 1
        return f"v{self._count}"

    def input(self, array, constant=0.25):
        if not isinstance(array, np.ndarray | np.generic):
            array, constant = np.array(array, "i8"), 0.65  # such as axes and sizes
        name = self.name()
        (self.weights if (self.feeds or self.chance(0.1)) and self.chance(constant) else self.feeds)[name] = np.asarray(
            array
        )
        return name

    def constant(self, value, dtype=None):
        name = self.name()
        self.weights[name] = np.asarray(value, dtype)
        return name

    def node(self, *inputs, outputs=1, **named):
        """One of the kernel's operator."""
        return self.add(self.kernel.name, *inputs, outputs=outputs, **named)

    def add(self, operator, *inputs, outputs=1, **named):
        """Each named argument is an attribute or an input, as this operator set has it, or else is left out."""
        domain, operator = MICROSOFT * operator.startswith("ms."), operator.removeprefix("ms.")
        if not (schema := schema_of(domain, operator, self.opset)):
            raise Invalid(f"no {operator} in operator set {self.opset}")
        given = dict(enumerate(inputs))
        given |= {at: named[each.name] for at, each in enumerate(schema.inputs) if each.name in named}
        given = {at: each for at, each in given.items() if each is not None}
        names = [given.get(at, "") for at in range(max(given, default=-1) + 1)]
        names = [each if isinstance(each, str) else self.input(each) for each in names]
        results = [self.name() for _ in range(min(outputs, schema.max_output))]
        node = helper.make_node(operator, names, results, domain=domain)
        for name, value in named.items():
            if value is not None and name in schema.attributes:
                value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
                if value == []:
                    raise Invalid("an attribute is empty")
                node.attribute.append(helper.make_attribute(name, value))
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def graph_of(self, nodes, inputs, outputs):
        return helper.make_graph(nodes, self.name(), inputs, [onnx.ValueInfoProto(name=each) for each in outputs])

    def unread(self):
        read = {name for node in self.nodes for name in node.input}
        return [name for node in self.nodes for name in node.output if name and name not in read]

    def model(self, outputs=None):
        def declared(name, array):
            is_free = not self.is_fixed and not (array.ndim == 1 and array.dtype == "i8" and self.chance(0.8))
            sizes = [f"{name}_{at}" if is_free and self.chance(0.8) else size for at, size in enumerate(array.shape)]
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), sizes)

        graph = self.graph_of(self.nodes, [*map(declared, self.feeds, self.feeds.values())], outputs or self.unread())
        graph.initializer.extend(numpy_helper.from_array(each, name) for name, each in self.weights.items())
        return helper.make_model(graph, opset_imports=self.opset_imports(), ir_version=10, functions=self.functions)

    def opset_imports(self):
        return [helper.make_opsetid(*each) for each in (("", self.opset), (MICROSOFT, 1), ("local", 1))]


def recipes():
    """A table, and the decorator that fills it with a function for some operators."""
    table = {}

    def recipe(operators):
        def enter(function):
            table.update(dict.fromkeys(operators.split(), function))
            return function

        return enter

    return table, recipe
