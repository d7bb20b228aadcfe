"""A model for smartcam is right for what smartcam's scaler writes, and its gate scores that input."""

import numpy as np

from edgekiln.devices.vitis.smartcam import for_smartcam, smartcam_files
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.tasks.pictures import prepare, to_fixed
from tests.support import dpu_kits, steps
from tests.support.projects import int8, shapes_project


def test_it_gives_for_bgr_what_the_original_gives_for_rgb():
    model, (picture,) = dpu_kits.demo_model(), dpu_kits.demo_pictures(1)
    flipped, rgb = for_smartcam(model), prepare(picture, model.spec)
    np.testing.assert_array_equal(prepare(picture, flipped.spec), rgb[:, :, ::-1])
    found, expected = onnx_network(to_onnx(flipped))(rgb[:, :, ::-1]), onnx_network(to_onnx(model))(rgb)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_scaler_gives_the_simulators_input_at_every_level():
    """It stores (x - mean) * scale in an ap_fixed<8, 8, AP_RND>, which rounds half up and wraps."""
    config, levels = smartcam_files("m", ["a"], 7)["preprocess.json"]["kernels"][0]["config"], np.arange(256)
    for colour in "rgb":
        written = np.floor((levels - config[f"mean_{colour}"]) * config[f"scale_{colour}"] + 0.5).astype(int)
        np.testing.assert_array_equal(written.astype(np.int8), to_fixed(levels.astype(np.uint8), 7))


def test_only_a_target_for_smartcam_has_its_files_and_it_passes_its_gate_on_bgr(tmp_path):
    project = shapes_project(tmp_path / "project", {"cam": int8(overlay="smartcam", tuning=False)})
    steps.computed_by(project, "cam_kit")
    manifest = project.manifest("cam")
    assert manifest["detector"]["bgr"] and manifest["accuracy"]["agreement"] > 80
    assert project.artifact("cam/kit/smartcam/preprocess.json").exists()
    assert not (dpu_kits.demo_kit(tmp_path / "plain") / "smartcam").exists()


def test_a_size_that_the_scaler_cannot_make_gets_a_warning_and_no_files(tmp_path, caplog):
    project = shapes_project(tmp_path / "project", {"cam": int8(overlay="smartcam", size=[736, 32], evaluation=False)})
    steps.computed_by(project, "cam_kit")
    assert "stops at 720 pixels" in caplog.text
    assert not project.artifact("cam/kit/smartcam").exists() and "bgr" not in project.manifest("cam")["detector"]
