"""Calls of every operator beside an independent reference, one module to a family.

The same cases are checked by value, eagerly and as graphs, are corrupted to make invalid calls, and say in
docs/operator-list.md what is verified.
"""

import importlib
import pkgutil
import zlib
from dataclasses import dataclass

import numpy as np

_CASES = []
_random = np.random.default_rng(0)


class Call:
    """`function(*args, **kwargs)` on arrays should give `expect`: an array, or a tuple of them.

    Shapes and types must match exactly, and so must values that are not floats. `expect` may also be a function that
    asserts on the resulting arrays, for results with an undefined part.
    """

    def __init__(self, function, /, *args, expect, tolerance=1e-4, **kwargs):
        self.function, self.args, self.kwargs = function, args, kwargs
        self.expect, self.tolerance = expect, tolerance

    def check(self, result):
        arrays = [each.numpy() for each in (result if isinstance(result, tuple | list) else [result])]
        if callable(self.expect):
            self.expect(*arrays)
            return
        expected = self.expect if isinstance(self.expect, tuple | list) else [self.expect]
        for actual, wanted in zip(arrays, map(np.asarray, expected), strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            tolerance = self.tolerance if actual.dtype.kind == "f" else 0
            if tolerance:
                np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(actual, wanted)


@dataclass(frozen=True)
class Case:
    operator: str
    name: str
    make: object
    bed_fault: str | None

    def call(self):
        global _random
        _random = np.random.default_rng(zlib.crc32(self.name.encode()))
        return self.make()


def case(operator, *, name=None, bed_fault=None):
    """Register a function that returns a Call in which that DirectML operator is dispatched.

    `bed_fault` is the evidence that the test bed's shader translator cannot run it. There it is only validated.
    """

    def register(make):
        family = make.__module__.rpartition(".")[2]
        _CASES.append(Case(operator, f"{family}-{name or make.__name__}", make, bed_fault))
        return make

    return register


def all_cases():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _CASES


def floats(*shape, low=-2.0, high=2.0, dtype="f4"):
    return _random.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype="i4"):
    return _random.integers(low, high, shape).astype(dtype)


def onnx_reference(operator, inputs, *, outputs=1, opset=21, domain="", **attributes):
    """One node on ONNX Runtime's CPU provider. An input of None is absent. Several outputs come as a tuple."""
    import onnxruntime
    from onnx import helper, reference

    names = [f"x{at}" if array is not None else "" for at, array in enumerate(inputs)]
    feed = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    results = [f"y{at}" for at in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain=domain, **attributes)],
        "reference",
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    if operator.startswith("QLinear"):
        # ONNX's own evaluator: under Wine on a CPU with AMX, ONNX Runtime's QLinearConv is an illegal instruction.
        arrays = reference.ReferenceEvaluator(model).run(None, feed)
    else:
        arrays = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, feed)
    return arrays[0] if outputs == 1 else tuple(arrays)
