"""Costs of heads that have one box a cell, and a tensor of their own for the boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid, softmax
from edgekiln.runtime.tasks.decoders import Decoder
from edgekiln.runtime.tasks.detection.anchor_free import LARGEST_EXPONENT, DistanceHead, YoloxHead
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.detection.costs.head import (
    ANY_CELL,
    ANY_CLASS,
    BOX,
    DISTILLED_BOX,
    DISTILLED_CLASSES,
    LOGIT_LIMIT,
    HeadCosts,
    cell_weights,
    weighted_loss,
)

_BIN_LIMIT = 15.9  # a bin beyond it already has all of its side's softmax
_REACH, _COARSEST_STRIDE = 0.79, 32  # a cell that finds an object is within this share of the input from its sides
_YOLOX_BOX_LIMIT = 3.95  # an offset of 4 cells, or a side of 52


@dataclass(frozen=True)
class _AnchorFreeCosts(HeadCosts):
    head: DistanceHead | YoloxHead
    spec: Spec

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        """Scores matter where the best is unsure. A box's tensor does not tell where it is read."""
        best = sigmoid(values.max(axis=0, keepdims=True))
        is_score = name == self.head.tensors[1]
        return np.zeros(len(values), int), cell_weights(np.sqrt(best * (1 - best)) if is_score else np.ones_like(best))

    def ranking_channels(self, name: str, channels: int) -> Array:
        return np.zeros(channels, bool)


@dataclass(frozen=True)
class DistanceCosts(_AnchorFreeCosts):
    head: DistanceHead

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        distances, slopes = self._distances(outputs[0])
        side_costs = _side_costs(distances, self.presence(outputs), BOX)
        return [(side_costs[:, None] * slopes**2).reshape(outputs[0].shape), _score_costs(outputs[1])]

    def presence(self, outputs: Sequence[Array]) -> Array:
        return sigmoid(outputs[1].max(axis=0))

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        """Scores share no grid with the boxes, so a narrow range would gain nothing."""
        if name == self.head.classes:
            return min(peak, LOGIT_LIMIT)
        reach = _REACH * max(self.spec.width, self.spec.height) / _COARSEST_STRIDE
        return min(peak, _BIN_LIMIT if self.head.bins > 1 else max(_BIN_LIMIT, reach))

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Decoder
    ) -> tuple[float, list[Array]]:
        """Boxes are compared after decoding, since many settings of the bins give one distance."""
        wanted, got = (each[1].clip(-LOGIT_LIMIT, LOGIT_LIMIT) for each in (teacher_outputs, outputs))
        middle = (wanted + got) / 2
        score_loss, score_gradient = weighted_loss(_score_costs(middle), got - wanted)
        (taught, _), (distances, slopes) = self._distances(teacher_outputs[0]), self._distances(outputs[0])
        costs = _side_costs(taught, sigmoid(middle.max(axis=0)), DISTILLED_BOX)
        box_loss, gradient = weighted_loss(costs, distances - taught)
        return score_loss + box_loss, [(gradient[:, None] * slopes).reshape(outputs[0].shape), score_gradient]

    def _distances(self, box: Array) -> tuple[Array, Array]:
        """Return the four sides' distances, and their derivatives by each bin."""
        sides = box.reshape(4, self.head.bins, *box.shape[1:])
        if self.head.bins == 1:
            return box, np.ones_like(sides)
        shares, bins = softmax(sides, axis=1), np.arange(self.head.bins, dtype=box.dtype)[:, None, None]
        distances = (shares * bins).sum(axis=1)
        return distances, shares * (bins - distances[:, None])


@dataclass(frozen=True)
class YoloxCosts(_AnchorFreeCosts):
    head: YoloxHead

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        return _yolox_costs(outputs, BOX, 1)

    def presence(self, outputs: Sequence[Array]) -> Array:
        return sigmoid(outputs[1][0])

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        return min(peak, _YOLOX_BOX_LIMIT if name == self.head.box else LOGIT_LIMIT)

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Decoder
    ) -> tuple[float, list[Array]]:
        wanted, got = (
            [tensor.clip(-LOGIT_LIMIT, LOGIT_LIMIT) for tensor in each] for each in (teacher_outputs, outputs)
        )
        costs = _yolox_costs([(a + b) / 2 for a, b in zip(wanted, got, strict=True)], DISTILLED_BOX, DISTILLED_CLASSES)
        parts = [weighted_loss(cost, b - a) for cost, a, b in zip(costs, wanted, got, strict=True)]
        return sum(loss for loss, _ in parts), [gradient for _, gradient in parts]


def _score_costs(logits: Array) -> Array:
    """The Fisher information of class logits that stand alone, with no objectness."""
    scores = sigmoid(logits)
    result: Array = scores * (1 - scores) + (ANY_CLASS * scores.max(axis=0) + ANY_CELL) / len(logits)
    return result


def _side_costs(distances: Array, presence: Array, weight: float) -> Array:
    """A side that moves changes both the size and the centre, in proportion to the box's size."""
    sizes = np.maximum(distances[:2] + distances[2:], 1)
    result: Array = 2 * weight * (presence + ANY_CELL) / np.vstack([sizes, sizes]) ** 2
    return result


def _yolox_costs(outputs: Sequence[Array], box_weight: float, class_weight: float) -> list[Array]:
    box, objectness, classes = outputs[0], sigmoid(outputs[1]), sigmoid(outputs[2])
    present, sizes = objectness + ANY_CELL, np.exp(box[2:].clip(0, LARGEST_EXPONENT))
    return [
        box_weight * present * np.vstack([(2 / sizes) ** 2, np.ones_like(sizes)]),
        objectness * (1 - objectness) + ANY_CELL,
        class_weight * present * (classes * (1 - classes) + ANY_CLASS),
    ]
