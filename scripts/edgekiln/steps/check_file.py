"""The gates that need no data set: the file that ships computes the model, and keeps its device's limits.

It also chooses the picture for the bundle's known-answer test.
"""

from pathlib import Path

import cv2
import numpy as np

from edgekiln.datasets.dataset import load_dataset
from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.contents import kit_of
from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.files import load_model
from edgekiln.records.files import write_json
from edgekiln.records.steps import (
    CheckFile,
)
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.source import reference_of
from edgekiln.steps.common.exports import (
    open_shipped,
)
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.tasks.gates import TOLERANCES, import_gate, parity_gate
from edgekiln.tasks.task import task_of

_CANDIDATES = 4


def check_file(step: Step, job: CheckFile[Path]) -> None:
    network, spec = open_shipped(job.file, job.export, job.family)
    picture = read_picture(job.picture) if job.picture else _sample_picture(network, spec, job.pictures)
    cv2.imencode(".png", picture)[1].tofile(step.out / job.PICTURE)

    model, kit = load_model(job.model), kit_of(job.family)
    pixels = prepare(picture, model.spec)
    baselines = reference_of(job.source).exact(model, job.original)
    expected = [(baseline.network(pixels), baseline.spec) for baseline in baselines]
    finest = "fp16" if baselines[0].is_half else "fp32"
    precision = finest if job.precision == "fp32" else job.precision
    networks = {job.file.suffix: network} | {
        suffix: read(job.file, spec) for suffix, read in kit.other_networks.items()
    }
    gates = []
    if job.original and job.precision != "fp32":  # a coarse file's tolerance could hide a mistake of the importer
        exact = float_network(model)(pixels)
        error = float(np.max([task_of(spec).parity_error(exact, model.spec, *each, finest) for each in expected]))
        gates += [] if error <= TOLERANCES[finest] else [import_gate(error).record()]
    for suffix, run in networks.items():
        outputs = run(prepare(picture, spec))
        errors = [task_of(spec).parity_error(outputs, spec, *each, precision) for each in expected]
        gates.append(parity_gate(suffix, float(np.max(errors)), precision).record())
    write_json(step.out / job.CHECKS, [*gates, *kit.own_gates(job.file, spec, job.quantizer)])
    write_json(step.out / job.SPEED, kit.estimate_speed(job.file, spec, job.board))


def _sample_picture(network: Network, spec: Spec, pictures: Path | None) -> Array:
    """Return the one with the clearest results among the first few pictures, or with no data set a generated one."""
    if not pictures:
        return draw_scene(0)[0]
    candidates = (sample.picture() for sample in load_dataset(pictures).samples[:_CANDIDATES])
    return max(candidates, key=lambda picture: task_of(spec).confidence(network(prepare(picture, spec)), spec))


if __name__ == "__main__":
    run_step(CheckFile, check_file)
