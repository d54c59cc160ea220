"""onnxruntime's options, and the arguments of `Session` that they come to."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

from pydxml.onnx._options import LOG_LEVELS
from pydxml.raw import ArgumentError, ArgumentTypeError, UnsupportedError

# onnxruntime's own class gives a config entry only to who knows its key. These decide results, speed or files.
_KEYS = """
    ep.context_embed_mode ep.context_enable ep.context_file_path ep.context_node_name_prefix ep.share_ep_contexts
    ep.dml.disable_graph_fusion ep.dml.disable_memory_arena ep.dml.enable_cpu_sync_spinning ep.dml.enable_graph_capture
    mlas.disable_kleidiai mlas.enable_gemm_fastmath_arm64_bfloat16 mlas.use_lut_gemm
    optimization.disable_specified_optimizers optimization.enable_cast_chain_elimination
    optimization.enable_gelu_approximation session.allow_released_opsets_only session.disable_aot_function_inlining
    session.disable_cpu_ep_fallback session.disable_double_qdq_remover session.disable_model_compile
    session.disable_prepacking session.disable_quant_qdq session.dynamic_block_base session.enable_quant_qdq_cleanup
    session.force_spinning_stop session.intra_op.allow_spinning session.intra_op_thread_affinities
    session.qdq_matmulnbits_accuracy_level session.qdqisint8allowed session.set_denormal_as_zero
    session.strict_shape_type_inference session.x64quantprecision
""".split()  # noqa: SIM905


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_LAYOUT, ORT_ENABLE_ALL = 0, 1, 2, 3, 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL, ORT_PARALLEL = 0, 1


_OPTIMIZATIONS = dict(zip(GraphOptimizationLevel, ("none", "basic", "extended", "all", "all"), strict=True))


def refuse(name: str, advice: str) -> NoReturn:
    raise UnsupportedError(f"pydxml cannot honour {name}: {advice}")


@dataclass(slots=True, eq=False)
class SessionOptions:
    """Those that only tune memory or the order of work are taken, and have no effect."""

    graph_optimization_level: Any = GraphOptimizationLevel.ORT_ENABLE_ALL
    intra_op_num_threads: int = 0
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    log_severity_level: int = -1
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: Any = ExecutionMode.ORT_SEQUENTIAL
    execution_order: Any = 0
    inter_op_num_threads: int = 0
    log_verbosity_level: int = 0
    logid: str = ""
    use_per_session_threads: bool = True
    _config: dict[str, str] = field(default_factory=dict, init=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False)
    _denotations: dict[str, int] = field(default_factory=dict, init=False)
    _libraries: list[str] = field(default_factory=list, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"the options have no config entry {key!r}")  # as onnxruntime does
        return self._config[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._denotations[denotation] = size

    def register_custom_ops_library(self, path: str) -> None:
        self._libraries.append(path)

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, *arguments: object) -> None:
        refuse("add_initializer", "put the value in the model, or feed it as an input")

    def add_external_initializers(self, *arguments: object) -> None:
        refuse("add_external_initializers", "save the weights beside the model, and give its path")

    def add_external_initializers_from_files_in_memory(self, *arguments: object) -> None:
        refuse("add_external_initializers_from_files_in_memory", "save the files beside the model, and give its path")

    def add_provider(self, *arguments: object) -> None:
        refuse("add_provider", _SAY_WHERE)

    def add_provider_for_devices(self, *arguments: object) -> None:
        refuse("add_provider_for_devices", _SAY_WHERE)

    def set_provider_selection_policy(self, *arguments: object) -> None:
        refuse("set_provider_selection_policy", _SAY_WHERE)


_SAY_WHERE = 'give the session providers=[...], or a device such as device=["npu", "gpu", "cpu"]'


@dataclass(slots=True, eq=False)
class RunOptions:
    """Only `terminate` has an effect: a run that starts with it set raises."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _config: dict[str, str] = field(default_factory=dict, init=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._config[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"the options have no config entry {key!r}")  # as onnxruntime does
        return self._config[key]

    def add_active_adapter(self, *arguments: object) -> None:
        refuse("add_active_adapter", "feed the adapter's weights as inputs")


def arguments_of(options: Any, *, has_a_device: bool) -> dict[str, Any]:
    """From our class, or from as much as onnxruntime's own shows."""
    if not hasattr(options, "graph_optimization_level"):
        raise ArgumentTypeError(f"sess_options must be a SessionOptions, not {options!r}")
    if options.optimized_model_filepath:
        refuse("optimized_model_filepath", "the model that runs is not one that onnxruntime could load")
    if options.use_deterministic_compute:
        refuse("use_deterministic_compute", "neither DirectML nor the plugins promise it")
    if not has_a_device and getattr(options, "has_providers", bool)():
        refuse("the providers that were added to the SessionOptions", _SAY_WHERE)
    if (optimization := _OPTIMIZATIONS.get(int(options.graph_optimization_level))) is None:  # type: ignore[call-overload]
        raise ArgumentError(f"graph_optimization_level is {options.graph_optimization_level!r}, which is no level")
    arguments = {
        "optimization": optimization,
        "threads": max(options.intra_op_num_threads, 0),
        "log_level": dict(enumerate(LOG_LEVELS)).get(options.log_severity_level, "warning"),
        "profile": os.fspath(options.profile_file_prefix) if options.enable_profiling else None,
    }
    if isinstance(options, SessionOptions):
        sizes = {"free_dimensions": options._dimensions, "free_denotations": options._denotations}
        return arguments | sizes | {"config": {**options._config}, "custom_operators": options._libraries}
    config = {}
    for key in _KEYS:
        with suppress(RuntimeError):
            config[key] = options.get_session_config_entry(key)
    return arguments | {"config": config}
