"""From a seed to a valid program."""

import contextlib
import random
import re
import warnings

import numpy as np

from tests.fuzz.builder import Builder
from tests.fuzz.calls import Caller
from tests.fuzz.program import Program, defined, mentioned
from tests.fuzz.reference import REJECTIONS, expect
from tests.fuzz.rules import RULES, view_of


def generate(seed):
    """The program, what it must give, and its features."""
    rng = random.Random(seed)
    while True:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            b = _body(rng)
            results = _results(b)
        for _ in range(4):
            caller = Caller(b, mentioned(*b.body, *results))
            calls = tuple(caller.calls())
            keep, wait = b.chance(0.7), b.chance(0.75)
            options = ", keep=True" * keep + ", wait=False" * (not wait)
            container = rng.choice(["tuple"] * 6 + ["list", "dict"])
            program = Program(caller.bases, caller.captured, tuple(b.body), results, container, calls, options)
            with contextlib.suppress(*REJECTIONS):
                expected = expect(program.source)
                features = (
                    b.features | caller.features | set(re.findall(r"ops\.\w+|keep=True|wait=False", program.source))
                )
                return program, expected, features | {f"may warn: {each}" for each in expected.warnings}


def _body(rng):
    b, length = Builder(rng), rng.choice([2, 4, 6, 8, 10, 14])
    # Each program leaves many rules out, so that the others meet more often.
    weights = [weight * rng.choice([0.02, 1, 2]) for weight in RULES.values()]
    while len(b.body) < length:
        (rule,) = rng.choices(list(RULES), weights)
        b.pending = {rule.__name__.replace("_", " ")}
        with contextlib.suppress(*REJECTIONS):
            rule(b)
    return b


def _results(b):
    """Mostly the values that nothing reads, which leaves a graph compiler free to fuse the others."""
    if b.features & {"write to an argument", "write to a captured tensor"} and b.chance(0.1):
        b.features.add("result: none")
        return ()
    unread = set()
    for statement in b.body:
        read = statement.partition(" = ")[2] if defined(statement) else ""
        unread = (unread | mentioned(statement)) - (mentioned(read) - defined(statement))
    results = [name for name in b.tensors if name[0] == "t" and name in unread]
    results = [name for name in results if b.chance(0.9)] or b.tensors[-1:]
    for _ in range(b.choice([0, 0, 1, 1, 2, 3])):
        name = b.choice(b.tensors + results[:1])
        b.pending = {"result: twice" if name in results else "result: an input" if name[0] != "t" else "result: inner"}
        with contextlib.suppress(*REJECTIONS):
            if b.chance(0.3):
                b.value(name := view_of(b, name))
                b.pending = {"result: a view"}
            results.append(name)
            b.features |= b.pending
    b.rng.shuffle(results)
    return tuple(results)
