"""The bases of interfaces and function tables, and the ownership of COM references."""

# mypy: disable-error-code="empty-body"
import _thread
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_void_p
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakValueDictionary

from ._converters import wrong_type
from ._errors import ArgumentError, check
from ._foreign import foreign_address
from ._functions import method
from ._windows import GUID
from ._wrappers import Wrapper

AnyInterface = TypeVar("AnyInterface", bound="IUnknown")
_Counting = TypeVar("_Counting", bound=Callable[..., int])


class _AddedReferences:
    """How many references `AddRef()` has added at one address, less those that `Release()` took back."""

    count = 0


# An entry lasts only as long as a wrapper that added to it, since the address may become another object's.
_added_at: WeakValueDictionary[int | None, _AddedReferences] = WeakValueDictionary()
_added_lock = _thread.RLock()


def _counting(slot: int) -> Callable[[_Counting], _Counting]:
    """Declare AddRef or Release, and keep its body."""

    def declare(function: Any) -> Any:
        function.slot, function.declaration = slot, method(slot, "ULONG")(function)
        return function

    return declare


class Interface(Wrapper):
    """A C++ interface. One that is not an IUnknown has no reference count, so its wrapper owns nothing."""

    __slots__ = ()


class IUnknown(Interface):
    """Owns one reference, which `close()`, a `with` block or collection releases exactly once.

    Wrappers are equal when they are interfaces of the same object.
    """

    __slots__ = ("_identity",)
    _identity: int
    IID: ClassVar[GUID] = GUID("00000000-0000-0000-c000-000000000046")

    @method(0, "HRESULT", "const GUID& riid", "[out, iid_is(riid)] void** ppvObject")
    def QueryInterface(self, riid: type[AnyInterface]) -> AnyInterface: ...

    @_counting(1)
    def AddRef(self) -> int:
        """Add a reference for other code to own. The wrapper's own is not affected."""
        this: Any = self._open()
        with _added_lock:
            this.added = _added_at.setdefault(this.value, _AddedReferences())
            this.added.count += 1
        return int(_add_reference(this))

    @_counting(2)
    def Release(self) -> int:
        """Release a reference that AddRef added. If there is none, release the wrapper's own, which closes it."""
        with _added_lock:
            this = self._open()
            added = _added_at.get(this.value)
            if added and added.count:
                added.count -= 1
            else:
                added = None
                del self._this
        count = int(_release(this))
        if not (added and count):  # the object is also gone if other code has released what was added
            with suppress(AttributeError):
                del self._this
            this.value = None
        return count

    @classmethod
    def from_address(cls, address: Any, take: bool = False) -> Self:
        """Wrap a pointer to this interface: with a new reference, or, if `take`, with the caller's.

        In place of an address it takes a wrapper or another binding's pointer, and asks that for the interface.
        """
        if not isinstance(address, int):
            found = address.address if isinstance(address, IUnknown) else foreign_address(address)
            if found is None:
                raise wrong_type(f"{cls.__name__}.from_address", "an int, a wrapper or a pointer", address)
            if take and isinstance(address, IUnknown):
                raise ArgumentError(f"{cls.__name__}.from_address cannot take a wrapper's own reference")
            with IUnknown.from_address(found, take) as unknown:
                return unknown.QueryInterface(cls)
        wrapper = super().from_address(address)
        if not take:
            _add_reference(wrapper._this)
        return wrapper

    @classmethod
    def _adopt(cls, this: c_void_p) -> Self | None:
        if not this:
            return None
        wrapper = object.__new__(cls)
        wrapper._this = this
        return wrapper

    def close(self) -> None:
        """Release the reference. Closing again does nothing; any other use raises ClosedError."""
        try:
            this = self._this
            del self._this  # of two threads that close at once, only one gets past this line
        except AttributeError:
            return
        _release(this)
        this.value = None  # callables kept from `abi` share it, and now raise

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self, finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At shutdown objects go in no order, and the GPU may still be using them.
        if not finalizing():
            IUnknown.close(self)

    def _object(self) -> int:
        """The address of the object's IUnknown, which COM defines as its identity."""
        if not hasattr(self, "_identity"):
            unknown = c_void_p()
            check(self.abi.QueryInterface(IUnknown.IID, byref(unknown)), "IUnknown.QueryInterface")
            _release(unknown)
            self._identity = unknown.value or 0
        return self._identity

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, IUnknown):
            return NotImplemented
        return self is other or (not (self.closed or other.closed) and self._object() == other._object())

    def __hash__(self) -> int:
        return hash(self._object())


_add_reference = vars(IUnknown)["AddRef"].declaration.virtual(abi=False)
_release = vars(IUnknown)["Release"].declaration.virtual(abi=False)


class _Entries(dict[Any, Any]):
    """The functions of one table, each made at its first call."""

    def __init__(self, table: int) -> None:
        self.table = table

    def __missing__(self, entry: Any) -> Any:
        function = self[entry] = entry.at(self.table, abi=False)
        return function


class Table(Wrapper):
    """A C struct of function pointers that a DLL provides."""

    __slots__ = ("_entries",)
    _entries: _Entries

    @classmethod
    def from_address(cls, address: Any) -> Self:
        table = super().from_address(address)
        table._entries = _Entries(table.address)
        return table
