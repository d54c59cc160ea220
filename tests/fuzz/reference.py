"""What a whole program must give, and which warnings it may give, according to the NumPy model."""

import re
import warnings
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from tests.fuzz import layers, script
from tests.fuzz.values import Invalid, Value, tensor

OPS = SimpleNamespace(**layers.FUNCTIONS)
REJECTIONS = (Invalid, ValueError, IndexError, OverflowError)  # the model's, and NumPy's
MANY_TRACES = 8


@dataclass
class Expected:
    values: dict  # by label
    fresh: set  # the kept results that no later call may change
    copied: set  # and those that only a compiled function makes fresh
    warnings: set  # keys of judge.WARNINGS


class Model:
    """Stands for the device."""

    def __init__(self):
        self.made, self.outside, self.written = [], set(), set()
        self.signatures, self.warnings = set(), set()

    def tensor(self, array, dtype=None):
        self.made.append(value := tensor(array, dtype))
        return value

    def empty(self, shape, dtype):
        value = tensor(np.zeros(shape), dtype)
        value.error[...] = np.inf
        return value

    def wrap(self, function):
        captured = [each.memory for each in self.made]

        def call(*given):
            self.outside |= {each.memory for each in self.made}
            for memory in self.outside:
                memory.writes.clear()
            arguments = [tensor(each) if isinstance(each, np.ndarray) else each for each in given]
            results = function(*arguments)
            self.made.clear()
            self.written |= {memory for memory in self.outside if memory.writes}
            self.signatures.add(
                _signature(
                    [
                        *given,
                        *(each for name, each in sorted(function.__globals__.items()) if re.fullmatch(r"g\d+", name)),
                    ],
                    captured,
                )
            )
            if len(self.signatures) >= MANY_TRACES:
                self.warnings.add("many traces")
            return results

        return call


def _signature(arguments, captured):
    """All that could fairly cause a new trace."""
    memories = captured + [each.memory for each in arguments if isinstance(each, Value)]

    def describe(each):
        if not isinstance(each, Value):
            return each.shape if isinstance(each, np.ndarray) else repr(each)
        view = whole = each.error
        while whole.base is not None:
            whole = whole.base
        return view.shape, view.strides, view.ctypes.data - whole.ctypes.data, whole.size, memories.index(each.memory)

    return tuple(map(describe, arguments))


def expect(source):
    """Raises one of REJECTIONS if the program is not valid."""
    model = Model()
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        record = script.run(source, model, OPS, model.wrap)
    return Expected(
        values=record.seen,
        fresh={label for label, each in record.kept.items() if each.memory not in model.outside},
        copied={label for label, each in record.kept.items() if each.memory not in model.written},
        warnings=model.warnings,
    )
