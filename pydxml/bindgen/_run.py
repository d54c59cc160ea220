"""What one run of the generator has read, and the text of each module."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from pydxml.bindgen._emit import emit
from pydxml.bindgen._libclang import Compiler
from pydxml.bindgen._model import Api
from pydxml.bindgen._operators import emit_operators
from pydxml.bindgen._recipes import Recipe
from pydxml.bindgen._stored import RAW

RECORD = "_headers.json"
Provenance: TypeAlias = dict[str, dict[str, str | None]]
Packages: TypeAlias = Mapping[Path, tuple[str, str]]  # for each pinned include folder, its package and version


@dataclass
class Run:
    api: Api
    recipes: dict[str, Recipe]
    is_ours: bool  # whether the targets are modules of pydxml.raw, rather than those of a user's headers
    targets: list[str] = field(default_factory=list)  # the modules read from headers; the rest are pydxml.raw's own
    packages: Packages = field(default_factory=dict)
    compiler: Compiler | None = None
    unused: list[Path] = field(default_factory=list)  # the folders given that no header came from
    refusals: list[str] = field(default_factory=list)  # why all is a stub on some processor

    def files(self, name: str) -> dict[str, str]:
        """The text of each file that comes from a module, by file name."""
        module = self.api.modules[name]
        files = {f"{name}.py": emit(self.api, module, self.recipes[name], None if self.is_ours else self.targets)}
        if self.is_ours and name == "directml":
            files["directml_operators.py"] = emit_operators(self.api, module)
        return files

    def provenance(self, name: str) -> Provenance:
        """Where each header of a module came from, by file name. One given by the user has no package."""
        if name not in self.targets:
            return json.loads((RAW / RECORD).read_bytes())[name]  # type: ignore[no-any-return]
        found: Provenance = {}
        for header in map(Path, self.api.modules[name].headers):
            package, version = self.packages.get(header.parent, (None, None))
            digest = hashlib.sha256(header.read_bytes()).hexdigest()
            found[header.name] = {"package": package, "version": version, "sha256": digest}
        return found
