"""Has the compiler measure declarations: writes C++ that computes each fact, and reads the answers from LLVM IR.

Facts have the form described in reflect.py.
"""

import re
import struct
import uuid

_OPERATOR = re.compile(r"operator\W")


def measure(compiler, modules):
    """{module: facts} for {module: syntax-tree nodes}."""
    probe = _Probe(compiler)
    facts = {module: {} for module in modules}
    for module, nodes in modules.items():
        _Module(probe, facts[module], nodes)
    probe.run()
    return facts


def _shape(number):
    return f"{chr(number & 255)}{number >> 8}"


def _signature(numbers):
    return {"stdcall": bool(numbers[0]), "result": _shape(numbers[1]), "parameters": [*map(_shape, numbers[2:])]}


def _constant(numbers):
    match chr(numbers[0]), *numbers[1:]:
        case "i", value:
            return value
        case "u", value:
            return value % 2**64
        case "f", bits:
            return struct.unpack("d", struct.pack("q", bits))[0]
        case "g", *parts:
            return str(uuid.UUID(bytes=struct.pack(">IHH8B", *parts)))
        case "t", *characters:
            return "".join(map(chr, characters))


def _children(node, kind):
    return [child for child in node.get("inner", ()) if child["kind"] == kind]


def _parameter_types(node):
    return [parameter["type"]["qualType"] for parameter in _children(node, "ParmVarDecl")]


def _call(function, types):
    return f"{function}({', '.join(f'probe::argument<{name}>()' for name in types)})"


class _Probe:
    """C++ source, and for each question in it the function that takes the answer."""

    def __init__(self, compiler):
        self._compiler, self.target = compiler, compiler.target
        self._lines, self._readers = [], {}

    def numbers(self, expression, reader):
        self._add(f"extern const auto NAME = probe::{expression};", reader)

    def code(self, body, reader, attribute=""):
        self._add(f"{attribute} void NAME() {{ {body}; }}", reader)

    def _add(self, line, reader):
        name = f"fact_{len(self._lines)}"
        self._lines.append(line.replace("NAME", name, 1))
        self._readers[name] = reader

    def run(self):
        source = 'extern "C" {\n' + "\n".join(self._lines) + "\n}"
        code = self._compiler.compile(source, "-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-").stdout
        for name, row in re.findall(r"^@(fact_\d+) = (.*)", code, re.MULTILINE):
            self._readers.pop(name)([int(number) for number in re.findall(r"i64 (-?\d+)", row)][1:])
        for name, body in re.findall(r"^define [^@]*@(fact_\d+)\((.*?)^}", code, re.MULTILINE | re.DOTALL):
            self._readers.pop(name)(body)
        assert not self._readers, "the compiler left questions unanswered"


class _Module:
    def __init__(self, probe, facts, nodes):
        self._probe, self._facts = probe, facts
        # `typedef struct _X {...} X` goes by X.
        self._typedefs = {}
        for node in nodes:
            if node["kind"] == "TypedefDecl":
                inner = node["inner"][0]
                tag = inner.get("decl") or inner.get("ownedTagDecl")
                if tag and tag.get("name", "") in ("", f"_{node['name']}", f"tag{node['name']}"):
                    self._typedefs.setdefault(tag["id"], node["name"])
        for node in nodes:
            getattr(self, f"_{node['kind']}")(node)

    def _ask(self, key, expression, convert):
        def read(numbers):
            if numbers:
                self._facts[key] = convert(numbers)

        self._probe.numbers(expression, read)

    def _value(self, key, expression):
        self._ask(key, f"constant({expression})", _constant)

    def _Macro(self, node):
        self._value(node["name"], node["name"])

    def _HResult(self, node):
        self._value(node["name"], f"(unsigned){node['name']}")

    def _VarDecl(self, node):
        if "init" in node:
            self._value(node["name"], node["name"])
        elif node["name"].startswith("IID_"):  # left to the linker, which takes it from the interface
            self._value(node["name"], f"__uuidof({node['name'].removeprefix('IID_')})")

    def _EnumDecl(self, node):
        scope = f"{node['name']}::" if "scopedEnumTag" in node else ""
        if name := node.get("name"):
            self._type(name)
        for member in _children(node, "EnumConstantDecl"):
            name = scope + member["name"]
            self._ask(name, f"constant({name})", lambda numbers: {"enum member": _constant(numbers)})

    def _type(self, name):
        self._ask(f"type {name}", f"type<{name}>()", lambda n: _shape(n[0]) if n[0] else "interface")

    def _TypedefDecl(self, node):
        self._type(node["name"])
        self._ask(f"{node['name']}()", f"signature_of<{node['name']}>()", _signature)

    _TypeAliasDecl = _TypedefDecl

    def _FunctionDecl(self, node):
        if not node.get("inline") and not _OPERATOR.match(node["name"]):
            name, types = node["name"], _parameter_types(node)
            types.insert(0, f"decltype({_call(name, types)})")
            self._ask(f"{name}()", f"Overload<{', '.join(types)}>::of({name})", _signature)

    def _FunctionTemplateDecl(self, node):
        """A C++ convenience, with no counterpart in a DLL."""

    _EmptyDecl = _StaticAssertDecl = _FunctionTemplateDecl

    def _CXXRecordDecl(self, node):
        if not node.get("completeDefinition"):
            return
        if node["definitionData"].get("isPolymorphic"):
            self._interface(node)
        else:
            name = self._typedefs.get(node["id"]) or node["name"]
            self._type(name)
            self._ask(f"alignof({name})", f"numbers(alignof({name}))", sum)
            self._fields(name, "", node)

    def _fields(self, name, prefix, record):
        nested = None
        for node in record.get("inner", ()):
            if node["kind"] == "CXXRecordDecl" and node.get("completeDefinition"):
                nested = node
            elif node["kind"] == "FieldDecl":
                if "name" in node:
                    self._field(name, prefix + node["name"], node)
                if nested:
                    self._fields(name, f"{prefix}{node['name']}." if "name" in node else prefix, nested)
                nested = None

    def _field(self, name, path, node):
        key, kind = f"{name}.{path}", f"decltype((({name}*)0)->{path})"
        if node.get("isBitfield"):

            def read(code):
                first, count = re.search(r"@bits_are\(i32 \D*(\d+), i32 \D*(\d+)\)", code).groups()
                self._facts[key] = {"bit": int(first), "width": int(count)}

            self._probe.code(f"probe::bits<{name}>([](auto& s) {{ s.{path} = ({kind})-1; }})", read)
            return
        expression = f"numbers(__builtin_offsetof({name}, {path}), probe::shape<{kind}>())"
        self._ask(key, expression, lambda n: {"offset": n[0], "type": _shape(n[1])})
        self._ask(f"{key}()", f"signature_of<{kind}>()", _signature)

    def _interface(self, node):
        name = node["name"]
        self._type(name)
        self._facts[f"{name} base"] = node["bases"][0]["type"]["qualType"] if "bases" in node else None
        if _children(node, "UuidAttr"):
            self._value(f"__uuidof({name})", f"__uuidof({name})")
        for method in _children(node, "CXXMethodDecl"):
            # d3d12shader.h declares IUnknown's methods again, which adds no slot.
            repeated = "bases" in node and method["name"] in ("QueryInterface", "AddRef", "Release")
            if method.get("virtual") and not repeated:
                self._method(name, method)

    def _method(self, name, node):
        """Compiles a call, and reads its slot, its convention and any hidden result pointer from the code."""
        types = _parameter_types(node)
        call = _call(f"probe::argument<{name}*>()->{node['name']}", types)
        fact = self._facts[f"{name}::{node['name']}"] = {}

        def read_types(numbers):
            fact.update(result=_shape(numbers[0]), parameters=[*map(_shape, numbers[1:])])

        def read_call(code):
            virtual_call = re.search(r"call (.*) %\d+\((.*)", code)
            fact["slot"] = int(re.search(r"%vfn = getelementptr .*%vtable, i\d+ (\d+)", code)[1])
            fact["stdcall"] = "x86_stdcallcc" in virtual_call[1]
            # A result pointer that comes before `this` is the C convention, which ctypes supplies by itself.
            if "sret" in virtual_call[2].partition(",")[2]:
                fact["result"] = pointer = f"p{self._probe.target.pointer_size}"
                fact["parameters"].insert(0, pointer)

        shapes = ", ".join(f"probe::shape<{t}>()" for t in [f"decltype({call})", *types])
        self._probe.numbers(f"numbers({shapes})", read_types)
        self._probe.code(call, read_call, "__attribute__((optnone))")
