"""The fields whose values need converting. A pointer keeps its target alive."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

from ._by_value import members_of
from ._converters import (
    CTYPES_POINTERS,
    Converter,
    address_of,
    array_converter,
    decode,
    pointer_converter,
    pointer_reader,
)
from ._ctype import CHARACTERS, RECORDS, CType, Namespace, is_a
from ._errors import ArgumentError
from ._wrappers import Wrapper

_T = TypeVar("_T")

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    class _NumPyArray(Protocol):  # which type checkers take for a buffer only from Python 3.12
        @property
        def __array_interface__(self) -> dict[str, Any]: ...

    # What a `void*` takes.
    Memory: TypeAlias = (
        int | ReadableBuffer | _NumPyArray | ctypes._CArgObject | Wrapper | Sequence[ReadableBuffer] | None
    )
    # What a `T*` takes beside a T or a sequence of them.
    Native: TypeAlias = ctypes.Array[Any] | ctypes._Pointer[Any] | ctypes._CArgObject | ctypes.c_void_p | _NumPyArray
else:
    Memory = Native = object


class ConvertedField:
    """A field whose values need converting. On the class it shows as ctypes' own field, with its offset and size."""

    def __init__(self, record: Any, name: str, ctype: CType, namespace: Namespace) -> None:
        self.record, self.name, self.ctype, self.namespace = record, name, ctype, namespace
        self.native = vars(record)[name]

    @property
    def where(self) -> str:
        return f"{self.record.__name__}.{self.name}"

    def __get__(self, instance: Any, owner: object = None) -> Any:
        return self.native if instance is None else self.get(instance)

    def get(self, instance: Any) -> Any:
        return self.native.__get__(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        _keep_for_copies(instance)
        self.native.__set__(instance, value)


class Pointer(ConvertedField, Generic[_T]):
    """A pointer field."""

    @cached_property
    def _convert(self) -> Converter:
        convert = pointer_converter(self.ctype, self.namespace, self.where, addresses=True)
        if self.ctype != CType("void", 1):
            return convert
        return lambda value: convert(_writable(value))

    @cached_property
    def _keeper(self) -> Any:
        """The same field typed as a Python object. Setting it files the object among those that ctypes keeps alive
        for the record, and hands on to each record or array that this one is copied into."""
        fields = [(self.name, ctypes.py_object) if entry[0] == self.name else entry for entry in self.record._fields_]
        base = ctypes.Union if issubclass(self.record, ctypes.Union) else ctypes.Structure
        twin = type("Twin", (base,), {**packing_of(getattr(self.record, "_pack_", 0)), "_fields_": fields})
        return getattr(twin, self.name)

    def get(self, instance: Any) -> Any:
        address = self.native.__get__(instance)
        ctype, target = self.ctype, self.ctype.target(self.namespace)
        if ctype.depth > 1 or (ctype.depth and target not in CHARACTERS and is_a(target, _ELEMENTS)):
            pointer = ctypes.cast(address, ctypes.POINTER(ctype.pointee().storage(self.namespace)))
            pointer._owner = instance, _kept(instance)
            return pointer
        return pointer_reader(ctype, self.namespace)(address) if address else None

    def __set__(self, instance: Any, value: "_T | Sequence[_T | None] | Memory") -> None:
        pointer = self._convert(value)
        address = address_of(pointer)
        if self.native.__get__(instance):
            _keep_for_copies(instance)
        self._keeper.__set__(instance, (pointer,))
        self.native.__set__(instance, address)


class Inline(ConvertedField, Generic[_T]):
    """An array field."""

    def get(self, instance: Any) -> Any:
        value = self.native.__get__(instance)
        return decode(value) if type(value) is bytes else value

    def __set__(self, instance: Any, value: "Sequence[_T] | ctypes.Array[Any]") -> None:
        items: Any = value
        if isinstance(items, str):
            items = items.encode() if self.ctype.target(self.namespace) is ctypes.c_char else items
        elif not isinstance(items, bytes) or self.ctype.target(self.namespace) is not ctypes.c_char:
            if len(items) > self.ctype.lengths[0]:
                raise ArgumentError(f"{self.where} holds {self.ctype.lengths[0]} items, not {len(items)}")
            if (self.ctype.depth or self.ctype.is_bstr) and len(self.ctype.lengths) == 1:
                pointers = array_converter(CType(self.ctype.name, self.ctype.depth + 1), self.namespace, self.where)
                source = pointers(items)
                stored = self.ctype.storage(self.namespace)
                items = stored.from_buffer(stored(*source))  # one made from ints has nowhere to keep objects
                items._objects["source"] = source
            elif not isinstance(items, ctypes.Array):
                items = _nested_tuples(items)
        super().__set__(instance, items)


class AnonymousField(ConvertedField):
    """An anonymous member. By position it takes a value of one of its struct members, or else of its first member."""

    def __set__(self, instance: Any, value: Any) -> None:
        member = self.get(instance)
        if isinstance(value, type(member)):
            super().__set__(instance, value)
        else:
            names = [name for name, stored, _ in member._members_ if isinstance(value, stored)]
            setattr(member, names[0] if names else member._members_[0][0], value)


class PromotedField(ConvertedField):
    """A field of an anonymous member, reached through it: ctypes' shortcut would skip the conversion."""

    def get(self, instance: Any) -> Any:
        return getattr(getattr(instance, self.ctype.name), self.name)

    def __set__(self, instance: Any, value: Any) -> None:
        setattr(getattr(instance, self.ctype.name), self.name, value)


class CountedField(ConvertedField):
    """A pointer field whose length is in another. That follows the pointer, unless it was set to something else."""

    def __init__(self, pointer: ConvertedField, count: str, in_bytes: bool) -> None:
        vars(self).update(vars(pointer))
        self.pointer, self.count, self.in_bytes = pointer, count, in_bytes

    def get(self, instance: Any) -> Any:
        return self.pointer.get(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        length = self.length(value)
        follows = length is not None and self._follows(instance)
        self.pointer.__set__(instance, value)
        if follows:
            setattr(instance, self.count, length)
            if getattr(instance, self.count) != length:
                raise ArgumentError(f"{self.where} is {length} long, which is more than {self.count} can hold")

    def length(self, value: Any) -> int | None:
        """None for a mere pointer."""
        if isinstance(value, (str, *CTYPES_POINTERS)):
            return None
        with suppress(TypeError, ValueError):
            if not self.in_bytes:
                return 1 if isinstance(value, _ELEMENTS) else len(value)
            return sum(map(ctypes.sizeof, value)) if isinstance(value, list | tuple) else memoryview(value).nbytes
        return None

    def _follows(self, instance: Any) -> bool:
        if not (count := getattr(instance, self.count)):
            return True
        address = self.native.__get__(instance)
        held = (getattr(each, "_obj", each) for each in held_by(instance) if address_of(each) == address)
        return bool(address) and count == self.length(next(held, None))


_ELEMENTS = (*RECORDS, ctypes._SimpleCData)


def _writable(value: Any) -> Any:
    """A copy of what must not change, since native code may write through the field."""
    with suppress(TypeError, ValueError):
        if memoryview(value).readonly:
            return bytearray(memoryview(value))
    return value


def _nested_tuples(items: Any) -> Any:
    return tuple(_nested_tuples(item) if isinstance(item, list | tuple) else item for item in items)


def _kept(instance: Any) -> Any:
    while instance._b_base_ is not None:
        instance = instance._b_base_
    return instance._objects


def held_by(instance: Any) -> Iterator[Any]:
    """What the converters gave for a record's pointers, and perhaps for those of the records around it."""
    pending, seen = [_kept(instance)], set()
    while pending:
        item = pending.pop()
        if isinstance(item, dict) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values()
            pending += [(pointer,) for pointer in getattr(item.get("source"), "_pointers", ())]
        elif isinstance(item, tuple) and not (isinstance(item[0], Wrapper) and item[0].closed):
            yield item[0]


@cache
def has_pointers(stored: Any) -> bool:
    if issubclass(stored, RECORDS):
        return any(has_pointers(member) for _, member, *_ in members_of(stored))
    return has_pointers(stored._type_) if issubclass(stored, ctypes.Array) else issubclass(stored, CTYPES_POINTERS)


def _keep_for_copies(instance: Any) -> None:
    """Before a pointer is overwritten: copies of a record share its kept objects, and still point to the old ones."""
    shared = sys.getrefcount(_kept(instance)) > 2  # the record's reference and the argument's
    kept = _kept(instance)
    if isinstance(kept, dict):
        older = kept.pop(None, {})
        if shared:
            kept[None] = older | {id(value): value for value in kept.values()}


def packing_of(pack: int) -> Namespace:
    return {"_pack_": pack, "_layout_": "ms"} if pack else {}
