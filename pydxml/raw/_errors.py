"""The family of errors, and the step from a failed HRESULT to one of them."""

_OUT_OF_MEMORY = {0x8007000E, 0x80070008}
_DEVICE_REMOVED = {0x887A0005, 0x887A0006, 0x887A0007, 0x887A0020}  # removed, hung, reset, driver internal error


class Error(Exception):
    """The base of pydxml's errors. A file that cannot be read or written raises Python's own OSError."""


class ArgumentError(Error, ValueError):
    """An argument has a value that cannot be used."""


class ArgumentTypeError(Error, TypeError):
    """An argument has a type that cannot be used."""


class ClosedError(Error, ValueError):
    """An object was used after it was closed."""


class LibraryError(Error, OSError):
    """A DLL is missing or too old, or this system has no DirectX."""


class UnsupportedError(Error):
    """This device or DLL cannot do what was asked."""


class HResultError(Error):
    """A call returned a failed HRESULT. Making one picks the subclass that belongs to the code."""

    def __new__(cls, hresult: int, call: str = "", detail: str = "") -> "HResultError":
        if cls is HResultError:
            if hresult & 0xFFFFFFFF in _OUT_OF_MEMORY:
                return OutOfMemoryError(hresult, call, detail)
            if hresult & 0xFFFFFFFF in _DEVICE_REMOVED:
                return DeviceRemovedError(hresult, call, detail)
        return Exception.__new__(cls)  # MemoryError's own __new__ refuses a subclass with another first base

    def __init__(self, hresult: int, call: str = "", detail: str = "") -> None:
        self.hresult = hresult & 0xFFFFFFFF
        self.call = call
        self.detail = detail
        super().__init__(self.hresult, call, detail)

    @property
    def name(self) -> str:
        """The code's symbolic name, or its hexadecimal digits if it has none."""
        from .winerror import _HRESULT_NAMES

        return _HRESULT_NAMES.get(self.hresult, f"0x{self.hresult:08X}")

    def __str__(self) -> str:
        digits = f"0x{self.hresult:08X}"
        text = digits if self.name == digits else f"{self.name} ({digits})"
        if self.call:
            text = f"{self.call} failed with {text}"
        return f"{text}: {self.detail}" if self.detail else text


class OutOfMemoryError(HResultError, MemoryError):
    """The device or the system has no memory for the request."""


class DeviceRemovedError(HResultError):
    """The device was removed, hung or was reset, and cannot be used again."""


class OrtError(Error):
    """An ONNX Runtime call returned an OrtStatus. `code` is its OrtErrorCode."""

    def __init__(self, code: int, message: str = "", call: str = "", name: str = "") -> None:
        self.code = code
        self.message = message
        self.call = call
        self.name = name or f"code {code}"
        super().__init__(code, message, call, name)

    def __str__(self) -> str:
        return f"{self.call or 'ONNX Runtime'} failed with {self.name}: {self.message}"


class StatusError(Error):
    """A function of a generated module returned a status that its overrides file calls a failure."""

    def __init__(self, code: int, message: str = "", call: str = "", name: str = "") -> None:
        self.code, self.message, self.call, self.name = code, message, call, name
        super().__init__(code, message, call, name)

    def __str__(self) -> str:
        text = f"{self.call or 'a call'} failed" + (f" with {self.name}" if self.name else "")
        return f"{text}: {self.message}" if self.message else text


def check(hresult: int, call: str = "") -> int:
    """Raise if `hresult`, signed or unsigned, is a failure of `call`; else return it."""
    if hresult & 0x80000000:
        raise HResultError(hresult, call)
    return hresult
