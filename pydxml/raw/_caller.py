"""Writes the Python function for one C signature, so that a call does only the work that this signature needs."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_void_p
from functools import partial
from typing import Any

from ._bstr import take_bstr
from ._by_value import returns_through_pointer
from ._c_calls import failed_status, further_arguments, taken_text, text_in
from ._converters import (
    Converter,
    array_converter,
    decode,
    iid_of,
    memory_converter,
    pointer_converter,
    pointer_reader,
    sequence_of,
    wrong_type,
)
from ._ctype import CHARACTERS, RECORDS, CType, Namespace, is_a
from ._errors import ArgumentError, Error, HResultError, LibraryError
from ._handles import OwnedHandle, disown_handle
from ._ort import free_with, status_error
from ._ownership import Ownership, owned_slots, ownership
from ._raised import RAISED_NAME, failed, resumed
from ._signature import Parameter, Signature

_SOURCE = """\
def {name}({arguments}):
    {before}
    try:
        _result = {target}({values})
    except (_BadValue, AttributeError) as _error:
        raise _explain(_error, locals()) from None
    {after}
"""


class CallerWriter:
    """Gathers the lines before and after the native call, and the objects they use, a parameter at a time."""

    def __init__(self, call: str, signature: Signature, namespace: Namespace) -> None:
        self.call, self.signature, self.namespace = call, signature, namespace
        self.scope: Namespace = {"_BadValue": ctypes.ArgumentError, "_explain": self._explain, RAISED_NAME: {}}
        self.before: list[str] = []
        self.values = {parameter.name: parameter.name for parameter in signature.parameters}
        self.results: list[str] = []
        self.error_texts: list[str] = []  # after a failure: where its text is, and the other wrappers to close
        self.handed_out: list[str] = []

    def write(self, target: str, native: object, *, has_self: bool, has_this: bool) -> Callable[..., Any]:
        """Compile the function. `target` is the expression to call, in which `_native` stands for `native`."""
        parameters = self.signature.parameters
        for parameter in parameters:
            if parameter.passed:
                self._pass(parameter)
        self._count_arrays()
        hidden = has_this and returns_through_pointer(self.signature.result.storage(self.namespace))
        self._return_result(hidden)
        for parameter in parameters:
            if parameter.returned:
                self._return(parameter)

        name, results = self.call.rpartition(".")[2], ", ".join(self.results) or "None"
        closed = [f"{self._use(disown_handle)}({each.name})" for each in parameters if "closes" in each.attributes]
        arguments = ["self"] * has_self + [parameter.name for parameter in self.signature.arguments]
        if self.signature.variadic:
            arguments.append("*_further")
            self.values["..."] = f"*{self._use(further_arguments(self.call))}(_further)"
        after = [*self._check_result(), *closed, f"if {RAISED_NAME}: return {self._use(resumed)}(({results}))"]
        source = _SOURCE.format(
            name=name,
            arguments=", ".join(arguments),
            before="\n    ".join(self.before),
            target=target,
            values=", ".join(["self._this"] * has_this + ["_record"] * hidden + list(self.values.values())),
            after="\n    ".join([*after, f"return {results}"]),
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

    def _in_owned_slots(self, parameter: Parameter) -> Ownership | None:
        """For a BSTR that comes back, and for an interface that the callee may release and replace."""
        pointee = parameter.type.pointee()
        if parameter.returned and (parameter.passed or pointee.is_bstr) and "borrowed" not in parameter.attributes:
            return ownership(pointee, self.namespace, self._where(parameter))
        return None

    def _pass(self, parameter: Parameter) -> None:
        name, ctype, where = parameter.name, parameter.type, self._where(parameter)
        if name in self.signature.interface_ids:
            convert = _interface_id(where)
        elif owned := self._in_owned_slots(parameter):
            convert = _slots_for(owned, parameter, where)
        elif parameter.length:
            convert = array_converter(ctype, self.namespace, where)
        elif parameter.returned:
            convert = _variable(ctype.pointee().storage(self.namespace), where)
        elif "bytes" in parameter.attributes:
            size = parameter.attributes["bytes"].lstrip("*") or "0"
            self.before.append(f"_{name} = {self._use(_sized_memory(where, parameter.written))}({name}, {size})")
            self.values[name] = f"_{name}"
            return
        elif ctype.storage(self.namespace) is c_void_p:
            convert = pointer_converter(ctype, self.namespace, where, written=parameter.written)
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
        if owned := self._in_owned_slots(parameter):
            self._return_slots(parameter, owned)
            return
        if parameter.length:
            self._return_array(parameter, stored)
            return
        if not parameter.passed:
            self.before.append(f"_{name} = {self._use(stored)}()")
        self.values[name] = f"_{name}"
        if interface := self._adopting(parameter):
            result = f"{interface}._adopt(_{name})"
            (self.error_texts if "always" in attributes else self.handed_out).append(result)
        elif "iid_is" in attributes:
            result = f"_{name}.value and {attributes['iid_is']}.from_address(_{name}.value)"
        elif attributes.get("free") in self.values:
            result = f"{self._use(_take_text)}(_{name}.value, _{attributes['free']})"
        elif stored is c_void_p:
            result = self._pointer(pointee, attributes, f"_{name}.value")
        else:
            result = f"_{name}" if is_a(stored, RECORDS) else f"_{name}.value"
        self.results.append(result)

    def _adopting(self, parameter: Parameter) -> str | None:
        """The expression for the class that takes over an out-parameter's reference, if it has one."""
        target = parameter.type.target(self.namespace)
        if "borrowed" in parameter.attributes or parameter.type.depth != 2:
            return None
        return parameter.attributes.get("iid_is") or (self._use(target) if hasattr(target, "_adopt") else None)

    def _return_slots(self, parameter: Parameter, owned: Ownership) -> None:
        name, length, read = parameter.name, parameter.length, self._use(owned.read)
        if not parameter.passed:
            empty = "[None]"
            if length:
                empty = f"{self._use(_new_array(c_void_p, self.call, length))}({length.lstrip('*')})"
            self.before.append(f"_{name} = {self._use(partial(owned_slots, owned))}({empty})")
        self.values[name] = f"_{name} or None" if length else f"_{name}"
        self.results.append(f"list(map({read}, {_filled(parameter)}))" if length else f"{read}(_{name}[0])")
        if "always" in parameter.attributes and not length:
            self.error_texts.append(self.results[-1])

    def _return_array(self, parameter: Parameter, stored: Any) -> None:
        name, length, pointee = parameter.name, parameter.length or "", parameter.type.pointee()
        if not parameter.passed:
            self.before.append(f"_{name} = {self._use(_new_array(stored, self.call, length))}({length.lstrip('*')})")
            self.values[name] = f"_{name} or None"
        items = _filled(parameter)
        if interface := self._adopting(parameter):
            items = f"{self._use(_adopt_all)}({interface}, {items})"
            self.handed_out.append(f"*{self._use(_adopt_all)}({interface}, _{name} or [])")
        elif "string" in parameter.attributes:
            items = f"{self._use(text_in)}(_{name})"
        elif stored is c_void_p:
            items = f"[{self._pointer(pointee, parameter.attributes, '_each')} for _each in {items}]"
        self.results.append(items)

    def _pointer(self, ctype: CType, attributes: dict[str, str], address: str) -> str:
        """The expression for the value of a pointer that the callee gave."""
        target = ctype.target(self.namespace)
        if "free" in attributes:
            return f"{self._use(partial(taken_text, self.namespace[attributes['free']], target))}({address})"
        if is_a(target, OwnedHandle) and ctype.depth == 1 and not ctype.const and "borrowed" not in attributes:
            pointers = (each.name for each in self.signature.arguments if each.type.depth)
            return f"{self._use(target._own)}({', '.join([address, *(f'_{name}' for name in pointers)])})"
        return f"{self._use(self._reader(ctype))}({address})"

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
        elif self.signature.returns_hresult or (self._successes and not result.depth):
            if not any(parameter.returned for parameter in self.signature.parameters):
                self.results.append("_result")
        elif result == CType("void") or self._fails_by_status() or self._successes:
            pass
        elif result.is_bstr:
            self.results.append(f"{self._use(take_bstr)}(_result)")
        elif result.storage(self.namespace) is c_void_p:
            self.results.append(self._pointer(result, self.signature.result_attributes, "_result"))
        else:
            self.results.append("_result")

    @property
    def _successes(self) -> set[int]:
        return {int(each) for each in self.signature.result_attributes.get("success", "").split("|") if each}

    def _fails_by_status(self) -> bool:
        return self.signature.returns_ort_status and not self.call.endswith(".CreateStatus")

    def _check_result(self) -> list[str]:
        if self._successes:
            describe = self._use(partial(failed_status, self.call, self.signature, self.namespace))
            test, error = f"(_result or 0) not in {self._successes}", f"{describe}(_result)"
        elif self.signature.returns_hresult:
            text = f"{self._use(_error_text)}({', '.join(self.error_texts)})"
            test, error = "_result < 0", f"{self._use(HResultError)}(_result, {self.call!r}, {text})"
        elif self._fails_by_status():
            test, error = "_result", f"{self._use(status_error)}({self._use(self.namespace)}, _result, {self.call!r})"
        else:
            return []
        return [f"if {test}: raise {self._use(failed)}({', '.join([error, *self.handed_out])})"]

    def _explain(self, error: Exception, values: Namespace) -> BaseException:
        """Find out, now that the call has failed, which check it would not have passed."""
        if "KeyboardInterrupt" in str(error):  # ctypes keeps only the name of what a `from_param` raised
            return KeyboardInterrupt()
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
            except (TypeError, ValueError, OverflowError):
                return wrong_type(self._where(parameter), parameter.type.name, values[parameter.name])
        return error


def _filled(parameter: Parameter) -> str:
    """The expression for the items that the callee put in an array."""
    length = parameter.length or ""
    end = f"_{length[1:]}.value" if length.startswith("*") else ""
    return f"(_{parameter.name} or [])[:{end}]"


def _interface_id(where: str) -> Converter:
    def convert(interface: Any) -> Any:
        if not hasattr(interface, "_adopt"):
            raise wrong_type(where, "an interface class", interface)
        return byref(iid_of(interface, where))

    return convert


def _adopt_all(interface: Any, addresses: Any) -> list[Any]:
    return [interface._adopt(c_void_p(address)) for address in addresses]


def _slots_for(owned: Ownership, parameter: Parameter, where: str) -> Converter:
    def convert(value: Any) -> Any:
        if not parameter.length:
            return owned_slots(owned, [value])
        return None if value is None else owned_slots(owned, sequence_of(parameter.type, c_void_p, where, value))

    return convert


def _variable(stored: Any, where: str) -> Converter:
    is_record = is_a(stored, RECORDS)

    def convert(value: Any) -> Any:
        if isinstance(value, stored):
            return value
        if is_record:
            raise wrong_type(where, stored.__name__, value)
        try:
            return stored(value)
        except (TypeError, OverflowError):
            raise wrong_type(where, "a number", value) from None

    return convert


def _sized_memory(where: str, written: bool) -> Callable[[Any, Any], Any]:
    to_memory = memory_converter(where, written=written)

    def convert(value: Any, size: Any) -> Any:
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
        except (TypeError, ValueError, OverflowError, AttributeError):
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


def _error_text(*messages: Any) -> str:
    """What a failed call said, in strings or in blobs, which are released."""
    texts = []
    for message in messages:
        if isinstance(message, str):
            texts.append(message)
        elif message is not None:
            with message:
                if hasattr(message, "GetBufferPointer"):
                    texts.append(decode(ctypes.string_at(message.GetBufferPointer(), message.GetBufferSize())))
    return "\n".join(text.strip("\0 \r\n") for text in texts)
