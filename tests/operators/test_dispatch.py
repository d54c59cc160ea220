"""Full descriptions, and what a device refuses."""

import inspect
from enum import StrEnum

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import ops
from pydxml.compute.ir._options import enum_members
from pydxml.raw.directml_operators import ENUMS
from tests.standins import d3d12 as bed
from tests.standins import machines, modelled

X = np.arange(6, dtype="f4")


def test_explicit_sizes_and_strides(device):
    x, out = device.tensor(X), device.tensor(np.zeros((3, 4), "f4"))
    a, b = x.as_strided((2, 3), (1, 2)), x.as_strided((2, 3), (0, 1))
    ops.dispatch("ELEMENT_WISE_ADD1", ATensor=a, BTensor=b, OutputTensor=out.T[::2], FusedActivation="relu")
    assert out.numpy().tolist() == [[0, 0, 1, 0], [3, 0, 4, 0], [6, 0, 7, 0]]


def test_tensor_arrays_and_allocated_outputs(device):
    parts = ops.dispatch("DML_OPERATOR_SPLIT", InputTensor=X, OutputTensors=[ops.Output(2), ops.Output(4)], Axis=0)
    assert [part.numpy().tolist() for part in parts] == [[0, 1], [2, 3, 4, 5]]


def test_scalar_unions_keep_all_64_bits(device):
    out = device.empty(2, "i8")
    ops.dispatch("FILL_VALUE_CONSTANT", OutputTensor=out, ValueDataType="int64", Value=2**62 + 1)
    assert out.numpy().tolist() == [2**62 + 1] * 2


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("REDUSE", {}, "did you mean REDUCE"),
        ("REDUCE", {"Axis": 0}, "REDUCE has no field Axis; it has Function, InputTensor"),
        ("REDUCE", {"Function": "sum"}, "REDUCE needs a value for Axes"),
        ("REDUCE", {"Function": "sum", "Axes": [0], "AxisCount": 2}, "axes has 1 entries, but AxisCount is 2"),
        ("REDUCE", {"Function": "sum", "Axes": [-1]}, "axes is -1, but it must be from 0"),
        ("REDUCE", {"Function": "sum", "Axes": [3]}, r"rejects REDUCE\(Function=sum, InputTensor=float32\[6\]"),
    ],
)
def test_a_wrong_description_is_named(device, name, fields, message):
    with pytest.raises(dx.ArgumentError, match=message):
        ops.dispatch(name, InputTensor=device.tensor(X), OutputTensor=ops.Output(1), **fields)


def test_an_activation_that_needs_tensors_is_not_fused(device):
    x = device.tensor(X).reshape(2, 3)
    with pytest.raises(dx.ArgumentError, match=r"gemm: fused_activation is .*only an activation with plain numbers"):
        ops.gemm(x, x.T, fused_activation=ops.Activation("clip", min=[np.float32(0)]))


def test_a_value_that_would_crash_directml_is_refused(device):
    x = device.tensor(X).reshape(1, 1, 6)
    fields = {"QueryTensor": x, "KeyTensor": x, "ValueTensor": x, "OutputTensor": ops.Output(x.shape)}
    with pytest.raises(dx.ArgumentError, match="HeadCount is 0"):
        ops.dispatch("MULTIHEAD_ATTENTION", **fields, Scale=1, MaskFilterValue=0, HeadCount=0, MaskType="none")


@bed.bed_only
def test_float16_is_refused_on_a_blocklisted_driver_unless_forced():
    with modelled(machines.machine(machines.intel_gpu("26.20.100.6444"))):
        with dx.Device() as device:
            with pytest.raises(dx.UnsupportedError, match=r"add: .*26\.20\.100\.6444.*force_float16"):
                device.tensor(X, "f2") + 1
            assert_array_equal((device.tensor(X) + 1).numpy(), X + 1)
        with dx.Device(force_float16=True) as device:
            assert_array_equal((device.tensor(X, "f2") + 1).numpy(), X + 1)


@pytest.mark.parametrize("metacommands", [True, False])
def test_the_metacommand_switch_reaches_directml(monkeypatch, metacommands):
    from pydxml.raw import directml

    flags = []
    for interface, name in [(directml.IDMLDevice, "CompileOperator"), (directml.IDMLDevice1, "CompileGraph")]:
        real = getattr(interface, name)
        monkeypatch.setattr(interface, name, lambda *args, real=real: flags.append(args[2]) or real(*args))
    with dx.Device(metacommands=metacommands) as device:
        x = device.tensor(X)
        assert (x @ x).item() == device.compile(lambda x: x @ x, mode="graph")(x).item() == 55
    assert flags == [0 if metacommands else directml.DML_EXECUTION_FLAG_DISABLE_META_COMMANDS] * 2


def test_enum_classes_match_the_header():
    in_header = {name.removeprefix("DML_").replace("_", ""): name for name in ENUMS}
    classes = [each for each in vars(ops).values() if inspect.isclass(each) and issubclass(each, StrEnum)]
    assert len(classes) == 12
    for each in classes:
        assert list(each) == list(enum_members(in_header[each.__name__.upper()]))
