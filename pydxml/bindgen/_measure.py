"""What clang makes of the headers under Microsoft's ABI: `--verify`'s compiler side.

The model only says which types to ask about. Their members, offsets and slots all come from the compiler.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import TypeAlias

from pydxml.bindgen._layouts import is_reference, members
from pydxml.bindgen._libclang import MAIN, Compiler, Cursor, Type, children, convention, kind
from pydxml.bindgen._model import Declaration, Interface, Record, Table
from pydxml.bindgen._names import method_name, python_name
from pydxml.bindgen._sizes import Target

Facts: TypeAlias = dict[str, object]  # None for one that the compiler would not tell

_FLAGS = "-fno-access-control", "-Wno-narrowing"
# A pointer to a virtual method is a thunk whose mangled name holds the method's offset in the vtable.
_THUNK = re.compile(r"\?\?_9.*?@\$B(?:(\d)|([A-P]+)@)")
_HEXADECIMAL = str.maketrans("ABCDEFGHIJKLMNOP", "0123456789abcdef")


def measure(compiler: Compiler, target: Target, items: Sequence[Declaration]) -> dict[str, Facts]:
    """The facts of each type that the compiler finds."""
    return _Measurer(Compiler(compiler.headers, [*_FLAGS, *compiler.flags]), target).measure(items)


class _Measurer:
    def __init__(self, compiler: Compiler, target: Target) -> None:
        self._compiler, self._target = compiler, target

    def measure(self, items: Sequence[Declaration]) -> dict[str, Facts]:
        # A function may hide a struct of its name.
        asked = [(item.name, f"{word} ::{item.c_name or item.name}") for word in ("struct", "") for item in items]
        answers = self._ask([f"typedef {spelling} answer;" for _, spelling in asked])
        types = {name: answers[at].type.get_canonical() for at, (name, _) in enumerate(asked) if at in answers}
        records = {item.name for item in items if isinstance(item, Record)}
        for name in records & types.keys():
            types |= _unnamed_types(name, types[name])

        found = [(item, types[item.name]) for item in items if item.name in types]
        facts = self._interfaces({item.name: ctype for item, ctype in found if isinstance(item, Interface)})
        for item, ctype in found:
            if type(item) is Table:
                facts[item.name] = dict(self._table(ctype))
            elif not isinstance(item, Interface):
                alignment = self._target.pointer_size if is_reference(ctype) else ctype.get_align()
                facts[item.name] = {"size": self._size(ctype), "alignment": alignment}
                if item.name in records:
                    facts[item.name] |= self._fields(ctype)
        return facts

    def _ask(self, questions: Sequence[str]) -> dict[int, Cursor]:
        """By its index, what each line of C++ that compiles declares as `answer`."""
        words = sorted({word for question in questions for word in re.findall(r"\b[A-Za-z_]\w*", question)})
        lines = [f"#undef {word}" for word in words]  # a later macro may have the name of a method
        lines += ["template <auto> struct pydxml_method {};"]
        lines += [f"namespace pydxml_{at} {{ {question} }}" for at, question in enumerate(questions)]
        unit = self._compiler.parse(self._target.machine, "\n".join(lines))
        errors = (each.location for each in unit.diagnostics if each.severity >= each.Error)
        failed = {location.line for location in errors if location.file and location.file.name == MAIN}
        return {
            int(space.spelling.removeprefix("pydxml_")): answer
            for space in children(unit.cursor, "NAMESPACE")
            if re.fullmatch(r"pydxml_\d+", space.spelling) and space.location.line not in failed
            for answer in space.get_children()
            if answer.spelling == "answer"
        }

    def _size(self, ctype: Type) -> int:
        if kind(ctype.get_canonical()) == "INCOMPLETEARRAY":
            return 0
        return self._target.pointer_size if is_reference(ctype) else int(ctype.get_size())

    def _argument_sizes(self, function: Type) -> list[int]:
        return [self._size(each) for each in function.get_canonical().argument_types()]

    def _fields(self, record: Type) -> Facts:
        facts: Facts = {}
        unnamed = count(1)
        for field, bit in members(record):
            name = python_name(field.spelling) if field.spelling.isidentifier() else f"unnamed{next(unnamed)}"
            if field.is_bitfield() and field.get_bitfield_width():
                facts |= {f"{name} first bit": bit, f"{name} width": field.get_bitfield_width()}
            elif not field.is_bitfield():
                facts |= {f"{name} offset": bit // 8, f"{name} size": self._size(field.type)}
        return facts

    def _table(self, table: Type) -> Iterator[tuple[str, object]]:
        yield "number of slots", table.get_size() // self._target.pointer_size
        for field, bit in members(table):
            yield f"{method_name(field.spelling)} slot", bit // 8 // self._target.pointer_size
            yield f"{method_name(field.spelling)} argument sizes", self._argument_sizes(field.type.get_pointee())

    def _interfaces(self, interfaces: dict[str, Type]) -> dict[str, Facts]:
        classes = {each.spelling: each for ctype in interfaces.values() for each in (ctype, *_bases(ctype))}
        # The slot of one more method is the length of the vtable.
        questions = {
            (owner, -1): f"struct longer : ::{owner} {{ virtual void pydxml_last(); }};"
            "void answer(pydxml_method<&longer::pydxml_last>);"
            for owner in classes
        }
        for ctype in interfaces.values():
            for at, method in enumerate(_virtual_methods(ctype)):
                questions[ctype.spelling, at] = _slot_question(ctype, method)
        keys = list(questions)
        answers = self._ask(list(questions.values())) if questions else {}
        slots = {keys[at]: self._slot(answer) for at, answer in answers.items()}

        found: dict[str, Facts] = {}
        for interface, ctype in interfaces.items():
            facts = found[interface] = {"number of slots": slots.get((ctype.spelling, -1))}
            inherited = sum(slots.get((base.spelling, -1)) or 0 for base in _bases(ctype))
            overloads: Counter[str] = Counter()
            for at, method in enumerate(_virtual_methods(ctype)):
                slot = slots.get((ctype.spelling, at))
                if slot is None or slot >= inherited:  # else it overrides one
                    name = method_name(method.spelling) if method.spelling.isidentifier() else "operator"
                    overloads[name] += 1
                    name += f"_{overloads[name]}" * (overloads[name] > 1)
                    facts |= {f"{name} slot": slot, f"{name} argument sizes": self._argument_sizes(method.type)}
        return found

    def _slot(self, answer: Cursor) -> int | None:
        if not (thunk := _THUNK.search(answer.mangled_name)):
            return None
        offset = int(thunk[1]) + 1 if thunk[1] else int(thunk[2].translate(_HEXADECIMAL), 16)
        return offset // self._target.pointer_size


def _slot_question(interface: Type, method: Cursor) -> str:
    """The method's own type picks it from among its overloads."""
    owner, name = f"::{interface.spelling}", method.spelling
    siblings = children(interface.get_declaration(), "CXX_METHOD", "FUNCTION_TEMPLATE", "USING_DECLARATION")
    if sum(each.spelling == name for each in siblings) == 1:
        return f"void answer(pydxml_method<&{owner}::{name}>);"
    function = method.type.get_canonical()
    arguments = [each.spelling for each in function.argument_types()] + ["..."] * function.is_function_variadic()
    pointer = f"(__{convention(function)} owner::*)({', '.join(arguments)}){' const' * method.is_const_method()}"
    return (
        f"using owner = {owner}; using result = {function.get_result().spelling};"
        f"void answer(pydxml_method<static_cast<result {pointer}>(&owner::{name})>);"
    )


def _bases(record: Type) -> list[Type]:
    return [base.type.get_canonical() for base in children(record.get_declaration(), "CXX_BASE_SPECIFIER")]


def _virtual_methods(interface: Type) -> list[Cursor]:
    return [each for each in children(interface.get_declaration(), "CXX_METHOD") if each.is_virtual_method()]


def _unnamed_types(owner: str, record: Type) -> Iterable[tuple[str, Type]]:
    """The types of fields that C++ has no name for, under the generator's: Owner_field."""
    for field, _ in members(record):
        ctype = field.type.get_canonical()
        while kind(ctype) in ("POINTER", "CONSTANTARRAY", "INCOMPLETEARRAY"):
            ctype = ctype.get_pointee() if kind(ctype) == "POINTER" else ctype.element_type
        if kind(ctype) in ("RECORD", "ENUM") and not ctype.get_declaration().spelling.isidentifier():
            yield f"{owner}_{field.spelling}", ctype
            yield from _unnamed_types(f"{owner}_{field.spelling}", ctype) if kind(ctype) == "RECORD" else ()
