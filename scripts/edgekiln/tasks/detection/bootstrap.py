"""A paired bootstrap over pictures: every model is scored on the same resamples, so their shared luck cancels."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgekiln.records.verdict import Interval
from edgekiln.runtime.arrays import Array
from edgekiln.tasks.detection.matching import IOU_THRESHOLDS, ClassMatches, average_precision

RESAMPLES = 400
# With fewer pictures the resamples are too alike, and an interval is narrower than the truth.
FEWEST_PICTURES = 20
MOST_PICTURES = 10_000  # that a message suggests
_BLOCK_VALUES = 1 << 18  # detections x samples that are scored at once, which bounds the memory


class Resampled(NamedTuple):
    """AP in each sample. Sample 0 is the set itself. A class has NaN in a sample that holds none of its objects."""

    ap50: Array  # classes x samples
    ap: Array


def resample_weights(pictures: int, resamples: int = RESAMPLES) -> Array:
    """Return how often each picture is drawn in each sample, as pictures x samples. The seed is fixed."""
    drawn = np.random.default_rng(0).integers(pictures, size=(resamples, pictures))
    counts = [np.ones(pictures), *(np.bincount(row, minlength=pictures) for row in drawn)]
    return np.array(counts, np.float32).T.copy()


def resample(matches: Mapping[int, ClassMatches], weights: Array, *, ap50_only: bool = False) -> Resampled:
    """Score every class in every sample. With `ap50_only`, `ap` repeats `ap50`."""
    thresholds, samples = 1 if ap50_only else len(IOU_THRESHOLDS), weights.shape[1]
    result = np.empty((len(matches), thresholds, samples))
    for scores, of_class in zip(result, matches.values(), strict=True):
        block = max(_BLOCK_VALUES // max(len(of_class.pictures), 1), 1)
        for start in range(0, samples, block):
            scores[:, start : start + block] = average_precision(
                of_class, weights[:, start : start + block], thresholds
            )
    return Resampled(result[:, 0], result.mean(axis=1))


def class_mean(by_class: Array) -> Array:
    """Return each sample's mean over the classes that it has objects of, or NaN if there are none."""
    present = np.isfinite(by_class).sum(axis=0)
    return np.where(present > 0, np.nansum(by_class, axis=0) / np.maximum(present, 1), np.nan)


def interval(values: Array) -> Interval:
    """Return the 95% percentile interval of a figure, given in each sample, widened to hold the measured value."""
    known = values[np.isfinite(values)]
    if not known.size:
        return [0.0, 0.0]
    low, high = np.percentile(known, [2.5, 97.5])
    return [round(float(end), 2) + 0.0 for end in (min(low, known[0]), max(high, known[0]))]


def is_settled(ends: Interval, limit: float, pictures: int) -> bool:
    """Return whether an interval can be trusted, and lies on one side of a limit."""
    return pictures >= FEWEST_PICTURES and not ends[0] <= limit < ends[1]


def pictures_to_settle(value: float, ends: Interval, limit: float, pictures: int) -> int | None:
    """Return about how many pictures would take the limit out of the interval, or None for over MOST_PICTURES.

    An interval narrows with the square root of the number of pictures.
    """
    reach = ends[1] - value if value <= limit else value - ends[0]
    needed = max(pictures * (reach / max(abs(value - limit), 1e-6)) ** 2, pictures + 1, FEWEST_PICTURES)
    step = 10 ** max(int(math.log10(needed)) - 1, 1)
    return math.ceil(needed / step) * step if needed <= MOST_PICTURES else None
