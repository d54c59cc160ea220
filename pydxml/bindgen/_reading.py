"""From a request to a run: which headers make which module, and which system headers they are read with."""

import graphlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydxml.bindgen import _c_apis, _directx, _layouts, _sal, _stored, _stubs, _systems
from pydxml.bindgen._core_types import core_types
from pydxml.bindgen._diagnostics import CompileError
from pydxml.bindgen._model import Api, BindgenError, Callback, Function, Module, Variable
from pydxml.bindgen._overrides import Overrides
from pydxml.bindgen._parse import Unit
from pydxml.bindgen._recipes import DEFINES, OUR_DEFINES, RECIPES, Recipe
from pydxml.bindgen._run import Packages, Run
from pydxml.bindgen._sizes import WINDOWS, Target
from pydxml.bindgen._systems import BARE, INCLUDE, PRELUDE, System

_OURS = {header.lower(): recipe for recipe in RECIPES for header in recipe.headers}
_PROCESSOR = re.compile(rb"_M_(X64|AMD64|ARM)|\b_(AMD64|ARM64)_\b|__(x86_64|amd64|aarch64)")
_REPLACEABLE = {header for header, recipe in _OURS.items() if recipe.replaceable}


@dataclass(frozen=True)
class Request:
    headers: Sequence[Path]
    folders: Sequence[Path]
    defines: Sequence[str]
    library: str | None
    overrides: Path | None
    output: Path | None
    pinned: Packages  # searched last. With these, a header named like one of pydxml.raw's takes its place

    @property
    def own(self) -> list[Path]:
        """The headers that each become a module of the user's."""
        others = [path for path in self.headers if path.name.lower() not in _REPLACEABLE]
        return list(self.headers) if not self.pinned or (self.library and not others) else others

    @property
    def given_folders(self) -> list[Path]:
        return list(dict.fromkeys([*(path.parent for path in self.headers), *self.folders]))


def read(request: Request, scratch: Path) -> Run:
    """Read the user's own headers; or if there are none, those of pydxml.raw that the request gives."""
    if not (request.headers or request.folders or request.pinned):
        stored = _stored.load()
        return Run(Api(list(stored.values())), {recipe.name: recipe for recipe in RECIPES}, is_ours=True)
    overrides, errors = Overrides(request.overrides), []
    for attempt, system in enumerate(_systems_to_try(request)):
        try:
            run = _parse(request, system, overrides, scratch / str(attempt))
            break
        except CompileError as error:
            errors.append(error)
    else:
        raise min(errors, key=lambda error: error.count)  # the system that it was most likely written for

    _c_apis.find_closers(run.api, overrides)
    for name in run.targets:
        _sal.interpret(_sal.Rules(run.api, run.recipes[name], overrides), run.api.modules[name])
    for name in run.targets:
        _c_apis.interpret(run.api, overrides, run.api.modules[name])
    if mistakes := list(overrides.mistakes()):
        raise BindgenError("\n".join(mistakes))
    _check_no_circle(run.api, [run.api.modules[name] for name in run.targets])
    return run


def _systems_to_try(request: Request) -> list[System]:
    """A header may declare Windows types itself, or use their names for others, and then reads only with fewer."""
    if system := _systems.given(request.given_folders):
        return [system]
    if request.pinned and not request.own:
        return [PRELUDE]
    return [each for each in (_systems.installed(), PRELUDE, _systems.given(request.pinned), BARE) if each]


def _parse(request: Request, system: System, overrides: Overrides, scratch: Path) -> Run:
    # Another system's headers must not fill the gaps in this one's.
    pinned = [each for each in request.pinned if not (system.folders and _systems.given([each]))]
    folders = [*request.given_folders, *pinned, INCLUDE]
    if request.own:
        recipes, roots = _own_recipes(request), [path.as_posix() for path in request.own]
    else:
        recipes, roots = _found_recipes(request, [*folders, *system.folders])
    stored = _stored.load() if request.own or len(recipes) < len(RECIPES) else {}
    known = (
        _usable(stored, recipes)
        if request.own
        else [each for each in stored.values() if each.name not in {r.name for r in recipes}]
    )
    defines = [*DEFINES, *(() if request.own else OUR_DEFINES), *request.defines]
    directx = _directx.headers(known) if request.own else {}
    compiler = system.compiler(roots, folders, defines, stored.get("winerror", Module("")), directx, scratch)
    unowned = [scratch, INCLUDE / "c_library.h", *system.folders]
    others = {item.name: item for items in (core_types(), *(each.declarations for each in known)) for item in items}

    refusals: list[str] = []

    def unit(target: Target) -> Unit:
        found = Unit(compiler, target, recipes, known, unowned, overrides.names_handle)
        _layouts.prove(list(found.modules.values()), others, target)
        return found

    def modules_for(target: Target) -> list[Module]:
        try:
            return list(unit(target).modules.values())
        except CompileError as error:
            refusals.append(f"the headers do not compile for {target.name}: {error.message.splitlines()[0]}")
            return []

    x64, x86, arm64 = WINDOWS
    wide = unit(x64)
    parsed = list(wide.modules.values())
    if request.own:
        wanted = _with_needs(stored, {"winerror", *wide.included})
        modules = [*(each for each in known if each.name in wanted), *parsed]
    else:
        modules = [wide.modules.get(recipe.name) or stored[recipe.name] for recipe in RECIPES]
    names_processors = any(_PROCESSOR.search(file.read_bytes()) for file in set(wide.files) if file.parent != INCLUDE)
    _stubs.merge(parsed, modules_for(x86), modules_for(arm64) if names_processors else parsed)
    for recipe in recipes:
        if recipe.library is None:
            _drop_exports(wide.modules[recipe.name])
    api = Api(modules)
    _stubs.spread(api, parsed)
    unused = [each for each in request.folders if not any(file.is_relative_to(each) for file in wide.files)]
    by_name = {recipe.name: recipe for recipe in (*RECIPES, *recipes)}
    packages = {INCLUDE: ("pydxml", ""), **request.pinned}
    return Run(api, by_name, not request.own, list(wide.modules), packages, compiler, unused, refusals)


def _found_recipes(request: Request, folders: Sequence[Path]) -> tuple[list[Recipe], list[str]]:
    given = {path.name.lower(): path.as_posix() for path in request.headers}

    def is_found(header: str) -> bool:
        return header.lower() in given or any((folder / header).is_file() for folder in folders)

    recipes = [recipe for recipe in RECIPES if all(map(is_found, recipe.headers))]
    if not recipes:
        raise BindgenError(f"none of pydxml.raw's headers is in {' or '.join(map(str, request.folders))}")
    return recipes, [given.get(header.lower(), header) for recipe in recipes for header in recipe.headers]


def _own_recipes(request: Request) -> list[Recipe]:
    recipes: dict[str, Recipe] = {}
    for header in request.own:
        name, like = _identifier(header.stem), _OURS.get(header.name.lower())
        if name in recipes:
            raise BindgenError(f"{header} would make a second module called {name}")
        library = _library_arguments(request.library) if request.library else like.library if like else None
        renames = like.renames if like else {}
        recipes[name] = Recipe(
            name, f"Bindings for {header.name}", (header.name,), library, renames=renames, documented=True
        )
    return list(recipes.values())


def _identifier(text: str) -> str:
    return re.sub(r"\W", "_", text)


def _library_arguments(library: str) -> str:
    file = Path(library).name
    stem = re.sub(r"(?i)\.(dll|so)$", "", file)
    shared_object = file if file.endswith(".so") else f"lib{stem}.so"
    return f'"{stem}.dll", "{shared_object}", "PYDXML_{_identifier(stem.upper())}"'


def _needs(stored: dict[str, Module]) -> dict[str, set[str]]:
    homes = Api(list(stored.values())).homes
    return {name: set(_homes_needed(homes, module)) for name, module in stored.items()}


def _homes_needed(homes: dict[str, str], module: Module) -> Iterator[str]:
    needed = {name for item in module.declarations for name in item.needs()}
    return (homes[name] for name in needed if homes.get(name, module.name) != module.name)


def _with_needs(stored: dict[str, Module], names: Iterable[str]) -> set[str]:
    needs, found = _needs(stored), set(names)
    for name in reversed(list(graphlib.TopologicalSorter(needs).static_order())):
        if name in found:
            found |= needs[name]
    return found


def _usable(stored: dict[str, Module], recipes: Sequence[Recipe]) -> list[Module]:
    """The modules of pydxml.raw that a user's can import: not one that theirs is a rival of, nor what builds on it."""
    names, headers = {each.name for each in recipes}, {each.headers[0].lower() for each in recipes}
    needs = _needs(stored)
    rivals = {name for name, each in stored.items() if name in names or headers & set(map(str.lower, each.headers))}
    for name in graphlib.TopologicalSorter(needs).static_order():
        if needs[name] & rivals:
            rivals.add(name)
    return [module for name, module in stored.items() if name not in rivals]


def _drop_exports(module: Module) -> None:
    for at, item in enumerate(module.declarations):
        if isinstance(item, Function | Variable) and not (item.missing or isinstance(item, Callback)):
            module.declarations[at] = _stubs.make_stub(item, "name the DLL that exports it with --library")


def _check_no_circle(api: Api, modules: Sequence[Module]) -> None:
    try:
        graphlib.TopologicalSorter({each.name: set(_homes_needed(api.homes, each)) for each in modules}).prepare()
    except graphlib.CycleError as error:
        names = " and ".join(sorted(set(error.args[1])))
        raise BindgenError(f"{names} would import each other; give one header that includes them all") from None
