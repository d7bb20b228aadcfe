"""Reads an ONNX file into the model that every later step uses, and keeps the file for the gates."""

import logging
from pathlib import Path

import onnx

from edgekiln.model.files import save_model
from edgekiln.sources.onnx.plan import InputSettings, ReadOnnx
from edgekiln.sources.onnx.read import read_model
from edgekiln.steps.common.runner import Step, run_step

log = logging.getLogger(__name__)


def read_onnx(step: Step, job: ReadOnnx[Path]) -> None:
    imported = read_model(
        job.onnx,
        job.names,
        size=job.size,
        task=job.task,
        given=InputSettings(**job.input or {}),
        shown=job.shown,
        external=dict(zip(job.companion_names, job.companions, strict=True)),
    )
    log.info("%s", imported.description)
    save_model(imported.model, step.out / job.MODEL)
    onnx.save(imported.original, step.out / job.ORIGINAL)


if __name__ == "__main__":
    run_step(ReadOnnx, read_onnx)
