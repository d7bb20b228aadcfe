"""Draws what the demo's ONNX bundle finds in a few pictures, with the code that the bundle's `detect` uses."""

from pathlib import Path

import cv2
import numpy as np

from edgekiln.evaluate.datasets import load_dataset
from edgekiln.runtime.backend_onnxruntime import open_backend
from edgekiln.runtime.decode import decode
from edgekiln.runtime.draw import draw
from edgekiln.runtime.manifest import read_manifest
from edgekiln.runtime.pictures import prepare
from edgekiln.runtime.spec import Spec
from edgekiln.steps.runner import Step, run_step

_ROWS, _COLUMNS = 2, 3


def draw_detections(step: Step, bundle: Path, pictures: Path) -> None:
    manifest = read_manifest(bundle.parent)
    spec, network = Spec.from_json(manifest["detector"]), open_backend(bundle.parent, manifest)
    drawn = []
    for sample in load_dataset(pictures).samples[: _ROWS * _COLUMNS]:
        picture = sample.picture()
        found = decode(network(prepare(picture, spec)), spec, (picture.shape[1], picture.shape[0]))
        drawn.append(draw(picture, found, spec.labels))
    sheet = np.vstack([np.hstack(drawn[row::_ROWS]) for row in range(_ROWS)])
    cv2.imencode(".jpg", sheet)[1].tofile(step.out / "detections.jpg")


if __name__ == "__main__":
    run_step(draw_detections)
