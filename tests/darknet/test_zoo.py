"""Every public cfg converts, or is refused with a reason."""

import re

import numpy as np
import onnx
import pytest

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.sources.darknet.read import read_model
from tests.support import needs
from tests.support.networks import read_outline, write_seeded_weights

REFUSED = {
    r"yolov1|t1\.test": "belongs to YOLOv1",
    r"xnor": "binary convolutions",
    r"yolo9000": "class trees",
    r"occlusion_track|/rnn": "Recurrent networks",
    r"darknet19|resnet50": "belongs to a classifier",
    r"cspx-p7-mish\.": "num=16 allows 0 to 15",  # Darknet reads these two heads' anchors from beyond its array
}
CFGS = needs.data_cases("cfgs/**/*.cfg")
QUICK = r"yolov4-tiny_contrastive|yolov3-tiny-prn|enet-coco|yolov7-tiny|yolov2-tiny\."


def reason_for(case):
    return next((reason for pattern, reason in REFUSED.items() if re.search(pattern, case)), None)


@pytest.mark.parametrize("case", CFGS)
def test_a_cfg_is_read_or_refused_at_its_line(case):
    if reason_for(case) is None:
        assert read_outline(needs.data(case)).operations > 0
    else:
        with pytest.raises(KilnError, match=rf"\.cfg, line \d+: .*{reason_for(case)}"):
            read_outline(needs.data(case))


def test_at_least_fifty_are_read():
    needs.data("cfgs")
    assert sum(reason_for(case) is None for case in CFGS) >= 50


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=() if re.search(QUICK, case) else pytest.mark.exhaustive)
        for case in CFGS
        if not reason_for(case)
    ],
)
def test_with_seeded_weights_onnx_computes_the_model(case, tmp_path):
    cfg, weights = needs.data(case), tmp_path / "seeded.weights"
    model = read_model(cfg, write_seeded_weights(cfg, weights), size=(128, 128))
    weights.unlink()
    proto = to_onnx(model)
    onnx.checker.check_model(proto)
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    for ours, expected in zip(onnx_network(proto)(pixels), run_model(model, to_float(pixels)[0]), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-3 * max(1, np.abs(expected).max()))
