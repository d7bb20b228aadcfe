"""Draws labelled pictures of shapes, as an archive like one that a user might give."""

import zipfile

from edgekiln.evaluate.shapes import write_scenes
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.atomic import scratch_folder


def generate_pictures(step: Step, count: int, seed: int) -> None:
    with scratch_folder(step.out.parent) as folder, zipfile.ZipFile(step.out / "pictures.zip", "w") as archive:
        write_scenes(folder, count, seed)
        for file in sorted(folder.iterdir()):
            archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes())


if __name__ == "__main__":
    run_step(generate_pictures)
