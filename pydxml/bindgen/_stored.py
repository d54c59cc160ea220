"""The model of pydxml.raw as the wheel carries it, so that other modules can build on it without its headers."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydxml.bindgen import _model
from pydxml.bindgen._model import Module, Place

RAW = Path(__file__).parents[1] / "raw"
MODEL = "_model.json"


def dump(modules: Iterable[Module]) -> str:
    """A line for each declaration, so that a regeneration reads well as a diff."""
    rows = []
    for module in modules:
        rows.append(
            _plain(Module(module.name, [Path(header).name for header in module.headers], includes=module.includes))
        )
        rows += map(_plain, [*module.declarations, *module.unbound])
    return "[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]\n"


def load() -> dict[str, Module]:
    modules: list[Module] = []
    for item in json.loads((RAW / MODEL).read_bytes(), object_hook=_built):
        if isinstance(item, Module):
            modules.append(item)
        elif isinstance(item, _model.Unbound):
            modules[-1].unbound.append(item)
        else:
            modules[-1].declarations.append(item)
    return {module.name: module for module in modules}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Place):
        return f"{Path(value.file).name}:{value.line}"
    if not dataclasses.is_dataclass(value):
        return value
    fields = (field for field in dataclasses.fields(value) if field.repr and not _is_default(field, value))
    return {"is": type(value).__name__, **{field.name: _plain(getattr(value, field.name)) for field in fields}}


def _is_default(field: dataclasses.Field[Any], owner: object) -> bool:
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    value = getattr(owner, field.name)
    return type(value) is type(default) and value == default


def _built(members: dict[str, Any]) -> Any:
    if "is" not in members:
        return members
    if "place" in members:
        file, _, line = members["place"].rpartition(":")
        members["place"] = Place(file, int(line))
    return getattr(_model, members.pop("is"))(**members)
