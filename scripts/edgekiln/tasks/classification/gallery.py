"""Chooses the pictures that a classifier's report shows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.formats.jpeg import Jpeg
from edgekiln.tasks.classification.accuracy import Answers, forgone_scores
from edgekiln.tasks.classification.folders import UNKNOWN, read_folders
from edgekiln.tasks.thumbnails import thumbnail

_CARDS, _WORST, _CLASSES = 9, 6, 2


class Row(NamedTuple):
    label: str
    original: float | None  # None if the class is not among that model's best few
    shipped: float | None
    is_true: bool


class Card(NamedTuple):
    name: str
    picture: Jpeg
    rows: list[Row]
    change: str  # now wrong, now right, differs, or agrees


class Gallery(NamedTuple):
    cards: list[Card]
    differing: int  # of all the pictures, those whose best class has changed


def choose_cards(dataset: Dataset, labels: Sequence[str], models: Mapping[str, Answers]) -> Gallery:
    """The disagreements in which the float model was surest, and then the first pictures of the set."""
    original, shipped, truths = models["float"], models["shipped"], read_folders(dataset, labels).truths
    differs = original.best != shipped.best
    ranked = np.argsort(-forgone_scores(original, shipped), kind="stable")
    chosen = [*ranked[differs[ranked]][:_WORST], *np.flatnonzero(~differs)][:_CARDS]

    def card(index: int) -> Card:
        truth = int(truths[index])
        before, after = (
            dict(zip(each.classes[index].tolist(), each.scores[index].tolist(), strict=True))
            for each in (original, shipped)
        )
        shown = dict.fromkeys([*list(before)[:_CLASSES], *list(after)[:_CLASSES], *([truth] * (truth != UNKNOWN))])
        rows = [Row(labels[each], before.get(each), after.get(each), each == truth) for each in shown]
        changes = {int(original.best[index]): "now wrong", int(shipped.best[index]): "now right"}
        change = changes.get(truth, "differs") if differs[index] else "agrees"
        return Card(dataset.samples[index].name, thumbnail(dataset.samples[index].picture()), rows, change)

    return Gallery([card(int(index)) for index in chosen], int(differs.sum()))
