"""Which declarations are only stubs, on every processor or on x86: those that were refused, and all that need them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydxml.bindgen._model import Alias, Api, Callback, Declaration, Function, Module, Opaque, Record, Table
from pydxml.bindgen._names import CORE_TYPES
from pydxml.raw import SCALARS


class LeftOut(NamedTuple):
    """A declaration that is only a stub, and why."""

    name: str
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.name}: {self.reason}"


def left_out(module: Module) -> Iterator[LeftOut]:
    for name, item in module.everything():
        if item.missing or item.only_64_bit:
            reason = item.missing or "it is otherwise on x86, and is bound only for 64-bit processors"
            yield LeftOut(name, item.place.file, item.place.line, reason)


def merge(wide: Sequence[Module], narrow: Sequence[Module]) -> None:
    """One module serves every processor. The 64-bit declarations stand, with x86's calling conventions."""
    others = {name: item for module in narrow for name, item in module.everything()}
    pairs = [(item, others.get(name)) for module in wide for name, item in module.everything()]
    for item, other in pairs:
        if isinstance(item, Function) and isinstance(other, Function):
            item.convention = other.convention
        elif isinstance(item, Record) and isinstance(other, Record):
            item.pack = other.pack = next((pack for pack in item.packs if pack in other.packs), item.pack)
            item.only_64_bit = item.pack not in other.packs  # which makes the two differ below
    for item, other in pairs:
        if isinstance(item, Table) and isinstance(other, Table):
            differs = _outline(item) != _outline(other)
        else:
            differs = item != other
        item.only_64_bit = differs and not item.missing


def _outline(table: Table) -> list[object]:
    return [table.holds(), getattr(table, "iid", None), *((method.name, method.slot) for method in table.methods)]


def spread(api: Api, modules: Sequence[Module]) -> None:
    """Make a stub of all that holds one, or that names what nothing declares."""
    changed = True
    while changed:
        changed = False
        for module in modules:
            for at, item in enumerate(module.declarations):
                if stub := _stub_for(api, item):
                    module.declarations[at] = api.declarations[item.name] = stub
                    changed = True
                elif not item.only_64_bit and _holds_only_64_bit(api, item):
                    item.only_64_bit = changed = True
    for table in (item for module in modules for item in module.declarations if isinstance(item, Table)):
        for at, method in enumerate(table.methods):
            method.only_64_bit |= _holds_only_64_bit(api, method)
            if isinstance(stub := _stub_for(api, method), Function):
                table.methods[at] = stub


def make_stub(function: Function, reason: str) -> Function:
    return Function(
        function.name, function.place, "void", [], "stdcall", function.slot, missing=reason, c_name=function.c_name
    )


def _stub_for(api: Api, item: Declaration) -> Declaration | None:
    needed = item.holds() if isinstance(item, Table) else item.needs()
    unknown = [name for name in needed if name not in api.declarations and name not in (*SCALARS, *CORE_TYPES)]
    # An alias of a stub is that stub.
    lacking = [] if isinstance(item, Alias) and item.target.isidentifier() else item.holds()
    lacking = [*unknown, *(name for name in lacking if isinstance(api.resolve(name), Opaque))]
    if not lacking:
        return None
    reason = f"it needs {lacking[0]}, which is left out"
    if isinstance(item, Function) and not isinstance(item, Callback):
        return make_stub(item, reason)
    return Opaque(item.name, item.place, missing=reason)


def _holds_only_64_bit(api: Api, item: Declaration) -> bool:
    return any(name in api.declarations and api.declarations[name].only_64_bit for name in item.holds())
