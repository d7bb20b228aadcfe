"""Boxes before and after non-maximum suppression, and their IoU."""

from typing import NamedTuple, Tuple

import numpy as np

from ...arrays import Array


class Detection(NamedTuple):
    class_id: int
    score: float
    box: Tuple[float, float, float, float]  # left, top, width, height, in pixels of the picture, unclipped


class Candidates(NamedTuple):
    """Boxes before suppression. A box appears once for each class that passes the threshold."""

    boxes: Array  # centre x, centre y, width, height, as fractions of the network's input
    scores: Array
    classes: Array


def iou(first: Array, second: Array) -> Array:
    """Return the IoU of boxes that have left, top, width and height on their last axis. The other axes broadcast."""
    lows = np.maximum(first[..., :2], second[..., :2])
    highs = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = np.maximum(highs - lows, 0).prod(axis=-1)
    result: Array = shared / np.maximum(first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - shared, 1e-30)
    return result
