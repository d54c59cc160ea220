"""What a compiler makes of a class: the slots of its methods, and the places of its fields."""

from collections.abc import Iterator, Mapping, Sequence

from pydxml.bindgen._libclang import Cursor, Type, children, is_anonymous_member, kind, refuse
from pydxml.bindgen._model import Declaration, Measured, Module, Opaque, Record
from pydxml.bindgen._sizes import Layout, Sizes, Target
from pydxml.raw import CType

RECORDS = ("STRUCT_DECL", "UNION_DECL", "CLASS_DECL")
_PACKS = (0, 8, 4, 2, 1)


def bases(record: Cursor) -> list[Cursor]:
    return [base.type.get_canonical().get_declaration() for base in children(record, "CXX_BASE_SPECIFIER")]


def is_interface(record: Cursor) -> bool:
    return bool(_virtual_methods(record)) or any(map(is_interface, bases(record)))


def _virtual_methods(record: Cursor) -> list[Cursor]:
    members = children(record, "CXX_METHOD", "DESTRUCTOR", "CONVERSION_FUNCTION")
    return [member for member in members if member.is_virtual_method()]


def slots(interface: Cursor) -> list[Cursor]:
    """The vtable as Microsoft's compiler lays it out.

    A method that is declared again keeps the slot it inherits. Overloads stand together, last first, where their name
    first appears.
    """
    inherited = [method for base in bases(interface) for method in slots(base)]
    groups: dict[str, list[Cursor]] = {member.spelling: [] for member in children(interface, "CXX_METHOD")}
    known = {_identity(method) for method in inherited if method.spelling in groups}
    for method in _virtual_methods(interface):
        if kind(method) != "CXX_METHOD":
            refuse(method, "compilers disagree on the slots of a virtual destructor or conversion")
        if not known or _identity(method) not in known:
            groups[method.spelling].insert(0, method)
    return [*inherited, *(method for group in groups.values() for method in group)]


def _identity(method: Cursor) -> tuple[object, ...]:
    """What a method shares with the one it overrides. That is not its whole type: the SDK's STDMETHOD adds nothrow."""
    parameters = method.type.get_canonical().argument_types()
    return method.spelling, method.is_const_method(), *(each.spelling for each in parameters)


def members(record: Type, start: int = 0) -> Iterator[tuple[Cursor, int]]:
    """Each field with its first bit, those of the base and of anonymous members too."""
    for base in bases(record.get_declaration()):
        yield from members(base.type, start)
    for field in record.get_fields():
        bit, ctype = start + field.get_field_offsetof(), field.type.get_canonical()
        if kind(ctype) == "RECORD" and is_anonymous_member(ctype.get_declaration()):
            yield from members(ctype, bit)
        else:
            yield field, bit


def measured(record: Type, pointer_size: int) -> Measured:
    def width(field: Cursor) -> int:
        if field.is_bitfield():
            return int(field.get_bitfield_width())
        return 8 * (pointer_size if is_reference(field.type) else max(0, int(field.type.get_size())))

    fields = [(bit, width(field)) for field, bit in members(record) if width(field) or not field.is_bitfield()]
    return Measured(record.get_size(), record.get_align(), fields)


def is_reference(ctype: Type) -> bool:
    return kind(ctype.get_canonical()) in ("LVALUEREFERENCE", "RVALUEREFERENCE")


def prove(modules: Sequence[Module], others: Mapping[str, Declaration], target: Target) -> None:
    """Find each packing under which the raw layer gives a record the compiler's layout. With none, it is a stub."""
    own = {item.name: item for module in modules for item in module.declarations}
    # A member has the size that the compiler gave it, or else it becomes a stub, and its holder with it.
    known = {
        name: Layout(*item.measured[:2]) for name, item in own.items() if isinstance(item, Record) and item.measured
    }
    sizes = Sizes({**others, **own}, target, known)
    for module in modules:
        for at, item in enumerate(module.declarations):
            if not isinstance(item, Record) or not all(sizes.of(field.type) for field in item.fields):
                continue
            item.packs = tuple(pack for pack in _PACKS if _predicted(item, pack, sizes) == item.measured)
            if item.packs:
                item.pack = item.packs[0]
            else:
                reason = "ctypes cannot give it the compiler's layout or alignment"
                module.declarations[at] = Opaque(item.name, item.place, missing=reason)


def _predicted(record: Record, pack: int, sizes: Sizes) -> Measured:
    layout, fields = sizes.record(record.fields, record.union, pack), []
    assert layout is not None
    for field in record.fields:
        bits, whole = CType.parse(field.type).bits, sizes.of(field.type)
        assert whole is not None
        fields += [(layout.fields[field.name].bit, 8 * whole.size if bits is None else bits)] * (bits != 0)
    return Measured(layout.size, layout.alignment, fields)
