"""The committed detectors, run by OpenCV and scored by pycocotools: no reader or decoder of ours takes part."""

import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgekiln.datasets.shapes import HEIGHT, LABELS, WIDTH, draw_scene

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "demo/shapes.cfg"
MISH, SWISH, CSP = (ROOT / f"tests/models/shapes-{name}.cfg" for name in ("mish", "swish", "csp"))
UNSEEN_SEED = 1


def name_of(value):
    return value.stem if isinstance(value, Path) else None


def settings(cfg):
    return [line for line in cfg.read_text().splitlines() if line and not line.startswith("#")]


def blob(cfg, pictures):
    values = dict(line.split("=") for line in settings(cfg) if "=" in line)
    return cv2.dnn.blobFromImages(pictures, 1 / 255, (int(values["width"]), int(values["height"])), swapRB=True)


def load(cfg):
    return cv2.dnn.readNetFromDarknet(str(cfg), str(cfg.with_suffix(".weights")))


def coco_box(x, y, width, height):
    return [(x - width / 2) * WIDTH, (y - height / 2) * HEIGHT, width * WIDTH, height * HEIGHT]


def detect(net, tensor):
    net.setInput(tensor)
    rows = np.vstack(net.forward(net.getUnconnectedOutLayersNames()))
    boxes = np.column_stack(coco_box(*rows[:, :4].T))
    for label, scores in enumerate(rows[:, 5:].T):
        for kept in cv2.dnn.NMSBoxes(boxes, scores, 0.005, 0.45):
            yield {"category_id": label, "bbox": boxes[kept].tolist(), "score": float(scores[kept])}


def average_precision(cfg, hard, scenes):
    """AP50 and AP50:95, in points."""
    net, objects, found = load(cfg), [], []
    for number in range(scenes):
        picture, boxes = draw_scene((UNSEEN_SEED, number), hard=hard)
        found += [{"image_id": number, **detection} for detection in detect(net, blob(cfg, [picture]))]
        objects += [{"image_id": number, "category_id": box.label, "bbox": coco_box(*box[1:])} for box in boxes]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(scenes)],
        "categories": [{"id": label} for label in range(len(LABELS))],
        "annotations": [
            {"id": number, "iscrowd": 0, "area": item["bbox"][2] * item["bbox"][3], **item}
            for number, item in enumerate(objects, start=1)
        ],
    }
    truth.createIndex()
    scorer = COCOeval(truth, truth.loadRes(found), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return 100 * scorer.stats[1], 100 * scorer.stats[0]


@pytest.mark.parametrize("cfg", [DEMO, MISH, SWISH], ids=name_of)
def test_the_demo_and_its_twins_find_the_shapes(cfg):
    ap50, ap = average_precision(cfg, hard=False, scenes=60)
    assert ap50 >= 85
    assert ap >= 65


def test_the_deep_model_is_useful_but_far_from_perfect():
    ap50, _ = average_precision(CSP, hard=True, scenes=60)
    assert 55 <= ap50 <= 85


@pytest.mark.parametrize(("cfg", "limit"), [(DEMO, 1e6), (MISH, 1e6), (SWISH, 1e6), (CSP, 1.5e6)], ids=name_of)
def test_weights_are_small_and_in_darknets_current_format(cfg, limit):
    weights = cfg.with_suffix(".weights").read_bytes()
    assert len(weights) < limit
    assert struct.unpack_from("<3i", weights) == (0, 2, 5)


def test_the_demo_has_yolov4s_features():
    lines = settings(DEMO)
    assert {"batch_normalize=1", "activation=leaky", "groups=2", "[shortcut]", "[upsample]"} <= set(lines)
    assert {"size=5", "size=9", "size=13", "scale_x_y=1.1", "scale_x_y=1.2"} <= set(lines)
    assert {"width=160", "height=128"} <= set(lines)
    assert (lines.count("[maxpool]"), lines.count("[yolo]")) == (3, 2)


def test_the_names_file_lists_the_generators_labels():
    assert tuple(DEMO.with_suffix(".names").read_text().splitlines()) == LABELS


@pytest.mark.parametrize(("cfg", "activation"), [(MISH, "mish"), (SWISH, "swish")], ids=name_of)
def test_a_twin_differs_from_the_demo_only_in_its_activation(cfg, activation):
    assert settings(cfg) == [line.replace("leaky", activation) for line in settings(DEMO)]


def test_the_deep_model_has_thirty_mish_layers():
    assert settings(CSP).count("activation=mish") >= 30


@pytest.mark.parametrize(("cfg", "activation"), [(MISH, "mish"), (SWISH, "swish"), (CSP, "mish")], ids=name_of)
def test_every_smooth_activation_works_in_its_curved_part(cfg, activation):
    """Far from zero Mish and Swish are both ReLU, and replacing them there would prove nothing."""
    net = load(cfg)
    net.enableFusion(False)
    pictures = [draw_scene((UNSEEN_SEED, number), hard=cfg == CSP)[0] for number in range(4)]
    net.setInput(blob(cfg, pictures))
    layers = [name for name in net.getLayerNames() if net.getLayer(name).type.lower() == activation]
    assert len(layers) == settings(cfg).count(f"activation={activation}")
    for name, output in zip(layers, net.forward(layers), strict=True):
        # Both dip below -0.1 only for inputs between about -3.5 and -0.2.
        assert np.mean(output < -0.1) > 0.1, name
