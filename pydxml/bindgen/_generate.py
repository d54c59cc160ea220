"""The generator's one verb."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from pydxml.bindgen import _output
from pydxml.bindgen._describe import describe
from pydxml.bindgen._model import BindgenError
from pydxml.bindgen._reading import Request, read
from pydxml.bindgen._run import Packages, Run
from pydxml.bindgen._standalone import closure, standalone
from pydxml.bindgen._stored import RAW
from pydxml.bindgen._stubs import LeftOut, left_out
from pydxml.bindgen._verify import verify_modules

StrPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """What a run did. It is false if `check` or `verify` found a difference; `str()` gives all its lines."""

    passed: bool
    lines: tuple[str, ...]
    left_out: tuple[LeftOut, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*(f"left out: {each}" for each in self.left_out), *self.lines])


def generate(
    headers: StrPath | Iterable[StrPath] = (),
    *,
    include: StrPath | Iterable[StrPath] = (),
    define: str | Iterable[str] = (),
    output: StrPath | None = None,
    library: str | None = None,
    overrides: StrPath | None = None,
    strict: bool | None = None,
    check: bool = False,
    verify: bool = False,
    json: StrPath | None = None,
    standalone: StrPath | None = None,
    only: str | Iterable[str] = (),
    packages: Packages | None = None,
) -> Report:
    """Write a module for each header, as `pydxml bindgen` does. Each argument is one of that command's flags.

    `packages` gives the include folders of pinned packages, each with its name and version, for rewriting pydxml.raw.
    """
    names = _several(only)
    if names and not (json or standalone):
        raise BindgenError("--only goes with --json or --standalone")
    if check and (json or standalone):
        raise BindgenError("--check does not go with --json or --standalone")
    request = Request(
        _existing(headers, "file"),
        _existing(include, "folder"),
        _several(define),
        library,
        _existing(overrides, "file")[0] if overrides else None,
        Path(output) if output else None,
        packages or {},
    )
    writes = not check and bool(output or not (json or standalone))
    if writes and not (request.own or request.pinned or (request.folders and output)):
        raise BindgenError("give a header of your own; or newer headers for pydxml.raw with -I, and a folder with -o")
    if verify and not (writes or check):
        raise BindgenError("--verify judges modules, so with --json or --standalone it needs -o too")
    if verify and not (request.headers or request.folders or request.pinned):
        raise BindgenError("--verify needs headers to compare with: name one, or give their folder with -I")

    with TemporaryDirectory(prefix="pydxml-bindgen-") as scratch:
        run = read(request, Path(scratch).resolve())
        chosen = closure(run.api, names) if names else None
        stubs = [each for name in run.targets for each in left_out(run.api.modules[name])]
        stubs = [each for each in stubs if chosen is None or writes or each.name.partition(".")[0] in chosen]
        if stubs and (run.is_ours if strict is None else strict):
            listed = (f"{e.file}:{e.line}: cannot translate {e.name}: {e.reason}" for e in stubs)
            raise BindgenError("\n".join([*run.refusals, *listed]))
        folder = request.output or (RAW if run.is_ours else Path())
        passed, lines = _output.check(run, folder) if check else (True, [])
        _export(run, chosen, json, standalone)
        if writes:
            lines += _output.write(run, folder)
        if verify:
            agrees, compared = verify_modules(run, folder, Path(scratch))
            passed, lines = passed and agrees, [*lines, *compared]
    return Report(passed, (*_notes(run), *lines), tuple(stubs))


def _several(value: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(each) for each in ([value] if isinstance(value, str | os.PathLike) else value)]


def _existing(value: StrPath | Iterable[StrPath], kind: str) -> Sequence[Path]:
    paths = [Path(each) for each in _several(value)]
    for path in paths:
        if not (path.is_file() if kind == "file" else path.is_dir()):
            raise BindgenError(f"{path} is not a {kind}")
    return list(dict.fromkeys(path.resolve() for path in paths))


def _export(run: Run, chosen: set[str] | None, json: StrPath | None, single_file: StrPath | None) -> None:
    if single_file:
        everything = [
            item.name for name in run.targets or run.api.modules for item in run.api.modules[name].declarations
        ]
        _output.save(Path(single_file), standalone(run, chosen or closure(run.api, everything)))
    if json:
        _output.save(Path(json), describe(run, chosen))


def _notes(run: Run) -> Iterator[str]:
    yield from run.refusals
    yield from (f"no header was taken from {folder}" for folder in run.unused)
    if run.is_ours and run.targets and (kept := [name for name in run.api.modules if name not in run.targets]):
        yield f"no headers were found for {', '.join(kept)}"
