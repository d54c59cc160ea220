"""Prints, as JSON, what the raw modules tell ctypes: `python -m tests.host.abi.reflect [--as TARGET] MODULE...`.

The facts have the same form as the compiler's in measure.py. A shape is a kind and a size, such as "u4" or "p8".

    NAME, Enum::NAME   a constant's value        Struct.field      its offset and shape, or its first bit and width
    type NAME          its shape                 NAME(), Table.f() a function's signature
    alignof(NAME)      a struct's alignment      Interface::Method its slot and signature
    __uuidof(NAME)     an interface's GUID       NAME base         its base interface

With `--as`, the same modules run with that target's `sys.platform` and primitive types in place of this Python's.
"""

import argparse
import ctypes
import importlib
import json
import keyword
import sys

from tests.host.abi.targets import TARGETS

RECORDS = (ctypes.Structure, ctypes.Union)
POINTERS = (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_char_p, ctypes.c_wchar_p)


def impersonate(target):
    """ctypes still lays out the structs. All four targets align each primitive to its size, as this one does."""
    importlib.import_module("pydxml.raw._declare")  # the standard library must see the true platform
    for name in [name for name in sys.modules if name.startswith("pydxml")]:
        del sys.modules[name]

    def simple(name, code):
        return type(ctypes.c_int)(name, (ctypes._SimpleCData,), {"_type_": code})

    def pointer(*_):
        return ctypes.c_void_p

    sys.platform = target.platform
    if target.pointer_size != ctypes.sizeof(ctypes.c_void_p):
        ctypes.c_void_p = ctypes.c_char_p = ctypes.c_wchar_p = simple("c_void_p", {4: "I", 8: "Q"}[target.pointer_size])
        ctypes.POINTER = pointer
    ctypes.c_wchar = simple("c_wchar", "H" if target.windows else "I")
    narrow, wide = (ctypes.c_int32, ctypes.c_uint32), (ctypes.c_int64, ctypes.c_uint64)
    ctypes.c_long, ctypes.c_ulong = narrow if target.windows else wide
    ctypes.c_ssize_t, ctypes.c_size_t = narrow if target.pointer_size == 4 else wide
    ctypes.CFUNCTYPE, ctypes.WINFUNCTYPE = function_types(stdcall=False), function_types(stdcall=True)


def function_types(stdcall):
    body = {"stdcall": stdcall, "__init__": lambda *_: None}
    return lambda result, *types: type("Function", (), {**body, "_restype_": result, "_argtypes_": types})


def shape(ctype):
    if ctype is None:
        return "v0"
    if getattr(ctype, "from_param", None) is ctypes.byref:  # an out-parameter
        ctype = ctypes.c_void_p
    element = ctype
    while issubclass(element, ctypes.Array):
        element = element._type_
    if issubclass(element, (ctypes.c_void_p, *POINTERS)):
        kind = "p"
    elif issubclass(element, RECORDS):
        kind = "s"
    elif issubclass(element, (ctypes.c_char, ctypes.c_wchar)):
        kind = "c"
    else:
        kind = {"?": "b", "f": "f", "d": "f"}.get(element._type_) or ("u" if element._type_.isupper() else "i")
    return f"{kind}{ctypes.sizeof(ctype)}"


def signature(prototype):
    stdcall = ctypes.sizeof(ctypes.c_void_p) == 4 and prototype.stdcall  # only x86 has more than one convention
    return {"stdcall": stdcall, "result": shape(prototype._restype_), "parameters": [*map(shape, prototype._argtypes_)]}


def function(declaration):
    return signature(declaration.prototype(*declaration.types(abi=False)))


def virtual(declaration):
    """The prototype that a call really uses, caught as it is made, less `this`."""
    made, make = [], declaration.prototype
    declaration.prototype = lambda *types: made.append(make(*types)) or (lambda *_: None)
    declaration.virtual(abi=False)
    del declaration.prototype
    fact = signature(*made)
    if sys.platform != "win32":  # on Windows, ctypes adds it
        del fact["parameters"][0]
    return fact


def c_name(name):
    if name.startswith("_") and "__" in name:  # Python's mangling of a name that begins with two underscores
        return name[name.index("__") :]
    return name[:-1] if keyword.iskeyword(name[:-1]) else name


def unnamed(name, module):
    """Whether this is Outer_Field, our name for a field's type that has none in C. It is checked with the field."""
    outer, _, field = name.rpartition("_")
    outer = getattr(module, outer, None) if name != "D3D11_VIDEO_COLOR_RGBA" else None  # that is its name in C
    return isinstance(outer, type) and issubclass(outer, RECORDS) and hasattr(outer, field)


def fields(name, record, start):
    for field, ctype, bits in record._members_:
        offset = start + getattr(record, field).offset
        key = f"{name}.{c_name(field)}"
        if field in getattr(record, "_anonymous_", ()):
            yield from fields(name, ctype, offset)
        elif bits:
            filled = record()
            setattr(filled, field, -1)
            mask = int.from_bytes(bytes(filled), "little") << 8 * start
            yield key, {"bit": (mask & -mask).bit_length() - 1, "width": mask.bit_count()}
        else:
            yield key, {"offset": offset, "type": shape(ctype)}
            if issubclass(ctype, RECORDS) and unnamed(ctype.__name__, sys.modules[ctype.__module__]):
                yield from fields(key, ctype, offset)


def members(wrapper):
    for name, member in list(vars(wrapper).items()):
        if getattr(getattr(member, "signature", None), "convention", None) == "thiscall":
            member.signature.convention = "cdecl"  # x86 refuses to call it, but its slot and types can be compared
        if declaration := getattr(getattr(wrapper, name), "declaration", None):
            yield name, declaration


def facts(module):
    from pydxml import raw

    for name, value in list(vars(module).items()):
        compound = isinstance(value, raw.Callback) or (isinstance(value, type) and issubclass(value, RECORDS))
        if name.startswith("__") or (compound and unnamed(name, module)):
            continue
        if isinstance(value, int | float | str | raw.GUID):
            yield c_name(name), str(value) if isinstance(value, raw.GUID) else value
        elif isinstance(value, raw.Callback):
            yield f"{name}()", signature(value.prototype)
        elif hasattr(value, "_declaration"):
            yield f"{name}()", function(value._declaration)
        elif not isinstance(value, type) or value in (raw.Struct, raw.Union, raw.Table, raw.Interface, raw.Opaque):
            continue
        elif issubclass(value, raw.Interface):
            yield f"type {name}", "interface"
            if name == value.__name__:
                yield from interface(name, value, raw)
        elif issubclass(value, raw.Table):
            size = ctypes.sizeof(ctypes.c_void_p)
            yield f"type {name}", f"s{size * len(list(members(value)))}"
            yield f"alignof({name})", size
            for member, declaration in members(value):
                yield f"{name}.{member}", {"offset": declaration.slot * size, "type": f"p{size}"}
                yield f"{name}.{member}()", function(declaration)
        elif issubclass(value, RECORDS):
            yield f"type {name}", shape(value)
            if name == value.__name__:
                yield f"alignof({name})", ctypes.alignment(value)
                yield from fields(name, value, 0)
                yield from callback_fields(name, value, raw)
        elif issubclass(value, ctypes._SimpleCData | ctypes.Array) and not name.startswith("c_"):
            yield f"type {name}", shape(value)
            yield from (
                (f"{name}::{c_name(key)}", item)
                for key, item in vars(value).items()
                if type(item) is int and key[0] != "_"
            )


def interface(name, wrapper, raw):
    yield f"{name} base", None if wrapper.__base__ is raw.Interface else wrapper.__base__.__name__
    if "IID" in vars(wrapper):
        yield f"__uuidof({name})", str(wrapper.IID)
    for member, declaration in members(wrapper):
        yield f"{name}::{member}", {"slot": declaration.slot, **virtual(declaration)}


def callback_fields(name, record, raw):
    for field, descriptor in vars(record).items():
        if hasattr(type(descriptor), "_convert") and not descriptor.ctype.depth:
            target = descriptor.ctype.target(descriptor.namespace)
            if isinstance(target, raw.Callback):
                yield f"{name}.{c_name(field)}()", signature(target.prototype)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--as", dest="target", choices=TARGETS)
    parser.add_argument("modules", nargs="+")
    arguments = parser.parse_args()
    if arguments.target:
        impersonate(TARGETS[arguments.target])
    print(json.dumps({name: dict(facts(importlib.import_module(f"pydxml.raw.{name}"))) for name in arguments.modules}))


if __name__ == "__main__":
    main()
