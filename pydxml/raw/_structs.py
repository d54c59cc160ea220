"""Structs and unions: ctypes records that are declared field by field."""

import ctypes
import sys
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, dataclass_transform

from ._bit_fields import BitField, DeclaredMember, with_bytes_for_bits
from ._by_value import checked_record
from ._ctype import CType, Namespace
from ._errors import ArgumentError, ArgumentTypeError
from ._fields import (
    AnonymousField,
    ConvertedField,
    CountedField,
    Inline,
    Pointer,
    PromotedField,
    has_pointers,
    packing_of,
)
from ._showing import record_doc, record_repr


class _Declared(NamedTuple):
    type: str
    inside: str
    size_is: str = ""
    bytes: str = ""


def field(ctype: str, inside: str = "", *, size_is: str = "", bytes: str = "") -> Any:
    """Declare a field by its C type. `inside` names the anonymous members around it: "union", "union2.struct".

    For a pointer, `size_is` or `bytes` names the field that holds its length.
    """
    return _Declared(ctype, inside, size_is, bytes)


def _record_copy(self: Any, memo: object = None) -> Any:
    """As assignment copies in C: pointers are not followed. ctypes makes an array keep alive what its items did."""
    record: Any = type(self)
    return (record * 1)(self)[0] if has_pointers(record) else record.from_buffer_copy(self)


def _record_reduce(self: Any) -> tuple[Any, ...]:
    record: Any = type(self)
    if has_pointers(record):
        raise ArgumentTypeError(f"{record.__name__} holds pointers or handles, so it cannot be pickled")
    return record.from_buffer_copy, (bytes(self),)


def _record_init(self: Any, /, *values: Any, **fields: Any) -> None:
    """For a record with counts or bit-fields. ctypes' own is quicker."""
    record = type(self)
    names = [name for base in reversed(record.__mro__) for name, _, _ in vars(base).get("_members_", ())]
    if len(values) > len(names):
        raise ArgumentTypeError(f"{record.__name__} has {len(names)} fields, not {len(values)}")
    if twice := fields.keys() & names[: len(values)]:
        raise ArgumentTypeError(f"{record.__name__}.{min(twice)} is given twice")
    given = dict(zip(names, values, strict=False)) | fields
    for name, value in given.items():
        setattr(self, name, value)
    for pointer in record._counted_:
        if pointer.count in given:
            setattr(self, pointer.count, given[pointer.count])
        elif (length := pointer.length(given.get(pointer.name))) and length != (count := getattr(self, pointer.count)):
            raise ArgumentError(f"{pointer.where} is {length} long, but another field makes {pointer.count} {count}")


def _lay_out(record: Any, declared: dict[str, _Declared], namespace: Namespace) -> None:
    members: list[DeclaredMember] = []
    converted: list[tuple[type[ConvertedField], str, CType]] = []
    anonymous, pack = {}, getattr(record, "_pack_", 0)
    for group, run in groupby(declared.items(), lambda member: member[1].inside.partition(".")[0]):
        if group:
            base = Union if group.startswith("union") else Struct
            inner = {name: _Declared(each.type, each.inside.partition(".")[2]) for name, each in run}
            body = {**inner, "__module__": record.__module__, **packing_of(pack)}
            member = anonymous[f"_{group}"] = declare_record(type(base), record.__name__, (base,), body, namespace)
            members.append((f"_{group}", member, None))
            converted.append((AnonymousField, f"_{group}", CType(group)))
            converted += [(PromotedField, name, CType(f"_{group}")) for name in inner if name in member._converted]
            continue
        for name, each in run:
            ctype = CType.parse(each.type)
            stored = ctype.storage(namespace)
            members.append((name, stored, ctype.bits))
            if ctype.lengths:
                converted.append((Inline, name, ctype))
            elif stored is ctypes.c_void_p:
                converted.append((Pointer, name, ctype))
            elif getattr(stored, "_converted", None):
                converted.append((ConvertedField, name, ctype))
    if anonymous:
        record._anonymous_ = list(anonymous)
    _place(record, members, pack)
    record._converted = {name for _, name, _ in converted}
    for kind, name, ctype in converted:
        setattr(record, name, kind(record, name, ctype, namespace))
    for group, member in anonymous.items():
        for name, found in vars(member).items():
            if type(found) is BitField:
                setattr(record, name, found.moved(getattr(record, group).offset))


def _place(record: Any, members: list[DeclaredMember], pack: int) -> None:
    record._members_ = [each for each in members if each[2] != 0]
    if all(bits is None for _, _, bits in members):
        record._fields_ = [each[:2] for each in members]
        return
    record._fields_, firsts = with_bytes_for_bits(members, union=issubclass(record, Union), pack=pack)
    start = 8 * getattr(record, record._fields_[0][0]).offset  # past those of a base class
    for name, stored, bits in members:
        if bits:
            setattr(record, name, BitField(f"{record.__name__}.{name}", stored, start + firsts[name], bits))
    if "__init__" not in vars(record):
        record.__init__ = _record_init


def declare_record(meta: Any, name: str, bases: tuple[type, ...], body: Namespace, namespace: Namespace) -> Any:
    declared = {key: value for key, value in body.items() if type(value) is _Declared}
    # Without a __dict__, a misspelt field raises.
    rest = {"__slots__": (), **{key: value for key, value in body.items() if key not in declared}}
    rest |= packing_of(rest.get("_pack_", 0))
    if declared:
        types = {key: each.type for key, each in declared.items() if not each.type.endswith(":0")}
        rest |= {"_types_": types, "_namespace_": namespace}
    if counted := [(key, each) for key, each in declared.items() if each.size_is or each.bytes]:
        rest.setdefault("__init__", _record_init)
    record = meta.__base__.__new__(meta, name, bases, rest)
    meta.__base__.__init__(record, name, bases, rest)
    if declared:
        _lay_out(record, declared, namespace)
    for key, each in counted:
        setattr(record, key, CountedField(vars(record)[key], each.size_is or each.bytes, bool(each.bytes)))
        record._counted_ = *record._counted_, vars(record)[key]
    return record


def _new_record(meta: Any, name: str, bases: tuple[type, ...], body: Namespace) -> Any:
    return declare_record(meta, name, bases, body, sys._getframe(1).f_globals)


if TYPE_CHECKING:

    @dataclass_transform(eq_default=False)
    class Struct(ctypes.Structure): ...

    @dataclass_transform(eq_default=False)
    class Union(ctypes.Union): ...

else:

    def _record_base(name, base):
        # From Python 3.13 ctypes sets a type up in __init__, which declare_record has called already.
        of_types = {"__new__": _new_record, "__init__": lambda *_: None, "__doc__": property(record_doc)}
        meta = type(f"{name}Type", (type(base),), of_types)
        body = {
            "__module__": __name__,
            "__doc__": f"A C {name.lower()}, built by position or keyword. Fields left out are zero.",
            "__slots__": ("__weakref__",),
            "_types_": {},
            "_counted_": (),
            "__repr__": record_repr,
            "__copy__": _record_copy,
            "__deepcopy__": _record_copy,
            "__reduce__": _record_reduce,
            "from_param": classmethod(checked_record),
            "_as_parameter_": property(ctypes.byref),  # so that a pointer parameter takes the record itself
        }
        return meta(name, (base,), body)

    Struct = _record_base("Struct", ctypes.Structure)
    Union = _record_base("Union", ctypes.Union)
