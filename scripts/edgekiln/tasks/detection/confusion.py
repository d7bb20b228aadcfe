"""Finds labelled classes that the model knows under another id, from where its boxes fall."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from edgekiln.datasets.labels import Truth
from edgekiln.records.verdict import Mismatch
from edgekiln.tasks.detection.overlap import SAME_OBJECT, overlaps

# A model confuses similar classes now and then. A wrong id is wrong nearly every time.
_FEWEST_OBJECTS = 5
_MOST_RIGHT, _LEAST_WRONG = 0.1, 0.7


def find_mismatches(
    truths: Sequence[Sequence[Truth]], confident: Sequence[Sequence[Truth]], labels: Sequence[str]
) -> list[Mismatch]:
    """Compare the labels with the float model's confident boxes. The largest class comes first."""
    located: Counter[int] = Counter()
    found_as: dict[int, Counter[int]] = defaultdict(Counter)
    for objects, boxes in zip(truths, confident, strict=True):
        for truth, row in zip(objects, overlaps(objects, boxes), strict=True):
            classes = sorted({boxes[index].class_id for index in (row >= SAME_OBJECT).nonzero()[0]})
            if classes and not truth.crowd:
                located[truth.class_id] += 1
                found_as[truth.class_id].update(classes)
    mismatches = []
    for class_id, count in located.most_common():
        ((other, wrong),) = found_as[class_id].most_common(1)
        is_wrong = found_as[class_id][class_id] <= _MOST_RIGHT * count and wrong >= _LEAST_WRONG * count
        if count >= _FEWEST_OBJECTS and is_wrong:
            mismatches.append(Mismatch(label=labels[class_id], found_as=labels[other], objects=wrong))
    return mismatches
