"""Stubs for what the generator left out. Each says why when it is used."""

from ctypes import c_void_p, sizeof
from typing import Any, NoReturn

from ._ctype import ON_ARM64, Namespace
from ._errors import UnsupportedError
from ._wrappers import Opaque


class MissingType(Opaque):
    """A type that ctypes cannot express. A pointer to one can still be received and passed on."""

    __slots__ = ()
    _reason_: str

    def __new__(cls, *address: Any, **fields: Any) -> "MissingType":
        if fields or len(address) != 1 or not isinstance(address[0], int):
            raise UnsupportedError(f"{cls.__name__} is not bound: {cls._reason_}")
        return super().__new__(cls, address[0])


class _Missing:
    def __init__(self, name: str, reason: str, slot: int | None) -> None:
        self.message, self.slot = f"{name} is not bound: {reason}", slot

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise UnsupportedError(self.message)

    def __repr__(self) -> str:
        return f"<{self.message}>"


def missing(name: str, reason: str, slot: int | None = None) -> Any:
    """Declare a function, method or variable that cannot be used. A method keeps its slot."""
    return _Missing(name, reason, slot)


def only_64_bit(namespace: Namespace, *names: str) -> None:
    """In 32-bit Python, put stubs in place of declarations that the headers give otherwise there."""
    if sizeof(c_void_p) == 4:
        _replace_with_stubs(namespace, names, "its header declares it otherwise for x86")


def not_on_arm64(namespace: Namespace, *names: str) -> None:
    if ON_ARM64:
        _replace_with_stubs(namespace, names, "its header declares it otherwise for ARM64")


def _replace_with_stubs(namespace: Namespace, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        owner, _, member = name.partition(".")
        if member:
            setattr(namespace[owner], member, missing(name, reason, vars(namespace[owner])[member].slot))
        elif isinstance(namespace[name], type):
            namespace[name] = type(name, (MissingType,), {"_reason_": reason})
        else:
            namespace[name] = missing(name, reason)
