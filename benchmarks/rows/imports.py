"""Imports in a new process, with bytecode cached. The interpreter's own start is not counted."""

import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.cases import Case, Settings, Side, equal_to

_PROGRAM = "import time; start = time.perf_counter(); {}; print(time.perf_counter() - start, {})"


def imports(settings: Settings) -> Iterator[Case]:
    has_provider = "'DmlExecutionProvider' in onnxruntime.get_available_providers()"
    yield Case(
        "import pydxml and adapters()",
        _side("pydxml", "import pydxml; found = pydxml.adapters()", "len(found) > 0"),
        [_side("import onnxruntime", "import onnxruntime", has_provider, 0.25)],
    )
    declared = "hasattr(module.ID3D12Device, 'GetNodeCount')"
    yield Case(
        "import pydxml.raw.d3d12",
        _side("pydxml", "import pydxml.raw.d3d12 as module", declared),
        [_side("win32more's Direct3D12", "import win32more.Windows.Win32.Graphics.Direct3D12 as module", declared, 1)],
    )


def _side(name: str, statement: str, condition: str, goal: float | None = None) -> Side:
    command = [sys.executable, "-c", _PROGRAM.format(statement, condition)]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}

    def trial() -> tuple[float, str]:
        seconds, holds = subprocess.check_output(command, env=environment, text=True).split()
        return float(seconds), holds

    return Side(name, trial, equal_to("True", str), goal)
