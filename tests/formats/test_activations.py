"""Every activation through every ONNX writer, against numpy. tests/devices/tensorflow has the other two writers."""

from dataclasses import replace

import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.unity.barracuda import BarracudaWriter
from edgekiln.formats.onnx.quick import QuickWriter
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model import activations
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.pictures import prepare, to_float
from tests.support.kits import demo_model
from tests.support.networks import assert_heads_close

ALL = [each for each in vars(activations).values() if isinstance(each, activations.Activation)]


@pytest.mark.parametrize("writer", [OnnxWriter, QuickWriter, BarracudaWriter])
@pytest.mark.parametrize("activation", ALL, ids=lambda each: each.kind)
def test_it_matches_numpy(writer, activation):
    model = demo_model()
    model = model.with_nodes(
        replace(node, activation=activation) if node is model.convs[1] else node for node in model.nodes
    )
    pixels = prepare(draw_scene(0)[0], model.spec)
    assert_heads_close(onnx_network(writer(model).build())(pixels), run_model(model, to_float(pixels)[0]))
