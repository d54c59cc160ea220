"""The functions of `pydxml.ops`: one for each rule."""

from pydxml.compute.api._overloads import (
    LayerNorm,
    MaxPooling,
    MeanVarianceNormalization,
    MultiheadAttention,
    OverAxes,
    Position,
    Reduce,
    RmsNormalization,
)
from pydxml.compute.api._wrapping import dispatch, one, public, several, three, two
from pydxml.compute.ir._options import (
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
from pydxml.compute.rules import (
    _activations,
    _arithmetic,
    _arrangement,
    _attention,
    _batch_normalization,
    _bits,
    _comparison,
    _conversion,
    _convolution,
    _creation,
    _folding,
    _indexing,
    _integer_matrix,
    _limits,
    _matrix,
    _normalization,
    _optimizer,
    _pooling,
    _power,
    _quantization,
    _recurrent,
    _reduction,
    _regions,
    _resampling,
    _slicing,
    _transformer,
    _unary,
)
from pydxml.compute.rules._explicit import Output
from pydxml.compute.rules._fusing import Activation

activation_identity = one(_activations.activation_identity)
activation_tanh = one(_activations.activation_tanh)
celu = one(_activations.celu)
elu = one(_activations.elu)
gelu = one(_activations.gelu)
hard_sigmoid = one(_activations.hard_sigmoid)
hard_swish = one(_activations.hard_swish)
hardmax: OverAxes = public(_activations.hardmax)
leaky_relu = one(_activations.leaky_relu)
linear = one(_activations.linear)
log_softmax: OverAxes = public(_activations.log_softmax)
parameterized_relu = one(_activations.parameterized_relu)
parametric_softplus = one(_activations.parametric_softplus)
relu = one(_activations.relu)
relu_grad = one(_activations.relu_grad)
scaled_elu = one(_activations.scaled_elu)
scaled_tanh = one(_activations.scaled_tanh)
shrink = one(_activations.shrink)
sigmoid = one(_activations.sigmoid)
silu = one(_activations.silu)
softmax: OverAxes = public(_activations.softmax)
softplus = one(_activations.softplus)
softsign = one(_activations.softsign)
swish = one(_activations.swish)
thresholded_relu = one(_activations.thresholded_relu)

add = one(_arithmetic.add)
atan2 = one(_arithmetic.atan2)
difference_square = one(_arithmetic.difference_square)
divide = one(_arithmetic.divide)
element_wise_mean = one(_arithmetic.element_wise_mean)
floor_divide = one(_arithmetic.floor_divide)
fmod = one(_arithmetic.fmod)
multiply = one(_arithmetic.multiply)
remainder = one(_arithmetic.remainder)
subtract = one(_arithmetic.subtract)
truncate_divide = one(_arithmetic.truncate_divide)

depth_to_space = one(_arrangement.depth_to_space)
join = one(_arrangement.join)
padding = one(_arrangement.padding)
space_to_depth = one(_arrangement.space_to_depth)
split = several(_arrangement.split)
tile = one(_arrangement.tile)

multihead_attention: MultiheadAttention = public(_attention.multihead_attention)

batch_normalization = one(_batch_normalization.batch_normalization)
batch_normalization_grad = three(_batch_normalization.batch_normalization_grad)
batch_normalization_training = three(_batch_normalization.batch_normalization_training)
batch_normalization_training_grad = three(_batch_normalization.batch_normalization_training_grad)

bitwise_and = one(_bits.bitwise_and)
bitwise_count = one(_bits.bitwise_count)
bitwise_not = one(_bits.bitwise_not)
bitwise_or = one(_bits.bitwise_or)
bitwise_xor = one(_bits.bitwise_xor)
left_shift = one(_bits.left_shift)
right_shift = one(_bits.right_shift)

equal = one(_comparison.equal)
greater = one(_comparison.greater)
greater_equal = one(_comparison.greater_equal)
isinf = one(_comparison.isinf)
isnan = one(_comparison.isnan)
less = one(_comparison.less)
less_equal = one(_comparison.less_equal)
logical_and = one(_comparison.logical_and)
logical_not = one(_comparison.logical_not)
logical_or = one(_comparison.logical_or)
logical_xor = one(_comparison.logical_xor)
not_equal = one(_comparison.not_equal)
where = one(_comparison.where)

cast = one(_conversion.cast)
identity = one(_conversion.identity)

convolution = one(_convolution.convolution)
convolution_integer = one(_convolution.convolution_integer)
quantized_linear_convolution = one(_convolution.quantized_linear_convolution)

diagonal_matrix = one(_creation.diagonal_matrix)
fill_value_constant = one(_creation.fill_value_constant)
fill_value_sequence = one(_creation.fill_value_sequence)
random_generator = two(_creation.random_generator)

fold = one(_folding.fold)
unfold = one(_folding.unfold)

gather = one(_indexing.gather)
gather_elements = one(_indexing.gather_elements)
gather_nd = one(_indexing.gather_nd)
nonzero_coordinates = two(_indexing.nonzero_coordinates)
one_hot = one(_indexing.one_hot)
scatter_elements = one(_indexing.scatter_elements)
scatter_nd = one(_indexing.scatter_nd)

matrix_multiply_integer = one(_integer_matrix.matrix_multiply_integer)
matrix_multiply_integer_to_float = one(_integer_matrix.matrix_multiply_integer_to_float)
quantized_linear_matrix_multiply = one(_integer_matrix.quantized_linear_matrix_multiply)

clip = one(_limits.clip)
clip_grad = one(_limits.clip_grad)
fmax = one(_limits.fmax)
fmin = one(_limits.fmin)
maximum = one(_limits.maximum)
minimum = one(_limits.minimum)
threshold = one(_limits.threshold)

gemm = one(_matrix.gemm)
matmul = one(_matrix.matmul)

local_response_normalization = one(_normalization.local_response_normalization)
local_response_normalization_grad = one(_normalization.local_response_normalization_grad)
lp_normalization = one(_normalization.lp_normalization)
mean_variance_normalization: MeanVarianceNormalization = public(_normalization.mean_variance_normalization)

adam_optimizer = three(_optimizer.adam_optimizer)

average_pooling = one(_pooling.average_pooling)
average_pooling_grad = one(_pooling.average_pooling_grad)
lp_pooling = one(_pooling.lp_pooling)
max_pooling: MaxPooling = public(_pooling.max_pooling)
max_pooling_grad = one(_pooling.max_pooling_grad)
max_unpooling = one(_pooling.max_unpooling)
quantized_linear_average_pooling = one(_pooling.quantized_linear_average_pooling)

power = one(_power.power)

dequantize = one(_quantization.dequantize)
dequantize_linear = one(_quantization.dequantize_linear)
dynamic_quantize_linear = three(_quantization.dynamic_quantize_linear)
quantize = one(_quantization.quantize)
quantize_linear = one(_quantization.quantize_linear)
quantized_linear_add = one(_quantization.quantized_linear_add)

gru = two(_recurrent.gru)
lstm = three(_recurrent.lstm)
rnn = two(_recurrent.rnn)

argmax: Position = public(_reduction.argmax)
argmin: Position = public(_reduction.argmin)
cumulative_product = one(_reduction.cumulative_product)
cumulative_summation = one(_reduction.cumulative_summation)
reduce: Reduce = public(_reduction.reduce)
top_k = two(_reduction.top_k)

roi_align = one(_regions.roi_align)
roi_align_grad = one(_regions.roi_align_grad)
roi_pooling = one(_regions.roi_pooling)

resample = one(_resampling.resample)
resample_grad = one(_resampling.resample_grad)
upsample_2d = one(_resampling.upsample_2d)
value_scale_2d = one(_resampling.value_scale_2d)

flip: OverAxes = public(_slicing.flip)
reverse_subsequences = one(_slicing.reverse_subsequences)
slice = one(_slicing.slice)
slice_grad = one(_slicing.slice_grad)

causal_attention = one(_transformer.causal_attention)
layer_norm: LayerNorm = public(_transformer.layer_norm)
rms_normalization: RmsNormalization = public(_transformer.rms_normalization)
rotary_embedding = one(_transformer.rotary_embedding)

abs = one(_unary.abs)
acos = one(_unary.acos)
acosh = one(_unary.acosh)
asin = one(_unary.asin)
asinh = one(_unary.asinh)
atan = one(_unary.atan)
atanh = one(_unary.atanh)
ceil = one(_unary.ceil)
cos = one(_unary.cos)
cosh = one(_unary.cosh)
erf = one(_unary.erf)
exp = one(_unary.exp)
floor = one(_unary.floor)
log = one(_unary.log)
negative = one(_unary.negative)
reciprocal = one(_unary.reciprocal)
round = one(_unary.round)
sign = one(_unary.sign)
sin = one(_unary.sin)
sinh = one(_unary.sinh)
sqrt = one(_unary.sqrt)
tan = one(_unary.tan)
tanh = one(_unary.tanh)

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
    "abs",
    "acos",
    "acosh",
    "activation_identity",
    "activation_tanh",
    "adam_optimizer",
    "add",
    "argmax",
    "argmin",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "average_pooling",
    "average_pooling_grad",
    "batch_normalization",
    "batch_normalization_grad",
    "batch_normalization_training",
    "batch_normalization_training_grad",
    "bitwise_and",
    "bitwise_count",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cast",
    "causal_attention",
    "ceil",
    "celu",
    "clip",
    "clip_grad",
    "convolution",
    "convolution_integer",
    "cos",
    "cosh",
    "cumulative_product",
    "cumulative_summation",
    "depth_to_space",
    "dequantize",
    "dequantize_linear",
    "diagonal_matrix",
    "difference_square",
    "dispatch",
    "divide",
    "dynamic_quantize_linear",
    "element_wise_mean",
    "elu",
    "equal",
    "erf",
    "exp",
    "fill_value_constant",
    "fill_value_sequence",
    "flip",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "fold",
    "gather",
    "gather_elements",
    "gather_nd",
    "gelu",
    "gemm",
    "greater",
    "greater_equal",
    "gru",
    "hard_sigmoid",
    "hard_swish",
    "hardmax",
    "identity",
    "isinf",
    "isnan",
    "join",
    "layer_norm",
    "leaky_relu",
    "left_shift",
    "less",
    "less_equal",
    "linear",
    "local_response_normalization",
    "local_response_normalization_grad",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lp_normalization",
    "lp_pooling",
    "lstm",
    "matmul",
    "matrix_multiply_integer",
    "matrix_multiply_integer_to_float",
    "max_pooling",
    "max_pooling_grad",
    "max_unpooling",
    "maximum",
    "mean_variance_normalization",
    "minimum",
    "multihead_attention",
    "multiply",
    "negative",
    "nonzero_coordinates",
    "not_equal",
    "one_hot",
    "padding",
    "parameterized_relu",
    "parametric_softplus",
    "power",
    "quantize",
    "quantize_linear",
    "quantized_linear_add",
    "quantized_linear_average_pooling",
    "quantized_linear_convolution",
    "quantized_linear_matrix_multiply",
    "random_generator",
    "reciprocal",
    "reduce",
    "relu",
    "relu_grad",
    "remainder",
    "resample",
    "resample_grad",
    "reverse_subsequences",
    "right_shift",
    "rms_normalization",
    "rnn",
    "roi_align",
    "roi_align_grad",
    "roi_pooling",
    "rotary_embedding",
    "round",
    "scaled_elu",
    "scaled_tanh",
    "scatter_elements",
    "scatter_nd",
    "shrink",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "slice",
    "slice_grad",
    "softmax",
    "softplus",
    "softsign",
    "space_to_depth",
    "split",
    "sqrt",
    "subtract",
    "swish",
    "tan",
    "tanh",
    "threshold",
    "thresholded_relu",
    "tile",
    "top_k",
    "truncate_divide",
    "unfold",
    "upsample_2d",
    "value_scale_2d",
    "where",
]
