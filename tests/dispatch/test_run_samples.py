"""Microsoft's sample models give what DxDispatch's tests and guide say."""

import numpy as np
import pytest
from PIL import Image

from pydxml import UnsupportedError
from pydxml.dispatch import Model
from tests.dispatch.running import SAMPLES, needs_samples, printed

pytestmark = needs_samples

TWELVE = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12"
EXPECTED = {
    "dml_convolution_2d": ["output: 6, 8, 12, 14"],
    "dml_convolution_3d": ["output: 4, 4, 4, 4, 4, 4, 4, 4"],
    "dml_cumulative_product": ["Out: 2, 8, 64, 192"],
    "dml_element_wise_add": ["Out: 6, 10, -2"],
    "dml_element_wise_add1": ["Out: 6, 10, -0.432332"],
    "dml_element_wise_add_npy": ["Out: 2, 4, 6, 8, 10, 12"],
    "dml_element_wise_clip": ["A: -2.5, -2.5, -2, -1, 0, 1, 2, 2.5, 2.5"],
    "dml_element_wise_identity": ["Out: 12, 14, 16"],
    "dml_fill_value_sequence": ["Out: 3.2, 4.7, 6.2, 7.7, 9.2"],
    "dml_gemm": ["output: 6, 7, 8, 10, 12, 14, 14, 17, 20"],
    "dml_gemm_graph": ["output: " + ", ".join(["32"] * 1024)],
    "dml_join": ["Out: 1, 2, 3, 100, 115, 5, 6, 7, 8, 9"],
    "dml_owned_tensors": ["Out: 6, 10, -2"],
    "dml_reduce": ["input: 1, 2, 3, 4, 5, 6, 7, 8, 9", "output: 6, 15, 24"],
    "dml_scalar_union_fp16": ["output: 2, 2, 3, 4, 4"],
    "dml_slice": ["output: 7, 9, 12, 14, 17, 19"],
    "dml_split": ["Out1: 1, 2", "Out2: 3, 4", "Out3: 5, 6"],
    "dml_upsample_2d": ["output: 1, 1.25, 1.75, 2, 1.5, 1.75, 2.25, 2.5, 2.5, 2.75, 3.25, 3.5, 3, 3.25, 3.75, 4"],
    "dmlSerializedGraph_matmul_add": ["model_output: 12.25, 12.25, 12.25, 12.25, 12.25"],
    "hlsl_add_fp32": ["Out: 2, 7, 6, 11, 2, 7"],
    "hlsl_add_fp16": ["Out: 2, 7, 6, 11, 2, 7"],
    "onnx_gemm": ["Out: 22, 28, 34, 40, 46, 60, 74, 88, 70, 92, 114, 136"],
    "onnx_dynamic_shapes": ["c: 1, 2, 7, 8" + ", 0" * 8, f"c: {TWELVE}", f"deferredY: {TWELVE}"],
}
OTHERS = {"_schema", "dml_rnn", "image_io"}


@pytest.mark.parametrize("name", sorted({path.stem for path in SAMPLES.glob("*.json")} - OTHERS))
def test_a_sample_prints_its_values(name, device, tmp_path):
    try:
        lines = Model(SAMPLES / f"{name}.json", output_path=tmp_path).run(device).output.splitlines()
    except UnsupportedError as error:
        if name == "hlsl_add_fp16" and "needs 16-bit types" in str(error):
            # The test bed's vkd3d, asked anyway: "E8018: Structured resource byte stride 2 is not a multiple of 4".
            pytest.xfail("the device reports no Native16BitShaderOpsSupported")
        raise
    expected = ["Resource '{}':{}".format(*line.split(":")) for line in EXPECTED[name]]
    assert [line for line in lines if line in expected] == expected


def test_the_command_runs_the_guides_first_model():
    assert printed(SAMPLES / "dml_reduce.json")[-1] == "Resource 'output': 6, 15, 24"


def test_the_rnn_is_one_step_in_each_direction(device):
    found = Model(SAMPLES / "dml_rnn.json").run(device).resources
    sums = found["input"].reshape(8, 4) @ found["weights"].reshape(2, 5, 4).transpose(0, 2, 1)
    np.testing.assert_allclose(found["output"], sums.ravel(), rtol=1e-5)  # ELU keeps positive numbers


def test_the_photograph_turns_grey(device, tmp_path):
    Model(SAMPLES / "image_io.json", output_path=tmp_path).run(device)
    with Image.open(tmp_path / "output.png") as image, Image.open(SAMPLES / "chihuahua.jpg") as source:
        assert image.size == (512, 512)
        grey, expected = np.asarray(image.convert("RGB"), float), np.asarray(source.resize((512, 512)).convert("L"))
    assert np.ptp(grey, axis=2).max() == 0
    assert np.corrcoef(grey[..., 0].ravel(), expected.ravel())[0, 1] > 0.98
