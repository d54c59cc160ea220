"""Imports point one way."""

import ast
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "pydxml"
LAYERS = [
    {"_version", "raw"},
    {"adapters"},
    {"runtime"},
    {"operators"},
    {"ops"},
    {"onnx", "hlsl"},
    {"dispatch"},
    {"cli"},
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *(PACKAGE / layer).rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted({path.stem for path in PACKAGE.glob("[a-z]*")} - {"py", "cli"}))
def test_a_layer_imports_only_those_below(layer):
    used = {name.split(".")[1] for name in imports(layer) if name.startswith("pydxml.")} - {layer}
    assert {name for name in used if RANKS.get(name, len(LAYERS)) >= RANKS[layer]} == set()


@pytest.mark.parametrize("layer", ["raw", "adapters"])
def test_the_lowest_layers_need_only_the_standard_library(layer):
    assert {name.split(".")[0] for name in imports(layer)} - sys.stdlib_module_names <= {"pydxml", "_typeshed"}
