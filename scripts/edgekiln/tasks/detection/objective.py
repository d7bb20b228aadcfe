"""What a quantizer must preserve in a detector. What depends on the kind of head is under costs/."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.detection.boxes import Detection, iou
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD, decode
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.detection.costs.anchor import AnchorCosts
from edgekiln.tasks.detection.costs.anchor_free import DistanceCosts, YoloxCosts
from edgekiln.tasks.detection.costs.head import LOGIT_LIMIT, HeadCosts
from edgekiln.tasks.detection.score_error import LOSS_PER_BOX_ERROR, LOSS_PER_SCORE_ERROR, box_error, score_error
from edgekiln.tasks.objective import Objective

_COSTS: dict[type, Callable[[Any, Spec], HeadCosts]] = {
    AnchorHead: AnchorCosts,
    DistanceHead: DistanceCosts,
    YoloxHead: YoloxCosts,
}
_EVALUATED_SCORE, _COMPARED_SCORE, _MOST_BOXES = 0.005, 0.02, 100
_LOW_SCORE_SHARE = 0.005  # the demo has a tenth of this, and small COCO models ten times as much
_LEAST_OBJECTS = 20  # to measure that share on

Predictions = Sequence[Sequence[Detection]]


def make_objective(spec: Spec) -> Objective:
    return _DetectionObjective(spec)


class _DetectionObjective(Objective):
    def __init__(self, spec: Spec) -> None:
        if unknown := sorted({head.kind for head in spec.heads if type(head) not in _COSTS}):
            raise KilnError(f"The quantizer cannot weigh errors in {', '.join(unknown)} heads. Choose fp16 or fp32.")
        self.spec, self.heads = spec, [_COSTS[type(head)](head, spec) for head in spec.heads]
        self.head_of = {
            name: costs for costs, head in zip(self.heads, spec.heads, strict=True) for name in head.tensors
        }

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        pairs = zip(self.heads, self.spec.by_head(outputs), strict=True)
        return [costs for head, own in pairs for costs in head.error_costs(own)]

    def saliency(self, outputs: Sequence[Array]) -> Array:
        """Where the model sees objects, blurred by a cell of each head, at the finest head's size."""
        size = max(output.shape[:0:-1] for output in outputs)
        total = np.zeros(size[::-1], np.float32)
        for head, own in zip(self.heads, self.spec.by_head(outputs), strict=True):
            total += cv2.resize(cv2.GaussianBlur(np.sqrt(head.presence(own)), (3, 3), 0.6), size)
        return total

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        return self.head_of[name].channel_groups(name, values)

    def scores(self, outputs: Sequence[Array]) -> list[float]:
        return [box.score for box in self._decode(outputs, _EVALUATED_SCORE)]

    def is_confident(self, scores: Sequence[float]) -> bool:
        """A score is the probability that a box is right, so a sum of scores is a number of objects.

        Only anchor heads gain from the narrow range, since their boxes share a tensor with their scores.
        """
        floor, total = sigmoid(np.array(-LOGIT_LIMIT / 2)), sum(scores)
        low = sum(score for score in scores if score < floor)
        gains = all(isinstance(head, AnchorHead) for head in self.spec.heads)
        return bool(gains and total >= _LEAST_OBJECTS and low < _LOW_SCORE_SHARE * total)

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        return self.head_of[name].output_limit(name, peak, narrow)

    def ranking_channels(self, name: str, channels: int) -> Array:
        return self.head_of[name].ranking_channels(name, channels)

    def describe_narrowing(self, compressed: bool) -> str:
        also = " Objectness above 0.97 is compressed." if compressed else ""
        return (
            f"Scores are limited to 0.018-0.98, to give the boxes more INT8 resolution.{also} "
            "Keep the score threshold above 0.02."
        )

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Spec
    ) -> tuple[float, list[Array]]:
        rows = zip(self.heads, self.spec.by_head(outputs), teacher.by_head(teacher_outputs), teacher.heads, strict=True)
        parts = [head.distillation_loss(own, taught, source) for head, own, taught, source in rows]
        return sum(loss for loss, _ in parts), [gradient for _, gradients in parts for gradient in gradients]

    def predict(self, outputs: Sequence[Array]) -> list[Detection]:
        return self._decode(outputs, _COMPARED_SCORE)

    def mismatch(self, first: Predictions, second: Predictions) -> float:
        """The sum, over the boxes of both, of the score times 1 less the best IoU with the other's of that class."""
        pairs = [*zip(first, second, strict=True), *zip(second, first, strict=True)]
        return sum(box.score * (1 - _best_iou(box, others)) for boxes, others in pairs for box in boxes)

    def estimated_loss(self, original: Predictions, other: Predictions) -> float:
        """The larger of the losses of AP50 and of half AP50:95, whose limit is twice as high."""
        by_scores = LOSS_PER_SCORE_ERROR * score_error(original, other)
        return max(by_scores, (by_scores + LOSS_PER_BOX_ERROR * box_error(original, other)) / 2)

    def unseen_labels(self, predictions: Predictions) -> list[str]:
        seen = {box.class_id for boxes in predictions for box in boxes if box.score > SCORE_THRESHOLD}
        return [label for class_id, label in enumerate(self.spec.labels) if class_id not in seen]

    def _decode(self, outputs: Sequence[Array], threshold: float) -> list[Detection]:
        return decode(outputs, self.spec, (self.spec.width, self.spec.height), threshold, limit=_MOST_BOXES)


def _best_iou(detection: Detection, others: Sequence[Detection]) -> float:
    rivals = np.array([other.box for other in others if other.class_id == detection.class_id]).reshape(-1, 4)
    return float(iou(np.array(detection.box), rivals).max(initial=0))
