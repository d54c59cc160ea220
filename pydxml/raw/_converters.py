"""Python values to C pointers and back, the same way for arguments and for struct fields.

A converter returns something that ctypes takes as a `void*` and that keeps the memory behind it alive.
"""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from ctypes import Array, addressof, byref, c_char, c_void_p, c_wchar, sizeof
from numbers import Integral
from typing import Any, TypeAlias

from ._bstr import OwnedBstr, new_bstr, read_bstr
from ._ctype import CHARACTERS, RECORDS, CType, Namespace, is_a
from ._errors import ArgumentError, ArgumentTypeError, ClosedError, HResultError
from ._foreign import foreign_address
from ._handles import OwnedHandle
from ._wrappers import Opaque, Wrapper

Converter: TypeAlias = Callable[[Any], Any]

_BYREF: Any = type(byref(c_char()))
CTYPES_POINTERS = (ctypes._Pointer, c_void_p, ctypes.c_char_p, ctypes.c_wchar_p, ctypes._CFuncPtr)  # type: ignore[attr-defined]
CTYPES_VALUES = (*RECORDS, ctypes._SimpleCData)


class FunctionPointerType:
    """What the converters need of a Callback, which in turn needs them."""

    def __call__(self, function: Callable[..., Any] | int) -> Any:
        raise NotImplementedError

    def _lasting(self, function: Any) -> Any:
        """A pointer to the function that stays valid."""
        raise NotImplementedError


def decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")  # messages can come in the system's code page


def address_of(pointer: Any) -> int:
    """The address that a converter's result stands for."""
    if pointer is None or isinstance(pointer, int):
        return pointer or 0
    if isinstance(pointer, Array):
        return addressof(pointer)
    if isinstance(pointer, Wrapper):
        return pointer.address
    if isinstance(pointer, CTYPES_POINTERS):
        return c_void_p.from_address(addressof(pointer)).value or 0  # cast() would tie it into a reference cycle
    if type(pointer) is _BYREF or type(pointer) is bytes:
        return ctypes.cast(pointer, c_void_p).value or 0
    return addressof(pointer)


def wrong_type(where: str, wanted: str, value: object) -> ArgumentTypeError:
    given = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
    if given == wanted:
        given = f"{type(value).__module__}.{given}"
    return ArgumentTypeError(f"{where} takes {wanted}, not {given}")


def iid_of(interface: Any, where: str) -> Any:
    if not (is_a(interface, Wrapper) and hasattr(interface, "IID")):
        raise wrong_type(where, "an interface class", interface)
    if interface.IID is None:
        raise ArgumentError(f"{where} cannot be {interface.__name__}, for which the headers give no IID")
    return interface.IID


def sequence_of(ctype: CType, element: Any, where: str, values: Any) -> list[Any]:
    """The items for an array of `element`."""
    is_text = isinstance(values, str) or (isinstance(values, bytes) and sizeof(element) > 1)
    if not (is_text or isinstance(values, type | set | dict)):
        try:
            len(values)  # an iterator need not end
            return list(values)
        except (TypeError, ValueError):
            pass
    raise wrong_type(where, f"a sequence of {ctype.name}", values)


def pointer_converter(
    ctype: CType, namespace: Namespace, where: str, *, addresses: bool = False, written: bool = False
) -> Converter:
    """The converter for a pointer type. With `addresses` it takes an int whatever the type points to.

    If the memory may be `written`, nothing is taken that would have to be copied, or that must not change.
    """
    target = ctype.target(namespace)
    if ctype.is_bstr:
        return _bstr_converter(where, addresses)
    if ctype.depth == 0:
        is_function = isinstance(target, FunctionPointerType)
        return _callback_converter(target, where) if is_function else memory_converter(where)
    if ctype.depth == 1:
        if target is None:
            return memory_converter(where, written=written)
        if target in CHARACTERS:
            return _text_converter(target, where, addresses, written)
        if is_a(target, Wrapper):
            return _wrapper_converter(target, where, addresses or is_a(target, OwnedHandle))
        if is_a(target, Opaque):
            return _opaque_converter(target, where)

    element = ctype.pointee().storage(namespace)
    to_array = _in_place(element, where) if written else array_converter(ctype, namespace, where)
    wanted = ctype.name if is_a(element, RECORDS) else f"a sequence of {ctype.name}"

    def convert(value: Any) -> Any:
        if isinstance(value, element):
            return byref(value)
        if value is None and not ctype.reference:
            return None
        if isinstance(value, int) and (addresses or type(value) is Opaque):
            return value
        if type(value) is _BYREF and isinstance(value._obj, element | Array):
            return value
        if isinstance(value, c_void_p) or (isinstance(value, ctypes._Pointer) and _holds(value, element)):
            return value
        if is_a(value, Wrapper) and ctype.name == "GUID" and isinstance(iid := iid_of(value, where), element):
            return byref(iid)
        if hasattr(value, "__len__") and not isinstance(value, type | str):
            return to_array(value)
        raise wrong_type(where, wanted, value)

    return convert


def _holds(memory: Any, element: Any) -> bool:
    """Whether a ctypes array or pointer has such elements, be that in rows."""
    inner = memory._type_
    return issubclass(inner, element) or (issubclass(inner, Array) and _holds(inner, element))


def _in_place(element: Any, where: str) -> Converter:
    is_float = element in (ctypes.c_float, ctypes.c_double)

    def convert(value: Any) -> Any:
        if isinstance(value, Array):
            if _holds(value, element):
                return value
        elif not is_a(element, RECORDS):
            with suppress(TypeError, ValueError):
                view = memoryview(value)
                if view.itemsize == sizeof(element) and (view.format[-1] in "efd") == is_float:
                    return (c_char * view.nbytes).from_buffer(view)
        raise _unwritable(where, f"a ctypes array of {element.__name__}, or a writable buffer of them", value)

    return convert


def _unwritable(where: str, wanted: str, value: Any) -> ArgumentTypeError:
    return wrong_type(f"{where} may be written to, so it", wanted, value)


def array_converter(ctype: CType, namespace: Namespace, where: str) -> Converter:
    """The converter from a sequence to a ctypes array of what `ctype` points to. None stays None."""
    pointee = ctype.pointee()
    element = pointee.storage(namespace)
    item = pointer_converter(pointee, namespace, f"each item of {where}") if element is c_void_p else None

    def convert(values: Any) -> Any:
        if values is None or (isinstance(values, Array) and _holds(values, element)):
            if values is None or issubclass(values._type_, element):
                return values
            return (element * (sizeof(values) // sizeof(element))).from_buffer(values)
        if type(values) is not list:
            values = sequence_of(ctype, element, where, values)
        if item:
            pointers = [item(value) for value in values]
            array = (c_void_p * len(pointers))(*map(address_of, pointers))
            array._pointers = pointers  # type: ignore[attr-defined]
            return array
        try:
            return (element * len(values))(*values)
        except (TypeError, ValueError, OverflowError, RuntimeError) as error:
            raise ArgumentTypeError(f"{where} takes a sequence of {ctype.name}: {error}") from None

    return convert


def memory_converter(where: str, *, written: bool = False) -> Converter:
    """The converter for `void*`."""
    direct = int, Array, _BYREF, *CTYPES_POINTERS, *[bytes] * (not written)

    def convert(value: Any) -> Any:
        if value is None or isinstance(value, direct):
            return value
        if isinstance(value, CTYPES_VALUES):
            return byref(value)
        if isinstance(value, Wrapper):
            value._open()
            return value
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, list | tuple) and not written:
            kinds = {type(item) for item in value}
            if len(kinds) > 1 or not all(issubclass(kind, CTYPES_VALUES) for kind in kinds):
                raise ArgumentTypeError(f"{where} has no element type, so a list must hold ctypes objects of one type")
            return (kinds.pop() * len(value))(*value) if value else None
        try:
            view = memoryview(value)
            return _read_only(view) if view.readonly and not written else (c_char * view.nbytes).from_buffer(view)
        except (TypeError, ValueError, BufferError):
            if written:
                raise _unwritable(where, "an address, a ctypes object or a writable buffer", value) from None
            raise wrong_type(where, "an address, a ctypes object, bytes or a contiguous buffer", value) from None

    return convert


def _read_only(view: memoryview) -> Any:
    """The same memory as a ctypes array, which `from_buffer` makes only of what is writable."""
    exported = (c_void_p * 12)()  # a Py_buffer, which begins with the address
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, c_void_p, ctypes.c_int)(("PyObject_GetBuffer", ctypes.pythonapi))(
        view, exported, 0
    )
    memory: Any = (c_char * view.nbytes).from_address(exported[0] or 0)
    ctypes.PYFUNCTYPE(None, c_void_p)(("PyBuffer_Release", ctypes.pythonapi))(exported)
    memory._view = view
    return memory


def _text_converter(character: Any, where: str, addresses: bool, written: bool) -> Converter:
    in_place = _in_place(character, where)

    def convert(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        if isinstance(value, str):
            if "\0" in value:
                raise ArgumentError(f"{where} has a NUL character, where C would end the string")
            if character is c_wchar:
                return ctypes.create_unicode_buffer(value)
            try:
                return ctypes.create_string_buffer(value.encode("utf-8", "surrogateescape"))
            except UnicodeEncodeError as error:
                raise ArgumentError(f"{where} is not text that UTF-8 can hold: {error.reason}") from None
        if value is None or isinstance(value, (Array, _BYREF, *CTYPES_POINTERS)):
            return value
        if type(value) is Opaque or (addresses and type(value) is int):
            return value
        if written:
            return in_place(value)
        if character is c_char and isinstance(value, bytes):
            return ctypes.create_string_buffer(value)
        raise wrong_type(where, "a str", value)

    return convert


def _bstr_converter(where: str, addresses: bool) -> Converter:
    def convert(value: Any) -> Any:
        if isinstance(value, str):
            return OwnedBstr(new_bstr(value))
        if value is None or (addresses and isinstance(value, int | c_void_p)):
            return value
        raise wrong_type(where, "a str", value)

    return convert


def _wrapper_converter(target: type[Wrapper], where: str, addresses: bool) -> Converter:
    def convert(value: Any) -> Any:
        if isinstance(value, target):
            if not hasattr(value, "_this"):
                raise ClosedError(f"{where} is a closed {type(value).__name__}")
        elif not (value is None or type(value) is Opaque or (addresses and _is_address(value))):
            if hasattr(target, "_adopt") and (address := foreign_address(value)) is not None:
                return _asked_for(target, where, value) if address else None
            if not _declares_again(type(value), target):
                raise wrong_type(where, target.__name__, value)
            if value.closed:
                raise ClosedError(f"{where} is a closed {type(value).__name__}")
            if not isinstance(value, Wrapper):  # it is from a self-contained file, which has its own core
                return target.from_address(value.address)
        return value

    return convert


def _is_address(value: Any) -> bool:
    return isinstance(value, int) or type(value) is c_void_p


def _asked_for(interface: type[Wrapper], where: str, value: Any) -> Wrapper:
    try:
        return interface.from_address(value)
    except HResultError as error:
        given = f"{type(value).__module__}.{type(value).__name__}"
        raise ArgumentTypeError(f"{where} takes {interface.__name__}, which this {given} is not") from error


def _declares_again(other: type, interface: type) -> bool:
    """Whether `other` or a base of it is this interface, as a module that was generated separately declares it."""
    iid = vars(interface).get("IID")
    declared = (vars(base).get("IID") for base in other.__mro__ if hasattr(base, "_open"))
    return iid is not None and any(each is not None and bytes(each) == bytes(iid) for each in declared)


def _opaque_converter(target: type[Opaque], where: str) -> Converter:
    def convert(value: Any) -> Any:
        if value is None or type(value) in (target, Opaque, int, c_void_p):
            return value
        raise wrong_type(where, target.__name__, value)

    return convert


def _callback_converter(target: FunctionPointerType, where: str) -> Converter:
    def convert(value: Any) -> Any:
        if value is None or isinstance(value, int):
            return value
        if not callable(value):
            raise wrong_type(where, "a function", value)
        return target._lasting(value)

    return convert


def pointer_reader(ctype: CType, namespace: Namespace) -> Converter:
    """The function from an address, or None, to the Python value of a pointer that native code still owns."""
    target = ctype.target(namespace)
    read: Converter
    if ctype.is_bstr:
        read = read_bstr
    elif ctype.depth == 0 and isinstance(target, FunctionPointerType):
        read = target
    elif ctype.depth == 1 and target is c_char:
        read = lambda address: decode(ctypes.string_at(address))  # noqa: E731
    elif ctype.depth == 1 and target is c_wchar:
        read = ctypes.wstring_at
    elif ctype.depth == 1 and is_a(target, (Wrapper, *RECORDS)):
        read = target.from_address
    elif ctype.depth == 1 and is_a(target, Opaque):
        read = target
    else:
        return lambda address: address or 0
    return lambda address: read(address) if address else None
