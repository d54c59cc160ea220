"""Turns the cursors of one module's declarations into the model."""

import keyword
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NoReturn

from pydxml.raw._ctype import SCALARS
from tools.bindgen import libclang
from tools.bindgen.libclang import Cursor, Type, annotations, kind, place
from tools.bindgen.model import (
    Alias,
    BindgenError,
    Callback,
    Constant,
    Enum,
    Field,
    Function,
    Guid,
    Interface,
    Module,
    Opaque,
    Parameter,
    Record,
    Table,
    Unbound,
)

RECORDS = ("STRUCT_DECL", "UNION_DECL", "CLASS_DECL")
TYPEDEFS = ("TYPEDEF_DECL", "TYPE_ALIAS_DECL")
_CODE = ("CXX_METHOD", "CONSTRUCTOR", "DESTRUCTOR", "CONVERSION_FUNCTION", "FUNCTION_TEMPLATE", "CLASS_TEMPLATE")
_NOTHING = ("STATIC_ASSERT", "CXX_ACCESS_SPEC_DECL", "CXX_BASE_SPECIFIER", "USING_DECLARATION", "FRIEND_DECL")
_POINTERS = {"POINTER": "*", "LVALUEREFERENCE": "&"}


def refuse(cursor: Cursor, what: str) -> NoReturn:
    raise BindgenError(f"cannot translate {what}", place(cursor))


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def read_guid(variable: Cursor) -> str | None:
    """The text of a GUID that is initialised with braces."""

    def numbers(cursor: Cursor) -> Iterator[object]:
        for child in cursor.get_children():
            if kind(child) == "INIT_LIST_EXPR":
                yield from numbers(child)
            elif kind(cursor) == "INIT_LIST_EXPR":
                yield libclang.evaluate(child)

    values = [value for value in numbers(variable) if isinstance(value, int)]
    if len(values) != 11:
        return None
    tail = bytes(values[3:]).hex()
    return f"{values[0]:08x}-{values[1]:04x}-{values[2]:04x}-{tail[:4]}-{tail[4:]}"


def virtual_methods(record: Cursor) -> list[Cursor]:
    return [c for c in record.get_children() if kind(c) in ("CXX_METHOD", "DESTRUCTOR") and c.is_virtual_method()]


def bases(record: Cursor) -> list[Cursor]:
    specifiers = [child for child in record.get_children() if kind(child) == "CXX_BASE_SPECIFIER"]
    return [specifier.type.get_canonical().get_declaration() for specifier in specifiers]


def is_interface(record: Cursor) -> bool:
    return bool(virtual_methods(record)) or any(map(is_interface, bases(record)))


def _function_behind(ctype: Type) -> Type | None:
    """The function type that a type points to or is, if it is spelt out here rather than named by a typedef."""
    if kind(ctype) == "POINTER":
        ctype = ctype.get_pointee()
    is_function = kind(ctype.get_canonical()) == "FUNCTIONPROTO" and kind(ctype) not in ("ELABORATED", "TYPEDEF")
    return ctype if is_function else None


def _is_function_pointer(field: Cursor) -> bool:
    return kind(field.type) == "POINTER" and _function_behind(field.type) is not None


class Reader:
    """Adds declarations to a module. `names` has the Python name of each struct and enum, by its canonical cursor."""

    def __init__(
        self, module: Module, names: dict[int, str], renames: dict[str, str], is_ours: Callable[[Cursor], bool]
    ) -> None:
        self.module, self.names, self.renames, self.is_ours = module, names, renames, is_ours
        self.add = module.declarations.append
        self.seen: set[str] = set()

    def read(self, cursor: Cursor) -> None:
        what = kind(cursor)
        if what in RECORDS:
            self._record(cursor)
        elif what == "ENUM_DECL":
            self._enum(cursor)
        elif what in TYPEDEFS:
            self._typedef(cursor)
        elif what == "VAR_DECL":
            self._variable(cursor)
        elif what == "FUNCTION_DECL" and not libclang.is_inline(cursor):
            self._export(cursor)
        elif what in ("FUNCTION_DECL", *_CODE):
            self._leave(cursor, cursor.spelling)
        elif what not in _NOTHING and not cursor.kind.is_attribute():
            refuse(cursor, f"the {what.lower().replace('_', ' ')} {cursor.spelling}")

    def _leave(self, cursor: Cursor, name: str) -> None:
        reason = "template" if "TEMPLATE" in kind(cursor) else "inline code"
        self.module.unbound.append(Unbound(name, place(cursor), reason))

    def _is_new(self, name: str) -> bool:
        new = name not in self.seen
        self.seen.add(name)
        return new

    def name(self, declaration: Cursor) -> str:
        return self.names.get(declaration.canonical.hash) or str(declaration.spelling)

    def spell(self, ctype: Type, at: Cursor) -> str:
        """A type as the model's text. Typedefs of pointers are resolved, so that every `*` shows."""
        what, const = kind(ctype), "const " * ctype.is_const_qualified()
        if what == "ELABORATED":
            return self._qualify(const, self.spell(ctype.get_named_type(), at))
        if what == "TYPEDEF":
            typedef = ctype.get_declaration()
            name, underlying = typedef.spelling, typedef.underlying_typedef_type
            hides_shape = kind(ctype.get_canonical()) in (*_POINTERS, "CONSTANTARRAY", "VOID")
            if name in SCALARS or _function_behind(underlying) or (self.is_ours(typedef) and not hides_shape):
                return f"{const}{name}"
            return self._qualify(const, self.spell(underlying, at))
        if what in _POINTERS:
            pointee = self.spell(ctype.get_pointee(), at)
            if kind(ctype.get_pointee().get_canonical()) == "FUNCTIONPROTO":
                return pointee
            if "[" not in pointee:
                return self._qualify(const, pointee + _POINTERS[what])
        elif what == "CONSTANTARRAY":
            element, bracket, lengths = self.spell(ctype.element_type, at).partition("[")
            return f"{element}[{ctype.element_count}]{bracket}{lengths}"
        elif what in ("RECORD", "ENUM") and ctype.get_num_template_arguments() < 0:
            if self.name(ctype.get_declaration()).isidentifier():
                return f"{const}{self.name(ctype.get_declaration())}"
        elif (name := ctype.spelling.replace("const ", "").replace("volatile ", "")) in SCALARS:
            return f"{const}{self.renames.get(name, name)}"
        refuse(at, f"the type {ctype.spelling}")

    @staticmethod
    def _qualify(const: str, text: str) -> str:
        if not const or text.endswith((" const", "&")):
            return text
        return f"{text} const" if text.endswith("*") else f"const {text.removeprefix('const ')}"

    def _type_of(self, cursor: Cursor, owner: str) -> str:
        """A field's or parameter's type. A function pointer that has no name gets one from where it stands."""
        if function := _function_behind(cursor.type):
            name = f"{owner}_{cursor.spelling or 'function'}"
            self.add(self._function(Callback, name, cursor, function))
            return name
        return self.spell(cursor.type, cursor).removesuffix(" const")

    def _function(self, make: type[Function], name: str, cursor: Cursor, ctype: Type) -> Function:
        convention = libclang.convention(ctype)
        if ctype.get_canonical().is_function_variadic() or convention is None:
            refuse(cursor, f"{name}: it is variadic, or has an unusual calling convention")
        declared = [child for child in cursor.get_children() if kind(child) == "PARM_DECL"]
        if len(declared) != len(ctype.get_canonical().argument_types()):
            refuse(cursor, f"{name}: its parameters are not where they are expected")
        parameters = [self._parameter(child, index, name) for index, child in enumerate(declared)]
        result = _result_type(ctype)
        self._check_by_value(result, cursor, is_result=True)
        return make(name, place(cursor), self.spell(result, cursor).removesuffix(" const"), parameters, convention)

    def _parameter(self, cursor: Cursor, index: int, owner: str) -> Parameter:
        unnamed = not cursor.spelling or cursor.spelling.startswith("__MIDL")
        name = f"arg{index}" if unnamed else python_name(cursor.spelling.lstrip("_"))
        self._check_by_value(cursor.type, cursor, is_result=False)
        if kind(cursor.type) == "INCOMPLETEARRAY":
            return Parameter(name, f"{self.spell(cursor.type.element_type, cursor)}*", annotations(cursor))
        element, _, length = self._type_of(cursor, owner).partition("[")
        if "[" in length:
            refuse(cursor, f"the parameter {name}, an array of arrays")
        if not length:
            return Parameter(name, element, annotations(cursor))
        way = "_Out_writes_" if any("_Out" in text for text in annotations(cursor)) else "_In_reads_"
        sized = element.startswith("const ") or annotations(cursor)
        return Parameter(name, f"{element}*", [f"{way}({length[:-1]})"] if sized else [])

    def _check_by_value(self, ctype: Type, at: Cursor, is_result: bool) -> None:
        record = ctype.get_canonical()
        if kind(record) != "RECORD":
            return
        if record.get_size() <= 0 or is_interface(record.get_declaration()):
            refuse(at, f"{ctype.spelling} by value")
        parts = [record.get_declaration(), *record.get_declaration().walk_preorder()]
        if not is_result and any(
            kind(p) == "UNION_DECL" or (kind(p) == "FIELD_DECL" and p.is_bitfield()) for p in parts
        ):
            refuse(at, f"{ctype.spelling} by value: ctypes cannot pass unions or bit-fields")

    def _export(self, cursor: Cursor) -> None:
        if cursor.mangled_name.lstrip("_").startswith("Z") and not cursor.spelling.lstrip("_").startswith("Z"):
            refuse(cursor, f'{cursor.spelling}: it is not extern "C", so its exported name depends on the compiler')
        if self._is_new(cursor.spelling):
            self.add(self._function(Function, cursor.spelling, cursor, cursor.type))

    def _typedef(self, cursor: Cursor) -> None:
        name, underlying = cursor.spelling, cursor.underlying_typedef_type
        if name in SCALARS:
            return
        if function := _function_behind(underlying):
            if self._is_new(name):
                self.add(self._function(Callback, name, cursor, function))
            return
        target = self.spell(underlying, cursor).removeprefix("const ")
        if target != name and self._is_new(name):
            self.add(Alias(name, place(cursor), target))

    def _variable(self, cursor: Cursor) -> None:
        name, definition = cursor.spelling, cursor.get_definition()
        if definition is not None and definition != cursor:
            return
        if cursor.type.get_canonical().spelling == "const _GUID":
            value = read_guid(cursor)
            if value or name.startswith("IID_"):
                if self._is_new(name):
                    self.add(Guid(name, place(cursor), value or ""))  # without a value it is its interface's
                return
            if copied := [child for child in cursor.walk_preorder() if kind(child) == "DECL_REF_EXPR"]:
                self.add(Alias(name, place(cursor), copied[0].spelling))
                return
        elif cursor.type.spelling == "RPC_IF_HANDLE":
            return  # MIDL's bookkeeping, which no DLL exports
        elif cursor.type.is_const_qualified() and (number := libclang.evaluate(cursor)) is not None:
            self.add(Constant(name, place(cursor), number, libclang.is_hexadecimal(cursor)))
            return
        refuse(cursor, f"the variable {name}: it is not a constant number, string or GUID")

    def _enum(self, cursor: Cursor) -> None:
        if not cursor.is_definition():
            return
        members = [
            Constant(python_name(child.spelling), place(child), child.enum_value, libclang.is_hexadecimal(child))
            for child in cursor.get_children()
            if kind(child) == "ENUM_CONSTANT_DECL"
        ]
        name, stored = self.name(cursor), self.spell(cursor.enum_type, cursor)
        if stored in SCALARS and cursor.enum_type.get_canonical().spelling.startswith("unsigned"):
            for member in members:  # the binding reads a value as signed when the enum's type is a typedef
                member.value = int(member.value) % (1 << 8 * cursor.enum_type.get_size())
        if name.isidentifier():
            self.add(Enum(name, place(cursor), stored, cursor.is_scoped_enum(), members))
        else:
            self.module.declarations += members

    def _record(self, cursor: Cursor) -> None:
        name = self.name(cursor)
        if not cursor.is_definition():
            if cursor.get_definition() is None and self._is_new(name):
                self.add(Opaque(name, place(cursor)))
        elif not name.isidentifier():
            refuse(cursor, "a struct that has no name")
        elif is_interface(cursor):
            self._interface(cursor, name)
        elif bases(cursor):
            refuse(cursor, f"{name}: a struct with a base class")
        elif self._is_table(cursor):
            self._table(cursor, name)
        else:
            fields = list(self._fields(cursor, name, "", Counter()))
            if not fields:
                refuse(cursor, f"{name}: a struct with no fields")
            self.add(Record(name, place(cursor), kind(cursor) == "UNION_DECL", fields, _packing(cursor)))

    def _is_table(self, cursor: Cursor) -> bool:
        """A table is called, never filled in, and only its name tells it from a struct of callbacks."""
        fields = list(cursor.type.get_fields())
        named_so = cursor.spelling.lower().endswith(("api", "apibase", "table", "functions"))
        return named_so and bool(fields) and kind(cursor) != "UNION_DECL" and all(map(_is_function_pointer, fields))

    def _table(self, cursor: Cursor, name: str) -> None:
        methods = []
        for slot, field in enumerate(cursor.type.get_fields()):
            method = self._function(Function, field.spelling, field, field.type.get_pointee())
            version = (field.raw_comment or "").partition("\\since")[2].partition("1.")[2][:2].rstrip(". \n")
            method.slot, method.since = slot, int(version) if version.isdigit() and name.startswith("Ort") else 0
            methods.append(method)
        self.add(Table(name, place(cursor), methods))

    def _fields(self, record: Cursor, owner: str, inside: str, counts: Counter[str]) -> Iterator[Field]:
        children = list(record.get_children())
        for child in children:
            what = kind(child)
            if what in RECORDS and libclang.is_anonymous_member(child):
                word = "union" if what == "UNION_DECL" else "struct"
                counts[word] += 1
                step = f"{word}{counts[word] if counts[word] > 1 else ''}"
                yield from self._fields(child, owner, f"{inside}.{step}".lstrip("."), counts)
            elif what in (*RECORDS, "ENUM_DECL"):
                if not child.spelling.isidentifier():
                    users = [c for c in children if kind(c) == "FIELD_DECL" and child in list(c.get_children())]
                    self.names[child.canonical.hash] = f"{owner}_{users[0].spelling}" if users else ""
                self.read(child)
            elif what == "FIELD_DECL":
                if not child.spelling.isidentifier():
                    refuse(child, "a bit-field with no name")
                bits = f":{child.get_bitfield_width()}" if child.is_bitfield() else ""
                text = self._type_of(child, owner) + bits
                yield Field(python_name(child.spelling), place(child), text, inside, annotations(child))
            elif what in _CODE:
                self._leave(child, f"{owner}::{child.spelling}")
            elif what not in _NOTHING and not child.kind.is_attribute():
                refuse(child, f"{owner}::{child.spelling}")

    def _interface(self, cursor: Cursor, name: str) -> None:
        parents = bases(cursor)
        if len(parents) > 1 or list(cursor.type.get_fields()):
            refuse(cursor, f"{name}: an interface with several bases or with data")
        inherited = _slots(parents[0]) if parents else []
        methods = []
        for slot, child in enumerate(_slots(cursor)[len(inherited) :], len(inherited)):
            methods.append(self._function(Function, python_name(child.spelling), child, child.type))
            methods[-1].slot = slot
        for child in cursor.get_children():
            if kind(child) not in _CODE:
                self.read(child)
            elif not child.is_virtual_method():
                self._leave(child, f"{name}::{child.spelling}")
        self.add(Interface(name, place(cursor), methods, self.name(parents[0]) if parents else None, None))


def _result_type(function: Type) -> Type:
    result = function.get_result()
    return result if kind(result) != "INVALID" else function.get_canonical().get_result()


def _slots(interface: Cursor) -> list[Cursor]:
    """The vtable. A method that is declared again keeps the slot it inherits."""
    slots = [method for base in bases(interface) for method in _slots(base)]
    inherited = {(method.spelling, method.type.get_canonical().spelling) for method in slots}
    own: set[str] = set()
    for method in virtual_methods(interface):
        if kind(method) == "DESTRUCTOR" or method.spelling in own or not method.spelling.isidentifier():
            refuse(method, f"{method.spelling}: compilers disagree on the slots of virtual destructors and overloads")
        own.add(method.spelling)
        if (method.spelling, method.type.get_canonical().spelling) not in inherited:
            slots.append(method)
    return slots


def _packing(record: Cursor) -> int:
    """The `#pragma pack` that explains a record's layout, or 0. ctypes can express no other departure."""
    fields = list(record.type.get_fields())
    if any(field.is_bitfield() for field in fields):
        if record.type.get_align() != max(field.type.get_align() for field in fields):
            refuse(record, f"{record.spelling}: bit-fields with packing or alignment")
        return 0
    actual = [field.get_field_offsetof() // 8 for field in fields], record.type.get_size(), record.type.get_align()
    for pack in (0, 8, 4, 2, 1):
        offsets, end, widest = [], 0, 1
        for field in fields:
            natural = field.type.get_canonical().get_align()
            align = min(natural, pack or natural)
            offsets.append(0 if kind(record) == "UNION_DECL" else end + -end % align)
            end, widest = max(end, offsets[-1] + field.type.get_size()), max(widest, align)
        if (offsets, end + -end % widest, widest) == actual and all(map(_is_naturally_aligned, fields)):
            return pack
    refuse(record, f"{record.spelling}: it asks for an alignment that ctypes cannot give")


def _is_naturally_aligned(field: Cursor) -> bool:
    return all(kind(child) != "ALIGNED_ATTR" for child in field.get_children())
