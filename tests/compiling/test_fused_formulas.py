"""Each line of HLSL gives what DirectML's own kernel gives, on ordinary values and on awkward ones."""

import re

import numpy as np
import pytest

from pydxml import ops
from pydxml.compute.passes.fusion._lines import ALL, FLOATS, LINES
from pydxml.raw.directml_operators import OPERATORS

ATTRIBUTES = {"Alpha": 0.75, "Beta": 0.375, "Gamma": 1.25, "Steepness": 2, "SigmoidInputScale": 1.5, "Min": 1, "Max": 5}
VARIANTS = {
    "ELEMENT_WISE_CONSTANT_POW": [{"Exponent": each} for each in (2, 3, 0.5, 2.5, 0, -1, 60001)],
    "ACTIVATION_LINEAR": [{}, {"Alpha": 0}],
    "ELEMENT_WISE_CLIP": [{}, {"Min": 5, "Max": 1}],
    "ELEMENT_WISE_CLIP1": [{}, {"Min": 5, "Max": 1}],
}
PREDICATE = re.compile("_IS_|EQUAL|THAN")
# Of one plus the result's size. The docs state these.
TOLERANCE = {"float64": 0, "float32": 1e-5, "float16": 2e-3}


def values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind != "f":
        info = np.iinfo(dtype)
        ends = [0, 1, 2, 7, 8, 31, 32, 100, -1, -2, -100, 2**24 + 1, info.min, info.min + 1, info.max - 1, info.max]
        return np.array([each for each in ends if info.min <= each <= info.max], dtype)
    top = 0.999 * float(np.finfo(dtype).max)  # at the very end, whether it overflows is a matter of rounding
    sizes = np.array([0, 1e-4, 0.01, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7.1, 12, 50, 100, 300, 1e4, top / 4, top, np.inf])
    return np.array([*sizes, *-sizes, np.nan], dtype)


def is_judged_elsewhere(line, dtype):
    """DirectML's own kernels are wrong in these, so tests/operators/test_ranges.py compares them with NumPy."""
    is_ordered = re.search("THAN|MAX|MIN|CLIP", line)
    return (line.endswith(("of floats", "_POW")) and "CONSTANT" not in line) or (dtype == "int64" and is_ordered)


def calls(line, dtype):
    """The inputs, the attributes and the output's type of each call."""
    name, *option = line.split()
    fields = OPERATORS[name].fields
    names = [field.name for field in fields if field.role == "input"]
    grids = np.meshgrid(*(values("bool" if "Condition" in each else dtype) for each in names))
    inputs = {each: grid.reshape(1, 1, 1, -1) for each, grid in zip(names, grids, strict=True)}
    if "SHIFT" in name and dtype == "uint64":  # the rules never pass a larger count on, and it has no defined result
        inputs["BTensor"] = inputs["BTensor"] % 64
    known = {**ATTRIBUTES, "MinMaxDataType": dtype, "ValueDataType": dtype, "Value": 1}
    known |= dict.fromkeys(("InfinityMode", "RoundingMode"), *option or [None])
    attributes = {field.name: known[field.name] for field in fields if field.name in known}
    variants = VARIANTS.get(name, [{}])
    if dtype in FLOATS and any(field.name == "ScaleBias" for field in fields):
        variants = [*variants, {**variants[0], "ScaleBias": (0.5, 0.25)}]
    results = ["uint8" if PREDICATE.search(name) else dtype]
    if name == "CAST":
        results = [each for each in ALL if each in FLOATS or np.can_cast(dtype, each)]
    return [(inputs, attributes | variant, result) for variant in variants for result in results]


def cases():
    for line, formula in LINES.items():
        for dtype in () if formula.statistics else formula.dtypes:  # test_fused_rows.py has those
            if (
                dtype != "bool"
                and not is_judged_elsewhere(line, dtype)
                and ("LOGICAL_" not in line or formula.dtypes == ALL or dtype in ("uint8", "uint32"))
            ):
                marks = [] if dtype in ("float32", "float16", "int8", "uint32", "int64") else [pytest.mark.long]
                yield pytest.param(line, dtype, marks=marks)


@pytest.mark.parametrize(("line", "dtype"), [*cases()])
@pytest.mark.filterwarnings("error")
def test_a_formula_agrees_with_directml(fast, line, dtype):
    device = fast
    planned = calls(line, dtype)
    inputs = {name: device.tensor(array) for name, array in planned[0][0].items()}
    shape = next(iter(inputs.values())).shape if inputs else (1, 1, 1, 3)

    [output] = [field.name for field in OPERATORS[line.split()[0]].fields if field.role == "output"]

    def function(inputs):
        return [
            ops.dispatch(line.split()[0], **inputs, **attributes, **{output: ops.Output(shape, result)}, device=device)[
                0
            ].copy()
            for _, attributes, result in planned
        ]

    fused = device.compile(function, mode="fused")
    # A power to 0 or less keeps DirectML's kernel, since drivers differ on it.
    left = sum(attributes.get("Exponent", 1) <= 0 for _, attributes, _ in planned)
    assert f": {1 + left} kernels" in fused.explain(inputs)
    for got, want, (arrays, attributes, result) in zip(fused(inputs), function(inputs), planned, strict=True):
        got, want, tolerance = got.numpy(), want.numpy(), TOLERANCE.get(result)
        with np.errstate(all="ignore"):
            if line == "CAST" and result == "float16":  # DirectML stops at 65504
                want = arrays["InputTensor"].astype(result)
            same = got == want
            if tolerance is not None:
                same = np.isclose(got.astype("f8"), want, tolerance, tolerance, equal_nan=True)
        wrong = [
            [each[~same][at].item() for each in (*arrays.values(), got, want)] for at in range(min(6, (~same).sum()))
        ]
        assert not wrong, f"{(~same).sum()} with {attributes} as {result}; inputs, fused, DirectML: {wrong}"
