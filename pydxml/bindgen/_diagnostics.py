"""What clang has against the headers, as a message that leads with the cause."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydxml.bindgen._model import BindgenError, Place

_FLOOD = 10
_MOST_ALIKE, _MOST_LINES = 3, 40
_UNKNOWN = re.compile(r"(?:unknown type name|use of undeclared identifier|no type named) '(\w+)'")


class Problem(NamedTuple):
    place: Place | None
    text: str

    def __str__(self) -> str:
        advice = "; give its folder with -I" if self.text.endswith("file not found") else ""
        return f"{f'{self.place}: ' if self.place else ''}{self.text}{advice}"


class CompileError(BindgenError):
    """All that clang has against the headers."""

    __module__ = "pydxml.bindgen"
    count = 1


def compile_error(problems: Sequence[Problem], macros: Callable[[], dict[str, Any]]) -> CompileError:
    """`macros` gives the cursor of each macro's definition, and is called only for a flood."""
    lines = list(map(str, problems))
    if len(problems) > _FLOOD:
        seen: Counter[str] = Counter()
        lines = [f"{len(problems)} errors. {_cause(problems, macros)}"]
        for problem in problems:
            seen[problem.text] += 1
            lines += [str(problem)] * (seen[problem.text] <= _MOST_ALIKE and len(lines) <= _MOST_LINES)
        lines += [f"and {rest} more"] if (rest := len(problems) + 1 - len(lines)) else []
    error = CompileError("\n".join(lines))
    error.count = len(problems)
    return error


def _cause(problems: Sequence[Problem], macros: Callable[[], dict[str, Any]]) -> str:
    first = next((each for each in problems if each.text.endswith("file not found")), problems[0])
    if unknown := _UNKNOWN.match(first.text):
        advice = "Include the header that declares it first, in a header of your own, or define it with -D"
        return f"They begin with {unknown[1]} ({first.place}), which nothing declares. {advice}."
    if first.place and not first.text.endswith("file not found"):
        line = Path(first.place.file).read_bytes().splitlines()[first.place.line - 1].decode("latin-1")
        for name, place in _undefined_macros(line, first.place, macros(), set()):
            advice = f"Try -D '{name}(...)='"
            return f"They begin with {name} ({place}), which looks like a macro that nothing defines. {advice}."
    return f"They begin with this one: {first}"


def _undefined_macros(text: str, place: Place, macros: dict[str, Any], seen: set[str]) -> Iterator[tuple[str, Place]]:
    """What is used as a macro with arguments, in this text or in the macros that it uses, and is none."""
    for name, bracket in re.findall(r"\b([A-Za-z_]\w*)\s*(\(?)", text):
        if name in macros and name not in seen:
            seen.add(name)
            body, at = " ".join(token.spelling for token in macros[name].get_tokens()), macros[name].location
            yield from _undefined_macros(body, Place(at.file.name, at.line) if at.file else place, macros, seen)
        elif bracket and name not in macros and re.match(r"(?!__(declspec|attribute|pragma))_|[A-Z0-9_]+$", name):
            yield name, place
