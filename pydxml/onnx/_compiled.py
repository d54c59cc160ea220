"""Loading a model on a plugin, which compiles it only once."""

from __future__ import annotations

from contextlib import suppress

from pydxml.onnx._options import COMPILES_TO_A_FILE, Options
from pydxml.onnx._plan import Plan
from pydxml.onnx.loading._cache import ModelCache
from pydxml.onnx.loading._source import MAX_BYTES, Source
from pydxml.onnx.providers._native import compile_model
from pydxml.onnx.providers._places import Place
from pydxml.onnx.running._instance import Instance
from pydxml.raw import OrtError

_NOTHING = b""  # the entry for a model that the plugin runs, but gives no compiled form of


def load_compiled(source: Source, plan: Plan, options: Options, place: Place, cache: ModelCache) -> Instance:
    """A first launch runs the compiled form too, so that it gives what the later ones do."""
    if not plan.can_be_compiled or COMPILES_TO_A_FILE in options.config or sum(plan.files.values()) > MAX_BYTES:
        return Instance(source, plan, options, place)
    name = cache.compiled_name(source, plan)
    if kept := cache.compiled.read(name):
        with suppress(OrtError):  # the plugin finds it stale
            return Instance(source, plan, options, place, compiled=kept)
    if kept != _NOTHING:
        with suppress(OrtError):  # if it refuses the model itself, it says so again below
            made = compile_model(plan.model, source.weights(plan.files, copied=True), options, place)
            if b"EPContext" in made:
                instance = Instance(source, plan, options, place, compiled=made)
                cache.compiled.write(name, made)
                return instance
    instance = Instance(source, plan, options, place)
    if kept != _NOTHING and instance.runs_some:
        cache.compiled.write(name, _NOTHING)
    return instance
