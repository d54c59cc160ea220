import numpy as np

from pydxml import ops
from tests.operators.cases import Call, case, floats, onnx_reference


def normalized(x, axes, scale=1, bias=0, *, use_mean=True, use_variance=True, epsilon=1e-5):
    centred = x - x.mean(axes, keepdims=True) if use_mean else x
    spread = np.sqrt((centred**2).mean(axes, keepdims=True) + epsilon) if use_variance else 1
    return scale * centred / spread + bias


def local_response(x, size, *, cross_channel=True, alpha=1e-4, beta=0.75, bias=1.0):
    sums = x**2
    for axis in [1] if cross_channel else [2, 3]:
        at = np.arange(x.shape[axis])
        window = (at >= at[:, None] - (size - 1) // 2) & (at <= at[:, None] + size // 2)
        sums = np.moveaxis(np.tensordot(window.astype(x.dtype), sums, (1, axis)), 0, axis)
    return x / (bias + alpha / size * sums) ** beta


def numeric_gradients(function, gradient, *arrays):
    """The gradient of sum(function(*arrays) * gradient) for each array, by central differences in float64."""
    arrays, step = [array.astype("f8") for array in arrays], 1e-6
    results = [np.empty(array.shape, "f4") for array in arrays]
    for array, result in zip(arrays, results, strict=True):
        for index in np.ndindex(array.shape):
            array[index] += step
            above = function(*arrays)
            array[index] -= 2 * step
            result[index] = ((above - function(*arrays)) * gradient).sum() / (2 * step)
            array[index] += step
    return tuple(results)


def channels(values):
    return values[:, None, None]


@case("BATCH_NORMALIZATION")
def batch_normalization():
    x, mean, variance, scale, bias = floats(2, 3, 4, 3), floats(3), floats(3, low=0.1), floats(3), floats(3)
    expect = np.maximum(onnx_reference("BatchNormalization", [x, scale, bias, mean, variance], epsilon=0.1), 0)
    return Call(
        ops.batch_normalization, x, mean, variance, scale, bias, epsilon=0.1, fused_activation="relu", expect=expect
    )


@case("BATCH_NORMALIZATION_TRAINING")
def batch_normalization_training():
    x, scale, bias, added = floats(2, 3, 4, 3), floats(3), floats(3), floats(2, 3, 4, 3)
    y = np.maximum(normalized(x, (0, 2, 3), channels(scale), channels(bias), epsilon=0.1) + added, 0)
    expect = y, x.mean((0, 2, 3)), x.var((0, 2, 3))
    options = {"fused_add": added, "epsilon": 0.1, "fused_activation": "relu"}
    return Call(ops.batch_normalization_training, x, scale, bias, **options, expect=expect)


@case("BATCH_NORMALIZATION_GRAD")
def batch_normalization_grad():
    x, gradient, mean, variance, scale = floats(2, 3, 2, 4), floats(2, 3, 2, 4), floats(3), floats(3, low=0), floats(3)

    def forward(x, scale, bias):
        return channels(scale) * (x - channels(mean)) / np.sqrt(channels(variance) + 0.1) + channels(bias)

    expect = numeric_gradients(forward, gradient, x, scale, floats(3))
    return Call(ops.batch_normalization_grad, x, gradient, mean, variance, scale, epsilon=0.1, expect=expect)


@case("BATCH_NORMALIZATION_TRAINING_GRAD")
def batch_normalization_training_grad():
    x, gradient, scale = floats(2, 3, 2, 4), floats(2, 3, 2, 4), floats(3)

    def forward(x, scale, bias):
        return normalized(x, (0, 2, 3), channels(scale), channels(bias), epsilon=0.1)

    expect = numeric_gradients(forward, gradient, x, scale, floats(3))
    statistics = x.mean((0, 2, 3)), x.var((0, 2, 3))
    return Call(ops.batch_normalization_training_grad, x, gradient, *statistics, scale, epsilon=0.1, expect=expect)


@case("MEAN_VARIANCE_NORMALIZATION")
def instance_normalization():
    x, scale, bias = floats(2, 3, 4, 5), floats(3), floats(3)
    expect = onnx_reference("InstanceNormalization", [x, scale, bias], epsilon=0.1)
    function = ops.mean_variance_normalization
    return Call(function, x, channels(scale), channels(bias), axes=(2, 3), epsilon=0.1, expect=expect)


@case("MEAN_VARIANCE_NORMALIZATION1")
def layer_normalization():
    x, scale, bias = floats(2, 3, 5), floats(5), floats(5)
    expect = np.tanh(onnx_reference("LayerNormalization", [x, scale, bias], epsilon=0.1))
    function = ops.mean_variance_normalization
    return Call(function, x, scale, bias, axes=-1, epsilon=0.1, fused_activation="tanh", expect=expect)


@case("MEAN_VARIANCE_NORMALIZATION2")
def rms_normalization():
    x, scale = floats(2, 3, 5), floats(5)
    expect = scale * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1)
    return Call(ops.mean_variance_normalization, x, scale, axes=-1, use_mean=False, epsilon=0.1, expect=expect)


@case("LP_NORMALIZATION")
def lp_normalization():
    x = floats(2, 3, 4)
    return Call(ops.lp_normalization, x, -2, p=1, epsilon=0, expect=onnx_reference("LpNormalization", [x], axis=1, p=1))


@case("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization():
    x, options = floats(2, 5, 3, 2), {"alpha": 0.5, "beta": 0.6, "bias": 1.5}
    return Call(ops.local_response_normalization, x, 3, **options, expect=onnx_reference("LRN", [x], size=3, **options))


@case("LOCAL_RESPONSE_NORMALIZATION_GRAD")
def local_response_normalization_grad():
    x, gradient, options = floats(2, 5, 3, 2), floats(2, 5, 3, 2), {"alpha": 0.5, "beta": 0.6, "bias": 1.5}
    expect = numeric_gradients(lambda x: local_response(x, 3, **options), gradient, x)
    return Call(ops.local_response_normalization_grad, x, gradient, 3, **options, expect=expect)
