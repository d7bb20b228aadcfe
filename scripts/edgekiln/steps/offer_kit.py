"""Ends one combination of a sweep. It succeeds whatever the verdict is, and ships only what has passed."""

from dataclasses import replace
from pathlib import Path

from edgekiln.records.files import read_json, write_json
from edgekiln.records.steps import OfferKit
from edgekiln.steps.assemble_kit import assemble_kit, remove_shipped
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.atomic import staged_folder
from edgekiln.store.pack import pack


def offer_kit(step: Step, job: OfferKit[Path]) -> None:
    remove_shipped(step.destination, job.target)
    archive = None
    if read_json(job.verdict)["passed"]:
        folder, name = ("kit", f"{job.target}_kit") if job.compiled else ("bundle", job.target)
        with staged_folder(step.destination / folder) as staged:
            assemble_kit(replace(step, out=staged), job)
        pack(step.destination / folder, step.out / (archive := f"{name}.tar.gz"), name)
    write_json(step.out / job.MANIFEST, {"archive": archive})


if __name__ == "__main__":
    run_step(OfferKit, offer_kit)
