"""The reader, the ONNX writer and the decoder, against what Darknet itself computed."""

import json

import cv2
import numpy as np
import onnx
import pytest
from scipy.ndimage import zoom

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import load_model, save_model
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import read_picture, to_float
from edgekiln.sources.darknet.read import read_model
from tests.support import needs
from tests.support.networks import LAYER_CASES, TRAINED, assert_heads_close, reference_case


@pytest.mark.parametrize("case", LAYER_CASES + TRAINED)
def test_heads_match_darknet(case, tmp_path):
    model, pixels, expected = reference_case(case)
    save_model(model, tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    proto = to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    assert (proto.ir_version, proto.opset_import[0].version) == (7, 13)
    assert_heads_close(onnx_network(proto)(pixels), expected)
    assert_heads_close(run_model(model, to_float(pixels)[0]), expected)


@pytest.mark.parametrize("case", LAYER_CASES)
def test_boxes_match_darknet(case):
    model, pixels, _ = reference_case(case)
    reference = json.loads((needs.data(case) / "boxes.json").read_text())
    outputs = onnx_network(to_onnx(model))(pixels)
    found = decode(outputs, model.spec, reference["image_size"], reference["threshold"], reference["nms_threshold"])
    assert len(found) == len(reference["detections"])
    for expected in reference["detections"]:
        assert any(
            ours.class_id == expected["class_id"]
            and abs(ours.score - expected["score"]) < 1e-4
            and np.allclose(ours.box, expected["box"], atol=0.01, rtol=0)
            for ours in found
        ), expected


def darknet_resize(picture, spec):
    """Darknet's bilinear stretch, which aligns the corners and does not round, as a network input."""
    picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY if spec.channels == 1 else cv2.COLOR_BGR2RGB)
    planes = np.atleast_3d(picture).transpose(2, 0, 1).astype(np.float32) / 255
    return zoom(planes, (1, spec.height / planes.shape[1], spec.width / planes.shape[2]), order=1, mode="nearest")


@pytest.mark.parametrize("case", needs.data_cases("models/*/*.darknet.json"))
def test_trained_boxes_match_darknet(case):
    path = needs.data(case)
    folder, picture_name = path.parent, path.name.split(".")[0]
    masks = [[3, 4, 5], [1, 2, 3]] if "mask123" in path.name else None
    model = read_model(folder / f"{folder.name}.cfg", folder / f"{folder.name}.weights", masks=masks)
    picture = read_picture(needs.data(f"coco/{'val2017' if picture_name.isdigit() else 'samples'}/{picture_name}.jpg"))
    found = decode(run_model(model, darknet_resize(picture, model.spec)), model.spec, picture.shape[1::-1])
    expected = json.loads(path.read_text())["detections"]
    assert [ours.class_id for ours in found] == [theirs["class_id"] for theirs in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.box == pytest.approx(theirs["box"], abs=1)
        assert ours.score == pytest.approx(theirs["score"], abs=0.02)
