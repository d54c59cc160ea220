"""Writing small model files, and running them."""

import json
from pathlib import Path

import pytest

from tests.cli.running import run

SAMPLES = Path(__file__).parents[3] / "shared" / "dxdispatch-models"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="Microsoft's sample models are not beside the checkout")


def buffer(values, kind="FLOAT32", **more):
    """An integer stands for that many zeros."""
    initial = {"valueCount": values, "value": 0} if isinstance(values, int) else values
    return {"initialValuesDataType": kind, "initialValues": initial, **more}


def tensor(*sizes, kind="FLOAT32", **more):
    return {"DataType": kind, "Sizes": sizes, **more}


def dispatch(name, /, groups=None, **bindings):
    return {"type": "dispatch", "dispatchable": name, "bindings": bindings} | (
        {"threadGroupCount": groups} if groups else {}
    )


def show(resource, **more):
    return {"type": "print", "resource": resource, **more}


def write(resource, path, **more):
    return {"type": "writeFile", "resource": resource, "targetPath": str(path), **more}


def save(folder, resources, dispatchables, *commands):
    path = folder / "model.json"
    path.write_text(json.dumps({"resources": resources, "dispatchables": dispatchables, "commands": commands}))
    return path


ADD = {"type": "ELEMENT_WISE_ADD", "desc": {"ATensor": tensor(3), "BTensor": tensor(3), "OutputTensor": tensor(3)}}


def counting(folder, *more):
    """Each dispatch adds 1, 2, 3 to the resource "sum"."""
    resources = {"step": buffer([1, 2, 3]), "sum": buffer(3)}
    add = dispatch("add", ATensor="sum", BTensor="step", OutputTensor="sum")
    return save(folder, resources, {"add": ADD}, add, *more, show("sum"))


def command(*arguments):
    return run("dispatch", *map(str, arguments))


def printed(*arguments):
    """The lines of a run that succeeds."""
    result = command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()
