"""The objects of C APIs that a function closes."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self

from ._ctype import Namespace
from ._wrappers import Wrapper


class OwnedHandle(Wrapper):
    """It is closed exactly once: by `close()`, a `with` block, collection, or a call of the function that closes it.

    Until then it keeps alive the arguments of the call that made it. One that was only lent closes nothing.
    """

    _closer_: ClassVar[str]
    _namespace_: ClassVar[Namespace]
    _made_from: tuple[Any, ...] | None = None  # None if it was only lent

    def __init_subclass__(cls) -> None:
        if "_closer_" in vars(cls):
            cls._namespace_ = sys._getframe(1).f_globals

    @classmethod
    def from_address(cls, address: Any, take: bool = False) -> Self:
        """Wrap a handle, which is then the wrapper's to close only if `take`."""
        handle = super().from_address(address)
        handle._made_from = () if take else None
        return handle

    @classmethod
    def _own(cls, address: int | None, *made_from: Any) -> Self | None:
        if not address:
            return None
        handle = cls.from_address(address)
        handle._made_from = made_from
        return handle

    def close(self) -> None:
        """Closing again does nothing; any other use raises ClosedError."""
        try:
            address = self._this.value
            del self._this  # of two threads that close at once, only one gets past this line
        except AttributeError:
            return
        if self._made_from is not None:
            self._namespace_[self._closer_](address)
        self._made_from = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self, finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not finalizing():
            self.close()


def disown_handle(value: object) -> None:
    """After a call that closed it, or took it over."""
    if isinstance(value, OwnedHandle):
        with suppress(AttributeError):
            del value._this
