"""What a shader says about each of its buffers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Constant(NamedTuple):
    """A member of a cbuffer. `dtype` is None for an array, a matrix, a struct or bit-fields."""

    name: str
    offset: int
    dtype: str | None
    components: int


@dataclass(frozen=True)
class Binding:
    """A buffer that the shader uses, or an array of `count` of them."""

    name: str
    kind: Literal["srv", "uav", "cbv"]
    form: Literal["typed", "structured", "raw", "constant"]
    register: int
    space: int
    count: int = 1
    stride: int = 0  # bytes in an element of a structured buffer
    counter: bool = False
    size: int = 0  # bytes in a cbuffer
    dtype: str | None = None  # of an element's numbers, if they all have one type; bytecode omits a struct's signs
    components: int = 1  # numbers in an element of a typed buffer
    constants: tuple[Constant, ...] = ()
