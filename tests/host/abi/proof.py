"""Puts the two sides together: the compiler's facts, the raw modules' facts, and where they differ."""

import json
import subprocess
import sys
from functools import cache

from tests.host.abi.compiler import Compiler
from tests.host.abi.declarations import declarations
from tests.host.abi.measure import measure
from tests.host.abi.modules import (
    CORRECTED,
    DEFINE,
    HEADERS,
    NOT_API,
    POINTERS,
    ROOT,
    SEPARATE,
    UNNAMED,
    include_folders,
    modules_for,
)
from tests.host.abi.targets import LINUX_X64, WINDOWS_X64

# The hand-written module that declares the system's structs and IUnknown for the generated ones.
CORE = "_declare"


def reflect(target, *, python=(sys.executable,), impersonate=True, package_in=ROOT):
    """{module: facts} of pydxml.raw, in a process of its own."""
    modules = [CORE, *modules_for(target), *["winerror"] * target.windows]
    code = f"import sys; sys.path.insert(0, {str(package_in)!r}); import tests.host.abi.reflect as r; r.main()"
    command = [*python, "-c", code, *["--as", target.name] * impersonate, *modules]
    return json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


class Proof:
    def __init__(self, folder):
        self._folder = folder
        self.compiler, self.declared, self.measured = map(cache, (self.compiler, self.declared, self.measured))
        self.reflected = cache(reflect)

    def compiler(self, target):
        folder = self._folder / target.name
        folder.mkdir()
        first = [h for module in modules_for(target) for h in HEADERS[module] if h in (HEADERS[module][0], *SEPARATE)]
        return Compiler(target, folder, first, include_folders(target), DEFINE)

    def declared(self, target):
        """{header: nodes}. The three Windows targets declare the same names, so they share one list."""
        listed_for = WINDOWS_X64 if target.windows else LINUX_X64
        return declarations(self.compiler(target)) if target == listed_for else self.declared(listed_for)

    def measured(self, target):
        declared = self.declared(target)
        modules = {
            module: [node for header in HEADERS[module] for node in declared[header] if node.get("name") not in NOT_API]
            for module in modules_for(target)
        }
        # The system headers are far more than we bind, so here our own names say what to measure.
        reflected = self.reflected(target)
        modules[CORE] = _system_nodes(reflected[CORE], target)
        if target.windows:
            modules["d3d11"] += _system_nodes(["SIZE.cx", "SIZE.cy"], target)[1:]
            modules["winerror"] = [{"kind": "HResult", "name": name} for name in reflected["winerror"]]
        return measure(self.compiler(target), modules)

    def differences(self, target, reflected=None):
        """One line for each fact that is wrong, missing from a module, or in a module but in no header."""
        measured, reflected = self.measured(target), reflected or self.reflected(target)
        everything = {key: fact for facts in measured.values() for key, fact in facts.items()} | CORRECTED
        everything |= POINTERS
        # Some interfaces have their GUID only as a constant beside them.
        everything = {
            f"__uuidof({key[4:]})": fact for key, fact in everything.items() if key[:4] == "IID_"
        } | everything
        lines = []
        for module, ours in reflected.items():
            wanted = [key for key, fact in measured[module].items() if not _needs_no_name(key, fact)]
            lines += [f"{module}: {key} is missing" for key in wanted if key not in ours]
            for key, fact in ours.items():
                if key not in everything:
                    if key not in UNNAMED and (target.windows or key not in _NOT_ON_WSL):
                        lines.append(f"{module}: {key} is in no header")
                elif not _agree(everything[key], fact, target):
                    lines.append(f"{module}: {key} is {fact}, but the compiler says {everything[key]}")
        return lines


_NOT_ON_WSL = ("LARGE_INTEGER.LowPart", "LARGE_INTEGER.HighPart")


def _needs_no_name(key, fact):
    """MIDL's version macros, the tag in `typedef enum _X {} X`, and typedefs of pointers, which are all addresses."""
    return key.startswith(("__REQUIRED_", "type _")) or (key.startswith("type ") and fact.startswith("p"))


def _system_nodes(facts, target):
    def member(kind, name, *types):
        parameters = [{"kind": "ParmVarDecl", "type": {"qualType": spelling}} for spelling in types]
        return {"kind": kind, "name": name, "virtual": True, "inner": parameters}

    def record(name, inner, polymorphic):
        data = {"isPolymorphic": polymorphic}
        return {
            "kind": "CXXRecordDecl",
            "id": name,
            "name": name,
            "completeDefinition": True,
            "definitionData": data,
            "inner": inner,
        }

    records = {}
    for key in facts:
        if "." in key and (target.windows or key not in _NOT_ON_WSL):
            name, field = key.split(".")
            records.setdefault(name, []).append(member("FieldDecl", field))
    methods = [("QueryInterface", "REFIID", "void**"), ("AddRef",), ("Release",)]
    inner = [{"kind": "UuidAttr"}, *(member("CXXMethodDecl", *method) for method in methods)]
    unknown = record("IUnknown", inner, polymorphic=True)
    return [unknown, *(record(name, inner, polymorphic=False) for name, inner in records.items())]


def _agree(expected, ours, target):
    match expected, ours:
        case {"enum member": value}, int():
            # MSVC makes every plain enum an int, so 0xFFFFFFFF is -1 there. Linux has the exact value.
            return ours == value or (target.windows and ours == value % 2**32)
        case dict(), dict():
            return expected.keys() == ours.keys() and all(_agree(expected[key], ours[key], target) for key in ours)
        case list(), list():
            return len(expected) == len(ours) and all(
                _agree(*pair, target) for pair in zip(expected, ours, strict=True)
            )
        case str(), str() if expected[1:] == ours[1:] and ours[:1] in "iu":
            # An enum may have either sign; WSL's BOOL is unsigned where Windows' is signed.
            return expected[0] in (ours[0] + "e" if target.windows else "iue")
    return type(expected) is type(ours) and expected == ours
