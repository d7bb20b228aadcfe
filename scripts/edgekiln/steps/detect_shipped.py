"""Finds what the file that ships sees in the gate's pictures, with the device's own input and decoding."""

import json
from pathlib import Path

from edgekiln.evaluate.datasets import load_dataset
from edgekiln.evaluate.score import detect_all
from edgekiln.steps.exports import REPLACED_MODEL, open_shipped
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import read_json


def detect_shipped(step: Step, file: Path, export: Path, pictures: Path, family: str) -> None:
    dataset = load_dataset(pictures)
    found = {"shipped": detect_all(*open_shipped(file, export, family), dataset, step.threads)}
    if read_json(export).get("replaced"):
        from edgekiln.steps.detect_float import detect_with_model  # TensorFlow's environment has no onnxruntime

        found["replaced"] = detect_with_model(file.with_name(REPLACED_MODEL), dataset, step.threads)
    (step.out / "detections.json").write_text(json.dumps(found))


if __name__ == "__main__":
    run_step(detect_shipped)
