"""The text of one shader. Each thread works out one element of each output, from the variables outside the run.
If the run needs statistics of rows, each group of threads takes a row, and goes over it once for each of those first.

Every value is held as its bits, as it would be in memory, so each step rounds and wraps as its own kernel does.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from pydxml.compute._description import Description, whole_words
from pydxml.compute._layout import broadcast
from pydxml.compute._trace import ALIGNMENT, Node, Region
from pydxml.compute.fusion._formulas import FUNCTIONS, Formula, formula_of, row_length
from pydxml.compute.fusion._moves import MOVES, inputs_of, output_of, position
from pydxml.runtime import Array, DType, bits

THREADS = 256
MOST_GROUPS = 65535  # along one axis
_FEWEST_THREADS = 32
_MOST_STEPS = 512
_MOST_BUFFERS = 32

# For each type: a number from its bits, and the bits of a number.
_CODING = {
    "float32": ("asfloat({})", "asuint(float({}))"),
    "float16": ("f16tof32({})", "Half({})"),
    "int32": ("asint({})", "asuint(int({}))"),
    "int16": ("(asint({} << 16) >> 16)", "int({}) & 0xffff"),
    "int8": ("(asint({} << 24) >> 24)", "int({}) & 0xff"),
    "uint32": ("{}", "uint({})"),
    "uint16": ("{}", "uint({}) & 0xffff"),
    "uint8": ("{}", "uint({}) & 0xff"),
    "bool": ("{}", "uint({}) & 0xff"),
}


# For each statistic: what it starts from, and how it takes in another value.
_STATISTICS = {"Sum": ("0", "{} + {}"), "Mean": ("0", "{} + {}"), "Largest": ("asfloat(0xff800000)", "max({}, {})")}
_OVER_THE_GROUP = """
    parts[lane] = {name};
    GroupMemoryBarrierWithGroupSync();
    [unroll] for (uint {name}_gap = {threads} / 2; {name}_gap; {name}_gap /= 2) {{
        if (lane < {name}_gap) parts[lane] = {pair};
        GroupMemoryBarrierWithGroupSync();
    }}
    {name} = parts[0]{division};
    GroupMemoryBarrierWithGroupSync();
"""


class CutError(Exception):
    """The run cannot be one shader: it needs too many steps or buffers, or `variable` must be in memory first."""

    def __init__(self, variable: int | None = None) -> None:
        self.variable = variable


def threads_for(row: int) -> int:
    """In a group that takes a row of that length."""
    return min(THREADS, max(_FEWEST_THREADS, 1 << (row - 1).bit_length()))


class Writer:
    """`makers` has the node of each variable that the run makes. `outputs` are some of those, of `size` elements."""

    def __init__(
        self, makers: Mapping[int, Node], constants: Mapping[int, Array], outputs: Sequence[int], size: int
    ) -> None:
        self._makers, self._constants, self._outputs, self.size = makers, constants, outputs, size
        self.operators: list[str] = []  # one for each step
        self.reads: dict[tuple[int, int], Region] = {}  # by variable and first bit
        self._widths: dict[tuple[int, int], set[int]] = {}  # in which each is read; 0 for another thread's element
        self._names: dict[str, str] = {}  # of each expression in this pass
        self._values: dict[tuple[int, str], str] = {}  # by variable and index, in this pass
        self._row = 0  # its length, once a statistic is needed
        self._statistics: dict[int, dict[str, str]] = {}  # by variable: the names for s0 and s1
        self._passes: list[str] = []
        self._stored = [self._value(variable, "i") for variable in outputs]
        if len(self.reads) + len(outputs) > _MOST_BUFFERS:
            raise CutError

    @property
    def groups(self) -> tuple[int, int, int]:
        count = -(-self.size // (self._row or THREADS))
        rows = -(-count // MOST_GROUPS)
        return -(-count // rows), rows, 1

    def reads_in_place(self, width: int) -> list[int]:
        """The inputs that an output of that many bits may overwrite, since each thread reads only its own elements."""
        return [at for at, key in enumerate(self.reads) if self._widths[key] == {width}]

    @property
    def text(self) -> str:
        # Any GPU can load raw words, and store typed elements of any width, but not always the other way round.
        buffers = [f"RWByteAddressBuffer input{at}" for at in range(len(self.reads))]
        buffers += [f"RWBuffer<uint> output{at}" for at in range(len(self._outputs))]
        threads = threads_for(self._row) if self._row else THREADS
        return "\n".join(
            [
                *(f"{buffer} : register(u{at});" for at, buffer in enumerate(buffers)),
                *[f"groupshared float parts[{threads}];"] * bool(self._row),
                FUNCTIONS,
                f"[numthreads({threads}, 1, 1)]",
                "void main(uint3 group : SV_GroupID, uint lane : SV_GroupIndex) {",
                f"    uint first = (group.y * {self.groups[0]} + group.x) * {self._row or THREADS};",
                f"    if (first{' + lane' * (not self._row)} >= {self.size}) return;",
                *self._passes,
                self._pass(*(f"output{at}[i] = {value}" for at, value in enumerate(self._stored))),
                "}",
            ]
        )

    def _pass(self, *statements: str) -> str:
        """The expressions so far and then the statements, for each element i that a thread takes."""
        start = "uint i = first + lane;"
        if self._row:
            start = f"for ({start} i < first + {self._row}; i += {threads_for(self._row)})"
        lines = [*(f"uint {name} = {expression}" for expression, name in self._names.items()), *statements]
        return "\n".join([f"    {start} {{", *(f"        {line};" for line in lines), "    }"])

    def _named(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        return self._names.setdefault(expression, f"v{len(self._names)}")

    def _value(self, variable: int, index: str) -> str:
        """The bits of one element of a variable that the run makes."""
        if (variable, index) not in self._values:
            if len(self.operators) == _MOST_STEPS:
                raise CutError
            work = self._makers[variable].work
            assert isinstance(work, Description)
            self.operators.append(work.operator)
            if move := MOVES.get(work.operator):
                value = move(work, lambda at, where: self._input(variable, at, self._named(where)), index)
            else:
                formula = formula_of(work)
                assert formula
                words = self._statistics_of(variable, work, formula, index) if formula.statistics else {}
                inputs = [self._input(variable, at, index) for at in range(len(inputs_of(work)))]
                value = _step(work, formula, inputs, words)
            self._values[variable, index] = self._named(value)
        return self._values[variable, index]

    def _statistics_of(self, variable: int, work: Description, formula: Formula, index: str) -> dict[str, str]:
        """The name of each statistic of the group's row. The first time, this writes the passes that find them."""
        length, output = row_length(work), output_of(work)
        if index != "i" or output.size != self.size or self._row not in (0, length):
            raise CutError(variable)
        if variable not in self._statistics:
            self._row, interrupted = length, (self._names, self._values)
            words = self._statistics[variable] = {}
            for at, (kind, term) in enumerate(formula.statistics):
                self._names, self._values = {}, {}
                term = _filled(term, work, [_number(self._input(variable, 0, "i"), output.dtype)], words)
                name, (start, join) = f"row{len(self._passes)}", _STATISTICS[kind]
                over_the_group = _OVER_THE_GROUP.format(
                    name=name,
                    threads=threads_for(length),
                    pair=join.format("parts[lane]", f"parts[lane + {name}_gap]"),
                    division=f" / {length}" * (kind == "Mean"),
                )
                over_the_row = self._pass(f"{name} = {join.format(name, term)}")
                self._passes.append(f"    float {name} = {start};\n{over_the_row}{over_the_group}")
                words[f"s{at}"] = name
            self._names, self._values = interrupted
        return self._statistics[variable]

    def _input(self, variable: int, at: int, index: str) -> str:
        """The bits of the element at `index`, in C order, of an input of that variable's node."""
        work, regions, _ = self._makers[variable]
        assert isinstance(work, Description)
        region, layout = [*filter(None, regions)][at], inputs_of(work)[at]
        if work.operator not in MOVES:  # a normalization's scale has sizes of 1 where it repeats
            layout = broadcast(layout, output_of(work).shape)
        width, constant = bits(layout.dtype), self._constants.get(region.variable)
        if constant is not None and 8 * constant.nbytes == width:
            return _bits_of(constant)
        if region.variable in self._makers:
            return self._value(region.variable, self._named(position(layout, index, region.start // width)))
        skipped = region.start % (8 * ALIGNMENT)
        key = region.variable, region.start - skipped
        length = max(skipped + region.length, self.reads[key].length if key in self.reads else 0)
        self.reads[key] = Region(*key, length, ALIGNMENT, whole_words(length // 8))
        buffer, where = f"input{[*self.reads].index(key)}", self._named(position(layout, index, skipped // width))
        self._widths.setdefault(key, set()).add(width if where == "i" else 0)
        if width == 32:
            return self._named(f"{buffer}.Load({where} * 4)")
        word, shift = f"{buffer}.Load({where} / {32 // width} * 4)", f"{where} % {32 // width} * {width}"
        return self._named(f"({word} >> ({shift})) & {2**width - 1}")


def _step(work: Description, formula: Formula, inputs: list[str], statistics: Mapping[str, str]) -> str:
    """The bits of the result, from those of the inputs."""
    dtype, scale_bias = output_of(work).dtype, work.values.get("ScaleBias")
    if work.operator in ("ELEMENT_WISE_IDENTITY", "ELEMENT_WISE_IF") and not scale_bias:
        return _filled(formula.text, work, inputs, {})  # as numbers, NaNs might change their bits
    numbers = [_number(word, layout.dtype) for word, layout in zip(inputs, inputs_of(work), strict=True)]
    if scale_bias:
        numbers[0] = "({} * {} + {})".format(numbers[0], *map(_literal, scale_bias))
    result = _filled(formula.text, work, numbers, statistics)
    if work.operator == "CAST" and dtype == "float16":  # Direct3D's conversions stop at the largest value
        result = f"InHalf({result})"
    return _CODING[str(dtype)][1].format(result)


def _filled(text: str, work: Description, operands: Sequence[str], statistics: Mapping[str, str]) -> str:
    words = {**dict(zip("abc", operands, strict=False)), **statistics}
    words |= {name: _literal(value) for name, value in work.values.items() if isinstance(value, float | np.generic)}
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def _number(word: str, dtype: DType) -> str:
    return _CODING[str(dtype)][0].format(word)


def _literal(value: float | np.generic) -> str:
    element = np.asarray(value, None if isinstance(value, np.generic) else "f4")
    return _number(_bits_of(element), element.dtype)


def _bits_of(element: Array) -> str:
    """group.z is 0, but no compiler knows that. With a plain literal, drivers take NaN * 0 to be 0."""
    return f"(group.z | {element.view(f'u{element.itemsize}').item():#x}u)"
