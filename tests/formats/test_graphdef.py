"""The frozen graph, in the TensorFlow of AMD's quantizer. These layers are the ones that need care on a CPU."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edgekiln.formats.graphdef.protos import to_bytes
from edgekiln.formats.graphdef.writer import to_graphdef
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.graph import INPUT
from edgekiln.model.reference import run_model
from tests.support.dpu_models import cfg, conv, section
from tests.support.networks import model_from_text
from tests.support.pythons import python_with

LAYERS = {
    "groups": conv(12, groups=2, stride=2),
    "groups-dilated": conv(groups=2, dilation=2),
    "multiplier": conv(24, groups=8),
    "dilated": conv(dilation=3),
    "dilated-strided": conv(dilation=2, stride=2),
    "dilated-depthwise": conv(groups=8, dilation=2),
    "depthwise-same-two-strides": conv(groups=8, stride_x=5),
    "depthwise-padded-two-strides": conv(groups=8, stride_y=2),
    "even-kernel": conv(size=4),
    "pool-same": section("maxpool", size=2, stride=1),
    "pool-padded": section("maxpool", size=3, stride=2),
    "reorg": section("reorg", stride=2),
    "slice": section("route", layers=-1, groups=4, group_id=2),
    "upsample": section("upsample", stride=3),
    "excite": section("avgpool") + conv(8, 1, "logistic") + section("scale_channels", **{"from": 0}),
    "sum": conv() + section("shortcut", **{"from": 0}, activation="leaky"),
    "lone": section("activation", activation="linear") + section("activation", activation="tanh"),
    **{kind: conv(activation=kind) for kind in ("mish", "swish", "relu", "relu6", "relie")},
}
RUN = """
import pathlib, sys
import numpy as np, tensorflow as tf
for path in pathlib.Path(sys.argv[1]).glob("*.pb"):
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
        source, output = path.with_suffix(".txt").read_text().split()
        np.save(path.with_suffix(".npy"), session.run(output + ":0", {source + ":0": np.load(sys.argv[2])}))
"""


def with_hard_swish(model):
    return model.with_nodes([replace(model.nodes[0], activation=HARD_SWISH), *model.nodes[1:]])


@pytest.mark.slow
def test_tensorflow_1_computes_the_same(tmp_path):
    python = python_with("3.7", "tensorflow==1.15.5", "h5py==2.10.0", "protobuf==3.20.3", "numpy==1.18.5")
    models = {name: model_from_text(cfg(conv(activation="linear"), text), tmp_path) for name, text in LAYERS.items()}
    models["hard-swish"] = with_hard_swish(models["relu"])
    for name, model in models.items():
        (tmp_path / f"{name}.pb").write_bytes(to_bytes(to_graphdef(model, free_batch=True)))
        (tmp_path / f"{name}.txt").write_text(" ".join([INPUT, *model.outputs]))
    images = 8 * np.random.default_rng(0).random((2, 3, 12, 12), np.float32)
    np.save(tmp_path / "images.npy", images.transpose(0, 2, 3, 1))
    subprocess.run([python, "-W", "ignore", "-c", RUN, tmp_path, tmp_path / "images.npy"], check=True)
    for name, model in models.items():
        expected = np.stack([run_model(model, image)[0].transpose(1, 2, 0) for image in images])
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), expected, atol=1e-4, err_msg=name)


def test_the_batch_is_one_unless_it_is_freed(tmp_path):
    model = model_from_text(cfg(conv()), tmp_path)
    for free, batch in ((False, 1), (True, -1)):
        placeholder = to_graphdef(model, free_batch=free).node[0]
        assert [dim.size for dim in placeholder.attr["shape"].shape.dim] == [batch, 12, 12, 3]


def test_hard_swish_has_the_form_that_amds_quantizer_looks_for(tmp_path):
    graph = to_graphdef(with_hard_swish(model_from_text(cfg(conv()), tmp_path)))
    ops = {op.name: op for op in graph.node}

    def form(name):
        return ops[name].op if ops[name].op in ("BiasAdd", "Const") else [ops[name].op, *map(form, ops[name].input)]

    assert form("layer000") == ["Mul", "BiasAdd", ["Mul", ["Relu6", ["Add", "BiasAdd", "Const"]], "Const"]]
