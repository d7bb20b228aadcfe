"""Matches detections to objects once, so that AP can be computed for any resampling of the pictures."""

import contextlib
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgekiln.datasets.labels import Truth
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.boxes import Detection

BOXES_A_PICTURE = 100
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALL_LEVELS = np.linspace(0, 1, 101)


class ClassMatches(NamedTuple):
    """One class's detections in all pictures, best first."""

    objects: Array  # how many each picture holds
    pictures: Array  # for each detection, its picture's index
    hits: Array  # IoU thresholds x detections: whether it found an object
    ignored: Array  # IoU thresholds x detections: whether it lies on a crowd, and so is neither right nor wrong


def match(truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]) -> dict[int, ClassMatches]:
    """Match one list of detections a picture by COCO's rules. The result has the classes that have objects."""
    objects: dict[int, Array] = defaultdict(lambda: np.zeros(len(truths), np.float32))
    for picture, in_picture in enumerate(truths):
        for truth in in_picture:
            if not truth.crowd:
                objects[truth.class_id][picture] += 1
    rows = [
        (picture, detection)
        for picture, in_picture in enumerate(detections)
        for detection in in_picture
        if detection.class_id in objects
    ]
    hits, ignored = _match_rows(truths, rows)
    pictures = np.array([picture for picture, _ in rows], int)
    classes = np.array([detection.class_id for _, detection in rows], int)
    order = np.lexsort((np.array([-detection.score for _, detection in rows]), classes))
    matches = {}
    for class_id in sorted(objects):
        ranked = order[slice(*np.searchsorted(classes[order], [class_id, class_id + 1]))]
        matches[class_id] = ClassMatches(objects[class_id], pictures[ranked], hits[:, ranked], ignored[:, ranked])
    return matches


def average_precision(matches: ClassMatches, weights: Array, thresholds: int = len(IOU_THRESHOLDS)) -> Array:
    """Compute COCO's 101-point AP, in points, at the first few IoU thresholds.

    `weights` is pictures x samples, and says how often each picture counts in each sample. The result is thresholds x
    samples, with NaN for a sample that holds no object of the class.
    """
    objects = (matches.objects @ weights).astype(np.float64)
    result = np.zeros((thresholds, weights.shape[1]))
    # Precision rises only at a hit, so the detections after the last hit change nothing.
    last = np.flatnonzero(matches.hits[:thresholds].any(axis=0)).max(initial=-1) + 1
    counts = weights[matches.pictures[:last]]
    ranks = counts.cumsum(axis=0)
    for row, hit, ignored in zip(result, matches.hits[:, :last], matches.ignored[:, :last], strict=False):
        true_positives, reported = counts[hit].cumsum(axis=0), ranks[hit]
        if ignored.any():
            on_crowds = np.vstack([np.zeros_like(counts[:1]), counts[ignored].cumsum(axis=0)])
            reported -= on_crowds[ignored.cumsum()[hit]]
        precision = np.maximum.accumulate((true_positives / np.maximum(reported, 1))[::-1])[::-1]
        levels = _levels_reached(true_positives / np.maximum(objects, 1))
        row[:] = (np.diff(levels, axis=0, prepend=0) * precision).sum(axis=0) * 100 / len(_RECALL_LEVELS)
    return np.where(objects > 0, result, np.nan)


def _levels_reached(recall: Array) -> Array:
    """Count the recall levels at or below each value, as a search would, but several times faster."""
    nearest = (100 * recall + 0.5).astype(np.intp)
    reached: Array = nearest + (recall >= _RECALL_LEVELS[nearest])
    return reached


def _match_rows(truths: Sequence[Sequence[Truth]], rows: Sequence[tuple[int, Detection]]) -> tuple[Array, Array]:
    """Return `hits` and `ignored` for all rows. pycocotools is slow, so it sees only those that could match."""
    present = {(picture, truth.class_id) for picture, in_picture in enumerate(truths) for truth in in_picture}
    candidates = [
        _annotation(number, picture, detection, score=detection.score)
        for number, (picture, detection) in enumerate(rows, 1)
        if (picture, detection.class_id) in present and math.isfinite(sum(detection.box))
    ]
    objects = ((picture, truth) for picture, in_picture in enumerate(truths) for truth in in_picture)
    annotations = [
        _annotation(number, picture, truth, iscrowd=truth.crowd) for number, (picture, truth) in enumerate(objects, 1)
    ]
    hits, ignored = np.zeros((2, len(IOU_THRESHOLDS), len(rows)), bool)
    with contextlib.redirect_stdout(io.StringIO()):
        # Each pair of a picture and a class is given as a picture of its own, so that no empty pair is visited.
        pairs = {pair: number for number, pair in enumerate(sorted(present))}
        scorer = COCOeval(_coco(annotations, pairs), _coco(candidates, pairs), "bbox")
        scorer.params.areaRng, scorer.params.maxDets = [[0, math.inf]], [BOXES_A_PICTURE]
        scorer.evaluate()
    for result in filter(None, scorer.evalImgs):
        indices = np.array(result["dtIds"], int) - 1
        ignored[:, indices] = result["dtIgnore"]
        hits[:, indices] = (result["dtMatches"] > 0) & ~ignored[:, indices]
    return hits, ignored


def _annotation(number: int, picture: int, item: Truth | Detection, **more: object) -> dict[str, Any]:
    area = max(item.box[2] * item.box[3], 0)
    return {"id": number, "pair": (picture, item.class_id), "bbox": list(item.box), "area": area, **more}


def _coco(annotations: list[dict[str, Any]], pairs: dict[tuple[int, int], int]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in pairs.values()],
        "categories": [{"id": 0}],
        "annotations": [each | {"image_id": pairs[each["pair"]], "category_id": 0} for each in annotations],
    }
    coco.createIndex()
    return coco
