"""A program that imports generated modules, and prints how ctypes lays them out: `--verify`'s Python side.

It reads a request as JSON, and prints {module: {type: {fact: value}}}. It runs in a process of its own, because it
gives ctypes the primitive types of a Windows target before pydxml is imported.
"""

import ctypes
import importlib
import json
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeAlias

Facts: TypeAlias = Iterator[tuple[str, object]]

_ON_WINDOWS = sys.platform == "win32"
_RECORDS = (ctypes.Structure, ctypes.Union)


class _Uncalled:
    """Stands for a Windows function type. The core makes a few as it is imported, and nothing here calls them."""

    def __init__(self, *target: object) -> None:
        pass


def _pass_for_windows(pointer_size: int) -> None:
    """Windows aligns each primitive to its size on every processor, so only their sizes need changing."""

    def integer(name: str, size: int) -> type:
        simple: Any = ctypes.c_int.__base__
        return type(simple)(name, (simple,), {"_type_": {2: "H", 4: "I", 8: "Q"}[size]})  # type: ignore[no-any-return]

    changes: dict[str, object] = {}
    if pointer_size != ctypes.sizeof(ctypes.c_void_p):
        changes |= {name: integer(name, pointer_size) for name in ("c_void_p", "c_size_t", "c_ssize_t")}
    if not _ON_WINDOWS:
        changes |= {"c_long": ctypes.c_int32, "c_ulong": ctypes.c_uint32, "c_wchar": integer("c_wchar", 2)}
        changes |= {"WINFUNCTYPE": lambda *types: _Uncalled}
    vars(ctypes).update(changes)
    vars(sys)["platform"] = "win32"


def _forget_pydxml() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "pydxml"]:
        del sys.modules[name]


def _facts(value: Any, raw: Any, is_whole: bool) -> Facts:
    if not isinstance(value, type):
        return
    if issubclass(value, raw.Interface | raw.Table):
        yield from _slots(value)
    elif not issubclass(value, raw.Opaque):
        yield from (("size", ctypes.sizeof(value)), ("alignment", ctypes.alignment(value)))
        if is_whole and issubclass(value, _RECORDS):
            yield from _fields(value, 0)


def _fields(record: Any, start: int) -> Iterator[tuple[str, int]]:
    for name, stored, bits in record._members_:
        offset = start + getattr(record, name).offset
        if name in getattr(record, "_anonymous_", ()):
            yield from _fields(stored, offset)
        elif bits:
            filled = record()
            getattr(record, name).__set__(filled, -1)
            mask = int.from_bytes(bytes(filled), "little")
            yield f"{_unmangled(name, record)} first bit", 8 * start + (mask & -mask).bit_length() - 1
            yield f"{_unmangled(name, record)} width", mask.bit_count()
        else:
            yield f"{_unmangled(name, record)} offset", offset
            yield f"{_unmangled(name, record)} size", ctypes.sizeof(stored)


def _slots(wrapper: type) -> Facts:
    # Taken from the class itself, a method would be built, and that needs the real target.
    members = [(base, *entry) for base in wrapper.__mro__ for entry in vars(base).items() if hasattr(entry[1], "slot")]
    yield "number of slots", max((member.slot + 1 for *_, member in members), default=0)
    for base, name, member in members:
        if base is wrapper:
            yield f"{_unmangled(name, base)} slot", member.slot
            if signature := getattr(member, "signature", None):  # a stub has none
                stored = (each.type.storage(member.namespace) for each in signature.parameters)
                yield f"{_unmangled(name, base)} argument sizes", [*map(ctypes.sizeof, stored)]


def _unmangled(name: str, owner: type) -> str:
    prefix = f"_{owner.__name__.lstrip('_')}"
    return name.removeprefix(prefix) if name.startswith(f"{prefix}__") else name


def main() -> None:
    request = json.load(sys.stdin)
    sys.path.insert(0, request["root"])
    importlib.import_module("pydxml.raw").IUnknown  # noqa: B018 (what the core imports must see the true platform)
    _forget_pydxml()
    _pass_for_windows(request["pointer_size"])
    sys.pycache_prefix = request["empty_folder"]  # a cached module may be older than its text

    raw = importlib.import_module("pydxml.raw")
    package = raw if request["is_ours"] else sys.modules.setdefault("pydxml_verified", ModuleType("pydxml_verified"))
    package.__path__ = [request["folder"], *getattr(package, "__path__", ())]
    found = {}
    for name, wanted in request["modules"].items():
        module = vars(importlib.import_module(f"{package.__name__}.{name}"))
        found[name] = {each: dict(_facts(module.get(each), raw, is_whole)) for each, is_whole in wanted.items()}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
