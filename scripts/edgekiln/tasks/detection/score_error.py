"""The score error: how far a file's scores are from the float model's, box by box. It needs no labels.

AP moves in steps, when a box crosses a rank or an IoU threshold, and a class with one object counts as much as any
other. This measure is smooth and takes in every box, so it is steady on a few dozen pictures.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.tasks.detection.overlap import SAME_OBJECT, overlaps

# Points of AP50 lost for each per cent of score error. It is an empirical figure: benchmarks/gates.py measures it.
LOSS_PER_SCORE_ERROR = 1 / 3
LOSS_PER_BOX_ERROR = 1 / 4  # the same for AP50:95


def score_error(original: Sequence[Sequence[Detection]], shipped: Sequence[Sequence[Detection]]) -> float:
    """Return the sum of (a - b)² over the sum of a² + b², in per cent, for the scores a and b of paired boxes."""
    pairs = [pair for both in zip(original, shipped, strict=True) for pair in _paired_scores(*both)]
    scores = np.array(pairs).reshape(-1, 2)
    return float(100 * (np.diff(scores) ** 2).sum() / max((scores**2).sum(), 1e-12))


def box_error(original: Sequence[Sequence[Detection]], shipped: Sequence[Sequence[Detection]]) -> float:
    """Return 1 less the IoU of the confident boxes with their nearest partners, in per cent, weighted by score."""
    misses, weights = [0.0], [1e-12]
    for ours, theirs in zip(original, shipped, strict=True):
        for box, nearest in zip(ours, overlaps(ours, theirs).max(axis=1, initial=0), strict=True):
            if nearest >= SAME_OBJECT:
                misses.append(1 - nearest)
                weights.append(box.score**2)
    return float(100 * np.average(misses, weights=weights))


def _paired_scores(original: Sequence[Detection], shipped: Sequence[Detection]) -> Iterator[tuple[float, float]]:
    """Pair boxes of one class that overlap, best first. A box that has no partner is paired with a score of 0."""
    same_class = np.equal.outer([each.class_id for each in original], [each.class_id for each in shipped])
    candidates = np.argwhere(same_class & (overlaps(original, shipped) >= SAME_OBJECT))
    unpaired, unused = dict(enumerate(original)), dict(enumerate(shipped))
    for first, second in candidates.tolist():
        if first in unpaired and second in unused:
            yield unpaired.pop(first).score, unused.pop(second).score
    yield from ((each.score, 0.0) for each in (*unpaired.values(), *unused.values()))
