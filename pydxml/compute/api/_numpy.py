"""What NumPy's own functions do with a tensor: ufuncs run on its device, and the others download it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pydxml.compute.eager._arguments import substitute
from pydxml.compute.eager._calls import call
from pydxml.compute.eager._resident import Resident
from pydxml.compute.eager._selecting import write
from pydxml.compute.ir._view import Placeholder
from pydxml.compute.rules import (
    _arithmetic,
    _bits,
    _comparison,
    _conversion,
    _elementary,
    _limits,
    _matrix,
    _power,
    _statistics,
    _unary,
)
from pydxml.raw import ArgumentTypeError

_Rule = Callable[..., Any]


def _named(module: object, names: str, **renamed: str) -> dict[np.ufunc, _Rule]:
    pairs = {**{name: name for name in names.split()}, **renamed}
    return {getattr(np, theirs): getattr(module, ours) for theirs, ours in pairs.items()}


_UFUNCS = {
    **_named(_arithmetic, "add subtract multiply divide floor_divide fmod remainder atan2"),
    **_named(_bits, "bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_count left_shift right_shift"),
    **_named(_comparison, "equal not_equal less less_equal greater greater_equal isnan isinf"),
    **_named(_comparison, "logical_and logical_or logical_xor logical_not"),
    **_named(_conversion, "", positive="identity", conjugate="identity"),
    **_named(_limits, "maximum minimum fmax fmin"),
    **_named(_unary, "abs negative reciprocal ceil floor exp log sqrt acos", fabs="abs", rint="round"),
    **_named(_unary, "sin cos tan asin atan sinh cosh tanh asinh acosh atanh sign"),
    **_named(_elementary, "expm1 log1p log2 log10 logaddexp hypot copysign nextafter isfinite signbit trunc square"),
    **_named(_matrix, "matmul"),
    **_named(_power, "power"),
}
_METHODS = {
    "__call__": _UFUNCS,
    "reduce": _named(_statistics, "", add="sum", multiply="prod", maximum="max", minimum="min")
    | _named(_statistics, "", logical_or="any", logical_and="all"),
    "accumulate": _named(_statistics, "", add="cumulative_sum", multiply="cumulative_prod"),
}
# They use only a tensor's shape, type and views, so they need no values.
_WITHOUT_VALUES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.iscomplexobj, np.isrealobj, np.common_type),
    *(np.transpose, np.moveaxis, np.rollaxis, np.flip, np.trim_zeros, np.tril_indices_from, np.triu_indices_from),
    getattr(np, "unstack", None),
}

# NumPy's names for functions of `pydxml.array_api`.
_SPELLINGS = {
    "amax": "max",
    "amin": "min",
    "around": "round",
    "concatenate": "concat",
    "dot": "matmul",
    "cumprod": "cumulative_prod",
    "cumsum": "cumulative_sum",
    "hstack": "concat",
    "vstack": "concat",
}


def run_ufunc(tensor: Resident, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    rule = _METHODS.get(method, {}).get(ufunc)
    options = {key: value for key, value in options.items() if value is not None or key == "axis"}
    (out,) = options.pop("out", [None])
    unknown = options.keys() - ({"axis", "dtype", "keepdims"} if method != "__call__" else set())
    if rule is None or unknown:
        what = name if rule is None else f"{name} with {', '.join(sorted(unknown))}="
        raise ArgumentTypeError(f"{what} does not run on a device; give it tensor.numpy()")
    if method != "__call__":
        options.setdefault("axis", 0)
    if isinstance(out, Resident):
        return call(rule, inputs, {**options, "out": out}, lambda: tensor._device)
    result = call(rule, inputs, options, lambda: tensor._device)
    if out is None:
        return result
    np.copyto(out, result.numpy())
    return out


def run_function(function: Any, args: Any, kwargs: Any) -> Any:
    downloads: list[tuple[Resident, Any]] = []

    def download(value: Any) -> Any:
        if not isinstance(value, Resident):
            return value
        if isinstance(value._storage, Placeholder):
            ours = _SPELLINGS.get(name := function.__name__, name)
            is_offered = hasattr(value.__array_namespace__(), ours)  # type: ignore[attr-defined]
            advice = f"pydxml.array_api.{ours}" if is_offered else "the functions of pydxml.array_api and pydxml.ops"
            raise ArgumentTypeError(f"numpy.{name} needs values, and a traced tensor has no values; use {advice}")
        downloads.append((value, value.numpy()))
        return downloads[-1][1]

    if function not in _WITHOUT_VALUES:
        args, kwargs = substitute((args, kwargs), download)
    # Without the dispatcher, which would come back here for any tensor that is left.
    result = (function if downloads else getattr(function, "__wrapped__", function))(*args, **kwargs)
    for tensor, array in downloads:
        # Functions that write into an argument, as copyto does and any with out=, return that or nothing.
        if (result is None or result is array) and array.tobytes() != tensor.numpy().tobytes():
            write(tensor, ..., array)
    return result
