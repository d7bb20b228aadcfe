"""Draws what the demo's ONNX bundle finds in a few pictures, with the code that the bundle's `detect` uses."""

from pathlib import Path

import cv2
import numpy as np

from edgekiln.datasets.dataset import load_dataset
from edgekiln.records.steps import (
    DrawDetections,
)
from edgekiln.runtime.backends.loading import open_backend
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.detection.draw import draw
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.steps.common.runner import Step, run_step

_ROWS, _COLUMNS = 2, 3


def draw_detections(step: Step, job: DrawDetections[Path]) -> None:
    manifest = read_manifest(job.bundle.parent)
    spec, network = Spec.from_json(manifest["detector"]), open_backend(job.bundle.parent, manifest)
    drawn = []
    for sample in load_dataset(job.pictures).samples[: _ROWS * _COLUMNS]:
        picture = sample.picture()
        found = decode(network(prepare(picture, spec)), spec, (picture.shape[1], picture.shape[0]))
        drawn.append(draw(picture, found, spec.labels))
    sheet = np.vstack([np.hstack(drawn[row::_ROWS]) for row in range(_ROWS)])
    cv2.imencode(".jpg", sheet)[1].tofile(step.out / job.PICTURE)


if __name__ == "__main__":
    run_step(DrawDetections, draw_detections)
