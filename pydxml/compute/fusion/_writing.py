"""The text of one shader. Each thread works out one element of each output, from the variables outside the run.
If the run needs statistics, a group of threads takes one row, or one element of a product, and sweeps those up first.

Every value is held as its bits, as it would be in memory, so each step rounds and wraps as its own kernel does.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pydxml.compute._description import Description, whole_words
from pydxml.compute._layout import Layout, broadcast
from pydxml.compute._trace import ALIGNMENT, Node, Region
from pydxml.compute.fusion._formulas import FUNCTIONS, Formula, formula_of
from pydxml.compute.fusion._moves import MOVES, inputs_of, output_of, position
from pydxml.compute.fusion._sweeps import THREADS, Sweep, factors, sweep_of
from pydxml.runtime import Array, DType, bits

MOST_GROUPS = 65535  # along one axis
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


class TooLargeError(Exception):
    """The run needs more steps or buffers than one shader should have."""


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
        self._sweep: Sweep | None = None  # the first, whose row and threads serve all
        self._statistics: dict[int, dict[str, str]] = {}  # by variable: the names for s0 and s1
        self._passes: list[str] = []
        self._stored = [self._value(variable, "i") for variable in outputs]
        if len(self.reads) + len(outputs) > _MOST_BUFFERS:
            raise TooLargeError

    @property
    def groups(self) -> tuple[int, int, int]:
        count = -(-self.size // (self._sweep.row if self._sweep else THREADS))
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
        row, _, threads = self._sweep or (THREADS, 0, THREADS)
        return "\n".join(
            [
                *(f"{buffer} : register(u{at});" for at, buffer in enumerate(buffers)),
                *[f"groupshared float parts[{threads}];"] * bool(self._sweep),
                FUNCTIONS,
                f"[numthreads({threads}, 1, 1)]",
                "void main(uint3 group : SV_GroupID, uint lane : SV_GroupIndex) {",
                f"    uint first = (group.y * {self.groups[0]} + group.x) * {row};",
                f"    if (first{' + lane' * (not self._sweep)} >= {self.size}) return;",
                *self._passes,
                self._pass(self._each_element, (f"output{at}[i] = {each}" for at, each in enumerate(self._stored))),
                "}",
            ]
        )

    def _pass(self, start: str, statements: Iterable[str]) -> str:
        """A block with the expressions so far, and then the statements."""
        lines = [*(f"uint {name} = {expression}" for expression, name in self._names.items()), *statements]
        return "\n".join([f"    {start} {{", *(f"        {line};" for line in lines), "    }"])

    @property
    def _each_element(self) -> str:
        if not self._sweep:
            return "uint i = first + lane;"
        return f"for (uint i = first + lane; i < first + {self._sweep.row}; i += {self._sweep.threads})"

    def _named(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        return self._names.setdefault(expression, f"v{len(self._names)}")

    def _value(self, variable: int, index: str) -> str:
        """The bits of one element of a variable that the run makes."""
        if (variable, index) not in self._values:
            if len(self.operators) == _MOST_STEPS:
                raise TooLargeError
            work = self._makers[variable].work
            assert isinstance(work, Description)
            self.operators.append(work.operator)
            if move := MOVES.get(work.operator):
                value = move(work, lambda at, where: self._input(variable, at, self._named(where)), index)
            else:
                formula = formula_of(work)
                assert formula
                words = self._statistics_of(variable, work, formula) if formula.statistics else {}
                count, swept = len(inputs_of(work)), 2 * (work.operator == "GEMM")
                inputs = ["0"] * swept + [self._input(variable, at, index) for at in range(swept, count)]
                value = _step(work, formula, inputs, words)
            self._values[variable, index] = self._named(value)
        return self._values[variable, index]

    def _statistics_of(self, variable: int, work: Description, formula: Formula) -> dict[str, str]:
        """The name of each statistic of the group's row. The first time, this writes the passes that find them."""
        if variable not in self._statistics:
            sweep, interrupted = sweep_of(work), (self._names, self._values)
            assert sweep
            self._sweep = self._sweep or sweep
            words = self._statistics[variable] = {}
            for at, (kind, term) in enumerate(formula.statistics):
                self._names, self._values = {}, {}
                loop, operands = self._terms(variable, work, sweep.terms, self._sweep.threads)
                term = _filled(term, work, [_number(each, output_of(work).dtype) for each in operands], words)
                name, (start, join) = f"row{len(self._passes)}", _STATISTICS[kind]
                over_the_group = _OVER_THE_GROUP.format(
                    name=name,
                    threads=self._sweep.threads,
                    pair=join.format("parts[lane]", f"parts[lane + {name}_gap]"),
                    division=f" / {sweep.terms}" * (kind == "Mean"),
                )
                over_the_terms = self._pass(loop, [f"{name} = {join.format(name, term)}"])
                self._passes.append(f"    float {name} = {start};\n{over_the_terms}{over_the_group}")
                words[f"s{at}"] = name
            self._names, self._values = interrupted
        return self._statistics[variable]

    def _terms(self, variable: int, work: Description, count: int, threads: int) -> tuple[str, list[str]]:
        """The loop over a thread's terms, and the bits of each one's operands."""
        if work.operator != "GEMM":
            return self._each_element, [self._input(variable, 0, "i")]
        operands = [
            self._read(region, Layout(dtype, shape[:-1], strides[:-1]), "first", f" + k * {strides[-1]}")
            for region, (dtype, shape, strides) in zip(_regions(self._makers[variable]), factors(work), strict=False)
        ]
        return f"for (uint k = lane; k < {count}; k += {threads})", operands

    def _input(self, variable: int, at: int, index: str) -> str:
        """The bits of the element at `index`, in C order, of an input of that variable's node."""
        node = self._makers[variable]
        assert isinstance(node.work, Description)
        layout = inputs_of(node.work)[at]
        if node.work.operator not in MOVES:  # a normalization's scale has sizes of 1 where it repeats
            layout = broadcast(layout, output_of(node.work).shape)
        return self._read(_regions(node)[at], layout, index)

    def _read(self, region: Region, layout: Layout, index: str, further: str = "") -> str:
        """The bits of that element of a view; or, in memory, of one that lies `further` on."""
        width, constant = bits(layout.dtype), self._constants.get(region.variable)
        if constant is not None and 8 * constant.nbytes == width:
            return _bits_of(constant)
        if region.variable in self._makers:
            return self._value(region.variable, self._named(position(layout, index, region.start // width)))
        skipped = region.start % (8 * ALIGNMENT)
        key = region.variable, region.start - skipped
        length = max(skipped + region.length, self.reads[key].length if key in self.reads else 0)
        self.reads[key] = Region(*key, length, ALIGNMENT, whole_words(length // 8))
        buffer = f"input{[*self.reads].index(key)}"
        where = self._named(position(layout, index, skipped // width) + further)
        self._widths.setdefault(key, set()).add(width if where == "i" else 0)
        if width == 32:
            return self._named(f"{buffer}.Load({where} * 4)")
        word, shift = f"{buffer}.Load({where} / {32 // width} * 4)", f"{where} % {32 // width} * {width}"
        return self._named(f"({word} >> ({shift})) & {2**width - 1}")


def _regions(node: Node) -> list[Region]:
    return [*filter(None, node.inputs)]


def _step(work: Description, formula: Formula, inputs: list[str], statistics: Mapping[str, str]) -> str:
    """The bits of the result, from those of the inputs."""
    dtype, scale_bias = output_of(work).dtype, work.values.get("ScaleBias")
    if work.operator in ("ELEMENT_WISE_IDENTITY", "ELEMENT_WISE_IF") and not scale_bias:
        return _filled(formula.text, work, inputs, {})  # as numbers, NaNs might change their bits
    numbers = [_number(word, layout.dtype) for word, layout in zip(inputs, inputs_of(work), strict=True)]
    if scale_bias:
        numbers[0] = "({} * {} + {})".format(numbers[0], *map(_literal, scale_bias))
    result = _filled(formula.text, work, numbers, statistics)
    if work.operator in ("CAST", "GEMM") and dtype == "float16":  # Direct3D's conversions stop at the largest value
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
