"""DirectML's operators as functions on tensors and arrays."""

from pydxml.operators import _assignment, _compiled  # noqa: F401  (they register what Tensor and Device call)
from pydxml.operators._activation import Activation
from pydxml.operators._explicit import Output, dispatch
from pydxml.operators._options import (
    AxisDirection,
    ConvolutionDirection,
    ConvolutionMode,
    DepthSpaceOrder,
    InterpolationMode,
    IsInfinityMode,
    MatrixTransform,
    MultiheadAttentionMaskType,
    PaddingMode,
    RecurrentNetworkDirection,
    ReduceFunction,
    RoundingMode,
)
from pydxml.operators.rules._arithmetic import add
from pydxml.operators.rules._creation import fill_value_constant
from pydxml.operators.rules._matrix import gemm, matmul
from pydxml.operators.rules._reduction import reduce
from pydxml.operators.rules._slicing import flip
from pydxml.operators.rules._unary import identity

__all__ = [
    "Activation",
    "AxisDirection",
    "ConvolutionDirection",
    "ConvolutionMode",
    "DepthSpaceOrder",
    "InterpolationMode",
    "IsInfinityMode",
    "MatrixTransform",
    "MultiheadAttentionMaskType",
    "Output",
    "PaddingMode",
    "RecurrentNetworkDirection",
    "ReduceFunction",
    "RoundingMode",
    "add",
    "dispatch",
    "fill_value_constant",
    "flip",
    "gemm",
    "identity",
    "matmul",
    "reduce",
]
