"""A Python function behind a C signature. It gets what a caller passes, and returns what a caller gets back."""

import ctypes
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import c_char, c_void_p, c_wchar, sizeof
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from ._bstr import OwnedBstr, new_bstr, read_bstr
from ._by_value import Reception, scalars_in
from ._converters import (
    CTYPES_VALUES,
    Converter,
    address_of,
    pointer_converter,
    pointer_reader,
    sequence_of,
    wrong_type,
)
from ._ctype import CHARACTERS, RECORDS, CType, Namespace, is_a
from ._errors import ArgumentError, ArgumentTypeError, HResultError
from ._fields import has_pointers, held_by
from ._interfaces import IUnknown
from ._ort import new_status
from ._ownership import Ownership, ownership
from ._raised import guarded, report_unraisable
from ._signature import Parameter, Signature
from ._windows import GUID

_Values: TypeAlias = dict[str, Any]  # the C parameters, by name
_Kept: TypeAlias = dict[object, Any]

NOT_IMPLEMENTED_CODE = 0x80004001
_CODES = (NotImplementedError, NOT_IMPLEMENTED_CODE), (MemoryError, 0x8007000E), (Exception, 0x80004005)
_ABORTED_CODE = 0x80004004


class Implementation(NamedTuple):
    function: Callable[..., Any] | None
    exact: bool  # whether it has the C signature, as what `abi` gives has
    kept: _Kept  # the memory that native code was given pointers to, and does not own


class Callee:
    def __init__(self, call: str, signature: Signature, namespace: Namespace, *, is_method: bool) -> None:
        self.call, self.signature, self.namespace = call, signature, namespace
        self._names = [parameter.name for parameter in signature.parameters]
        self._result = signature.result.storage(namespace)
        self._types = [parameter.type.storage(namespace) for parameter in signature.parameters]
        self._reception = Reception(self._result, self._types, is_method=is_method)
        self._reports_failure = signature.returns_hresult or signature.returns_ort_status

    def thunk(self, find: Callable[[Sequence[Any]], Implementation]) -> Any:
        """The function pointer. `find` is given each call's values, of which a method's first is `this`."""
        serve, recover = partial(self._serve, find), partial(self._recover, find)
        prototype = self.signature.prototype(self.call, self._reception.result, *self._reception.types)
        return prototype(guarded(serve, recover, returns_hresult=self.signature.returns_hresult))

    def thunk_for(self, function: Callable[..., Any]) -> Any:
        implementation = Implementation(function, exact=False, kept={})
        return self.thunk(lambda values: implementation)

    @cached_property
    def _readers(self) -> list[Callable[[_Values], Any]]:
        return [_argument_reader(each, self.signature, self.namespace) for each in self.signature.arguments]

    @cached_property
    def _outs(self) -> list["_OutParameter"]:
        returned = (each for each in self.signature.parameters if each.returned)
        return [_OutParameter(each, self.signature, self.namespace, self.call) for each in returned]

    @cached_property
    def _result_encoder(self) -> "_ValueEncoder | None":
        if self._result is None or self._reports_failure:
            return None
        result, where = self.signature.result, f"the result of {self.call}"
        # As in calls the other way, an interface comes as a result without a reference.
        return _ValueEncoder(result, self.namespace, where, {} if result.is_bstr else {"borrowed": ""})

    def _named(self, native: Sequence[Any]) -> _Values:
        values = self._reception.parameters(native)
        return {name: 0 if value is None else value for name, value in zip(self._names, values, strict=True)}

    def _serve(self, find: Callable[..., Implementation], progress: list[bool], native: Sequence[Any]) -> Any:
        function, exact, kept = find(native)
        values = self._named(native)
        for out in self._outs:
            if out.encoder.owned:
                out.clear(values)
        progress.append(True)
        if function is None:
            return self._fail(progress, native, NotImplementedError(f"{self.call} is not implemented"))
        result = self._exactly(function(*values.values())) if exact else self._converting(function, values, kept)
        return self._reception.returning(result, native)

    def _exactly(self, result: Any) -> Any:
        if self._result is None or self._reception.record:
            return result
        try:
            return self._result(result).value
        except TypeError:
            raise wrong_type(f"the result of {self.call}", self.signature.result.name, result) from None

    def _converting(self, function: Callable[..., Any], values: _Values, kept: _Kept) -> Any:
        arguments = [read(values) for read in self._readers]
        try:
            returned = function(*arguments)
        finally:
            for argument in arguments:
                if type(argument) is memoryview:
                    with suppress(BufferError):
                        argument.release()  # its memory is the caller's again

        encoder = self._result_encoder
        count = len(self._outs) + (encoder is not None)
        if not count:
            return self._status(returned)
        if count > 1 and not (isinstance(returned, tuple | list) and len(returned) == count):
            raise ArgumentTypeError(f"{self.call} must return a tuple of {count} values, not {returned!r}")
        results = returned if count > 1 else [returned]
        # Before any is written, since one of them may be the length of an array.
        sizes = [out.capacity(values) for out in self._outs]
        for out, size, value in zip(self._outs, sizes, results[encoder is not None :], strict=True):
            out.write(values, size, value, kept)
        if encoder is None:
            return 0
        result = self._result.from_buffer_copy(encoder.encode(results[0], values, kept))
        return result if self._reception.record else result.value

    def _status(self, returned: Any) -> Any:
        if returned is None or not self._reports_failure:
            return 0
        if isinstance(returned, bool) or not isinstance(returned, int):  # True would be S_FALSE
            raise wrong_type(f"the result of {self.call}", f"None or an {self.signature.result.name}", returned)
        return returned

    def _recover(
        self, find: Callable[..., Implementation], progress: list[bool], native: Sequence[Any], error: BaseException
    ) -> Any:
        if not (progress or self._reports_failure or isinstance(error, Exception)):
            try:  # Ctrl-C came before the function began, and its caller cannot be told that it did not run
                return self._serve(find, progress, native)
            except BaseException as second:
                report_unraisable(second)
        return self._fail(progress, native, error)

    def _fail(self, progress: list[bool], native: Sequence[Any], error: BaseException) -> Any:
        values = self._named(native)
        for out in self._outs:
            out.clear(values, drop=bool(progress))
        if self.signature.returns_ort_status:
            return new_status(self.namespace, f"{type(error).__name__}: {error}")
        if not self.signature.returns_hresult:
            return self._reception.returning(self._result() if self._reception.record else 0, native)
        if isinstance(error, HResultError):
            return error.hresult
        return next((code for kind, code in _CODES if isinstance(error, kind)), _ABORTED_CODE)


def _count_reader(length: str, parameters: Sequence[Parameter], namespace: Namespace) -> Callable[[_Values], int]:
    """For a length as `size_is` and `bytes` give it."""
    name = length.lstrip("*")
    if name.isdigit():
        return lambda values: int(name)
    if name == length:
        return lambda values: max(values[name], 0)
    stored = next(each for each in parameters if each.name == name).type.pointee().storage(namespace)
    return lambda values: max(stored.from_address(values[name]).value, 0) if values[name] else 0


def _argument_reader(parameter: Parameter, signature: Signature, namespace: Namespace) -> Callable[[_Values], Any]:
    name, ctype, size = parameter.name, parameter.type, parameter.attributes.get("bytes")
    if name in signature.interface_ids:
        return lambda values: _interface_with(_read_at(GUID, values[name]), namespace) if values[name] else None
    if size and not parameter.returned:
        byte_count = _count_reader(size, signature.parameters, namespace)
        return lambda values: _memory_at(values[name], byte_count(values), ctype.const) if values[name] else None
    if not (parameter.length or parameter.returned):
        read = _value_reader(ctype._replace(const=False) if "borrowed" in parameter.attributes else ctype, namespace)
        return lambda values: read(values[name])

    stored, read = ctype.pointee().storage(namespace), _value_reader(ctype.pointee(), namespace)
    if not parameter.length:
        return lambda values: read(_read_at(stored, values[name])) if values[name] else None
    count = _count_reader(parameter.length, signature.parameters, namespace)

    def read_array(values: _Values) -> Any:
        if not values[name] and count(values):
            return None
        if stored in CHARACTERS:
            return (stored * count(values)).from_address(values[name])[:]
        return [read(_read_at(stored, values[name] + index * sizeof(stored))) for index in range(count(values))]

    return read_array


def _read_at(stored: Any, address: int) -> Any:
    copy = stored.from_buffer_copy(ctypes.string_at(address, sizeof(stored)))
    return copy.value if isinstance(copy, ctypes._SimpleCData) else copy


def _memory_at(address: int, size: int, const: bool) -> bytes | memoryview:
    memory = (c_char * size).from_address(address)
    return memory.raw if const else memoryview(memory).cast("B")


def _value_reader(ctype: CType, namespace: Namespace) -> Converter:
    if ctype.storage(namespace) is not c_void_p:
        return lambda value: value
    target = ctype.target(namespace)
    if ctype.depth == 1 and is_a(target, RECORDS):
        read = partial(_read_at, target) if ctype.const else target.from_address  # a copy may be kept
        return lambda address: read(address) if address else None
    is_text = ctype.depth == 1 and ctype.const and target in CHARACTERS
    if ctype.depth > 1 or (ctype.depth and is_a(target, CTYPES_VALUES) and not is_text):
        pointer = ctypes.POINTER(ctype.pointee().storage(namespace))
        return lambda address: ctypes.cast(address, pointer) if address else None
    return pointer_reader(ctype, namespace)


def _interface_with(iid: GUID, namespace: Namespace) -> type[IUnknown]:
    """The module's class with this IID, or else one with no methods of its own, which can still be asked for."""
    for known in [IUnknown, *namespace.values()]:
        if is_a(known, IUnknown) and vars(known).get("IID") == iid:
            return known
    return type("IUnknown", (IUnknown,), {"IID": iid, "__slots__": ()})


class _ValueEncoder:
    """From what the function returned to the bytes of a C value."""

    def __init__(self, ctype: CType, namespace: Namespace, where: str, attributes: dict[str, str]) -> None:
        self.iid = attributes.get("iid_is")
        if self.iid:
            ctype, namespace = CType("IUnknown", 1), {"IUnknown": IUnknown}
        self.ctype, self.where, self.stored = ctype, where, ctype.storage(namespace)
        self.owned: Ownership | None = None if "borrowed" in attributes else ownership(ctype, namespace, where)
        self.to_pointer: Converter = partial(_address_only, where)
        # Text that is not const is its receiver's to free, and only the implementation knows with what.
        if self.stored is c_void_p and (ctype.const or ctype.depth != 1 or ctype.target(namespace) not in CHARACTERS):
            self.to_pointer = pointer_converter(ctype, namespace, where, addresses=True)

    def encode(self, value: Any, values: _Values, kept: _Kept) -> bytes:
        if self.owned:
            if self.iid and isinstance(value, IUnknown):
                value = value.QueryInterface(_interface_with(_read_at(GUID, values[self.iid]), {}))
            return bytes(c_void_p(self.owned.give(value)))
        if self.stored is c_void_p:
            pointer = self.to_pointer(value)
            if not isinstance(pointer, int | None):
                key = (self, value) if isinstance(value, str | bytes) else (self, address_of(pointer))
                pointer = kept.setdefault(key, pointer)
            return bytes(c_void_p(address_of(pointer)))
        if isinstance(value, self.stored):
            return _handed_over(self.stored, value, kept)
        if not is_a(self.stored, RECORDS):
            with suppress(TypeError, OverflowError):
                return bytes(self.stored(value))
        raise wrong_type(self.where, self.ctype.name, value)


def _address_only(where: str, value: Any) -> int | None:
    try:
        return None if value is None else operator.index(value)
    except TypeError:
        raise wrong_type(where, "the address of text that the caller can free", value) from None


def _handed_over(stored: Any, value: Any, kept: _Kept) -> bytes:
    """The receiver of a record owns the interfaces and BSTRs in it, as those of a VARIANT. The rest is lent."""
    copy = stored.from_buffer_copy(value)
    if has_pointers(stored):
        held = {address_of(each): each for each in held_by(value)}
        for offset in {offset for offset, kind in scalars_in(stored) if kind is c_void_p}:
            slot = c_void_p.from_buffer(copy, offset)
            target = held.get(slot.value or 0)
            if isinstance(target, OwnedBstr):
                slot.value = new_bstr(read_bstr(target.value) or "")
            elif isinstance(target, IUnknown):
                target.abi.AddRef()
            elif target is not None:
                kept[slot.value] = target
    return bytes(copy)


class _OutParameter:
    def __init__(self, parameter: Parameter, signature: Signature, namespace: Namespace, call: str) -> None:
        self.parameter, self.where = parameter, f"{call}: {parameter.name}"
        self.encoder = _ValueEncoder(parameter.type.pointee(), namespace, self.where, parameter.attributes)
        self._count = _count_reader(parameter.length or "1", signature.parameters, namespace)

    def capacity(self, values: _Values) -> int:
        return self._count(values) if values[self.parameter.name] else 0

    def clear(self, values: _Values, drop: bool = False) -> None:
        """COM wants out-parameters null after a failure, and those that also go in left as they were."""
        if not self.parameter.passed:
            address, count = values[self.parameter.name], self.capacity(values)
            if drop:
                self._drop(address, count)
            ctypes.memset(address, 0, count * sizeof(self.encoder.stored))

    def _drop(self, address: int, count: int) -> None:
        if self.encoder.owned and count:
            slots = (c_void_p * count).from_address(address)
            for index, pointer in enumerate(slots):
                slots[index] = None
                if pointer:
                    self.encoder.owned.drop(pointer)

    def write(self, values: _Values, capacity: int, value: Any, kept: _Kept) -> None:
        address, stored = values[self.parameter.name], self.encoder.stored
        if not address:  # the caller did not ask for it
            return
        items: Any = [value]
        if self.parameter.length and stored is c_wchar and isinstance(value, str):
            text = ctypes.create_unicode_buffer(value)
            items = [c_wchar.from_buffer(text, index * sizeof(c_wchar)) for index in range(len(text) - 1)]
        elif self.parameter.length:
            items = sequence_of(self.parameter.type, stored, self.where, value)
        if len(items) > capacity:
            raise ArgumentError(f"{self.where} has room for {capacity} items, not {len(items)}")
        for index, item in enumerate(items):
            data, place = self.encoder.encode(item, values, kept), address + index * sizeof(stored)
            self._drop(place, 1)
            ctypes.memmove(place, data, len(data))
        if stored in CHARACTERS and len(items) < capacity:
            stored.from_address(address + len(items) * sizeof(stored)).value = stored().value
