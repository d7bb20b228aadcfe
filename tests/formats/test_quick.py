"""The float model that the gate and the quantizer run."""

from dataclasses import replace

import numpy as np
import pytest

from edgekiln.formats.onnx.quick import float_network
from tests.support.networks import model_from_text

RAMP = """[net]
width=16
height=16
channels=1
[convolutional]
filters=6
size=1
activation=mish
[yolo]
classes=1
num=1
anchors=4,4
"""


@pytest.mark.parametrize("reach", [1, 8, 100])
def test_its_mish_is_the_defined_one(tmp_path, reach):
    model = model_from_text(RAMP, tmp_path)
    (conv,) = model.nodes
    conv = replace(conv, weight=np.full_like(conv.weight, 2 * reach), bias=np.full_like(conv.bias, -reach))
    (found,) = float_network(model.with_nodes([conv]))(np.arange(256, dtype=np.uint8).reshape(16, 16, 1))
    inputs = np.linspace(-reach, reach, 256)
    np.testing.assert_allclose(found[0].ravel(), inputs * np.tanh(np.logaddexp(0, inputs)), atol=1e-6 * reach)
