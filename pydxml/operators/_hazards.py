"""Values that DirectML does not check, and that would crash it or hang the device."""

from __future__ import annotations

import math

from pydxml.operators._description import Description
from pydxml.raw import ArgumentError

MAX_WINDOW = 2**20
_DIVISORS = ("HeadCount", "QueryHeadCount", "KeyValueHeadCount")


def refuse_hazards(description: Description) -> None:
    values = description.values
    for name in _DIVISORS:
        if values.get(name) == 0:
            raise ArgumentError(f"{name} is 0, but it must be at least 1")

    # These set the length of a shader's loop, and Windows removes a device that takes too long.
    reads = {
        "WindowSize": math.prod(values.get("WindowSize") or ()),
        "LocalSize": values.get("LocalSize", 0) ** (1 if values.get("CrossChannel") else 2),
        "MinimumSamplesPerOutput": values.get("MinimumSamplesPerOutput", 0) ** 2,
    }
    tensors = [tensor for role in ("input", "output") for _, tensor in description.tensors(role) if tensor]
    limit = max([MAX_WINDOW, *(tensor.layout.size for tensor in tensors)])
    for name, count in reads.items():
        if count > limit:
            raise ArgumentError(
                f"{name} is {values[name]}: {count:,} reads for each result, and the limit is {limit:,}"
            )
