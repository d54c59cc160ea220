"""Small models for the tests of the reader."""

import json

import pytest

from pydxml.dispatch._reading import read_model
from pydxml.dispatch._records import ModelError


def buffer(values, dtype="FLOAT32", **fields):
    return {"initialValues": values, **({"initialValuesDataType": dtype} if dtype else {}), **fields}


def tensor(*sizes, **fields):
    return {"DataType": "FLOAT32", "Sizes": list(sizes), **fields}


def model(resources=None, dispatchables=None, commands=()):
    return {"resources": resources or {}, "dispatchables": dispatchables or {}, "commands": list(commands)}


def addition():
    desc = {"ATensor": tensor(4), "BTensor": tensor(4), "OutputTensor": tensor(4)}
    bindings = {"ATensor": "a", "BTensor": "b", "OutputTensor": "out"}
    return model(
        {name: buffer({"value": 1, "valueCount": 8}) for name in ("a", "b", "out")},
        {"add": {"type": "ELEMENT_WISE_ADD", "desc": desc}},
        [{"type": "dispatch", "dispatchable": "add", "bindings": bindings}, {"type": "print", "resource": "out"}],
    )


def read(folder, content, **options):
    if isinstance(content, dict):
        content = json.dumps(content)
    path = folder / "model.json"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_model(path, **options)


def refusal(folder, content):
    """The message, without the file that it must begin with."""
    with pytest.raises(ModelError) as caught:
        read(folder, content)
    file, _, rest = str(caught.value).partition(": ")
    assert file == str(folder / "model.json")
    return rest


def values_of(resource):
    return resource.data.view(resource.dtype).tolist()
