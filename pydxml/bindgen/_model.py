"""The description of an API that stands between the headers and the Python text.

Types are C text in the form that the raw layer's `CType` reads, such as `const UINT*` or `FLOAT[4]`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pydxml.raw import CType, Error


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class BindgenError(Error):
    """Something that the generator cannot translate, or cannot find."""

    __module__ = "pydxml.bindgen"

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.message, self.place = message, place


@dataclass
class Declaration:
    name: str
    place: Place = field(compare=False)
    missing: str = field(default="", kw_only=True)  # why it is only a stub: an Opaque for a type, else a Function
    only_64_bit: bool = field(default=False, kw_only=True)  # it is otherwise on x86, and a stub there
    not_on_arm64: bool = field(default=False, kw_only=True)  # the same for ARM64
    c_name: str = field(default="", kw_only=True, compare=False)  # of a type or method, where that is not `name`

    def types(self) -> Iterator[str]:
        """The types that the declaration mentions."""
        return iter(())

    def needs(self) -> list[str]:
        return [*(CType.parse(text).name for text in self.types()), *self.calls()]

    def calls(self) -> Iterator[str]:
        """The functions that the core calls for it."""
        return iter(())

    def holds(self) -> list[str]:
        """The types that it needs whole, and not behind a pointer."""
        return [ctype.name for ctype in map(CType.parse, self.types()) if not ctype.depth]


@dataclass
class Constant(Declaration):
    value: int | float | str
    hexadecimal: bool = False
    pointer: bool = False  # whether it is a number cast to one


@dataclass
class Guid(Declaration):
    value: str


@dataclass
class Alias(Declaration):
    """A typedef, or a macro that only gives another name to a declaration."""

    target: str

    def types(self) -> Iterator[str]:
        yield self.target


@dataclass
class Enum(Declaration):
    type: str
    scoped: bool
    members: list[Constant]

    def types(self) -> Iterator[str]:
        yield self.type


@dataclass
class Opaque(Declaration):
    """A struct that is declared and never defined."""

    closer: str = ""  # the function that closes one

    def calls(self) -> Iterator[str]:
        yield from [self.closer] if self.closer else []


@dataclass
class Variable(Declaration):
    type: str
    const: bool = False

    def types(self) -> Iterator[str]:
        yield self.type


@dataclass
class Field(Declaration):
    type: str
    inside: str  # the anonymous members around it, such as "union" or "union2.struct"
    sal: list[str]
    attributes: dict[str, str] = field(default_factory=dict)  # `size_is` or `bytes`, with another field


class Measured(NamedTuple):
    """A record as the compiler lays it out."""

    size: int
    alignment: int
    fields: list[tuple[int, int]]  # each one's first bit, and how many it has


@dataclass
class Record(Declaration):
    union: bool
    fields: list[Field]
    pack: int = 0
    packs: tuple[int, ...] = field(default=(), compare=False, repr=False)  # all that give its layout, while parsing
    measured: Measured | None = field(default=None, compare=False, repr=False)

    def types(self) -> Iterator[str]:
        return (member.type for member in self.fields)


@dataclass
class Parameter:
    name: str
    type: str
    sal: list[str]
    attributes: dict[str, str] = field(default_factory=dict)  # see pydxml/raw/_signature.py
    optional: bool = False
    length: int = field(default=0, compare=False, repr=False)  # of the array that it is declared as


@dataclass
class Function(Declaration):
    """An export, or with a slot, a method or a member of a table."""

    result: str
    parameters: list[Parameter]
    convention: str
    slot: int | None = None
    since: int = 0
    variadic: bool = False
    result_attributes: dict[str, str] = field(default_factory=dict)

    def calls(self) -> Iterator[str]:
        names = {parameter.name for parameter in self.parameters}
        for attributes in (self.result_attributes, *(parameter.attributes for parameter in self.parameters)):
            yield from (text for key, text in attributes.items() if key in ("message", "free") and text not in names)

    def types(self) -> Iterator[str]:
        yield self.result
        yield from (parameter.type for parameter in self.parameters)


@dataclass
class Callback(Function):
    """A function pointer type."""


@dataclass
class Table(Declaration):
    """A struct that holds nothing but function pointers."""

    methods: list[Function]

    def types(self) -> Iterator[str]:
        return (text for method in self.methods for text in method.types())

    def calls(self) -> Iterator[str]:
        return (name for method in self.methods for name in method.calls())

    def holds(self) -> list[str]:
        return []


@dataclass
class Interface(Table):
    base: str | None
    iid: str | None

    def types(self) -> Iterator[str]:
        yield from [self.base] if self.base else []
        yield from super().types()

    def holds(self) -> list[str]:
        return [self.base] if self.base else []


@dataclass
class Unbound(Declaration):
    """What has no existence in a DLL and no value: inline code, a template, or a macro that is not a constant."""

    reason: str


@dataclass
class Module:
    name: str
    headers: list[str] = field(default_factory=list)  # paths
    declarations: list[Declaration] = field(default_factory=list)
    unbound: list[Unbound] = field(default_factory=list)
    includes: dict[str, list[str]] = field(default_factory=dict)  # by a header's name, those that it names

    def everything(self) -> Iterator[tuple[str, Declaration]]:
        """Each declaration and method, with its dotted name."""
        for item in self.declarations:
            yield item.name, item
            if isinstance(item, Table):
                yield from ((f"{item.name}.{method.name}", method) for method in item.methods)


class Api:
    """Every module of one run, with their declarations by name."""

    def __init__(self, modules: list[Module]) -> None:
        self.modules = {module.name: module for module in modules}
        self.declarations = {item.name: item for module in modules for item in module.declarations}
        self.homes = {item.name: module.name for module in modules for item in module.declarations}

    def resolve(self, name: str) -> Declaration | None:
        """The declaration behind a name and its aliases; None for a type that the core provides."""
        found = self.declarations.get(name)
        if isinstance(found, Alias) and found.target.isidentifier():
            return self.resolve(found.target)
        return found

    def plain_name(self, name: str) -> str:
        """A name without its aliases."""
        found = self.declarations.get(name)
        return self.plain_name(found.target) if isinstance(found, Alias) else name

    def is_owned_handle(self, name: str) -> bool:
        return bool(getattr(self.resolve(name), "closer", ""))

    def is_interface(self, name: str) -> bool:
        return self.plain_name(name) == "IUnknown" or isinstance(self.resolve(name), Interface)
