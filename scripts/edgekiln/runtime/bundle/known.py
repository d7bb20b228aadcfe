"""The known answer: one picture, and what the model made of it on the build host."""

import json
import math
from pathlib import Path
from typing import List, NamedTuple, Sequence

import cv2
import numpy as np

from ..arrays import Array, Network
from ..errors import KilnError
from ..tasks.channels import as_channels, tensor_heads
from ..tasks.detection.boxes import Detection
from ..tasks.detection.decode import decode
from ..tasks.pictures import prepare, read_picture
from ..tasks.spec import Spec

PICTURE = "known/picture.png"
_OUTPUTS = "known/outputs.npz"
_ANSWER = "known/answer.json"
_SAMPLES = 20_000
_TENSOR_SAMPLES = 100_000  # a map may be empty but for a few spots
CANDIDATES = 100
LOWEST_SCORE = 0.02


class KnownOutput(NamedTuple):
    shape: Sequence[int]
    step: int  # of every `step` values, one is kept
    spread: float  # how far values stray from their channel's mean: the error of a model that sees nothing
    values: Array


class Answer(NamedTuple):
    pixels: Array
    outputs: List[KnownOutput]
    candidates: List[Detection]  # a detector's


def write_answer(folder: Path, picture: Array, spec: Spec, network: Network, every_value: bool) -> Sequence[Array]:
    """Store the picture and the model's outputs for it, and return those outputs.

    The picture has the network's size, so that no JPEG decoder or resizer has a say in the test.
    """
    pixels = prepare(picture, spec)
    outputs = network(pixels)
    if not all(np.isfinite(output).all() for output in outputs):
        raise KilnError(
            "The model's outputs hold NaN or infinity for the known-answer picture. "
            "In fp16 a layer has overflowed, so choose fp32. Otherwise check the weights."
        )
    kept = [_sample(outputs, index, spec, every_value) for index in range(len(outputs))]
    answer = {
        "outputs": [{"shape": output.shape, "step": output.step, "spread": output.spread} for output in kept],
        "candidates": [
            [found.class_id, round(found.score, 4), [round(value, 2) for value in found.box]]
            for found in (candidates(outputs, spec) if spec.task == "detect" else [])
        ],
    }
    (folder / PICTURE).parent.mkdir(exist_ok=True)
    (folder / PICTURE).write_bytes(
        cv2.imencode(".png", np.ascontiguousarray(pixels if spec.bgr else pixels[:, :, ::-1]))[1].tobytes()
    )
    (folder / _ANSWER).write_text(json.dumps(answer) + "\n")
    np.savez_compressed(folder / _OUTPUTS, *(output.values for output in kept))
    return outputs


def read_answer(folder: Path, spec: Spec) -> Answer:
    answer = json.loads((folder / _ANSWER).read_text())
    with np.load(str(folder / _OUTPUTS)) as stored:
        outputs = [
            KnownOutput(values=stored[f"arr_{index}"], **output) for index, output in enumerate(answer["outputs"])
        ]
    found = [Detection(class_id, score, tuple(box)) for class_id, score, box in answer["candidates"]]
    return Answer(prepare(read_picture(folder / PICTURE), spec), outputs, found)


def candidates(outputs: Sequence[Array], spec: Spec) -> List[Detection]:
    """The best boxes before suppression and the model's own cuts, where a rounding error cannot decide on one."""
    uncut = spec._replace(min_score=0.0, best_class=False, clip=False)
    return decode(outputs, uncut, (spec.width, spec.height), LOWEST_SCORE, nms_threshold=2, limit=CANDIDATES)


def score_floor(found: Sequence[Detection]) -> float:
    """No box that `candidates` left out scores more than this."""
    return found[-1].score if len(found) == CANDIDATES else LOWEST_SCORE


def kept_values(outputs: Sequence[Array], index: int, spec: Spec, step: int) -> Array:
    """Return those of an output's values that a known answer with this step holds."""
    values = _comparable(outputs[index], index, spec)
    return values[:, ::step] if spec.task == "tensors" else values.ravel()[::step]


def sampling_step(size: int, most: int) -> int:
    """Return a step that keeps at most so many of an output's values."""
    step = math.ceil(size / most)
    while math.gcd(step, size) != 1:  # or the same few cells would be taken from each channel
        step += 1
    return step


def _comparable(output: Array, index: int, spec: Spec) -> Array:
    """An output as channels x values, on a scale where errors are alike. Decoded boxes go back to logarithms."""
    if spec.task == "tensors":
        return as_channels(output, tensor_heads(spec)[index], spec)
    if spec.task == "classify":
        return output.reshape(1, -1)
    if spec.outputs == "heads":
        return output.reshape(len(output), -1)
    sizes = np.maximum(output[:, 2:4] - output[:, :2], 0) + 1
    return np.log(np.vstack([sizes.T, np.maximum(output[:, 4], 0) + 1e-3]))


def _sample(outputs: Sequence[Array], index: int, spec: Spec, every_value: bool) -> KnownOutput:
    values, step, spread = _comparable(outputs[index], index, spec), 1, 1e-6
    if spec.task == "detect" and not every_value:
        step = sampling_step(values.size, _SAMPLES)
    elif spec.task == "tensors" and not (every_value or tensor_heads(spec)[index].is_unordered):
        step = sampling_step(values.size, _TENSOR_SAMPLES)
    if values.size:
        spread = max(float(np.sqrt(values.var(axis=1, dtype=np.float64).mean())), 0.1 * float(values.std()), spread)
        if spec.task == "classify":
            spread = max(spread, 0.1 * float(np.abs(values).mean()))
    kept = kept_values(outputs, index, spec, step).astype(np.float32)
    return KnownOutput(outputs[index].shape, step, float(f"{spread:.4g}"), kept)
