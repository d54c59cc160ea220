"""A session's options."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydxml.compute import integer
from pydxml.raw import ArgumentError, ArgumentTypeError, ort

OPTIMIZATIONS = {
    "none": ort.ORT_DISABLE_ALL,
    "basic": ort.ORT_ENABLE_BASIC,
    "extended": ort.ORT_ENABLE_EXTENDED,
    "all": ort.ORT_ENABLE_ALL,
}
# In the order of OrtLoggingLevel.
LOG_LEVELS = {
    "verbose": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "fatal": logging.CRITICAL,
}
GRAPH_CAPTURE = "ep.dml.enable_graph_capture"
NO_FUSION = "ep.dml.disable_graph_fusion"
DUMPS_GRAPHS = "ep.dml.enable_graph_serialization"
NO_CPU = "session.disable_cpu_ep_fallback"
COMPILES_TO_A_FILE = "ep.context_enable"
NO_OPTIMIZERS = "optimization.disable_specified_optimizers"


@dataclass(frozen=True)
class Options:
    free_dimensions: dict[str, int] = field(default_factory=dict)
    free_denotations: dict[str, int] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    optimization: str = "none"
    log_level: str = "fatal"
    profile: Path | None = None
    metacommands: bool | None = None
    graph_capture: bool = False
    cpu_fallback: str = "allow"
    force_float16: bool = False
    custom_operators: tuple[Path, ...] = ()
    workarounds: bool = False
    self_check: bool = False
    fast_math: bool = False
    threads: int = 0
    on_cpu: bool = False  # with no DirectML and no plugin

    @property
    def fuses(self) -> bool:
        return self.config.get(NO_FUSION) != "1"

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """With those fields replaced, except that config entries are added. A captured run is a fused one."""
        options = replace(self, **{**settings, "config": self.config | settings.get("config", {})})
        return replace(options, graph_capture=options.graph_capture and options.fuses and not options.on_cpu)


def entries(value: Any, name: str) -> dict[str, Any]:
    if value is not None and not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
        raise ArgumentTypeError(f"{name} must be a dict with names as its keys, not {value!r}")
    return dict(value or {})


def sizes(value: Any, name: str) -> dict[str, int]:
    result = {key: integer(size, f"{name}[{key!r}]") for key, size in entries(value, name).items()}
    if not all(0 <= size < 2**63 for size in result.values()):
        raise ArgumentError(f"{name} is {value!r}, but a size must be from 0 to 2**63 - 1")
    return result


def config_entries(value: Any, name: str = "config") -> dict[str, str]:
    """ONNX Runtime reads only "1" as true, so a bool is spelled that way."""
    return {key: str(int(each) if isinstance(each, bool) else each) for key, each in entries(value, name).items()}
