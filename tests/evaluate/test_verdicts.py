"""The verdict on real models and real quantized files, spoiled in the ways that users spoil them."""

import json
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgekiln.datasets.shapes import HEIGHT, LABELS, WIDTH, write_scenes
from edgekiln.records.verdict import gate_states
from edgekiln.sources.darknet.read import read_model
from tests.support import needs
from tests.support.projects import Project, shapes_project
from tests.support.steps import judged

PC = {"device": "onnx", "evaluation": "photos"}
BOARD = {"device": "kv260", "calibration": "other", "evaluation": "photos"}


def accuracy_gate(verdict, state):
    gate = verdict["gates"][-1]
    assert (gate["name"], gate["state"]) == ("accuracy", state), gate["summary"]
    assert state == "passed" or not verdict["passed"]
    return gate["summary"]


def with_other_pictures(tmp_path, target, change, count=16, pictures=30, **options):
    """A project with a second data set, `other`: scenes after `change`, without labels."""
    project = shapes_project(tmp_path, {"t": target}, pictures=pictures, **options)
    write_scenes(tmp_path / "other", count, seed=8)
    for file in (tmp_path / "other").glob("*.png"):
        cv2.imwrite(str(file), change(cv2.imread(str(file))))
    project.config["datasets"]["other"] = "other"
    return project


def darker(gain):
    return lambda picture: (picture * gain).astype(np.uint8)


def coco_project(tmp_path, target, labels=None):
    project, folder = Project(tmp_path), needs.data("models/yolo-fastest-1.1")
    files = {"cfg": "yolo-fastest-1.1.cfg", "weights": "yolo-fastest-1.1.weights", "names": "coco.names"}
    labels = labels or needs.data("coco/annotations/instances_val2017.json")
    project.config = {
        "models": {"m": {key: str(folder / name) for key, name in files.items()}},
        "datasets": {"val": {"images": str(needs.data("coco/val2017")), "labels": str(labels)}},
        "targets": {"t": {"model": "m", **target}},
    }
    return project


def relabel(folder, new_id):
    for file in folder.glob("*.txt"):
        rows = (line.split() for line in file.read_text().splitlines())
        file.write_text("".join(f"{new_id(int(row[0]))} {' '.join(row[1:])}\n" for row in rows))


def test_near_black_pictures_under_the_default_gate_fail(tmp_path):
    project = with_other_pictures(tmp_path, {"device": "kv260", "calibration": "other"}, darker(0.01), count=20)
    summary = accuracy_gate(judged(project, "t"), "failed")
    assert "The float model finds nothing in the 4 pictures" in summary
    assert "pictures are near black" in summary


def test_dim_calibration_fails_on_the_boxes_fit_and_is_named(tmp_path):
    verdict = judged(with_other_pictures(tmp_path, BOARD, darker(0.3)), "t")
    summary = accuracy_gate(verdict, "failed")
    assert verdict["accuracy"]["loss"] < 2 < 4 < verdict["accuracy"]["intervals"]["ap_loss"][0]
    assert "over the max_ap_loss of 4" in summary
    assert "The calibration pictures are darker" in summary
    assert "layer" not in summary and "chance" not in summary


def test_twelve_bits_in_a_sixteen_bit_png_are_named(tmp_path, caplog):
    project = with_other_pictures(tmp_path, BOARD, lambda picture: picture.astype(np.uint16) * 16)
    assert "hold 12-bit data" in accuracy_gate(judged(project, "t"), "failed")
    assert "Multiply the values by 16" in caplog.text


def test_calibration_on_flat_scenes_is_named(tmp_path):
    def without_objects(picture):
        """As bright and as colourful, but with no shape to find."""
        ramp = np.sort(picture.reshape(-1, 3).astype(float), axis=0).reshape(picture.shape)
        return np.dstack([ramp[..., 0], ramp[:, :, 1], cv2.resize(ramp[..., 2].T, (WIDTH, HEIGHT))]).astype(np.uint8)

    summary = accuracy_gate(judged(with_other_pictures(tmp_path, BOARD, without_objects), "t"), "failed")
    assert "have less detail than the evaluation's" in summary


def test_a_sound_file_passes_with_labels_and_without(tmp_path):
    project = with_other_pictures(tmp_path, BOARD, darker(1), count=32)
    assert "Likely cause" not in accuracy_gate(judged(project, "t"), "passed")
    del project.config["datasets"]["photos"]["labels"]
    verdict = judged(project, "t")
    assert verdict["judged_by"] == "agreement"
    assert "estimated from the scores" in accuracy_gate(verdict, "passed")


@pytest.mark.parametrize(("gain", "state"), [(1, "passed"), (0.15, "failed")])
def test_with_label_ids_in_another_order_agreement_judges(tmp_path, caplog, gain, state):
    project = with_other_pictures(tmp_path, BOARD, darker(gain))
    relabel(tmp_path / "photos", lambda class_id: (class_id + 1) % len(LABELS))
    verdict = judged(project, "t")
    assert verdict["judged_by"] == "agreement"
    for said in (accuracy_gate(verdict, state), caplog.text):
        assert "The labels and the model seem not to match" in said
        assert "'square' as 'circle'" in said


def test_two_swapped_ids_are_found_though_the_others_score(tmp_path):
    project = shapes_project(tmp_path, {"t": PC}, pictures=20)
    relabel(tmp_path / "photos", lambda class_id: {0: 1, 1: 0}.get(class_id, class_id))
    verdict = judged(project, "t")
    assert verdict["judged_by"] == "agreement" and verdict["accuracy"]["float"]["ap50"] > 50
    pairs = {(each["label"], each["found_as"]) for each in verdict["accuracy"]["mismatches"]}
    assert pairs == {("circle", "square"), ("square", "circle")}


@pytest.mark.slow
def test_a_coco_model_with_dark_calibration_and_shuffled_ids_fails(tmp_path):
    labels = json.loads(needs.data("coco/annotations/instances_val2017.json").read_text())
    names = [each["name"] for each in labels["categories"]]
    labels["categories"] = [each | {"name": names[index - 1]} for index, each in enumerate(labels["categories"])]
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "dark").mkdir()
    for file in sorted(needs.data("coco/train2017").iterdir())[:8]:
        cv2.imwrite(str(tmp_path / "dark" / file.name), darker(0.1)(cv2.imread(str(file))))
    target = {"device": "kv260", "calibration": "dark", "evaluation": {"dataset": "val", "images": 40}}
    project = coco_project(tmp_path, target, tmp_path / "labels.json")
    project.config["datasets"]["dark"] = "dark"
    summary = accuracy_gate(judged(project, "t"), "failed")
    assert "under the min_agreement of 80" in summary
    assert "'toothbrush' as 'person'" in summary


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("start", [0.5, 0.1])
def test_weights_that_end_in_zeros_fail(tmp_path, start, labelled):
    project = shapes_project(tmp_path, {"t": PC})
    weights = (tmp_path / "shapes.weights").read_bytes()
    kept = int(len(weights) * start) // 4 * 4
    (tmp_path / "shapes.weights").write_bytes(weights[:kept].ljust(len(weights), b"\0"))
    project.config["datasets"]["photos"]["labels"] = "photos" if labelled else None
    summary = accuracy_gate(judged(project, "t"), "failed")
    assert "finds nothing" in summary and "weights are probably damaged" in summary


def test_with_no_spare_picture_altered_copies_judge(tmp_path, caplog):
    target = {"device": "kv260", "calibration": {"dataset": "photos", "images": 100}}
    verdict = judged(shapes_project(tmp_path, {"t": target}, pictures=32), "t")
    assert "on 32 altered copies of calibration pictures" in accuracy_gate(verdict, "passed")
    assert verdict["accuracy"]["float"]["ap"] > 80  # so the labels moved with the objects
    assert "no pictures to spare" in caplog.text


def test_a_floor_fails_a_weak_model_that_loses_nothing(tmp_path):
    project = shapes_project(tmp_path, {"t": PC | {"evaluation": {"dataset": "photos", "min_ap50": 95}}})
    accuracy_gate(judged(project, "t"), "passed")
    project.config["models"]["shapes"]["size"] = [64, 64]
    summary = accuracy_gate(judged(project, "t"), "failed")
    assert "under the min_ap50 of 95" in summary and "the right weights" in summary


@pytest.mark.parametrize("device", ["onnx", "jetson-orin"])
def test_an_activation_beyond_fp16_fails_on_every_device(tmp_path, device):
    project = shapes_project(tmp_path, {"t": {"device": device, "precision": "fp16"}}, cache=tmp_path / "cache")
    model = read_model(tmp_path / "shapes.cfg", tmp_path / "shapes.weights")
    first, second = model.convs[:2]
    gain = np.float32(6e4 / max(np.abs(first.weight).max(), np.abs(first.bias).max()))
    scaled = {
        first.name: replace(first, weight=first.weight * gain, bias=first.bias * gain),
        second.name: replace(second, weight=second.weight / gain),
    }
    with mock.patch("edgekiln.steps.read_darknet.read_model") as read:
        read.return_value = model.with_nodes(scaled.get(node.name, node) for node in model.nodes)
        verdict = judged(project, "t")
    assert gate_states(verdict["gates"])["parity"] == "failed"
    assert "NaN, infinity" in verdict["gates"][0]["summary"] and "use fp32" in verdict["gates"][0]["summary"]


def test_a_coco_file_that_lists_part_of_a_folder_scores_as_in_pycocotools(tmp_path, caplog):
    labels = json.loads(needs.data("coco/annotations/instances_val2017.json").read_text())
    labels["images"] = sorted(labels["images"], key=lambda each: each["file_name"])[::4]
    ids = [each["id"] for each in labels["images"]]
    labels["annotations"] = [each for each in labels["annotations"] if each["image_id"] in ids]
    (tmp_path / "part.json").write_text(json.dumps(labels))
    accuracy = judged(coco_project(tmp_path, {"device": "onnx", "evaluation": "val"}, tmp_path / "part.json"), "t")[
        "accuracy"
    ]
    assert "part.json lists 52 of the 206 pictures" in caplog.text

    (file,) = tmp_path.glob(".edgekiln/detect_float/*/detections.json")
    truth, categories = COCO(tmp_path / "part.json"), sorted(each["id"] for each in labels["categories"])
    truth.dataset.setdefault("info", {})
    results = [
        {"image_id": image, "category_id": categories[class_id], "score": score, "bbox": box}
        for image, boxes in zip(ids, json.loads(file.read_text())["float"], strict=True)
        for class_id, score, box in boxes
    ]
    scorer = COCOeval(truth, truth.loadRes(results), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert accuracy["pictures"] == 52
    assert [accuracy["float"]["ap"], accuracy["float"]["ap50"]] == pytest.approx(100 * scorer.stats[:2], abs=0.006)


def test_coco_categories_in_the_plural_are_paired_by_name(tmp_path):
    project, names = shapes_project(tmp_path, {"t": PC}), sorted(f"{label}s" for label in LABELS)
    files, annotations = sorted((tmp_path / "photos").glob("*.png")), []
    for image, file in enumerate(files):
        for class_id, x, y, width, height in np.loadtxt(file.with_suffix(".txt"), ndmin=2).reshape(-1, 5):
            box = [(x - width / 2) * WIDTH, (y - height / 2) * HEIGHT, width * WIDTH, height * HEIGHT]
            annotations.append(
                {"image_id": image, "category_id": names.index(f"{LABELS[int(class_id)]}s"), "bbox": box}
            )
    labels = {
        "images": [{"id": image, "file_name": file.name} for image, file in enumerate(files)],
        "categories": [{"id": index, "name": name} for index, name in enumerate(names)],
        "annotations": annotations,
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    project.config["datasets"]["photos"]["labels"] = "labels.json"
    verdict = judged(project, "t")
    assert verdict["judged_by"] == "labels" and verdict["accuracy"]["float"]["ap50"] > 97


def test_what_decoded_boxes_cost_is_named(tmp_path):
    target = {"device": "onnx", "outputs": "boxes", "evaluation": {"dataset": "val", "images": 80}}
    verdict = judged(coco_project(tmp_path, target), "t")
    assert (verdict["accuracy"]["loss"], verdict["accuracy"]["best_class_loss"]) == pytest.approx((1.37, 1.21), abs=0.1)
    assert "`outputs: boxes` keeps only each box's best class" in accuracy_gate(verdict, "passed")


def test_a_replacement_that_costs_too_much_is_named(tmp_path):
    target = BOARD | {"replace_mish": "leaky", "tuning": False}
    project = with_other_pictures(tmp_path, target, darker(1), count=8, model="tests/models/shapes-mish")
    assert "Likely cause: The replaced activations cost" in accuracy_gate(judged(project, "t"), "failed")
