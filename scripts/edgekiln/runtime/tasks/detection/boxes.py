"""Boxes before and after non-maximum suppression, and their IoU."""

from typing import NamedTuple, Tuple

import numpy as np

from ...arrays import Array


class Detection(NamedTuple):
    class_id: int
    score: float
    box: Tuple[float, float, float, float]  # left, top, width, height, in pixels of the picture


class Candidates(NamedTuple):
    """Boxes before suppression. A box appears once for each class that passes the threshold."""

    boxes: Array  # centre x, centre y, width, height, as fractions of the network's input
    scores: Array
    classes: Array


def over_threshold(boxes: Array, scores: Array, threshold: float, best_class: bool) -> Candidates:
    """Return the candidates among boxes whose scores are given as boxes x classes."""
    passed = scores > threshold
    if best_class:
        passed &= np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    box, class_ids = np.nonzero(passed)
    return Candidates(boxes[box], scores[box, class_ids], class_ids)


def iou(first: Array, second: Array) -> Array:
    """Return the IoU of boxes that have left, top, width and height on their last axis. The other axes broadcast."""
    lows = np.maximum(first[..., :2], second[..., :2])
    highs = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = np.maximum(highs - lows, 0).prod(axis=-1)
    result: Array = shared / np.maximum(first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - shared, 1e-30)
    return result
