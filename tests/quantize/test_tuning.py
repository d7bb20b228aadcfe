from dataclasses import replace

import numpy as np
import pytest

from edgekiln.datasets.shapes import LABELS, draw_scene
from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import prepare, rewrite_exactly
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import LINEAR
from edgekiln.model.reference import run_model, trace_model
from edgekiln.quantize.distillation import distill as policy
from edgekiln.quantize.distillation.distill import Tuning, distill, plan_tuning
from edgekiln.quantize.distillation.soap import Soap
from edgekiln.quantize.distillation.student import Student
from edgekiln.quantize.gradients import weight_gradient
from edgekiln.quantize.pipeline import quantize_fixed, replace_activations
from edgekiln.quantize.statistics import collect_statistics
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare as fit_picture
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.sources.darknet.read import read_model
from edgekiln.tasks.objective import objective_for
from tests.support import needs
from tests.support.calibration import scenes
from tests.support.networks import LAYER_CASES, reference_case, seeded_model

KV260 = Dpu.from_fingerprint(stock_fingerprint("kv260"))


def for_kv260(model):
    return prepare(model, KV260, replace_mish="hard_swish")[0]


def as_bytes(model):
    return to_onnx(model).SerializeToString()


def box_error(model, original, pictures):
    """The median over the original's boxes of how far the edges of the nearest box are, in pixels."""

    def edges(each, pixels):
        boxes = np.array([found.box for found in decode(run_model(each, to_float(pixels)[0]), each.spec, (320, 240))])
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    gaps = [np.abs(edges(model, pixels)[:, None] - edges(original, pixels)).mean(axis=2) for pixels in pictures]
    return np.median(np.concatenate([gap.min(axis=0) for gap in gaps]))


@pytest.fixture(scope="module")
def mish():
    return read_model(needs.ROOT / "tests/models/shapes-mish.cfg", needs.ROOT / "tests/models/shapes-mish.weights")


@pytest.mark.parametrize("case", LAYER_CASES)
def test_weight_gradients_match_the_numpy_executor(case):
    model, pixels, _ = reference_case(case)
    image, random = to_float(pixels)[0].astype(np.float64), np.random.default_rng(0)
    values = {"input": image, **dict(trace_model(model, image))}
    for conv in model.convs:
        gradient, change = random.normal(size=model.shapes[conv.name]), random.normal(size=conv.weight.shape)
        alone = replace(conv, inputs=("input",), weight=change, bias=0 * conv.bias, activation=LINEAR)
        source = values[conv.inputs[0]]
        ((_, moved),) = trace_model(replace(model, nodes=(alone,)), source)
        assert (weight_gradient(conv, gradient, source) * change).sum() == pytest.approx((gradient * moved).sum())


@pytest.mark.parametrize("case", ["head-new-coords", "head-gaussian", "head-region-softmax", "route-groups-one-input"])
def test_a_model_that_was_only_rewritten_is_at_no_distance_from_its_original(case):
    original, pixels, _ = reference_case(f"layers/{case}")
    prepared = rewrite_exactly(original, KV260, replace_mish="hard_swish")[0]
    moved = prepared.with_nodes(
        replace(node, bias=node.bias + 0.1) if node.name in prepared.outputs else node for node in prepared.nodes
    )
    assert Student(prepared, original, {}).distance(pixels) < 1e-4 * Student(moved, original, {}).distance(pixels)


def test_a_step_against_the_gradient_comes_closer_and_presses_peaks_down(mish, pixels):
    model = replace_activations(for_kv260(mish), pixels[:4], threads=1).model
    name = model.convs[3].name
    for pressure, step in ((0, 2e-4), (1e6, 1e-3)):
        student = Student(model, mish, {name: 2})
        distance, gradients = student.gradients(pixels[0], pressure)
        length = np.sqrt(sum(np.square(each, dtype=float).sum() for each in gradients.values()))
        for key, gradient in gradients.items():
            student.parameters[key] -= step * gradient / length
        if pressure:
            before, after = (dict(trace_model(each, to_float(pixels[0])[0]))[name] for each in (model, student.model))
            assert np.square(np.maximum(after - 2, 0)).sum() < 0.999 * np.square(np.maximum(before - 2, 0)).sum()
        else:
            assert distance - student.distance(pixels[0]) == pytest.approx(2 * step * length, rel=0.35)


def test_descent_solves_a_problem_whose_inputs_are_correlated():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(12, 500)) + 5 * random.normal(size=500)
    wanted, values = random.normal(size=(4, 12)), np.zeros((4, 12, 1, 1), np.float32)
    descent = Soap(values, 1)
    for step in range(200):
        gradient = (values[:, :, 0, 0] - wanted) @ inputs @ inputs.T
        descent.step(gradient.astype(np.float32).reshape(values.shape), 0.2 * (1 - step / 200))
    np.testing.assert_allclose(values[:, :, 0, 0], wanted, atol=0.02)


@pytest.mark.slow
def test_tuning_brings_boxes_closer_to_the_original_and_says_so(mish, pixels):
    model, unseen = for_kv260(mish), scenes(mish, 3, 40)
    refitted = replace_activations(model, pixels, "leaky", threads=1)
    result = quantize_fixed(model, pixels, DPU_LIMITS, "leaky", threads=1, tuning=Tuning(mish, 1600))
    tuned = result.replacement
    assert "tuned" not in refitted.rewrite.summary
    assert "tuned on 1,600 augmented samples" in tuned.rewrite.summary
    assert box_error(tuned.model, mish, unseen) < 0.9 * box_error(refitted.model, mish, unseen)
    assert check_limits(result.product.fixed) == []


def test_threads_do_not_change_a_byte_and_the_given_model_is_left_alone(mish, pixels):
    model = for_kv260(mish)
    found, before = collect_statistics(model, pixels[:16], 1), as_bytes(model)
    one, three = (distill(model, found, Tuning(mish, 32), threads) for threads in (1, 3))
    assert as_bytes(one) == as_bytes(three) != before
    assert as_bytes(model) == before


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("rate", [3, 1e12], ids=["harm", "overflow"])
def test_tuning_that_goes_wrong_is_undone_with_a_warning(mish, pixels, rate, monkeypatch, caplog):
    model = for_kv260(mish)
    monkeypatch.setattr(policy, "_RATE", 1e4 * rate)
    tuned = replace_activations(model, pixels[:8], threads=1, tuning=Tuning(mish, 48))
    assert "so it is undone" in caplog.text
    assert "tuned" not in tuned.rewrite.summary
    assert as_bytes(tuned.model) == as_bytes(replace_activations(model, pixels[:8], threads=1).model)


def test_too_few_pictures_to_judge_by_are_not_tuned_on(mish, pixels, caplog):
    assert distill(mish, collect_statistics(mish, pixels[:7], 1), Tuning(mish, 48), 1) is None
    assert "at least 8 calibration pictures" in caplog.text


def test_classes_that_the_pictures_lack_stop_tuning_unless_it_was_asked_for(mish, caplog):
    named = replace(mish, spec=mish.spec._replace(labels=LABELS))
    drawn = (draw_scene((2, number)) for number in range(60))
    pictures = [fit_picture(scene, mish.spec) for scene, boxes in drawn if all(box.label != 4 for box in boxes)]
    model = for_kv260(named)
    found = collect_statistics(model, pictures, 1)
    assert distill(model, found, Tuning(named, 16_000, asked=False), 1) is None
    assert "Tuning is left out, since its pictures show no heart." in caplog.text
    assert distill(model, found, Tuning(named, 16), 1) is not None
    assert "Tuning may lose classes, since its pictures show no heart." in caplog.text


def test_a_mismatch_counts_moved_missing_and_extra_boxes_by_their_scores(mish):
    mismatch = objective_for(mish.spec).mismatch
    box = Detection(0, 0.8, (0, 0, 10, 10))
    assert mismatch([[box]], [[box]]) == pytest.approx(0)
    assert mismatch([[box]], [[box._replace(box=(0, 0, 10, 5))]]) == pytest.approx(0.8)
    assert mismatch([[box], []], [[], [box._replace(score=0.1)]]) == pytest.approx(0.9)
    assert mismatch([[box]], [[box._replace(class_id=1)]]) == pytest.approx(1.6)


def test_black_pictures_cannot_judge_tuning_and_still_give_a_legal_graph(mish, pixels, caplog):
    result = quantize_fixed(
        for_kv260(mish), [0 * pixels[0]] * 8, DPU_LIMITS, "hard_swish", threads=1, tuning=Tuning(mish, 32)
    )
    assert "the pictures that would judge it show no objects" in caplog.text
    assert check_limits(result.product.fixed) == []


def test_a_number_for_a_model_without_mish_is_warned_of(demo, caplog):
    assert plan_tuning(demo, demo, None) is None
    assert not caplog.text
    assert plan_tuning(demo, demo, 4000) is None
    assert "no Mish or Swish to replace" in caplog.text


def test_a_small_model_is_tuned_unasked_and_yolov4_is_not(mish):
    yolov4 = seeded_model(needs.data("cfgs/alexeyab/yolov4.cfg"), size=(416, 416))
    assert plan_tuning(mish, mish, None).asked is False
    assert plan_tuning(yolov4, yolov4, None) is None
    assert plan_tuning(yolov4, yolov4, 200) == Tuning(yolov4, 200, asked=True)
