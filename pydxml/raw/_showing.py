"""What `repr` and `help` show of a struct."""

import ctypes
from collections.abc import Mapping
from typing import Any

from ._ctype import CType, Namespace
from ._fields import CountedField, Pointer, PromotedField


def enum_names(ctype: CType, namespace: Namespace) -> Mapping[int, str]:
    """The names of an enum's values. Nothing for any other type."""
    return {} if ctype.depth else namespace.get("_ENUM_NAMES", {}).get(ctype.name, {})


def record_repr(self: Any) -> str:
    fields = (f"{name}={_field_repr(self, name, CType.parse(text))}" for name, text in self._types_.items())
    return f"{type(self).__name__}({', '.join(fields)})"


def record_doc(record: Any) -> str:
    if (written := vars(record).get("__doc__")) or not record._types_:
        return str(written or "")
    lines = []
    for field, text in record._types_.items():
        front, mark, back = text.partition(":" if ":" in text else "[")
        lines.append(f"    {front} {field}{mark}{back};\n")
    return f"{'union' if issubclass(record, ctypes.Union) else 'struct'} {record.__name__} {{\n{''.join(lines)}}};"


def _field_repr(record: Any, name: str, ctype: CType) -> str:
    found = next(vars(base)[name] for base in type(record).__mro__ if name in vars(base))
    # Never follow a pointer: a union may hold something else there.
    if isinstance(found, Pointer | PromotedField | CountedField) and not ctype.lengths:
        value = found.native.__get__(record)
        return f"{value:#x}" if isinstance(value, int) else repr(value)
    try:
        return _value_repr(getattr(record, name), enum_names(ctype, record._namespace_))
    except ValueError:  # nor need it hold characters
        return "..."


def _value_repr(value: Any, names: Mapping[int, str]) -> str:
    if isinstance(value, ctypes.Array):
        items = value[:]
        return f"[{', '.join(_value_repr(each, names) for each in items)}]" if type(items) is list else repr(items)
    if not names or value in names:
        return names[value] if names else repr(value)
    flags = [each for each in names if each > 0 and each.bit_count() == 1]
    held = [each for each in flags if each & value]
    are_flags = 2 * len(flags) >= len(names) and held and sum(held) == value
    return " | ".join(names[each] for each in held) if are_flags else repr(value)
