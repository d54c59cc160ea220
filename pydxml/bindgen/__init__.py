"""The generator: ctypes bindings from C and C++ headers. Reading headers needs `pip install "pydxml[bindgen]"`."""

from pydxml.bindgen._diagnostics import CompileError
from pydxml.bindgen._generate import Report, generate
from pydxml.bindgen._model import BindgenError
from pydxml.bindgen._stubs import LeftOut

__all__ = ["BindgenError", "CompileError", "LeftOut", "Report", "generate"]
