"""The scorer against a figure from AMD's own tools, and each gate's power to fail."""

from dataclasses import replace

import numpy as np
import pytest

from edgekiln.darknet.read import read_model
from edgekiln.devices.onnx.export import finish
from edgekiln.devices.vitis.kit import read_network
from edgekiln.evaluate.accuracy import compare
from edgekiln.evaluate.datasets import Dataset, Sample
from edgekiln.evaluate.gates import accuracy_gate, parity_gate
from edgekiln.evaluate.labels import Truth
from edgekiln.evaluate.parity import parity_error
from edgekiln.evaluate.score import detect_all, score
from edgekiln.evaluate.shapes import draw_scene
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import RELU
from edgekiln.model.reference import run_model
from edgekiln.runtime.decode import Detection
from edgekiln.runtime.pictures import prepare, to_float
from tests.support import needs
from tests.support.coco import coco
from tests.support.networks import reference_case

LIMITS = {"max_loss": 2, "min_agreement": 80}
BOXES = [(10.0 * index, 0.0, 8.0, 8.0) for index in range(4)]


def test_amds_own_graph_scores_as_amds_tools_measured():
    spec = reference_case("models/yolo-fastest-1.1")[0].spec._replace(nms_kind="iou")
    network = read_network(needs.data("vitis/quantized/yolo-fastest-1.1.pb"), spec)
    dataset = coco()
    scores = score(dataset.truths(spec.labels), detect_all(network, spec, dataset))
    assert (scores.ap50, scores.ap) == pytest.approx((24.66, 10.71), abs=0.2)


def measured(labelled, **counts):
    """The figures for one picture with four objects, of which each detector finds so many."""
    truths = [Truth(0, box) for box in BOXES] if labelled else None
    found = {name: [[Detection(0, 0.9, box) for box in BOXES[:count]]] for name, count in counts.items()}
    return compare(Dataset([Sample("a.png", "", truths, bytes)], []), ["thing"], found)


@pytest.mark.parametrize("labelled", [True, False])
def test_lost_objects_fail_the_gate_and_the_worst_layers_are_named(labelled):
    layers = [
        {"name": f"layer{n}", "where": f"a.cfg, line {n}", "share": share} for n, share in enumerate([0.1, 0.7, 0.2, 0])
    ]
    assert accuracy_gate(measured(labelled, float=4, shipped=4), LIMITS, layers).state == "passed"
    gate = accuracy_gate(measured(labelled, float=4, shipped=2), LIMITS, layers)
    assert gate.state == "failed"
    assert "layer1 (a.cfg, line 1), layer2 (a.cfg, line 2), layer0 (a.cfg, line 0)." in gate.summary


def test_the_two_losses_of_a_replacement_are_told_apart():
    accuracy = measured(True, float=4, replaced=3, shipped=1)
    assert (accuracy["replacement_loss"], accuracy["int8_loss"]) == pytest.approx((25, 50), abs=1)
    assert "Replacing the activations cost 24.75 points, and INT8 49.51." in accuracy_gate(accuracy, LIMITS, []).summary


@pytest.mark.parametrize("labelled", [True, False])
def test_a_gate_that_could_not_fail_is_not_called_passed(labelled):
    assert accuracy_gate(measured(labelled, float=0, shipped=0), LIMITS, []).state == "not run"


@pytest.mark.parametrize(("precision", "outputs"), [("fp32", "heads"), ("fp16", "heads"), ("fp32", "boxes")])
def test_parity_passes_the_model_and_fails_another(precision, outputs):
    model = read_model(needs.ROOT / "demo/shapes.cfg", needs.ROOT / "demo/shapes.weights")
    pixels = prepare(draw_scene(0)[0], model.spec)
    expected = run_model(model, to_float(pixels)[0])
    wrong = model.with_nodes(replace(node, activation=RELU) if node is model.nodes[1] else node for node in model.nodes)
    for exported, state in ((model, "passed"), (wrong, "failed")):
        proto, spec = finish(
            to_onnx(exported), model.spec, device="onnx", precision=precision, outputs=outputs, batch=None
        )
        error = parity_error(onnx_network(proto)(pixels), spec, expected, model.spec, precision)
        assert parity_gate(".onnx", error, precision).state == state
    for broken in ([each * np.nan for each in expected], [np.zeros_like(each) for each in expected], expected[::-1]):
        assert (
            parity_gate(".pb", parity_error(broken, model.spec, expected, model.spec, "int8"), "int8").state == "failed"
        )


def test_a_model_with_less_to_lose_than_max_loss_does_not_pass_by_finding_nothing():
    gate = accuracy_gate(measured(True, float=1, shipped=0), LIMITS | {"max_loss": 30}, [])
    assert gate.state == "not run"
    assert "the agreement, which is 0.0." in gate.summary


def test_a_set_without_labels_says_that_max_loss_did_not_judge():
    assert "max_loss was not applied" in accuracy_gate(measured(False, float=4, shipped=4), LIMITS, []).summary
