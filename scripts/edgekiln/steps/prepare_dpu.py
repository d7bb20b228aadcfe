"""Rewrites a model for one DPU, and checks that it fits, before any time is spent on calibration."""

import logging
from pathlib import Path

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.fit import Replacement
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.model.files import load_model, save_model
from edgekiln.steps.exports import describe_export
from edgekiln.steps.runner import Step, run_step

log = logging.getLogger(__name__)


def prepare_dpu(step: Step, model: Path, fingerprint: int, replace_mish: Replacement | None) -> None:
    prepared, rewrites = prepare(load_model(model), Dpu.from_fingerprint(fingerprint), replace_mish=replace_mish)
    for rewrite in rewrites:
        log.info("%s", rewrite.summary)
    save_model(prepared, step.out / "model.npz")
    describe_export(step.out, prepared, rewrites)


if __name__ == "__main__":
    run_step(prepare_dpu)
