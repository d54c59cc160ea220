"""`--verify`: the generated Python, as ctypes lays it out, against a compiler, on each Windows target."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydxml.bindgen._diagnostics import CompileError
from pydxml.bindgen._measure import Facts, measure
from pydxml.bindgen._model import Alias, Api, Declaration, Enum, Module, Record, Table
from pydxml.bindgen._names import CORE_TYPES
from pydxml.bindgen._run import Run
from pydxml.bindgen._sizes import WINDOWS, Target
from pydxml.raw import CType

_REFLECT = Path(__file__).with_name("_reflect.py")
_COUNTED_AS = {"offset": "offsets", "bit": "offsets", "slot": "slots", "slots": "slots", "sizes": "argument lists"}


def verify_modules(run: Run, folder: Path, scratch: Path) -> tuple[bool, list[str]]:
    """Whether the modules in the folder agree with the compiler, and the lines that say what was compared."""
    assert run.compiler is not None
    if absent := [name for name in run.targets if not (folder / f"{name}.py").is_file()]:
        return False, [f"{folder / name}.py cannot be verified: there is no such file" for name in absent]
    lines, outcomes = [], []
    for target in WINDOWS:
        wanted = {name: list(_types(run.api, run.api.modules[name], target)) for name in run.targets}
        try:
            theirs = measure(run.compiler, target, [item for items in wanted.values() for item in items])
        except CompileError as error:
            first = error.message.splitlines()[0]
            lines.append(f"{target.name}: not compared, because the headers do not compile for it: {first}")
            continue
        try:
            ours = _reflect(run, wanted, target, folder, scratch)
        except subprocess.CalledProcessError as error:
            last = error.stderr.strip().rpartition("\n")[2]
            return False, [*lines, f"{target.name}: the modules in {folder} cannot be loaded: {last}"]
        outcome = _Outcome()
        for module, items in wanted.items():
            for item in items:
                outcome.compare(module, item, ours[module][item.name], theirs.get(item.name))
        outcomes.append(outcome)
        lines += [f"{target.name}: {line}" for line in outcome.lines()]
    if not any(outcome.compared for outcome in outcomes):
        return False, [*lines, "nothing was verified"]
    return not any(outcome.differences for outcome in outcomes), lines


def _types(api: Api, module: Module, target: Target) -> Iterator[Declaration]:
    """Those that have a layout on the target. The core's count too, since a header may have its own RECT."""
    for item in module.declarations:
        if _has_layout(api, item) and not target.lacks(item):
            yield item
    needed = {name for item in module.declarations for name in item.needs()}
    yield from (Alias(name, module.declarations[0].place, name) for name in _CORE_RECORDS if name in needed)


_CORE_RECORDS = [name for name in CORE_TYPES if name != "IUnknown"]


def _has_layout(api: Api, item: Declaration) -> bool:
    if not isinstance(item, Alias):
        return isinstance(item, Record | Enum | Table)
    ctype = CType.parse(item.target)
    if ctype.depth or (named := api.declarations.get(ctype.name)) is None:
        return bool(ctype.depth) or ctype.name not in ("void", "IUnknown")
    return not isinstance(named, Table) and _has_layout(api, named)


def _reflect(
    run: Run, wanted: Mapping[str, Sequence[Declaration]], target: Target, folder: Path, scratch: Path
) -> dict[str, dict[str, Facts]]:
    request = {
        "root": str(Path(__file__).parents[2]),
        "folder": str(folder.resolve()),
        "empty_folder": str(scratch / "no_cache"),
        "is_ours": run.is_ours,
        "pointer_size": target.pointer_size,
        "modules": {name: {item.name: isinstance(item, Record) for item in items} for name, items in wanted.items()},
    }
    command = [sys.executable, "-B", "-P", str(_REFLECT)]
    done = subprocess.run(
        command, input=json.dumps(request), capture_output=True, encoding="utf-8", errors="replace", check=True
    )
    return dict(json.loads(done.stdout.splitlines()[-1]))


@dataclass
class _Outcome:
    compared: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)
    passed_over: dict[str, list[str]] = field(default_factory=dict)  # the names, by reason

    def compare(self, module: str, item: Declaration, ours: Facts, theirs: Facts | None) -> None:
        if theirs is None:
            self._pass_over("the compiler has no type of this name", item.name)
            return
        for fact in theirs | ours:
            member, _, what = fact.partition(" ") if fact != "number of slots" else ("", "", fact)
            name = f"{item.name}.{member}" if member and what else item.name
            what = what or member
            if what == "argument sizes" and fact not in ours:
                continue  # a stub has only its slot
            if theirs.get(fact, 0) is None:
                self._pass_over("the compiler did not give the slot", name)
            else:
                self.compared[_COUNTED_AS.get(what.split()[-1], "sizes")] += 1
                if ours.get(fact) != theirs.get(fact):
                    values = f"{ours.get(fact, 'absent')} in Python, {theirs.get(fact, 'absent')} for the compiler"
                    self.differences.append(f"{module}.{name}: {what}: {values}")

    def _pass_over(self, reason: str, name: str) -> None:
        self.passed_over.setdefault(reason, []).append(name)

    def lines(self) -> Iterator[str]:
        yield from self.differences
        for reason, names in self.passed_over.items():
            yield f"not compared, because {reason}: {', '.join(dict.fromkeys(names))}"
        counts = ", ".join(f"{self.compared[what]} {what}" for what in ("sizes", "offsets", "slots", "argument lists"))
        yield f"compared {counts}; {len(self.differences) or 'none'} differ"
