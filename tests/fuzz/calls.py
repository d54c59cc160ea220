"""Where a function's tensors lie, and how that changes from call to call."""

import math

from tests.fuzz.builder import layout
from tests.fuzz.data import PACKED
from tests.fuzz.program import Call


class Caller:
    def __init__(self, builder, used):
        self.b, self.rng, self.used = builder, builder.rng, used
        self.bases, self.homes, self.features = {}, {}, set()
        self.sharing = self.rng.choice([0, 0.3, 0.8])
        self.captured, places = {}, {}
        for name, each in builder.inputs.items():
            if name[0] == "c" and name in used:
                self.captured[name] = self._place(name, each, places)
        self.captured_places = places

    def _place(self, name, wanted, places):
        """An expression for the input: a whole base, or a window of one that other inputs may lie in too."""
        data, size = wanted.data, math.prod(wanted.data.shape)

        def holds(base):
            return self.bases[base][1:] == data[1:] and math.prod(self.bases[base].shape) >= size

        others = [other for other, (base, _, _) in places.items() if holds(base)]
        if others and self.b.chance(self.sharing):
            other = self.rng.choice(others)
            base, text, its_input = places[other]
            self.features.add(f"aliasing: {'captured' if name[0] == 'c' else 'argument'} and {_ROLES[other[0]]}")
            if its_input == wanted and self.b.chance(0.5):
                self.features.add("aliasing: the same tensor twice")
                places[name] = places[other]
                return other if other[0] == "c" else text
        elif name in self.homes and holds(self.homes[name]):
            base = self.homes[name]
        else:
            base = self.homes[name] = f"{'k' if name[0] == 'c' else 'b'}{len(self.bases)}"
            roomy = self.b.chance(0.15 + self.sharing / 2)
            self.bases[base] = data._replace(shape=(size + self.rng.choice([4, 9, 16]),)) if roomy else data
        text, shape = base, self.bases[base].shape
        if shape != data.shape:
            start = self.rng.randint(0, math.prod(shape) - size)
            self.features |= {"input at an offset"} if start else set()
            text += ".reshape(-1)" * (len(shape) != 1) + f"[{start}:{start + size}].reshape({data.shape})"
        places[name] = base, text + wanted.view, wanted
        return text + wanted.view

    def _arguments(self):
        """One way to call the function. An array's seed is left open."""
        arguments, places = {}, dict(self.captured_places)
        for name, each in self.b.inputs.items():
            if name[0] == "a" and name in self.used:
                whole = each.data._replace(shape=self.b.value(name).shape)
                if self.b.chance(0.06) and each.data.dtype not in PACKED:
                    self.features.add("array argument")
                    arguments[name] = whole.array("SEED")
                else:
                    wanted = layout(self.rng, whole, broadcast=False) if self.b.chance(0.1) else each
                    arguments[name] = self._place(name, wanted, places)
        return arguments | {name: self.rng.choice(texts) for name, texts in self.b.scalars.items()}

    def calls(self):
        rng = self.rng
        count = rng.randint(12, 16) if self.b.chance(0.12) else rng.randint(2, 5)
        ways = [self._arguments() for _ in range(count if self.b.chance(0.1) else rng.choice([1, 2, 2, 3]))]
        renewals = rng.choice([["replaced"], ["refilled"], ["replaced", "refilled", "left"]])
        zeros = self.b.chance(0.15)
        # Graph mode checks only the first call of a signature, so the zeros come before a like call with data.
        order = [0] * zeros + [at if at < len(ways) else rng.randrange(len(ways)) for at in range(count)]
        self.features |= {"first call on zeros"} if zeros else set()
        self.features |= {"12 calls or more"} if count >= 12 else set()
        self.features |= {"arguments change between calls"} if any(ways[at] != ways[0] for at in order) else set()
        for at, way in enumerate(order):

            def seed(at=at):
                return 0 if zeros and not at else self.b.seed()

            arguments = {name: text.replace("SEED", str(seed())) for name, text in ways[way].items()}
            renewal = renewals[0] if zeros and at == 1 else rng.choice(renewals)
            numbers = {name: rng.choice(texts) for name, texts in self.b.numbers.items() if name in self.used}
            lasting = [name for name, base in self.bases.items() if name[0] == "k" and base.dtype not in PACKED]
            refilled = {name for name in lasting if at and self.b.chance(0.3)}
            self.features |= {"a captured tensor changes"} if refilled else set()
            self.features |= {"a global number changes"} if numbers else set()
            yield Call(arguments, {name: seed() for name in self.bases}, renewal, numbers, refilled)


_ROLES = {"a": "argument", "c": "captured"}
