"""How the shipped file's boxes in one picture differ from the float model's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
from edgekiln.tasks.detection.overlap import SAME_OBJECT, overlaps


class Stray(NamedTuple):
    """A box that one side shows and the other does not."""

    found: Detection
    other_score: float  # what the other side gave it, below the threshold; 0 if it has no such box

    @property
    def gap(self) -> float:
        return self.found.score - self.other_score


class Difference(NamedTuple):
    lost: list[Stray]
    added: list[Stray]
    matched: int
    least_overlap: float  # among the matched boxes
    score_shift: float  # the largest among them

    @property
    def severity(self) -> tuple[float, float]:
        """A confident box that vanishes counts for more than one that slips under the threshold, or one that moves."""
        return sum(stray.gap for stray in self.lost + self.added), 1 - self.least_overlap + self.score_shift


def shown(detections: Sequence[Detection]) -> list[Detection]:
    """The boxes that `detect` draws on the device. One that overflowed, as in a failed build, has no place."""
    return [each for each in detections if each.score > SCORE_THRESHOLD and all(map(math.isfinite, each.box))]


def compare_boxes(original: Sequence[Detection], shipped: Sequence[Detection]) -> Difference:
    """Both lists are best first, and include the boxes with low scores."""
    spare, lost, pairs = shown(shipped), [], []
    for found in shown(original):
        if twin := _twin(found, spare):
            spare.remove(twin)
            pairs.append((found, twin))
        else:
            lost.append(_stray(found, shipped))
    return Difference(
        lost=lost,
        added=[_stray(found, original) for found in spare],
        matched=len(pairs),
        least_overlap=min((overlaps([one], [other]).item() for one, other in pairs), default=1.0),
        score_shift=max((abs(one.score - other.score) for one, other in pairs), default=0.0),
    )


def _stray(found: Detection, others: Sequence[Detection]) -> Stray:
    twin = _twin(found, [each for each in others if each.score <= SCORE_THRESHOLD])
    return Stray(found, twin.score if twin else 0.0)


def _twin(found: Detection, others: Sequence[Detection]) -> Detection | None:
    rivals = [each for each in others if each.class_id == found.class_id]
    (row,) = overlaps([found], rivals)
    return rivals[row.argmax()] if row.max(initial=0) >= SAME_OBJECT else None
