"""What a bundle and its gate make of detectors that are unlike Darknet's."""

import configparser
from dataclasses import replace

import numpy as np
import pytest

from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from tests.support import kits


def kit_with(folder, **settings):
    model = kits.demo_model()
    return kits.make_kit(folder / "kit", model=replace(model, spec=model.spec._replace(**settings)), outputs="boxes")


@pytest.mark.parametrize(
    ("settings", "expected", "said"),
    [
        (
            {"resize": "letterbox-top-left", "letterbox": True, "pad": 114, "nms_threshold": 0.65},
            {"maintain-aspect-ratio": "1", "symmetric-padding": "0", "cluster-mode": "2", "nms-iou-threshold": "0.65"},
            "put it at the top left, and fill the rest with grey 114",
        ),
        (
            {"resize": "letterbox", "letterbox": True, "nms_kind": "none", "max_boxes": 84, "min_score": 0.4},
            {"symmetric-padding": "1", "cluster-mode": "4", "topk": "84", "pre-cluster-threshold": "0.4"},
            "No suppression; scores over 0.4; at most 84 boxes",
        ),
    ],
)
def test_deepstream_fits_a_frame_and_chooses_boxes_as_the_model_does(tmp_path, settings, expected, said):
    kit, config = kit_with(tmp_path, **settings), configparser.ConfigParser()
    config.read(kit / "config_infer_primary.txt")
    assert expected.items() <= {**config["property"], **config["class-attrs-all"]}.items()
    assert said in (kit / "README.md").read_text()


def test_a_model_that_takes_a_crop_gets_no_deepstream_config(tmp_path):
    kit = kit_with(tmp_path, resize="center-crop")
    assert not (kit / "config_infer_primary.txt").exists()
    assert "There is no nvinfer config" in (kit / "README.md").read_text()


def test_boxes_that_are_inside_out_agree_with_themselves(assess):
    random = np.random.default_rng(0)
    outputs = [[random.normal(size=(4, 4, 4)), random.normal(size=(2, 4, 4))] for _ in range(8)]
    result = assess([DistanceHead("box", "classes", bins=1)], outputs, outputs, ["cat", "dog"])
    assert result.gate.state == "passed" and result.accuracy["agreement"] == 100


@pytest.mark.parametrize("spread", [0.01, 3])
def test_a_limit_gives_the_first_boxes_of_the_whole_list(spread):
    """With a small spread, the best candidates all overlap, and the limit is reached only among the rest."""
    spec, rng = Spec(64, 64, 3, ("a", "b"), (DistanceHead("box", "classes", 1),)), np.random.default_rng(0)
    classes = np.round(rng.normal(size=(2, 24, 24)), 1)
    outputs = [np.where(classes.max(axis=0) > 0, 1 / spread, 0.4) * np.ones((4, 1, 1)), classes]
    assert decode(outputs, spec, (64, 64), 0.01, limit=10) == decode(outputs, spec, (64, 64), 0.01)[:10]
