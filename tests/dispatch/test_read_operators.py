import numpy as np
import pytest

from pydxml.compute.ir._description import build
from pydxml.raw import directml
from pydxml.raw.directml_operators import ENUMS, OPERATORS
from tests.dispatch.reading import addition, buffer, model, read, refusal, tensor

EXAMPLES = {
    "UINT": 2,
    "INT": -2,
    "FLOAT": 0.5,
    "float": 0.5,
    "BOOL": True,
    "DML_SCALE_BIAS": {"Scale": 2, "Bias": 1},
    "DML_SIZE_2D": {"Width": 3, "Height": 4},
    "DML_SCALAR_UNION": 1,
    "DML_TENSOR_DATA_TYPE": "INT8",
    "DML_TENSOR_DESC": tensor(2, 3),
    "DML_OPERATOR_DESC": {"Type": "ACTIVATION_ELU", "Alpha": 0.5},
}


def described(folder, kind, **fields):
    return read(folder, model({}, {"op": {"type": kind, **fields}})).dispatchables["op"].description


def test_every_field_of_every_operator_reaches_its_struct(tmp_path):
    def example(field):
        value = EXAMPLES.get(field.type) or list(ENUMS[field.type])[-1]
        return [value] * 2 if field.count else value

    content = {
        name: {"type": f"DML_OPERATOR_{name}", "Desc": {field.name: example(field) for field in operator.fields}}
        for name, operator in OPERATORS.items()
    }
    for name, parsed in read(tmp_path, model({}, content)).dispatchables.items():
        desc = build(parsed.description)
        struct = getattr(directml, OPERATORS[name].desc).from_address(desc.Desc)
        assert desc.Type == OPERATORS[name].type
        for field in OPERATORS[name].fields:
            found, given = getattr(struct, field.name), example(field)
            if field.type in ENUMS and field.type != "DML_TENSOR_DATA_TYPE":
                assert found == ENUMS[field.type][given]
            elif field.type in ("UINT", "INT", "FLOAT", "float", "BOOL") and not field.count:
                assert found == given
            else:
                assert parsed.description.values[field.name] is not None


def test_tensors(tmp_path):
    wrapped = {"Type": "BUFFER", "Desc": tensor(2, 3, Strides=[0, 1], DataType="FLOAT16", DimensionCount=2)}
    padded = tensor(2, 3, Strides=[], TotalTensorSizeInBytes=64, GuaranteedBaseOffsetAlignment=32, Flags=["NONE"])
    values = described(tmp_path, "CAST", InputTensor=wrapped, OutputTensor=padded).values
    assert values["InputTensor"] == ((np.dtype("f2"), (2, 3), (0, 1)), 8, False, 0)
    assert values["OutputTensor"] == ((np.dtype("f4"), (2, 3), (3, 1)), 64, False, 32)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("FLOAT16", 0.3, np.uint16(0x34CC).view("f2")),
        ("FLOAT16", {"UInt16": 0x3C00}, np.float16(1)),
        ("FLOAT32", {"Float32": "inf"}, np.float32("inf")),
        ("UINT64", {"UInt64": 2**64 - 1}, np.uint64(2**64 - 1)),
        ("INT8", -3, np.int8(-3)),
    ],
)
def test_scalar_unions(tmp_path, dtype, value, expected):
    fill = described(tmp_path, "FILL_VALUE_CONSTANT", OutputTensor=tensor(1), ValueDataType=dtype, Value=value)
    assert fill.values["Value"].tobytes() == expected.tobytes()


def changed(changes):
    """The addition, with values put at dotted paths; None removes one."""
    content = addition()
    operator, command = content["dispatchables"]["add"], content["commands"][0]
    roots = {"op": operator, "desc": operator["desc"], "run": command, "bind": command["bindings"], "model": content}
    for path, value in changes.items():
        *steps, last = path.split(".")
        place = roots
        for step in steps:
            place = place[step]
        if value is None:
            del place[last]
        else:
            place[last] = value
    return content


OP, BIND = "$.dispatchables.add", "$.commands[0].bindings"
OWNED = {"desc.ATensor.Flags": "OWNED_BY_DML"}
JOIN = {"op.type": "JOIN", "op.desc": {"InputTensors": [tensor(2)] * 2, "OutputTensor": tensor(4), "Axis": 0}}
SPLIT = {"op.type": "SPLIT", "op.desc": {"OutputTensors": [tensor(2)] * 2, "InputTensor": tensor(4), "Axis": 0}}


@pytest.mark.parametrize(
    ("changes", "where", "message"),
    [
        ({"op.type": "ELEMENTWISE_ADD"}, f"{OP}.type", "did you mean 'ELEMENT_WISE_ADD'?"),
        ({"desc.BTensor": None, "desc.bTensor": {}}, f"{OP}.desc", "did you mean 'BTensor' where it says 'bTensor'?"),
        ({"desc.ATensor.Sizes": [4, 0]}, f"{OP}.desc.ATensor.Sizes[1]", "an integer from 1"),
        ({"desc.ATensor.Sizes": [1] * 9}, f"{OP}.desc.ATensor", "1 to 8 dimensions"),
        ({"desc.ATensor.Sizes": [65536] * 2}, f"{OP}.desc.ATensor", "1 to 4294967295 elements"),
        ({"desc.ATensor.DimensionCount": 4}, f"{OP}.desc.ATensor.Sizes", "1 entries, but DimensionCount is 4"),
        ({"desc.ATensor.Strides": [1, 1]}, f"{OP}.desc.ATensor", "Strides has 2 entries, but Sizes has 1"),
        ({"desc.ATensor.TotalTensorSizeInBytes": 8}, f"{OP}.desc.ATensor", "takes 16 bytes"),
        ({"desc.OutputTensor.Flags": "OWNED_BY_DML"}, f"{OP}.desc.OutputTensor.Flags", "only an input"),
        ({"op.dmlCompileType": "Graph"}, f"{OP}.dmlCompileType", "'DmlCompileGraph'"),
        ({**JOIN, "op.desc": {**JOIN["op.desc"], "InputCount": 3}}, f"{OP}.desc.InputTensors", "InputCount is 3"),
        ({**JOIN, "run.bindings": {"InputTensors": "a"}}, f"{BIND}.InputTensors", "requires 2 resources, but 1 were"),
        ({"bind.BTensor": None}, BIND, "the bind point 'BTensor' is required"),
        ({"bind.OutTensor": "out"}, f"{BIND}.OutTensor", "did you mean 'OutputTensor'?"),
        ({"bind.OutputTensor": "Outt"}, f"{BIND}.OutputTensor", "'Outt' is no resource; did you mean 'out'?"),
        ({"desc.ATensor.Sizes": [9]}, f"{BIND}.ATensor", "needs 36 bytes, but 'a' has only 32"),
        ({"bind.ATensor": {"name": "a", "elementOffset": 8}}, f"{BIND}.ATensor", "16 bytes from offset 32"),
        ({"bind.ATensor": {"name": "a", "elementOffset": 1}}, f"{BIND}.ATensor", "must be a multiple of 16"),
        (
            {"bind.ATensor": {"name": "a", "elementOffset": 4}, "desc.ATensor.GuaranteedBaseOffsetAlignment": 32},
            f"{BIND}.ATensor",
            "must be a multiple of 32",
        ),
        (OWNED, OP, "the dispatchable's own 'bindings' must bind it"),
        ({**OWNED, "op.bindings": {"ATensor": "a"}}, f"{BIND}.ATensor", "and not here"),
        ({"op.bindings": {"ATensor": "a"}}, f"{OP}.bindings.ATensor", "is not OWNED_BY_DML"),
        ({"bind.ATensor": "out", "desc.ATensor.Strides": [0]}, f"{BIND}.OutputTensor", "the same offset, sizes"),
        ({"bind.ATensor": "out", "op.type": "ELEMENT_WISE_LOGICAL_EQUALS"}, f"{BIND}.OutputTensor", "cannot compute"),
        (
            {**SPLIT, "run.bindings": {"InputTensor": "a", "OutputTensors": ["out", "out"]}},
            f"{BIND}.OutputTensors[1]",
            "two outputs cannot share memory",
        ),
        ({"model.resources.a": buffer("deferred")}, f"{BIND}.ATensor", "can only be an ONNX output"),
        ({"run.type": "dispach"}, "$.commands[0].type", "did you mean 'dispatch'?"),
        ({"run.dispatchable": "ad"}, "$.commands[0].dispatchable", "did you mean 'add'?"),
        ({"run.threadGroupCount": [1, 1]}, "$.commands[0].threadGroupCount", "needs exactly 3"),
        ({"run.threadGroupCount": [1, 65536, 1]}, "$.commands[0].threadGroupCount[1]", "from 0 to 65535"),
        (
            {"model.resources.a": buffer("deferred"), "model.commands": [{"type": "print", "resource": "a"}]},
            "$.commands[0].resource",
            "no earlier command gives it a value",
        ),
        (
            {"model.resources.out": buffer([{"type": "INT8", "value": 1}], None, sizeInBytes=16)},
            "$.commands[1].resource",
            "no 'initialValuesDataType' to print it as",
        ),
        (
            {"model.commands": [{"type": "writeFile", "resource": "a", "targetPath": "a.npy", "dimensions": [3, 3]}]},
            "$.commands[0].dimensions",
            "need 36 bytes, but the resource has 32",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0] != "$" else "",
)
def test_mistakes(tmp_path, changes, where, message):
    place, _, problem = refusal(tmp_path, changed(changes)).partition(": ")
    assert place == where
    assert message in problem


def test_a_missing_field_is_not_blamed_on_its_neighbour(tmp_path):
    assert refusal(tmp_path, changed({"desc.ATensor": None})) == f"{OP}.desc: the field 'ATensor' is required"


def test_in_place_and_disjoint_parts_of_one_resource_are_allowed(tmp_path):
    changes = {"bind.ATensor": "out", "bind.BTensor": {"name": "out", "elementOffset": 4}}
    command = read(tmp_path, changed(changes)).commands[0]
    slots = [(each.resource, each.offset, each.element_count) for each in command.inputs + command.outputs]
    assert slots == [("out", 0, 8), ("out", 16, 4), ("out", 0, 8)]


def test_an_owned_tensor_is_bound_at_initialization_only(tmp_path):
    flags = ["DISABLE_META_COMMANDS", "DML_EXECUTION_FLAG_ALLOW_HALF_PRECISION_COMPUTATION"]
    changes = {**OWNED, "op.bindings": {"ATensor": "a"}, "bind.ATensor": None, "op.executionFlags": flags}
    parsed = read(tmp_path, changed(changes))
    assert [each and each.resource for each in parsed.dispatchables["add"].owned] == ["a", None]
    assert [each and each.resource for each in parsed.commands[0].inputs] == [None, "b"]
    assert parsed.dispatchables["add"].execution_flags == 3
