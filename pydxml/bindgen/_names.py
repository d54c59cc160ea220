"""The Python name of each declaration, and C types as the model's text."""

import ctypes
import keyword
import re
from collections.abc import Callable, Mapping

from pydxml import raw
from pydxml.bindgen._libclang import Cursor, Type, address, kind, place, refuse
from pydxml.bindgen._model import BindgenError
from pydxml.bindgen._sizes import WINDOWS, standard_type
from pydxml.raw import DECLARED, SCALARS

# Imported under other names, because inside a class a C member called `field` or `method` would hide them.
DECLARERS = (
    *("entry", "export", "field", "handle_constant", "method", "missing", "not_on_arm64", "only_64_bit"),
    *("ExportedVariable", "OwnedHandle"),
)
CORE_TYPES = ("GUID", "IUnknown", "LARGE_INTEGER", "LUID", "POINT", "RECT", "SECURITY_ATTRIBUTES")
_RESERVED = {*DECLARED, "library", "Callable", "Sequence", "PathLike", "ctypes"} - {*DECLARERS, *CORE_TYPES}
_WRAPPER_MEMBERS = {"IID", "abi", "address", "close", "closed", "from_address"}
TYPEDEFS = ("TYPEDEF_DECL", "TYPE_ALIAS_DECL")
_POINTERS = {"POINTER": "*", "LVALUEREFERENCE": "&"}


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def global_name(name: str) -> str:
    return f"{name}_" if name in _RESERVED else python_name(name)


def method_name(name: str) -> str:
    return f"{name}_" if name in _WRAPPER_MEMBERS else python_name(name)


def is_global(scope: Cursor) -> bool:
    """Whether what it declares is outside every namespace and class."""
    while kind(scope) in ("LINKAGE_SPEC", "UNEXPOSED_DECL", "ENUM_DECL"):
        scope = scope.semantic_parent
    return kind(scope) == "TRANSLATION_UNIT"


def function_behind(ctype: Type) -> Type | None:
    """The function type that a type points to or is, if it is spelt out here rather than named by a typedef."""
    if kind(ctype) == "POINTER":
        ctype = ctype.get_pointee()
    is_function = kind(ctype.get_canonical()) == "FUNCTIONPROTO" and kind(ctype) not in ("ELABORATED", "TYPEDEF")
    return ctype if is_function else None


class Names:
    """The names of one unit's types. `mention` hears of each one that a spelling uses."""

    def __init__(
        self,
        typedefs: Mapping[str, Cursor],
        pointer_size: int,
        is_own: Callable[[Cursor], bool],
        is_known: Callable[[Cursor], bool],
        mention: Callable[[Cursor], None],
        is_handle: Callable[[str], bool],
    ) -> None:
        self._typedefs, self._pointer_size, self._mention = typedefs, pointer_size, mention
        self._is_own, self._is_known, self._is_handle = is_own, is_known, is_handle
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self.in_global_scope: set[str] = set()  # these keep their names
        self.renames: Mapping[str, str] = {}

    def give(self, declaration: Cursor, name: str) -> None:
        self._names[address(declaration.canonical)] = name

    def of(self, declaration: Cursor) -> str:
        """A type's or a constant's. Scopes are dropped, unless two then have the same name."""
        key = address(declaration.canonical)
        if key not in self._names:
            name = self._usual(declaration)
            if kind(declaration) not in TYPEDEFS and (name in SCALARS or self._is_other_than_cores(name, declaration)):
                name += "_"
            scope = declaration.semantic_parent
            while not is_global(scope) and self._clashes(name):
                name = f"{scope.spelling}_{name}" if scope.spelling.isidentifier() else name
                scope = scope.semantic_parent
            self._taken.add(name)
            self._names[key] = name
        return self._names[key]

    def _is_other_than_cores(self, name: str, declaration: Cursor) -> bool:
        """Whether a header that does without windows.h means something else by POINT or RECT."""
        record = declaration.type.get_canonical()
        if name not in CORE_TYPES or name == "IUnknown" or not self._is_own(declaration) or record.get_size() < 0:
            return False
        theirs = [(each.spelling, each.type.get_canonical()) for each in record.get_fields()]
        ours = [(member, ctypes.sizeof(stored)) for member, stored, _ in getattr(raw, name)._members_]
        is_same = [(member, ctype.get_size()) for member, ctype in theirs] == ours
        return not is_same or any(kind(ctype) == "FLOAT" for _, ctype in theirs)

    def is_own_handle(self, typedef: Cursor) -> bool:
        """Whether the overrides name a handle that is only a `void*` to C, and so it needs a class of its own."""
        canonical = typedef.underlying_typedef_type.get_canonical()
        if kind(canonical) != "POINTER" or not self._is_handle(typedef.spelling):
            return False
        return kind(canonical.get_pointee()) == "VOID" or bool(canonical.get_pointee().spelling.endswith("__"))

    def _clashes(self, name: str) -> bool:
        return name.isidentifier() and any(
            name in each for each in (self._taken, self._typedefs, self.in_global_scope, CORE_TYPES)
        )

    def _usual(self, declaration: Cursor) -> str:
        """In `typedef struct _X {...} X`, the name that people use is the typedef's."""
        tag = str(declaration.spelling)
        for name in {tag.removeprefix("_"), tag.removeprefix("tag")} - {tag}:
            if name in self._typedefs and _named_by(self._typedefs[name]) == address(declaration.canonical):
                return global_name(name)
        return global_name(tag)

    def spell(self, ctype: Type, at: Cursor) -> str:
        """A type as the model's text. Typedefs of pointers are resolved, so that every `*` shows."""
        what, const = kind(ctype), "const " * ctype.is_const_qualified()
        if what == "ELABORATED":
            return _qualify(const, self.spell(ctype.get_named_type(), at))
        if what == "TYPEDEF":
            return _qualify(const, self._spell_typedef(ctype.get_declaration(), at))
        if what == "POINTER" and ctype.get_size() != self._pointer_size:
            refuse(at, f"the type {ctype.spelling} has a fixed width")
        if what in _POINTERS:
            target = ctype.get_pointee()
            if kind(target.get_canonical()) == "RECORD" and target.get_canonical().spelling.endswith("__"):
                return "HANDLE"  # from DECLARE_HANDLE
            pointee = self.spell(target, at)
            if kind(target.get_canonical()) == "FUNCTIONPROTO":
                return pointee
            return _qualify(const, pointee.partition("[")[0] + _POINTERS[what])  # an array goes as its first element
        if what in ("CONSTANTARRAY", "INCOMPLETEARRAY"):
            element, bracket, lengths = self.spell(ctype.element_type, at).partition("[")
            return f"{element}[{ctype.element_count if what == 'CONSTANTARRAY' else 0}]{bracket}{lengths}"
        if what in ("RECORD", "ENUM") and ctype.get_num_template_arguments() < 0:
            if (name := self.of(ctype.get_declaration())).isidentifier():
                self._mention(ctype.get_declaration())
                return f"{const}{name}"
        elif (name := " ".join(word for word in ctype.spelling.split() if word not in _QUALIFIERS)) in SCALARS:
            return f"{const}{self.renames.get(name, name)}"
        raise BindgenError(f"ctypes has no type for {ctype.spelling}", place(at))

    def _spell_typedef(self, typedef: Cursor, at: Cursor) -> str:
        underlying = typedef.underlying_typedef_type
        if self.is_own_handle(typedef):
            self._mention(typedef)
            return f"{self.of(typedef)}*"
        if typedef.spelling in SCALARS:
            return str(typedef.spelling) if self._is_usual_scalar(typedef) else self.spell(underlying, at)
        shape = kind(underlying.get_canonical())
        if not function_behind(underlying):
            if shape in (*_POINTERS, "CONSTANTARRAY", "VOID"):
                return self.spell(underlying, at)
            if not (self._is_own(typedef) or self._is_known(typedef)):
                plain = self.spell(underlying, at)
                if shape not in ("RECORD", "ENUM") or plain.removeprefix("const ") in CORE_TYPES:
                    return plain
        if (name := self.of_typedef(typedef)) in CORE_TYPES and self._is_own(typedef):
            return self.spell(underlying, at)
        if name not in CORE_TYPES:
            self._mention(typedef)
        return name

    def _is_usual_scalar(self, typedef: Cursor) -> bool:
        """A header that does without windows.h may have a BOOL or a HANDLE of its own."""
        if not self._is_own(typedef):
            return True
        standard = standard_type(typedef.spelling, WINDOWS[self._pointer_size == 4])
        canonical = typedef.underlying_typedef_type.get_canonical()
        if "int" not in standard:
            return bool(canonical.spelling == standard or (kind(canonical) == "POINTER" and standard.endswith("*")))
        is_integer = re.fullmatch(r"U?(SHORT|INT|LONG|LONGLONG)|[SU]CHAR", kind(canonical))
        return bool(is_integer) and standard == f"{'u' * (kind(canonical)[0] == 'U')}int{8 * canonical.get_size()}_t"

    def of_typedef(self, typedef: Cursor) -> str:
        """`typedef struct X X` makes no second name, wherever it stands."""
        named = typedef.underlying_typedef_type.get_canonical().get_declaration()
        return self.of(named if named.spelling == typedef.spelling and _named_by(typedef) else typedef)


_QUALIFIERS = ("const", "volatile", "__unaligned")


def _named_by(typedef: Cursor) -> int | None:
    """The struct or enum that a typedef names directly."""
    target = typedef.underlying_typedef_type
    if kind(target) == "ELABORATED" and kind(target.get_named_type()) in ("RECORD", "ENUM"):
        return address(target.get_named_type().get_declaration().canonical)
    return None


def _qualify(const: str, text: str) -> str:
    if not const or text.endswith((" const", "&")):
        return text
    return f"{text} const" if text.endswith("*") else f"const {text.removeprefix('const ')}"
