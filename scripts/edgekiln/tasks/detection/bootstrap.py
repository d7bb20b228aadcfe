"""AP in each resample of the paired bootstrap."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.tasks.bootstrap import resample_weights as resample_weights
from edgekiln.tasks.detection.matching import IOU_THRESHOLDS, ClassMatches, average_precision

_BLOCK_VALUES = 1 << 18  # detections x samples that are scored at once, which bounds the memory


class Resampled(NamedTuple):
    """AP in each sample. Sample 0 is the set itself. A class has NaN in a sample that holds none of its objects."""

    ap50: Array  # classes x samples
    ap: Array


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
