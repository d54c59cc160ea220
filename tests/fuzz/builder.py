"""Builds a function's body. Each statement is tried on the model, which tells the next what there is to work with."""

import math
from typing import NamedTuple

import numpy as np

from tests.fuzz import script
from tests.fuzz.program import Data, mentioned
from tests.fuzz.reference import OPS, Model
from tests.fuzz.values import Value, require

# Few, since each new shape is a new kernel to compile.
SHAPES = [(4, 4)] * 4 + [(2, 4), (4, 8), (3, 4), (4, 3), (2, 3, 4), (2, 4, 4), (8,), (5,), (1, 2, 4, 4)] * 2
SHAPES += [(), (), (1,), (0, 4), (2, 0), (3, 96)]
FLOATS = ["float32", "float32", "float16"]
INTEGERS = ["int64", "int64", "int64", "uint64", "int32", "int32", "uint32", "int16", "uint16", "int8", "uint8"]
TYPES = FLOATS * 5 + INTEGERS + ["bool", "float64"]
LARGEST = 1200


class Input(NamedTuple):
    """A parameter or a captured tensor: `view` of a tensor like `data`."""

    data: Data
    view: str


def layout(rng, data, broadcast=True):
    """An input with the shape of `data`, and most often its strides too."""
    shape, choice = data.shape, rng.random()
    if shape and choice < 0.1:
        return Input(data._replace(shape=shape[::-1]), ".T")
    if shape and choice < 0.17:
        return Input(data._replace(shape=(*shape[:-1], shape[-1] * 2)), "[..., ::2]")
    if shape and choice < 0.22:
        return Input(data._replace(shape=(*shape[:-1], shape[-1] + 1)), "[..., 1:]")
    if shape and choice < 0.27:
        return Input(data, "[::-1]")
    if shape and choice < 0.3 and broadcast:
        return Input(data._replace(shape=shape[1:]), f".broadcast_to({shape})")
    return Input(data, "")


class Builder:
    def __init__(self, rng):
        self.rng, self.choice = rng, rng.choice
        self.shape, self.dtype = self.choice(SHAPES), self.choice(TYPES)  # what new inputs tend to be
        self.float_style = self.choice(["small", "small", "small", "wide", "wide", "extreme"])
        self.integer_style = self.choice(["small", "wide", "wide"])
        self.scope = script.names(Model(), OPS)
        self.tensors, self.body = [], []
        self.inputs, self.scalars, self.numbers, self.origins = {}, {}, {}, {}
        self.features, self.pending, self.count = set(), set(), 0

    def chance(self, probability):
        return self.rng.random() < probability

    def note(self, feature):
        """It counts once the statement under way is accepted."""
        self.pending.add(feature)

    def value(self, text):
        return self.scope[text] if text in self.scope else eval(text, self.scope)

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    # Statements

    def do(self, statement, *names):
        """Add a statement, if it is valid and the tensors that it defines are known well enough to be worth testing."""
        exec(statement, self.scope)
        for value in map(self.value, names):
            require(value.size <= LARGEST and value.ndim <= 5)
            require((value.error <= 0.1 + 0.1 * abs(value.values.astype("f8"))).all())
            self.pending |= {"0-d tensor"} if not value.ndim else {"empty tensor"} if not value.size else set()
        self.body.append(statement)
        self.tensors += [name for name in sorted(mentioned(statement)) if self._is_new(name)]
        self.features |= self.pending

    def _is_new(self, name):
        is_index = name in self.inputs and isinstance(self.inputs[name].data.style, int)  # must stay in range
        return isinstance(self.scope[name], Value) and name not in self.tensors and not is_index

    def let(self, expression, count=0):
        """The name of the expression's value, or the names of `count` of them."""
        names = [self.name("t") for _ in range(count or 1)]
        self.do(f"{', '.join(names)}{',' * (count == 1)} = {expression}", *names)
        return names if count else names[0]

    def write(self, statement, *targets):
        memories = [self.value(target).memory for target in targets]
        for memory in memories:
            self.note(f"write to {self.origins.get(memory, 'an intermediate')}")
        self.do(statement)

    # Operands, as text

    def data(self, shape, dtype, style=None):
        return Data(tuple(shape), str(dtype), style or (self.float_style if "f" in str(dtype) else self.integer_style))

    def seed(self):
        return self.rng.randrange(1, 1000)

    def new(self, shape, dtype, style=None):
        """A new parameter, captured tensor, or tensor made inside."""
        data = self.data(shape, dtype, style)
        letter, origin = self.choice([("a", "an argument")] * 6 + [("c", "a captured tensor")] * 3 + [("t", "")])
        if letter == "t" and not isinstance(style, int):
            name, origin = self.let(data.tensor(self.seed())), "a tensor made inside"
        else:
            name = self.name(letter.replace("t", "a"))
            self.inputs[name] = made = layout(self.rng, data)
            self.scope[name] = self.value(made.data.tensor(self.seed()) + made.view)
        self.origins[self.scope[name].memory] = origin
        return name

    def pick(self, test):
        """An existing tensor that passes, most often a recent one; or None."""
        names = [name for name in self.tensors if test(self.scope[name])]
        return names and self.choice(names[-2:] if self.chance(0.5) else names)

    def tensor(self, kinds="fiub", rank=0):
        """A tensor of one of these kinds and at least this rank. Of the kinds, "d" is float64 and "4" is 4-bit."""

        def kind(dtype):
            return {"float64": "d", "int4": "4", "uint4": "4"}.get(str(dtype)) or np.dtype(dtype).kind

        if self.chance(0.9) and (name := self.pick(lambda x: kind(x.dtype) in kinds and x.ndim >= rank)):
            return name
        shapes = [shape for shape in SHAPES + [self.shape] * 30 if len(shape) >= rank]
        types = [dtype for dtype in TYPES + [self.dtype] * 60 if kind(dtype) in kinds]
        return self.new(self.choice(shapes), self.choice(types))

    def shaped(self, shape, dtype):
        """A tensor of this very shape and type: an existing one, a view or a cast of one, or a new one."""
        shape, size = tuple(shape), math.prod(shape)
        for way in self.rng.sample(["same", "same", "transposed", "window", "window", "flat", "cast", "new"], 4):
            if way == "same" and (name := self.pick(lambda x: (x.dtype, x.shape) == (dtype, shape))):
                return name
            if way == "transposed" and (name := self.pick(lambda x: (x.dtype, x.shape[::-1]) == (dtype, shape))):
                return f"{name}.T"
            if way == "window" and (name := self.pick(lambda x: x.dtype == dtype and _holds(x.shape, shape))):
                return f"{name}[{', '.join(map(self.window, self.value(name).shape, shape))}]"
            if way == "flat" and (name := self.pick(lambda x: x.dtype == dtype and x.size >= size)):
                part = f"[{self.window(self.value(name).size, size)}]"
                return f"{name}{'.reshape(-1)' + part if part != '[:]' else ''}.reshape({shape})"
            if way == "cast" and (name := self.pick(lambda x: x.dtype != dtype and x.shape == shape)):
                self.note("cast")
                return f'{name}.astype("{dtype}")'
            if way == "new":
                break
        return self.new(shape, dtype)

    def window(self, length, size):
        step = 2 if size and 2 * size - 1 <= length and self.chance(0.3) else 1
        span = max(0, (size - 1) * step + 1)
        start = self.rng.randint(0, length - span)
        return ":" if size == length else f"{start}:{start + span}" + ":2" * (step == 2)

    def scalar(self, dtype, values=None):
        """A number that suits the type: a literal, or a parameter or a global that changes from call to call."""
        dtype = np.dtype(dtype)
        values = values or _numbers(dtype)
        form = f"np.{dtype}({{}})" if self.chance(0.25) else "{}"
        texts = [form.format(value) for value in values]
        if self.chance(0.5):
            return f"({text})" if (text := self.choice(texts))[0] == "-" else text
        self.note("changing NumPy scalar" if "np" in form else "changing Python scalar")
        name = self.name(self.choice("ssg"))
        (self.scalars if name[0] == "s" else self.numbers)[name] = texts
        self.scope[name] = self.value(self.choice(texts))
        return name

    def operand(self, shape, dtype):
        """A tensor, array or number that broadcasts to the shape, and is most often of that type."""
        if self.chance(0.15):
            self.note("mixed types")
            dtype = np.dtype(self.choice(TYPES))
        if self.chance(0.3):
            return self.scalar(dtype)
        if self.chance(0.25):
            self.note("broadcast operand")
            shape = [1 if self.chance(0.3) else size for size in shape[self.rng.randint(0, len(shape)) :]]
        if self.chance(0.08):
            self.note("array operand")
            return self.data(shape, dtype).array(self.seed())
        return self.shaped(shape, dtype)


def _holds(shape, window):
    return shape and len(shape) == len(window) and all(a >= b for a, b in zip(shape, window, strict=True))


def _numbers(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind == "f":
        return [0.0, 1.0, 2.0, 0.5, -1.5, 0.1, 3.25, -1, 2, 1]
    wide = [2**31, 3_000_000_000, 2**32 + 1, 2**40] if dtype.itemsize == 8 else []
    return [0, 1, 2, 3, 7, int(np.iinfo(dtype).max), *wide] + [-each for each in [1, 5, *wide] if dtype.kind == "i"]
