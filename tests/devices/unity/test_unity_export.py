from dataclasses import replace

import numpy as np
import onnx
import pytest

from edgekiln.devices.lint.inspection import inspect_onnx
from edgekiln.devices.unity.barracuda import BarracudaWriter
from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network, open_session
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.reference import run_model
from tests.support.networks import LAYER_CASES, TRAINED, assert_heads_close, model_from_text, reference_case

MISH_CFG = """[net]
width=8
height=8
channels=1
[convolutional]
filters=6
activation=mish
[yolo]
classes=1
anchors=2,2
"""


@pytest.mark.parametrize("case", LAYER_CASES + TRAINED)
@pytest.mark.parametrize(("device", "opset"), [("unity-barracuda", 9), ("unity-sentis", 13)])
def test_matches_darknet_and_passes_inspection(case, device, opset, tmp_path):
    model, pixels, expected = reference_case(case)
    proto, _ = to_unity_onnx(model, device)
    assert_heads_close(onnx_network(proto)(pixels), expected)
    onnx.save(proto, tmp_path / "net.onnx")
    inspection = inspect_onnx(tmp_path / "net.onnx", device)
    assert (inspection.opset, inspection.findings) == (opset, ())


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("act-mish-swish", ["mish_without_softplus"]),
        ("conv-groups", ["split_groups"]),
        ("conv-depthwise", ["repeat_channels"]),
        ("reorg", ["reorg_by_rows"]),
        ("route-groups-one-input", []),
    ],
)
def test_barracuda_rewrites_are_reported(case, names):
    model = reference_case(f"layers/{case}")[0]
    proto, rewrites = to_unity_onnx(model, "unity-barracuda")
    assert [rewrite.name for rewrite in rewrites] == names
    assert all(rewrite.exact and set(rewrite.nodes) <= set(model.by_name) for rewrite in rewrites)
    assert not {node.op_type for node in proto.graph.node} & {"Softplus", "Split", "Reshape", "Transpose"}


def test_mish_never_overflows(tmp_path):
    model = model_from_text(MISH_CFG, tmp_path)
    proto, _ = to_unity_onnx(model, "unity-barracuda")
    proto.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in proto.graph.node[:-1])
    image = (np.geomspace(1e-3, 1e6, 64) * np.resize([1, -1], 64)).astype(np.float32).reshape(1, 1, 8, 8)
    head, *inner = open_session(proto).run(None, {"input": image})
    assert all(np.isfinite(tensor).all() for tensor in inner)
    np.testing.assert_allclose(head[0], run_model(model, image[0])[0], rtol=1e-5, atol=1e-5)


def test_the_gate_stops_what_the_writer_lets_through(tmp_path, monkeypatch):
    monkeypatch.setattr(BarracudaWriter, "activate", OnnxWriter.activate)
    model = model_from_text(MISH_CFG, tmp_path)
    model = model.with_nodes(replace(node, activation=HARD_SWISH) for node in model.nodes)
    with pytest.raises(KilnError, match=r"net\.cfg, line 5: Barracuda 1\.0 has no HardSigmoid"):
        to_unity_onnx(model, "unity-barracuda")
