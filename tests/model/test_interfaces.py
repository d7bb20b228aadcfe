"""What a new node kind, pass or decoder must do, and what happens if it does not."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import load_model, save_model
from edgekiln.model.nodes import Gain, Grid, Node
from edgekiln.model.passes.checked import PassError, run_pass
from edgekiln.model.passes.edit import substitute
from edgekiln.quantize.ties import PINNED, channel_ties
from edgekiln.runtime.tasks.decoders import DECODERS
from edgekiln.runtime.tasks.detection.boxes import Candidates
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.objective import objective_for
from tests.support.kits import demo_model


def test_a_node_kind_must_declare_its_facts():
    with pytest.raises(TypeError, match="Softmax must declare gain"):
        type("Softmax", (Node,), {"grid": Grid.OWN})


def test_a_node_kind_that_blocks_gains_pins_the_channels_around_it():
    @dataclass(frozen=True, kw_only=True, eq=False)
    class Softmax(Node):
        gain, grid = Gain.BLOCKS, Grid.OWN

    model = demo_model()
    first = model.convs[0]
    blocked = substitute(model, {first.name: [replace(first, name="in"), Softmax(name=first.name, inputs=("in",))]})
    assert PINNED not in channel_ties(model)[first.name]
    assert {*channel_ties(blocked)["in"], *channel_ties(blocked)[first.name]} == {PINNED}


def narrowed(model, conv):
    return substitute(model, {conv.name: [replace(conv, weight=conv.weight[1:], bias=conv.bias[1:])]})


@pytest.mark.parametrize(
    ("rewrite", "fault"),
    [
        (lambda model: replace(model, nodes=model.nodes[::-1]), "before one of its inputs"),
        (lambda model: replace(model, nodes=model.nodes[:-1]), "nothing makes the output"),
        (lambda model: narrowed(model, model.convs[0]), "does not fit its inputs"),
        (lambda model: narrowed(model, model.convs[-1]), "changed the shape"),
    ],
)
def test_a_pass_that_breaks_the_graph_is_named(rewrite, fault):
    with pytest.raises(PassError, match=f"The pass tidy .*{fault}"):
        run_pass("tidy", "", rewrite, demo_model())


def test_a_pass_that_rebuilds_the_same_model_is_no_rewrite():
    assert run_pass("tidy", "", lambda model: model.with_nodes(model.nodes), demo_model())[1] == []


class PairHead(NamedTuple):
    """A made-up head of two tensors: it finds one box, whose score is the mean of the second."""

    boxes: str
    scores: str
    kind: str = "pair"
    task = "detect"

    @property
    def tensors(self):
        return self.boxes, self.scores

    def to_json(self):
        return self._asdict()

    def candidates(self, outputs, spec, threshold):
        return Candidates(np.full((1, 4), 0.5), np.array([outputs[1].mean()]), np.array([0]))


def test_a_head_of_several_tensors_is_stored_exported_and_decoded(tmp_path, monkeypatch):
    model = demo_model()
    head = PairHead(*model.outputs[::-1])
    save_model(replace(model, spec=model.spec._replace(heads=(head,))), tmp_path / "model.npz")
    with pytest.raises(KilnError, match="a head of the kind 'pair'"):
        load_model(tmp_path / "model.npz")

    monkeypatch.setitem(DECODERS, "pair", lambda data: PairHead(**data))
    loaded, pixels = load_model(tmp_path / "model.npz"), np.zeros((model.spec.height, model.spec.width, 3), np.uint8)
    (found,) = decode(onnx_network(to_onnx(loaded))(pixels), loaded.spec, (100, 100))
    assert found.score == pytest.approx(onnx_network(to_onnx(model))(pixels)[0].mean())
    with pytest.raises(KilnError, match="cannot weigh errors in pair heads"):
        objective_for(loaded.spec)


def test_an_unknown_task_is_refused_by_name():
    class DepthHead(PairHead):
        task = "depth"

    with pytest.raises(KilnError, match="There is no task 'depth'"):
        objective_for(Spec(8, 8, 3, (), (DepthHead("a", "b"),)))
