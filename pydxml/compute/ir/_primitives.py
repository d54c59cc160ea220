"""Operators that DirectML lacks. Each has a formula over those that it has, and a shader."""

from __future__ import annotations

from pydxml.raw.directml_operators import OPERATORS, Field, Operator


def _primitive(name: str, inputs: str, attributes: str = "") -> Operator:
    fields = [
        Field(each, "input", "DML_TENSOR_DESC", True, "Count" if each.endswith("s") else None)
        for each in inputs.split()
    ]
    fields.append(Field("OutputTensor", "output", "DML_TENSOR_DESC", False, None))
    fields += [Field(each, "attribute", "object", True, None) for each in attributes.split()]
    return Operator(name, 0, "", OPERATORS["ELEMENT_WISE_IDENTITY"].level, tuple(fields))


PRIMITIVES = {
    each.name: each
    for each in (
        # An element-wise function of values.
        _primitive("FORMULA", "InputTensors", "Count Formula"),
        # If an index is not from Low to below High, the output notes it, for the host to raise at its next wait.
        _primitive("CHECK_INDICES", "IndicesTensor", "Low High"),
        # Overwrites the output's slices along an axis of size Size. It passes over an index that is out of range,
        # and does nothing unless the condition holds. Inner is the size of all later axes.
        _primitive("PUT", "IndicesTensor UpdatesTensor ConditionTensor", "Size Inner"),
        # For each block of a mask, how many of the elements up to its end are true.
        _primitive("COUNT_BLOCKS", "InputTensor"),
        # Where the true elements are, given those counts.
        _primitive("COMPACT", "InputTensor CountsTensor"),
    )
}
BLOCK = 32  # elements that one thread scans
KNOWN = OPERATORS | PRIMITIVES
