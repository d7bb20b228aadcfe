"""Gathers the pictures for a calibration or a gate into one file."""

from contextlib import ExitStack
from pathlib import Path

from edgekiln.datasets.dataset import save_dataset
from edgekiln.datasets.selection import select
from edgekiln.records.steps import (
    SelectPictures,
)
from edgekiln.steps.common.runner import Step, run_step


def select_pictures(step: Step, job: SelectPictures[Path]) -> None:
    with ExitStack() as stack:
        dataset = select(job, stack)
        save_dataset(dataset, step.out / job.PICTURES)
    step.facts["pictures"] = {sample.name: sample.sha256 for sample in dataset.samples}
    if dataset.altered:
        step.facts["altered"] = True


if __name__ == "__main__":
    run_step(SelectPictures, select_pictures)
