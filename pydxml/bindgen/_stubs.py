"""Which declarations are only stubs, on every processor or on some: those that were refused, and all that need them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydxml.bindgen._model import Alias, Api, Callback, Declaration, Function, Module, Opaque, Record, Table, Variable
from pydxml.bindgen._names import CORE_TYPES
from pydxml.raw import SCALARS

_PARTLY = {
    (True, False): "it is otherwise on x86, and is bound only for 64-bit processors",
    (False, True): "it is otherwise on ARM64, and is bound only for x64 and x86",
    (True, True): "it is otherwise on x86 and ARM64, and is bound only for x64",
}
_MARKS = "only_64_bit", "not_on_arm64"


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
        if item.missing or item.only_64_bit or item.not_on_arm64:
            reason = item.missing or _PARTLY[item.only_64_bit, item.not_on_arm64]
            yield LeftOut(name, item.place.file, item.place.line, reason)


def merge(x64: Sequence[Module], x86: Sequence[Module], arm64: Sequence[Module]) -> None:
    """One module serves every processor. x64's declarations stand, with x86's calling conventions."""
    others = [{name: item for module in modules for name, item in module.everything()} for modules in (x86, arm64)]
    rows = [(item, [each.get(name) for each in others]) for module in x64 for name, item in module.everything()]
    for item, theirs in rows:
        if isinstance(item, Function):
            convention = getattr(theirs[0], "convention", item.convention)
            for each in (item, *theirs):
                if isinstance(each, Function):
                    each.convention = convention
        elif isinstance(item, Record):
            records = [each for each in theirs if isinstance(each, Record)]
            item.pack = max(item.packs, key=lambda pack: sum(pack in each.packs for each in records), default=0)
            for each in records:
                each.pack = item.pack if item.pack in each.packs else each.pack
    marks = [[_differs(item, other) and not item.missing for other in theirs] for item, theirs in rows]
    for (item, _), marked in zip(rows, marks, strict=True):
        item.only_64_bit, item.not_on_arm64 = marked


def _differs(item: Declaration, other: Declaration | None) -> bool:
    if isinstance(item, Table) and isinstance(other, Table):
        return _outline(item) != _outline(other)
    return item != other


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
                elif _inherit_marks(api, item):
                    changed = True
    for table in (item for module in modules for item in module.declarations if isinstance(item, Table)):
        for at, method in enumerate(table.methods):
            _inherit_marks(api, method)
            if isinstance(stub := _stub_for(api, method), Function):
                table.methods[at] = stub


def make_stub(item: Function | Variable, reason: str) -> Function:
    slot = item.slot if isinstance(item, Function) else None
    return Function(item.name, item.place, "void", [], "stdcall", slot, missing=reason, c_name=item.c_name)


def _stub_for(api: Api, item: Declaration) -> Declaration | None:
    needed = item.holds() if isinstance(item, Table) else item.needs()
    unknown = [name for name in needed if name not in api.declarations and name not in (*SCALARS, *CORE_TYPES)]
    # An alias of a stub is that stub.
    lacking = [] if isinstance(item, Alias) and item.target.isidentifier() else item.holds()
    lacking = [*unknown, *(name for name in lacking if isinstance(api.resolve(name), Opaque))]
    if not lacking:
        return None
    reason = f"it needs {lacking[0]}, which is left out"
    if isinstance(item, Function | Variable) and not isinstance(item, Callback):
        return make_stub(item, reason)
    return Opaque(item.name, item.place, missing=reason)


def _inherit_marks(api: Api, item: Declaration) -> bool:
    """Mark it for the processors that lack what it holds. Returns whether that is news."""
    held = [api.declarations[name] for name in item.holds() if name in api.declarations]
    new = [mark for mark in _MARKS if not getattr(item, mark) and any(getattr(each, mark) for each in held)]
    for mark in new:
        setattr(item, mark, True)
    return bool(new)
