"""How often the accuracy gate gives the wrong verdict on 50 pictures, and what its statistics cost."""

import argparse
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.cases import TRAINED, coco_calibration, coco_evaluation, load
from benchmarks.contenders.ours import for_kv260
from benchmarks.harness import print_header, print_row
from edgekiln.config.targets import Evaluation
from edgekiln.datasets.dataset import Dataset, Pixels
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import Model
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.records.verdict import Accuracy
from edgekiln.tasks.detection.accuracy import Detections, compare
from edgekiln.tasks.detection.gate import accuracy_gate
from edgekiln.tasks.detection.score import as_truth, detect_all, score

SPOILED_LOSS = 6
SET_SIZE, TIMED_PICTURES = 50, 500
_BRIGHTNESSES = (0.3, 0.22, 0.18, 0.15, 0.12, 0.1, 0.05)


def quantized(model: Model, brightness: float) -> FixedModel:
    """The DPU's graph, calibrated on 100 pictures that were darkened to this share of their brightness."""
    pixels = [(each * brightness).astype(np.uint8) for each in Pixels(coco_calibration(100), model.spec)]
    return quantize_fixed(for_kv260(model), pixels, DPU_LIMITS, threads=1).product.fixed


def detect(fixed: FixedModel, dataset: Dataset) -> Detections:
    return detect_all(fixed_network(fixed), fixed.model.spec, dataset)


def subsets(
    dataset: Dataset, labels: Sequence[str], found: Mapping[str, Detections], sets: int, labelled: bool
) -> Iterator[Accuracy]:
    random = np.random.default_rng(0)
    samples = dataset.samples if labelled else [replace(sample, truths=None) for sample in dataset.samples]
    for _ in range(sets):
        drawn = random.choice(len(samples), SET_SIZE, replace=False)
        part = replace(dataset, samples=[samples[index] for index in drawn])
        yield compare(part, labels, {name: [each[index] for index in drawn] for name, each in found.items()})


def failure_rates(dataset: Dataset, labels: Sequence[str], found: Mapping[str, Detections], sets: int) -> list[str]:
    """The share of sets that fail with labels and without, and the share that AP50 alone would fail."""
    limits = Evaluation().limits
    results = [list(subsets(dataset, labels, found, sets, labelled)) for labelled in (True, False)]
    failed = [[accuracy_gate(each, limits).state == "failed" for each in result] for result in results]
    plain = [each["loss"] > limits["max_loss"] for each in results[0]]
    return [f"{np.mean(each):.1%}" for each in (*failed, plain)]


def verdicts(name: str, model: Model, good: FixedModel, sets: int) -> None:
    """Darken the calibration until the file loses more than SPOILED_LOSS. Sets are drawn for it and the good one."""
    dataset, labels = coco_evaluation(), model.spec.labels
    original = detect_all(float_network(model), model.spec, dataset)
    for brightness in (1, *_BRIGHTNESSES):
        found = {
            "float": original,
            "shipped": detect(good if brightness == 1 else quantized(model, brightness), dataset),
        }
        whole = compare(dataset, labels, found)
        is_spoiled = whole["loss"] > SPOILED_LOSS
        rates = failure_rates(dataset, labels, found, sets) if brightness == 1 or is_spoiled else [""] * 3
        print_row([name, f"{brightness:.0%}", f"{whole['loss']:.2f}", f"{whole['estimated_loss']:.2f}", *rates])
        if is_spoiled:
            return


def cost(model: Model, fixed: FixedModel) -> list[str]:
    """CPU seconds to score both models with no statistics, and the seconds that the whole comparison adds to that."""
    dataset, labels = coco_evaluation(), model.spec.labels
    dataset = replace(dataset, samples=(dataset.samples * 3)[:TIMED_PICTURES])
    start = time.process_time()
    found = {"float": detect_all(float_network(model), model.spec, dataset), "shipped": detect(fixed, dataset)}
    detected, truths = time.process_time(), dataset.truths(labels)
    for truth, scored in ((truths, "float"), (truths, "shipped"), (as_truth(found["float"]), "shipped")):
        score(truth, found[scored])
    plain = time.process_time()
    accuracy_gate(compare(dataset, labels, found), Evaluation().limits)
    added = time.process_time() - plain - (plain - detected)
    return [f"{plain - start:.1f}", f"{added:.2f}", f"{added / (plain - start):.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=TRAINED, default=["yolo-fastest-1.1", "yolov3-tiny"])
    parser.add_argument("--sets", type=int, default=200)
    arguments = parser.parse_args()

    costs = []
    print_header("Model", "Brightness", "AP50 lost", "Estimated", "Fails with labels", "Without", "By AP50 alone")
    for name in arguments.models:
        model = load(name)
        good = quantized(model, 1)
        verdicts(name, model, good, arguments.sets)
        costs.append([name, *cost(model, good)])
    print_header("Model", "Scoring, CPU s", "Statistics, CPU s", "Ratio")
    for row in costs:
        print_row(row)


if __name__ == "__main__":
    main()
