"""Imports in a new process, with bytecode cached. The interpreter's own start is not counted."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.cases import Case, Settings, Side, equal_to

_PROGRAM = "import time, {}; start = time.perf_counter(); {}; print(time.perf_counter() - start, {})"


def imports(settings: Settings) -> Iterator[Case]:
    has_provider = "'DmlExecutionProvider' in onnxruntime.get_available_providers()"
    yield Case(
        "import pydxml and adapters()",
        _side("pydxml", "import pydxml; found = pydxml.adapters()", "len(found) > 0"),
        [_side("import onnxruntime", "import onnxruntime", has_provider, 0.25)],
    )
    declared = "hasattr(module.ID3D12Device, 'GetNodeCount')"
    ours, theirs = (
        f"import {name} as module" for name in ("pydxml.raw.d3d12", "win32more.Windows.Win32.Graphics.Direct3D12")
    )
    peer = "win32more's Direct3D12"
    yield Case("import pydxml.raw.d3d12", _side("pydxml", ours, declared), [_side(peer, theirs, declared, 1)])
    # win32more's package starts COM, which under Wine starts processes. This leaves that out.
    yield Case(
        "import pydxml.raw.d3d12, after each side's package",
        _side("pydxml", ours, declared, loaded="pydxml"),
        [_side(peer, theirs, declared, loaded="win32more")],
    )


def _side(name: str, statement: str, condition: str, goal: float | None = None, loaded: str = "sys") -> Side:
    command = [sys.executable, "-c", _PROGRAM.format(loaded, statement, condition)]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}

    def trial() -> tuple[float, str]:
        # Not a pipe: under Wine, the services that win32more's start of COM brings up would hold it open.
        with tempfile.TemporaryFile("w+") as output:
            subprocess.run(command, env=environment, stdout=output, check=True)
            output.seek(0)
            seconds, holds = output.read().split()
        return float(seconds), holds

    return Side(name, trial, equal_to("True", str), goal)
