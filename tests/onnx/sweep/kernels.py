"""The kernels that the DirectML provider registers, and ONNX Runtime's schemas for them."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnxruntime.capi import _pybind_state as runtime

NEWEST = 23  # operator set
OLDEST = 7  # ONNX Runtime promises nothing before it
MICROSOFT = "com.microsoft"


class Kernel(NamedTuple):
    domain: str
    operator: str
    since: int
    types: dict  # for each type constraint, the types that it takes

    @property
    def name(self):
        return f"ms.{self.operator}" if self.domain == MICROSOFT else self.operator


def dtypes(names):
    elements = (name[7:-1].upper() for name in sorted(names) if name.startswith("tensor("))
    known = (
        each for each in elements if each not in ("STRING", "BFLOAT16") and not each.startswith(("COMP", "FLOAT8"))
    )
    return [np.dtype(onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, each))) for each in known]


@cache
def kernels():
    """By name. An operator has one for each operator set that changed it."""
    found = defaultdict(list)
    for each in runtime.get_all_opkernel_def():
        if each.provider == "DmlExecutionProvider":
            types = {name: dtypes(listed) for name, listed in each.type_constraints.items()}
            kernel = Kernel(each.domain, each.op_name, each.version_range[0], types)
            found[kernel.name].append(kernel)
    return {name: sorted(found[name], key=lambda kernel: (kernel.since, str(kernel))) for name in sorted(found)}


@cache
def _schemas():
    found = defaultdict(list)
    for each in sorted(runtime.get_all_operator_schema(), key=lambda each: each.since_version):
        found[each.domain, each.name].append(each)
    return found


def schema_of(domain, operator, opset):
    """None if that operator set does not have the operator."""
    found = [each for each in _schemas()[domain, operator] if domain or each.since_version <= opset]
    return found[-1] if found and not found[-1].deprecated else None


def opsets_of(kernel):
    """Those in which a node gets this kernel, or a later version of its operator that has none."""
    later = [each.since for each in kernels()[kernel.name] if each.since > kernel.since]
    span = range(13, 22) if kernel.domain else range(max(kernel.since, OLDEST), min(later, default=NEWEST + 1))
    usable = [each for each in span if schema_of(kernel.domain, kernel.operator, each)]
    first = usable and schema_of(kernel.domain, kernel.operator, usable[0]).since_version
    same = [each for each in usable if schema_of(kernel.domain, kernel.operator, each).since_version == first]
    return same * 4 + usable
