"""Rewrites a model for one DPU, and checks that it fits, before any time is spent on calibration."""

import logging
from pathlib import Path

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.plan import PrepareDpu
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.devices.vitis.quantizing import take_notes
from edgekiln.devices.vitis.speed import require_speed
from edgekiln.model.files import load_model, save_model
from edgekiln.steps.common.exports import (
    describe_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step

log = logging.getLogger(__name__)


def prepare_dpu(step: Step, job: PrepareDpu[Path]) -> None:
    dpu = Dpu.from_fingerprint(job.fingerprint)
    prepared, rewrites = prepare(load_model(job.model), dpu, replace_mish=job.replace_mish)
    for rewrite in rewrites:
        log.info("%s", rewrite.summary)
    if job.min_fps and job.board and job.refuses_slow:
        require_speed(prepared, dpu, job.board, job.replace_mish, job.min_fps)
    save_model(prepared, step.out / job.MODEL)
    write_export(step.out, {**describe_export(prepared, rewrites), "dpu": take_notes(prepared, dpu, job)})


if __name__ == "__main__":
    run_step(PrepareDpu, prepare_dpu)
