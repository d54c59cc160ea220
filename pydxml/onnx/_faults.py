"""The known faults of ONNX Runtime's DirectML provider: what to match, and the cure.

tests/onnx/test_faults.py shows, for each, that it is still there without the cure.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection
from typing import NamedTuple

from pydxml.onnx import _attention, _cures, _signs
from pydxml.onnx._analysis import REDUCTIONS, Analysis
from pydxml.onnx._editing import Editor
from pydxml.onnx._model import Node
from pydxml.onnx._signs import Findings

_NORMALIZATIONS = {
    "EmbedLayerNormalization", "GroupNorm", "GroupNormalization", "InstanceNormalization", "LayerNormalization",
    "LpNormalization", "MeanVarianceNormalization", "RMSNormalization", "SimplifiedLayerNormalization", "SkipGroupNorm",
    "SkipLayerNormalization", "SkipSimplifiedLayerNormalization",
}  # fmt: skip
_ORDERING = {
    "ArgMax", "ArgMin", "Clip", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "ReduceMax",
    "ReduceMin", "TopK",
}  # fmt: skip
_TAKING_AN_ACTIVATION = {
    "Add", "BatchNormalization", "Conv", "ConvTranspose", "Gemm", "InstanceNormalization", "MatMul",
    "MeanVarianceNormalization", "Sum",
}  # fmt: skip
_CASTS = {"Cast", "CastLike"}
_PRODUCTS = {"MatMul", "MatMulInteger", "QLinearMatMul"}
_ON_THE_CPU = "it runs on the CPU"
INT64_ORDER, INT64_EXTREME = "int64 order", "int64 extreme"


class Setting(enum.Enum):
    """A cure that changes no node."""

    NO_FUSION = "graph fusion is off"
    NO_CAPTURE = "runs are not captured"
    FILL_CACHES = "the past is put in the present before each run, unless they are one tensor"
    REFUSE = "the model is refused"


class Rewrite(NamedTuple):
    apply: Callable[[Editor, Node, Analysis], None]
    description: str

    @property
    def needs_the_cpu(self) -> bool:
        return self.description == _ON_THE_CPU


class Fault(NamedTuple):
    name: str
    operators: Collection[str] | None  # None for all
    matches: Callable[[Node, Findings], object]
    problem: str
    cure: Setting | Rewrite
    depends_on_the_run: bool = False  # whether a run's shapes can show it where the model's own do not


_IN_FLOAT32 = Rewrite(_cures.compute_in_float32, "it is computed in float32")
ATTENTION_SPELLED_OUT = Fault(
    "attention options",
    {"GroupQueryAttention"},
    lambda node, known: not _attention.caches_of(node, known),
    "ignores its past, its options, and the past's length when there are several tokens",
    Rewrite(_attention.spell_out, "it is spelled out in plain operators"),
)
FROZEN_VALUE = Fault(
    "frozen value",
    _signs.READ_ON_THE_CPU,
    _signs.freezes_a_value,
    "has an input or a shape that can change, which a captured run would keep",
    Setting.NO_CAPTURE,
    depends_on_the_run=True,
)
DROPPED_NAN = Fault(
    "dropped NaN",
    {"Atan", "Celu", "Clip", "HardSigmoid", "LogSoftmax", "Max", "Min", "Relu", "Sign"},
    _signs.may_meet_nan,
    "gives a number for NaN",
    Rewrite(_cures.keep_nan, "NaN is put back"),
    depends_on_the_run=True,
)
# Found by trying: it has no pattern.
REFUSED_GRAPH = Fault("refused graph", (), lambda node, known: False, "is refused as one graph", Setting.NO_FUSION)

FAULTS = (
    FROZEN_VALUE,
    REFUSED_GRAPH,
    Fault(
        "split",
        {"Split"},
        _signs.parts_meet_again,
        "has its parts taken for one value in a fused graph",
        Setting.NO_FUSION,
    ),
    Fault(
        "join",
        {"Concat"},
        _signs.joins_a_value_needed_later,
        "has an input overwritten in a fused graph",
        Setting.NO_FUSION,
    ),
    Fault(
        "overridden weight",
        None,
        _signs.reads_an_overridden_weight,
        "keeps an input's default value in a fused graph",
        Setting.NO_FUSION,
        depends_on_the_run=True,
    ),
    Fault(
        "returned input",
        {"Concat", "Gather", "Slice", "Split"},
        _signs.reads_an_input_that_is_also_returned,
        "spoils an output that is a copy of its input, in a fused graph",
        Setting.NO_FUSION,
    ),
    Fault(
        "lost output",
        _TAKING_AN_ACTIVATION,
        _signs.is_an_output_before_an_activation,
        "is merged with the activation after it, and its own output is lost",
        Rewrite(_cures.copy_the_output, "the output is a copy"),
    ),
    ATTENTION_SPELLED_OUT,
    Fault(
        "attention cache", {"GroupQueryAttention"}, _attention.caches_of, "never reads its past", Setting.FILL_CACHES
    ),
    Fault(
        "empty input",
        {*REDUCTIONS, *_PRODUCTS, "Conv", "Einsum", "Gemm", "Pad"},
        _signs.may_make_something_of_nothing,
        "leaves its result unwritten when its input is empty",
        Rewrite(_cures.fill_if_empty, "the result is filled in then"),
        depends_on_the_run=True,
    ),
    Fault(
        "empty part",
        {"Split"},
        _signs.may_have_an_empty_part,
        "leaves all its parts unwritten when one is empty",
        Rewrite(_cures.split_by_slices, "each part is a Slice"),
        depends_on_the_run=True,
    ),
    Fault(
        "zero point",
        {"QuantizeLinear", "DequantizeLinear"},
        _signs.lacks_a_zero_point,
        "removes the device, or takes int8 for uint8, when it has no zero point",
        Rewrite(_cures.state_the_zero_point, "it is given one of 0"),
    ),
    Fault(
        "vector factor",
        _PRODUCTS,
        _signs.has_a_vector_factor,
        "uses only the first element of a 1-D second operand",
        Rewrite(_cures.multiply_by_a_column, "that operand becomes a column"),
    ),
    DROPPED_NAN,
    Fault(
        "merged relu",
        {"Relu"},
        _signs.may_rectify_an_overflow,
        "is merged with the sum before it, and then gives NaN where that is below -65504",
        Rewrite(_cures.rectify_by_a_threshold, "it becomes a ThresholdedRelu"),
    ),
    Fault(
        "zero power",
        {"Pow"},
        _signs.may_raise_zero,
        "gives 0 for 0 to a power that is not positive",
        Rewrite(_cures.mend_powers_of_zero, "1 or infinity is put there"),
        depends_on_the_run=True,
    ),
    Fault(
        "large exponentials",
        {"ReduceLogSumExp"},
        _signs.takes_reals,
        "overflows for inputs above 88, or 11 in float16",
        Rewrite(_cures.take_out_the_largest, "the largest is subtracted first"),
    ),
    Fault(
        "inverse hyperbolic",
        {"Asinh", "Acosh"},
        _signs.takes_reals,
        "loses its digits for large negative values, and overflows where their square does",
        Rewrite(_cures.take_the_asymptote, "large values go through Log"),
    ),
    Fault(
        "hyperbolic",
        {"Sinh", "Cosh"},
        _signs.takes_float32,
        "overflows from 88.7, where the answer is finite up to 89.4",
        Rewrite(_cures.take_the_asymptote, "large values go through Exp"),
    ),
    Fault(
        "float remainder",
        {"Mod"},
        _signs.divides_floats,
        "works from the rounded quotient, so it can be off by a whole divisor",
        Rewrite(_cures.divide_in_double, _ON_THE_CPU),
    ),
    Fault(
        "float16 statistics",
        _NORMALIZATIONS,
        _signs.is_float16,
        "keeps its sums in float16, which ends at 65504",
        _IN_FLOAT32,
    ),
    Fault(
        "float16 softmax",
        {"Softmax", "LogSoftmax"},
        _signs.sums_too_many,
        "keeps its sum in float16, which ends at 65504",
        _IN_FLOAT32,
    ),
    Fault(
        "float16 deviation",
        {"Sqrt"},
        lambda node, known: (
            known.float16_use and _cures.steps_of_a_deviation(node, known) and _signs.is_float16(node, known)
        ),
        "follows a sum of squares in float16, which ends at 65504",
        Rewrite(_cures.deviation_in_float32, "they are computed in float32"),
    ),
    Fault(
        INT64_ORDER,
        _ORDERING,
        lambda node, known: not _signs.is_left_to_the_cpu(node, known) and _signs.takes_int64(node, known),
        "compares the low words of int64 values as signed",
        Rewrite(_cures.order_as_unsigned, "they are compared as uint64"),
    ),
    Fault(
        INT64_EXTREME,
        {"ReduceMax", "ReduceMin"},
        lambda node, known: _signs.is_left_to_the_cpu(node, known) and _signs.takes_int64(node, known),
        "is left to the CPU provider, which misorders int64 values beyond 32 bits",
        Rewrite(_cures.reduce_by_pieces, "they are compared in pieces"),
    ),
    Fault(
        "cast to bool",
        _CASTS,
        _signs.casts(_signs.loses_truth),
        "gives false for floats below 1 and for multiples of 2**32",
        Rewrite(_cures.compare_with_zero, "its input is compared with 0"),
    ),
    Fault(
        "narrowing cast",
        _CASTS,
        _signs.casts(_signs.narrows),
        "clamps an integer that does not fit, where ONNX drops its high bits",
        Rewrite(_cures.drop_the_high_bits, "they are dropped first"),
    ),
    Fault(
        "cast to 64 bits",
        _CASTS,
        _signs.casts(_signs.needs_64_bits),
        "clamps a float that is beyond 32 bits",
        Rewrite(_cures.cast_by_pieces, "it is cast in pieces"),
    ),
    Fault(
        "single window",
        {"Conv"},
        _signs.may_take_one_position,
        "is wrong where a padded or dilated filter has the input's size and takes one position",
        Rewrite(_cures.take_two_positions, "it takes one more position, which is dropped"),
        depends_on_the_run=True,
    ),
    Fault(
        "automatic padding",
        {"ConvTranspose"},
        lambda node, known: node.get("auto_pad", "").startswith("SAME") and not node.get("output_shape"),
        "works out auto_pad as for a forward convolution",
        Rewrite(_cures.state_the_padding, "its pads are stated"),
    ),
    Fault(
        "output padding",
        {"ConvTranspose"},
        lambda node, known: len(node.get("output_padding", ())) == 1,
        "is refused with output_padding in one dimension",
        Rewrite(_cures.convolve_in_two_dimensions, "it runs in two"),
    ),
    Fault(
        "window outside",
        {"MaxPool", "AveragePool"},
        _signs.last_window_may_start_outside,
        "keeps a last window that starts past the input",
        Rewrite(_cures.pad_in_place_of_rounding_up, "it is padded in place of ceil_mode"),
    ),
    Fault(
        "resize crash",
        {"Resize"},
        lambda node, known: node.get("axes") and node.get("coordinate_transformation_mode") == "tf_crop_and_resize",
        "crashes ONNX Runtime with both axes and tf_crop_and_resize; give roi and sizes for every axis",
        Setting.REFUSE,
    ),
    Fault(
        "resize options",
        {"Resize"},
        _signs.resizes_in_a_way_that_is_ignored,
        "ignores antialias, keep_aspect_ratio_policy, and pytorch_half_pixel's rule for a size of 1",
        Rewrite(_cures.resize_on_the_cpu, _ON_THE_CPU),
        depends_on_the_run=True,
    ),
    Fault(
        "maximum of regions",
        {"RoiAlign"},
        lambda node, known: node.get("mode") == "max",
        "takes its maximum after interpolating, where ONNX takes it before",
        Rewrite(_cures.compute_in_double, _ON_THE_CPU),
    ),
)
