"""Reads a cfg, its weights and its names into the model that every later step uses."""

from dataclasses import replace
from pathlib import Path

from edgekiln.model.files import save_model
from edgekiln.sources.darknet.plan import ReadDarknet
from edgekiln.sources.darknet.read import read_model
from edgekiln.steps.common.runner import Step, run_step


def read_darknet(step: Step, job: ReadDarknet[Path]) -> None:
    model = read_model(job.cfg, job.weights, job.names, size=job.size, masks=job.masks, shown=job.shown)
    save_model(replace(model, source=job.cfg_name), step.out / job.MODEL)


if __name__ == "__main__":
    run_step(ReadDarknet, read_darknet)
