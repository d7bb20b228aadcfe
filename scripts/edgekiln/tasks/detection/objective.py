"""What a quantizer must preserve in anchor heads: which values, which cells and which range."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.detection.boxes import Detection, iou
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD, decode
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.objective import Objective

_BOX = 4.0  # a box that is 10% too wide counts like a score that goes from 0.5 to 0.6
# Loss weights in distillation. Box error dominates, because class scores converge unaided.
_DISTILLED_BOX, _DISTILLED_CLASSES = 200.0, 0.1
_ANY_CLASS = 0.01  # a floor on the cost of a class that the pictures lack
_ANY_CELL = 1e-4  # the same for pictures without objects
_UNREAD = 0.1  # a floor on the weight of a cell in which a group of channels is not read
_LOGIT_LIMIT = 7.9  # beyond it a logistic is within 0.0004 of 0 or 1
_EVALUATED_SCORE, _COMPARED_SCORE, _MOST_BOXES = 0.005, 0.02, 100
_LOW_SCORE_SHARE = 0.005  # the demo has a tenth of this, and small COCO models ten times as much
_LEAST_OBJECTS = 20  # to measure that share on
_EDGE = 0.02  # of a cell: how near its edge a centre is asked to go

Predictions = Sequence[Sequence[Detection]]


def make_objective(spec: Spec) -> Objective:
    return _AnchorObjective(spec)


class _AnchorObjective(Objective):
    def __init__(self, spec: Spec) -> None:
        self.spec, self.heads = spec, anchor_heads(spec)
        self.head_of = {head.output: head for head in self.heads}

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        return [_error_costs(output, head, self.spec) for output, head in zip(outputs, self.heads, strict=True)]

    def saliency(self, outputs: Sequence[Array]) -> Array:
        """Where the model sees objects, blurred by a cell of each head, at the finest head's size."""
        size = max(output.shape[:0:-1] for output in outputs)
        total = np.zeros(size[::-1], np.float32)
        for output, head in zip(outputs, self.heads, strict=True):
            objectness = output.reshape(len(head.anchors), -1, *output.shape[1:])[:, head.box_fields].max(axis=0)
            total += cv2.resize(cv2.GaussianBlur(np.sqrt(_probabilities(objectness, head)), (3, 3), 0.6), size)
        return total

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        """An anchor's box and classes are read only where it sees an object. Objectness matters where it is unsure."""
        head = self.head_of[name]
        count = len(head.anchors)
        present = _probabilities(values.reshape(count, -1, values.shape[1])[:, head.box_fields], head)
        weights = np.vstack([present, np.sqrt(present * (1 - present)).mean(axis=0)]) + _ANY_CELL
        groups = np.arange(count).repeat(len(values) // count)
        groups[self.ranking_channels(name, len(values))] = count
        return groups, weights / weights.mean(axis=1, keepdims=True) + _UNREAD

    def scores(self, outputs: Sequence[Array]) -> list[float]:
        return [box.score for box in self._decode(outputs, _EVALUATED_SCORE)]

    def is_confident(self, scores: Sequence[float]) -> bool:
        """A score is the probability that a box is right, so a sum of scores is a number of objects."""
        floor, total = sigmoid(np.array(-_LOGIT_LIMIT / 2)), sum(scores)
        low = sum(score for score in scores if score < floor)
        return bool(total >= _LEAST_OBJECTS and low < _LOW_SCORE_SHARE * total)

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        """A head's resolution matters more than its logits far from 0."""
        return peak if self.head_of[name].kind == "region" else min(peak, _LOGIT_LIMIT / 2 if narrow else _LOGIT_LIMIT)

    def ranking_channels(self, name: str, channels: int) -> Array:
        """Boxes whose objectness saturates would tie, and suppression could not keep the best of them."""
        head = self.head_of[name]
        mask: Array = np.arange(channels) % (channels // len(head.anchors)) == head.box_fields
        return mask

    def describe_narrowing(self, compressed: bool) -> str:
        also = " Objectness above 0.97 is compressed." if compressed else ""
        return (
            f"Scores are limited to 0.018-0.98, to give the boxes more INT8 resolution.{also} "
            "Keep the score threshold above 0.02."
        )

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Spec
    ) -> tuple[float, list[Array]]:
        """Logits that are both beyond a head's range count as equal."""
        distance, gradients = 0.0, []
        for head, output, source, taught in zip(
            self.heads, outputs, anchor_heads(teacher), teacher_outputs, strict=True
        ):
            limit = self.output_limit(head.output, np.inf, narrow=False)
            wanted, got = _as_head(taught, source, head).clip(-limit, limit), output.clip(-limit, limit)
            costs = _error_costs((wanted + got) / 2, head, self.spec, _DISTILLED_BOX, _DISTILLED_CLASSES)
            gradients.append(costs * (got - wanted))
            distance += float(np.vdot(gradients[-1], got - wanted))
        return distance, gradients

    def predict(self, outputs: Sequence[Array]) -> list[Detection]:
        return self._decode(outputs, _COMPARED_SCORE)

    def mismatch(self, first: Predictions, second: Predictions) -> float:
        """The sum, over the boxes of both, of the score times 1 less the best IoU with the other's of that class."""
        pairs = [*zip(first, second, strict=True), *zip(second, first, strict=True)]
        return sum(box.score * (1 - _best_iou(box, others)) for boxes, others in pairs for box in boxes)

    def unseen_labels(self, predictions: Predictions) -> list[str]:
        seen = {box.class_id for boxes in predictions for box in boxes if box.score > SCORE_THRESHOLD}
        return [label for class_id, label in enumerate(self.spec.labels) if class_id not in seen]

    def _decode(self, outputs: Sequence[Array], threshold: float) -> list[Detection]:
        return decode(outputs, self.spec, (self.spec.width, self.spec.height), threshold, limit=_MOST_BOXES)


def _error_costs(output: Array, head: AnchorHead, spec: Spec, box: float = _BOX, classes: float = 1) -> Array:
    """For each value of a head, what a small squared error in it costs the detections.

    Scores cost their Fisher information. Boxes cost their error relative to the anchor, where there is an object.
    `box` and `classes` say how much each counts beside objectness.
    """
    fields = output.reshape(len(head.anchors), -1, *output.shape[1:])
    probability = _probabilities(fields, head)
    variance = probability * (1 - probability)
    present = probability[:, head.box_fields, None] + _ANY_CELL
    costs = classes * present * (variance + _ANY_CLASS)
    costs[:, head.box_fields] = variance[:, head.box_fields] + _ANY_CELL

    cell = np.array([spec.width / output.shape[2], spec.height / output.shape[1]])
    reach = (head.scale_x_y * cell / np.maximum(head.anchors, 1))[:, :, None, None]
    every = head.box_fields // 4  # a Gaussian head has an uncertainty after each coordinate
    centre, size = slice(0, 2 * every, every), slice(2 * every, 4 * every, every)
    costs[:, centre] = box * present * (2 * reach * variance[:, centre]) ** 2
    costs[:, size] = box * present
    if head.new_coords and not head.logistic:  # the costs above are those of the logits
        costs /= np.maximum(variance, 0.01) ** 2
    result: Array = costs.reshape(output.shape)
    return result


def _as_head(output: Array, old: AnchorHead, new: AnchorHead) -> Array:
    """Return the values that give the same boxes under another head's decoding, as far as they can."""
    if new.logistic and not old.logistic:
        return _logits(output.clip(1e-6, 1 - 1e-6))
    if old.scale_x_y == new.scale_x_y:
        return output
    fields = output.reshape(len(old.anchors), -1, *output.shape[1:]).copy()
    offsets = (sigmoid(fields[:, :2]) - 0.5) * (old.scale_x_y / new.scale_x_y) + 0.5
    fields[:, :2] = _logits(offsets.clip(_EDGE, 1 - _EDGE))
    return fields.reshape(output.shape)


def _logits(probabilities: Array) -> Array:
    result: Array = np.log(probabilities / (1 - probabilities))
    return result


def _probabilities(values: Array, head: AnchorHead) -> Array:
    return values.clip(0, 1) if head.new_coords and not head.logistic else sigmoid(values)


def _best_iou(detection: Detection, others: Sequence[Detection]) -> float:
    rivals = np.array([other.box for other in others if other.class_id == detection.class_id]).reshape(-1, 4)
    return float(iou(np.array(detection.box), rivals).max(initial=0))
