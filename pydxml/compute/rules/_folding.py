"""Between an image and the columns that a sliding window cuts from it."""

from __future__ import annotations

import math

from pydxml.compute.ir._emitting import emit, operator
from pydxml.compute.ir._layout import Integers, Shape, as_shape, dense
from pydxml.compute.ir._operands import NUMBERS, Operand, operand
from pydxml.compute.ir._trace import Value
from pydxml.compute.ir._view import View
from pydxml.compute.rules._window import Window, check_shape
from pydxml.raw import ArgumentError


@operator("UNFOLD")
def unfold(
    x: Operand,
    window_size: Integers,
    *,
    strides: Integers = 1,
    dilations: Integers = 1,
    start_padding: Integers = 0,
    end_padding: Integers = 0,
    out: View | None = None,
) -> Value:
    """Each window of x (batch, channels, *spatial) as a column of (batch, channels * window elements, windows).

    >>> ops.unfold([[[1.0, 2.0, 3.0, 4.0]]], 2).numpy().tolist()
    [[[1.0, 2.0, 3.0], [2.0, 3.0, 4.0]]]
    """
    x = operand(x, "x", NUMBERS, range(3, 9))
    window = Window.of(x.ndim - 2, window_size, strides, dilations, start_padding, end_padding)
    shape = (x.shape[0], x.shape[1] * window.volume, math.prod(window.positions(x.shape, "x")))
    return emit("UNFOLD", InputTensor=x, OutputTensor=dense(x.dtype, shape), **_fields(window))


@operator("FOLD")
def fold(
    x: Operand,
    output_size: Integers,
    window_size: Integers,
    *,
    strides: Integers = 1,
    dilations: Integers = 1,
    start_padding: Integers = 0,
    end_padding: Integers = 0,
    out: View | None = None,
) -> Value:
    """Put the columns of `unfold` back into (batch, channels, *output_size), adding up where windows overlap.

    >>> ops.fold(np.ones((1, 2, 3), "f4"), output_size=4, window_size=2).numpy().tolist()
    [[[1.0, 2.0, 2.0, 1.0]]]
    """
    x = operand(x, "x", NUMBERS, (3,))
    sizes = as_shape(output_size, "output_size")
    if not 1 <= len(sizes) <= 6 or 0 in sizes:
        raise ArgumentError(f"output_size is {sizes}, but it must be 1 to 6 positive sizes")
    window = Window.of(len(sizes), window_size, strides, dilations, start_padding, end_padding)
    channels, spare = divmod(x.shape[1], window.volume)
    if spare:
        raise ArgumentError(f"x has shape {x.shape}, but its axis 1 must be a multiple of the window's {window.volume}")
    shape = (x.shape[0], channels, *sizes)
    columns = math.prod(window.positions(shape, "the result"))
    check_shape(x, (*x.shape[:2], columns), "x", f"one column for each window of {sizes}")
    return emit("FOLD", InputTensor=x, OutputTensor=dense(x.dtype, shape), **_fields(window))


def _fields(window: Window) -> dict[str, Shape]:
    return dict(zip(("WindowSizes", "Strides", "Dilations", "StartPadding", "EndPadding"), window, strict=True))
