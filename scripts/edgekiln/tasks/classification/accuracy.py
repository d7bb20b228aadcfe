"""A shipped classifier's answers beside the float model's, as the figures that the gate judges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.verdict import ClassifierAccuracy, ClassScores, Mismatch, TopScores
from edgekiln.runtime.arrays import Array
from edgekiln.tasks.bootstrap import CERTAINTY, COLLAPSE, interval, measured, resample_weights, rounded
from edgekiln.tasks.classification.folders import UNKNOWN, read_folders
from edgekiln.tasks.running import has_variety

KEPT_CLASSES = 10  # of each picture
_TOP = 5
# A model confuses similar classes now and then. A wrong id is wrong nearly every time.
_FEWEST_PICTURES, _MOST_RIGHT, _LEAST_WRONG = 5, 0.1, 0.7


class Answers(NamedTuple):
    """One model's best classes, as pictures x ranks."""

    classes: Array
    scores: Array

    @staticmethod
    def from_json(pictures: Sequence[Any]) -> "Answers":
        table = np.array(pictures, np.float64)
        return Answers(table[:, :, 0].astype(int), table[:, :, 1])

    @property
    def best(self) -> Array:
        return self.classes[:, 0]

    def score_of(self, classes: Array) -> Array:
        """Return each picture's score for one class. A class that was not kept counts as 0."""
        result: Array = (self.scores * (self.classes == classes[:, None])).sum(axis=1)
        return result

    def is_constant(self) -> bool:
        return bool((self.classes[:, 0] == self.classes[0, 0]).all() and np.ptp(self.scores, axis=0).max() < 1e-7)


class _Scored:
    """Several models against one truth, on the same resamples of the pictures that have one."""

    def __init__(self, truths: Array, models: Mapping[str, Answers]) -> None:
        known = truths != UNKNOWN
        self.truths, self.draws = truths[known], resample_weights(int(known.sum()))
        self.hits = {name: each.classes[known] == self.truths[:, None] for name, each in models.items()}
        self.top1 = {name: 100 * (hits[:, 0] @ self.draws) / len(hits) for name, hits in self.hits.items()}

    def overall(self, name: str) -> TopScores:
        scores, hits = TopScores(top1=measured(self.top1[name])), self.hits[name]
        if hits.shape[1] > _TOP:
            scores["top5"] = rounded(100 * float(hits[:, :_TOP].any(axis=1).mean()))
        return scores

    def classes(self, labels: Sequence[str]) -> tuple[list[ClassScores], list[ClassScores]]:
        """Return the rows of all classes that have pictures, and those of the classes that have collapsed."""
        rows, collapsed = [], []
        for class_id in np.unique(self.truths):
            own = self.truths == class_id
            right = {name: hits[own, 0] @ self.draws[own] for name, hits in self.hits.items()}
            top1 = {name: measured(100 * counts.astype(np.float64) / own.sum()) for name, counts in right.items()}
            row = ClassScores(
                label=labels[class_id], objects=int(own.sum()), float=top1["float"], shipped=top1["shipped"]
            )
            if "replaced" in top1:
                row["replaced"] = top1["replaced"]
            rows.append(row)
            if (right["shipped"] < COLLAPSE * right["float"]).mean() >= CERTAINTY:
                collapsed.append(row)
        return rows, collapsed


def compare(dataset: Dataset, labels: Sequence[str], models: Mapping[str, Answers]) -> ClassifierAccuracy:
    """Score `float` and `shipped`, and `replaced` if activations were replaced.

    Where no folder is a class, the float model's best class is the truth, and the loss is in points of agreement.
    """
    folders, original, shipped = read_folders(dataset, labels), models["float"], models["shipped"]
    labelled, agreed = folders.paired_by is not None, _Scored(original.best, models)
    scored = _Scored(folders.truths, models) if labelled else agreed
    classes, collapsed = scored.classes(labels)
    loss = scored.top1["float"] - scored.top1["shipped"]
    accuracy = ClassifierAccuracy(
        task="classify",
        pictures=len(dataset.samples),
        scored=len(scored.truths),
        labelled=labelled,
        altered=dataset.altered,
        float=scored.overall("float"),
        shipped=scored.overall("shipped"),
        loss=measured(loss),
        estimated_loss=rounded(100 * float(forgone_scores(original, shipped).mean())),
        agreement=measured(agreed.top1["shipped"]),
        intervals={
            "top1": interval(scored.top1["shipped"]),
            "loss": interval(loss),
            "agreement": interval(agreed.top1["shipped"]),
        },
        classes=classes,
        collapsed=collapsed if labelled else [],
        collapsed_in_agreement=agreed.classes(labels)[1],
        mismatches=_mismatches(folders.truths, original.best, labels),
        paired_by=folders.paired_by,
        unmatched_folders=folders.unmatched,
        float_classes=len(set(original.best.tolist())),
        constant=has_variety(dataset) and original.is_constant(),
        shipped_constant=has_variety(dataset) and shipped.is_constant(),
    )
    if "replaced" in models:
        replacement, int8 = (
            scored.top1["float"] - scored.top1["replaced"],
            scored.top1["replaced"] - scored.top1["shipped"],
        )
        accuracy["replaced"] = scored.overall("replaced")
        accuracy["replacement_loss"], accuracy["int8_loss"] = measured(replacement), measured(int8)
        accuracy["intervals"] |= {"replacement_loss": interval(replacement), "int8_loss": interval(int8)}
    return accuracy


def forgone_scores(original: Answers, shipped: Answers) -> Array:
    """Return, for each picture, the float model's best score less its score for the shipped file's best class.

    If its scores are the chances of being right, their mean is the expected loss of top-1. A flip between two close
    classes costs little, so this is far steadier than a count of the pictures that turn wrong.
    """
    result: Array = (original.scores[:, 0] - original.score_of(shipped.best)).clip(0, 1)
    return result


def _mismatches(truths: Array, best: Array, labels: Sequence[str]) -> list[Mismatch]:
    mismatches = []
    for class_id, count in Counter(truths[truths != UNKNOWN].tolist()).most_common():
        found = Counter(best[truths == class_id].tolist())
        ((other, wrong),) = found.most_common(1)
        if count >= _FEWEST_PICTURES and found[class_id] <= _MOST_RIGHT * count and wrong >= _LEAST_WRONG * count:
            mismatches.append(Mismatch(label=labels[class_id], found_as=labels[other], objects=wrong))
    return mismatches
