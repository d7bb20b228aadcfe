"""Draws labelled pictures of shapes, as an archive like one that a user might give."""

import zipfile
from pathlib import Path

from edgekiln.datasets.shapes import write_scenes
from edgekiln.records.steps import (
    GeneratePictures,
)
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.atomic import scratch_folder


def generate_pictures(step: Step, job: GeneratePictures[Path]) -> None:
    with scratch_folder(step.out.parent) as folder, zipfile.ZipFile(step.out / job.PICTURES, "w") as archive:
        write_scenes(folder, job.count, job.seed)
        for file in sorted(folder.iterdir()):
            archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes())


if __name__ == "__main__":
    run_step(GeneratePictures, generate_pictures)
