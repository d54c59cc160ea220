"""Operators that combine elements along axes."""

from __future__ import annotations

from pydxml.operators._eager import operator
from pydxml.operators._operands import FLOATS, NUMBERS, Operand, operand, padded, types
from pydxml.operators._options import ReduceFunction, option
from pydxml.operators._trace import emit
from pydxml.runtime._layout import Integers, as_axes, dense
from pydxml.runtime._tensor import Tensor

(_INDEX,) = types("int64")
_SUMMABLE = FLOATS + types("int32 int64 uint32 uint64")
_REDUCE_TYPES = {
    **dict.fromkeys(["argmax", "argmin", "max", "min"], NUMBERS),
    **dict.fromkeys(["l1", "multiply", "sum", "sum_square"], _SUMMABLE),
}


@operator("REDUCE")
def reduce(
    x: Operand,
    function: ReduceFunction | str,
    axes: Integers | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Combine the elements along `axes`, or all of them."""
    function = option(function, "DML_REDUCE_FUNCTION", "function")
    x = operand(x, "x", _REDUCE_TYPES.get(function, FLOATS))
    chosen = as_axes(axes, x.ndim)
    kept = tuple(1 if axis in chosen else size for axis, size in enumerate(x.shape))
    # DirectML wants an axis to reduce, so there is always one of size 1 in front.
    wide = padded(x, min(max(x.ndim + 1, 4), 8))
    added = wide.ndim - x.ndim
    result = emit(
        "REDUCE",
        Function=function,
        InputTensor=wide,
        OutputTensor=dense(_INDEX if function.startswith("arg") else x.dtype, (1,) * added + kept),
        Axes=sorted(axis + added for axis in chosen) or [0],
    )
    return result.reshape(kept if keepdims else [size for axis, size in enumerate(kept) if axis not in chosen])
