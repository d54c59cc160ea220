"""What an overrides file says of a C API: which statuses raise, which handles close, and who frees a string."""

import re
from collections.abc import Iterator
from functools import cache

from pydxml.bindgen._model import Alias, Api, Callback, Constant, Enum, Function, Module, Opaque
from pydxml.bindgen._overrides import Overrides
from pydxml.raw import SCALARS, CType, suggestion

_CHARACTERS = "char", "wchar_t", "wchar"


def find_closers(api: Api, overrides: Overrides) -> None:
    for name, item in api.declarations.items():
        ctype = CType.parse(item.target if isinstance(item, Alias) else name)
        handle = api.resolve(ctype.name)
        if isinstance(handle, Opaque) and ctype.depth <= 1 and not handle.missing and overrides.names_handle(name):
            if not (closer := overrides.closer(name, lambda text: _export(api, text) is not None)):
                continue
            function = _export(api, closer)
            assert function is not None
            if len(function.parameters) != 1 or not _takes(api, function, handle):
                overrides.refuse(f"{closer} cannot close {name}, since that is not its only parameter")
            handle.closer = function.name


def interpret(api: Api, overrides: Overrides, module: Module) -> None:
    closers = {item.closer for item in api.declarations.values() if isinstance(item, Opaque)}

    @cache
    def resolved(successes: str) -> str:
        return "|".join(str(_number(api, overrides, each)) for each in successes.split("|"))

    of_status = cache(lambda result: overrides.of_status(set(_names(api, result))) or {})
    for call, item in module.everything():
        if not isinstance(item, Function) or isinstance(item, Callback) or item.missing:
            continue
        attributes = overrides.of_result(api, call)
        if attributes is None:
            attributes = dict(of_status(item.result))
        if "success" in attributes:
            attributes["success"] = _as_returned(api, item.result, resolved(attributes["success"]))
        if "free" in attributes and not CType.parse(item.result).depth:
            overrides.refuse(f"{call} returns no string to free")
        item.result_attributes = attributes
        if call in closers:
            item.parameters[0].attributes = {"closes": ""}
        for name in item.calls():
            if type(api.declarations.get(name)) is not Function or api.declarations[name].missing:
                overrides.refuse(
                    f"{call} needs the function {name}, which is not bound{suggestion(name, api.declarations)}"
                )
        if isinstance(describer := api.declarations.get(attributes.get("message", "")), Function):
            _check_describer(overrides, describer, item.result)


def _check_describer(overrides: Overrides, function: Function, status: str) -> None:
    """It takes the status or nothing, and gives text."""
    passed = [each for each in function.parameters if "string" not in each.attributes]
    gives_text = len(passed) < len(function.parameters) or CType.parse(function.result).name.lower() in _CHARACTERS
    if not gives_text or [CType.parse(each.type).depth for each in passed] not in ([], [CType.parse(status).depth]):
        overrides.refuse(f"{function.name} cannot say what a status means: it must take that or nothing, and give text")


def _export(api: Api, name: str) -> Function | None:
    found = api.resolve(name)
    return found if type(found) is Function and not found.missing else None


def _takes(api: Api, function: Function, handle: Opaque) -> bool:
    ctype = CType.parse(function.parameters[0].type)
    return ctype.depth == 1 and (ctype.name == "void" or api.resolve(ctype.name) is handle)


def _names(api: Api, result: str) -> Iterator[str]:
    """Those of a result's type: its own, what that stands for, and its typedefs. A plain `int` is no `foo_status`."""
    ctype = CType.parse(result)
    if ctype.name == "void" or (ctype.depth and not isinstance(api.resolve(ctype.name), Opaque)):
        return
    yield ctype.name
    if (target := api.resolve(ctype.name)) is not None and ctype.name not in SCALARS:
        yield target.name
        aliases = (item for item in api.declarations.values() if isinstance(item, Alias))
        yield from (item.name for item in aliases if item.target.removesuffix("*") == target.name)


def _as_returned(api: Api, result: str, values: str) -> str:
    """A macro may write as 0x80000001 what a signed result gives as a negative number."""
    target = api.resolve(name := CType.parse(result).name)
    stored = SCALARS.get(api.plain_name(target.type if isinstance(target, Enum) else name))
    if getattr(stored, "_type_", "?") not in "bBhHiIlLqQ":
        return values
    return "|".join(str(stored(int(each)).value) for each in values.split("|"))  # type: ignore[misc]


def _number(api: Api, overrides: Overrides, text: str) -> int:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    members = (each for item in api.declarations.values() if isinstance(item, Enum) for each in item.members)
    found = (
        each for each in (api.declarations.get(text), *members) if isinstance(each, Constant) and each.name == text
    )
    if not isinstance(value := next((each.value for each in found), None), int):
        overrides.refuse(f"the headers have no number called {text}")
    return value
