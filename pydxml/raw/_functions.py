"""The declarations of methods and exports. Each costs almost nothing until its first call."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_void_p
from functools import cached_property, partial, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

from ._by_value import parameter_type, result_type, returns_through_pointer
from ._converters import Converter, pointer_converter
from ._ctype import RECORDS, CType, Namespace, is_a
from ._errors import ClosedError, LibraryError
from ._library import Library
from ._ort import require_version, table_entry
from ._signature import Signature
from ._wrappers import Opaque, Wrapper

_F = TypeVar("_F", bound=Callable[..., Any])
_P = ParamSpec("_P")
_R = TypeVar("_R")


class ByReference:
    """The type of a parameter that is given a variable to fill in. ctypes' pointer types test for much more."""

    from_param = staticmethod(byref)


class _AbiPointer:
    """A pointer parameter of an exact signature that takes more than a c_void_p does, such as a bare c_uint."""

    def __init__(self, ctype: CType, namespace: Namespace, where: str) -> None:
        self.convert = pointer_converter(ctype, namespace, where, addresses=True)
        self.to_pointer = ctype.depth > 1

    def pointer(self, value: Any) -> Any:
        if isinstance(value, ctypes._SimpleCData) and (self.to_pointer or value._type_ not in "PzZ"):  # type: ignore[attr-defined]
            return byref(value)
        try:
            if not isinstance(value, str):
                c_void_p.from_param(value)
                return value
        except TypeError:
            pass
        return self.convert(value)

    def from_param(self, value: Any) -> Any:
        return c_void_p.from_param(value if type(value) is int else self.pointer(value))


def _converting_first(make: Callable[[list[Any]], Any], types: list[Any]) -> Any:
    """The method `make(types)`, with the conversions that are written in Python done before ctypes is entered.

    ctypes turns whatever a `from_param` raises into its own ArgumentError, a Ctrl-C too.
    """
    scope: Namespace = {}
    plain, names = list(types), [f"_{index}" for index in range(len(types))]
    values = list(names)
    for index, (name, stored) in enumerate(zip(names, types, strict=True)):
        if isinstance(stored, _AbiPointer):
            plain[index], convert = c_void_p, stored.pointer
            usual: set[type] = {int, type(None), type(byref(c_void_p()))}
        elif is_a(stored, RECORDS):
            plain[index], convert, usual = ctypes.Structure, stored.from_param, {stored}
        else:
            continue
        scope |= {f"usual{name}": usual, f"convert{name}": partial(_convert_argument, convert, index + 2)}
        values[index] = f"{name} if type({name}) in usual{name} else convert{name}({name})"
    if not scope:
        return make(types)
    scope["native"] = make(plain)
    return eval(f"lambda this, {', '.join(names)}: native(this, {', '.join(values)})", scope)


def _convert_argument(convert: Converter, position: int, value: Any) -> Any:
    try:
        return convert(value)
    except Exception as error:
        raise ctypes.ArgumentError(f"argument {position}: {type(error).__name__}: {error}") from error


class _Declaration:
    def __init__(self, result: str, parameters: tuple[str, ...], stub: Any) -> None:
        self.text = result, parameters
        self.stub = stub

    @property
    def namespace(self) -> Namespace:
        return self.stub.__globals__  # type: ignore[no-any-return]

    @property
    def call(self) -> str:
        return self.stub.__qualname__  # type: ignore[no-any-return]

    @cached_property
    def signature(self) -> Signature:
        return Signature(*self.text)

    def types(self, abi: bool) -> list[Any]:
        """The ctypes types of the result and of each parameter."""
        parameters = self.signature.parameters
        types = [result_type(self.signature.result.storage(self.namespace))]
        for name, ctype, attributes in parameters:
            stored = parameter_type(ctype.storage(self.namespace))
            plain = ctype.depth == 1 and is_a(ctype.target(self.namespace), (Wrapper, Opaque, *RECORDS))
            if abi and stored is c_void_p and not plain:
                stored = _AbiPointer(ctype, self.namespace, f"{self.call}: {name}")
            elif not abi and "out" in attributes and "size_is" not in attributes:
                stored = ByReference
            types.append(stored)
        return types

    def prototype(self, *types: Any) -> Any:
        return self.signature.prototype(self.call, *types)

    def caller(self, target: str, native: object, *, has_self: bool, has_this: bool) -> Any:
        from ._caller import CallerWriter  # importing a module calls nothing

        writer = CallerWriter(self.call, self.signature, self.namespace)
        return self.describe(writer.write(target, native, has_self=has_self, has_this=has_this))

    def describe(self, function: Any) -> Any:
        update_wrapper(function, self.stub)
        result, parameters = self.text
        function.__doc__ = self.stub.__doc__ or f"{result} {self.stub.__name__}({', '.join(parameters)})"
        return function


class _Member(_Declaration):
    """A slot. At its first use it puts the real function in its place in the class."""

    def __init__(self, slot: int, result: str, parameters: tuple[str, ...], since: int, stub: Any) -> None:
        self.slot, self.since, self.text, self.stub = slot, since, (result, parameters), stub

    def __get__(self, instance: object, owner: type) -> Any:
        name = self.stub.__name__
        function = self.function
        for base in owner.__mro__:
            if vars(base).get(name) is self:
                setattr(base, name, function)
        return function.__get__(instance, owner)

    @cached_property
    def function(self) -> Any:
        function = self.build()
        function.slot, function.declaration = self.slot, self
        return function

    def build(self) -> Any:
        raise NotImplementedError


class _Method(_Member):
    def build(self) -> Any:
        return self.caller("_native", self.virtual(abi=False), has_self=True, has_this=True)

    def virtual(self, abi: bool) -> Any:
        """A function that takes `this` as a c_void_p, and calls this slot of its vtable."""
        result, *types = self.types(abi)
        if returns_through_pointer(self.signature.result.storage(self.namespace)):
            result, types = c_void_p, [ByReference, *types]
        make = partial(self._virtual, result)
        return _converting_first(make, types) if abi else make(types)

    def _virtual(self, result: Any, types: list[Any]) -> Any:
        if sys.platform == "win32":
            return self.prototype(result, *types)(self.slot, self.call)
        prototype, slot = self.prototype(result, c_void_p, *types), self.slot

        def call_through_vtable(this: c_void_p, *values: Any) -> Any:  # _raised.py knows this name
            if not this.value:
                raise ClosedError(f"{self.call} was called on a closed object")
            return prototype(table_entry(table_entry(this.value, 0), slot))(this, *values)

        return call_through_vtable

    @cached_property
    def exact(self) -> Any:
        virtual = self.virtual(abi=True)
        if not returns_through_pointer(self.signature.result.storage(self.namespace)):
            return virtual
        record_type = self.signature.result.storage(self.namespace)

        def call(this: c_void_p, *values: Any) -> Any:
            record = record_type()
            virtual(this, record, *values)
            return record

        return call

    def bind(self, wrapper: Wrapper) -> Any:
        bound: Any = partial(self.exact, wrapper._open())
        bound.wrapper = wrapper  # the object must outlive the callable
        return bound


class _Entry(_Member):
    def build(self) -> Any:
        return self.caller("self._entries[_native]", self, has_self=True, has_this=False)

    def at(self, table: int, abi: bool) -> Any:
        if self.since:
            require_version(self.namespace, self.since, self.call)
        address = table_entry(table, self.slot)
        if not address:
            raise LibraryError(f"{self.call} is null in this DLL's table")
        return self.prototype(*self.types(abi))(address)

    def bind(self, wrapper: Wrapper) -> Any:
        return self.at(wrapper.address, abi=True)


class Export(Generic[_P, _R]):
    """A function that a DLL exports."""

    def __init__(self, library: Library, declaration: _Declaration) -> None:
        self._library, self._declaration = library, declaration
        self._callers: dict[object, Callable[..., _R]] = {}  # by DLL, which Library.using can swap
        declaration.describe(self)

    def _native(self, abi: bool) -> Any:
        declaration = self._declaration
        return declaration.prototype(*declaration.types(abi))(self._library._export(declaration.call))

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        dll = self._library._dll or self._library.load()
        if dll not in self._callers:
            native = self._native(abi=False)
            self._callers[dll] = self._declaration.caller("_native", native, has_self=False, has_this=False)
        return self._callers[dll](*args, **kwargs)

    @property
    def abi(self) -> Callable[..., Any]:
        """The function with its exact C signature, unchecked."""
        return self._native(abi=True)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<export {self._declaration.call} of {self._library.name}>"


def declaration_of(member: Any) -> Any:
    """The declaration of a class attribute, whether it has been called yet or not. None if it has none."""
    return member if isinstance(member, _Member) else getattr(member, "declaration", None)


def method(slot: int, result: str, *parameters: str) -> Callable[[_F], _F]:
    """Declare a virtual method by its vtable slot and C signature."""
    return partial(_Method, slot, result, parameters, 0)  # type: ignore[return-value]


def entry(slot: int, result: str, *parameters: str, since: int = 0) -> Callable[[_F], _F]:
    """Declare a member of a function table. `since` is the minor version of ONNX Runtime that added it."""
    return partial(_Entry, slot, result, parameters, since)  # type: ignore[return-value]


def export(library: Library, result: str, *parameters: str) -> Callable[[Callable[_P, _R]], Export[_P, _R]]:
    """Declare a function of a DLL by its C signature."""
    return lambda stub: Export(library, _Declaration(result, parameters, stub))
