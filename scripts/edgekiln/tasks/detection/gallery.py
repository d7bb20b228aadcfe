"""Chooses the pictures that a report shows, and draws both models' boxes on them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2

from edgekiln.datasets.dataset import Sample
from edgekiln.formats.jpeg import SIDE, Jpeg, embed, fit_page
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
from edgekiln.runtime.tasks.detection.draw import draw
from edgekiln.tasks.detection.accuracy import Detections
from edgekiln.tasks.detection.differences import Difference, Stray, compare_boxes, shown

_PAIRS = 6
_WORST = 3
_VISIBLE_DRIFT = 0.02  # below this, two drawings look the same
_MARK, _MARK_EDGE = (40, 30, 230), (255, 255, 255)


class Pair(NamedTuple):
    name: str
    original: Jpeg
    shipped: Jpeg
    difference: Difference


class Gallery(NamedTuple):
    worst: list[Pair]
    ordinary: list[Pair]
    differing: int  # of all the pictures, those in which a box is lost or added
    threshold: float = SCORE_THRESHOLD  # of the boxes that are drawn


def choose_pairs(
    samples: Sequence[Sample], original: Detections, shipped: Detections, labels: Sequence[str]
) -> Gallery:
    """The worst disagreements, and then the first pictures that have boxes. None is chosen for looking good."""
    differences = [compare_boxes(before, after) for before, after in zip(original, shipped, strict=True)]
    ranked = sorted(range(len(samples)), key=lambda index: differences[index].severity, reverse=True)
    worst = [index for index in ranked if differences[index].severity > (0, _VISIBLE_DRIFT)][:_WORST]
    others = sorted(set(range(len(samples))) - set(worst), key=lambda index: (not shown(original[index]), index))

    def pair(index: int) -> Pair:
        picture, difference = samples[index].picture(), differences[index]
        before = _drawn(picture, original[index], difference.added, labels)
        after = _drawn(picture, shipped[index], difference.lost, labels)
        return Pair(samples[index].name, before, after, difference)

    return Gallery(
        worst=[pair(index) for index in worst],
        ordinary=[pair(index) for index in others[: _PAIRS - _WORST]],
        differing=sum(bool(each.lost or each.added) for each in differences),
    )


def _drawn(picture: Array, found: Sequence[Detection], missing: Sequence[Stray], labels: Sequence[str]) -> Jpeg:
    """Boxes are drawn after resizing, so that their letters stay sharp."""
    canvas, scale = fit_page(picture), SIDE / max(picture.shape[:2])
    for stray in missing:
        _mark(canvas, _scaled(stray.found, scale))
    return embed(draw(canvas, [_scaled(each, scale) for each in shown(found)], labels))


def _scaled(found: Detection, scale: float) -> Detection:
    left, top, width, height = found.box
    return found._replace(box=(left * scale, top * scale, width * scale, height * scale))


def _mark(canvas: Array, found: Detection) -> None:
    """A ring where the other side has a box. A broken model's boxes can be of any size, so it is kept in view."""
    left, top, width, height = found.box
    x1, x2 = (min(max(x, 0), canvas.shape[1]) for x in (left, left + width))
    y1, y2 = (min(max(y, 0), canvas.shape[0]) for y in (top, top + height))
    centre = round((x1 + x2) / 2), round((y1 + y2) / 2)
    radii = round(abs(x2 - x1) / 2) + 8, round(abs(y2 - y1) / 2) + 8
    for colour, line in ((_MARK_EDGE, 6), (_MARK, 3)):
        cv2.ellipse(canvas, centre, radii, 0, 0, 360, colour, line, cv2.LINE_AA)
