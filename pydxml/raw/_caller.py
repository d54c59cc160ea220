"""Writes the Python function for one C signature, so that a call does only the work that this signature needs."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any

from ._ctype import CHARACTERS, WINDOWS, CType, Namespace, is_a
from ._errors import ArgumentError, Error, HResultError, LibraryError
from ._ort import free_with, status_error
from ._pointers import (
    RECORDS,
    Converter,
    array_converter,
    decode,
    memory_converter,
    pointer_converter,
    pointer_reader,
    wrong_type,
)
from ._signature import Parameter, Signature
from ._wrappers import Wrapper

_HRESULT, _ORT_STATUS, _VOID = CType("HRESULT"), CType("OrtStatus", 1), CType("void")

_SOURCE = """\
def {name}({arguments}):
    {before}
    try:
        _result = {target}({values})
    except (_BadValue, AttributeError) as _error:
        raise _explain(_error, locals()) from None
    {after}
"""


class ByReference:
    """The type of a parameter that is given a variable to fill in. ctypes' pointer types test for much more."""

    from_param = staticmethod(byref)


def returns_through_pointer(signature: Signature, namespace: Namespace) -> bool:
    """Whether a C++ method gives its result through a hidden pointer after `this`: on Windows, any struct."""
    return WINDOWS and is_a(signature.result.storage(namespace), RECORDS)


class CallerWriter:
    """Gathers the lines before and after the native call, and the objects they use, a parameter at a time."""

    def __init__(self, call: str, signature: Signature, namespace: Namespace) -> None:
        self.call, self.signature, self.namespace = call, signature, namespace
        self.scope: Namespace = {"_BadValue": ctypes.ArgumentError, "_explain": self._explain}
        self.before: list[str] = []
        self.values = {parameter.name: parameter.name for parameter in signature.parameters}
        self.results: list[str] = []
        self.failure_detail = '""'

    def write(self, target: str, native: object, *, has_self: bool, has_this: bool) -> Callable[..., Any]:
        """Compile the function. `target` is the expression to call, in which `_native` stands for `native`."""
        parameters = self.signature.parameters
        for parameter in parameters:
            if parameter.passed:
                self._pass(parameter)
        self._count_arrays()
        hidden = has_this and returns_through_pointer(self.signature, self.namespace)
        self._return_result(hidden)
        for parameter in parameters:
            if parameter.returned:
                self._return(parameter)

        name = self.call.rpartition(".")[2]
        source = _SOURCE.format(
            name=name,
            arguments=", ".join(["self"] * has_self + [parameter.name for parameter in self.signature.arguments]),
            before="\n    ".join(self.before),
            target=target,
            values=", ".join(["self._this"] * has_this + ["_record"] * hidden + list(self.values.values())),
            after="\n    ".join([*self._check_result(), f"return {', '.join(self.results)}"]),
        )
        self.scope["_native"] = native
        exec(compile(source, f"<{self.call}>", "exec"), self.scope)
        function: Callable[..., Any] = self.scope.pop(name)
        return function

    def _use(self, value: object) -> str:
        name = f"_{len(self.scope)}"
        self.scope[name] = value
        return name

    def _where(self, parameter: Parameter) -> str:
        return f"{self.call}: {parameter.name}"

    def _pass(self, parameter: Parameter) -> None:
        name, ctype, where = parameter.name, parameter.type, self._where(parameter)
        if name in self.signature.interface_ids:
            convert = _interface_id(where)
        elif parameter.length:
            convert = array_converter(ctype, self.namespace, where)
        elif parameter.returned:
            convert = _variable(ctype.pointee().storage(self.namespace), where)
        elif "bytes" in parameter.attributes:
            size = parameter.attributes["bytes"].lstrip("*") or "0"
            self.before.append(f"_{name} = {self._use(_sized_memory(where, ctype.const))}({name}, {size})")
            self.values[name] = f"_{name}"
            return
        elif ctype.storage(self.namespace) is c_void_p:
            convert = pointer_converter(ctype, self.namespace, where)
        else:
            return
        self.before.append(f"_{name} = {self._use(convert)}({name})")
        self.values[name] = f"_{name}"

    def _count_arrays(self) -> None:
        arrays: dict[str, list[str]] = {}
        for parameter in self.signature.parameters:
            if parameter.passed and parameter.length:
                arrays.setdefault(parameter.length, []).append(parameter.name)
        for count, names in arrays.items():
            if len(names) == 1 and not count.isdigit():
                self.before.append(f"{count} = 0 if _{names[0]} is None else len(_{names[0]})")
            else:
                common = self._use(_common_length(self.call, names, int(count) if count.isdigit() else None))
                self.before.append(f"{'_' if count.isdigit() else count} = {common}(_{', _'.join(names)})")

    def _return(self, parameter: Parameter) -> None:
        name, attributes, pointee = parameter.name, parameter.attributes, parameter.type.pointee()
        stored = pointee.storage(self.namespace)
        if parameter.length:
            self._return_array(parameter, stored)
            return
        if not parameter.passed:
            self.before.append(f"_{name} = {self._use(stored)}()")
        self.values[name] = f"_{name}"
        target = pointee.target(self.namespace)
        if "iid_is" in attributes:
            result = f"{attributes['iid_is']}._adopt(_{name})"
        elif "free" in attributes:
            result = f"{self._use(_take_text)}(_{name}.value, _{attributes['free']})"
        elif pointee.depth == 1 and hasattr(target, "_adopt") and "borrowed" not in attributes:
            result = f"{self._use(target)}._adopt(_{name})"
        elif stored is c_void_p:
            result = f"{self._use(self._reader(pointee))}(_{name}.value)"
        else:
            result = f"_{name}" if is_a(stored, RECORDS) else f"_{name}.value"
        if "always" in attributes:
            self.failure_detail = f"{self._use(_blob_text)}({result})"
        self.results.append(result)

    def _return_array(self, parameter: Parameter, stored: Any) -> None:
        name, length, pointee = parameter.name, parameter.length or "", parameter.type.pointee()
        if not parameter.passed:
            self.before.append(f"_{name} = {self._use(_new_array(stored, self.call, length))}({length.lstrip('*')})")
            self.values[name] = f"_{name} or None"
        items = f"_{name}[:_{length[1:]}.value]" if length.startswith("*") else f"(_{name} or [])[:]"
        target = pointee.target(self.namespace)
        if pointee.depth == 1 and hasattr(target, "_adopt"):
            items = f"list(map({self._use(lambda address: target._adopt(c_void_p(address)))}, {items}))"
        elif stored is c_void_p:
            items = f"list(map({self._use(self._reader(pointee))}, {items}))"
        self.results.append(items)

    def _reader(self, ctype: CType) -> Converter:
        target = ctype.target(self.namespace)
        if ctype.depth == 1 and target in CHARACTERS and not ctype.const:
            return lambda address: address or 0  # the caller may have to free it, and it need not end in a NUL
        if ctype.depth == 1 and hasattr(target, "_entries"):
            return _required_table(target, self.call)
        return pointer_reader(ctype, self.namespace)

    def _return_result(self, hidden: bool) -> None:
        result = self.signature.result
        if hidden:
            self.before.append(f"_record = {self._use(result.storage(self.namespace))}()")
            self.results.append("_record")
        elif result == _HRESULT:
            if not any(parameter.returned for parameter in self.signature.parameters):
                self.results.append("_result")
        elif result == _VOID or self._fails_by_status():
            pass
        elif result.storage(self.namespace) is c_void_p:
            self.results.append(f"{self._use(self._reader(result))}(_result)")
        else:
            self.results.append("_result")

    def _fails_by_status(self) -> bool:
        return self.signature.result == _ORT_STATUS and not self.call.endswith(".CreateStatus")

    def _check_result(self) -> list[str]:
        if self.signature.result == _HRESULT:
            return [f"if _result < 0: raise {self._use(HResultError)}(_result, {self.call!r}, {self.failure_detail})"]
        if self._fails_by_status():
            namespace = self._use(self._ort_namespace())
            return [f"if _result: raise {self._use(status_error)}({namespace}, _result, {self.call!r})"]
        return []

    def _ort_namespace(self) -> Namespace:
        """The module that declares OrtStatus: this one, unless a user's header only borrows the type."""
        if "_ORT_ERROR_NAMES" in self.namespace:
            return self.namespace
        return vars(sys.modules[self.namespace["OrtStatus"].__module__])

    def _explain(self, error: Exception, values: Namespace) -> Exception:
        """Find out, now that the call has failed, which check it would not have passed."""
        if "self" in values:
            try:
                values["self"]._open()
            except Error as closed:
                return closed
        for parameter in self.signature.arguments:
            stored = parameter.type.storage(self.namespace)
            try:
                if stored is not c_void_p:
                    stored.from_param(values[parameter.name])
            except TypeError:
                return wrong_type(self._where(parameter), parameter.type.name, values[parameter.name])
        return error


def _interface_id(where: str) -> Converter:
    def convert(interface: Any) -> Any:
        if isinstance(interface, type) and issubclass(interface, Wrapper) and (iid := getattr(interface, "IID", None)):
            return byref(iid)
        raise wrong_type(where, "an interface class", interface)

    return convert


def _variable(stored: Any, where: str) -> Converter:
    def convert(value: Any) -> Any:
        try:
            return value if isinstance(value, stored) else stored(value)
        except TypeError:
            raise wrong_type(where, "a number", value) from None

    return convert


def _sized_memory(where: str, const: bool) -> Callable[[Any, Any], Any]:
    to_memory = memory_converter(where)

    def convert(value: Any, size: Any) -> Any:
        if isinstance(value, bytes) and not const:
            raise wrong_type(where, "memory that may be written to", value)
        memory = to_memory(value)
        have = _size_of(value, memory)
        if have is not None and isinstance(size, int) and size > have:
            raise ArgumentError(f"{where} is {have} bytes long, but its size is given as {size}")
        return memory

    return convert


def _size_of(value: Any, memory: Any) -> int | None:
    """How long the caller's memory is, unless it was given by a pointer."""
    if isinstance(memory, bytes):
        return len(memory)
    if isinstance(memory, ctypes.Array):
        return ctypes.sizeof(memory)
    return None if memory is value or not hasattr(memory, "_obj") else ctypes.sizeof(value)


def _common_length(call: str, names: list[str], required: int | None) -> Callable[..., int]:
    def count(*arrays: Any) -> int:
        lengths = {len(array) for array in arrays if array is not None}
        if required is not None and lengths - {required}:
            raise ArgumentError(f"{call}: {' and '.join(names)} must have {required} items")
        if len(lengths) > 1:
            raise ArgumentError(f"{call}: {' and '.join(names)} must be equally long, not {sorted(lengths)}")
        return lengths.pop() if lengths else 0

    return count


def _new_array(stored: Any, call: str, length: str) -> Converter:
    def make(count: Any) -> Any:
        try:
            return (stored * getattr(count, "value", count))()
        except (TypeError, ValueError, OverflowError):
            raise ArgumentError(f"{call}: {length.lstrip('*')} must be a count, not {count!r}") from None

    return make


def _required_table(table: Any, call: str) -> Converter:
    def read(address: int | None) -> Any:
        if not address:
            raise LibraryError(f"{call} gave no {table.__name__}: the DLL is too old, or was built without it")
        return table.from_address(address)

    return read


def _take_text(address: int | None, allocator: Any) -> str | None:
    text = decode(ctypes.string_at(address)) if address else None
    free_with(allocator, address)
    return text


def _blob_text(blob: Any) -> str:
    """The message in the error blob of a failed call, which is released."""
    if not hasattr(blob, "GetBufferPointer"):
        return ""
    with blob:
        return decode(ctypes.string_at(blob.GetBufferPointer(), blob.GetBufferSize())).strip("\0 \r\n")
