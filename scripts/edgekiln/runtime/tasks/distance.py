"""How far an output of unknown meaning is from the expected one, on one picture.

A distance is the rms difference, as a fraction of how much the expected values vary within their channels. An output
that is dead or constant has 1 or more.
"""

import numpy as np

from ..arrays import Array
from .channels import find_probabilities, weigh_channels
from .tensors import TensorHead

_FEWEST_VALUES = 8  # of a channel, for it to have a spread of its own
_PAIRED_ROWS = 200
_KEPT_PAIRS = 0.8  # NMS may rightly keep another box of a cluster, so the worst pairs are left out
_RAREST_CATEGORIES = 0.05
_LOGIT_RANGE = 1e-6, 1 - 1e-3  # what float16 can still tell apart


def distance(found: Array, expected: Array, head: TensorHead, least_spread: float = 0.0) -> float:
    """Compare two outputs, given as channels x values. Probabilities count as having at least `least_spread`."""
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    if not head.is_unordered:
        return _aligned_distance(found, expected, head, least_spread)
    if head.ranked:  # rows of zeros fill a table up to its fixed length
        found, expected = found[:, found.any(axis=0)], expected[:, expected.any(axis=0)]
    counts = sorted((found.shape[1], expected.shape[1]))
    if not counts[0]:
        return float(counts[1] > 0)
    # One row may rightly fall on the other side of the model's own threshold.
    missing = max(counts[1] - counts[0] - 1, 0) / counts[1]
    found, expected = _paired_rows(found, expected)
    return max(missing, _aligned_distance(found, expected, head, least_spread))


def _paired_rows(found: Array, expected: Array) -> Array:
    """Pair the first rows of the shorter list with their nearest in the longer, since close scores change places."""
    scale = np.maximum(np.abs(expected).max(axis=1, keepdims=True), 1e-30)
    shorter, longer = sorted((found, expected), key=lambda rows: rows.shape[1])
    shorter = shorter[:, : min(_PAIRED_ROWS, (shorter.shape[1] + 1) // 2 + _FEWEST_VALUES)]  # the last may be cut off
    gaps = np.array([(((longer - row[:, None]) / scale) ** 2).sum(axis=0) for row in shorter.T])
    kept = np.argsort(gaps.min(axis=1), kind="mergesort")[: max(1, int(_KEPT_PAIRS * len(gaps)))]
    shorter, nearest = shorter[:, kept], longer[:, gaps.argmin(axis=1)[kept]]
    return np.array([nearest, shorter] if longer is found else [shorter, nearest])


def _aligned_distance(found: Array, expected: Array, head: TensorHead, least_spread: float) -> float:
    if head.is_categorical:
        commonest = np.unique(expected, return_counts=True)[1].max() / expected.size
        return float((found != expected).mean() / max(1 - commonest, _RAREST_CATEGORIES))
    if expected.shape[1] < _FEWEST_VALUES and not head.is_unordered:
        found, expected = found.reshape(1, -1), expected.reshape(1, -1)
    probabilities = find_probabilities(expected.min(axis=1), expected.max(axis=1))
    errors, variances = ((found - expected) ** 2).mean(axis=1), _variances(expected)
    if expected.shape[1] < _FEWEST_VALUES:  # a lone number may be near 0 by chance
        variances = np.maximum(variances, np.maximum((expected**2).mean(axis=1), least_spread**2))
    variances = np.where(probabilities, np.maximum(variances, least_spread**2), variances)
    ratios = [weights @ errors / (weights @ variances) for weights in weigh_channels(probabilities, variances)]
    if probabilities.any():
        # Where a map is nearly empty, or has one doubtful spot, a small error in the logits is a large share of it.
        ours, theirs = _logits(found[probabilities]), _logits(expected[probabilities])
        if theirs.std() > 0:
            ratios[0] = min(ratios[0], ((ours - theirs) ** 2).mean() / _variances(theirs).mean())
    return float(np.sqrt(np.max(ratios)))


def _variances(values: Array) -> Array:
    result: Array = np.maximum(values.var(axis=1), 0.01 * (values**2).mean(axis=1) + 1e-12)
    return result


def _logits(probabilities: Array) -> Array:
    clipped = probabilities.clip(*_LOGIT_RANGE)
    result: Array = np.log(clipped / (1 - clipped))
    return result
