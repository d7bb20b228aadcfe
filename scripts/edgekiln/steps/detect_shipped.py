"""Finds what the file that ships sees in the gate's pictures, with the device's own input and decoding."""

import json
from pathlib import Path

from edgekiln.datasets.dataset import load_dataset
from edgekiln.records.steps import (
    REPLACED_MODEL,
    DetectShipped,
)
from edgekiln.steps.common.exports import (
    open_shipped,
    read_export,
)
from edgekiln.steps.common.results import run_in_float
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.tasks.task import task_of


def detect_shipped(step: Step, job: DetectShipped[Path]) -> None:
    dataset, (network, spec) = load_dataset(job.pictures), open_shipped(job.file, job.export, job.family)
    results = {"shipped": task_of(spec).run(network, spec, dataset, step.threads)}
    del network  # before the next one is loaded
    if "replaced" in read_export(job.export):
        results["replaced"] = run_in_float(job.file.with_name(REPLACED_MODEL), dataset, step.threads)
    (step.out / job.RESULTS).write_text(json.dumps(results))


if __name__ == "__main__":
    run_step(DetectShipped, detect_shipped)
