"""The C# for each fit, decoder and task of an ONNX source, in mono, against the Python runtime."""

import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgekiln.devices.lint.inspection import inspect_onnx
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import GlobalAvgPool
from edgekiln.runtime.tasks.classification import ClassHead, best_classes
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.onnx.plan import InputSettings
from edgekiln.sources.onnx.read import read_model
from tests.support import needs
from tests.support.foreign_models import conv, model_of, tail_model
from tests.support.onnx_files import imported, in_onnxruntime, onnx_file
from tests.support.unity import BARRACUDA, PICTURE, SENTIS, Bundle, assert_same_boxes, rows

LABELS = ("a", "b", "c")
V5 = AnchorHead("h0", ((3.0, 4.0), (6.0, 5.0)), scale_x_y=2.0, new_coords=True, logistic=True)
ULTRALYTICS = {"resize": "letterbox", "letterbox": True, "pad": 114, "clip": True}


def assert_prepares_like_python(bundle, spec):
    """The sizes shrink and grow the picture, and give sides and margins that end in a half."""
    random = np.random.default_rng(0)
    for index, size in enumerate([(50, 37), (25, 64), (32, 9), (7, 3), (36, 24)]):
        picture = random.integers(0, 256, (size[1], size[0], 3), np.uint8)
        expected = bundle.laid_out(prepare(picture, spec).transpose(2, 0, 1)).ravel() / 255
        np.testing.assert_allclose(bundle.prepared(picture, index % 2 == 0), expected, atol=1.5 / 255)


def detect(bundle):
    """Return the lines that Detector gives. The mock of Unity answers with the known output."""
    np.zeros((3, 4, 3), np.uint8).tofile(bundle.assets / "texture.bytes")
    return bundle.run("Detect", "texture.bytes", 4, 3).splitlines()


def known_outputs(bundle):
    return bundle.network(prepare(read_picture(needs.data(PICTURE)), bundle.request.spec))


def assert_known_answer_is_checked(bundle, name, fault):
    assert bundle.run("SelfTest") == "my-net passed its selftest.\n"
    assert bundle.run("Check", bundle.store([each * 1.02 for each in known_outputs(bundle)])).startswith("Value ")
    known = np.fromfile(bundle.assets / name, "<f4")
    known[-1] += 0.5
    known.tofile(bundle.assets / name)
    assert fault in bundle.run("SelfTest")


@pytest.mark.parametrize(
    ("head", "channels", "settings", "device"),
    [
        (V5, [16], ULTRALYTICS, SENTIS),
        (DistanceHead("h0", "h1", 4), [16, 3], ULTRALYTICS | {"min_score": 0.6, "best_class": True}, BARRACUDA),
        (DistanceHead("h0", "h1", 1), [4, 3], {"resize": "center-crop", "nms_kind": "none", "max_boxes": 30}, SENTIS),
        (YoloxHead("h0", "h1", "h2"), [4, 1, 3], {"resize": "letterbox-top-left", "best_class": True}, BARRACUDA),
    ],
    ids=["logistic anchors", "dfl", "end to end", "yolox"],
)
def test_detectors(head, channels, settings, device, tmp_path):
    nodes = [conv(f"h{index}", "stem", 4, count) for index, count in enumerate(channels)]
    model = model_of(nodes, [head], LABELS, **settings)
    bundle, random = Bundle(model, device, tmp_path), np.random.default_rng(1)
    outputs = [random.normal(size=model.shapes[node.name]).astype(np.float32) for node in nodes]
    for size in (101, 37), (45, 80):
        expected = rows(decode(outputs, model.spec, size, 0.25, 0.45))
        found = bundle.boxes("Decode", bundle.store(outputs), *size, 0.25, 0.45)
        assert_same_boxes(found, expected)
    assert bundle.run("Check", "known_output.bytes") == "passed\n"
    assert_prepares_like_python(bundle, model.spec)


@pytest.mark.parametrize(("softmax", "channels", "device"), [(True, 3, BARRACUDA), (False, 1, SENTIS)])
def test_classifiers(softmax, channels, device, tmp_path):
    nodes = (conv("map", INPUT, channels, 7), GlobalAvgPool(name="scores", inputs=("map",)))
    spec = Spec(16, 12, channels, tuple("abcdefg"), (ClassHead("scores", softmax),), resize="center-crop")
    bundle = Bundle(Model(nodes, spec), device, tmp_path, with_unity=True)
    found = np.array([line.split() for line in detect(bundle)], float)
    np.testing.assert_allclose(found, best_classes(known_outputs(bundle), spec, 5), atol=1e-6)
    assert_prepares_like_python(bundle, spec)
    assert_known_answer_is_checked(bundle, "known_classes.bytes", "does not find known class 5")


def read_tensors(lines):
    tensors = {}
    for name, shape, values, inner in (line.split(";") for line in lines):
        tensor = np.array(values.split(), np.float32).reshape([*map(int, shape.split())])
        assert tensor[tuple(max(size - 2, 0) for size in tensor.shape)] == np.float32(inner)
        tensors[base64.b64decode(name).decode()] = tensor
    return tensors


def heatmap_file(training):
    """A pose model as PyTorch exports it, with a transposed convolution, bilinear upsampling and a spatial softmax."""
    norm = "{0}, {0}m, {0}v = BatchNormalization<training_mode = 1>" if training else "{0} = BatchNormalization"
    text = f"""
        c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w8_3_3_3)
        {norm.format("n")}(c, v8, w8, w8a, v8a)
        h = HardSwish(n)
        d = Dropout(h, ratio, training)
        p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1>(d)
        t = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(p, w8_6_4_4)
        {norm.format("m")}(t, v6, w6, w6a, v6a)
        r = Relu(m)
        k = Conv(r, w5_6_1_1, w5)
        maps = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(k, , twice)
        f = Reshape(maps, flat)
        s = Softmax<axis = 2>(f)
        peaks = ArgMax<axis = 2, keepdims = 0>(s)
    """
    constants = {"ratio": 0.5, "training": training, "twice": [1.0, 1, 2, 2], "flat": [1, 5, -1]}
    return onnx_file(text, 15, outputs="float[] maps, float[] s, int64[] peaks", **constants)


@pytest.mark.parametrize("device", [BARRACUDA, SENTIS])
def test_a_heatmap_model_exported_in_training_mode(device, tmp_path):
    model = imported(tmp_path, heatmap_file(training=True), given=InputSettings(mean=[127.5], std=[255]))
    assert any("training mode" in each.problem for each in inspect_onnx(tmp_path / "mine.onnx", device).faults)
    bundle = Bundle(model, device, tmp_path, with_unity=True)
    assert inspect_onnx(bundle.folder / "my-net.onnx", device).findings == ()

    feed = prepare(read_picture(needs.data(PICTURE)), model.spec).transpose(2, 0, 1)[None] / np.float32(255) - 0.5
    expected = dict(zip(("maps", "s", "peaks"), in_onnxruntime(heatmap_file(training=False), feed), strict=True))
    found = read_tensors(detect(bundle))
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values.astype(np.float32), rtol=1e-4, atol=1e-6, strict=True)
    assert_prepares_like_python(bundle, model.spec)
    assert_known_answer_is_checked(bundle, "known_values.bytes", "does not give known value")


def test_a_list_whose_length_varies_and_a_name_that_stays_text(tmp_path):
    model = tail_model(
        "g = Greater(x, low) n = NonZero(g) u = Unsqueeze(n, first) y = Cast<to = 1>(u)", low=0.5, first=[0]
    )
    name = '"}; // \\ {{ 7 * 7 }} {0} 犬\u2028'
    model = replace(model, spec=model.spec._replace(heads=(model.spec.heads[0]._replace(name=name),)))
    bundle = Bundle(model, SENTIS, tmp_path, with_unity=True)
    np.testing.assert_array_equal(read_tensors(detect(bundle))[name], known_outputs(bundle)[0][None], strict=True)
    assert bundle.run("SelfTest") == "my-net passed its selftest.\n"


@pytest.mark.slow
def test_a_text_detector(tmp_path):
    file, mean, std = needs.data("onnx/trained/ppocrv4_det.onnx"), [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
    imported_file = read_model(file, size=(160, 96), given=InputSettings("bgr", mean, std))
    picture = cv2.putText(
        np.full((96, 160, 3), 230, np.uint8), "Kiln 14", (8, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 90, 3
    )
    feed = ((picture - mean) / std).transpose(2, 0, 1)[None].astype(np.float32)
    (expected,) = in_onnxruntime(imported_file.original, feed)
    assert expected.max() > 0.9
    for device in BARRACUDA, SENTIS:
        (tmp_path / device).mkdir()
        bundle = Bundle(imported_file.model, device, tmp_path / device)
        assert inspect_onnx(bundle.folder / "my-net.onnx", device).findings == ()
        np.testing.assert_allclose(bundle.network(picture[:, :, ::-1])[0], expected[0], atol=1e-3)
        assert bundle.run("Check", "known_output.bytes") == "passed\n"
