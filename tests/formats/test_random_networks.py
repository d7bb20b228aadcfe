"""Every ONNX exporter against the numpy reference, on random networks. See also tests/devices/tensorflow."""

import re

import onnx
import pytest

from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.nodes import Window
from edgekiln.sources.darknet.heads import KINDS as HEADS
from edgekiln.sources.darknet.network import LAYERS
from tests.support.networks import assert_heads_close
from tests.support.random_cfgs import random_case, random_cfg

SEEDS = range(150)


def test_the_networks_use_every_kind_of_layer():
    used = {kind for seed in SEEDS for kind in re.findall(r"\[(\w+)\]", random_cfg(seed))}
    assert used == {"net", *LAYERS, *HEADS}


@pytest.mark.parametrize("seed", SEEDS)
def test_exporters_agree(seed, tmp_path):
    model, pixels, expected = random_case(seed, tmp_path)
    protos = [to_onnx(model), to_unity_onnx(model, "unity-sentis")[0]]
    if any(isinstance(node, Window) and len(set(node.stride)) > 1 for node in model.nodes):
        with pytest.raises(KilnError, match=r"net\.cfg, line \d+: stride_x"):
            to_unity_onnx(model, "unity-barracuda")
    else:
        protos.append(to_unity_onnx(model, "unity-barracuda")[0])
    for proto in protos:
        onnx.checker.check_model(proto, full_check=True)
        assert_heads_close(onnx_network(proto)(pixels), expected, 1e-4)
