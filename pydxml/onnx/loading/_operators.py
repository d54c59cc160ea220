"""Families of ONNX's operators."""

SHAPE_READERS = {"Shape", "Size"}
VIEWS = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
REDUCTIONS = {
    "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
    "ReduceSum", "ReduceSumSquare",
}  # fmt: skip
ELEMENTWISE = {
    "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Div",
    "Elu", "Erf", "Exp", "Floor", "HardSigmoid", "LeakyRelu", "Log", "Max", "Min", "Mul", "Neg", "Pow", "Reciprocal",
    "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Tan",
    "Tanh", "ThresholdedRelu", "Where",
}  # fmt: skip
# Those that ONNX Runtime leaves to the CPU when they compute from shapes, since that is quicker.
LIGHT = VIEWS | {
    "Abs", "Add", "And", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Floor", "Gather",
    "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Or", "Pow", "Range",
    "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "ScatterND", "Slice", "Split", "Sqrt", "Sub",
    "Tile", "Transpose", "Where",
}  # fmt: skip
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
# Where the DirectML provider takes fewer than DirectML's own most.
MOST_AXES = {
    **dict.fromkeys(("AveragePool", "Conv", "ConvTranspose", "LpPool", "MaxPool"), 5),
    **dict.fromkeys(("ConvInteger", "MaxUnpool", "QLinearConv", "Trilu"), 4),
    "ReverseSequence": 2,
}

_ALL, _AFTER_FIRST = slice(None), slice(1, None)
# The inputs whose values decide the shape of a node's result.
SHAPING_INPUTS = {
    **dict.fromkeys(("Compress", "ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique"), _ALL),
    **dict.fromkeys((*REDUCTIONS, "Col2Im", "DFT", "Expand", "Reshape", "Resize", "Slice"), _AFTER_FIRST),
    **dict.fromkeys(("Split", "Squeeze", "Tile", "TopK", "Unsqueeze", "Upsample"), _AFTER_FIRST),
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), _ALL),
    **dict.fromkeys(("AffineGrid", "CenterCropPad"), _AFTER_FIRST),
    **dict.fromkeys(("MaxUnpool", "ms.ConvTransposeWithDynamicPads"), slice(2, 3)),
    **dict.fromkeys(("Pad", "STFT"), slice(1, None, 2)),
    "OneHot": slice(1, 2),
}
# The inputs that act as attributes: the DirectML provider reads them on the CPU as it makes a kernel.
ATTRIBUTE_INPUTS = {
    **SHAPING_INPUTS,
    **dict.fromkeys(("Clip", "CumSum", "Dropout", "Pad", "Trilu"), _AFTER_FIRST),
    "ms.GroupQueryAttention": slice(6, 7),
}
# Those that round nothing.
EXACT = VIEWS | {
    "Abs", "ArgMax", "ArgMin", "Cast", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape", "DepthToSpace", "Equal",
    "Expand", "Floor", "Gather", "GatherElements", "GatherND", "GlobalMaxPool", "Greater", "GreaterOrEqual", "Hardmax",
    "IsInf", "IsNaN", "Less", "LessOrEqual", "Max", "MaxPool", "Min", "Mod", "Neg", "NonZero", "OneHot", "Pad", "Range",
    "ReduceMax", "ReduceMin", "Relu", "Round", "ScatterElements", "ScatterND", "Sign", "Slice", "SpaceToDepth", "Split",
    "Tile", "TopK", "Transpose", "Trilu", "Where", *RANDOM, *SHAPE_READERS,
}  # fmt: skip
