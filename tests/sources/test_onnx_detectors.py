"""Real exports: what each is taken for, and that what ships gives the file's own results."""

from functools import cache

import numpy as np
import onnx
import pytest

from edgekiln.devices.onnx.export import finish
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.sources.darknet.read import read_model as read_darknet
from edgekiln.sources.onnx.read import read_model
from edgekiln.sources.onnx.reference import REFERENCE
from edgekiln.tasks.detection.score import detect_all, score
from edgekiln.tasks.task import task_of
from tests.support import needs
from tests.support.coco import coco
from tests.support.command import edgekiln
from tests.support.onnx_files import assert_same_outputs, pixels_of

DEMO = needs.ROOT / "demo"
# The kind of head, how a picture is fitted, and the suppression.
DFL = ("dfl", "letterbox", "iou")
DETECTORS = {
    **{f"forms/{name}": DFL for name in ("11", "26_default", "v8", "v8_dynamic", "v8_half", "v8_nms")},
    **dict.fromkeys(("forms/v8_nosimplify", "forms/v8_opset12", "trained/yolov8n", "trained/yolo11n_320_rebuilt"), DFL),
    **dict.fromkeys(("forms/26_end2end", "trained/yolo26n_rebuilt"), ("dfl", "letterbox", "none")),
    "trained/yolov5n": ("yolo", "letterbox", "iou"),
    "trained/yolox_nano": ("yolox", "letterbox-top-left", "iou"),
}
# AP50 and AP50:95 of each file, from a scorer that shares no code with edgekiln.
SCORES = {
    "yolov5n": (48.3, 30.5),
    "yolov8n": (56.1, 40.4),
    "yolox_nano": (45.1, 28.6),
    "yolo11n_320_rebuilt": (42.3, 29.8),
    "yolo26n_rebuilt": (56.8, 39.7),
}


def path_of(name):
    return needs.data(f"onnx/{name}.onnx")


@cache
def model_of(name):
    return read_model(path_of(name)).model


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_needs_only_its_path_and_matches_its_file(name):
    model = model_of(name)
    assert (model.spec.heads[0].kind, model.spec.fit, model.spec.nms_kind) == DETECTORS[name]
    pixels, baselines = prepare(coco(count=1).samples[0].picture(), model.spec), REFERENCE.exact(model, path_of(name))
    expected = [(baseline.network(pixels), baseline.spec) for baseline in baselines]
    precision, tolerance = ("fp16", 0.03) if baselines[0].is_half else ("fp32", 1e-3)
    for outputs in ("heads", "boxes"):
        shipped, spec = finish(to_onnx(model), model.spec, precision="fp32", outputs=outputs, batch=None)
        results = onnx_network(shipped)(pixels)
        assert all(task_of(spec).parity_error(results, spec, *each, precision) <= tolerance for each in expected)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", SCORES)
def test_a_trained_detector_scores_what_its_file_scores(name):
    model = read_model(path_of(f"trained/{name}"), needs.data("models/yolov3-tiny/coco.names")).model
    found = detect_all(onnx_network(to_onnx(model)), model.spec, pictures := coco())
    assert score(pictures.truths(model.spec.labels), found)[:2] == pytest.approx(SCORES[name], abs=0.3)


@pytest.mark.parametrize("name", ["seg", "pose", "obb"])
@pytest.mark.parametrize("metadata", [True, False])
def test_other_tasks_are_never_taken_for_detectors(name, metadata, tmp_path, caplog):
    proto = onnx.load(path_of(f"forms/v8_{name}"))
    if not metadata:
        del proto.metadata_props[:]
    onnx.save(proto, tmp_path / "m.onnx")
    model = read_model(tmp_path / "m.onnx").model
    assert model.spec.task == "tensors"
    assert "It is built as `tensors`" in caplog.text
    assert_same_outputs(model, proto, atol=1e-3)


def test_a_classifier_has_its_names_crop_and_licence():
    model = model_of("forms/v8_cls")
    assert (model.spec.task, model.spec.fit) == ("classify", "center-crop")
    assert "AGPL-3.0" in model.license


def test_yolov5s_anchors_are_read_from_its_graph():
    anchors = [anchor for head in model_of("trained/yolov5n").spec.heads for anchor in head.anchors]
    expected = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
    np.testing.assert_allclose(np.ravel(anchors), expected, rtol=1e-3)


def test_a_detector_at_another_size_equals_the_dynamic_export_of_it():
    static, dynamic = (read_model(path_of(f"forms/{name}"), size=(96, 160)).model for name in ("v8", "v8_dynamic"))
    assert sorted(static.shapes.values()) == sorted(dynamic.shapes.values())
    with pytest.raises(KilnError, match="each side must be a multiple of 32"):
        read_model(path_of("forms/v8"), size=(100, 160))


def test_the_demos_pytorch_export_finds_the_boxes_of_its_darknet_files():
    darknet = read_darknet(DEMO / "shapes.cfg", DEMO / "shapes.weights", DEMO / "shapes.names")
    exported, pixels = read_model(DEMO / "shapes.onnx").model, pixels_of(darknet.spec)
    assert exported.spec.labels == darknet.spec.labels
    found = [
        decode(onnx_network(to_onnx(each))(pixels), each.spec, (160, 128), 0, limit=9) for each in (darknet, exported)
    ]
    np.testing.assert_allclose(*([[box.class_id, box.score, *box.box] for box in each] for each in found), atol=1e-2)


def test_inspect_says_what_the_file_is_taken_for():
    result = edgekiln("inspect", DEMO / "shapes.onnx", "--for", "kv260", "--size", 320, 256)
    assert result.status == 0
    assert "A detector of 5 classes, with 2 anchor heads" in result.out
    assert "320 x 256" in result.out
    assert "It fits DPUCZDX8G" in result.out
    facts = edgekiln("inspect", path_of("trained/yolox_nano"), "--json").json["model"]
    assert facts["input"] == {"color": "bgr", "mean": [0] * 3, "std": [1] * 3, "resize": "letterbox-top-left"}


def test_inspect_finds_no_fault_in_a_sound_file_that_is_no_source():
    result = edgekiln("inspect", path_of("quantized/yolo11n_320_qdq"))
    assert (result.status, "is already quantized" in result.out) == (0, True)
    assert edgekiln("inspect", path_of("quantized/yolo11n_320_qdq"), "--for", "kv260").status == 1
