"""The prototxt, judged by a decoder that knows only what Vitis AI Library would."""

import json

import numpy as np
import pytest

from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.library import choose_decoding
from edgekiln.devices.vitis.prototxt import layer_names, make_prototxt
from edgekiln.errors import KilnError
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.darknet.read import read_model
from tests.support import needs, vitis

HEADS = (
    AnchorHead("a", ((12.5, 16), (19, 36))),
    AnchorHead("b", ((36, 75), (76, 55))),
    AnchorHead("c", ((142, 110), (192, 243))),
)
SPEC = Spec(160, 96, 3, ("cat", "dog"), HEADS)
NEW_COORDS = SPEC._replace(heads=tuple(each._replace(new_coords=True, logistic=True, scale_x_y=2) for each in HEADS))
YOLOV5 = NEW_COORDS._replace(letterbox=True, resize="letterbox", pad=114, max_boxes=300)
CLASSIFIER = Spec(224, 224, 3, ("cat", "dog"), (ClassHead("a"),))


def decoding_of(spec, release=2.5):
    return choose_decoding(spec, Dpu.from_fingerprint(stock_fingerprint("kv260", f"vitis-{release}")))


def test_darknets_own_outputs_decode_to_darknets_boxes():
    folder = needs.data("models/yolov3-tiny")
    spec = read_model(folder / "yolov3-tiny.cfg", folder / "yolov3-tiny.weights", masks=[[3, 4, 5], [1, 2, 3]]).spec
    with np.load(folder / "heads.npz") as stored:
        outputs = {f"head{index}/aquant": stored[f"head{index}"].transpose(1, 2, 0) for index in (0, 1)}
    text = make_prototxt("tiny", spec, layer_names(list(outputs))).wrapped
    assert vitis.parse_prototxt(text)["yolo_v3_param"][0]["biases"] == [
        81,
        82,
        135,
        169,
        344,
        319,
        23,
        27,
        37,
        58,
        81,
        82,
    ]

    darknet = json.loads((folder / "dog.mask123.darknet.json").read_text())
    found = vitis.library_decode(text, outputs, (416, 416), darknet["image_size"])
    clear = [box for box in darknet["detections"] if box["score"] > 0.5]
    assert {"dog", "car"} <= {box["name"] for box in clear}
    for box in clear:  # Darknet resized the picture in its own way, so they are near and not equal.
        assert any(ours.label == box["class_id"] and np.allclose(ours.box, box["box"], atol=10) for ours in found), box


@pytest.mark.parametrize("letterbox", [False, True])
@pytest.mark.parametrize("size", [(640, 200), (300, 500)])
def test_the_library_and_detect_agree(letterbox, size):
    spec, random = SPEC._replace(letterbox=letterbox), np.random.default_rng(0)
    heads = [random.normal(-1, 1, (14, 96 // stride, 160 // stride)) for stride in (8, 16, 32)]
    names = ["l1/aquant", "l10/aquant", "l100/aquant"]
    outputs = {name: head.transpose(1, 2, 0) for name, head in reversed(list(zip(names, heads, strict=True)))}
    text = make_prototxt("net", spec, layer_names(names)).wrapped
    found, expected = vitis.library_decode(text, outputs, (160, 96), size), decode(heads, spec, size)
    assert len(expected) > 20
    assert [box.label for box in found] == [box.class_id for box in expected]
    np.testing.assert_allclose([box.box for box in found], [box.box for box in expected], atol=1e-6)


@pytest.mark.parametrize(
    ("spec", "release", "has_grey_114"),
    [(YOLOV5, 2.5, None), (YOLOV5, 3.0, [True]), (NEW_COORDS._replace(letterbox=True), 3.0, [False])],
)
def test_each_release_decodes_yolov5s_heads_as_detect_does(spec, release, has_grey_114):
    random, size = np.random.default_rng(0), (640, 200)
    heads = [random.normal(-1, 1, (14, 96 // stride, 160 // stride)) for stride in (8, 16, 32)]
    outputs = {name: head.transpose(1, 2, 0) for name, head in zip("abc", heads, strict=True)}
    text = make_prototxt("net", spec, "abc", decoding_of(spec, release), [8, 16, 32]).wrapped
    assert vitis.parse_prototxt(text, release=release).get("is_tf") == has_grey_114
    found, expected = vitis.library_decode(text, outputs, (160, 96), size, release), decode(heads, spec, size)
    assert len(expected) > 20 and [box.label for box in found] == [box.class_id for box in expected]
    np.testing.assert_allclose([box.box for box in found], [box.box for box in expected], atol=1e-6)


@pytest.mark.parametrize(("resize", "expected"), [(None, "RGB_PREPROCESS"), ("center-crop", "VGG_PREPROCESS")])
def test_a_classifier_is_fed_rgb_and_asked_for_no_more_classes_than_it_has(resize, expected):
    spec = CLASSIFIER._replace(resize=resize)
    model = vitis.parse_prototxt(make_prototxt("net", spec, "a", decoding_of(spec)).wrapped)
    assert model["classification_param"] == [{"top_k": [2], "preprocess_type": [expected]}]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (NEW_COORDS, "from release 3.0 on"),
        (YOLOV5._replace(resize="letterbox-top-left"), "would not fit a picture"),
        (YOLOV5._replace(heads=HEADS), "letterbox on grey 114"),
        (YOLOV5._replace(nms_kind="none"), "would suppress"),
        (SPEC._replace(heads=(DistanceHead("a", "b"),)), "80 classes"),
        (SPEC._replace(heads=(YoloxHead("a", "b", "c"),)), "feeds BGR"),
        (CLASSIFIER._replace(resize="center-crop", width=64, height=64), "center-crop, at 64x64"),
        (CLASSIFIER._replace(heads=(ClassHead("a", softmax=False),)), "softmax"),
        (CLASSIFIER._replace(labels=("",) * 1001), "1,001"),
    ],
)
def test_there_is_none_where_the_library_would_be_wrong(spec, reason):
    assert reason in decoding_of(spec)


def test_the_bare_form_is_the_same_model():
    prototxt = make_prototxt("net", SPEC, ["a", "b", "c"])
    assert prototxt.wrapped.startswith("model {\n") and prototxt.bare.startswith('name: "net"\n')
    assert vitis.parse_prototxt(prototxt.bare, bare=True) == vitis.parse_prototxt(prototxt.wrapped)


def test_white_does_not_wrap_round():
    white = np.full((8, 8, 3), 255, np.uint8)
    assert (vitis.library_input(make_prototxt("net", SPEC, "abc").wrapped, white, (160, 96), 7) == 127).all()


def test_a_layer_name_is_never_part_of_another_output():
    assert layer_names(["l1/aquant", "l10/aquant", "l2/BiasAdd/aquant"]) == ["l1/", "l10", "l2/BiasAdd"]
    with pytest.raises(KilnError, match="'l1/' must match one output, but matches 2"):
        layer_names(["l1/aquant", "small1/aquant"])
