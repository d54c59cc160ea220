"""The table of levels beside the real DLLs. 1.5 has level 3_1, so what it takes, 4_0 takes too."""

import numpy as np
import pytest

from pydxml import ops
from pydxml.compute.ir._description import Description, TensorDescription, build, describe_tensor
from pydxml.compute.ir._levels import holds_values, need, short_name, value_types
from pydxml.raw import HResultError, directml
from pydxml.runtime import DML_TYPES
from pydxml.selftest._case import on
from pydxml.selftest._cases import CASES
from tests.operators.tracing import descriptions
from tools.testbed import older

TYPES = [each for each in DML_TYPES if isinstance(each, np.dtype)]
# Taken earlier than the table says. 1.8 refuses the small integers that 1.5 adds.
DISTRUSTED = {"ADD", "CAST", "DIVIDE"}


def takes(dml, description):
    try:
        dml.CreateOperator(build(description), directml.IDMLOperator).close()
    except HResultError:
        return False
    return True


def in_type(description, old, new):
    def changed(value):
        if isinstance(value, TensorDescription):
            return describe_tensor(value.layout._replace(dtype=new), "") if value.layout.dtype == old else value
        if type(value) is tuple:
            return tuple(map(changed, value))
        return new if isinstance(value, np.dtype) else new.type(1) if isinstance(value, np.generic) else value

    values = {name: changed(value) if holds_values(name) else value for name, value in description.values.items()}
    return Description(description.operator, values | ({"ScaleBias": None} if "ScaleBias" in values else {}))


@pytest.fixture(scope="module")
def valid(device):
    """Each operator of the cases and each function of REDUCE, in every type that the newest DirectML takes."""
    x = device.tensor([1, 2], "f4")
    found = [each for function in ops.ReduceFunction for each in descriptions(device, ops.reduce, x, function)]
    for call in (case.call() for case in CASES):
        args, kwargs = on(device, call)
        found += descriptions(device, call.function, *args, **kwargs)
    kinds = {short_name(each): each for each in found}.values()
    retyped = [in_type(each, old, new) for each in kinds for old in set(value_types(each)) for new in TYPES]
    with device.dml_device as dml:
        return [each for each in found + retyped if takes(dml, each)]


@pytest.mark.parametrize(("version", "level"), [("1.5", (3, 1)), ("1.8", (5, 0))])
def test_a_dll_takes_what_its_level_is_said_to_have(device, known, valid, version, level):
    with directml.library.using(known[older.path_variable(version)]), device.d3d12_device as native:
        dml = directml.DMLCreateDevice1(native, 0, directml.DML_FEATURE_LEVEL_3_0, directml.IDMLDevice)
    with dml:
        verdicts = [(need(each).level <= level, takes(dml, each), each) for each in valid]
    assert len(verdicts) > 1000
    assert [str(each) for said, taken, each in verdicts if said and not taken] == []
    assert {short_name(each) for said, taken, each in verdicts if taken and not said} <= DISTRUSTED


def test_the_newest_directml_keeps_its_own_operators(fast):
    x = fast.tensor([[1, 2], [3, 4]], "u1")
    used = descriptions(fast, lambda: (x + x, ops.gelu(-x.astype("f4")), ops.softmax(x.astype("f4"), 0)))
    assert [each.operator for each in used if each.operator != "CAST"] == [
        *("ELEMENT_WISE_ADD", "ELEMENT_WISE_NEGATE", "ACTIVATION_GELU", "ACTIVATION_SOFTMAX1")
    ]
