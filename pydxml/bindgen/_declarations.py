"""Turns the cursors of declarations into the model. One that ctypes cannot express becomes a stub."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from pydxml.bindgen import _annotations, _libclang
from pydxml.bindgen._layouts import RECORDS, bases, is_interface, measured, slots
from pydxml.bindgen._libclang import Cursor, Type, children, kind, place, refuse
from pydxml.bindgen._model import (
    Alias,
    BindgenError,
    Callback,
    Constant,
    Declaration,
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
    Variable,
)
from pydxml.bindgen._names import (
    CORE_TYPES,
    TYPEDEFS,
    Names,
    function_behind,
    global_name,
    is_global,
    method_name,
    python_name,
)
from pydxml.raw import SCALARS

_CODE = (
    *("CXX_METHOD", "CONSTRUCTOR", "DESTRUCTOR", "CONVERSION_FUNCTION", "FUNCTION_TEMPLATE", "CLASS_TEMPLATE"),
    *("CLASS_TEMPLATE_PARTIAL_SPECIALIZATION", "TYPE_ALIAS_TEMPLATE_DECL"),
)
# What MIDL declares for the code that marshals an interface. No DLL exports it.
_MARSHALLING = re.compile(r"_User(Size|Marshal|Unmarshal|Free)(64)?$|^I\w+_(Proxy|Stub)$|^MIDL_user_")


def read_guid(variable: Cursor) -> str | None:
    """The text of a GUID that is initialised with braces."""

    def numbers(cursor: Cursor) -> Iterator[object]:
        for child in cursor.get_children():
            if kind(child) == "INIT_LIST_EXPR":
                yield from numbers(child)
            elif kind(cursor) == "INIT_LIST_EXPR":
                yield _libclang.evaluate(child)

    values = [value for value in numbers(variable) if isinstance(value, int)]
    if len(values) != 11:
        return None
    tail = bytes(values[3:]).hex()
    return f"{values[0]:08x}-{values[1]:04x}-{values[2]:04x}-{tail[:4]}-{tail[4:]}"


def _stub(name: str, cursor: Cursor, error: BindgenError) -> Function:
    return Function(name, error.place or place(cursor), "void", [], "stdcall", missing=error.message)


class Reader:
    """Adds declarations to `module`, which its user changes as the cursors go from header to header."""

    module: Module
    documented: bool  # whether documentation comments count as annotations

    def __init__(self, names: Names, pointer_size: int) -> None:
        self.names, self._pointer_size = names, pointer_size
        self.only_named: set[str] = set()  # the structs and enums that no header defines
        self.declared: dict[str, Declaration] = {}

    def add(self, item: Declaration) -> None:
        if item.name not in (*SCALARS, *CORE_TYPES) and self.declared.setdefault(item.name, item) is item:
            self.module.declarations.append(item)

    def read(self, cursor: Cursor) -> None:
        what = kind(cursor)
        if what in (*RECORDS, "ENUM_DECL", *TYPEDEFS):
            self._type(cursor, what)
        elif what in _CODE or (what == "FUNCTION_DECL" and _libclang.is_inline(cursor)):
            self._leave(cursor, cursor.spelling)
        elif what in ("VAR_DECL", "FUNCTION_DECL") and not _MARSHALLING.search(cursor.spelling):
            name = self._value_name(cursor) if what == "VAR_DECL" else global_name(cursor.spelling)
            try:
                (self._variable if what == "VAR_DECL" else self._export)(cursor, name)
            except BindgenError as error:
                self.add(_stub(name, cursor, error))

    def _type(self, cursor: Cursor, what: str) -> None:
        if what in RECORDS and cursor.type.get_num_template_arguments() >= 0:
            return  # an instance of a template, which is listed itself
        name = self.names.of_typedef(cursor) if what in TYPEDEFS else self.names.of(cursor)
        if name in (*SCALARS, *CORE_TYPES) or name in self.declared:
            return
        try:
            (self._typedef if what in TYPEDEFS else self._record if what in RECORDS else self._enum)(cursor, name)
        except BindgenError as error:
            if name.isidentifier():
                self.add(Opaque(name, error.place or place(cursor), missing=error.message))

    def _value_name(self, cursor: Cursor) -> str:
        scope = cursor.semantic_parent
        return global_name(cursor.spelling) if is_global(scope) or scope.is_scoped_enum() else self.names.of(cursor)

    def _leave(self, cursor: Cursor, name: str) -> None:
        reason = "template" if "TEMPLATE" in kind(cursor) else "inline code"
        if not name.startswith("__mingw"):
            self.module.unbound.append(Unbound(name, place(cursor), reason))

    def _type_of(self, cursor: Cursor, owner: str) -> str:
        """A field's or parameter's type. A function pointer that has no name gets one from where it stands."""
        if function := function_behind(cursor.type):
            callback = self._function(Callback, f"{owner}_{cursor.spelling or 'function'}", cursor, function)
            while self.declared.get(callback.name, callback) != callback:
                callback.name += "_"
            self.add(callback)
            return callback.name
        return self.names.spell(cursor.type, cursor).removesuffix(" const")

    def _function(self, make: type[Function], name: str, cursor: Cursor, ctype: Type) -> Function:
        convention = _libclang.convention(ctype)
        is_variadic = ctype.get_canonical().is_function_variadic()
        if is_variadic and (make is Callback or kind(cursor) == "CXX_METHOD"):
            refuse(cursor, "it is variadic, and a callback or a method")
        if convention is None:
            refuse(cursor, "it has an unusual calling convention")
        declared = children(cursor, "PARM_DECL")
        if len(declared) != len(ctype.get_canonical().argument_types()):
            refuse(cursor, "its parameters are declared elsewhere, or it returns a function")
        parameters: list[Parameter] = []
        for child, sal in zip(declared, _annotations.of_parameters(cursor, declared, self.documented), strict=True):
            parameters.append(self._parameter(child, sal, [each.name for each in parameters], name))
        result = ctype.get_result() if kind(ctype.get_result()) != "INVALID" else ctype.get_canonical().get_result()
        _check_by_value(result, cursor)
        spelled = self.names.spell(result, cursor).removesuffix(" const")
        return make(name, place(cursor), spelled, parameters, convention, variadic=is_variadic)

    def _parameter(self, cursor: Cursor, sal: list[str], earlier: list[str], owner: str) -> Parameter:
        name = python_name(cursor.spelling.lstrip("_"))
        if not name.isidentifier() or name.startswith("MIDL") or name in earlier:
            name = f"arg{len(earlier)}"
        _check_by_value(cursor.type, cursor)
        element, *lengths = self._type_of(cursor, owner).replace("]", "").split("[")
        pointee = cursor.type.get_canonical().get_pointee()
        if not lengths and kind(pointee) not in ("CONSTANTARRAY", "INCOMPLETEARRAY"):
            return Parameter(name, element, sal)
        length = math.prod(map(int, lengths)) if lengths else _element_count(pointee)
        element = element if lengths else element[:-1]
        # A size that is stated counts the rows. Without one, a pointer may still lead to several.
        if (len(lengths) != 1 and "(" in "".join(sal)) or not (lengths or sal):
            sal = [re.sub(r"\(.*", f"({_annotations.UNKNOWN_SIZE})", text) for text in sal]
            return Parameter(name, f"{element}*", _annotations.of_array(sal, element, 0), length=length)
        return Parameter(name, f"{element}*", _annotations.of_array(sal, element, length), length=length)

    def _check_exported(self, cursor: Cursor, name: str) -> None:
        if cursor.mangled_name.startswith("?"):
            refuse(cursor, 'it is not extern "C", so its exported name depends on the compiler')
        if name != cursor.spelling:
            refuse(cursor, "Python or the raw layer uses its name")

    def _export(self, cursor: Cursor, name: str) -> None:
        self._check_exported(cursor, name)
        if name not in self.declared:
            self.add(self._function(Function, name, cursor, cursor.type))

    def _typedef(self, cursor: Cursor, name: str) -> None:
        underlying = cursor.underlying_typedef_type
        if self.names.is_own_handle(cursor):
            self.add(Opaque(name, place(cursor)))
        elif function := function_behind(underlying):
            self.add(self._function(Callback, name, cursor, function))
        elif (target := self.names.spell(underlying, cursor).removeprefix("const ")) != name:
            self.add(Alias(name, place(cursor), target))

    def _variable(self, cursor: Cursor, name: str) -> None:
        definition = cursor.get_definition()
        if definition is not None and definition != cursor:
            return
        if cursor.type.get_canonical().spelling == "const _GUID":
            copied = [child for child in cursor.walk_preorder() if kind(child) == "DECL_REF_EXPR"]
            if copied and not read_guid(cursor):
                self.add(Alias(name, place(cursor), copied[0].spelling))
            else:
                self.add(Guid(name, place(cursor), read_guid(cursor) or ""))  # without a value it may be a class's
        elif cursor.type.is_const_qualified() and (number := _libclang.evaluate(cursor)) is not None:
            self.add(Constant(name, place(cursor), number, _libclang.is_hexadecimal(cursor)))
        elif cursor.type.is_const_qualified() and (number := _cast_number(cursor)) is not None:
            self.add(Constant(name, place(cursor), number, pointer=True))
        elif cursor.type.spelling != "RPC_IF_HANDLE":  # MIDL's bookkeeping, which no DLL exports
            if definition is not None or cursor.storage_class.name == "STATIC":
                refuse(cursor, "its value is in the header, and is not a constant number, string or GUID")
            self._check_exported(cursor, name)
            self.add(Variable(name, place(cursor), self._type_of(cursor, name), _is_const(cursor.type.get_canonical())))

    def _enum(self, cursor: Cursor, name: str) -> None:
        if not cursor.is_definition() and cursor.get_definition() is not None:
            return
        members = [
            Constant(self._value_name(child), place(child), child.enum_value, _libclang.is_hexadecimal(child))
            for child in children(cursor, "ENUM_CONSTANT_DECL")
        ]
        stored = self.names.spell(cursor.enum_type, cursor) if kind(cursor.enum_type) != "INVALID" else "int"
        if not cursor.is_definition():
            self.only_named.add(name)
        elif stored == "int" and _reads_as_unsigned(cursor):
            stored = "unsigned int"
        if stored in SCALARS and "unsigned" in stored + cursor.enum_type.get_canonical().spelling:
            for member in members:  # the binding reads a value as signed when the enum's type is a typedef
                member.value = int(member.value) % (1 << 8 * cursor.enum_type.get_size())
        if name.isidentifier():
            self.add(Enum(name, place(cursor), stored, cursor.is_scoped_enum(), members, c_name=_c_name(cursor, name)))
        else:
            for member in members:
                self.add(member)

    def _record(self, cursor: Cursor, name: str) -> None:
        if not cursor.is_definition():
            if cursor.get_definition() is None:
                self.add(Opaque(name, place(cursor)))
                self.only_named.add(name)
            return
        if not name.isidentifier():
            return  # whatever uses it is refused
        parents, fields = bases(cursor), list(cursor.type.get_fields())
        if len(parents) > 1 or any(parent.type.get_num_template_arguments() >= 0 for parent in parents):
            refuse(cursor, "it has several bases, or a template for a base")
        c_name = _c_name(cursor, name)
        if is_interface(cursor):
            if fields:
                refuse(cursor, "it is an interface with data")
            base = self.names.spell(parents[0].type, cursor) if parents else None
            self.add(Interface(name, place(cursor), self._methods(cursor, name), base, None, c_name=c_name))
        elif parents and not fields and parents[0].type.get_align() == cursor.type.get_align():
            self.add(Alias(name, place(cursor), self.names.spell(parents[0].type, cursor)))
        elif not fields:
            refuse(cursor, "it has no fields")
        elif not parents and _is_table(cursor, fields):
            self.add(Table(name, place(cursor), self._entries(fields, name), c_name=c_name))
        else:
            members = list(self._fields(cursor, name, "", Counter()))
            if len({member.name for member in members}) < len(members):
                refuse(cursor, "one of its fields hides its base's")
            is_union = kind(cursor) == "UNION_DECL"
            layout = measured(cursor.type, self._pointer_size)
            self.add(Record(name, place(cursor), is_union, members, measured=layout, c_name=c_name))

    def _entries(self, fields: list[Cursor], table: str) -> list[Function]:
        methods = []
        for slot, field in enumerate(fields):
            method = self._member(method_name(field.spelling), field, field.type.get_pointee(), slot)
            version = (table.startswith("Ort") and field.raw_comment) or ""
            version = version.partition("\\since")[2].partition("1.")[2][:2].rstrip(". \n")
            method.since = int(version) if version.isdigit() else 0
            methods.append(method)
        return methods

    def _methods(self, cursor: Cursor, interface: str) -> list[Function]:
        """The second overload in the header is `Name_2`, and so on."""
        positions, methods = {_libclang.address(method): slot for slot, method in enumerate(slots(cursor))}, []
        counts: Counter[str] = Counter()
        for child in cursor.get_children():
            if kind(child) not in _CODE:
                self.read(child)
            elif not child.is_virtual_method():
                self._leave(child, f"{interface}::{child.spelling}")
            elif (slot := positions.get(_libclang.address(child))) is not None:
                name = method_name(child.spelling) if child.spelling.isidentifier() else "operator"
                counts[name] += 1
                methods.append(
                    self._member(name if counts[name] == 1 else f"{name}_{counts[name]}", child, child.type, slot)
                )
        return methods

    def _member(self, name: str, cursor: Cursor, ctype: Type, slot: int) -> Function:
        try:
            method = self._function(Function, name, cursor, ctype)
        except BindgenError as error:
            method = _stub(name, cursor, error)
        method.slot, method.c_name = slot, cursor.spelling * (cursor.spelling != name)
        return method

    def _fields(self, record: Cursor, owner: str, inside: str, counts: Counter[str]) -> Iterator[Field]:
        members = list(record.get_children())
        parents = bases(record)
        for at, child in enumerate([*parents, *members]):
            what = kind(child)
            if what in RECORDS and (at < len(parents) or _libclang.is_anonymous_member(child)):
                word = "union" if what == "UNION_DECL" else "struct"
                counts[word] += 1
                step = f"{word}{counts[word] if counts[word] > 1 else ''}"
                yield from self._fields(child, owner, f"{inside}.{step}".lstrip("."), counts)
            elif what in (*RECORDS, "ENUM_DECL"):
                if not child.spelling.isidentifier():
                    users = [c for c in members if kind(c) == "FIELD_DECL" and child in list(c.get_children())]
                    self.names.give(child, f"{owner}_{users[0].spelling}" if users else "")
                self.read(child)
            elif what == "FIELD_DECL":
                yield self._field(child, owner, inside, counts)
            elif what in _CODE:
                self._leave(child, f"{owner}::{child.spelling}")

    def _field(self, cursor: Cursor, owner: str, inside: str, counts: Counter[str]) -> Field:
        name, bits = cursor.spelling, f":{cursor.get_bitfield_width()}" if cursor.is_bitfield() else ""
        if not name.isidentifier():
            counts["unnamed"] += 1
            name = f"unnamed{counts['unnamed']}"
        text = self._type_of(cursor, owner) + bits
        return Field(python_name(name), place(cursor), text, inside, _annotations.of_field(cursor, self.documented))


def _c_name(declaration: Cursor, name: str) -> str:
    spelling: str = declaration.type.get_canonical().spelling
    return spelling if spelling != name and "(" not in spelling else ""


def _cast_number(variable: Cursor) -> int | None:
    """The number that a pointer is initialised with."""
    inner = variable if kind(variable.type.get_canonical()) == "POINTER" else None
    while inner is not None and (inner is variable or re.search("CAST|PAREN|UNEXPOSED", kind(inner))):
        inner = [None, *(each for each in inner.get_children() if kind(each) != "TYPE_REF")][-1]
        if inner is not None and isinstance(value := _libclang.evaluate(inner), int):
            return value
    return None


def _element_count(ctype: Type) -> int:
    if kind(ctype) == "INCOMPLETEARRAY":
        return 0
    return int(ctype.element_count * _element_count(ctype.element_type)) if kind(ctype) == "CONSTANTARRAY" else 1


def _is_const(ctype: Type) -> bool:
    return bool(ctype.is_const_qualified()) or (kind(ctype).endswith("ARRAY") and _is_const(ctype.element_type))


def _reads_as_unsigned(enum: Cursor) -> bool:
    """To Microsoft's compiler an enum is an int. Yet people write 0xffffffff for a member, and compare with that."""
    for token in enum.get_tokens():
        if token.spelling in (":", "{"):
            if token.spelling == ":":
                return False
            break
    wrapped = False
    for member in children(enum, "ENUM_CONSTANT_DECL"):
        written = next((each for each in member.get_children() if not kind(each).endswith("ATTR")), None)
        while written is not None and kind(written) == "UNEXPOSED_EXPR":  # the conversion to int
            written = next(written.get_children(), None)
        if member.enum_value >= 0 or written is None:
            continue
        if isinstance(value := _libclang.evaluate(written), int) and value >= 0:
            wrapped = True
        elif not (wrapped and any(kind(each) == "DECL_REF_EXPR" for each in written.walk_preorder())):
            return False
    return not enum.is_scoped_enum()


def _is_table(record: Cursor, fields: list[Cursor]) -> bool:
    """A table is called, never filled in, and only its name tells it from a struct of callbacks."""
    named_so = record.spelling.lower().endswith(("api", "apibase", "table", "functions"))
    are_functions = all(kind(field.type) == "POINTER" and function_behind(field.type) for field in fields)
    return bool(named_so) and kind(record) != "UNION_DECL" and are_functions


def _check_by_value(ctype: Type, at: Cursor) -> None:
    record = ctype.get_canonical()
    if kind(record) == "RECORD":
        declaration = record.get_declaration()
        copies_itself = any(each.is_copy_constructor() for each in children(declaration, "CONSTRUCTOR"))
        if record.get_size() <= 0 or is_interface(declaration) or copies_itself or children(declaration, "DESTRUCTOR"):
            refuse(at, f"it takes or gives {ctype.spelling} by value")
