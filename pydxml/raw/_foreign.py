"""Other bindings' pointers to COM objects. They are known by their types, so none of those bindings is imported."""

import ctypes
import sys
from typing import Any


def foreign_address(value: Any) -> int | None:
    """The address in a pointer that may be an interface's. None for anything else."""
    # comtypes' and win32more's are subclasses of c_void_p.
    if isinstance(value, ctypes.c_void_p) or (isinstance(value, ctypes._Pointer) and _may_have_vtable(value._type_)):
        return ctypes.c_void_p.from_address(ctypes.addressof(value)).value or 0
    cffi = sys.modules.get("_cffi_backend")
    if cffi and isinstance(value, cffi.FFI.CData) and (ctype := cffi.typeof(value)).kind == "pointer":
        first = ctype.item.fields[0][1].type.kind if ctype.item.kind == "struct" and ctype.item.fields else "pointer"
        if ctype.item.kind in ("void", "struct") and first == "pointer":
            return int(cffi.cast(cffi.new_primitive_type("uintptr_t"), value))
    return None


def _may_have_vtable(pointee: Any) -> bool:
    if not issubclass(pointee, ctypes.Structure):
        return False
    members = [member for base in reversed(pointee.__mro__) for member in vars(base).get("_fields_", ())]
    # A struct of pydxml's own is never an interface.
    is_ours = hasattr(pointee, "_types_")
    return not is_ours and (not members or issubclass(members[0][1], ctypes._Pointer | ctypes.c_void_p))
