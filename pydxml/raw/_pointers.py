"""Function pointer types, and the Python functions behind such pointers."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import POINTER, c_char, c_void_p
from functools import cached_property
from typing import Any

from ._by_value import parameter_type, result_type
from ._converters import CTYPES_POINTERS, CTYPES_VALUES, FunctionPointerType
from ._ctype import CHARACTERS, CType, is_a
from ._signature import Signature

# Native code may call back at any later time, and nothing tells us when it has stopped.
_callbacks: dict[tuple[int, int, "Callback"], Any] = {}


class Callback(FunctionPointerType):
    """A C function pointer type. Call it with a Python function or an address to get a pointer of that type.

    The function is called as a method of an object given to `implement` is. `typed` means nothing, but modules that
    users have generated pass it.
    """

    def __init__(self, result: str, *parameters: str, typed: bool = True) -> None:
        self._text = result, parameters
        self._namespace = sys._getframe(1).f_globals

    @cached_property
    def _signature(self) -> Signature:
        return Signature(*self._text)

    @cached_property
    def prototype(self) -> Any:
        """The ctypes function type."""
        parameters = (parameter_type(self._passed(parameter.type)) for parameter in self._signature.parameters)
        result = result_type(self._signature.result.storage(self._namespace))
        return self._signature.prototype("a callback", result, *parameters)

    @cached_property
    def _callee(self) -> Any:
        from ._callee import Callee  # most programs give no callback

        name = next((name for name, value in list(self._namespace.items()) if value is self), "a callback")
        return Callee(name, self._signature, self._namespace, is_method=False)

    def _passed(self, ctype: CType) -> Any:
        target = ctype.target(self._namespace)
        if ctype.depth == 1 and ctype.const and target in CHARACTERS:
            return ctypes.c_char_p if target is c_char else ctypes.c_wchar_p
        if ctype.depth > 1 or (ctype.depth and is_a(target, CTYPES_VALUES)):
            return POINTER(ctype.pointee().storage(self._namespace))
        return ctype.storage(self._namespace)

    def __call__(self, function: Callable[..., Any] | int) -> Any:
        if isinstance(function, int):
            return self.prototype(function)
        thunk = self._callee.thunk_for(function)
        pointer = self.prototype(c_void_p.from_buffer_copy(thunk).value)
        pointer._thunk = thunk
        return pointer

    def _lasting(self, function: Any) -> Any:
        key = (*_callback_key(function), self)
        if key not in _callbacks:
            _callbacks.setdefault(key, function if isinstance(function, CTYPES_POINTERS) else self(function))
        return _callbacks[key]


def _callback_key(function: object) -> tuple[int, int]:
    # Each `obj.method` is a new object, so a bound method goes by its two parts.
    return id(getattr(function, "__func__", function)), id(getattr(function, "__self__", None))


def forget_callback(function: Callable[..., Any]) -> None:
    """Stop keeping alive a function that was given as a callback, once native code can no longer call it."""
    for key in list(_callbacks):
        if key[:2] == _callback_key(function):
            _callbacks.pop(key, None)
