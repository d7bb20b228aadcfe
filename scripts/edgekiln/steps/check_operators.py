"""Refuses a model that has operators which the device cannot take, before any time is spent on it."""

from pathlib import Path

from edgekiln.devices.contents import check_support
from edgekiln.model.files import load_model
from edgekiln.records.steps import CheckOperators
from edgekiln.steps.common.runner import Step, run_step


def check_operators(step: Step, job: CheckOperators[Path]) -> None:
    check_support(load_model(job.model), job.family, job.device, job.precision, job.outputs)
    (step.out / job.PASSED).touch()


if __name__ == "__main__":
    run_step(CheckOperators, check_operators)
