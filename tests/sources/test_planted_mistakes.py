"""The gates compare with the user's own file, so they stop a mistake that the importer itself has missed."""

import pytest

from edgekiln.sources.onnx import lift, read
from tests.support import needs
from tests.support.projects import shapes_project
from tests.support.steps import judged


def wrong_mean(monkeypatch):
    normalize = lift._normalize
    monkeypatch.setattr(lift, "_normalize", lambda *args: normalize(*args[:2], args[2]._replace(mean=[20.0] * 3)))


def changing_heads(change):
    def plant(monkeypatch):
        find_ends = read.detector_ends
        monkeypatch.setattr(read, "detector_ends", lambda builder, heads: find_ends(builder, change(*heads)))

    return plant


swapped_head = changing_heads(
    lambda fine, coarse: (fine._replace(output=coarse.output), coarse._replace(output=fine.output))
)
wrong_anchor = changing_heads(lambda fine, coarse: (fine, coarse._replace(anchors=(*coarse.anchors[:2], (99.0, 60.0)))))


@pytest.mark.parametrize("form", [{}, {"precision": "fp16", "outputs": "boxes"}], ids=["plain", "fp16 boxes"])
@pytest.mark.parametrize(
    "plant", [None, wrong_mean, swapped_head, wrong_anchor], ids=["none", "mean", "head", "anchor"]
)
def test_the_parity_gate_stops_it_with_no_data_set(plant, form, tmp_path, monkeypatch):
    monkeypatch.setattr(read, "prove", lambda model, proto: None)
    if plant:
        plant(monkeypatch)
    project = shapes_project(tmp_path / "project", {"mine": {"device": "onnx", **form}}, pictures=1)
    project.config["models"]["shapes"] = {"onnx": str(needs.ROOT / "demo/shapes.onnx")}
    states = {gate["state"] for gate in judged(project, "mine")["gates"] if gate["name"] == "parity"}
    assert "failed" in states if plant else states == {"passed"}


def test_the_importers_own_proof_stops_a_wrong_mean_first(monkeypatch):
    wrong_mean(monkeypatch)
    with pytest.raises(read.KilnError, match="edgekiln's graph differs from the file"):
        read.read_model(needs.ROOT / "demo/shapes.onnx")
