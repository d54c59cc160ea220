"""The types of the functions that take `axis` for `axes`, and of the two whose results depend on a flag."""

from __future__ import annotations

from typing import Literal, Protocol, overload

from pydxml.compute.api._tensor import Tensor
from pydxml.compute.ir._layout import Integers
from pydxml.compute.ir._operands import Operand
from pydxml.compute.ir._options import AxisDirection, MultiheadAttentionMaskType, ReduceFunction
from pydxml.compute.rules._fusing import Activation


class OverAxes(Protocol):
    def __call__(
        self, x: Operand, axes: Integers | None = ..., *, axis: Integers | None = ..., out: Tensor | None = ...
    ) -> Tensor: ...


class Reduce(Protocol):
    def __call__(
        self,
        x: Operand,
        function: ReduceFunction | str,
        axes: Integers | None = ...,
        *,
        axis: Integers | None = ...,
        keepdims: bool = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class Position(Protocol):
    def __call__(
        self,
        x: Operand,
        axes: Integers | None = ...,
        *,
        axis: Integers | None = ...,
        keepdims: bool = ...,
        axis_direction: AxisDirection | str = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class MeanVarianceNormalization(Protocol):
    def __call__(
        self,
        x: Operand,
        scale: Operand | None = ...,
        bias: Operand | None = ...,
        *,
        axes: Integers = ...,
        axis: Integers = ...,
        use_mean: bool = ...,
        use_variance: bool = ...,
        epsilon: float = ...,
        fused_activation: Activation | str | None = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class LayerNorm(Protocol):
    def __call__(
        self,
        x: Operand,
        scale: Operand | None = ...,
        bias: Operand | None = ...,
        *,
        axes: Integers = ...,
        axis: Integers = ...,
        epsilon: float = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class RmsNormalization(Protocol):
    def __call__(
        self,
        x: Operand,
        scale: Operand | None = ...,
        *,
        axes: Integers = ...,
        axis: Integers = ...,
        epsilon: float = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class MaxPooling(Protocol):
    @overload
    def __call__(
        self,
        x: Operand,
        window_size: Integers,
        *,
        strides: Integers = ...,
        dilations: Integers = ...,
        start_padding: Integers = ...,
        end_padding: Integers = ...,
        return_indices: Literal[False] = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        x: Operand,
        window_size: Integers,
        *,
        strides: Integers = ...,
        dilations: Integers = ...,
        start_padding: Integers = ...,
        end_padding: Integers = ...,
        return_indices: Literal[True],
        out: tuple[Tensor, Tensor] | None = ...,
    ) -> tuple[Tensor, Tensor]: ...


class MultiheadAttention(Protocol):
    @overload
    def __call__(
        self,
        query: Operand | None = ...,
        key: Operand | None = ...,
        value: Operand | None = ...,
        *,
        head_count: int,
        key_value_head_count: int | None = ...,
        stacked_query_key: Operand | None = ...,
        stacked_key_value: Operand | None = ...,
        stacked_query_key_value: Operand | None = ...,
        bias: Operand | None = ...,
        mask: Operand | None = ...,
        mask_type: MultiheadAttentionMaskType | str = ...,
        relative_position_bias: Operand | None = ...,
        past_key: Operand | None = ...,
        past_value: Operand | None = ...,
        scale: float | None = ...,
        mask_filter_value: float = ...,
        return_present: Literal[False] = ...,
        out: Tensor | None = ...,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        query: Operand | None = ...,
        key: Operand | None = ...,
        value: Operand | None = ...,
        *,
        head_count: int,
        key_value_head_count: int | None = ...,
        stacked_query_key: Operand | None = ...,
        stacked_key_value: Operand | None = ...,
        stacked_query_key_value: Operand | None = ...,
        bias: Operand | None = ...,
        mask: Operand | None = ...,
        mask_type: MultiheadAttentionMaskType | str = ...,
        relative_position_bias: Operand | None = ...,
        past_key: Operand | None = ...,
        past_value: Operand | None = ...,
        scale: float | None = ...,
        mask_filter_value: float = ...,
        return_present: Literal[True],
        out: tuple[Tensor, Tensor, Tensor] | None = ...,
    ) -> tuple[Tensor, Tensor, Tensor]: ...
