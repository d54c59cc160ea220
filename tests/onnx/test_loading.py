"""Reading a model: functions, limits, declared shapes, indices, and files that change afterwards."""

import gc
import itertools
import warnings

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import pydxml as dx
from pydxml.onnx.loading._limits import MAX_DEPTH, MAX_NODES
from pydxml.onnx.running._instance import CAPTURED_GRAPHS
from tests.onnx.fault_cases import case, normal
from tests.onnx.models import AFFINE, assert_right, model, on_the_cpu, proto

SETS = [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]
TABLE = np.float32([[1], [2], [3]])


def chain(nodes, functions=()):
    ends = ([helper.make_tensor_value_info(name, 1, ["n"])] for name in ("x", "y"))
    made = helper.make_model(
        helper.make_graph(nodes, "g", *ends), functions=functions, opset_imports=SETS, ir_version=9
    )
    return made.SerializeToString()


def nested(depth, calls):
    """Each function calls the one before it once or twice."""
    functions = [helper.make_function("local", "F0", ["x"], ["y"], [helper.make_node("Neg", ["x"], ["y"])], SETS)]
    for at in range(depth):
        nodes = [helper.make_node(f"F{at}", [a], [b], domain="local") for a, b in (["xy"], ["xt", "ty"])[calls - 1]]
        functions.append(helper.make_function("local", f"F{at + 1}", ["x"], ["y"], nodes, SETS))
    return chain([helper.make_node(f"F{depth}", ["x"], ["y"], domain="local")], functions)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nested(40, 2), f"more than {MAX_NODES:,} nodes"),
        (lambda: chain([helper.make_node("Neg", ["x"], ["y"])] * (MAX_NODES + 1)), f"more than {MAX_NODES:,} nodes"),
        (lambda: nested(5000, 1), f"more than {MAX_DEPTH} deep"),
        (lambda: nested(1, 1).replace(b'"\x02F0', b'"\x02F1'), f"more than {MAX_DEPTH} deep"),
    ],
    ids=["doubling", "flat", "deep", "recursive"],
)
def test_a_model_past_a_limit_is_refused_before_it_is_inlined(device, monkeypatch, make, message):
    monkeypatch.setattr("onnx_ir.serde.deserialize_model", None)
    with pytest.raises(dx.ArgumentError, match=message):
        dx.Session(make(), device)


def test_a_model_within_the_limits_runs(device):
    assert dx.Session(nested(MAX_DEPTH - 1, 1), device).run({"x": [1]})["y"] == -1


def test_nodes_may_come_in_any_order(device):
    names = ["x", *map(str, range(8)), "y"]
    nodes = [helper.make_node("Neg", [a], [b]) for a, b in itertools.pairwise(names)]
    assert dx.Session(chain(nodes[::-1]), device).run({"x": [1]})["y"] == -1


def test_a_function_with_a_named_node_may_be_called_twice(device):
    function = '<domain: "mine", opset_import: ["": 19]> F (p, q) => (r) { [product] r = MatMul(p, q) }'
    feeds = {"a": normal(2, 3), "b": normal(3)}
    each = case("", "y = mine.F(a, b)  z = mine.F(a, b)", feeds, outputs="y, z", functions=function)
    with warnings.catch_warnings(action="error"), dx.Session(each.model, device, self_check=False) as session:
        assert_right(session.run(feeds).values(), each.expected())


def test_a_stale_shape_is_shown_as_inferred_and_binds_no_run(device):
    text = "g (float[n, 1] x) => (float[1, 1] y) <float[1, 1] t> { t = Neg(x)  y = Abs(t) }"
    with warnings.catch_warnings(action="error"), dx.Session(model(text), device) as session:
        assert session.outputs[0].shape == ("n", 1)
        assert session.run({"x": [[1], [2]]})["y"].tolist() == [[1], [2]]


def test_shape_arithmetic_that_an_optimizer_makes_is_no_work(device):
    text = """g (float[b, n, 2] x) => (y) <int64[1] a = {2}, int64[1] z = {3}> {
        t = Transpose<perm = [0, 2, 1]>(x)  s = Shape(t)  l = Slice(s, a, z)  c = Cast<to = 1>(l)  y = Div(t, c) }"""
    assert "Gather" in [node.operator for node in dx.Session(model(text), device, cpu_fallback="error").cpu_nodes]


@pytest.mark.parametrize("self_check", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"graph_capture": True}, {"cpu_fallback": "allow"}], ids=["plain", "captured", "cpu"]
)
@pytest.mark.parametrize("is_external", [False, True])
def test_no_result_depends_on_a_file_that_has_changed(device, tmp_path, is_external, options, self_check):
    def save(weight):
        (tmp_path / "w.bin").write_bytes(b"")
        onnx.save(proto(text, w=np.full(8192, weight, "f4")), path, save_as_external_data=is_external, location="w.bin")

    product = "Mod<fmod = 1>(w, x)" if "cpu_fallback" in options else "Mul(x, w)"
    text, path, x = (
        f"g (float[n] x) => (y) {{ t = {product}  y = Relu(t) }}",
        tmp_path / "m.onnx",
        np.full(8192, 8, "f4"),
    )
    for weight in 1, 2:  # the second time the plan is the cache's
        save(weight)
        expected = on_the_cpu(model(text, w=np.full(8192, weight, "f4")), {"x": x})
        with dx.Session(path, device, self_check=self_check, **options) as session:
            save(7)
            assert_right(session.run({"x": x}).values(), expected)
            path.unlink()
            assert_right(session.run({"x": x}).values(), expected)


@pytest.mark.parametrize("is_external", [False, True])
def test_a_cached_plan_is_not_taken_for_a_model_that_differs_in_a_small_weight(device, tmp_path, is_external):
    large, text = np.zeros(50_000, "f4"), "g (float[1] x) => (y) { a = Add(x, first)  b = Add(a, k)  y = Add(b, last) }"
    for k in 1, 2:
        (tmp_path / "w.bin").write_bytes(b"")
        source = proto(text, first=large, k=np.float32(k), last=large)
        onnx.save(source, tmp_path / "m.onnx", save_as_external_data=is_external, location="w.bin", size_threshold=0)
        assert dx.Session(tmp_path / "m.onnx", device).run({"x": [0]})["y"][0] == k


def test_verify_says_that_the_file_has_changed(device, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(model("g (float[1] x) => (y) { y = Add(x, w) }", w=normal(8192)))
    with dx.Session(path, device) as session:
        session.run({"x": [1]})
        path.write_bytes(AFFINE)
        with pytest.raises(dx.ArgumentError, match="has changed since it was loaded"):
            session.verify()


@pytest.mark.parametrize(
    "body",
    [
        "y = Gather(table, i)",
        "n = Cast<to = 6>(i)  y = Gather(table, n)",
        "n = Mul(i, one)  y = Gather(table, n)",
        "n = Reshape(i, column)  y = GatherND(table, n)",
        "n = Reshape(i, column)  y = GatherElements(table, n)",
        "t = Add(table, free)  y = Gather(t, i)",
        """y = If<then_branch = a () => (t) { t = Gather(table, i) },
            else_branch = b () => (e) { e = Gather(table, i) }>(c)""",
    ],
)
@pytest.mark.parametrize("as_tensors", [False, True])
def test_an_index_out_of_range_raises(device, body, as_tensors):
    feeds = {"i": np.int64([2, -3]), "free": np.zeros((3, 1), "f4"), "c": True}
    each = case("", body, feeds, table=TABLE, one=np.int64(1), column=np.int64([-1, 1]))

    def run(*indices):
        return np.asarray(
            session.run(each.feeds | {"i": (device.tensor if as_tensors else np.array)(np.int64(indices))})["y"]
        )

    with dx.Session(each.model, device) as session:
        for index in 3, -4:
            assert run(2, -3).ravel().tolist() == [3, 1]
            with pytest.raises(dx.BadIndexError, match=f"Gather.* got the index {index}, .* size of 3"):
                run(0, index)
        assert [each.name for each in session.outputs] == ["y"]


def test_checks_of_index_tensors_do_not_pile_up(device):
    each = case("", "y = Gather(table, i)", {"i": np.int64([0])}, table=TABLE)
    with dx.Session(each.model, device) as session:
        call = session.bind({"i": device.tensor([7], "i8")})
        with pytest.raises(dx.BadIndexError):
            for _ in range(100):
                call.run()
        while device._stream._checks:
            with pytest.raises(dx.BadIndexError):
                device.synchronize()


def test_a_sequence_may_give_another_shape_in_each_run(device):
    text = "g (float[2] a, float[3] b, int64 i) => (float[n] y) { s = SequenceConstruct(a, b)  y = SequenceAt(s, i) }"
    feeds = {"a": np.float32([1, 2]), "b": np.float32([3, 4, 5])}
    with dx.Session(model(text), device) as session:
        for at in 0, 0, 0, 1:
            assert_array_equal(session.run(feeds | {"i": np.array(at)})["y"], feeds["ab"[at]])


def test_dropped_bindings_use_up_no_more_than_the_captured_graphs(device):
    x = device.tensor(np.ones((2, 3), "f4"))
    with dx.Session(AFFINE, device, graph_capture=True) as session:
        for _ in range(2 * CAPTURED_GRAPHS):
            assert session.bind({"x": x}).run()["total"].tolist() == [6, 6]
            gc.collect()
        assert sum(session._model.instance._graphs.values()) == CAPTURED_GRAPHS


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "coordinates"])
def test_sparse_weights(device, indices):
    made = proto("g (float[2, 3] x) => (float[2, 3] y) { s = Add(x, w)  y = Add(s, k) }")
    parts = onnx.numpy_helper.from_array(np.float32([4, 7]), "w"), onnx.numpy_helper.from_array(np.int64(indices))
    made.graph.sparse_initializer.append(sparse := helper.make_sparse_tensor(*parts, [2, 3]))
    made.graph.node.insert(0, helper.make_node("Constant", [], ["k"], sparse_value=sparse))
    with dx.Session(made.SerializeToString(), device) as session:
        assert session.run({"x": np.ones((2, 3), "f4")})["y"].tolist() == [[1, 9, 1], [1, 1, 15]]


def test_text_in_a_code_page_is_no_obstacle(device):
    made = proto("g (float[2] x) => (float[2] y) { nameA = Neg(x)  nameB = Abs(x)  y = Sub(nameB, nameA) }")
    made.doc_string = "nameA"
    data = made.SerializeToString().replace(b"nameA", b"name\xe4").replace(b"nameB", b"name\xf6")
    with dx.Session(data, device) as session:
        assert session.run({"x": [1, -2]})["y"].tolist() == [2, 0]


def test_a_model_with_a_map_for_an_input_loads(device):
    text = 'g (map(string, float) m) => (y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(m) }'
    data = proto(text, opsets='"": 19, "ai.onnx.ml": 3').SerializeToString()
    with dx.Session(data, device, cpu_fallback="allow") as session:
        assert [each.name for each in session.inputs] == ["m"]
