"""pydxml.onnx.InferenceSession, beside onnxruntime's own."""

import inspect
import queue

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import pydxml as dx
from pydxml import onnx as ours
from pydxml.onnx import InferenceSession, OrtValue, SessionOptions, patch_onnxruntime
from tests.onnx.models import AFFINE, assert_right, model
from tests.providers.models import FREE_SQUARE, IMAGE, NETWORK, SQUARE, X

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DIRECTML, CPU = "DmlExecutionProvider", "CPUExecutionProvider"
THEIRS = onnxruntime.InferenceSession
RARE_TYPES = model(
    """g (float[n, 2] x, string[1] s, seq(int64[2]) q, optional(float[1]) o, float[2] w) => (z, t, r, has, m) {
        z = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(x)  t = Identity(s)  r = Identity(q)
        has = OptionalHasElement(o)  m = Mul(x, w) }""",
    opsets='"": 19, "ai.onnx.ml": 1',
    w=np.float32([1, 2]),
)


@pytest.fixture(params=[DIRECTML, CPU])
def load(request):
    return lambda data, *arguments, **more: InferenceSession(data, *arguments, providers=[request.param], **more)


def described(session):
    sides = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    names = (
        "producer_name",
        "graph_name",
        "domain",
        "description",
        "graph_description",
        "version",
        "custom_metadata_map",
    )
    values = [[(each.name, each.type, each.shape) for each in side] for side in sides]
    return values, [getattr(session.get_modelmeta(), name) for name in names]


@pytest.mark.parametrize("data", [NETWORK, AFFINE, RARE_TYPES], ids=["network", "free", "rare types"])
def test_it_describes_a_model_as_onnxruntime_does(load, data):
    assert described(load(data, cpu_fallback="allow")) == described(THEIRS(data, providers=[CPU]))


@pytest.mark.parametrize("names", [None, [], ["scores"], ("scores", "y", "scores")])
def test_it_gives_the_same_list(load, names, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(NETWORK)
    actual, expected = (each.run(names, {"x": IMAGE}) for each in (load(path), THEIRS(path, providers=[CPU])))
    assert {type(each) for each in (actual, *actual)} == {list, np.ndarray}
    assert_right(actual, expected)


def test_maps_strings_and_sequences(load):
    feeds = {"x": X[:, :2].copy(), "s": np.array(["é"], object), "q": [np.int64([1, 2])], "o": None}
    actual = load(RARE_TYPES, cpu_fallback="allow").run(None, feeds)
    np.testing.assert_equal(actual, THEIRS(RARE_TYPES, providers=[CPU]).run(None, feeds))


def test_the_shared_methods_take_the_same_arguments():
    for our, their in (InferenceSession, THEIRS), (ours.IOBinding, onnxruntime.IOBinding):
        for name in (each for each in {*dir(our)} & {*dir(their)} if each[0] != "_"):
            assert [*inspect.signature(getattr(our, name)).parameters] == [
                *inspect.signature(getattr(their, name)).parameters
            ]
    for name in "SessionOptions", "RunOptions":
        theirs = getattr(onnxruntime, name)()
        settable = {each for each in dir(theirs) if each[0] != "_" and not callable(getattr(theirs, each))}
        assert settable - {*dir(getattr(ours, name))} == set()


def test_providers_say_where_it_runs(device):
    session = InferenceSession(SQUARE)
    assert (session.get_providers(), session.session.device) == ([DIRECTML, CPU], dx.default_device())
    session.set_providers([CPU])
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})
    with pytest.raises(dx.AdapterNotFoundError, match="no adapter has the device_id 99"):
        session.set_providers([(DIRECTML, {"device_id": 99})])
    assert_array_equal(session.run(None, {"x": X})[0], X * X)
    assert InferenceSession(SQUARE, providers=[CPU], device=device).session.device is device
    available = ours.get_available_providers()
    assert (available[0], available[-1]) == (DIRECTML, CPU)
    assert InferenceSession(SQUARE, providers=available).get_providers() == [DIRECTML, CPU]


def test_a_provider_that_is_missing_is_not_passed_over_in_silence():
    with pytest.warns(dx.CpuFallbackWarning, match="runs with CPUExecutionProvider, since there is no provider 'CUDA"):
        InferenceSession(SQUARE, providers=[("CUDAExecutionProvider", {"device_id": 0}), CPU])
    with pytest.raises(dx.UnsupportedError, match="no provider 'CUDAExecutionProvider'"):
        InferenceSession(SQUARE, providers=["CUDAExecutionProvider"])


@pytest.mark.parametrize("module", [ours, onnxruntime], ids=["ours", "theirs"])
def test_options_of_either_class_are_read(module, tmp_path):
    options = module.SessionOptions()
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode, options.enable_mem_pattern = module.ExecutionMode.ORT_PARALLEL, False
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_session_config_entry("ep.dml.disable_graph_fusion", "1")
    session = InferenceSession(
        SQUARE, options, [(DIRECTML, {"disable_metacommands": True})], disabled_optimizers=["ConstantFolding"]
    )
    taken = session.session._options
    assert (taken.optimization, taken.threads, taken.log_level, taken.cpu_fallback) == ("basic", 1, "error", "error")
    assert (taken.fuses, taken.metacommands) == (False, False)
    assert taken.config["optimization.disable_specified_optimizers"] == "ConstantFolding"
    assert session.get_session_options() is options
    assert session.end_profiling().startswith(str(tmp_path / "trace"))


def test_our_options_fix_a_dimension_and_refuse_a_misspelling():
    options = SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    assert InferenceSession(FREE_SQUARE, options).get_inputs()[0].shape == [2, 3]
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.raises(RuntimeError, match="no config entry 'absent'"):
        options.get_session_config_entry("absent")


@pytest.mark.parametrize("module", [ours, onnxruntime], ids=["ours", "theirs"])
@pytest.mark.parametrize(
    ("name", "value"), [("optimized_model_filepath", "m.onnx"), ("use_deterministic_compute", True)]
)
def test_an_attribute_that_cannot_be_honoured_is_refused_by_name(module, name, value):
    setattr(options := module.SessionOptions(), name, value)
    with pytest.raises(dx.UnsupportedError, match=f"cannot honour {name}"):
        InferenceSession(SQUARE, options)


def with_a_provider():
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(onnxruntime.get_ep_devices()[:1], {})
    return options


@pytest.mark.parametrize(
    ("name", "attempt"),
    [
        ("add_initializer", lambda: SessionOptions().add_initializer("w", None)),
        ("add_external_initializers", lambda: SessionOptions().add_external_initializers([], [])),
        ("add_active_adapter", lambda: ours.RunOptions().add_active_adapter(None)),
        ("read_config_from_model", lambda: InferenceSession(SQUARE, read_config_from_model=True)),
        ("the providers that were added", lambda: InferenceSession(SQUARE, with_a_provider())),
        ("the option speed", lambda: InferenceSession(SQUARE, providers=[(DIRECTML, {"speed": 1})])),
        ("devise", lambda: patch_onnxruntime(devise="gpu")),
        ("the device type 'cuda'", lambda: OrtValue.ortvalue_from_numpy(X, "cuda")),
        ("buffer_ptr", lambda: ours.IOBinding().bind_input("x", "dml", 0, np.float32, [1], 8)),
    ],
)
def test_so_is_the_rest(name, attempt):
    with pytest.raises(dx.UnsupportedError, match=f"cannot honour {name}"):
        attempt()


def test_run_options_and_runs_in_the_background(load):
    session, answers = load(SQUARE), queue.SimpleQueue()
    for options in ours.RunOptions(), onnxruntime.RunOptions():
        assert_array_equal(session.run(None, {"x": X}, options)[0], X * X)
        options.terminate = True
        with pytest.raises(dx.OrtError, match="terminate"):
            session.run(None, {"x": X}, options)
    session.run_async(["y"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    np.testing.assert_equal(answers.get(timeout=60), ([X * X], "mine", ""))
    session.run_async(["y"], {}, lambda *answer: answers.put(answer), None)
    assert "the input 'x' is missing" in answers.get(timeout=60)[2]


@pytest.mark.parametrize("where", ["cpu", "dml", "theirs"])
def test_bound_values_are_read_and_written_at_each_run(load, where):
    kind, where = (onnxruntime.OrtValue, "cpu") if where == "theirs" else (OrtValue, where)
    x, y = kind.ortvalue_from_numpy(X.copy(), where, 0), kind.ortvalue_from_shape_and_type([2, 3], np.float32, where, 0)
    assert (y.shape(), y.data_type(), y.element_type(), y.device_name()) == ([2, 3], "tensor(float)", 1, where)
    session = load(SQUARE)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    for step in range(3):
        x.update_inplace(X + step)
        session.run_with_iobinding(binding)
        assert binding.get_outputs() == [y]
        assert_array_equal(y.numpy(), (X + step) ** 2)
    assert_array_equal(session.run_with_ort_values(None, {"x": x})[0].numpy(), y.numpy())
    binding.bind_ortvalue_output("y", kind.ortvalue_from_shape_and_type([3, 2], np.float32, where, 0))
    with pytest.raises(dx.ArgumentError, match="shape"):
        session.run_with_iobinding(binding)


def test_outputs_stay_on_the_device_or_go_to_an_address(device):
    session, x, y = InferenceSession(AFFINE, device=device), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("total", "dml")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    x += 1
    session.run_with_iobinding(binding)
    assert [each.device_name() for each in binding.get_outputs()] == ["dml", "cpu"]
    assert_array_equal(y, x * [1, 2, 3])
    np.testing.assert_equal(binding.copy_outputs_to_cpu(), [y.sum(1), y])
    binding.clear_binding_outputs()
    with pytest.raises(dx.ArgumentError, match="no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_cpu_input("x", X[:1])
    binding.bind_output("total")
    session.run_with_iobinding(binding)
    assert [(each.device_name(), each.numpy().tolist()) for each in binding.get_outputs()] == [("cpu", [8])]


def test_a_patch_decides_where_sessions_run_until_it_is_undone(device):
    theirs = THEIRS, onnxruntime.SessionOptions

    def where():
        session = onnxruntime.InferenceSession(
            SQUARE, onnxruntime.SessionOptions(), providers=["CUDAExecutionProvider"]
        )
        return session.session.device

    outer = patch_onnxruntime(device=device)
    try:
        assert (onnxruntime.InferenceSession, onnxruntime.SessionOptions) == (InferenceSession, SessionOptions)
        assert where() is device
        with patch_onnxruntime("cpu"):
            assert where() is None
        assert where() is device
    finally:
        outer.undo()
    outer.undo()
    with pytest.raises(dx.ArgumentTypeError):
        patch_onnxruntime(0)
    assert (onnxruntime.InferenceSession, onnxruntime.SessionOptions) == theirs
