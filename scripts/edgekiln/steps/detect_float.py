"""Finds what the original model sees in the gate's pictures, with Darknet's decoding. Targets share the result."""

import json
from pathlib import Path

from edgekiln.evaluate.datasets import Dataset, load_dataset
from edgekiln.evaluate.score import detect_all
from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.files import load_model
from edgekiln.runtime.decode import Detection
from edgekiln.steps.runner import Step, run_step


def detect_float(step: Step, model: Path, pictures: Path) -> None:
    found = {"float": detect_with_model(model, load_dataset(pictures), step.threads)}
    (step.out / "detections.json").write_text(json.dumps(found))


def detect_with_model(path: Path, dataset: Dataset, threads: int) -> list[list[Detection]]:
    model = load_model(path)
    return detect_all(float_network(model), model.spec, dataset, threads)


if __name__ == "__main__":
    run_step(detect_float)
