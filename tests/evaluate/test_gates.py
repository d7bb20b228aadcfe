"""The scorer against a figure from AMD's own tools, and each gate's power to fail."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.contenders.ours import for_kv260
from edgekiln.datasets.dataset import Dataset, Pixels, Sample
from edgekiln.datasets.labels import Truth
from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.onnx.export import finish
from edgekiln.devices.vitis.kit import read_network
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.quick import float_network
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import RELU
from edgekiln.model.reference import run_model
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.pictures import prepare, to_float
from edgekiln.sources.darknet.read import read_model
from edgekiln.tasks.detection.accuracy import compare
from edgekiln.tasks.detection.gate import accuracy_gate
from edgekiln.tasks.detection.parity import parity_error
from edgekiln.tasks.detection.score import detect_all, score
from edgekiln.tasks.gates import parity_gate
from edgekiln.tasks.task import Circumstances
from tests.support import needs
from tests.support.coco import coco
from tests.support.kits import demo_model, demo_qdq
from tests.support.networks import reference_case

LIMITS = {"max_loss": 2, "min_agreement": 80}
BOXES = [(10.0 * index, 0.0, 8.0, 8.0) for index in range(4)]


def test_amds_own_graph_scores_as_amds_tools_measured():
    spec = reference_case("models/yolo-fastest-1.1")[0].spec._replace(nms_kind="iou")
    network = read_network(needs.data("vitis/quantized/yolo-fastest-1.1.pb"), spec)
    dataset = coco()
    scores = score(dataset.truths(spec.labels), detect_all(network, spec, dataset))
    assert (scores.ap50, scores.ap) == pytest.approx((24.66, 10.71), abs=0.2)


def measured(labelled, pictures=30, **counts):
    """The figures for pictures with four objects each, of which each detector finds so many."""
    truths = [Truth(0, box) for box in BOXES] if labelled else None
    found = {
        name: [[Detection(0, 0.9 - index / 1000, box) for box in BOXES[:count]] for index in range(pictures)]
        for name, count in counts.items()
    }
    return compare(
        Dataset([Sample("a.png", str(index), truths, bytes) for index in range(pictures)], []), ["thing"], found
    )


def layers(*shares):
    return [{"name": f"layer{n}", "where": f"a.cfg, line {n}", "share": share} for n, share in enumerate(shares)]


@pytest.mark.parametrize("labelled", [True, False])
def test_lost_objects_fail_the_gate_and_the_worst_layers_are_named(labelled):
    assert accuracy_gate(measured(labelled, float=4, shipped=4), LIMITS, layers(1)).state == "passed"
    gate = accuracy_gate(measured(labelled, float=4, shipped=2), LIMITS, layers(0.2, 0.4, 0.3, 0.1))
    assert gate.state == "failed"
    assert "layer1 (a.cfg, line 1), layer2 (a.cfg, line 2), layer0 (a.cfg, line 0)." in gate.summary
    gate = accuracy_gate(measured(labelled, float=4, shipped=2), LIMITS, layers(0.1, 0.7, 0.2))
    assert "One layer, layer1 (a.cfg, line 1), causes 70%" in gate.summary


def test_calibration_pictures_that_look_alike_but_hold_no_objects_are_named():
    data = cv2.imencode(".png", draw_scene(0)[0])[1].tobytes()
    empty, busy = (Dataset([Sample(name, name, None, lambda: data)], []) for name in ("empty", "busy"))
    build = Circumstances("int8", busy, empty, lambda each: [[Detection(0, 0.9, BOXES[0])] * (each == busy)])
    summary = accuracy_gate(measured(True, float=4, shipped=2), LIMITS, layers(1), build).summary
    assert "finds 0.0 objects a picture in them, against 1.0" in summary and "layer" not in summary


def test_the_two_losses_of_a_replacement_are_told_apart():
    accuracy = measured(True, float=4, replaced=3, shipped=1)
    assert (accuracy["replacement_loss"], accuracy["int8_loss"]) == pytest.approx((25, 50), abs=1)
    summary = accuracy_gate(accuracy, LIMITS).summary
    assert "Replacing the activations cost 24.75 points, and INT8 49.51." in summary
    assert "The replaced activations" not in summary
    assert "The replaced activations" in accuracy_gate(measured(True, float=4, replaced=2, shipped=2), LIMITS).summary


@pytest.mark.parametrize("labelled", [True, False])
def test_a_float_model_that_finds_nothing_fails(labelled):
    gate = accuracy_gate(measured(labelled, float=0, shipped=0), LIMITS)
    assert gate.state == "failed" and "The float model finds nothing" in gate.summary


def test_a_float_model_that_gives_the_same_sure_box_for_every_picture_fails():
    boxes = [[Detection(0, 0.9, BOXES[0])]] * 3
    dataset = Dataset([Sample(name, name, None, bytes) for name in "abc"], [])
    assert accuracy_gate(compare(dataset, ["thing"], {"float": boxes, "shipped": boxes}), LIMITS).state == "failed"


@pytest.mark.parametrize("labelled", [True, False])
def test_one_class_of_eighty_that_collapses_fails_and_one_lost_box_does_not(labelled):
    def gate(lost):
        objects = [[Truth(index % 79, BOXES[0]), Truth(79, BOXES[2])] for index in range(395)]
        objects[78::79] = [each[1:] for each in objects[78::79]]
        objects[0].append(Truth(78, BOXES[1]))
        before = [
            [Detection(each.class_id, 0.3 if each.class_id == 79 else 0.9 - index / 1e4, each.box) for each in picture]
            for index, picture in enumerate(objects)
        ]
        after = [[each for each in picture if each.class_id != lost] for picture in before]
        samples = [Sample("a", str(index), each if labelled else None, bytes) for index, each in enumerate(objects)]
        accuracy = compare(Dataset(samples, []), [f"kind{n}" for n in range(80)], {"float": before, "shipped": after})
        assert accuracy["loss"] == 1.25
        return accuracy_gate(accuracy, LIMITS)

    assert gate(79).state == "failed"
    assert "'kind79' (395 objects) falls from 100.0 to 0.0" in gate(79).summary
    assert gate(78).state == "passed"


@pytest.mark.parametrize(
    ("loss", "ends", "estimate", "state", "words"),
    [
        (2.76, [-0.4, 5.1], 1.2, "passed", "About 870 pictures would settle it"),
        (1.5, [-0.4, 5.1], 4.0, "failed", "The layers that lose the most"),
        (2.76, [-0.4, 5.1], 2.1, "failed", "This may be chance"),
        (3.5, [2.2, 5.1], 1.2, "failed", "over the max_loss of 2"),
        (0.5, [-0.4, 1.9], 4.0, "passed", "within the max_loss of 2"),
    ],
)
def test_the_steadier_measure_decides_only_when_the_interval_straddles_the_limit(loss, ends, estimate, state, words):
    accuracy = measured(True, pictures=50, float=4, shipped=4) | {"loss": loss, "estimated_loss": estimate}
    accuracy["intervals"]["loss"] = ends
    gate = accuracy_gate(accuracy, LIMITS, layers(0.4, 0.3, 0.3))
    assert gate.state == state and words in gate.summary
    assert "chance" not in gate.summary or "layer" not in gate.summary


@pytest.mark.slow
def test_a_good_file_passes_on_every_quarter_of_the_coco_pictures():
    model, dataset = reference_case("models/yolo-fastest-1.1")[0], coco()
    fixed = quantize_fixed(
        for_kv260(model), Pixels(coco("train2017", 32), model.spec), DPU_LIMITS, threads=1
    ).product.fixed
    found = {
        "float": detect_all(float_network(model), model.spec, dataset),
        "shipped": detect_all(fixed_network(fixed), fixed.model.spec, dataset),
    }
    losses = []
    for part in (slice(start, start + 50) for start in range(0, 200, 50)):
        quarter = replace(dataset, samples=dataset.samples[part])
        accuracy = compare(quarter, model.spec.labels, {name: each[part] for name, each in found.items()})
        assert (gate := accuracy_gate(accuracy, LIMITS)).state == "passed", gate.summary
        losses.append(accuracy["loss"])
    assert max(losses) - min(losses) > 1  # the luck of the pictures, which the verdict must not follow


@pytest.mark.parametrize(("precision", "outputs"), [("fp32", "heads"), ("fp16", "heads"), ("fp32", "boxes")])
def test_parity_passes_the_model_and_fails_another(precision, outputs):
    model = read_model(needs.ROOT / "demo/shapes.cfg", needs.ROOT / "demo/shapes.weights")
    pixels = prepare(draw_scene(0)[0], model.spec)
    expected = run_model(model, to_float(pixels)[0])
    wrong = model.with_nodes(replace(node, activation=RELU) if node is model.nodes[1] else node for node in model.nodes)
    for exported, state in ((model, "passed"), (wrong, "failed")):
        proto, spec = finish(to_onnx(exported), model.spec, precision=precision, outputs=outputs, batch=None)
        error = parity_error(onnx_network(proto)(pixels), spec, expected, model.spec, precision)
        assert parity_gate(".onnx", error, precision).state == state
    for broken in ([each * np.nan for each in expected], [np.zeros_like(each) for each in expected], expected[::-1]):
        assert (
            parity_gate(".pb", parity_error(broken, model.spec, expected, model.spec, "int8"), "int8").state == "failed"
        )


def test_int8_parity_passes_the_quantized_model_and_fails_that_of_another():
    model, twin = (
        demo_model(),
        read_model(*(needs.ROOT / f"tests/models/shapes-mish.{end}" for end in ("cfg", "weights"))),
    )
    pixels = prepare(draw_scene(0)[0], model.spec)
    outputs = onnx_network(demo_qdq())(pixels)
    for original, state in ((model, "passed"), (twin, "failed")):
        error = parity_error(outputs, model.spec, run_model(original, to_float(pixels)[0]), model.spec, "int8")
        assert parity_gate(".onnx", error, "int8").state == state


def test_a_model_with_less_to_lose_than_max_loss_does_not_pass_by_finding_nothing():
    gate = accuracy_gate(measured(True, float=1, shipped=0), LIMITS | {"max_loss": 30})
    assert gate.state == "failed"
    assert "Agreement with the float model is 0.0" in gate.summary


def test_without_labels_max_loss_is_estimated_unless_min_agreement_was_lowered():
    accuracy = measured(False, float=4, shipped=4) | {"agreement": 88, "estimated_loss": 5}
    assert accuracy_gate(accuracy, LIMITS).state == "failed"
    assert accuracy_gate(accuracy, LIMITS | {"max_loss": 6}).state == "passed"
    gate = accuracy_gate(accuracy, LIMITS | {"min_agreement": 70})
    assert gate.state == "passed" and "max_loss was not applied" in gate.summary
