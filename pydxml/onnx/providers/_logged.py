"""Where the nodes of a model in the .ort format run. ONNX Runtime tells that only in its verbose log."""

from __future__ import annotations

import re
import threading
from contextlib import ExitStack
from dataclasses import replace

from pydxml.onnx._options import Options
from pydxml.onnx.providers._api import held, runtime
from pydxml.onnx.providers._native import session_options
from pydxml.onnx.providers._places import CPU, Place

_lock, _lines = threading.Lock(), list[str]()


def logged_placement(model: bytes, options: Options, place: Place) -> tuple[list[tuple[str, str]], bool]:
    """As `NativeSession.placement`. It loads the model once more, since a session that logs so much is slow."""
    shared, nodes, providers = runtime(), list[tuple[str, str]](), list[str]()
    with _lock, ExitStack() as stack:
        stack.callback(_lines.clear)
        native = session_options(stack, replace(options, log_level="verbose", profile=None), place)
        shared.api.SetUserLoggingFunction(native, _collect, None)
        session = shared.api.CreateSessionFromArray(shared.environment, model, len(model), native)
        held(stack, session, shared.api.ReleaseSession)
        for line in _lines:
            if heading := re.match(r" (All nodes|Node\(s\)) placed on \[(.*?)\]", line):
                providers.append(heading[2])
                nodes += [("", "every node")] * (heading.groups() == ("All nodes", CPU))
            elif providers[-1:] == [CPU] and (node := re.fullmatch(r"  (\S+) \((.*)\)", line, re.DOTALL)):
                nodes.append((node[2], node[1]))
    return nodes, any(each != CPU for each in providers)


def _collect(parameter: object, severity: int, category: str, log_id: str, location: str, message: str) -> None:
    if "VerifyEachNodeIsAssignedToAnEp" in location:
        _lines.append(message)
