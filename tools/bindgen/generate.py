"""One run of the generator: which headers to read, and the text of each module."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bindgen import libclang
from tools.bindgen.emit import emit
from tools.bindgen.model import Api, BindgenError, Function
from tools.bindgen.operators import emit_operators
from tools.bindgen.parse import parse
from tools.bindgen.recipes import DEFINES, RECIPES, Recipe
from tools.packages import headers as pinned

RAW = Path(__file__).parents[2] / "pydxml" / "raw"


@dataclass
class Run:
    api: Api
    recipes: dict[str, Recipe]
    targets: list[str]  # the modules to write
    sources: dict[Path, tuple[str, str]]  # for each pinned include folder, its package and version

    @property
    def is_ours(self) -> bool:
        """Whether the targets are the modules of pydxml.raw, rather than those of a user's headers."""
        return all(self.recipes[name] in RECIPES for name in self.targets)

    def files(self, name: str) -> dict[str, str]:
        """The text of each file that comes from a module, by file name."""
        module = self.api.modules[name]
        files = {f"{name}.py": emit(self.api, module, self.recipes[name], "." if self.is_ours else "pydxml.raw.")}
        if name == "directml":
            files["directml_operators.py"] = emit_operators(self.api, module)
        return files

    def provenance(self, name: str) -> dict[str, dict[str, str | None]]:
        """Where each header of a module came from, by file name. One given by the user has no package."""
        found = {}
        for header in map(Path, self.api.modules[name].headers):
            package, version = self.sources.get(header.parent, (None, None))
            digest = hashlib.sha256(header.read_bytes()).hexdigest()
            found[header.name] = {"package": package, "version": version, "sha256": digest}
        return found


def read(headers: Sequence[Path], folders: Sequence[Path], defines: Sequence[str], library: str | None) -> Run:
    """Read the pinned headers, with any of `headers` in their place; or, if some are not ours, read those."""
    for path in (*headers, *folders):
        if not (path.is_file() if path in headers else path.is_dir()):
            raise BindgenError(f"{path} is not a {'file' if path in headers else 'folder'}")
    given = {header.name.lower(): header.resolve() for header in headers}
    ours = [header for recipe in RECIPES for header in recipe.headers]
    own = [path for name, path in given.items() if name not in map(str.lower, ours)]
    recipes = {recipe.name: recipe for recipe in RECIPES}
    for path in own:
        recipe = _recipe_for(path, library)
        if recipes.setdefault(recipe.name, recipe) is not recipe:
            raise BindgenError(f"{path} would make a second module called {recipe.name}")

    directx, mingw, onnxruntime = pinned.directx(), pinned.mingw(), pinned.onnxruntime()
    sources = {
        libclang.INCLUDE: ("pydxml", ""),
        directx.path / "directx": ("directx-headers-dev", directx.version),
        onnxruntime.path: ("onnxruntime-cpp", onnxruntime.version),
        mingw.path: ("ziglang", mingw.version),
    }
    roots = [path.as_posix() for path in own] or [given.get(name.lower(), Path(name)).as_posix() for name in ours]
    with libclang.shims() as system:
        searched = [system, *(path.parent for path in given.values()), *(folder.resolve() for folder in folders)]
        compiler = libclang.Compiler(roots, [*searched, *sources, directx.path], [*DEFINES, *defines])
        api = parse(compiler, list(recipes.values()), system)

    targets = list(recipes)[len(RECIPES) :] or list(recipes)
    for name in targets:
        exports = [item for item in api.modules[name].declarations if type(item) is Function]
        if exports and recipes[name].library is None:
            raise BindgenError(f"name the DLL that exports {exports[0].name} with --library", exports[0].place)
    return Run(api, recipes, targets, sources)


def _recipe_for(header: Path, library: str | None) -> Recipe:
    name = "".join(character if character.isalnum() else "_" for character in header.stem)
    arguments = None
    if library:
        stem = Path(library).name.removesuffix(".dll").removesuffix(".so")
        shared_object = Path(library).name if library.endswith(".so") else f"lib{stem}.so"
        variable = "".join(character if character.isalnum() else "_" for character in stem.upper())
        arguments = f'"{stem}.dll", "{shared_object}", "PYDXML_{variable}"'
    return Recipe(name, f"Bindings for {header.name}", (header.name,), arguments)
