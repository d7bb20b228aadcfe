"""The fold, against Darknet's decoding and against the library's way of ignoring scale_x_y."""

import numpy as np
import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.devices.vitis.rewrites.scale_x_y import best_gain
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.reference import run_model
from edgekiln.runtime.arrays import sigmoid
from edgekiln.runtime.tasks import pictures
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.sources.darknet.read import read_model
from edgekiln.tasks.detection.score import BOXES_A_PICTURE, SCORE_FLOOR, as_truth, score
from tests.support import needs
from tests.support.dpu_models import STOCK, cfg, conv, yolo
from tests.support.networks import model_from_text


@pytest.mark.parametrize("scale", [1.05, 1.1, 1.2, 2])
def test_the_gain_is_a_minimum_and_beats_ignoring_the_scale(scale):
    offsets = np.random.default_rng(0).random(20_000)
    squashed = (offsets + (scale - 1) / 2) / scale

    def error(gain):
        return np.sqrt(np.mean((sigmoid(gain * np.log(squashed / (1 - squashed))) - offsets) ** 2))

    gain = best_gain(scale)
    assert error(gain) < min(error(gain * 0.98), error(gain * 1.02), error(1) / 2)


@pytest.mark.parametrize("activation", ["linear", "relu6"])
def test_only_x_and_y_of_each_anchor_change(tmp_path, activation):
    original = model_from_text(
        cfg(conv(12, 1, activation), head=yolo(num=2, anchors="1,2,3,4", scale_x_y=1.2)), tmp_path
    )
    model, _ = prepare(original, STOCK, replace_mish=None)
    image = 20 * np.random.default_rng(0).random((3, 12, 12), np.float32)
    gains = np.array(([best_gain(1.2)] * 2 + [1] * 4) * 2)[:, None, None]
    np.testing.assert_allclose(run_model(model, image)[0], run_model(original, image)[0] * gains, atol=1e-4)


def test_the_fold_brings_the_demo_detector_nearer_to_darknet():
    demo = needs.ROOT / "demo"
    original = read_model(demo / "shapes.cfg", demo / "shapes.weights")
    folded, _ = prepare(original, STOCK, replace_mish=None)
    scenes = [draw_scene((7, number))[0] for number in range(60)]

    def detect(model, spec):
        network = onnx_network(to_onnx(model))
        heads = [network(pictures.prepare(scene, spec)) for scene in scenes]
        return [decode(each, spec, scenes[0].shape[1::-1], SCORE_FLOOR, limit=BOXES_A_PICTURE) for each in heads]

    darknet = as_truth(detect(original, original.spec._replace(nms_kind="iou")))
    ignored, gained = (score(darknet, detect(model, folded.spec)).ap for model in (original, folded))
    assert 100 - gained < 0.7 * (100 - ignored)
