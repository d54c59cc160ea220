"""DirectML's operators as functions on tensors and arrays."""

from pydxml.operators._options import MatrixTransform, ReduceFunction
from pydxml.operators.rules._arithmetic import add
from pydxml.operators.rules._matrix import gemm
from pydxml.operators.rules._reduction import reduce
from pydxml.operators.rules._unary import identity

__all__ = ["MatrixTransform", "ReduceFunction", "add", "gemm", "identity", "reduce"]
