"""Step one: headers to the model, as one processor sees them."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pydxml.bindgen import _libclang
from pydxml.bindgen._declarations import Reader, read_guid
from pydxml.bindgen._libclang import Compiler, Cursor, children, kind, place
from pydxml.bindgen._model import (
    Alias,
    Constant,
    Declaration,
    Function,
    Guid,
    Interface,
    Module,
    Record,
    Unbound,
    Variable,
)
from pydxml.bindgen._names import TYPEDEFS, Names, global_name, is_global
from pydxml.bindgen._recipes import Recipe
from pydxml.bindgen._sizes import Target
from pydxml.bindgen._systems import FOUNDATIONS

_GUID_PARTS = ("Data1", "Data2", "Data3", *(f"Data4[{index}]" for index in range(8)))
_GUID_PREFIXES = ("IID", "DIID", "CLSID")
_INCLUDE = re.compile(r"""^\s*#\s*include\s*[<"]([\w.]+)[>"]""", re.MULTILINE)
_GROUPS = ("LINKAGE_SPEC", "UNEXPOSED_DECL", "NAMESPACE")


class Unit:
    """A recipe's module has all that its headers declare, and the headers that they include.

    That stops at the `system` folders, whose headers count only when one from outside names them. The module borrows
    whatever else those declarations need, unless one of the `known` modules has that already.
    """

    def __init__(
        self,
        compiler: Compiler,
        target: Target,
        recipes: Sequence[Recipe],
        known: Sequence[Module],
        system: Sequence[Path],
        is_handle: Callable[[str], bool],
    ) -> None:
        self._compiler, self._machine, self.target = compiler, target.machine, target
        self._recipes = {recipe.name: recipe for recipe in recipes}
        self._unit = compiler.parse(target.machine, macros=True)
        self._known = {Path(header).name.lower(): module for module in known for header in module.headers}
        self._known_names = {module.name: {item.name for item in module.declarations} for module in known}
        self._owners: dict[str, Module] = {}  # by file
        self._borrowed: list[tuple[Cursor, Module]] = []
        self._mentioned: set[int] = set()
        self.files: list[Path] = []
        self.modules = {name: Module(name) for name in self._recipes}
        self.included: set[str] = set()  # the known modules whose headers were read
        self._assign_files(system)
        self._read(is_handle)
        self._share_directx_types()

    def _assign_files(self, system: Sequence[Path]) -> None:
        by_header = {header.lower(): name for name, recipe in self._recipes.items() for header in recipe.headers}
        paths = {
            Path(header).name.lower(): Path(header) for header in self._compiler.headers if Path(header).is_absolute()
        }

        def is_system(file: Path) -> bool:
            return any(file.is_relative_to(folder) for folder in system)

        names = []
        for inclusion in self._unit.get_includes():
            names.append(inclusion.include.name)
            self.files.append(file := Path(names[-1]))
            key, owner = file.name.lower(), None
            if key in by_header and file.samefile(paths.setdefault(key, file)):
                owner = self.modules[by_header[key]]
            elif key in self._known:
                self.included.add(self._known[key].name)
            elif inclusion.source and not is_system(file):
                owner = self._owners.get(inclusion.source.name)
            if owner:
                self._own(inclusion.include.name, owner)
        # The parser does not report a header that windows.h has included already.
        files = {Path(name).name.lower(): name for name in reversed(names)}  # of two packages' copies, the first
        for header, owner in list(self._owners.items()):
            for name in [] if is_system(Path(header)) else _INCLUDE.findall(_libclang.source(header).decode("latin-1")):
                if name.lower() in files and name.lower() not in (*self._known, *FOUNDATIONS):
                    self._own(files[name.lower()], owner)

    def _own(self, file: str, module: Module) -> None:
        is_foreign = any(fnmatchcase(Path(file).name, pattern) for pattern in self._recipes[module.name].without)
        if file not in self._owners and not is_foreign:
            self._owners[file] = module
            module.headers.append(file)
            if names := _INCLUDE.findall(_libclang.source(file).decode("latin-1")):
                module.includes[Path(file).name] = list(dict.fromkeys(names))

    def _share_directx_types(self) -> None:
        """A header may only name a DirectX type, to spare itself the include. That is pydxml.raw's too."""
        homes = {name: module for module, names in self._known_names.items() for name in names if module != "ort"}
        shared = self._reader.only_named & homes.keys()
        self.included |= {homes[name] for name in shared}
        for module in self.modules.values():
            module.declarations[:] = [item for item in module.declarations if item.name not in shared]

    def _read(self, is_handle: Callable[[str], bool]) -> None:
        typedefs: dict[str, Cursor] = {}
        cursors = list(self._own_cursors(self._unit.cursor, typedefs))
        self._names = Names(typedefs, self.target.pointer_size, self._is_own, self._is_known, self._mention, is_handle)
        self._names.in_global_scope = {name for cursor, _ in cursors for name in _global_names(cursor)}
        self._reader = Reader(self._names, self.target.pointer_size)
        macros: dict[str, tuple[Cursor, Module]] = {}
        for cursor, module in cursors:
            only = self._recipes[module.name].only
            if kind(cursor) == "MACRO_DEFINITION":
                is_wanted = not only or any(fnmatchcase(cursor.spelling, pattern) for pattern in only)
                _, owner = macros.get(cursor.spelling, (cursor, module))  # the first module to define it keeps it
                if is_wanted and owner is module:
                    macros[cursor.spelling] = cursor, module
            elif not only:
                self._read_into(module, cursor)
        while self._borrowed:
            cursor, module = self._borrowed.pop()
            self._read_into(module, cursor)
        probes = self._probe(macros)
        self._identify(probes)
        self._add_macros(macros, probes)

    def _read_into(self, module: Module, cursor: Cursor) -> None:
        self._reader.module, self._names.renames = module, self._recipes[module.name].renames
        self._reader.documented = self._recipes[module.name].documented
        self._reader.read(cursor)

    def _own_cursors(self, parent: Cursor, typedefs: dict[str, Cursor] | None) -> Iterator[tuple[Cursor, Module]]:
        """The modules' declarations. On the way, every global typedef goes into `typedefs`."""
        owners: dict[int | None, Module | None] = {}
        for cursor in parent.get_children():
            what = kind(cursor)
            if what in _GROUPS:
                yield from self._own_cursors(cursor, None if what == "NAMESPACE" else typedefs)
            elif what not in ("MACRO_INSTANTIATION", "INCLUSION_DIRECTIVE"):
                if what in TYPEDEFS and typedefs is not None:
                    typedefs[cursor.spelling] = cursor
                if (file := _libclang.file_handle(cursor)) not in owners:
                    owners[file] = self._owners.get(place(cursor).file)
                if module := owners[file]:
                    yield cursor, module

    def _is_own(self, cursor: Cursor) -> bool:
        return place(cursor).file in self._owners

    def _is_known(self, cursor: Cursor) -> bool:
        module = self._known.get(Path(place(cursor).file).name.lower())
        name = self._names.of_typedef(cursor) if kind(cursor) in TYPEDEFS else self._names.of(cursor)
        return module is not None and name in self._known_names[module.name]

    def _mention(self, cursor: Cursor) -> None:
        if _libclang.address(cursor) not in self._mentioned:
            self._mentioned.add(_libclang.address(cursor))
            defined = cursor.get_definition() or cursor
            if not self._is_known(defined):  # one in a module's own header may be nested where nothing else looks
                self._borrowed.append((defined, self._owners.get(place(defined).file, self._reader.module)))

    def _probe(self, macros: dict[str, tuple[Cursor, Module]]) -> dict[str, Cursor]:
        """Have the compiler work out each macro's value and each class's uuid, as variables of our own."""
        lines = [f"#undef __{name}__" for name in ("FILE", "LINE", "DATE", "TIME")]  # what uses these is no constant
        lines.append("template <class T> char pydxml_pointer(T*);")
        for name, item in self._reader.declared.items():
            prefix, _, owner = name.partition("_")
            if isinstance(item, Interface):
                lines.append(_guid_probe(f"pydxml_uuid_{name}", f"__uuidof({item.c_name or name})"))
                lines.append(_guid_probe(f"pydxml_iid_{name}", f"IID_{name}"))
            elif isinstance(item, Guid) and not item.value and prefix in _GUID_PREFIXES:
                lines.append(_guid_probe(f"pydxml_uuid_{name}", f"__uuidof({owner})"))
        for name, (cursor, _) in macros.items():
            body = _macro_body(cursor)
            balanced = body.count("(") == body.count(")") and not {"{", "}", ";"} & set(body)
            if body and balanced and not _libclang.is_function_macro(cursor):
                lines.append(f"constexpr auto pydxml_value_{name} = {name};")
                if any(word.isidentifier() for word in body):
                    lines.append(
                        f"const auto pydxml_address_{name} = sizeof(pydxml_pointer({name})) ? (intptr_t)({name}) : 0;"
                    )
        # In a namespace of their own, they are found without a walk through all that the headers declare.
        self._probed = self._compiler.parse(
            self._machine, "\n".join(f"namespace pydxml {{ {line} }}" if line[0] != "#" else line for line in lines)
        )
        failed = {problem.location.line for problem in self._probed.diagnostics if _in_main(problem)}
        spaces = (space for space in children(self._probed.cursor, "NAMESPACE") if space.spelling == "pydxml")
        found = (cursor for space in spaces for cursor in children(space, "VAR_DECL"))
        return {cursor.spelling: cursor for cursor in found if cursor.location.line not in failed}

    def _identify(self, probes: dict[str, Cursor]) -> None:
        values = {name: read_guid(probe) for name, probe in probes.items() if re.match("pydxml_(uuid|iid)_", name)}
        for module in self.modules.values():
            for at, item in enumerate(module.declarations):
                if isinstance(item, Interface):
                    constant = self._reader.declared.get(f"IID_{item.name}")
                    item.iid = values.get(f"pydxml_uuid_{item.name}") or values.get(f"pydxml_iid_{item.name}")
                    item.iid = item.iid or (constant.value if isinstance(constant, Guid) else None) or None
                elif isinstance(item, Guid) and not item.value:
                    item.value = values.get(f"pydxml_uuid_{item.name}") or ""
                    if not item.value:
                        reason = "the headers do not give its value"
                        module.declarations[at] = Function(item.name, item.place, "void", [], "stdcall", missing=reason)

    def _add_macros(self, macros: dict[str, tuple[Cursor, Module]], probes: dict[str, Cursor]) -> None:
        declared = self._reader.declared
        constants: dict[str, list[Declaration]] = {name: [] for name in self.modules}
        for c_name, (cursor, module) in macros.items():
            name, body, probe = global_name(c_name), _macro_body(cursor), probes.get(f"pydxml_value_{c_name}")
            if not body or name.startswith("__") or name in declared or not name.isidentifier():
                continue  # an include guard, or a compiler's own business
            value = _evaluated(probe)
            if value is not None:
                is_hresult = probe is not None and isinstance(value, int) and probe.type.spelling == "const HRESULT"
                value = int(value) & 0xFFFFFFFF if is_hresult else value
                hexadecimal = is_hresult or _libclang.is_hexadecimal(cursor)
                constants[module.name].append(Constant(name, place(cursor), value, hexadecimal))
            elif isinstance(value := _evaluated(probes.get(f"pydxml_address_{c_name}")), int):
                constants[module.name].append(Constant(name, place(cursor), value, pointer=True))
            elif len(body) == 1 and isinstance(declared.get(body[0]), Guid | Function | Record | Variable):
                module.declarations.append(Alias(name, place(cursor), body[0]))
            else:
                module.unbound.append(Unbound(name, place(cursor), "macro"))
        for name, module in self.modules.items():
            module.declarations[:0] = constants[name]


def _global_names(cursor: Cursor) -> Iterator[str]:
    if kind(cursor) != "MACRO_DEFINITION" and cursor.semantic_parent is not None and is_global(cursor.semantic_parent):
        yield cursor.spelling
        if kind(cursor) == "ENUM_DECL" and not cursor.is_scoped_enum():
            yield from (member.spelling for member in children(cursor, "ENUM_CONSTANT_DECL"))


def _evaluated(probe: Cursor | None) -> int | float | str | None:
    return None if probe is None else _libclang.evaluate(probe)


def _in_main(problem: Cursor) -> bool:
    return bool(problem.location.file and problem.location.file.name == _libclang.MAIN)


def _guid_probe(name: str, expression: str) -> str:
    return f"const GUID {name} = {{{', '.join(f'{expression}.{part}' for part in _GUID_PARTS)}}};"


def _macro_body(cursor: Cursor) -> list[str]:
    return [token.spelling for token in cursor.get_tokens() if kind(token) != "COMMENT"][1:]
