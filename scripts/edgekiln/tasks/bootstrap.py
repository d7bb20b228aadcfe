"""A paired bootstrap over pictures: every model is scored on the same resamples, so their shared luck cancels."""

import math

import numpy as np

from edgekiln.records.verdict import Interval
from edgekiln.runtime.arrays import Array

RESAMPLES = 400
# With fewer pictures the resamples are too alike, and an interval is narrower than the truth.
FEWEST_PICTURES = 20
MOST_PICTURES = 10_000  # that a message suggests
# A class or a channel has collapsed if it keeps less than this share of its score, in this share of the resamples. The
# second is strict because dozens of them are tested, and it takes about five pictures of a class to reach it.
COLLAPSE, CERTAINTY = 0.5, 0.99


def resample_weights(pictures: int, resamples: int = RESAMPLES) -> Array:
    """Return how often each picture is drawn in each sample, as pictures x samples. The seed is fixed."""
    drawn = np.random.default_rng(0).integers(pictures, size=(resamples, pictures))
    counts = [np.ones(pictures), *(np.bincount(row, minlength=pictures) for row in drawn)]
    return np.array(counts, np.float32).T.copy()


def measured(samples: Array) -> float:
    """Return a figure on the set itself, which is sample 0. If it is undefined there, it is 0."""
    return rounded(float(np.nan_to_num(samples[0])))


def rounded(value: float) -> float:
    return round(value, 2) + 0.0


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
