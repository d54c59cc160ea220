"""Step one: headers to the model."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tools.bindgen import libclang, sal
from tools.bindgen.declarations import RECORDS, TYPEDEFS, Reader, is_interface, read_guid
from tools.bindgen.libclang import Compiler, Cursor, kind, place
from tools.bindgen.model import (
    Alias,
    Api,
    BindgenError,
    Constant,
    Declaration,
    Function,
    Guid,
    Interface,
    Module,
    Record,
    Table,
    Unbound,
)
from tools.bindgen.recipes import Recipe

_GUID_PARTS = ("Data1", "Data2", "Data3", *(f"Data4[{index}]" for index in range(8)))


def parse(compiler: Compiler, recipes: Sequence[Recipe], system: Path) -> Api:
    """Read the headers. What is in the folder `system` or in the prelude belongs to no module."""
    narrow, wide = (_Unit(compiler, machine, recipes, system).read() for machine in ("i686", "x86_64"))
    _check_portable(narrow, wide)
    for recipe in recipes:
        if recipe.name in narrow.modules:
            sal.interpret(narrow, narrow.modules[recipe.name], recipe)
    return narrow


def _top_level(cursor: Cursor) -> Iterator[Cursor]:
    for child in cursor.get_children():
        if kind(child) in ("LINKAGE_SPEC", "UNEXPOSED_DECL"):
            yield from _top_level(child)
        elif kind(child) not in ("MACRO_INSTANTIATION", "INCLUSION_DIRECTIVE"):
            yield child


class _Unit:
    """The headers as one processor sees them."""

    def __init__(self, compiler: Compiler, machine: str, recipes: Sequence[Recipe], system: Path) -> None:
        self.compiler, self.machine = compiler, machine
        self.recipes = {recipe.name: recipe for recipe in recipes}
        self.unit = compiler.parse(machine)
        self.modules: dict[str, Module] = {}
        self.owners: dict[str, Module] = {}  # by file
        by_header = {Path(header).name.lower(): recipe.name for recipe in recipes for header in recipe.headers}
        for inclusion in self.unit.get_includes():
            file = Path(inclusion.include.name)
            name = by_header.get(file.name.lower())
            includer = self.owners.get(inclusion.source.name) if inclusion.source else None
            owner = self.modules.setdefault(name, Module(name)) if name else includer
            if owner and file.parent != system and inclusion.include.name not in self.owners:
                self.owners[inclusion.include.name] = owner
                owner.headers.append(str(file))

    def owner(self, cursor: Cursor) -> Module | None:
        return self.owners.get(place(cursor).file)

    def read(self) -> Api:
        everything = list(_top_level(self.unit.cursor))
        cursors = [(cursor, module) for cursor in everything if (module := self.owner(cursor))]
        names = _typedef_names(cursor for cursor in everything if kind(cursor) in TYPEDEFS)
        seen: set[str] = set()
        readers = {
            name: Reader(module, names, self.recipes[name].renames, lambda cursor: self.owner(cursor) is not None)
            for name, module in self.modules.items()
        }
        macros: dict[str, tuple[Cursor, Module]] = {}
        interfaces = {}
        for reader in readers.values():
            reader.seen = seen
        for cursor, module in cursors:
            only = self.recipes[module.name].only
            if kind(cursor) == "MACRO_DEFINITION":
                if not only or any(fnmatchcase(cursor.spelling, pattern) for pattern in only):
                    macros[cursor.spelling] = cursor, module
            elif not only:
                readers[module.name].read(cursor)
                if kind(cursor) in RECORDS and cursor.is_definition() and is_interface(cursor):
                    interfaces[readers[module.name].name(cursor)] = cursor

        probes = self._probe(macros, interfaces)
        self._identify_interfaces(probes)
        self._add_macros(macros, probes)
        return Api([self.modules[name] for name in self.recipes if name in self.modules])

    def _probe(self, macros: dict[str, tuple[Cursor, Module]], interfaces: dict[str, Cursor]) -> dict[str, Cursor]:
        """Have the compiler work out each macro's value and each interface's uuid, as variables of our own."""
        lines = [f"#undef __{name}__" for name in ("FILE", "LINE", "DATE", "TIME")]  # what uses these is no constant
        lines += [
            f"const GUID pydxml_uuid_{name} = {{{', '.join(f'__uuidof({name}).{part}' for part in _GUID_PARTS)}}};"
            for name in interfaces
        ]
        for name, (cursor, _) in macros.items():
            body = _macro_body(cursor)
            balanced = body.count("(") == body.count(")") and not {"{", "}", ";"} & set(body)
            if body and balanced and not libclang.is_function_macro(cursor):
                lines.append(f"constexpr auto pydxml_value_{name} = {name};")
        self.probed: Any = self.compiler.parse(self.machine, "\n".join(lines))
        failed = {problem.location.line for problem in self.probed.diagnostics}
        return {
            cursor.spelling: cursor
            for cursor in self.probed.cursor.get_children()
            if kind(cursor) == "VAR_DECL"
            and cursor.spelling.startswith("pydxml_")
            and cursor.location.line not in failed
        }

    def _identify_interfaces(self, probes: dict[str, Cursor]) -> None:
        declarations = Api(list(self.modules.values())).declarations
        for name, item in declarations.items():
            if isinstance(item, Interface):
                probe, constant = probes.get(f"pydxml_uuid_{name}"), declarations.get(f"IID_{name}")
                item.iid = read_guid(probe) if probe is not None else None
                if isinstance(constant, Guid):
                    item.iid = item.iid or constant.value or None
                    constant.value = constant.value or item.iid or ""
        for item in declarations.values():
            if isinstance(item, Guid) and not item.value:
                raise BindgenError(f"cannot translate {item.name}: the headers do not give its value", item.place)

    def _add_macros(self, macros: dict[str, tuple[Cursor, Module]], probes: dict[str, Cursor]) -> None:
        declared = Api(list(self.modules.values())).declarations
        constants: dict[str, list[Declaration]] = {name: [] for name in self.modules}
        for name, (cursor, module) in macros.items():
            body, probe = _macro_body(cursor), probes.get(f"pydxml_value_{name}")
            if not body or name.startswith("__") or name in declared:
                continue  # an include guard, or a compiler's own business
            value = libclang.evaluate(probe) if probe is not None else None
            if value is not None:
                is_hresult = probe is not None and isinstance(value, int) and probe.type.spelling == "const HRESULT"
                value = int(value) & 0xFFFFFFFF if is_hresult else value
                hexadecimal = is_hresult or libclang.is_hexadecimal(cursor)
                constants[module.name].append(Constant(name, place(cursor), value, hexadecimal))
            elif len(body) == 1 and isinstance(declared.get(body[0]), Guid | Function | Record):
                module.declarations.append(Alias(name, place(cursor), body[0]))
            else:
                module.unbound.append(Unbound(name, place(cursor), "macro"))
        for name, module in self.modules.items():
            module.declarations[:0] = constants[name]


def _macro_body(cursor: Cursor) -> list[str]:
    return [token.spelling for token in cursor.get_tokens() if kind(token) != "COMMENT"][1:]


def _typedef_names(typedefs: Iterator[Cursor]) -> dict[int, str]:
    """In `typedef struct _X {...} X`, the name that people use is the typedef's."""
    names: dict[int, str] = {}
    for typedef in typedefs:
        target = typedef.underlying_typedef_type
        if kind(target) == "ELABORATED" and kind(target.get_named_type()) in ("RECORD", "ENUM"):
            declaration = target.get_named_type().get_declaration()
            if declaration.spelling in (f"_{typedef.spelling}", f"tag{typedef.spelling}", typedef.spelling):
                names.setdefault(declaration.canonical.hash, typedef.spelling)
    return names


def _check_portable(narrow: Api, wide: Api) -> None:
    """One module serves every processor, so nothing but the width of a pointer may depend on it."""
    for name in sorted(narrow.declarations.keys() | wide.declarations.keys()):
        first, second = narrow.declarations.get(name), wide.declarations.get(name)
        for ours, theirs in zip(_functions(first), _functions(second), strict=False):
            theirs.convention = ours.convention
        if isinstance(first, Record) and isinstance(second, Record):
            first.pack = second.pack = second.pack or first.pack  # pack(4) shows only where a pointer takes 8 bytes
        if first != second:
            item = narrow.declarations.get(name) or wide.declarations[name]
            raise BindgenError(f"cannot translate {name}: it differs between 32-bit and 64-bit processors", item.place)


def _functions(item: Declaration | None) -> list[Function]:
    return item.methods if isinstance(item, Table) else [item] if isinstance(item, Function) else []
