"""Runs the user's original on the gate's pictures, with its own decoding. Targets share the result."""

import json
from pathlib import Path

from edgekiln.datasets.dataset import load_dataset
from edgekiln.model.files import load_model
from edgekiln.records.steps import (
    DetectFloat,
)
from edgekiln.sources.source import reference_of
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.tasks.task import task_of


def detect_float(step: Step, job: DetectFloat[Path]) -> None:
    model = load_model(job.model)
    network, spec, _ = reference_of(job.source).quick(model, job.original)
    results = task_of(spec).run(network, spec, load_dataset(job.pictures), step.threads)
    (step.out / job.RESULTS).write_text(json.dumps({"float": results}))


if __name__ == "__main__":
    run_step(DetectFloat, detect_float)
