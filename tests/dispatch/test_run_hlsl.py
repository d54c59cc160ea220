"""HLSL dispatchables."""

import pytest

from pydxml.dispatch import Model, ModelError
from tests.dispatch.running import ADD, buffer, command, dispatch, printed, save, show, write

SCALE = """
StructuredBuffer<float2> pairs;
RWStructuredBuffer<float> sums;
cbuffer constants { float factor; };
[numthreads(1, 1, 1)]
void go(uint3 id : SV_DispatchThreadID) { sums[id.x] = (pairs[id.x].x + pairs[id.x].y) * factor + EXTRA; }
"""
RESOURCES = {
    "pairs": buffer([1, 2, 3, 4, 5, 6]),
    "sums": buffer(3),
    "constants": {"initialValues": [{"type": "FLOAT32", "value": 10}]},
}
BOUND = {name: name for name in RESOURCES}


def model(folder, source, resources, *commands, arguments=()):
    (folder / "shader.hlsl").write_text(source)
    arguments = ["-T", "cs_6_0", "-E", "go", "-D", "EXTRA=1", *arguments]
    shader = {"type": "hlsl", "sourcePath": "shader.hlsl", "compiler": "dxc", "compilerArgs": arguments}
    return save(folder, resources, {"shader": shader, "add": ADD}, *commands)


def test_a_shader_between_operators(device, tmp_path):
    double = dispatch("add", ATensor="pairs", BTensor="pairs", OutputTensor="pairs")
    total = dispatch("add", ATensor="sums", BTensor="pairs", OutputTensor="sums")
    path = model(tmp_path, SCALE, RESOURCES, double, dispatch("shader", [3, 1, 1], **BOUND), total)
    assert Model(path).run(device).resources["sums"].tolist() == [63, 105, 117]


def test_offsets_count_the_views_elements(device, tmp_path):
    ends = {"pairs": {"name": "pairs", "elementOffset": 2}, "sums": {"name": "sums", "elementOffset": 1}}
    path = model(tmp_path, SCALE, RESOURCES, dispatch("shader", **BOUND | ends))
    assert Model(path).run(device).resources["sums"].tolist() == [0, 111, 0]


def test_typed_and_raw_buffers(device, tmp_path):
    source = """
        Buffer<float> halves; Buffer<float> shades; ByteAddressBuffer words; RWBuffer<uint> result;
        [numthreads(1, 1, 1)] void go() { result[0] = halves[1] * 2; result[1] = shades[0]; result[2] = words.Load(4); }
    """
    resources = {
        "halves": buffer([1, 2.5], "FLOAT16"),
        "shades": buffer([255], "UINT8"),
        "words": buffer([0, 0, 7, 0], "UINT16"),
        "result": buffer(3, "UINT32"),
    }
    bindings = {name: name for name in resources} | {"shades": {"name": "shades", "format": "R8_UNORM"}}
    path = model(tmp_path, source, resources, dispatch("shader", **bindings))
    assert Model(path).run(device).resources["result"].tolist() == [5, 1, 7]


def test_a_counter(device, tmp_path):
    source = "AppendStructuredBuffer<uint> list; [numthreads(2, 1, 1)] void go() { list.Append(9); }"
    resources = {"list": buffer(4, "UINT32"), "count": buffer([1], "UINT32")}
    path = model(tmp_path, source, resources, dispatch("shader", list={"name": "list", "counter": "count"}))
    found = Model(path).run(device).resources
    assert (found["list"].tolist(), found["count"].tolist()) == ([0, 9, 9, 0], [3])


@pytest.mark.parametrize(
    ("bindings", "problem"),
    [
        ({"pairs": "pairs", "sums": "sums", "constant": "constants"}, "did you mean '?constants"),
        ({"pairs": "pairs", "sums": "sums"}, "needs a value for 'constants'"),
        (BOUND | {"sums": {"name": "sums", "elementCount": 4}}, "reaches element 4"),
        (BOUND | {"sums": {"name": "sums", "format": "R32_FLOAT"}}, "only a typed one takes a format"),
    ],
)
def test_a_bad_binding_stops_the_run_before_any_command(device, tmp_path, bindings, problem):
    path = model(tmp_path, SCALE, RESOURCES, write("sums", tmp_path / "sums.bin"), dispatch("shader", **bindings))
    with pytest.raises(ModelError, match=problem) as caught:
        Model(path).run(device)
    assert caught.value.where.startswith(("commands[1]", "$.commands[1]"))
    assert not (tmp_path / "sums.bin").exists()


def test_a_compiler_error_has_its_file_and_line(tmp_path):
    result = command(model(tmp_path, SCALE.replace("* factor", "* factr"), RESOURCES))
    assert result.returncode == 1
    assert result.stderr.startswith("DXC failed to compile with errors: ")
    assert "shader.hlsl:6:" in result.stderr
    assert "Failed to execute the model: ERROR while initializing 'shader': " in result.stderr


def test_the_disassembly_is_printed_and_the_pdb_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = dispatch("shader", **BOUND), show("sums")
    lines = printed(model(tmp_path, SCALE, RESOURCES, *commands, arguments=["-Zi"]), "--print_hlsl_disassembly")
    first, last = (at for at, line in enumerate(lines) if line == "-" * 57)
    assert any(line.startswith("define void @go") for line in lines[first:last])
    assert lines[-1] == "Resource 'sums': 31, 0, 0"
    (pdb,) = tmp_path.glob("*.pdb")
    assert pdb.read_bytes().startswith(b"Microsoft C/C++ MSF")
