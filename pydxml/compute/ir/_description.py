"""Operator descriptions as checked plain values, and the C structs made from them. All of it reads the one table."""

from __future__ import annotations

import ctypes
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from pydxml.compute.ir._layout import MAX_ELEMENTS, Layout, integer
from pydxml.compute.ir._options import enum_members, option
from pydxml.compute.ir._primitives import KNOWN
from pydxml.raw import ArgumentError, ArgumentTypeError, directml, suggestion
from pydxml.raw.directml_operators import ENUMS, OPERATORS, Field, Operator
from pydxml.runtime import DML_TYPES, DType, as_dtype, host_dtype

MAX_RANK = directml.DML_TENSOR_DIMENSION_COUNT_MAX1

_RANGES = {"UINT": (0, 2**32 - 1), "INT": (-(2**31), 2**31 - 1)}
_PAIRS = {"DML_SCALE_BIAS": ("FLOAT", "(scale, bias)"), "DML_SIZE_2D": ("UINT", "(width, height)")}

# The operators whose reference pages let an output be the very input that it is computed from.
_IN_PLACE = {
    "ADAM_OPTIMIZER",
    "CUMULATIVE_PRODUCT",
    "CUMULATIVE_SUMMATION",
    *(
        f"ACTIVATION_{name}"
        for name in """CELU ELU HARD_SIGMOID HARD_SWISH IDENTITY LEAKY_RELU LINEAR PARAMETERIZED_RELU RELU
        PARAMETRIC_SOFTPLUS SCALED_ELU SCALED_TANH SHRINK SIGMOID SOFTPLUS SOFTSIGN SWISH TANH
        THRESHOLDED_RELU""".split()  # noqa: SIM905
    ),
    *(
        f"ELEMENT_WISE_{name}"
        for name in """ABS ACOS ACOSH ADD ADD1 ASIN ASINH ATAN ATAN_YX ATANH BIT_AND BIT_NOT BIT_OR BIT_SHIFT_LEFT
        BIT_SHIFT_RIGHT BIT_XOR CEIL CLIP CLIP1 CLIP_GRAD CLIP_GRAD1 CONSTANT_POW COS COSH DIFFERENCE_SQUARE DIVIDE ERF
        EXP FLOOR IDENTITY LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGICAL_XOR MAX MEAN MIN MODULUS_FLOOR
        MODULUS_TRUNCATE MULTIPLY NEGATE POW RECIP ROUND SIGN SIN SINH SQRT SUBTRACT TAN TANH THRESHOLD""".split()  # noqa: SIM905
    ),
}


class TensorDescription(NamedTuple):
    layout: Layout
    nbytes: int
    owned: bool = False
    alignment: int = 0


class Description(NamedTuple):
    """An operator's name in the table, and a value for every field of its struct.

    It stands for what the operator should give. One that is `bare` stands for DirectML's kernel, faults and all.
    """

    operator: str
    values: dict[str, Any]
    bare: bool = False

    def tensors(self, role: str) -> Iterator[tuple[str, TensorDescription | None]]:
        """Each input or output by field name, in binding order."""
        for field in KNOWN[self.operator].fields:
            if field.role == role:
                value = self.values[field.name]
                yield from ((field.name, each) for each in (value if field.count else [value]))

    def layouts(self, role: str) -> list[Layout]:
        """Those of the inputs or outputs that are present."""
        return [tensor.layout for _, tensor in self.tensors(role) if tensor]

    def sizes(self, role: str) -> list[int | None]:
        return [tensor and tensor.nbytes for _, tensor in self.tensors(role)]

    def works_in_place(self, read: int, written: int) -> bool:
        """Whether the input and the output at these positions may be the very same elements."""
        return self.operator in _IN_PLACE and (read == written or [*self.tensors("input")][read][0] == "BTensor")

    @property
    def reads_its_outputs(self) -> bool:
        return self.values.get("PastSequenceLengthsTensor") is not None

    def with_tensors(self, role: str, tensors: Iterable[TensorDescription | None]) -> Description:
        """With other inputs or outputs, given in binding order."""
        values, given = dict(self.values), iter(tensors)
        for field in KNOWN[self.operator].fields:
            if field.role == role:
                values[field.name] = tuple(next(given) for _ in values[field.name]) if field.count else next(given)
        return self._replace(values=values)

    def __str__(self) -> str:
        shown = (f"{name}={_shown(value)}" for name, value in self.values.items() if value is not None)
        return f"{self.operator}({', '.join(shown)})"


def whole_words(nbytes: int) -> int:
    return -(-nbytes // 4) * 4


def describe_tensor(layout: Layout, name: str) -> TensorDescription:
    """A tensor as DirectML wants it: at least one axis, and a whole number of words."""
    if len(layout.shape) > MAX_RANK:
        raise ArgumentError(f"{name} has rank {len(layout.shape)}, and DirectML's limit is {MAX_RANK}")
    if not 0 < layout.size <= MAX_ELEMENTS or layout.span > MAX_ELEMENTS:
        raise ArgumentError(f"{name} is {layout}, but this operator needs 1 to {MAX_ELEMENTS} elements in it")
    if not layout.shape:
        layout = Layout(layout.dtype, (1,), (1,))
    return TensorDescription(layout, whole_words(layout.nbytes))


def find_operator(name: str) -> Operator:
    key = str(name).upper().removeprefix("DML_OPERATOR_")
    if key not in OPERATORS:
        raise ArgumentError(f"DirectML has no operator {name!r}{suggestion(key, OPERATORS)}")
    return OPERATORS[key]


def describe(name: str, given: Mapping[str, Any]) -> Description:
    """Check each value against its field. Counts, and optional fields, may be left out."""
    operator = KNOWN.get(name) or find_operator(name)
    names = [field.name for field in operator.fields]
    for unknown in given.keys() - names:
        raise ArgumentError(f"{operator.name} has no field {unknown}; it has {', '.join(names)}")
    counts = {field.count for field in operator.fields}
    values: dict[str, Any] = dict.fromkeys(names)
    scalar_type = None
    for field in operator.fields:
        value, label = given.get(field.name), _label(field)
        if value is None:
            if not (field.optional or field.name in counts):
                raise ArgumentError(f"{operator.name} needs a value for {field.name}")
        elif field.count:
            if isinstance(value, str) or not isinstance(value, Iterable):
                raise ArgumentTypeError(f"{label} must be a sequence, not {value!r}")
            items = values[field.name] = tuple(_checked(field.type, each, label, scalar_type) for each in value)
            if values[field.count] not in (None, len(items)):
                raise ArgumentError(f"{label} has {len(items)} entries, but {field.count} is {values[field.count]}")
            values[field.count] = len(items)
        else:
            values[field.name] = _checked(field.type, value, label, scalar_type)
            if field.type == "DML_TENSOR_DATA_TYPE":  # it comes before the unions that it types
                scalar_type = values[field.name]
    return Description(operator.name, values)


def build(description: Description) -> directml.DML_OPERATOR_DESC:
    operator = OPERATORS[description.operator]
    struct = getattr(directml, operator.desc)()
    for field in operator.fields:
        value = description.values[field.name]
        if value is not None and (not field.count or value):
            native = [_native(field.type, each) for each in value] if field.count else _native(field.type, value)
            setattr(struct, field.name, native)
    return directml.DML_OPERATOR_DESC(operator.type, struct)


def real(value: Any, name: str) -> float:
    """A number for one of DirectML's 32-bit float fields."""
    if not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}")
    number = value.item() if isinstance(value, np.generic) else value  # a float16 cannot be compared with the limit
    if math.inf > abs(cast(float, number)) > float(np.finfo("f4").max):
        raise ArgumentError(f"{name} is {value}, which is beyond float32")
    return float(value)


def scalar(value: Any, dtype: DType, name: str) -> np.generic:
    """A number as an element of that type. An integer type takes only values that it holds exactly."""
    host = host_dtype(dtype)
    if type(value) is float and host.kind == "f" and abs(value) <= 65504:  # the usual case, which cannot overflow
        return cast(np.generic, host.type(value))
    if not isinstance(value, numbers.Real | np.bool_):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}")
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            element: np.generic = host.type(value)
        if host.kind == "f" or element.item() == value:
            return element
    except (OverflowError, ValueError):
        pass
    raise ArgumentError(f"{name} is {value!r}, which {dtype} cannot hold")


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise ArgumentTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _label(field: Field) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field.name).lower()


def _checked(kind: str, value: Any, name: str, scalar_type: DType | None) -> Any:
    if kind in _RANGES:
        number, (low, high) = integer(value, name), _RANGES[kind]
        if not low <= number <= high:
            raise ArgumentError(f"{name} is {number}, but it must be from {low} to {high}")
        return number
    if kind in _PAIRS:
        member, form = _PAIRS[kind]
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise ArgumentTypeError(f"{name} must be a pair {form}, not {value!r}")
        return tuple(_checked(member, each, name, None) for each in value)
    match kind:
        case "object":
            return value
        case "FLOAT" | "float":
            return real(value, name)
        case "BOOL":
            return flag(value, name)
        case "DML_TENSOR_DATA_TYPE":
            numbered = (dtype for dtype, number in DML_TYPES.items() if type(value) is int and number == value)
            return as_dtype(next(numbered, value))
        case "DML_SCALAR_UNION":
            assert scalar_type is not None
            return scalar(value, scalar_type, name)
        case "DML_TENSOR_DESC" | "DML_OPERATOR_DESC":
            if not isinstance(value, TensorDescription if kind == "DML_TENSOR_DESC" else Description):
                wanted = "a tensor" if kind == "DML_TENSOR_DESC" else "an activation"
                raise ArgumentTypeError(f"{name} must be {wanted}, not {value!r}")
            return value
    return option(value, kind, name)


def _native(kind: str, value: Any) -> Any:
    match kind:
        case "DML_TENSOR_DESC":
            return _native_tensor(value)
        case "DML_OPERATOR_DESC":
            return build(value)
        case "DML_TENSOR_DATA_TYPE":
            return DML_TYPES[value]
        case "DML_SCALAR_UNION":
            union = directml.DML_SCALAR_UNION
            return union.from_buffer_copy(value.tobytes().ljust(ctypes.sizeof(union), b"\0"))
    if kind in _PAIRS:
        return getattr(directml, kind)(*value)
    return enum_members(kind)[value] if kind in ENUMS else value


def _native_tensor(tensor: TensorDescription) -> directml.DML_TENSOR_DESC:
    dtype, shape, strides = tensor.layout
    buffer = directml.DML_BUFFER_TENSOR_DESC(
        DataType=DML_TYPES[dtype],
        Flags=directml.DML_TENSOR_FLAG_OWNED_BY_DML if tensor.owned else directml.DML_TENSOR_FLAG_NONE,
        DimensionCount=len(shape),
        Sizes=list(shape),
        Strides=None if tensor.layout.is_dense else list(strides),
        TotalTensorSizeInBytes=tensor.nbytes,
        GuaranteedBaseOffsetAlignment=tensor.alignment,
    )
    return directml.DML_TENSOR_DESC(directml.DML_TENSOR_TYPE_BUFFER, buffer)


def _shown(value: Any) -> str:
    if isinstance(value, TensorDescription):
        return str(value.layout)
    return f"[{', '.join(map(_shown, value))}]" if type(value) is tuple else str(value)
