"""A user's overrides file: what the headers do not say, or say wrongly."""

import tomllib
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NoReturn

from pydxml.bindgen._corrections import FIELDS, PARAMETERS
from pydxml.bindgen._model import Api, BindgenError, Function
from pydxml.raw import Parameter, suggestion

RESULT = ".return"
# Each table, with a line of it and what is wrong with one that is never used.
_TABLES = {
    "parameters": (
        '"IFoo.Get.items" = "out, size_is(count)"',
        "matches no pointer parameter, or names one that its function lacks",
    ),
    "fields": ('"FOO.items" = "size_is(count)"', "matches no pointer field, or names one that its struct lacks"),
    "handles": ('foo_t = "foo_free"', "matches no struct without a definition and no void*, or its function is absent"),
    "statuses": ('foo_status = { success = "FOO_OK", message = "foo_describe" }', "is the result of no function"),
}
_OF_PARAMETERS = "in", "out", "size_is", "bytes", "iid_is", "borrowed", "always", "free", "string", "closes"
_OF_RESULTS = "borrowed", "free", "success", "message"
_OF_FIELDS = "size_is", "bytes"
_WITH_VALUE = "size_is", "iid_is", "free", "success", "message"


def first_fitting(
    entries: Iterable[tuple[str, str]], names: Collection[str], path: str, arguments: Callable[[str], Iterable[str]]
) -> tuple[str, str] | None:
    """The first entry whose pattern matches the path, and whose text uses only these names."""
    for pattern, text in entries:
        if fnmatchcase(path, pattern) and all(
            not each or each.lstrip("*") in names or each.isdigit() for each in arguments(text)
        ):
            return pattern, text
    return None


class Overrides:
    """The user's entries come before ours."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._used = file, set[tuple[str, str]]()
        self._tables: dict[str, dict[str, Any]] = {name: {} for name in _TABLES} | (self._read(file) if file else {})

    def of_parameter(self, api: Api, function: Function, path: str) -> dict[str, str] | None:
        theirs = (each for each in self._tables["parameters"].items() if not each[0].endswith(RESULT))
        names = [each.name for each in function.parameters]
        return self._find("parameters", [*theirs, *PARAMETERS.items()], names, path, api.declarations)

    def of_result(self, api: Api, call: str) -> dict[str, str] | None:
        entries = [each for each in self._tables["parameters"].items() if each[0].endswith(RESULT)]
        return self._find("parameters", entries, (), call + RESULT, api.declarations)

    def of_field(self, names: Collection[str], path: str) -> dict[str, str] | None:
        return self._find("fields", [*self._tables["fields"].items(), *FIELDS.items()], names, path)

    def of_status(self, names: Iterable[str]) -> dict[str, str] | None:
        """The attributes of a result whose type goes by these names."""
        for key, entry in self._tables["statuses"].items():
            if key.rstrip("* ") in names:
                self._used.add(("statuses", key))
                values = entry.get("success", 0)
                texts = (str(int(each) if isinstance(each, bool) else each) for each in _listed(values))
                return {"success": "|".join(texts)} | ({"message": entry["message"]} if "message" in entry else {})
        return None

    def names_handle(self, name: str) -> bool:
        return any(fnmatchcase(name, key) for key in self._tables["handles"])

    def closer(self, name: str, exists: Callable[[str], bool]) -> str | None:
        """A `*` in the function's name stands for what the one in the handle's does."""
        for key, text in self._tables["handles"].items():
            front, _, back = key.partition("*")
            function = text.replace("*", name.removeprefix(front).removesuffix(back))
            if fnmatchcase(name, key) and exists(function):
                self._used.add(("handles", key))
                return str(function)
        return None

    def mistakes(self) -> Iterator[str]:
        for table, entries in self._tables.items():
            for key in entries:
                if (table, key) not in self._used:
                    problem = (
                        "matches no function, or names one that is absent"
                        if key.endswith(RESULT)
                        else _TABLES[table][1]
                    )
                    yield f"{self._file}: {key!r} {problem}"

    def refuse(self, message: str) -> NoReturn:
        raise BindgenError(f"{self._file}: {message}")

    def _find(
        self,
        table: str,
        entries: Iterable[tuple[str, str]],
        names: Collection[str],
        path: str,
        declared: Container[str] = (),
    ) -> dict[str, str] | None:
        """`names` are those of the parameters or fields. `free` may also name what is `declared`."""

        def members(text: str) -> list[str]:
            attributes = _parse(text)
            keys = "size_is", "bytes", "iid_is", *["free"] * (attributes.get("free") not in declared)
            return [attributes.get(key, "") for key in keys]

        if entry := first_fitting(entries, names, path, members):
            self._used.add((table, entry[0]))
            return _parse(entry[1])
        return None

    def _read(self, file: Path) -> dict[str, dict[str, Any]]:
        try:
            content = tomllib.loads(file.read_text("utf-8-sig"))
        except ValueError as error:
            raise BindgenError(f"{file} is not TOML in UTF-8: {error}") from None
        for table, entries in content.items():
            if table not in _TABLES:
                self.refuse(
                    f"it may hold only the tables {', '.join(_TABLES)}, not {table}{suggestion(table, _TABLES)}"
                )
            is_valid = _is_status if table == "statuses" else lambda entry: isinstance(entry, str)
            if not isinstance(entries, dict) or not all(map(is_valid, entries.values())):
                self.refuse(f"[{table}] must hold only lines such as {_TABLES[table][0]}")
            for key, text in entries.items() if table in ("parameters", "fields") else ():
                self._check(
                    key,
                    text,
                    _OF_FIELDS if table == "fields" else _OF_RESULTS if key.endswith(RESULT) else _OF_PARAMETERS,
                )
        return content

    def _check(self, key: str, text: str, known: Collection[str]) -> None:
        for name, value in _parse(text).items():
            if name not in known:
                self.refuse(f"{key!r} has no attribute {name!r}{suggestion(name, known)}")
            if not value and (name in _WITH_VALUE or known is _OF_FIELDS):
                self.refuse(f"in {key!r}, {name} needs a parameter in brackets")


def _is_status(entry: object) -> bool:
    if not (isinstance(entry, dict) and entry.keys() <= {"success", "message"}):
        return False
    values = _listed(entry.get("success", 0))
    return (
        bool(values)
        and all(isinstance(each, int | str) for each in values)
        and isinstance(entry.get("message", ""), str)
    )


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parse(text: str) -> dict[str, str]:
    listed = ", ".join(text.replace(" ", "").split(","))
    return Parameter.parse(f"[{listed}] void* p").attributes if listed else {}
