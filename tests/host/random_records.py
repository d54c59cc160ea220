"""Seeded structs and unions with bit-fields and packing, and C functions that show what a compiler makes of them.

Run as a program in the folder with `records.py` and `plan.json`, it prints each difference from the compiled library.
"""

import ctypes
import importlib
import json
import random
import sys
from pathlib import Path

# Each type's width, and whether it has a sign.
INTEGERS = {
    "bool": (1, False),
    **{f"{'u' * (not signed)}int{bits}_t": (bits, signed) for bits in (8, 16, 32, 64) for signed in (False, True)},
    "SHADE": (3, False),
}
HEAD = """
#include <stdbool.h>
#include <stdint.h>
#ifdef __cplusplus
#define API extern "C"
#elif defined(_WIN32)
#define API __declspec(dllexport)
#else
#define API
#endif
typedef enum { DARK, LIGHT = 7 } SHADE;
"""


class Records:
    """`leaves` are what a record holds at once: each one's path and a value. Of a union, that is one member."""

    def __init__(self, seed, count, *, windows):
        self.random, self.windows, self.leaves, self.texts = random.Random(seed), windows, {}, []
        for number in range(count):
            self.names = (f"m{each}" for each in range(999))
            # A header is read as Windows sees it, where a packing of bit-fields may not show. GCC's would then differ.
            pack = self.random.choice([0, 0, 0, 1, 2, 4, 8]) * windows
            word, body, self.leaves[f"R{number}"] = self.record(0)
            text = f"typedef {word} {{ {body} }} R{number};"
            self.texts.append(f"#pragma pack(push, {pack})\n{text}\n#pragma pack(pop)" if pack else text)

    def record(self, depth):
        word = self.random.choice(["struct"] * 3 + ["union"])
        members = [self.member(depth) for _ in range(self.random.randint(0, 5))]
        members.insert(self.random.randint(0, len(members)), self.member(depth, named=True))
        held = [leaves for _, leaves in members if leaves]
        leaves = self.random.choice(held) if word == "union" else [leaf for each in held for leaf in each]
        return word, " ".join(text for text, _ in members), leaves

    def member(self, depth, named=False):
        draw, name, ctype = self.random.random(), next(self.names), self.random.choice([*INTEGERS])
        bits, signed = INTEGERS[ctype]
        if draw < 0.1 and not named:
            # Compilers for Linux disagree on the registers for bits with no name.
            return f"{ctype} : {self.random.choice([0, self.random.randint(1, bits)]) * self.windows};", []
        if draw < 0.5:
            width = 4 if ctype == "SHADE" else self.random.randint(1, bits)
            return f"{ctype} {name} : {width};", [(name, self.value(min(width, bits), signed))]
        if draw < 0.6:
            return f"{self.random.choice(['float', 'double'])} {name};", [(name, self.random.randint(-99, 99) / 4)]
        if draw < 0.67:
            length = self.random.randint(1, 3)
            return f"{ctype} {name}[{length}];", [(f"{name}[{at}]", self.value(bits, signed)) for at in range(length)]
        if draw < 0.77 and depth < 2:
            word, body, leaves = self.record(depth + 1)
            return f"{word} {{ {body} }};", leaves
        if draw < 0.85 and (small := [key for key, leaves in self.leaves.items() if len(leaves) < 5]):
            inner = self.random.choice(small)
            return f"{inner} {name};", [(f"{name}.{path}", value) for path, value in self.leaves[inner]]
        return f"{ctype} {name};", [(name, self.value(bits, signed))]

    def value(self, bits, signed):
        return self.random.choice([(1 << bits) - 1, self.random.getrandbits(bits)]) - (signed << bits - 1)

    def header(self):
        functions = (
            f"API int size_{name}(void); API {name} make_{name}(void); {_checker(name)};" for name in self.leaves
        )
        return "\n".join([HEAD, *self.texts, *functions])

    def source(self):
        lines = ['#include "records.h"', "int _DllMainCRTStartup(void) { return 1; }"]  # it has no C library
        for name, leaves in self.leaves.items():
            values = [(path, value if isinstance(value, float) else f"{value % 2**64}ull") for path, value in leaves]
            stores = "".join(f"r.{path} = {value};" for path, value in values)
            tests = "".join(f" && r.{path} == {value}" for path, value in values)
            lines.append(f"int size_{name}(void) {{ return sizeof({name}) * 16 + _Alignof({name}); }}")
            lines.append(f"{name} make_{name}(void) {{ static {name} r; {stores} return r; }}")
            lines.append(f"{_checker(name)} {{ return before == 1 && after == 2.5{tests}; }}")
        return "\n".join(lines)


def _checker(name):
    return f"API int check_{name}(int before, {name} r, double after)"


def differences(module, leaves):
    for name, held in leaves.items():
        record, size, make, check = (getattr(module, f"{verb}{name}") for verb in ("", "size_", "make_", "check_"))
        if (ctypes.sizeof(record), ctypes.alignment(record)) != divmod(size(), 16):
            yield f"{name}: its size or alignment"
            continue
        ours, theirs = record(), make()
        for path, value in held:
            exec(f"r.{path} = value", {"r": ours, "value": value})
            if (found := eval(f"r.{path}", {"r": theirs})) != value:
                yield f"{name}.{path}: {found}, not {value}"
        if not check(1, ours, 2.5):
            yield f"{name}: by value"


if __name__ == "__main__":
    sys.path.insert(0, ".")
    records = importlib.import_module("records")
    records.library.load(Path("records.dll").absolute())
    plan = json.loads(Path("plan.json").read_bytes())
    print(*differences(records, plan), f"compared {len(plan)}", sep="\n")
