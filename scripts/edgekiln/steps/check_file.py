"""The gates that need no data set: the file that ships computes the model, and keeps its device's limits.

It also chooses the picture for the bundle's known-answer test.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2

from edgekiln.evaluate.datasets import load_dataset
from edgekiln.evaluate.gates import Gate, limits_gate, parity_gate
from edgekiln.evaluate.parity import parity_error
from edgekiln.evaluate.shapes import draw_scene
from edgekiln.model.files import load_model
from edgekiln.model.reference import run_model
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.decode import decode
from edgekiln.runtime.pictures import prepare, to_float
from edgekiln.runtime.spec import Spec
from edgekiln.steps.exports import device_package, open_shipped
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import write_json

_CANDIDATES = 4


def check_file(
    step: Step,
    file: Path,
    export: Path,
    model: Path,
    family: str,
    precision: str,
    quantizer: str,
    pictures: Path | None = None,
) -> None:
    network, spec = open_shipped(file, export, family)
    picture = _sample_picture(network, spec, pictures)
    cv2.imencode(".png", picture)[1].tofile(step.out / "picture.png")

    original = load_model(model)
    pixels = prepare(picture, spec)
    expected = run_model(original, to_float(pixels)[0])
    networks = {file.suffix: network}
    if family == "tensorflow":
        networks[".h5"] = device_package(family).read_keras_network(file, spec)
    gates = [
        parity_gate(suffix, parity_error(run(pixels), spec, expected, original.spec, precision), precision)
        for suffix, run in networks.items()
    ]
    gates += _limits(file, spec, family, quantizer)
    write_json(step.out / "checks.json", [gate._asdict() for gate in gates])


def _sample_picture(network: Network, spec: Spec, pictures: Path | None) -> Array:
    """Of the first few pictures, the one with the surest boxes. With no data set, a generated one."""
    samples = load_dataset(pictures).samples[:_CANDIDATES] if pictures else []

    def sureness(picture: Array) -> float:
        found = decode(network(prepare(picture, spec)), spec, (spec.width, spec.height), limit=3)
        return sum(each.score for each in found)

    return max((sample.picture() for sample in samples), key=sureness) if samples else draw_scene(0)[0]


def _limits(file: Path, spec: Spec, family: str, quantizer: str) -> Iterator[Gate]:
    if family == "vitis":
        yield limits_gate(device_package(family).broken_limits(file, spec, vai_q=quantizer == "vai_q_tensorflow"))


if __name__ == "__main__":
    run_step(check_file)
