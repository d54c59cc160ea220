"""A program, in parts that can be dropped, and its Python text."""

import re
from dataclasses import dataclass
from textwrap import indent
from typing import NamedTuple

from tests.fuzz.data import PACKED


def mentioned(*texts):
    """The program's own names, which are a letter and a number."""
    return set(re.findall(r"\b[abcgkst]\d+\b", " ".join(texts)))


def defined(statement):
    return mentioned(match[0]) if (match := re.match(r"(t\d+,? )+= ", statement)) else set()


def type_text(dtype):
    return f"dx.{dtype}" if str(dtype) in PACKED else f'"{dtype}"'


class Data(NamedTuple):
    shape: tuple
    dtype: str
    style: str | int

    def array(self, seed):
        return f'data({seed}, {self.shape}, "{self.dtype}", {self.style!r})'.replace("'", '"')

    def tensor(self, seed):
        return f"device.tensor({self.array(seed)}{', ' + type_text(self.dtype) if self.dtype in PACKED else ''})"


class Call(NamedTuple):
    arguments: dict  # an expression for each parameter
    seeds: dict  # of each base's new data
    renewal: str  # what becomes of a base that exists: "replaced", "refilled" or "left"
    numbers: dict  # an expression for each global g0, g1, ...
    refilled: set  # the captured bases that get new data first


@dataclass(frozen=True)
class Program:
    bases: dict  # the Data of the tensors that arguments (b0, b1, ...) and captured tensors (k0, k1, ...) are views of
    captured: dict  # an expression for each of c0, c1, ...
    body: tuple  # statements over those, the tensor parameters a0, a1, ... and the scalar ones s0, s1, ...
    results: tuple
    container: str  # for the results: "list", "dict", or "tuple", which leaves a single one bare
    calls: tuple
    options: str  # for script.Record.check

    @property
    def source(self):
        used = mentioned(*self.body, *self.results)
        parameters = [name for name in self.calls[0].arguments if name in used]
        calls = [", ".join(call.arguments[name] for name in parameters) for call in self.calls]
        captured = {name: text for name, text in self.captured.items() if name in used | mentioned(*calls)}
        lasting = [name for name in self.bases if name[0] == "k" and name in mentioned(*captured.values(), *calls)]
        lines = [f"{name} = {self.bases[name].tensor(1000 + int(name[1:]))}" for name in lasting]
        lines += [f"{name} = {text}" for name, text in captured.items()]
        lines += ["", "@wrap", f"def f({', '.join(parameters)}):"]
        lines += [indent(statement, "    ") for statement in (*self.body, f"return {self._returned()}")] + [""]
        made = set()
        for call, arguments in zip(self.calls, calls, strict=True):
            bases = sorted(name for name in mentioned(arguments) if name[0] == "b")
            for name in bases:
                base, seed = self.bases[name], call.seeds[name]
                if name in made and call.renewal == "refilled" and base.dtype not in PACKED:
                    lines.append(f"{name}[...] = {base.array(seed)}")
                elif name not in made or call.renewal != "left":
                    lines.append(f"{name} = {base.tensor(seed)}")
            made.update(bases)
            lines += [f"{name} = {text}" for name, text in call.numbers.items() if name in used]
            lines += [
                f"{name}[...] = {self.bases[name].array(call.seeds[name])}" for name in lasting if name in call.refilled
            ]
            watched = "".join(f", {name}={name}" for name in bases + lasting)
            lines.append(f"check(f({arguments}){watched}{self.options})")
        return "\n".join(lines).strip() + "\n"

    def _returned(self):
        items = ", ".join(self.results)
        if self.container == "dict":
            return "{" + ", ".join(f'"r_{at}": {text}' for at, text in enumerate(self.results)) + "}"
        return f"[{items}]" if self.container == "list" else items or "None"
