"""Opt-in (`-m internet`): the stock nano_yolov3 against the boxes that NVIDIA publishes for its yolov3_onnx sample."""

import io
import shutil

import numpy as np
import pytest
import requests
from PIL import Image

from edgekiln.devices.tensorrt.kit import read_network
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from tests.support.needs import ROOT
from tests.support.projects import Project

DOG = "https://raw.githubusercontent.com/pjreddie/darknet/f6afaabcdf85f77e7aff2ec55c020c0e297c77f9/data/dog.jpg"
# From the sample's README in NVIDIA/TensorRT, release/8.2: class, left, top, width, height and score.
PUBLISHED = {
    16: ((135.148, 219.599, 184.302, 324.027), 0.998547),
    1: ((98.308, 135.726, 499.713, 299.256), 0.998804),
    7: ((478.006, 81.257, 210.578, 86.915), 0.938293),
}


@pytest.mark.internet
def test_the_nanos_model_finds_nvidias_published_boxes(tmp_path):
    project = Project(tmp_path / "project", conda=True)
    shutil.copy(ROOT / "config.yaml", project.folder)
    project.build("nano_yolov3_kit")
    spec = Spec.from_json(project.manifest("nano_yolov3")["detector"])
    network = read_network(project.artifact("nano_yolov3/kit/nano_yolov3.onnx"), spec)
    picture = Image.open(io.BytesIO(requests.get(DOG, timeout=60).content))
    pixels = np.asarray(picture.resize((608, 608), Image.Resampling.BICUBIC))  # the sample's own preprocessing
    found = decode(network(pixels), spec, picture.size, threshold=0.6, nms_threshold=0.5)
    assert sorted(each.class_id for each in found) == sorted(PUBLISHED)
    for each in found:
        box, score = PUBLISHED[each.class_id]
        assert each.box == pytest.approx(box, abs=2)
        assert each.score == pytest.approx(score, abs=0.005)
