"""What the decoder cares about in a head: which values, which cells and which range."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.decode import decode
from edgekiln.runtime.spec import Head, Spec

_BOX = 4.0  # a box that is 10% too wide counts like a score that goes from 0.5 to 0.6
_ANY_CLASS = 0.01  # keeps classes that the pictures lack from counting for nothing
_ANY_CELL = 1e-4  # the same for pictures without objects
_BACKGROUND = 0.5  # the share of the fit that goes to all cells alike
_UNREAD = 0.1  # the same, within a part of a head
_LOGIT_LIMIT = 7.9  # beyond it a logistic is within 0.0004 of 0 or 1
_FAINTEST, _MOST_BOXES = 0.005, 100
_FAINT_SHARE = 0.005  # the demo has a tenth of this, and small COCO models ten times as much
_LEAST_OBJECTS = 20  # to tell that from


def error_costs(output: Array, head: Head, spec: Spec, box: float = _BOX, classes: float = 1) -> Array:
    """For each value of a head, what a small squared error in it costs the detections.

    Scores cost their Fisher information. Boxes cost their error relative to the anchor, where there is an object.
    `box` and `classes` say how much each counts beside objectness.
    """
    fields = output.reshape(len(head.anchors), -1, *output.shape[1:])
    chance = _chances(fields, head)
    spread = chance * (1 - chance)
    present = chance[:, head.box_fields, None] + _ANY_CELL
    costs = classes * present * (spread + _ANY_CLASS)
    costs[:, head.box_fields] = spread[:, head.box_fields] + _ANY_CELL

    cell = np.array([spec.width / output.shape[2], spec.height / output.shape[1]])
    reach = (head.scale_x_y * cell / np.maximum(head.anchors, 1))[:, :, None, None]
    every = head.box_fields // 4  # a Gaussian head has an uncertainty after each coordinate
    centre, size = slice(0, 2 * every, every), slice(2 * every, 4 * every, every)
    costs[:, centre] = box * present * (2 * reach * spread[:, centre]) ** 2
    costs[:, size] = box * present
    if head.new_coords and not head.logistic:  # the costs above are those of the logits
        costs /= np.maximum(spread, 0.01) ** 2
    result: Array = costs.reshape(output.shape)
    return result


def attention(outputs: Sequence[Array], spec: Spec) -> Array:
    """A map of where the float model sees objects, blurred by a cell of each head, at the finest head's size."""
    size = max(output.shape[:0:-1] for output in outputs)
    total = np.zeros(size[::-1], np.float32)
    for output, head in zip(outputs, spec.heads, strict=True):
        objectness = output.reshape(len(head.anchors), -1, *output.shape[1:])[:, head.box_fields].max(axis=0)
        total += cv2.resize(cv2.GaussianBlur(np.sqrt(_chances(objectness, head)), (3, 3), 0.6), size)
    return total


def cell_weights(seen: Array, height: int, width: int) -> Array:
    """How much each cell of a layer counts in its fit, from the picture's `attention`. They average 1."""
    weights = cv2.resize(seen, (width, height), interpolation=cv2.INTER_AREA).ravel().astype(np.float64) + 1e-6
    result: Array = _BACKGROUND + (1 - _BACKGROUND) * weights / weights.mean()
    return result


def parts(cells: Array, head: Head) -> tuple[Array, Array]:
    """Split a head, given as channels x cells. Returns each channel's part, and how much each part needs each cell.

    An anchor's box and classes are read only where it sees an object. Objectness matters where it is in doubt.
    """
    count = len(head.anchors)
    present = _chances(cells.reshape(count, -1, cells.shape[1])[:, head.box_fields], head)
    needs = np.vstack([present, np.sqrt(present * (1 - present)).mean(axis=0)]) + _ANY_CELL
    belongs = np.arange(count).repeat(len(cells) // count)
    belongs[objectness_rows(head, len(cells))] = count
    return belongs, needs / needs.mean(axis=1, keepdims=True) + _UNREAD


def objectness_rows(head: Head, channels: int) -> Array:
    result: Array = np.arange(channels) % (channels // len(head.anchors)) == head.box_fields
    return result


def box_scores(outputs: Sequence[Array], spec: Spec) -> list[float]:
    """The scores of the boxes that an evaluation would count in one picture."""
    return [box.score for box in decode(outputs, spec, (spec.width, spec.height), _FAINTEST, limit=_MOST_BOXES)]


def is_sure(scores: Sequence[float]) -> bool:
    """Whether a model can do without the scores that half the usual range of logits would cut off.

    A score is the chance that a box is right, so a sum of scores is a number of objects.
    """
    floor = sigmoid(np.array(-_LOGIT_LIMIT / 2))
    total = sum(scores)
    return bool(total >= _LEAST_OBJECTS and sum(score for score in scores if score < floor) < _FAINT_SHARE * total)


def useful_limit(head: Head, peak: float, sure: bool) -> float:
    """The largest magnitude that a head must hold. Its resolution matters more than logits far from 0."""
    return peak if head.kind == "region" else min(peak, _LOGIT_LIMIT / 2 if sure else _LOGIT_LIMIT)


def _chances(values: Array, head: Head) -> Array:
    return values.clip(0, 1) if head.new_coords and not head.logistic else sigmoid(values)
