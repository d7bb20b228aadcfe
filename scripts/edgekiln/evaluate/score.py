"""Runs a detector over pictures and scores it, with the COCO scorer and the settings of Darknet's `map`."""

import contextlib
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgekiln.evaluate.datasets import Dataset, Sample
from edgekiln.evaluate.labels import Truth
from edgekiln.progress import progress
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.decode import SCORE_THRESHOLD, Detection, decode
from edgekiln.runtime.pictures import prepare
from edgekiln.runtime.spec import Spec

SCORE_FLOOR = 0.005
BOXES_A_PICTURE = 100


class Scores(NamedTuple):
    """In points, from 0 to 100."""

    ap50: float
    ap: float  # the mean over overlaps from 0.50 to 0.95
    ap50_by_class: dict[int, float]  # of the classes that have objects


def detect_all(network: Network, spec: Spec, dataset: Dataset, threads: int = 1) -> list[list[Detection]]:
    """Each picture's detections, through the code that prepares and decodes on the device."""

    def detect(sample: Sample) -> list[Detection]:
        picture = sample.picture()
        size = picture.shape[1], picture.shape[0]
        return decode(network(prepare(picture, spec)), spec, size, SCORE_FLOOR, limit=BOXES_A_PICTURE)

    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(detect, dataset.samples), len(dataset.samples), "pictures scored"))


def as_truth(detections: Sequence[Sequence[Detection]]) -> list[list[Truth]]:
    """One detector's confident boxes, as the truth to score another's agreement against."""
    return [[Truth(each.class_id, each.box) for each in found if each.score > SCORE_THRESHOLD] for found in detections]


def score(truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]) -> Scores:
    """Score one list of detections a picture. With no true object, every score is 0."""
    classes = sorted({truth.class_id for found in truths for truth in found if not truth.crowd})
    if not classes:
        return Scores(0.0, 0.0, {})
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(_coco(truths, classes), _coco(detections, classes), "bbox")
        scorer.params.areaRng, scorer.params.maxDets = [[0, float("inf")]], [BOXES_A_PICTURE]
        scorer.evaluate()
        scorer.accumulate()
    precision = 100 * scorer.eval["precision"][..., 0, 0].mean(axis=1)  # overlap x class
    by_class = dict(zip(classes, map(float, precision[0]), strict=True))
    return Scores(float(np.mean(precision[0])), float(np.mean(precision)), by_class)


def _coco(pictures: Sequence[Sequence[Truth | Detection]], classes: list[int]) -> COCO:
    annotations: list[dict[str, Any]] = []
    for picture, found in enumerate(pictures):
        for each in found:
            extra = {"iscrowd": each.crowd} if isinstance(each, Truth) else {"score": each.score}
            area = max(each.box[2] * each.box[3], 0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": picture,
                    "category_id": each.class_id,
                    "bbox": list(each.box),
                    "area": area,
                    **extra,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": picture} for picture in range(len(pictures))],
        "categories": [{"id": class_id} for class_id in classes],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
