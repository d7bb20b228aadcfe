"""Runs a detector over pictures and scores it, with the COCO scorer and the settings of its trainer's own scorer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from edgekiln.datasets.dataset import Dataset, Sample
from edgekiln.datasets.labels import Truth
from edgekiln.progress import progress
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD, decode
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.detection.bootstrap import resample, resample_weights
from edgekiln.tasks.detection.matching import BOXES_A_PICTURE, match

SCORE_FLOOR = 0.005
_PYTORCH_SCORE_FLOOR = 0.001


class Scores(NamedTuple):
    """In points, from 0 to 100."""

    ap50: float
    ap: float  # the mean over overlaps from 0.50 to 0.95
    ap50_by_class: dict[int, float]  # of the classes that have objects


def detect_all(network: Network, spec: Spec, dataset: Dataset, threads: int = 1) -> list[list[Detection]]:
    """Each picture's detections, through the code that prepares and decodes on the device."""
    floor = SCORE_FLOOR if spec.format == 1 else _PYTORCH_SCORE_FLOOR

    def detect(sample: Sample) -> list[Detection]:
        picture = sample.picture()
        size = picture.shape[1], picture.shape[0]
        return decode(network(prepare(picture, spec)), spec, size, floor, limit=spec.max_boxes or BOXES_A_PICTURE)

    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(detect, dataset.samples), len(dataset.samples), "pictures scored"))


def as_truth(detections: Sequence[Sequence[Detection]]) -> list[list[Truth]]:
    """One detector's confident boxes, as the truth to score another's agreement against."""
    return [[Truth(each.class_id, each.box) for each in found if each.score > SCORE_THRESHOLD] for found in detections]


def score(truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]) -> Scores:
    """Score one list of detections a picture. With no true object, every score is 0."""
    matches = match(truths, detections)
    if not matches:
        return Scores(0.0, 0.0, {})
    ap50, ap = resample(matches, resample_weights(len(truths), resamples=0))
    return Scores(float(ap50.mean()), float(ap.mean()), dict(zip(matches, ap50[:, 0].tolist(), strict=True)))
